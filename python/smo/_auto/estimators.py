"""The two estimators on raw rows, which differ in how they read and encode their targets."""

from collections.abc import Mapping
from dataclasses import astuple, replace
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.metaestimators import available_if

from smo._auto.base import Automatic, require_rows, require_target
from smo._auto.preparation import (
    mean_and_scale,
)
from smo._auto.targets import hits_of
from smo._estimators.stateful import Stored
from smo._incremental.estimators import IncrementalSVC, IncrementalSVR
from smo._search.estimators import SVCCV, SVRCV
from smo._state import require
from smo._tables.categories import places_of
from smo._tables.column import Column, cells_of
from smo._tables.labels import classes_of, label_text
from smo._tables.numbers import look_like_numbers
from smo._tables.readings import Reading, kind_of, quantities_of
from smo._types import Data, Floats, Labels, Same
from smo._validation.inputs import refuse_weights_as_classes


def _ordered_bits(bits: Labels) -> Labels:
    """Makes the bits of floats sort as the floats do. It is its own inverse."""
    return np.asarray(bits ^ ((bits >> 63) & np.iinfo(np.int64).max))


class AutoClassifier(ClassifierMixin, Automatic):
    """What ``smo.train`` returns for classification."""

    __module__ = "smo"
    _stored: ClassVar[Stored] = {"_fractional_": None}
    _search = SVCCV
    _incremental = IncrementalSVC

    @available_if(lambda self: self.incremental)  # type: ignore[untyped-decorator]
    def partial_fit(
        self: Same, X: Data, y: Any = None, classes: Any = None, sample_weight: Any = None
    ) -> Same:
        """Add raw rows. The preparation and the parameters stay those of the first fit.

        ``classes`` is scikit-learn's convention, and not needed: a class may appear at any time.
        """
        refuse_weights_as_classes(classes, y, sample_weight)
        self._add(X, y, sample_weight)
        return self

    def _check_state(self) -> None:
        super()._check_state()
        require(self.classes_.ndim == 1, "classes")

    @property
    def classes_(self) -> Labels:
        return self._decode(self.estimator_.classes_)

    def _learn_targets(self, y: Column, weights: Floats) -> tuple[Labels, Labels, Floats]:
        found = classes_of(y)
        present = found.numbers >= 0
        require_rows(weights[present])
        if found.labels.dtype.kind == "f" and np.isinf(found.labels).any():
            raise ValueError("y contains NaN or infinity.")
        self._fractional_ = found.labels.dtype.kind == "f" and bool((found.labels % 1).any())
        numbers = found.numbers[present]
        return present, found.labels[numbers], numbers.astype(np.float64)

    def _read_targets(self, y: Column) -> tuple[Labels, Labels]:
        classes = self.classes_
        found = classes_of(y, classes)
        if len(classes) and (found.labels.dtype.kind in "OU") != (classes.dtype.kind in "OU"):
            words = np.delete(found.labels, found.known)
            word = words[look_like_numbers(cells_of(words)).argmin()]
            raise ValueError(f"The label {word!r} is no number, and the model's labels are.")
        present = found.numbers >= 0
        return present, found.labels[found.numbers[present]]

    def _inner_parameters(self, y: Labels) -> dict[str, Any]:
        """The keys of `class_weight` are matched to the classes as the labels of new rows are."""
        given = super()._inner_parameters(y)
        if isinstance(weights := given.get("class_weight"), Mapping):
            classes = np.array(list(set(y.tolist())), y.dtype)
            names = [label_text(label) for label in classes.tolist()]
            places = places_of([label_text(key) for key in weights], names).tolist()
            keys = [
                key if k < 0 else classes.tolist()[k]
                for key, k in zip(weights, places, strict=True)
            ]
            if self._fractional_:
                if unknown := [key for key, k in zip(weights, places, strict=True) if k < 0]:
                    raise ValueError(
                        f"class_weight has the label {unknown[0]!r}, which no row has."
                    )
                keys = self._encode(np.array(keys)).tolist()
            given["class_weight"] = dict(zip(keys, weights.values(), strict=True))
        return given

    def _encode(self, y: Labels) -> Labels:
        """Classifiers refuse fractions as labels, so those go in as their bit patterns."""
        return _ordered_bits(y.astype(np.float64).view(np.int64)) if self._fractional_ else y

    def _decode(self, labels: Labels) -> Labels:
        return _ordered_bits(labels).view(np.float64) if self._fractional_ else labels

    def predict(self, X: Data) -> Labels:
        """Return the class of each raw row."""
        rows = self._prepared(X)
        return self._decode(self.estimator_.predict(rows))

    def score(self, X: Data, y: Any = None, sample_weight: Any = None) -> float:
        """Return the accuracy on the rows that have a target, which may be a column of X."""
        rows, column, weights = self._labelled(X, y, sample_weight)
        present, hits = hits_of(column, self.classes_, self._decode(self.estimator_.predict(rows)))
        require_target(present)
        return float(np.average(hits[present], weights=weights[present]))

    def decision_function(self, X: Data) -> Floats:
        """Return the scores of each raw row, as ``SVC`` does."""
        rows = self._prepared(X)
        return np.asarray(self.estimator_.decision_function(rows))

    @available_if(lambda self: (self.params or {}).get("probability"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Data) -> Floats:
        """Return the probability of each class, in the order of ``classes_``."""
        rows = self._prepared(X)
        return np.asarray(self.estimator_.predict_proba(rows))


class AutoRegressor(RegressorMixin, Automatic):
    """What ``smo.train`` returns for regression."""

    __module__ = "smo"
    _stored: ClassVar[Stored] = dict.fromkeys(["target_mean_", "target_scale_", "_target_reading_"])
    _search = SVRCV
    _incremental = IncrementalSVR

    @available_if(lambda self: self.incremental)  # type: ignore[untyped-decorator]
    def partial_fit(self: Same, X: Data, y: Any = None, sample_weight: Any = None) -> Same:
        """Add raw rows. The preparation and the parameters stay those of the first fit."""
        self._add(X, y, sample_weight)
        return self

    def _check_state(self) -> None:
        super()._check_state()
        require(np.isfinite(self.target_mean_ + self.target_scale_), "target scales")
        Reading(*self._target_reading_)

    def _learn_targets(self, y: Column, weights: Floats) -> tuple[Labels, Labels, Floats]:
        y = replace(y, categorical=False)
        kind = kind_of(y)
        try:
            reading, values = quantities_of(y, "number" if kind == "category" else kind)
        except ValueError as error:
            raise ValueError(f"Regression needs a target of numbers. {error}") from None
        present = ~np.isnan(values)
        values, weights = values[present], weights[present]
        require_rows(weights)
        self._target_reading_ = astuple(reading)
        heavy = weights > 0
        self.target_mean_, self.target_scale_ = mean_and_scale(values[heavy], weights[heavy])
        return present, values, values

    def _read_targets(self, y: Column) -> tuple[Labels, Labels]:
        values = Reading(*self._target_reading_).values(y)
        present = ~np.isnan(values)
        return present, values[present]

    def _encode(self, y: Labels) -> Labels:
        return (y - self.target_mean_) / self.target_scale_

    def _decode(self, values: Floats) -> Floats:
        return np.asarray(values * self.target_scale_ + self.target_mean_)

    def score(self, X: Data, y: Any = None, sample_weight: Any = None) -> float:
        """Return R^2 on the rows that have a target, which may be a column of X."""
        rows, column, weights = self._labelled(X, y, sample_weight)
        present, values = self._read_targets(column)
        require_target(present)
        predicted = self._decode(self.estimator_.predict(rows))[present]
        return float(r2_score(values, predicted, sample_weight=weights[present]))

    def predict(self, X: Data) -> Floats:
        """Return the value for each raw row, in the target's own unit."""
        rows = self._prepared(X)
        return self._decode(self.estimator_.predict(rows))
