"""Prediction, partition by partition."""

from typing import Any

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from sklearn.base import is_outlier_detector
from sklearn.utils.validation import check_is_fitted

from smo._estimators.stateful import StatefulEstimator
from smo._types import Labels
from smo._validation.inputs import count_samples
from smo.dask._partitions import as_scipy, by_rows


def predict(model: Any, X: Any) -> Any:
    """Return ``model.predict(X)`` lazily: a Dask array for an array, and a series for a frame.

    The model is any fitted estimator of smo's, as it is at this call. One with several targets,
    quantiles or tags gives an array or a frame with a column for each.
    """
    check_is_fitted(model)
    X = by_rows(X)
    if isinstance(model, StatefulEstimator):
        model = model._for_workers()
    dtype = _type_of(model)
    shared = dask.delayed(model, traverse=False)
    width = getattr(model, "n_outputs_", 1)
    if width > 1 or np.ndim(getattr(vars(model).get("best_estimator_", model), "quantile_", 0)):
        return _columns(X, shared, np.empty((0, width), dtype))
    if isinstance(X, dd.DataFrame):
        meta = pd.Series(np.empty(0, dtype), name="prediction")
        if dtype.kind in "OU":  # As pandas will hold text, which an empty series does not show.
            meta = pd.Series(model.classes_, name="prediction").iloc[:0]
        return X.map_partitions(_series, shared, dtype, meta=meta)
    return X.map_blocks(_labels, shared, dtype, drop_axis=1, meta=np.empty(0, dtype))


def _columns(X: Any, model: Any, none: Labels) -> Any:
    """`none` is the prediction for no rows."""
    if isinstance(X, dd.DataFrame):
        return X.map_partitions(_frame, model, none.shape[1], meta=pd.DataFrame(none))
    chunks = (X.chunks[0], none.shape[1:])
    return X.map_blocks(_table, model, none.shape[1], none.dtype, chunks=chunks, meta=none)


def _table(block: Any, model: Any, width: int, dtype: np.dtype[Any]) -> Labels:
    return _labels(block, model, dtype).reshape(-1, width)


def _frame(frame: Any, model: Any, width: int) -> Any:
    return pd.DataFrame(_table(frame, model, width, _type_of(model)), frame.index)


def _type_of(model: Any) -> np.dtype[Any]:
    if is_outlier_detector(model):
        return np.dtype(int)
    if hasattr(model, "models_"):
        kinds = {_type_of(own) for own in model.models_}
        return kinds.pop() if len(kinds) == 1 else np.dtype(object)
    return np.dtype(model.classes_.dtype if hasattr(model, "classes_") else float)


def _labels(block: Any, model: Any, dtype: np.dtype[Any]) -> Labels:
    if count_samples(block) == 0:
        return np.empty(0, dtype)
    return np.asarray(model.predict(as_scipy(block)), dtype)


def _series(frame: Any, model: Any, dtype: np.dtype[Any]) -> Any:
    return pd.Series(_labels(frame, model, dtype), frame.index, name="prediction")
