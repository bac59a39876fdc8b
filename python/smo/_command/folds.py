"""smo train -v"""

import sys
import warnings
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold

from smo._command.scores import measures, outcomes
from smo._tables.column import Column
from smo._tables.labels import classes_of
from smo._tables.table import Table, counted
from smo._types import Data, Integers


def cross_validate(model: Any, X: Data, y: Column, folds: int) -> None:
    """Like svm-train, it leaves one row out at a time if there are fewer rows than folds."""
    if is_classifier(model):
        strata = classes_of(y).numbers
    else:
        strata = np.where(y.words.is_valid().to_numpy(False)[y.codes], 0, -1)
    rows = np.flatnonzero(strata >= 0)
    if folds > len(rows):
        warnings.warn(f"there are only {len(rows)} rows, so each is a fold", stacklevel=1)
        folds = len(rows)
    stratify = is_classifier(model) and folds <= np.bincount(strata[rows]).max(initial=0)
    splitter = (StratifiedKFold if stratify else KFold)(folds, shuffle=True, random_state=0)
    groups = None
    if (name := getattr(model, "groups", None)) is not None:
        groups, splitter = X[X.name_of(name)].codes[rows], GroupKFold(folds)
    found = []
    for places in splitter.split(rows, strata[rows], groups):
        train, test = (rows[part] for part in places)
        found.append(_fold(clone(model), X, y, train, test))
    for note in X.source.notes if isinstance(X, Table) else ():
        print(note, file=sys.stderr)
    if len(rows) < len(y):
        print(f"Left out {counted(len(y) - len(rows), 'row')} without a target", file=sys.stderr)
    for name, value in measures(np.concatenate(found)).items():
        print(f"Cross Validation {name} = {value}")


def _fold(model: Any, X: Data, y: Column, train: Integers, test: Integers) -> Any:
    if getattr(model, "kernel", None) == "precomputed":
        X = X[:, train]
    targets = y.take(train)
    if is_classifier(model) and len(labels := classes_of(targets).labels) == 1:
        found = classes_of(y.take(test), labels)  # The only class wins, as in svm-train.
        return np.asarray(found.numbers == found.known[0], float)
    model.fit(X[train], targets if hasattr(model, "summary") else targets.cells.to_numpy())
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The model never saw")  # A rare class, held out whole.
        return outcomes(model, model.predict(X[test]), y.take(test))
