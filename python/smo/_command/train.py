"""smo train"""

import sys
import time
import warnings
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_outlier_detector

import smo
from smo._auto.train import Job, job_for
from smo._command import TYPES
from smo._command.data import options_of, precomputed_rows, read, whole_labels
from smo._command.folds import cross_validate
from smo._command.info import describe
from smo._command.outputs import check_model_path
from smo._files.atomic import is_stream
from smo._files.libsvm_data import Indexed
from smo._files.lock import locked
from smo._files.notes import add_notes
from smo._tables.categories import places_of
from smo._tables.column import Column
from smo._tables.labels import classes_of, label_text
from smo._tables.sources import about, column_of, table_of
from smo._tables.table import Table
from smo._types import Integers

_ESTIMATORS = dict(zip(TYPES, ["SVC", "NuSVC", "OneClassSVM", "SVR", "NuSVR"], strict=True))
_TASKS = {
    None: None,
    "c-svc": "classification",
    "epsilon-svr": "regression",
    "one-class": "anomaly",
}
_STEERING = ("scoring", "cv", "groups")
_NUMBERS = [
    "kernel",
    "degree",
    "gamma",
    "coef0",
    "C",
    "nu",
    "epsilon",
    "cache_size",
    "tol",
    "n_jobs",
]


def run(options: Namespace) -> None:
    path = Path(options.model or f"{Path(options.data).name}.model")
    if options.folds is None:
        check_model_path(path)
    options.began = time.time()
    options.gamma = options.gamma or None  # For svm-train, 0 asks for the default.
    with about(options.data):
        data = read(options.data, options_of(options), target=options.target)
        if (
            options.format == "libsvm"
            and options.folds is None
            and (options.tune or options.incremental or isinstance(data, Table))
        ):
            raise ValueError(
                "LIBSVM's format has no place for scaling, encoded columns or kept rows"
            )
        model = _on_table(data, options) if isinstance(data, Table) else _on_indexed(data, options)
    if model is None:
        return
    with locked(path):  # Or an update that is under way would put the old model back.
        model.save(path, format=options.format)
    if not options.quiet:
        report = sys.stderr if is_stream(path) else sys.stdout  # Not into the model.
        print(describe(model), f"Saved {path}", sep="\n", file=report)


def _parameters(options: Namespace, estimator: type, y: Any) -> dict[str, Any]:
    """Like svm-train, it passes over options that belong to another type of SVM."""
    given = {
        name: getattr(options, name) for name in _NUMBERS if getattr(options, name) is not None
    }
    given |= {
        name: bool(getattr(options, name))
        for name in ("shrinking", "probability")
        if getattr(options, name) is not None
    }
    given["verbose"] = sys.stderr.isatty() and not options.quiet
    known = estimator().get_params()
    if given.get("probability") and "probability" not in known:
        raise ValueError("only c-svc and nu-svc, without --incremental, give probabilities")
    if options.weight and options.type == "nu-svc":
        warnings.warn("as in svm-train, -w has no effect on nu-svc", stacklevel=1)
    elif options.weight and "class_weight" in known:
        given["class_weight"] = _class_weights(options.weight, y)
    return {name: value for name, value in given.items() if name in known}


def _class_weights(pairs: list[list[str]], y: Column) -> dict[Any, float]:
    """As in svm-train, weights for one label multiply."""
    labels, weights = classes_of(y).labels.tolist(), dict[Any, float]()
    for word, weight in pairs:
        if (place := places_of([word.strip()], list(map(label_text, labels)))[0]) < 0:
            raise ValueError(f"a weight is given for the label {word.strip()!r}, which no row has")
        weights[labels[place]] = weights.get(labels[place], 1) * float(weight)
    return weights


def _task(kind: str | None) -> str | None:
    if kind not in _TASKS:
        raise ValueError(f"a table or --tune takes c-svc, one-class or epsilon-svr, not {kind}")
    return _TASKS[kind]


def _finish(job: Job, options: Namespace, **notes: Any) -> Any:
    """The fitted model, or None after cross-validation."""
    model, steering = job.model, {name: getattr(options, name) for name in _STEERING}
    if not is_outlier_detector(model):
        model.set_params(tune=options.tune, **steering)
    elif given := [name for name in ("tune", *_STEERING, "folds") if getattr(options, name)]:
        raise ValueError(f"--{given[0]} needs targets to judge by, and one-class has none")
    model.set_params(incremental=options.incremental, key=options.key, max_time=options.max_time)
    if is_classifier(model):
        options.probability = None  # It always has them.
    params = _parameters(options, model._inner_class(), job.y)
    model.set_params(verbose=params.pop("verbose"), params=params)
    if options.folds is not None:
        return cross_validate(model, job.X, column_of(job.y), options.folds)
    add_notes(job.fit(options.began), **notes)
    return model


def _on_table(table: Table, options: Namespace) -> Any:
    names = table.without(table.spare_columns()).columns
    has_target = options.type != "one-class"
    if len(names) < 1 + has_target:
        raise ValueError(
            "line 1: a table needs a target and at least one other column; if it has them, name "
            "the separator with --separator"
        )
    target = names[-1] if has_target and options.target is None else options.target
    ignore = [
        name
        for given in options.ignore or ()
        for name in ([given] if table.find([given]) else given.split(","))
    ]
    if has_target and options.target is None and len(classes_of(table[target]).labels) < 2:
        raise ValueError(
            f"the last column, {target!r}, is taken for the target, and has no two values; name "
            "the target with --target"
        )
    job = job_for(table, None, target, _task(options.type), None, ignore, dict(options.kind or ()))
    return _finish(job, options, table=True)


def _on_indexed(data: Indexed, options: Namespace) -> Any:
    for name in ("target", "ignore", "kind", "key", "groups"):
        if getattr(options, name) is not None:
            raise ValueError(
                f"--{name} names a table's column, and this file is in LIBSVM's format"
            )
    kind = options.type or "c-svc"
    y = whole_labels(data) if kind.endswith("svc") else data.y
    precomputed = options.kernel == "precomputed"
    base = 0 if data.uses_zero and not precomputed else 1
    X = precomputed_rows(data) if precomputed else data.rows(base)
    if options.tune:
        is_dense = 2 * X.nnz > X.shape[0] * X.shape[1]  # Then it can be centred as well as scaled.
        job = job_for(table_of(X) if is_dense else X, y, None, _task(kind))
        return _finish(job, options, index_base=base)

    if given := [name for name in (*_STEERING, "max_time") if getattr(options, name) is not None]:
        raise ValueError(f"--{given[0].replace('_', '-')} is for a table, or for --tune")
    estimator = getattr(smo, "Incremental" * options.incremental + _ESTIMATORS[kind], None)
    if estimator is None:
        raise ValueError(f"--incremental takes c-svc, epsilon-svr or one-class, not {kind}")
    gamma = 1 / max(1, data.X.shape[1] - 1)
    model = estimator(**{"gamma": gamma, **_parameters(options, estimator, column_of(y))})
    if precomputed:
        serials = _serials(data, X.shape[1])
        order = np.argsort(serials, kind="stable")
        serials, y = serials[order], y[order]
        X = X[np.ix_(order, serials)]
    if options.folds is not None:
        return cross_validate(model, X, column_of(y), options.folds)
    model.fit(X, y)
    if precomputed and not np.array_equal(serials, np.arange(len(y))):
        # New rows have their kernel values at the serial numbers, as if all lines had been there.
        fitted, model.n_features_in_ = model._model_, int(serials[-1]) + 1
        model._model_ = replace(
            fitted, support=serials[fitted.support], training_size=model.n_features_in_
        )
    add_notes(model, index_base=base)
    return model


def _serials(data: Indexed, width: int) -> Integers:
    """Which column of a precomputed kernel is each row's own. A file may hold only some rows."""
    serials = data.X[:, [0]].toarray().ravel()
    if (wrong := (serials % 1 != 0) | (serials < 1) | (serials > width)).any():
        raise ValueError(
            f"line {data.lines[wrong.argmax()]}: a row of a precomputed kernel must start with its "
            f"serial number, from 0:1 to 0:{width}"
        )
    return np.asarray(serials - 1, np.int64)
