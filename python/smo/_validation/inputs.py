"""From what users pass to checked arrays. The engine itself finds NaN and infinity in X."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import check_array, column_or_1d, compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from smo import _core
from smo._types import Data, Floats, Integers, Labels, Rows
from smo._validation.tensors import on_host

_ACCEPTED: dict[str, Any] = {"accept_sparse": "csr", "dtype": [np.float64, np.float32]}

NO_WEIGHTS: Floats = np.empty(0)


def _is_ready(X: Data) -> bool:
    """Whether scikit-learn's checks, which outlast a small prediction, would change nothing."""
    return (
        type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype in (np.float64, np.float32)
    )


def rows_of(X: Data, *, finite: bool = False) -> Rows:
    if _is_ready(X) and not finite:
        return X
    return check_array(on_host(X), input_name="X", ensure_all_finite=finite, **_ACCEPTED)


def checked_rows(estimator: Any, X: Data, *, reset: bool, precomputed: bool = False) -> Rows:
    """Check X, and set or compare the estimator's number and names of features."""
    if _is_ready(X) and not precomputed and "feature_names_in_" not in vars(estimator):
        if reset:
            estimator.n_features_in_ = X.shape[1]
        if X.shape[1] == estimator.n_features_in_:
            return X
    # In a precomputed matrix the engine would find NaN only among the values that it needs.
    X = on_host(X)
    return validate_data(estimator, X, reset=reset, ensure_all_finite=precomputed, **_ACCEPTED)


def view_of(rows: Rows) -> _core.Matrix:
    """The engine's view of checked rows, which are copied only if they have to be."""
    if isinstance(rows, np.ndarray):
        return _core.Matrix.dense(rows if rows.flags.aligned else rows.copy())
    view = _core.Matrix.csr(rows.data, rows.indices, rows.indptr, *rows.shape)
    if view is not None:
        return view
    # A new matrix, because the caller's may have a stale has_canonical_format flag.
    ordered = sp.csr_array((rows.data, rows.indices, rows.indptr), shape=rows.shape, copy=True)
    ordered.sum_duplicates()
    return view_of(ordered)


def count_samples(X: Data) -> int:
    if isinstance(X, Mapping):
        raise ValueError("X must be a sequence of samples, not a dict; make a data frame of it.")
    try:
        return int(X.shape[0]) if hasattr(X, "shape") else len(X)
    except (TypeError, IndexError):
        raise ValueError(f"X must be a sequence of samples; got {type(X).__name__}.") from None


def take_samples(X: Data, numbers: Integers) -> Data:
    """Some samples, in the same kind of container as far as there is one."""
    if hasattr(X, "iloc"):
        return X.iloc[numbers]
    if hasattr(X, "shape"):
        return X[numbers]
    return [X[i] for i in numbers.tolist()]


def _one_for_each(values: Any, name: str, count: int) -> Labels:
    if type(values) is not np.ndarray or values.ndim != 1 or values.dtype.kind == "c":
        values = column_or_1d(on_host(values), warn=True)
    if len(values) != count:
        raise ValueError(
            f"X and {name} have inconsistent numbers of samples: {count} and {len(values)}."
        )
    return np.asarray(values)


def require_targets(y: Any) -> None:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")


def _targets(y: Any, count: int) -> Labels:
    require_targets(y)
    return _one_for_each(y, "y", count)


def checked_values(y: Any, count: int) -> Floats:
    try:
        return _targets(y, count).astype(np.float64, copy=False)
    except TypeError as error:
        raise ValueError(f"y must hold numbers, with none missing: {error}") from None


def finite_values(y: Any, count: int) -> Floats:
    """For targets that the engine will not see, and check, at once."""
    if not np.isfinite(values := checked_values(y, count)).all():
        raise ValueError("y contains NaN or infinity.")
    return values


def checked_labels(y: Any, count: int) -> tuple[Labels, Integers]:
    """The sorted classes, and the number of each sample's."""
    labels = _targets(y, count)
    try:
        classes = np.unique(labels)
    except TypeError:
        raise ValueError(
            "y has missing labels (NaN or None), or mixes text with numbers."
        ) from None
    if classes.dtype.kind == "f" and not np.isfinite(classes).all():
        raise ValueError("y contains NaN or infinity.")
    plain = classes.dtype.kind in "biuU" or (classes.dtype.kind == "f" and not (classes % 1).any())
    if not plain and len(classes) > 0 and not isinstance(classes[0], str):
        check_classification_targets(labels)
    return classes, np.searchsorted(classes, labels)


def has_columns(y: Any) -> bool:
    """Whether y holds several targets. A single column is one target, as in scikit-learn."""
    shape = y.shape if hasattr(y, "shape") else np.asarray(y, dtype=object).shape
    return len(shape) == 2 and shape[1] > 1


def checked_columns(y: Any, count: int) -> Floats:
    """Several targets, as a table of numbers."""
    try:
        table = np.asarray(y.toarray() if sp.issparse(y) else on_host(y))
        values = table.astype(
            np.float64, casting="same_kind" if table.dtype.kind == "c" else "unsafe"
        )
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"A y of several columns must hold numbers, with none missing: {error}"
        ) from None
    _one_for_each(values[:, 0], "y", count)
    if len(bad := np.argwhere(~np.isfinite(values))):
        raise ValueError(f"y contains NaN or infinity (row {bad[0, 0]}, column {bad[0, 1]}).")
    return values


def checked_tags(y: Any, count: int) -> Floats:
    """A column of 0 and 1 for each tag."""
    values = checked_columns(y, count)
    if len(bad := np.argwhere((values != 0) & (values != 1))):
        raise ValueError(
            f"A y of several columns must hold 0 or 1 for each tag; column {bad[0, 1]} has "
            f"{values[tuple(bad[0])]:g}. For several columns of classes, use MultiOutputClassifier."
        )
    return values


def checked_weights(sample_weight: Any, count: int) -> Floats:
    """Weights, with those that are not positive as 0; empty for none."""
    if sample_weight is None:
        return NO_WEIGHTS
    weights = np.asarray(on_host(sample_weight), dtype=np.float64)
    if weights.ndim == 0:
        weights = np.full(count, weights)
    if weights.shape != (count,):
        raise ValueError(
            f"sample_weight must have shape ({count},), one for each sample; got {weights.shape}."
        )
    if not np.isfinite(weights).all():
        raise ValueError("sample_weight contains NaN or infinity.")
    return np.maximum(weights, 0)


def refuse_weights_as_classes(classes: Any, y: Any, sample_weight: Any) -> None:
    """``fit`` takes weights in third place, where a classifier's ``partial_fit`` takes classes."""
    if classes is None or sample_weight is not None:
        return
    given, labels = np.asarray(classes), np.asarray(y).ravel()
    if given.dtype.kind not in "biuf" or given.shape not in ((), labels.shape):
        return
    if given.ndim == 1 and (given.dtype.kind != "f" or labels.dtype.kind == "f"):
        values, distinct = given.tolist(), set(given.tolist())
        names_them = len(distinct) == len(values) and distinct.issuperset(labels.tolist())
        if names_them or values == labels.tolist():
            return
    raise ValueError(
        "The third argument of partial_fit is classes, as in scikit-learn, but this one looks like "
        "weights. Pass weights by name, as sample_weight=...; classes can be left out."
    )


def only_for(classes: Labels, class_weight: Any) -> Any:
    """Class weights without the entries for classes that are not among these."""
    if not isinstance(class_weight, Mapping):
        return class_weight
    return {label: class_weight.get(label, 1.0) for label in classes.tolist()}


def class_weights_of(
    class_weight: Mapping[Any, float] | str | None,
    classes: Labels,
    numbers: Integers,
    weights: Floats,
) -> Floats:
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, Mapping):
        return np.asarray(compute_class_weight(dict(class_weight), classes=classes, y=classes))
    totals = np.bincount(numbers, weights if len(weights) else None, len(classes))
    present = totals > 0
    balanced = np.ones(len(classes))
    balanced[present] = totals.sum() / (present.sum() * totals[present])
    return balanced


def tag_weights_of(
    class_weight: Mapping[Any, float] | str | None, tags: Floats, weights: Floats
) -> Floats:
    """For each tag, the weights of its classes 0 and 1."""
    numbers = tags.T.astype(np.int64)
    return np.array([class_weights_of(class_weight, np.arange(2), own, weights) for own in numbers])


def with_width(rows: Rows, width: int) -> Rows:
    """A sparse matrix of that many columns: those added are empty, and those beyond are cut."""
    rows = sp.csr_array(rows, copy=rows.shape[1] > width)
    if rows.shape[1] > width:
        rows.resize(rows.shape[0], width)
    return sp.csr_array((rows.data, rows.indices, rows.indptr), shape=(rows.shape[0], width))


def occupied_columns(rows: Rows) -> tuple[Integers, Rows]:
    """The columns of a sparse matrix that hold a value, which may be a few among billions."""
    columns, indices = np.unique(rows.indices, return_inverse=True)
    shape = (rows.shape[0], max(1, len(columns)))
    return columns.astype(np.int64), sp.csr_array((rows.data, indices, rows.indptr), shape=shape)
