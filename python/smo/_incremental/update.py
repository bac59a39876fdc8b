"""The course of an update: screen, and then either take note or have the engine adapt."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from sklearn.utils import assert_all_finite

from smo import _core
from smo._engine.model import CallableModel, FeatureModel, Screened, indexable
from smo._engine.training import (
    Ending,
    Targets,
    engine_parameters,
    record,
    takes_objects,
    training_kernel,
    warn_if_stopped,
)
from smo._estimators.base import KernelMachine
from smo._estimators.stateful import Stored
from smo._incremental.kernel_choice import KernelChoice
from smo._incremental.learning import KeptValues, Learning, Update
from smo._incremental.store import Growing, Kept, positions_in, store_of
from smo._state import State
from smo._threads import fit_runner, lock_of, runner
from smo._types import Data, Floats, Integers, Same
from smo._validation.inputs import (
    checked_rows,
    checked_weights,
    count_samples,
    rows_of,
    take_samples,
    with_width,
)
from smo._validation.parameters import check_parameters

#: An update of at most this many samples is taken for a step of a stream.
_FEW = 8
#: Beyond this share of the slots, those of forgotten samples are taken out.
_MOST_DEAD = 1 / 8
_NO_SLOTS: Integers = np.empty(0, np.int64)
_UNSOLVED = _core.Standings()


class AdaptiveMachine(KernelMachine):
    """Keeps its training samples, and the exact optimum on them as they come and go."""

    _stored: ClassVar[Stored] = {
        "_learning_": Learning.from_state,
        "last_update_": lambda state: Update(**state),
    }
    _learning_: Learning
    n_features_in_: int
    tol: float
    verbose: bool
    strategy: str
    max_samples: int | None

    def fit(self: Same, X: Data, y: Any = None, sample_weight: Any = None) -> Same:
        """Start afresh on these samples, whose ids are 0, 1, 2, ..."""
        warn_if_stopped(self._add(X, y, sample_weight, is_fit=True), self)
        return self

    def partial_fit(self: Same, X: Data, y: Any = None, sample_weight: Any = None) -> Same:
        """Add samples, which get the next ids. If this raises, the estimator stays as it was."""
        warn_if_stopped(self._add(X, y, sample_weight), self)
        return self

    def forget(self: Same, ids: Any) -> Same:
        """Remove samples by id, and every trace of them. If this raises, nothing is removed."""
        warn_if_stopped(self._remove(ids), self)
        return self

    @property
    def n_samples_seen_(self) -> int:
        """How many samples have arrived, which is the next id."""
        return self._learning.next_id

    @property
    def sample_ids_(self) -> Integers:
        """The ids of the samples that are kept, rising."""
        kept = self._learning.kept
        return kept.ids.values[kept.live()]

    # The stored state.

    def _for_workers(self) -> Self:
        twin = super()._for_workers()
        del twin._learning_
        return twin

    def _take_state(self, state: State) -> None:
        super()._take_state(state)
        if "learning" in state and "model" in state:
            self._learning_ = replace(self._learning_, support=np.sort(self._model_.support))

    def _check_state(self) -> None:
        super()._check_state()
        self._learning_.check()

    # What depends on the kind of target.

    def _read_batch(self, y: Any, count: int) -> tuple[Floats, Floats]:
        """The targets as kept, and as the present model knows them."""
        return np.zeros(count), np.zeros(count)

    def _recount_classes(self, kept: Kept, leaving: Integers, arriving: Integers) -> bool:
        """Bring the class sizes up to date, and say whether classes and weights are as before."""
        return True

    def _targets_after(self, kept: Kept, weights: Floats) -> tuple[Targets, Floats]:
        """The engine's targets, and the present model's classes as those name them."""
        return Targets(kept.targets.values), np.empty(0)

    def _aims(self) -> Any:
        """The parameters that the optimum depends on, but for the kernel."""
        return [float(getattr(self, name, 0)) for name in ("C", "nu", "epsilon", "tol")]

    # The steps.

    @property
    def _learning(self) -> Learning:
        if "_learning_" not in vars(self):
            self._model  # noqa: B018  Raises the usual error.
        return self._learning_

    def _check(self, afresh: bool) -> None:
        check_parameters(self)
        if not afresh:
            self._learning.choice.check_unchanged(self)

    def _add(
        self,
        X: Data,
        y: Any,
        sample_weight: Any,
        *,
        is_fit: bool = False,
        parameters: _core.Parameters | None = None,
    ) -> Ending:
        """`parameters` replace the estimator's own in the engine, and so may set its limits."""
        with lock_of(self):
            afresh = is_fit or "_learning_" not in vars(self)
            self._check(afresh)
            with self._refitting(afresh=afresh) as twin:
                kept, arriving, violated = twin._admit(X, y, sample_weight, afresh)
                window = self.max_samples
                leaving = kept.oldest(len(kept) - window) if window else _NO_SLOTS
                ending = twin._update(kept, leaving, arriving, violated, parameters)
                if is_fit:
                    choice = twin._learning_.choice.after_fit(kept.weights.values)
                    twin._learning_ = replace(twin._learning_, choice=choice)
            self._wipe(leaving)
        return ending

    def _remove(self, ids: Any) -> Ending:
        with lock_of(self):
            self._check(afresh=False)
            leaving = self._slots_of(ids)
            with self._refitting(afresh=False) as twin:
                ending = twin._update(twin._learning.kept, leaving, _NO_SLOTS, 0)
            self._wipe(leaving)
        return ending

    def _slots_of(self, ids: Any) -> Integers:
        if ids is not None and np.asarray(ids).dtype == object:
            ids = list(ids)  # NumPy takes a set or a generator for one object.
        wanted = np.unique(ids)
        if len(wanted) and wanted.dtype.kind not in "iu":
            raise ValueError(f"Ids must be whole numbers; got {wanted.tolist()[0]!r}.")
        slots = self._learning.kept.slots_of(wanted.astype(np.int64))
        if (slots < 0).any():
            raise ValueError(
                f"No kept sample has id {wanted[slots < 0][0]}: ids so far are below "
                f"{self.n_samples_seen_}, and a sample can be forgotten only once."
            )
        return slots

    def _wipe(self, forgotten: Integers) -> None:
        """This writes in place, and so comes only when the update has succeeded."""
        if len(forgotten) == 0:
            return
        learning = self._learning_
        learning.kept.wipe(forgotten)
        learning.values.engine.forget(forgotten)
        if len(learning.kept.dead) > _MOST_DEAD * learning.kept.size:
            values = learning.values.taken()  # If this is interrupted, they are lost and not wrong.
            values.engine.renumber(learning.kept.live())
            self._learning_ = replace(learning, kept=learning.kept.compacted(), values=values)

    def _samples(self, X: Data, afresh: bool) -> Data:
        if self.kernel == "precomputed":
            raise ValueError(
                "An incremental estimator cannot use a precomputed kernel; pass it as a function."
            )
        if self._any_width_:
            return self._stretch(rows_of(X))
        if not takes_objects(self.kernel):
            return checked_rows(self, X, reset=afresh).astype(np.float64, copy=False)
        count_samples(X)
        if hasattr(X, "columns"):
            if afresh:
                self.feature_names_in_ = np.asarray(X.columns, object)
            if list(X.columns) != list(getattr(self, "feature_names_in_", X.columns)):
                raise ValueError("X must have the columns of the first batch, in the same order.")
            X = X.to_numpy()
        X = indexable(X)
        is_table = sp.issparse(X) or (
            isinstance(X, np.ndarray) and X.ndim > 1 and X.dtype.kind in "biuf"
        )
        return X if is_table else list(X)

    def _stretch(self, X: Data) -> Data:
        """X and the kept rows at one width, for an estimator that takes any."""
        if X.shape[1] > self.n_features_in_:
            learning, self.n_features_in_ = self._learning_, X.shape[1]
            self._learning_ = replace(learning, kept=learning.kept.widened(X.shape[1]))
            if self.__sklearn_is_fitted__():
                self._model_ = self._model.stretched(X)[0]
        return with_width(X, self.n_features_in_)

    def _with_columns(self, places: Integers, width: int, sparse: bool) -> Self:
        """A twin whose rows have column k at `places[k]`. Those at -1 must be all zero.

        No kernel value changes, so all that is known of the solution still holds.
        """
        old = np.flatnonzero(places >= 0)
        move = sp.csr_array((np.ones(len(old)), (old, places[old])), shape=(len(places), width))

        def moved(rows: Data) -> Data:
            rows = (sp.csr_array(rows) @ move).sorted_indices()
            return rows if sparse else rows.toarray()

        twin, kept = self._twin(afresh=False), self._learning.kept
        kept = replace(kept, samples=store_of(moved(kept.samples.data())))
        twin._learning_ = replace(self._learning_, kept=kept, values=KeptValues())
        twin.n_features_in_ = width
        if isinstance(model := vars(self).get("_model_"), FeatureModel):
            twin._model_ = replace(model, vectors=moved(model.vectors))
        elif isinstance(model, CallableModel):
            twin._model_ = replace(model, samples=moved(model.samples))
        return twin

    def _admit(
        self, X: Data, y: Any, sample_weight: Any, afresh: bool
    ) -> tuple[Kept, Integers, int]:
        """The kept samples with the batch added, the batch's slots, and its number of violators."""
        X = self._samples(X, afresh)
        count = count_samples(X)
        if count == 0:
            raise ValueError("X has no samples.")
        weights = checked_weights(sample_weight, count)
        weights = weights if len(weights) else np.ones(count)
        if afresh and not weights.any():
            raise ValueError("Invalid input - all samples have zero or negative weights.")
        targets, known = self._read_batch(y, count)
        found = self._screen(X, known, count)
        if afresh:
            kept = Kept.of(X, np.arange(count), targets, weights, found.decisions, found.bounds)
            self._learning_ = Learning(kept, count, KernelChoice(), _UNSOLVED, None, _NO_SLOTS)
        else:
            learning = self._learning_
            ids = np.arange(learning.next_id, learning.next_id + count)
            kept = learning.kept.extended(X, ids, targets, weights, found.decisions, found.bounds)
            self._learning_ = replace(learning, next_id=learning.next_id + count)
        violators = np.count_nonzero(found.violations[weights > 0] > 0)
        return kept, np.arange(kept.size - count, kept.size), int(violators)

    def _screen(self, X: Data, targets: Floats, count: int) -> Screened:
        if self.__sklearn_is_fitted__():
            epsilon = float(getattr(self, "epsilon", 0))
            return self._model.screen(X, targets, epsilon, runner(self.n_jobs))
        if not takes_objects(self.kernel):
            # No model has looked at these rows, and there may be nothing yet to optimise.
            assert_all_finite(X, input_name="X")
        return Screened(np.zeros((count, 1)), np.zeros((count, 1)), np.ones(count))

    def _revise_kernel(self, kept: Kept) -> None:
        learning = self._learning_
        choice = learning.choice.revised(
            self, kept.samples.data(), kept.live_weights(), learning.next_id
        )
        # Nothing that is known of the solution holds for another kernel.
        standings = learning.standings if choice.kernel is learning.choice.kernel else _UNSOLVED
        self._learning_ = replace(learning, choice=choice, standings=standings)

    def _update(
        self,
        kept: Kept,
        leaving: Integers,
        arriving: Integers,
        violated: int,
        parameters: _core.Parameters | None = None,
    ) -> Ending:
        if self._learning_.choice.is_due(self._learning_.next_id):
            self._revise_kernel(kept.without(leaving))
        learning = self._learning_
        lost = _count_in(learning.support, kept.ids.values[leaving]) if len(leaving) else 0
        stands = (
            learning.standings.all_stand(violated, lost)
            and learning.solved_for == self._aims()
            and self._recount_classes(kept, leaving, arriving)
        )
        if stands:
            self._learning_ = replace(learning, kept=kept.without(leaving))
            self.n_iter_: Any = 0 * self.n_iter_
            self.last_update_ = Update(len(arriving), 0, len(leaving), 0, 0, False)
            return Ending()

        parameters = parameters or engine_parameters(self)
        ending = self._adapt(kept, leaving, kept.size - len(arriving), parameters)
        if len(arriving) + len(leaving) <= _FEW and self.__sklearn_is_fitted__():
            # On a stream the next row will meet this model. Packing it now, when time is being
            # spent anyway, keeps every row that violates nothing at the cost of one prediction.
            self._model.prepare()
        both = _count_in(learning.support, self._learning_.support)
        gained, lost = (len(state.support) - both for state in (self._learning_, learning))
        self.last_update_ = Update(len(arriving), violated, len(leaving), gained, lost, True)
        return ending

    def _adapt(
        self, kept: Kept, leaving: Integers, first_new: int, parameters: _core.Parameters
    ) -> Ending:
        learning = replace(self._learning_, values=self._learning_.values.taken())
        X = kept.samples.data()
        if takes_objects(self.kernel) and len(kept.dead) and len(kept):
            shown = np.arange(kept.size)  # A function sees every slot, and may fail on a wiped one.
            shown[kept.dead] = kept.live()[0]
            X = take_samples(X, shown)
        kept = kept.without(leaving)
        weights = kept.live_weights()
        targets, earlier_labels = self._targets_after(kept, weights)
        earlier = self._earlier(kept, earlier_labels, first_new)

        if weights.any():
            assert learning.choice.kernel is not None
            training = training_kernel(learning.choice.kernel, X)
            with fit_runner(self.n_jobs, self.verbose, type(self).__name__, self.tol) as run:
                task = targets.task(parameters, weights, run)
                strategy = _core.Strategy.__members__[self.strategy]
                fit, decisions, bounds, standings = _core.adapt(
                    training.samples,
                    training.kernel,
                    task,
                    earlier,
                    strategy,
                    learning.values.engine,
                )
            ending = record(self, fit)
            model = training.model_of(fit.expansion)
            self._model_ = replace(model, support=kept.ids.values[model.support])
            support = np.sort(self._model_.support)
        else:  # Nothing is left to make a model of.
            learning.values.engine.clear()
            if self.__sklearn_is_fitted__():
                del self._model_
            self.fit_status_, self.kkt_gap_, self.objective_, self.n_iter_ = 0, 0.0, 0.0, 0
            decisions = bounds = np.zeros((kept.size, 1))
            ending, support, standings = Ending(), _NO_SLOTS, _UNSOLVED
        kept = replace(
            kept,
            targets=Growing(targets.values),
            decisions=Growing(decisions),
            bounds=Growing(bounds),
        )
        self._learning_ = replace(
            learning, kept=kept, standings=standings, solved_for=self._aims(), support=support
        )
        return ending

    def _earlier(self, kept: Kept, labels: Floats, first_new: int) -> _core.Earlier | None:
        learning = self._learning_
        if len(learning.standings) == 0:
            return None
        by_slot = replace(
            self._model, support=np.searchsorted(kept.ids.values, self._model.support)
        )
        standings = learning.standings
        if learning.solved_for != self._aims():
            standings = standings.unsettled()
        return _core.Earlier(
            by_slot.expansion,
            labels,
            kept.decisions.values,
            kept.bounds.values,
            standings,
            first_new,
        )


def _count_in(rising: Integers, values: Integers) -> int:
    return int(np.count_nonzero(positions_in(rising, values) >= 0))
