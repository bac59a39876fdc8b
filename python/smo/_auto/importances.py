"""Which columns matter: how far a model's decision values move when one of them is shuffled.

The rows are drawn from the support vectors. So no more are kept, and it follows updates.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp

from smo._auto.preparation import TablePreparation
from smo._engine.model import FeatureModel
from smo._threads import runner
from smo._types import Floats

_MOST_ROWS, _LEAST_ROWS = 256, 32
#: The terms of kernel sums that a summary may spend on this: a few tenths of a second.
_WORK = 3e9
_MOST_AT_ONCE = 2**20  # Entries of shuffled rows, or decision values.


def affordable_rows(model: Any) -> int:
    """How many rows can be shuffled within `_WORK`; 0 if that is too few, or there is no way."""
    fitted, preparation = vars(model.estimator_).get("_model_"), model.preparation_
    if not (isinstance(fitted, FeatureModel) and isinstance(preparation, TablePreparation)):
        return 0
    work = fitted.vectors.size + 8 * fitted.coefficients.size + len(fitted.intercepts)
    rows = int(_WORK / (work * len(preparation.roles)))
    return min(rows, _MOST_ROWS) if rows >= _LEAST_ROWS else 0


def importances_of(model: Any) -> Floats:
    """Each column's share of the squared movement."""
    fitted, preparation = model.estimator_._model, model.preparation_
    if not (isinstance(fitted, FeatureModel) and isinstance(preparation, TablePreparation)):
        raise AttributeError("feature_importances_ needs a table and a built-in kernel")
    moved, run = np.zeros(len(preparation.roles)), runner(model.estimator_.n_jobs)
    if len(fitted.support) == 0:
        return moved
    count, owners = affordable_rows(model) or _LEAST_ROWS, preparation.owners()
    drawn = np.random.default_rng(0).integers(len(fitted.support), size=(2, count))
    rows, change = fitted.vectors[drawn[0]], fitted.vectors[drawn[1]] - fitted.vectors[drawn[0]]
    before, used = fitted.decide(rows, run), np.unique(owners)
    at_once = max(1, _MOST_AT_ONCE // max(1, rows.size, before.size))
    for places in np.array_split(used, -(-len(used) // at_once)):
        if sp.issparse(rows):
            shuffled = sp.vstack([rows + change.multiply(owners == k) for k in places], "csr")
        else:
            shuffled = np.vstack([rows + change * (owners == k) for k in places])
        after = fitted.decide(shuffled, run).reshape(len(places), *before.shape)
        moved[places] = ((after - before) ** 2).sum(axis=(1, 2))
    return np.asarray(moved / (moved.sum() or 1))
