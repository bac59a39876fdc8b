"""Scores, in the words of svm-train and svm-predict."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor

from smo._auto.scores import class_scores, score_lines, value_scores
from smo._auto.targets import hits_of
from smo._tables.column import Column
from smo._tables.labels import classes_of
from smo._tables.readings import Reading
from smo._types import Data, Floats, Labels


def outcomes(model: Any, predicted: Labels, y: Column) -> Floats:
    """For each row with a target, whether it was predicted right; or the prediction and target."""
    if is_regressor(model):
        values = Reading(*getattr(model, "_target_reading_", [None])).values(y)
        return np.column_stack([predicted, values])[~np.isnan(values)]
    present, hits = hits_of(y, _classes(model), predicted)
    return np.asarray(hits[present], np.float64)


def report(model: Any, X: Data, predicted: Labels, y: Column) -> Iterator[str]:
    """What a table's summary says of its held-out rows, for these rows."""
    if is_regressor(model):
        guesses, truth = outcomes(model, predicted, y).T
        scores = value_scores(truth, guesses, np.ones(len(truth)))
    else:
        classes = _classes(model)
        found = classes_of(y, classes)
        present = found.numbers >= 0
        chosen = found.known[np.searchsorted(classes, predicted)][present]
        ranks = model.decision_function(X)[present] if len(classes) == 2 else None
        weights = np.ones(len(chosen))
        scores = class_scores(found.labels, found.numbers[present], chosen, weights, ranks)
    return score_lines(scores, "Test")


def _classes(model: Any) -> Labels:
    return np.asarray(model.classes_ if is_classifier(model) else [-1, 1])


def measures(found: Floats) -> dict[str, str]:
    if found.ndim == 1:
        return {"Accuracy": f"{100 * found.sum() / max(1, len(found)):g}%"}
    varies = len(found) > 1 and np.ptp(found, axis=0).all()
    correlation = np.corrcoef(found[:, 0], found[:, 1])[0, 1] if varies else np.nan
    return {
        "Mean squared error": f"{np.mean(np.diff(found) ** 2):g}",
        "Squared correlation coefficient": f"{correlation**2:g}",
    }
