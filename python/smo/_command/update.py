"""smo update"""

import sys
from argparse import Namespace
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_outlier_detector

import smo
from smo._auto.targets import warn_of_new_classes
from smo._command.data import indexed_for, options_of, read, table_for, whole_labels
from smo._files.lock import locked
from smo._tables.labels import classes_of
from smo._tables.readings import Reading
from smo._tables.sources import about, column_of
from smo._tables.table import Table, counted
from smo._types import Data


def run(options: Namespace) -> None:
    with locked(options.model):  # From loading to saving, or a second update's rows would be lost.
        _update(options)


def _from_table(table: Table, model: Any) -> tuple[Data, Any]:
    X, y = table_for(table, model)
    if y is None and not is_outlier_detector(model):
        raise ValueError("it lacks the target column")
    if y is None or is_outlier_detector(model) or hasattr(model, "preparation_"):
        return X, y
    if is_classifier(model):
        found = classes_of(y, model.classes_)
        present = found.numbers >= 0
        return X[present], found.labels[found.numbers[present]]
    values = Reading(None).values(y)
    return X[~np.isnan(values)], values[~np.isnan(values)]


def load_incremental(path: str) -> Any:
    model = smo.load(path)
    if not hasattr(model, "partial_fit"):
        raise ValueError(f"{path}: it keeps no rows to change; train it with --incremental")
    return model


def _update(options: Namespace) -> None:
    model = load_incremental(options.model)
    learner = getattr(model, "estimator_", model)
    with about(options.data):
        data = read(options.data, options_of(options), model)
        if isinstance(data, Table):
            X, y = _from_table(data, model)
        else:
            X, y = indexed_for(data, model)
            y = whole_labels(data) if is_classifier(model) else y
        learner.verbose = sys.stderr.isatty() and not options.quiet
        before = getattr(model, "classes_", np.empty(0))
        model.partial_fit(X, y)
    model.save(options.model, format="smo")
    if is_classifier(model) and learner is model:  # A table model does this itself.
        ids = np.arange(model.n_samples_seen_ - len(y), model.n_samples_seen_)
        warn_of_new_classes(column_of(y), before, ids)
    if not options.quiet:
        update = getattr(model, "estimator_", model).last_update_
        for note in data.source.notes if isinstance(data, Table) else ():
            print(note)
        if isinstance(data, Table) and (left := len(data) - update.screened) > 0:
            print(f"Left out {counted(left, 'row')} without a target")
        print(
            f"Screened {update.screened:,} rows, of which {update.violated:,} violated the model; "
            f"{update.support_gained:,} became support vectors and "
            f"{update.support_lost:,} ceased to be"
        )
