"""From raw data to a good model in one call."""

import sys
import time
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import scipy.sparse as sp

from smo._auto.columns import given_roles
from smo._auto.detector import AutoOutlierDetector
from smo._auto.estimators import AutoClassifier, AutoRegressor
from smo._auto.several import AutoMultiTarget, targets_table
from smo._auto.targets import holds_quantities, targets_and_weights
from smo._tables.column import Column
from smo._tables.matching import Target
from smo._tables.sources import Options, table_of
from smo._tables.table import Table, header_names
from smo._types import Data
from smo._validation.inputs import has_columns


@dataclass(frozen=True)
class Job:
    """An estimator that suits the data, and the data as it takes them. The command has one too."""

    model: Any
    X: Data
    y: Column | None
    target: Target

    def fit(
        self, began: float, sample_weight: Any = None, groups: Any = None, share: float = 1
    ) -> Any:
        """``max_time`` counts from when the caller `began` to read the data."""
        self.model._fit_since(began, self.X, self.y, sample_weight, groups, self.target, share)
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
    if task not in (None, "classification", "regression", "anomaly"):
        raise ValueError(
            f"The 'task' parameter must be 'classification', 'regression' or 'anomaly'; got "
            f"{task!r}."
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
    if task == "anomaly":
        labels = y if isinstance(y, Column) else None
        return Job(AutoOutlierDetector(ignore=ignore, kinds=kinds), X, labels, place)
    y, weights = targets_and_weights(y, sample_weight, X.shape[0])
    heavy = y if weights.all() else y.take(np.flatnonzero(weights))
    regression = holds_quantities(heavy) if task is None else task == "regression"
    model = (AutoRegressor if regression else AutoClassifier)(ignore=ignore, kinds=kinds)
    return Job(model, X, y, place)


def _jobs_for(
    X: Data,
    y: Any,
    targets: Any,
    task: str | None,
    sample_weight: Any,
    ignore: Iterable[Hashable] | None,
    kinds: Mapping[Hashable, str] | None,
) -> dict[Hashable, Job]:
    """A job for each of several targets, none of which sees another."""
    ignore = list(ignore) if isinstance(ignore, Iterator) else ignore
    if targets is None:
        y = targets_table(y)
        return {k: job_for(X, y[k], None, task, sample_weight, ignore, kinds) for k in y.columns}
    if not isinstance(X, Table):
        raise ValueError("X is a sparse matrix, which has no target column; give y.")
    names = [X.name_of(name) for name in targets]
    if len(set(names)) < max(1, len(names)):
        raise ValueError(f"The list of targets must name some columns, each once; got {targets!r}.")
    jobs = {}
    for name in names:
        others = [other for other in names if other != name]
        own = {
            X.name_of(k): kind for k, kind in (kinds or {}).items() if X.name_of(k) not in others
        }
        jobs[name] = job_for(
            X.without(others), None, name, task, sample_weight, ignore, own or None
        )
    return jobs


def _params_for(job: Job, jobs: Iterable[Job], params: dict[str, Any]) -> dict[str, Any] | None:
    """Less those that only the task of another target has."""
    known = {name for each in jobs for name in each.model._batch().get_params()}
    foreign = known - job.model._batch().get_params().keys()
    return {name: value for name, value in params.items() if name not in foreign} or None


def train(
    X: Data,
    y: Any = None,
    *,
    target: Hashable | list[Hashable] | None = None,
    task: Literal["classification", "regression", "anomaly"] | None = None,
    tune: bool | None = None,
    sample_weight: Any = None,
    scoring: Any = None,
    cv: Any = None,
    groups: Any = None,
    kernels: Sequence[str] | None = None,
    incremental: bool = False,
    key: Hashable | None = None,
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
) -> AutoClassifier | AutoRegressor | AutoOutlierDetector | AutoMultiTarget:
    """Prepare raw data, learn a kernel, and return a predictor that takes raw rows.

    Parameters
    ----------
    X : path, data frame, array, nested lists, list of dicts, dict or sparse matrix
        May hold text and missing cells.
    y : array, optional
        The targets, or a column for each of several. Give this or ``target``.
    target : column name or list of them, optional
        The column of X to predict, or several.
    task : 'classification', 'regression' or 'anomaly', optional
        By default it is told from the targets. 'anomaly' needs none.
    tune : bool, optional
        Learn the kernel, and choose those of its parameters that are not given. By default that is
        done if none is given.
    sample_weight : array, optional
    scoring : str or scorer, optional
        What the search and the threshold aim at. By default log loss, or squared error.
    cv : int, splitter or iterable, optional
        The search's folds, as in scikit-learn.
    groups : array or column name, optional
        Rows of one group stay in one fold. The column is no feature.
    kernels : list of str, optional
        Those of 'linear', 'rbf', 'laplacian' and 'poly' that the search may try.
    incremental : bool, default=False
        Keep the rows, for ``partial_fit`` and ``forget``.
    key : column name, optional
        The column by which ``forget(keys=...)`` finds rows. It is no feature.
    search_rows : int, default=4000
        The search uses about this many rows; the model is fitted on all.
    max_time : float, optional
        Seconds for the whole call. The model is fitted on as many rows as they allow.
    quiet : bool, default=False
        Do not print the summary, nor the progress of a long call.
    ignore : list of column names, optional
        Columns to leave out.
    kinds : dict, optional
        For some columns: 'number', 'category', 'text', 'duration', 'date', or for dates like
        01/02/2024 'day-first' or 'month-first'. By default it is told from the cells.
    separator, decimal, encoding, header : optional
        As in ``read_table``. By default they are told from the data.
    **params
        For ``SVC``, ``SVR`` or ``OneClassSVM``, or their incremental twins, on the scaled data.
        With ``quantile``, a regressor also has ``predict_quantiles``.

    Examples
    --------
    >>> import smo
    >>> rows = [[k, "odd" if k % 2 else "even"] for k in range(12)]
    >>> smo.train(rows, ["no", "yes"] * 6, quiet=True).predict([[None, "odd"]]).tolist()
    ['yes']
    """
    began = time.time()
    if task != "anomaly" and (y is None) == (target is None):
        raise ValueError("Give the targets either as y or as target='column', and not both.")
    if not isinstance(target, Hashable):  # Such as a slice of a frame's columns.
        target = np.asarray(target, object).tolist()
    if not sp.issparse(X):
        names = target if isinstance(target, list) else [target]
        X = table_of(X, Options(separator, decimal, encoding, header), header_names(names) or None)
    is_name = isinstance(groups, str | int)
    options: dict[str, Any] = {
        "params": params or None,
        "incremental": incremental,
        "key": key,
        "verbose": not quiet,
    }
    steering = {"scoring": scoring, "cv": cv, "groups": groups, "kernels": kernels}
    if task != "anomaly":
        steering["groups"] = groups if is_name else None
        options |= {"tune": tune, "search_rows": search_rows, **steering}
    elif given := [name for name, value in steering.items() if value is not None]:
        raise ValueError(f"{given[0]!r} steers a search, and without targets there is none.")

    def fitted(job: Job, share: float = 1) -> Any:
        """By the end of that share of `max_time`."""
        job.model.set_params(max_time=max_time, **options)
        return job.fit(began, sample_weight, None if is_name else groups, share)

    model: AutoClassifier | AutoMultiTarget
    if isinstance(target, list) or (y is not None and not isinstance(y, Column) and has_columns(y)):
        if incremental or task == "anomaly":
            raise ValueError("Several targets go with neither incremental=True nor task='anomaly'.")
        if isinstance(cv, Iterator):  # Every target needs its splits.
            options["cv"] = list(cv)
        jobs = _jobs_for(X, y, target, task, sample_weight, ignore, kinds)
        model = AutoMultiTarget()
        model.targets_ = list(jobs)
        model._places_ = None if target is None else [X.columns.index(name) for name in jobs]
        model.models_ = []
        for k, (name, job) in enumerate(jobs.items()):
            options["params"] = _params_for(job, jobs.values(), params)
            try:
                model.models_.append(fitted(job, (k + 1) / len(jobs)))
            except ValueError as error:
                error.add_note(f"The target is {name!r}.")
                raise
    else:
        model = fitted(job_for(X, y, target, task, sample_weight, ignore, kinds))
    if not quiet:
        # A name that the output's encoding lacks must not cost the caller the model.
        encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
        print(model.summary().encode(encoding, "backslashreplace").decode(encoding))
    return model
