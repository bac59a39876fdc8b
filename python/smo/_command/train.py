"""smo train"""

import sys
from argparse import Namespace
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_predict

import smo
from smo._auto.estimators import MODEL_PARAMETERS
from smo._auto.targets import has_target
from smo._auto.train import estimator_for
from smo._command import TYPES
from smo._command.data import (
    about,
    is_table_name,
    precomputed_rows,
    read,
    table_targets,
    whole_labels,
)
from smo._command.info import describe
from smo._files.atomic import is_stream
from smo._files.libsvm_data import Indexed
from smo._files.lock import locked
from smo._files.notes import add_notes
from smo._files.tables import Frame
from smo._types import Data, Labels
from smo._validation.inputs import take_samples

_ESTIMATORS = dict(zip(TYPES, ["SVC", "NuSVC", "OneClassSVM", "SVR", "NuSVR"], strict=True))
_TASKS = {None: None, "c-svc": "classification", "epsilon-svr": "regression"}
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
    if (
        options.folds is None
        and path.exists()
        and (is_table_name(path) or path.samefile(options.data))
    ):
        raise ValueError(f"{path}: the model would overwrite the data")
    if options.tune and (
        given := [name for name in sorted(MODEL_PARAMETERS) if getattr(options, name) is not None]
    ):
        raise ValueError(f"--tune chooses {given[0]} itself; leave out one of the two")
    options.gamma = options.gamma or None  # For svm-train, 0 asks for the default.
    with about(options.data):
        data = read(options.data, options.header)
        model, X, y, notes = (
            _from_table(data, options) if isinstance(data, Frame) else _from_libsvm(data, options)
        )
        if options.folds is not None:
            _cross_validate(model, X, y, options.folds)
            return
        if options.format == "libsvm" and (
            options.tune or options.incremental or isinstance(data, Frame)
        ):
            raise ValueError(
                "LIBSVM's format has no place for scaling, encoded columns or kept rows"
            )
        model.fit(X, y)
    add_notes(model, **notes)
    with locked(path):  # Or an update that is under way would put the old model back.
        model.save(path, format=options.format)
    if not options.quiet:
        report = sys.stderr if is_stream(path) else sys.stdout  # Not into the model.
        print(describe(model), f"Saved {path}", sep="\n", file=report)


def _parameters(options: Namespace, estimator: type, labels: Labels) -> dict[str, Any]:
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
    if options.weight and "class_weight" in known:
        given["class_weight"] = {
            _label(word.strip(), labels): float(weight) for word, weight in options.weight
        }
    return {name: value for name, value in given.items() if name in known}


def _label(word: str, labels: Labels) -> Any:
    with suppress(ValueError):
        if labels.dtype != object and float(word) in labels:
            return labels[labels == float(word)][0].item()
    if word not in labels.tolist():
        raise ValueError(f"a weight is given for the label {word!r}, which no row has")
    return word


def _automatic(options: Namespace, kind: str | None, y: Labels) -> Any:
    if kind not in _TASKS:
        raise ValueError(f"a table or --tune takes -s 0 (c-svc) or -s 3 (epsilon-svr), not {kind}")
    model = estimator_for(y, _TASKS[kind])(tune=options.tune, incremental=options.incremental)
    return model.set_params(params=_parameters(options, model._inner_class(), y))


def _from_table(frame: Frame, options: Namespace) -> tuple[Any, Data, Labels, dict[str, Any]]:
    if len(frame.columns) < 2:
        raise ValueError("line 1: a table needs a target and at least one other column")
    target = frame.columns[-1] if options.target is None else frame.find(options.target)
    if target is None:
        raise ValueError(
            f"it has no column {options.target!r}; its columns are {', '.join(frame.columns[:30])}"
        )
    X, y = frame[[name for name in frame.columns if name != target]], table_targets(frame[target])
    return (
        _automatic(options, options.type, y),
        X,
        y,
        {"target_name": (target, frame.columns.index(target))},
    )


def _from_libsvm(data: Indexed, options: Namespace) -> tuple[Any, Data, Labels, dict[str, Any]]:
    if options.target is not None:
        raise ValueError("--target names a table's column, and this file is in LIBSVM's format")
    kind = options.type or "c-svc"
    y = whole_labels(data) if kind.endswith("svc") else data.y
    precomputed = options.kernel == "precomputed"
    notes: dict[str, Any] = {"index_base": 0 if data.uses_zero and not precomputed else 1}
    X = precomputed_rows(data) if precomputed else data.rows(notes["index_base"])
    if precomputed:
        serials = data.X[:, [0]].toarray().ravel()
        order = np.argsort(serials)
        if not np.array_equal(serials[order], np.arange(1, len(y) + 1)):
            raise ValueError(
                f"the rows of a precomputed kernel must have the serial numbers 0:1 to 0:{len(y)}"
            )
        X, y = X[order], y[order]
    if options.tune:
        is_dense = 2 * X.nnz > X.shape[0] * X.shape[1]  # Then it can be centred as well as scaled.
        return _automatic(options, kind, y), X.toarray() if is_dense else X, y, notes

    estimator = getattr(smo, "Incremental" * options.incremental + _ESTIMATORS[kind], None)
    if estimator is None:
        raise ValueError(f"--incremental takes c-svc, epsilon-svr or one-class, not {kind}")
    model = estimator(
        **{"gamma": 1 / max(1, data.X.shape[1] - 1), **_parameters(options, estimator, y)}
    )
    return model, X, y, notes


def _cross_validate(model: Any, X: Data, y: Labels, folds: int) -> None:
    known = np.flatnonzero(has_target(y))
    X, y = (X, y) if len(known) == len(y) else (take_samples(X, known), y[known])
    strata = np.unique(y, return_inverse=True)[1]
    stratify = is_classifier(model) and folds <= np.bincount(strata).max()
    splits = list(
        (StratifiedKFold if stratify else KFold)(folds, shuffle=True, random_state=0).split(
            y, strata
        )
    )
    if isinstance(X, Frame):
        predicted = np.empty_like(y)
        for train, test in splits:
            predicted[test] = model.fit(X[train], y[train]).predict(X[test])
    else:
        predicted = cross_val_predict(model, X, y, cv=splits)
    if is_regressor(model):
        print(f"Cross Validation Mean squared error = {np.mean((predicted - y) ** 2):g}")
        print(
            "Cross Validation Squared correlation coefficient = "
            f"{np.corrcoef(predicted, y)[0, 1] ** 2:g}"
        )
    else:
        print(f"Cross Validation Accuracy = {100 * np.mean(predicted == y):g}%")
