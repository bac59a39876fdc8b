"""From raw data to a good model in one call."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import scipy.sparse as sp

from smo._auto.columns import given_roles
from smo._auto.estimators import AutoClassifier, AutoRegressor
from smo._auto.targets import holds_quantities, targets_and_weights
from smo._tables.column import Column
from smo._tables.matching import Target
from smo._tables.sources import Options, table_of
from smo._tables.table import Table, header_names
from smo._types import Data


@dataclass(frozen=True)
class Job:
    """An estimator that suits the data, and the data as it takes them. The command has one too."""

    model: AutoClassifier | AutoRegressor
    X: Data
    y: Column
    target: Target

    def fit(self, sample_weight: Any = None) -> AutoClassifier | AutoRegressor:
        self.model.fit(self.X, self.y, sample_weight)._target_ = self.target
        return self.model


def job_for(
    X: Data,
    y: Any,
    target: Hashable | None,
    task: str | None,
    sample_weight: Any = None,
    ignore: Iterable[Hashable] | None = None,
    kinds: Mapping[Hashable, str] | None = None,
) -> Job:
    """X is a table or a sparse matrix, and the targets are `y` or its column `target`."""
    if task not in (None, "classification", "regression"):
        raise ValueError(
            f"The 'task' parameter must be 'classification' or 'regression'; got {task!r}."
        )
    place = None
    if isinstance(X, Table):
        given = given_roles(X, ignore, kinds)
        if target is not None:
            target = X.name_of(target)
            X, y, place = X.without([target]), X[target], (target, X.columns.index(target))
            if (kind := given.pop(target, None)) not in (None, "number", "category"):
                raise ValueError(
                    f"The target {target!r} is a number or a category, and not {kind}."
                )
            if kind is not None:
                y = replace(y, categorical=kind == "category")
                task = task or ("classification" if y.categorical else "regression")
        ignore = [name for name, role in given.items() if role == "ignored"] or None
        kinds = {name: role for name, role in given.items() if role != "ignored"} or None
    elif target is not None:
        raise ValueError("X is a sparse matrix, which has no target column; give y.")
    y, weights = targets_and_weights(y, sample_weight, X.shape[0])
    heavy = y if weights.all() else y.take(np.flatnonzero(weights))
    regression = holds_quantities(heavy) if task is None else task == "regression"
    model = (AutoRegressor if regression else AutoClassifier)(ignore=ignore, kinds=kinds)
    return Job(model, X, y, place)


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
    ignore: Iterable[Hashable] | None = None,
    kinds: Mapping[Hashable, str] | None = None,
    separator: str | None = None,
    decimal: Literal[".", ","] | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    **params: Any,
) -> AutoClassifier | AutoRegressor:
    """Prepare raw data, choose a kernel, and return a predictor that takes raw rows.

    Parameters
    ----------
    X : path, data frame, array, nested lists, list of dicts, dict or sparse matrix
        May hold text and missing cells.
    y : array, optional
        The targets. Give this or ``target``.
    target : column name, optional
        The column of X to predict.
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
    ignore : list of column names, optional
        Columns to leave out.
    kinds : dict, optional
        For some columns: 'number', 'category', 'duration', 'date', or for dates like 01/02/2024
        'day-first' or 'month-first'. By default it is told from the cells.
    separator, decimal, encoding, header : optional
        As in ``read_table``. By default they are told from the data.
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
    if not sp.issparse(X):
        X = table_of(
            X, Options(separator, decimal, encoding, header), header_names([target]) or None
        )
    job = job_for(X, y, target, task, sample_weight, ignore, kinds)
    job.model.set_params(
        tune=tune, params=params or None, search_rows=search_rows, max_time=max_time
    )
    model = job.fit(sample_weight)
    if not quiet:
        print(model.summary())
    return model
