"""What raw targets are: present or missing, classes or quantities."""

import warnings
from typing import Any

import numpy as np
from sklearn.utils import column_or_1d

from smo._tables.column import Column
from smo._tables.labels import are_codes, classes_of, label_text
from smo._tables.readings import kind_of, quantities_of
from smo._tables.sources import column_of
from smo._tables.table import counted, listed
from smo._types import Floats, Integers, Labels
from smo._validation.inputs import checked_weights

_FEW = 20


def targets_and_weights(y: Any, sample_weight: Any, count: int) -> tuple[Column, Floats]:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if np.isscalar(y):
        raise ValueError(f"y must have a target for each row; got {y!r}. A column is target=.")
    if isinstance(y, list | tuple):
        y = np.asarray(y, object)  # Or a NaN among words would become the word "nan".
    if not isinstance(y, Column) and len(getattr(y, "shape", (count,))) != 1:
        y = column_or_1d(y, warn=True)
    if isinstance(sample_weight, str):
        raise ValueError(
            f"sample_weight must have a number for each row; got {sample_weight!r}. Pass that "
            "column's values, and leave it out with ignore=."
        )
    column = column_of(y)
    if len(column) != count:
        raise ValueError(
            f"X and y have inconsistent numbers of samples: {count} and {len(column)}."
        )
    return column, np.ones(count) if sample_weight is None else checked_weights(
        sample_weight, count
    )


def holds_quantities(y: Column) -> bool:
    """Fractions are quantities, and so are many whole numbers that do not look like codes."""
    kind = kind_of(y)
    if kind == "category" or (y.is_text and len(y.distinct) <= (2 if kind == "number" else _FEW)):
        return False
    if kind != "number":
        raise ValueError(
            "The target holds dates or durations; convert it to numbers in the unit that you want."
        )
    values = quantities_of(y, kind)[1]
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(distinct) <= 2 or are_codes(y, values, _FEW):
        return False
    few = len(distinct) <= min(_FEW, counts.sum() / 2)
    numbered = distinct[0] in (0, 1) and (np.diff(distinct) == 1).all()
    filled = counts.min() >= max(5, counts.mean() / 5)
    return bool((distinct % 1).any() or not (few or (numbered and filled)))


def hits_of(y: Column, classes: Labels, predicted: Labels) -> tuple[Labels, Labels]:
    """Which rows have a label, and which were predicted right. It warns of labels that are new."""
    found = classes_of(y, classes)
    present = found.numbers >= 0
    if len(new := np.setdiff1d(np.arange(len(found.labels)), found.known)):
        rows = counted(int(np.isin(found.numbers, new).sum()), "row")
        unknown, known = (
            [repr(label_text(label)) for label in labels.tolist()]
            for labels in (found.labels[new], classes)
        )
        warnings.warn(
            f"The model never saw the label of {rows}: {listed(unknown)}. Its own are "
            f"{listed(known)}.",
            stacklevel=3,
        )
    order = np.argsort(classes)
    places = order[np.searchsorted(classes, predicted, sorter=order)]
    return present, found.known[places] == found.numbers


def warn_of_new_classes(y: Column, known: Labels, ids: Integers) -> None:
    """A new class may be a mistyped label, so its rows' `ids` are given, to forget them by."""
    if len(known) == 0:
        return
    found = classes_of(y, known)
    new = np.setdiff1d(np.arange(len(found.labels)), found.known)
    if len(rows := ids[np.isin(found.numbers, new)]):
        names = listed([repr(label_text(label)) for label in found.labels[new].tolist()])
        warnings.warn(
            f"The model has {'a new class' if len(new) == 1 else 'new classes'}: {names}, with "
            f"{counted(len(rows), 'row')}. If that is a mistake, forget these ids: "
            f"{listed(rows.tolist())}.",
            stacklevel=3,
        )
