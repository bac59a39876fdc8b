"""The two estimators on raw rows, which differ in how they read and encode their targets."""

from collections.abc import Mapping
from dataclasses import astuple, replace
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.metrics import get_scorer, r2_score
from sklearn.utils.metaestimators import available_if

from smo._auto.base import Examples, require_rows, require_target
from smo._auto.budget import subsample
from smo._auto.calibration import Calibration, TargetScale, outputs_of, winners
from smo._auto.folds import Splits
from smo._auto.judges import ClassJudge, ValueJudge, Verdict, may_adjust
from smo._auto.preparation import mean_and_scale
from smo._auto.quantiles import Quantiles
from smo._auto.supervised import Supervised
from smo._auto.targets import hits_of, warn_of_new_classes
from smo._auto.wild import are_explained, limits_of
from smo._estimators.stateful import Stored
from smo._incremental.estimators import IncrementalSVC, IncrementalSVR
from smo._search.climb import Scorer
from smo._search.estimators import SVCCV, SVRCV
from smo._state import require
from smo._tables.categories import places_of
from smo._tables.column import Column, cells_of
from smo._tables.labels import classes_of, label_text
from smo._tables.numbers import look_like_numbers
from smo._tables.readings import Reading, kind_of, quantities_of
from smo._tables.sources import column_of
from smo._tables.table import counted
from smo._threads import lock_of, runner
from smo._types import Data, Floats, Integers, Labels, Rows, Same
from smo._validation.inputs import class_weights_of, refuse_weights_as_classes
from smo._validation.parameters import check_parameter

#: Two classes are fitted with balanced weights if the rarer has less than this share. The SVM then
#: ranks the rows, where it would otherwise give up on that class, and the threshold does the rest.
_RARE = 0.35
_LEAST_FOR_QUANTILES = 10
_ROWS_TO_EXPLAIN = 2000
_ABOUT_ONE_CLASS = {"f1", "precision", "recall", "jaccard", "average_precision", "neg_brier_score"}


def _ordered_bits(bits: Labels) -> Labels:
    """Makes the bits of floats sort as the floats do. It is its own inverse."""
    return np.asarray(bits ^ ((bits >> 63) & np.iinfo(np.int64).max))


class AutoClassifier(ClassifierMixin, Supervised):
    """What ``smo.train`` returns for classification."""

    __module__ = "smo"
    _stored: ClassVar[Stored] = {
        "_fractional_": None,
        "_calibration_": lambda state: Calibration(**state),
    }
    #: None in a model of format version 1.
    _calibration_: Calibration | None = None
    _search, _batch = SVCCV, SVCCV._plain
    _incremental = IncrementalSVC

    @available_if(lambda self: self.incremental)  # type: ignore[untyped-decorator]
    def partial_fit(
        self: Same, X: Data, y: Any = None, classes: Any = None, sample_weight: Any = None
    ) -> Same:
        """Add raw rows. New categories and words are learned; scales and parameters stay.

        A class may appear at any time, with a warning unless ``classes`` lists it.
        """
        refuse_weights_as_classes(classes, y, sample_weight)
        with lock_of(self):
            if not self.__sklearn_is_fitted__():
                self.fit(X, y, sample_weight)
                return self
            (X, y), first = self._with_targets(X, y), self.rows_[1]
            known = self.classes_
            if classes is not None:
                known = classes_of(column_of(np.asarray(classes)), known).labels
            self._add(X, y, sample_weight)
            ids = np.arange(first, self.rows_[1])
        warn_of_new_classes(self._given_targets(y, None, len(ids))[0], known, ids)
        return self

    def _check_state(self) -> None:
        super()._check_state()
        require(self.classes_.ndim == 1, "classes")
        calibration = self._calibration_
        require(calibration is None or calibration.is_sound(self.estimator_.classes_), "classes")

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

    def _given_parameters(self, examples: Examples, tunes: bool) -> dict[str, Any]:
        """The keys of `class_weight` are matched to the classes as the labels of new rows are."""
        given, y = dict(self.params or {}), examples.y
        if given.pop("quantile", None) is not None:
            raise ValueError(
                "Quantiles are for regression, and this target is taken for classes. If it holds "
                "counts or other quantities, give task='regression'."
            )
        if self.incremental:
            given.pop("probability", None)  # They come from the search's folds.
        sizes = np.bincount(examples.strata, examples.weights)
        is_skewed = len(sizes) == 2 and sizes.min() < _RARE * sizes.sum()
        if tunes and is_skewed and given.get("class_weight") is None and may_adjust(len(y)):
            given["class_weight"] = "balanced"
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

    def _inner_classes(self, examples: Examples) -> Labels:
        return self._encode(examples.y[np.unique(examples.strata, return_index=True)[1]])

    def _judging(
        self, base: Any, examples: Examples, chosen: Integers, splits: Splits, tunes: bool
    ) -> tuple[ClassJudge, None]:
        classes, strata, weights = self._inner_classes(examples), examples.strata, examples.weights
        if (self.params or {}).get("class_weight") is None:
            factors = np.ones(len(classes))
        else:
            factors = class_weights_of(base.class_weight, classes, strata, weights)
            base.class_weight = dict(enumerate(factors.tolist()))  # The folds have class numbers.
        # The search has more than their share of the rarest classes.
        totals, own = (
            np.bincount(strata[rows], weights[rows], len(classes)) for rows in (..., chosen)
        )
        weights = weights[chosen] * (factors * totals / np.where(own > 0, own, 1))[strata[chosen]]
        has_weights = bool(np.ptp(factors) or np.ptp(examples.weights[chosen]))
        scorer = Scorer.of(base, self._scoring(classes, totals), has_weights)
        return ClassJudge(strata[chosen], weights, splits, tunes, scorer, classes, factors), None

    def _scoring(self, classes: Labels, sizes: Labels) -> Any:
        """Scores like "f1" are about the label 1. If there is none, they are about the rarer."""
        is_named = isinstance(self.scoring, str) and self.scoring in _ABOUT_ONE_CLASS
        if not is_named or len(classes) != 2 or 1 in classes.tolist():
            return self.scoring
        scorer = get_scorer(self.scoring)
        scorer._kwargs["pos_label"] = classes.tolist()[sizes.argmin()]
        return scorer

    def _accept(self, verdict: Verdict | None, examples: Examples) -> None:
        classes = self._inner_classes(examples)
        uncalibrated = Calibration(classes, 1.0, np.zeros(len(classes)))
        self._calibration_ = uncalibrated if verdict is None else verdict.finish
        if self.scores_ is not None:
            each = self.scores_["classes"].values()
            self.scores_["classes"] = dict(zip(self._decode(classes).tolist(), each, strict=True))

    def _after_update(self) -> None:
        """The label of a class that is gone was a cell of its rows."""
        if (old := self._calibration_) is not None:
            self._calibration_ = old.for_classes(self.estimator_.classes_)
        if self._calibration_ is not old and self.scores_ is not None:
            kept = set(self.classes_.tolist())
            classes = {c: found for c, found in self.scores_["classes"].items() if c in kept}
            self.scores_ = {**self.scores_, "classes": classes}

    def _encode(self, y: Labels) -> Labels:
        """Classifiers refuse fractions as labels, so those go in as their bit patterns."""
        return _ordered_bits(y.astype(np.float64).view(np.int64)) if self._fractional_ else y

    def _decode(self, labels: Labels) -> Labels:
        return _ordered_bits(labels).view(np.float64) if self._fractional_ else labels

    def _outputs(self, rows: Rows) -> Floats:
        return outputs_of(self.estimator_._model, rows, runner(self.estimator_.n_jobs))

    def _scores(self, rows: Rows) -> Floats | None:
        """None if the inner estimator's own vote decides."""
        calibration = self._calibration_
        if calibration is None or calibration.shifts is None or len(calibration.classes) < 2:
            return None
        return calibration.scores(self._outputs(rows))

    def _predict(self, rows: Rows) -> Labels:
        if (scores := self._scores(rows)) is None:
            return self._decode(self.estimator_.predict(rows))
        return self.classes_[winners(scores)]

    def predict(self, X: Data) -> Labels:
        """Return the class of each raw row."""
        now, rows = self._meeting(X)
        return np.asarray(now._predict(rows))

    def score(self, X: Data, y: Any = None, sample_weight: Any = None) -> float:
        """Return the accuracy on the rows that have a target, which may be a column of X."""
        X, y = self._with_targets(X, y)
        now, rows = self._meeting(X)
        column, weights = self._given_targets(y, sample_weight, rows.shape[0])
        present, hits = hits_of(column, now.classes_, now._predict(rows))
        require_target(present)
        return float(np.average(hits[present], weights=weights[present]))

    def decision_function(self, X: Data) -> Floats:
        """Return the scores of each raw row, as ``SVC`` does, less any threshold that was set."""
        now, rows = self._meeting(X)
        is_by_pair = now.estimator_.decision_function_shape == "ovo" and len(now.classes_) > 2
        scores = None if is_by_pair else now._scores(rows)
        return np.asarray(now.estimator_.decision_function(rows) if scores is None else scores)

    def _offers_probabilities(self) -> bool:
        is_old = self.__sklearn_is_fitted__() and self._calibration_ is None
        return not is_old or hasattr(self.estimator_, "predict_proba")

    @available_if(_offers_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Data) -> Floats:
        """Return the probability of each class, in the order of ``classes_``."""
        now, rows = self._meeting(X)
        if now._calibration_ is None:
            return np.asarray(now.estimator_.predict_proba(rows))
        if len(now.classes_) == 1:
            return np.ones((rows.shape[0], 1))
        return np.asarray(np.exp(now._calibration_.log_probabilities(now._outputs(rows))))


class AutoRegressor(RegressorMixin, Supervised):
    """What ``smo.train`` returns for regression."""

    __module__ = "smo"
    _stored: ClassVar[Stored] = {
        "_scale_": lambda state: TargetScale(**state),
        "_target_reading_": None,
        "_quantiles_": lambda state: Quantiles(**state),
    }
    _search, _batch = SVRCV, SVRCV._plain
    _incremental = IncrementalSVR

    @available_if(lambda self: self.incremental)  # type: ignore[untyped-decorator]
    def partial_fit(self: Same, X: Data, y: Any = None, sample_weight: Any = None) -> Same:
        """Add raw rows. New categories and words are learned; scales and parameters stay."""
        self._add(X, y, sample_weight)
        return self

    def _check_state(self) -> None:
        super()._check_state()
        require(np.isfinite(astuple(self._scale_)).all(), "target scales")
        Reading(*self._target_reading_)
        if "_quantiles_" in vars(self):
            self._quantiles_.check(self.estimator_.n_features_in_)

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
        return present, values, values

    def _screened(self, examples: Examples) -> Examples:
        """Wild targets are mistakes, unless the columns tell which rows have them."""
        y, heavy = examples.y, examples.weights > 0
        is_wild = heavy & (y != y.clip(*limits_of(y[heavy])))
        if count := int(is_wild.sum()):
            chosen = subsample(is_wild.astype(int), heavy, _ROWS_TO_EXPLAIN)
            if not are_explained(self.preparation_.transform(examples.X[chosen]), is_wild[chosen]):
                heavy &= ~is_wild
                examples = replace(examples, weights=examples.weights * heavy)
                self._notes_.append(f"Gave no weight to {counted(count, 'wild target')}")
        self._scale_ = TargetScale(*mean_and_scale(y[heavy], examples.weights[heavy]))
        return examples

    def _read_targets(self, y: Column) -> tuple[Labels, Labels]:
        values = Reading(*self._target_reading_).values(y)
        present = ~np.isnan(values)
        return present, values[present]

    def _given_parameters(self, examples: Examples, tunes: bool) -> dict[str, Any]:
        given = dict(self.params or {})
        if (quantile := given.pop("quantile", None)) is not None:
            check_parameter("quantile", quantile)
            if self.incremental:
                raise ValueError("Quantiles do not follow updates; leave out incremental=True.")
        return given

    def _learn_errors(self, verdict: Verdict | None, examples: Examples, held: Integers) -> None:
        params = self.params or {}
        if params.get("quantile") is None:
            return
        if verdict is None or len(held) < _LEAST_FOR_QUANTILES:
            raise ValueError(
                f"Quantiles are learned from at least {_LEAST_FOR_QUANTILES} held-out rows, and "
                "there were too few rows or too little time for that."
            )
        rows = self.preparation_.transform(examples.X[held])
        truth, weights = examples.y[held], examples.weights[held]
        self._quantiles_ = Quantiles.of(
            params["quantile"], rows, verdict.predicted, truth, weights, params.get("n_jobs")
        )

    def _judging(
        self, base: Any, examples: Examples, chosen: Integers, splits: Splits, tunes: bool
    ) -> tuple[ValueJudge, TargetScale]:
        weights = examples.weights[chosen]
        scorer = Scorer.of(base, self.scoring, bool(np.ptp(weights)))
        return ValueJudge(examples.y[chosen], weights, splits, tunes, scorer), self._scale_

    def _accept(self, verdict: Verdict | None, examples: Examples) -> None:
        if verdict is not None:
            self._scale_ = verdict.finish

    def _encode(self, y: Labels) -> Labels:
        return self._scale_.encode(y)

    def score(self, X: Data, y: Any = None, sample_weight: Any = None) -> float:
        """Return R^2 on the rows that have a target, which may be a column of X."""
        X, y = self._with_targets(X, y)
        predicted = self.predict(X)
        column, weights = self._given_targets(y, sample_weight, len(predicted))
        present, values = self._read_targets(column)
        require_target(present)
        return float(r2_score(values, predicted[present], sample_weight=weights[present]))

    def predict(self, X: Data) -> Floats:
        """Return the value for each raw row, in the target's own unit."""
        now, rows = self._meeting(X)
        return np.asarray(now._scale_.decode(now.estimator_.predict(rows)))

    def _offers_quantiles(self) -> bool:
        if "_quantiles_" in vars(self) or (self.params or {}).get("quantile") is not None:
            return True
        raise AttributeError("predict_quantiles needs smo.train(..., quantile=[0.05, 0.95])")

    @available_if(_offers_quantiles)  # type: ignore[untyped-decorator]
    def predict_quantiles(self, X: Data) -> Floats:
        """Return the quantile for each raw row, or for a list of them a column for each."""
        now, rows = self._meeting(X)
        if "_quantiles_" not in vars(now):
            raise NotFittedError("predict_quantiles is not available when fitted without quantile")
        return np.asarray(
            now._quantiles_.around(rows, now._scale_.decode(now.estimator_.predict(rows)))
        )
