"""Quantiles of a regression's target, from its errors on held-out rows.

A tuned model fits its own rows far more closely than new ones, so quantiles that were fitted beside
it would be too narrow. The errors that it made in the search's folds are those of new rows.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.model_selection import KFold

from smo._auto.preparation import mean_and_scale
from smo._estimators.regressors import SVR
from smo._search.estimators import SVRCV
from smo._search.explore import Scales
from smo._state import State, require
from smo._types import Floats, Rows

_FOLDS = 3
#: Times the rows. The least leaves the same interval around every prediction.
_COSTS = 4.0 ** np.arange(-1, 6)
_WIDTHS = np.array([0.25, 1])


@dataclass(frozen=True)
class Quantiles:
    estimator: SVR  #: Of the errors, from the prepared rows and the prediction.
    error_unit: float
    prediction_unit: float  #: In which the prediction counts as much as all the columns.

    @classmethod
    def of(
        cls, quantile: Any, rows: Rows, predicted: Floats, truth: Floats, weights: Floats, jobs: Any
    ) -> "Quantiles":
        spread = Scales.of(rows, None).spread
        error_unit = mean_and_scale(truth - predicted, weights)[1]
        prediction_unit = mean_and_scale(predicted, weights)[1] / spread**0.5
        grid = {"C": _COSTS / weights.sum(), "gamma": _WIDTHS / (2 * spread)}
        folds = KFold(min(_FOLDS, len(truth)), shuffle=True, random_state=0)
        search = SVRCV(grid, quantile=quantile, cv=folds, n_jobs=jobs)
        search.fit(
            _beside(rows, predicted / prediction_unit), (truth - predicted) / error_unit, weights
        )
        return cls(search.best_estimator_, float(error_unit), float(prediction_unit))

    def to_state(self) -> State:
        return dict(vars(self))

    def check(self, width: int) -> None:
        """Raise unless the fields, which came from a file, fit prepared rows of that width."""
        require(
            type(self.estimator) is SVR and self.estimator.n_features_in_ == width + 1, "models"
        )
        self.estimator._check_state()
        require(0 < self.error_unit < np.inf and 0 < self.prediction_unit < np.inf, "target scales")

    def around(self, rows: Rows, predicted: Floats) -> Floats:
        errors = self.estimator.predict(_beside(rows, predicted / self.prediction_unit))
        return np.asarray((predicted + self.error_unit * errors.T).T)


def _beside(rows: Rows, column: Floats) -> Rows:
    if sp.issparse(rows):
        return sp.hstack([rows, column[:, None]], "csr")
    return np.column_stack([rows, column])
