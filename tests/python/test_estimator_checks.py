"""scikit-learn's estimator checks, and the examples in our docstrings and docs."""

import doctest
import re
from pathlib import Path

import pytest
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

import smo
from problems import ESTIMATORS

ROOT = Path(__file__).parents[2]
INCREMENTAL = ["IncrementalSVC", "IncrementalSVR", "IncrementalOneClassSVM"]


@pytest.mark.filterwarnings("ignore:All targets lie within epsilon")
@parametrize_with_checks(
    [getattr(smo, name)() for name in ESTIMATORS]
    + [getattr(smo, name)() for name in INCREMENTAL]
    + [smo.SVCCV({"C": [1, 2]}, cv=2), smo.SVRCV({"C": [1, 2]}, cv=2)]
    + [smo.SVC(kernel="linear"), smo.SVC(kernel="precomputed")]
)
def test_conventions(estimator, check):
    estimator = clone(estimator)
    if "sample_weight_equivalence" in check.func.__name__:
        estimator.set_params(tol=1e-10)  # It compares two fits to seven digits.
        if isinstance(estimator, smo.NuSVC):
            estimator.set_params(
                nu=0.2
            )  # Its classes are too uneven for 0.5, weighted or repeated.
    check(estimator)


@pytest.mark.parametrize("name", [*ESTIMATORS, *INCREMENTAL, "SVCCV", "SVRCV", "kernels", "train"])
def test_docstring_examples(name):
    example = doctest.DocTestParser().get_doctest(getattr(smo, name).__doc__, {}, name, None, None)
    results = doctest.DocTestRunner().run(example)
    assert results.attempted > 0
    assert results.failed == 0


@pytest.mark.parametrize(
    "page",
    [
        p
        for p in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
        if "```python\n" in p.read_text("utf-8")
        and p.name
        not in ("shipping.md", "gpu.md")  # Their own folders of tests have the libraries.
    ],
    ids=lambda page: page.name,
)
def test_examples_in_the_docs_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for example in re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        exec(example, names)
    assert len(names) > 2
