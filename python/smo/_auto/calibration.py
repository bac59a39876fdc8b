"""From a model's raw outputs to probabilities and decisions, by a fit to held-out outputs."""

from dataclasses import dataclass, replace
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp

from smo import _core
from smo._engine.model import Model
from smo._incremental.store import positions_in
from smo._state import State
from smo._types import Data, Floats, Integers, Labels

#: Before calibration, a decision value of 1 stands for these log odds.
NOMINAL_SLOPE = 3.0
#: The logit of a class that the model lacks, and the least of any.
ABSENT = -16.0
_LEAST_SLOPE = 0.02
#: How many rows' worth of evidence it takes to move the slope from 1, and an offset from 0.
_SLOPE_PRIOR, _OFFSET_PRIOR = 1.0, 0.5

_coupled: WeakKeyDictionary[Model, Model] = WeakKeyDictionary()


def outputs_of(model: Model, X: Data, run: _core.Runner) -> Floats:
    """A regressor's predictions; or a classifier's uncalibrated logits, a row for each class."""
    if model.formulation != _core.Formulation.c_svc.name:
        return model.decide(X, run).T
    if len(model.class_sizes) == 2:
        return np.outer([NOMINAL_SLOPE / 2, -NOMINAL_SLOPE / 2], model.decide(X, run))
    if (coupled := _coupled.get(model)) is None:
        sigmoids = np.tile([-NOMINAL_SLOPE, 0], (len(model.intercepts), 1))
        coupled = _coupled[model] = replace(model, sigmoids=sigmoids)
    probabilities = coupled.decide(X, run, _core.Output.probabilities)
    return np.asarray(np.log(probabilities.T.clip(np.exp(ABSENT), None), order="C"))


@dataclass(frozen=True)
class Calibration:
    """Platt's sigmoid for any number of classes: one slope, and an offset for each class."""

    classes: Labels  #: As the inner estimator has them.
    slope: float
    offsets: Floats
    #: Added to the calibrated logits to choose a class. With None the model's own vote chooses.
    shifts: Floats | None = None

    @classmethod
    def fitted(
        cls, classes: Labels, outputs: Floats, numbers: Integers, weights: Floats
    ) -> tuple[Self, float]:
        """Also its log loss, with the priors' share. The weights' mean is 1."""
        count, total = len(classes), weights.sum()
        sizes = np.bincount(numbers, weights, count)
        right = outputs[numbers, np.arange(len(numbers))] @ weights
        priors, start = np.r_[_SLOPE_PRIOR, np.full(count, _OFFSET_PRIOR)], np.eye(1, count + 1)[0]

        def loss(point: Floats) -> tuple[float, Floats]:
            logits = point[0] * outputs + point[1:, None]
            peaks = logits.max(axis=0)
            odds = np.exp(logits - peaks)
            sums = odds.sum(axis=0)
            odds *= weights / sums
            value = (peaks + np.log(sums)) @ weights - point[0] * right - point[1:] @ sizes
            gradient = np.r_[np.vdot(odds, outputs) - right, odds.sum(axis=1) - sizes]
            pull = priors * (point - start)
            return (value + pull @ (point - start) / 2) / total, (gradient + pull) / total

        bounds = [(_LEAST_SLOPE, None)] + [(None, None)] * count
        found = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-6)
        return cls(classes, float(found.x[0]), found.x[1:]), float(found.fun)

    def to_state(self) -> State:
        return dict(vars(self))

    def is_sound(self, classes: Labels) -> bool:
        parts = np.array([self.offsets, self.offsets if self.shifts is None else self.shifts])
        return bool(
            np.array_equal(classes, self.classes)
            and parts.shape == (2, len(classes))
            and np.isfinite(parts).all()
            and 0 < self.slope < np.inf
        )

    def for_classes(self, classes: Labels) -> Self:
        """After an update. A class that is new has no offset."""
        if np.array_equal(classes, self.classes):
            return self
        places = positions_in(self.classes, classes)
        shifts = None if self.shifts is None else np.append(self.shifts, 0)[places]
        offsets = np.append(self.offsets, 0)[places]
        return replace(self, classes=classes, offsets=offsets, shifts=shifts)

    def log_probabilities(self, outputs: Floats) -> Floats:
        logits = self.slope * outputs + self.offsets[:, None]
        return np.asarray((logits - logsumexp(logits, axis=0)).T)

    def scores(self, outputs: Floats) -> Floats:
        """As ``decision_function`` gives them: for two classes, the SVM's less a threshold."""
        offsets = self.offsets if self.shifts is None else self.offsets + self.shifts
        scores = (outputs + offsets[:, None] / self.slope) / NOMINAL_SLOPE
        return np.asarray(scores[1] - scores[0] if len(scores) == 2 else scores.T)


def winners(scores: Floats) -> Integers:
    return (scores > 0).astype(np.int64) if scores.ndim == 1 else scores.argmax(axis=1)


@dataclass(frozen=True)
class TargetScale:
    """Between a regression's targets and the inner estimator's."""

    mean: float
    scale: float
    is_root: bool = False  #: Whether the mean and the scale are those of the square roots.
    #: A line that corrects the predictions, which an SVM aims at the median and not at the mean.
    slope: float = 1.0
    offset: float = 0.0

    def to_state(self) -> State:
        return dict(vars(self))

    def encode(self, y: Floats) -> Floats:
        values = np.copysign(np.sqrt(np.abs(y)), y) if self.is_root else y
        return (values - self.mean) / self.scale

    def decode(self, outputs: Floats) -> Floats:
        values = outputs * self.scale + self.mean
        return (values * np.abs(values) if self.is_root else values) * self.slope + self.offset
