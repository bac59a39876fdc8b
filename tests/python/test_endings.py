"""A solver that runs out of the work it allows itself says so, and names the cure."""

import dask.array as da
import pytest
from sklearn.exceptions import ConvergenceWarning

import smo
import smo.dask
from problems import blobs
from smo import _core

X, Y = blobs(60)


@pytest.fixture
def coarse(monkeypatch):
    monkeypatch.setattr(_core.Fit, "is_coarse", True)


@pytest.mark.usefixtures("coarse")
@pytest.mark.parametrize(
    "fit",
    [
        lambda: smo.NuSVR().fit(X, Y),
        lambda: smo.IncrementalSVR().fit(X, Y),
        lambda: smo.IncrementalSVC().partial_fit(X, Y),
        lambda: smo.dask.fit(smo.SVR(), da.from_array(X), Y),
    ],
)
def test_a_coarse_fit_has_converged_and_warns_once_at_the_callers_line(fit):
    with pytest.warns(ConvergenceWarning, match="may be coarse.*Standardise") as caught:
        assert fit().fit_status_ == 0
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.usefixtures("coarse")
def test_a_search_counts_coarse_fits_as_converged():
    with pytest.warns(ConvergenceWarning, match="may be coarse") as caught:
        assert smo.SVRCV({"C": [1, 2]}).fit(X, Y).cv_results_["converged"].all()
    assert len(caught) == 1


def test_a_margin_too_narrow_to_resolve_has_not_converged(monkeypatch):
    monkeypatch.setattr(_core.Fit, "status", _core.Status.work_limit)
    with pytest.warns(ConvergenceWarning, match="Raise nu"):
        assert smo.NuSVC().fit(X, Y).fit_status_ == 1
