"""From raw data to a good model in one call."""

from collections.abc import Hashable
from typing import Any, Literal

from smo._auto.estimators import AutoClassifier, AutoRegressor
from smo._auto.targets import holds_quantities
from smo._types import Data


def estimator_for(y: Any, task: str | None) -> type[AutoClassifier] | type[AutoRegressor]:
    if task not in (None, "classification", "regression"):
        raise ValueError(
            f"The 'task' parameter must be 'classification' or 'regression'; got {task!r}."
        )
    regression = holds_quantities(y) if task is None else task == "regression"
    return AutoRegressor if regression else AutoClassifier


def train(
    X: Data,
    y: Any = None,
    *,
    target: Hashable | None = None,
    task: Literal["classification", "regression"] | None = None,
    tune: bool = True,
    sample_weight: Any = None,
    search_rows: int = 4000,
    max_time: float | None = None,
    quiet: bool = False,
    **params: Any,
) -> AutoClassifier | AutoRegressor:
    """Prepare raw data, choose a kernel, and return a predictor that takes raw rows.

    Parameters
    ----------
    X : data frame, array, nested lists or sparse matrix
        May hold text and missing cells.
    y : array, optional
        The targets. Give this or ``target``.
    target : column name, optional
        The column of a data frame to predict.
    task : 'classification' or 'regression', optional
        By default it is told from the targets.
    tune : bool, default=True
        Choose the kernel and its parameters by cross-validation.
    sample_weight : array, optional
    search_rows : int, default=4000
        The search uses about this many rows; the model is fitted on all.
    max_time : float, optional
        Seconds for the search.
    quiet : bool, default=False
        Do not print the summary.
    **params
        For ``SVC`` or ``SVR``, on the scaled data. Any of kernel, C, gamma, degree, coef0 and
        epsilon skips the search.

    Examples
    --------
    >>> import smo
    >>> rows = [[k, "odd" if k % 2 else "even"] for k in range(12)]
    >>> smo.train(rows, ["no", "yes"] * 6, quiet=True).predict([[None, "odd"]]).tolist()
    ['yes']
    """
    if (y is None) == (target is None):
        raise ValueError("Give the targets either as y or as target='column', and not both.")
    if target is not None:
        names = list(getattr(X, "columns", ()))
        if target not in names:
            raise ValueError(f"X has no column {target!r}; its columns are {names}.")
        X, y = X[[name for name in names if name != target]], X[target]
    model = estimator_for(y, task)(
        tune=tune, params=params or None, search_rows=search_rows, max_time=max_time
    )
    model.fit(X, y, sample_weight)
    if not quiet:
        print(model.summary())
    return model
