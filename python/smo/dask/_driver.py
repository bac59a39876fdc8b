"""The driver: an incremental estimator, fed with the workers' violators until they find none.

Early rounds look at a growing random share of the rows, and bring back rows near the margin with
the violators. So the model is nearly final when it first meets all the rows, which few rounds do.
"""

import math
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from dask.utils import format_bytes

from smo import _core
from smo._engine.training import Ending, builtin_kernel, engine_parameters, waits_for_data
from smo._estimators.classifiers import SVC
from smo._incremental.estimators import IncrementalSVC, IncrementalSVR
from smo._threads import runner
from smo._types import Floats, Integers
from smo._validation.inputs import NO_WEIGHTS, class_weights_of
from smo.dask._partitions import Partitions
from smo.dask._screening import PartitionState, ScreenRequest, ScreenResult, merge, screen
from smo.dask._survey import SurveyRequest, WholeTraining, check_classes, survey

#: The first model comes from about this many rows, with this many of each class if it has them.
_FIRST_ROWS = 20_000
_FIRST_OF_A_CLASS = 100
#: A round costs a read of the data, and a model from too few rows brings back the wrong ones.
_GROWTH = 8
#: A round may bring this many rows, which the solver takes in a moment, and this many more for each
#: support vector: twice what growth alone would add.
_LEAST_QUOTA = 20_000
_QUOTA_FOR_EACH_VECTOR = 2 * _GROWTH
#: With the violators come rows near the margin, any of which would otherwise cost another round.
_SPARE_OF_LEAST_QUOTA = 0.25
_SPARE_FOR_EACH_VECTOR = 2
#: The driver holds a candidate about this many times over, and this much more for the solver.
_COPIES = 4
_SOLVER_BYTES = 500
_BYTES_FOR_EACH_CLASS = 64


class Round(NamedTuple):
    """What one round did."""

    number: int  #: From 1.
    share: float  #: Of the rows, how many it screened.
    violators: int  #: Among those. In the first round there is no model, and all count.
    candidates: int  #: Rows that the driver holds after it,
    support: int  #: and the support vectors among them.
    screening_seconds: float
    solving_seconds: float


class Driver:
    def __init__(
        self, model: Any, partitions: Partitions, names: Sequence[Any], limit: int
    ) -> None:
        self._deadline = time.monotonic() + (model.max_time or math.inf)
        self._model, self._partitions, self._limit = model, partitions, limit
        self._classifies = isinstance(model, SVC)
        scales = (kernel := builtin_kernel(model)) is not None and waits_for_data(kernel)
        self._survey = survey(partitions, SurveyRequest(self._classifies, () if scales else None))
        self._starts = np.cumsum([0, *self._survey.sizes])
        self._size = int(self._starts[-1])
        self._describe_data(names)
        self._learner = self._new_learner()

        self._numbers: Integers = np.empty(0, np.int64)  # Of the candidates, by the learner's ids.
        self._rounds = 0
        self._steps: Any = 0
        self._worst = 0.0  # Violation among the rows that the driver does not have.
        first_rows = max(1, min(_FIRST_ROWS, self._room / _GROWTH))
        stages = math.ceil(math.log(max(1, self._size / first_rows), _GROWTH) - 1e-9)
        self._share = float(_GROWTH) ** -stages
        self.ending = Ending()
        self.is_done = False

    def round(self) -> Round:
        began, share = time.monotonic(), self._share
        result: ScreenResult = self._partitions.gather(
            screen, merge, self._request(), self._partition_states()
        )
        screened = time.monotonic()
        self._rounds += 1
        if self._rounds > 1 and result.violators > 0 and screened >= self._deadline:
            self.ending = Ending(_core.Status.time_limit)  # There is more to learn, but no time.
        if self._confirms(result):
            self._worst, self.is_done = result.violations.max(initial=0), True
        else:
            self._learn(result)
            self._share = self._next_share(result)
            self.is_done = len(self._numbers) == self._size
        counts = (result.violators, len(self._numbers), len(self._learner._model.support))
        return Round(self._rounds, share, *counts, screened - began, time.monotonic() - screened)

    def conclude(self) -> None:
        """Give the estimator the learner's model, with the rows' numbers in the whole data."""
        model, learner = self._model, self._learner
        model._model_ = learner._model.renumbered(self._numbers)
        model.fit_status_ = int(self.ending.status != _core.Status.converged)
        # A violation on each side of the margin widens the gap at both ends.
        model.kkt_gap_ = learner.kkt_gap_ + 2 * float(self._worst)
        model.objective_, model.n_iter_ = learner.objective_, self._steps

    @property
    def _is_stopped(self) -> bool:
        return self.ending.status in (_core.Status.step_limit, _core.Status.time_limit)

    def _confirms(self, result: ScreenResult) -> bool:
        """Whether a model has met all the rows, and nothing more need or may be done."""
        return self._rounds > 1 and self._share == 1 and (result.violators == 0 or self._is_stopped)

    def _next_share(self, result: ScreenResult) -> float:
        if self._is_stopped:
            return 1
        # With violators left behind, more rows would only bring more of the same.
        growth = _GROWTH if result.violators <= len(result.numbers) else 1
        return min(1, growth * self._share)

    def _describe_data(self, names: Sequence[Any]) -> None:
        """Set the fitted attributes that do not depend on the solution."""
        model, classes = self._model, self._survey.classes
        model.shape_fit_ = (self._size, self._survey.example.shape[1])
        model.n_features_in_ = model.shape_fit_[1]
        if len(names) and all(isinstance(name, str) for name in names):
            model.feature_names_in_ = np.asarray(names, object)
        *_, weights = self._survey.totals
        self._class_weights: Floats = np.sign(weights)
        if self._classifies:
            model.classes_ = classes
            model.class_weight_ = class_weights_of(
                model.class_weight, classes, np.arange(len(classes)), weights
            )
            self._class_weights *= model.class_weight_
        check_classes(
            engine_parameters(model), weights, getattr(model, "class_weight_", NO_WEIGHTS)
        )

    def _new_learner(self) -> Any:
        """It knows classes by number, and gets whatever depends on the whole data ready-made."""
        model = self._model
        learner = IncrementalSVC() if self._classifies else IncrementalSVR()
        given = model.get_params(deep=False)
        shared = given.keys() & learner.get_params(deep=False).keys() - {"verbose"}
        learner.set_params(**{name: given[name] for name in shared})
        if self._classifies:
            learner.class_weight = dict(enumerate(model.class_weight_.tolist()))
        if (kernel := builtin_kernel(model)) is not None:
            training = WholeTraining(
                self._survey.example,
                NO_WEIGHTS,
                getattr(model, "feature_names_in_", None),
                runner(1),
                variance_of=self._variance,
            )
            learner.kernel = kernel._settled(training)
        return learner

    def _variance(self, columns: Sequence[int]) -> float:
        request = SurveyRequest(self._classifies, columns)
        return (survey(self._partitions, request) if columns else self._survey).moments.variance

    @property
    def _room(self) -> int:
        """How many more candidates fit."""
        each = _COPIES * self._survey.row_bytes / self._size + _SOLVER_BYTES
        each += _BYTES_FOR_EACH_CLASS * len(self._survey.classes)
        return int(self._limit / each) - len(self._numbers)

    def _request(self) -> ScreenRequest:
        rows, weighted, _ = self._survey.totals
        counted = np.where(self._class_weights > 0, weighted, rows)
        shares = np.maximum(self._share, _FIRST_OF_A_CLASS / counted)
        model, quota, spare = None, self._room + 1, 0.0
        if self._rounds > 0:
            model = self._learner._model
            support = len(model.support)
            quota = min(quota, _LEAST_QUOTA + _QUOTA_FOR_EACH_VECTOR * support)
            spare = _SPARE_OF_LEAST_QUOTA * _LEAST_QUOTA + _SPARE_FOR_EACH_VECTOR * support
            spare = min(spare, self._room / _GROWTH) / (self._share * weighted.sum())
        classes = self._survey.classes if self._classifies else None
        epsilon = float(getattr(self._model, "epsilon", 0))
        return ScreenRequest(model, epsilon, classes, self._class_weights, shares, spare, quota)

    def _partition_states(self) -> list[PartitionState]:
        numbers = np.sort(self._numbers)
        taken = np.split(numbers, np.searchsorted(numbers, self._starts[1:-1]))
        parts = zip(self._starts.tolist(), self._survey.fingerprints, taken, strict=False)
        return [PartitionState(start, mark, rows - start) for start, mark, rows in parts]

    def _learn(self, result: ScreenResult) -> None:
        if len(result.numbers) > self._room:
            self._require_room(result.violators)
            result = result.worst(result.violators)
        if len(result.numbers) == 0:
            return
        parameters = engine_parameters(self._model)  # With what is left of its limits.
        parameters.max_seconds = max(1e-9, self._deadline - time.monotonic())
        if parameters.max_steps >= 0:
            parameters.max_steps = max(0, parameters.max_steps - int(np.max(self._steps)))
        self.ending = self._learner._add(
            result.X, result.targets, result.weights, parameters=parameters
        )
        self._numbers = np.concatenate([self._numbers, result.numbers])
        self._steps = self._steps + self._learner.n_iter_

    def _require_room(self, violators: int) -> None:
        if violators <= self._room:
            return
        raise MemoryError(
            f"The candidate rows will not fit in max_memory={format_bytes(self._limit)}: it has "
            f"room for {self._room + len(self._numbers):,}, the driver holds {len(self._numbers):,}"
            f", and {violators:,} more are needed after screening {self._share:.1%} of the rows. "
            "Raise max_memory, or, if support vectors are many, train on fewer rows or choose "
            "parameters that leave fewer."
        )
