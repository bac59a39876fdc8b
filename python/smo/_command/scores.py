"""Scores, in the words of svm-train and svm-predict."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor

from smo._auto.targets import hits_of
from smo._tables.column import Column
from smo._tables.readings import Reading
from smo._types import Floats, Labels


def outcomes(model: Any, predicted: Labels, y: Column) -> Floats:
    """For each row with a target, whether it was predicted right; or the prediction and target."""
    if is_regressor(model):
        values = Reading(*getattr(model, "_target_reading_", [None])).values(y)
        return np.column_stack([predicted, values])[~np.isnan(values)]
    classes = model.classes_ if is_classifier(model) else np.array([-1, 1])
    present, hits = hits_of(y, classes, predicted)
    return np.asarray(hits[present], np.float64)


def measures(found: Floats) -> dict[str, str]:
    if found.ndim == 1:
        return {"Accuracy": f"{100 * found.sum() / max(1, len(found)):g}%"}
    varies = len(found) > 1 and np.ptp(found, axis=0).all()
    correlation = np.corrcoef(found[:, 0], found[:, 1])[0, 1] if varies else np.nan
    return {
        "Mean squared error": f"{np.mean(np.diff(found) ** 2):g}",
        "Squared correlation coefficient": f"{correlation**2:g}",
    }
