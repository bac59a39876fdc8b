"""The estimator that finds unusual rows in a raw table."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp
from sklearn.base import OutlierMixin
from sklearn.utils.metaestimators import available_if

from smo._auto.base import Examples, require_rows
from smo._auto.budget import subsample
from smo._auto.preparation import weighted_quantiles
from smo._auto.updating import Updatable
from smo._engine.training import settled_kernel
from smo._estimators.one_class import OneClassSVM
from smo._estimators.stateful import Stored
from smo._incremental.estimators import IncrementalOneClassSVM
from smo._state import require
from smo._tables.column import Column
from smo._threads import runner
from smo._types import Data, Floats, Integers, Labels, Rows, Same
from smo._validation.parameters import check_parameter, check_parameters

_SHARE = 0.05
#: With a smaller nu a few anomalies that lie together would make a region of their own. So the SVM
#: encloses only the bulk, and a threshold outside it marks the share that was asked for.
_LEAST_NU = 0.25
#: These are enough to set gamma and the threshold.
_SAMPLED_ROWS = 10_000
#: A prepared cell counts in gamma as at most this, or one wild cell would flatten the kernel.
_FURTHEST = 10.0


class AutoOutlierDetector(OutlierMixin, Updatable):
    """What ``smo.train`` returns for ``task="anomaly"``."""

    __module__ = "smo"
    _stored: ClassVar[Stored] = {"offset_": None}
    _batch, _incremental = OneClassSVM, IncrementalOneClassSVM

    def __init__(
        self,
        *,
        params: Mapping[str, Any] | None = None,
        max_time: float | None = None,
        incremental: bool = False,
        ignore: Iterable[Hashable] | None = None,
        kinds: Mapping[Hashable, str] | None = None,
        key: Hashable | None = None,
        verbose: bool = False,
    ) -> None:
        self._store(locals())

    @available_if(lambda self: self.incremental)  # type: ignore[untyped-decorator]
    def partial_fit(self: Same, X: Data, y: Any = None, sample_weight: Any = None) -> Same:
        """Add raw rows. New categories and words are learned; scales and the threshold stay."""
        self._add(X, y, sample_weight)
        return self

    def score_samples(self, X: Data) -> Floats:
        """Return how usual each raw row is: about 0 at the edge of the bulk, and less outside."""
        now, rows = self._meeting(X)
        return np.asarray(now._scores(rows))

    def decision_function(self, X: Data) -> Floats:
        """Return ``score_samples`` less ``offset_``, which is negative for anomalies."""
        now = self._snapshot()
        return now.score_samples(X) - now.offset_

    def predict(self, X: Data) -> Integers:
        """Return 1 for usual rows and -1 for anomalies."""
        return np.where(self.decision_function(X) >= 0, 1, -1)

    @property
    def _share(self) -> float:
        check_parameter("nu", share := (self.params or {}).get("nu", _SHARE))
        return float(share)

    def _scores(self, rows: Rows) -> Floats:
        """The SVM's own grow with the number of its rows, which would outdate the threshold."""
        inner = self.estimator_
        return np.asarray(inner.decision_function(rows) / (abs(inner.offset_[0]) or 1))

    def _check_state(self) -> None:
        super()._check_state()
        require(type(self.offset_) is float and np.isfinite(self.offset_), "thresholds")

    def _given_targets(self, y: Any, sample_weight: Any, count: int) -> tuple[Column, Floats]:
        return super()._given_targets(np.zeros(count), sample_weight, count)

    def _learn_targets(self, y: Column, weights: Floats) -> tuple[Labels, Labels, Floats]:
        require_rows(weights)
        return *self._read_targets(y), np.zeros(len(y))

    def _read_targets(self, y: Column) -> tuple[Labels, Labels]:
        return np.ones(len(y), bool), np.zeros(len(y))

    def _encode(self, y: Labels) -> Labels:
        return y

    def _choose(self, examples: Examples, deadline: float) -> dict[str, Any]:
        params = {**(self.params or {}), "nu": max(self._share, _LEAST_NU)}
        inner = self._inner_class()().set_params(**params)
        check_parameters(inner)
        if isinstance(inner.kernel, str) and inner.gamma == "scale":
            chosen, rows = self._sample(examples)
            cells = rows.data if sp.issparse(rows) else rows
            cells.clip(-_FURTHEST, _FURTHEST, out=cells)
            kernel = settled_kernel(inner, rows, examples.weights[chosen], runner(inner.n_jobs))
            params["gamma"] = getattr(kernel, "gamma", "scale")
        return params

    def _sample(self, examples: Examples) -> tuple[Integers, Rows]:
        chosen = subsample(examples.strata, examples.weights > 0, _SAMPLED_ROWS)
        return chosen, self.preparation_.transform(examples.X[chosen])

    def _after_fit(self, examples: Examples) -> None:
        super()._after_fit(examples)
        chosen, rows = self._sample(examples)
        scores, weights = self._scores(rows), examples.weights[chosen]
        first_usual = weighted_quantiles(scores, weights, self._share)[1]
        # A little lower, so that rounding cannot make anomalies of the rows that are equal to it.
        self.offset_ = float(first_usual - 1e-6)
