"""Judging a candidate by its outputs for the rows that its folds held out."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import xlogy
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from smo._auto.calibration import ABSENT, NOMINAL_SLOPE, Calibration, TargetScale, winners
from smo._auto.scores import Scores, auc_of, class_scores, r2_of, value_scores
from smo._search.climb import Scorer
from smo._types import Floats, Integers, Labels

#: With fewer rows than this, chance would set a threshold or a correction.
_ENOUGH_ROWS = 50
_THRESHOLDS = 24
_TILTS = (0.25, 0.5, 0.75, 1.0)
#: A correcting line is used if it takes away this share of the squared error.
_WORTH_CORRECTING = 0.005


def may_adjust(rows: int) -> bool:
    return rows >= _ENOUGH_ROWS


@dataclass(frozen=True)
class Verdict:
    #: The share of the baseline's log loss that it removes, averaged for two classes with the Gini
    #: coefficient; or that of the squared error, averaged with that of the mean error squared.
    fit: float
    merit: float  #: That, or the mean of the caller's scorer.
    fold_scores: list[float]  #: By the caller's scorer, or else the accuracy or R^2.
    finish: Any  #: The `Calibration` or `TargetScale` that belongs to the candidate.
    predicted: Labels
    ranks: Floats | None = None


@dataclass(frozen=True)
class Judge(ABC):
    """`y` is class numbers or values. Its `weights` include the classes'."""

    y: Labels
    weights: Floats
    splits: list[tuple[Integers, Integers]]
    #: Whether the model's own answers may be overruled by what the held-out rows show.
    adjusts: bool
    scorer: Scorer | None

    @abstractmethod
    def verdict(self, outputs: list[Floats], scale: Any) -> Verdict:
        """From each fold's `outputs_of`."""

    @abstractmethod
    def scores(self, verdict: Verdict) -> Scores: ...

    @cached_property
    def _held(self) -> tuple[Labels, Floats]:
        """The targets of the held-out rows, fold after fold, and their weights, of mean 1."""
        rows = np.concatenate([test for _, test in self.splits])
        return self.y[rows], self.weights[rows] / self.weights[rows].mean()

    @cached_property
    def _parts(self) -> list[Integers]:
        ends = np.cumsum([len(test) for _, test in self.splits])
        return np.split(np.arange(ends[-1]), ends[:-1])

    @property
    def _may_adjust(self) -> bool:
        return self.adjusts and may_adjust(len(self.y))

    def _merit(self, fit: float, fold_scores: list[float]) -> float:
        merit = fit if self.scorer is None else float(np.mean(fold_scores))
        return -np.inf if np.isnan(merit) else merit

    def _scored(self, stand_in: Any, truth: Labels) -> list[float]:
        assert self.scorer is not None
        weights, (function, gets_weights, config) = self._held[1], self.scorer
        extras = [{"sample_weight": weights[part]} if gets_weights else {} for part in self._parts]
        try:
            with config_context(**config):
                return [
                    float(function(stand_in, part, truth[part], **extra))
                    for part, extra in zip(self._parts, extras, strict=True)
                ]
        except (ValueError, AttributeError) as error:
            classes = getattr(stand_in, "classes_", None)
            task = "a regression" if classes is None else f"{len(classes)} classes"
            raise ValueError(f"The 'scoring' failed on {task}: {error}") from error


def _best(options: list[Any], scores: list[list[float]]) -> tuple[Any, list[float]]:
    """The first of those that are equal but for rounding."""
    means = np.nan_to_num(np.mean(scores, axis=1), nan=-np.inf)
    best = int(np.isclose(means, means.max(), rtol=1e-9, atol=0).argmax())
    return options[best], scores[best]


@dataclass(frozen=True)
class ClassJudge(Judge):
    classes: Labels  #: As the inner estimator has them.
    factors: Floats  #: The weights of the classes.

    def verdict(self, outputs: list[Floats], scale: Any) -> Verdict:
        truth, weights = self._held
        pooled = np.full((len(self.classes), len(truth)), ABSENT)
        is_known = np.zeros(len(truth), bool)  # A class that a fold never saw says nothing of it.
        for (train, _), part, found in zip(self.splits, self._parts, outputs, strict=True):
            seen = np.unique(self.y[train])
            pooled[np.ix_(seen, part)], is_known[part] = found, np.isin(truth[part], seen)
        is_known |= not is_known.any()
        calibration, loss = Calibration.fitted(
            self.classes, pooled[:, is_known], truth[is_known], weights[is_known]
        )
        shares = np.bincount(truth, weights) / weights.sum()
        fit = 1 - loss / (-xlogy(shares, shares).sum() or 1)

        options = [replace(calibration, shifts=s) for s in self._shifts(calibration, pooled)]
        calibration, fold_scores = _best(options, [self._fold_scores(c, pooled) for c in options])
        scores = _decisions(calibration, pooled)
        ranks = scores if scores.ndim == 1 else None
        if ranks is not None:  # Log loss hardly sees the order of the rows that it is sure of.
            fit = (fit + 2 * auc_of(truth, ranks, weights) - 1) / 2
        merit = self._merit(fit, fold_scores)
        return Verdict(fit, merit, fold_scores, calibration, winners(scores), ranks)

    def scores(self, verdict: Verdict) -> Scores:
        truth, weights = self._held
        scores = class_scores(self.classes, truth, verdict.predicted, weights, verdict.ranks)
        # A precision must be the share of true alarms that the user will meet.
        own = weights / np.where(self.factors > 0, self.factors, 1)[truth]
        unweighted = class_scores(self.classes, truth, verdict.predicted, own, None)
        return {**scores, "classes": unweighted["classes"]}

    def _shifts(self, calibration: Calibration, outputs: Floats) -> list[Floats | None]:
        """The likeliest class is best for accuracy. Other scores may want more rare ones."""
        if not self._may_adjust:
            return [None]
        shifts: list[Floats | None] = [np.zeros(len(self.classes))]
        if self.scorer is None:
            return shifts
        truth, weights = self._held
        if len(self.classes) > 2:
            rarity = -np.log(np.bincount(truth, weights, len(self.classes)) + 1)
            return shifts + [tilt * rarity for tilt in _TILTS]
        # Evenly among the rows of each class, so that a rare one has thresholds too.
        odds = NOMINAL_SLOPE * calibration.slope * calibration.scores(outputs)
        steps = np.linspace(0, 1, _THRESHOLDS // 2 + 2)[1:-1]
        cuts = [np.quantile(odds[truth == k], steps) for k in np.unique(truth)]
        return shifts + [np.array([0, -cut]) for cut in np.concatenate(cuts)]

    def _fold_scores(self, calibration: Calibration, outputs: Floats) -> list[float]:
        truth, weights = self._held
        if self.scorer is not None:
            return self._scored(_HeldOutClasses(calibration, outputs), self.classes[truth])
        right = winners(_decisions(calibration, outputs)) == truth
        return [float(np.average(right[part], weights=weights[part])) for part in self._parts]


def _decisions(calibration: Calibration, outputs: Floats) -> Floats:
    if calibration.shifts is None:
        calibration = replace(calibration, offsets=0 * calibration.offsets)
    return calibration.scores(outputs)


@dataclass(frozen=True)
class ValueJudge(Judge):
    def verdict(self, outputs: list[Floats], scale: TargetScale) -> Verdict:
        (truth, weights), raw = self._held, np.hstack(outputs)[0]
        options = [scale]
        fit = r2_of(truth, predicted := scale.decode(raw), weights)
        if self._may_adjust:
            line = _corrected(scale, truth, predicted, weights)
            gain = r2_of(truth, line.decode(raw), weights) - fit
            if gain > _WORTH_CORRECTING * (1 - fit):
                options, fit = [line, scale][: 1 + (self.scorer is not None)], fit + gain
        # A few wild rows would otherwise choose the candidate.
        errors = np.abs([truth - options[0].decode(raw), truth - np.median(truth)]) @ weights
        fit = (fit + 1 - (errors[0] / (errors[1] or 1)) ** 2) / 2
        scores = [self._fold_scores(option.decode(raw)) for option in options]
        scale, fold_scores = _best(options, scores)
        return Verdict(fit, self._merit(fit, fold_scores), fold_scores, scale, scale.decode(raw))

    def scores(self, verdict: Verdict) -> Scores:
        truth, weights = self._held
        return value_scores(truth, verdict.predicted, weights)

    def _fold_scores(self, predicted: Floats) -> list[float]:
        truth, weights = self._held
        if self.scorer is not None:
            return self._scored(_HeldOutValues(predicted), truth)
        return [r2_of(truth[part], predicted[part], weights[part]) for part in self._parts]


def _corrected(
    scale: TargetScale, truth: Floats, predicted: Floats, weights: Floats
) -> TargetScale:
    means = np.average([predicted, truth], axis=1, weights=weights)
    x, y = ([predicted, truth] - means[:, None]) / (np.ptp(truth) or 1)
    # A larger slope would make much of a model that has learned little.
    slope = float(np.clip(x * y @ weights / (x * x @ weights or 1), 0.5, 1.5))
    return replace(scale, slope=slope, offset=float(means[1] - slope * means[0]))


class _HeldOutClasses(ClassifierMixin, BaseEstimator):
    """Stands for the folds' models before a scorer. Its X is the numbers of held-out rows."""

    def __init__(self, calibration: Calibration, outputs: Floats) -> None:
        self.calibration, self.outputs, self.classes_ = calibration, outputs, calibration.classes

    def decision_function(self, X: Integers) -> Floats:
        return _decisions(self.calibration, self.outputs[:, X])

    def predict(self, X: Integers) -> Labels:
        return self.classes_[winners(self.decision_function(X))]

    def predict_proba(self, X: Integers) -> Floats:
        return np.exp(self.calibration.log_probabilities(self.outputs[:, X]))


class _HeldOutValues(RegressorMixin, BaseEstimator):
    """Likewise for a regression."""

    def __init__(self, predicted: Floats) -> None:
        self.predicted = predicted

    def predict(self, X: Integers) -> Floats:
        return self.predicted[X]
