"""Estimators that add and forget samples exactly. They keep their training rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from smo import _core
from smo._engine.training import Targets, warn_if_stopped
from smo._estimators.classifiers import Voting
from smo._estimators.docstrings import documented
from smo._estimators.one_class import Enclosing
from smo._estimators.regressors import Regressing
from smo._incremental.store import Kept, positions_in
from smo._incremental.update import AdaptiveMachine
from smo._state import State, require
from smo._types import Data, Floats, Integers, KernelCallable, Labels, Same
from smo._validation.inputs import (
    checked_labels,
    class_weights_of,
    finite_values,
    only_for,
    refuse_weights_as_classes,
)
from smo.kernels import Gamma


@documented("""
    >>> from smo import IncrementalSVC
    >>> model = IncrementalSVC().fit([[0], [1], [4], [5]], ["a", "a", "b", "b"])
    >>> model.partial_fit([[8], [9]], ["c", "c"]).predict([[9]]).tolist()
    ['c']
    >>> model.forget([4, 5]).predict([[6]]).tolist()
    ['b']
""")
class IncrementalSVC(Voting, AdaptiveMachine):
    """An SVC that always equals a fresh fit on the samples that it keeps."""

    __module__ = "smo"
    _formulation = _core.Formulation.c_svc
    class_weight: Mapping[Any, float] | str | None
    #: What the kept class numbers stand for: ``classes_``, and during an update the new ones after.
    _labels_: Labels
    _counts_: Integers  #: Kept samples of each class.

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str | KernelCallable = "rbf",
        degree: int = 3,
        gamma: Gamma = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        class_weight: Mapping[Any, float] | str | None = None,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        strategy: str = "resume",
        max_samples: int | None = None,
        cache_size: float = 200,
        verbose: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    def partial_fit(  # type: ignore[override]
        self: Same, X: Data, y: Any = None, classes: Any = None, sample_weight: Any = None
    ) -> Same:
        """Add samples, which get the next ids. If this raises, the estimator stays as it was.

        ``classes`` is scikit-learn's convention, and not needed: a class may appear at any time.
        """
        refuse_weights_as_classes(classes, y, sample_weight)
        warn_if_stopped(self._add(X, y, sample_weight), self)
        return self

    def _take_state(self, state: State) -> None:
        super()._take_state(state)
        if "learning" in state:
            numbers = self._learning_.kept.targets.values
            require(((numbers >= 0) & (numbers < len(self.classes_))).all(), "classes")
            self._labels_ = self.classes_
            self._counts_ = np.bincount(numbers.astype(int), minlength=len(self.classes_))

    def _give_state(self) -> tuple[dict[str, Any], State]:
        attributes, state = super()._give_state()
        for derived in ("_labels_", "_counts_"):
            attributes.pop(derived, None)
        return attributes, state

    def _read_batch(self, y: Any, count: int) -> tuple[Floats, Floats]:
        labels, numbers = checked_labels(y, count)
        classes = getattr(self, "classes_", labels[:0])
        classes = classes if len(classes) else labels[:0]
        if len(classes) and isinstance(classes[0], str) != isinstance(labels[0], str):
            raise ValueError(
                f"The label {labels.tolist()[0]!r} mixes text with numbers: "
                f"the classes so far are {classes.tolist()}."
            )
        known = positions_in(classes, labels)
        is_new = known < 0
        self._labels_ = np.concatenate([classes, labels[is_new]]) if is_new.any() else classes
        kept = np.where(is_new, len(classes) + is_new.cumsum() - 1, known)
        return kept[numbers].astype(np.float64), known[numbers].astype(np.float64)

    def _recount_classes(self, kept: Kept, leaving: Integers, arriving: Integers) -> bool:
        size = len(self._labels_)
        if size > len(self.classes_) or self.class_weight == "balanced":
            return False
        come, go = (
            np.bincount(kept.targets.values[slots].astype(int), minlength=size)
            for slots in (arriving, leaving)
        )
        self._counts_ = self._counts_ + come - go
        return bool(self._counts_.all())

    def _targets_after(self, kept: Kept, weights: Floats) -> tuple[Targets, Floats]:
        staying = np.ones(kept.size, bool)
        staying[kept.dead] = False
        numbers = kept.targets.values.astype(int)
        counts = np.bincount(numbers[staying], minlength=len(self._labels_))
        classes = np.sort(self._labels_[counts > 0])
        renumbered = positions_in(classes, self._labels_)
        earlier = renumbered[: len(getattr(self, "classes_", ()))]
        numbers = np.where(staying, renumbered[numbers] if len(classes) else 0, 0)
        self.classes_ = self._labels_ = classes
        self._counts_ = np.bincount(numbers[staying], minlength=len(classes))

        self.class_weight_ = (
            class_weights_of(only_for(classes, self.class_weight), classes, numbers, weights)
            if len(classes)
            else np.empty(0)
        )
        targets = Targets(numbers.astype(np.float64), self.class_weight_, classes)
        return targets, earlier.astype(np.float64)

    def _aims(self) -> Any:
        weighting = self.class_weight
        named = repr(dict(weighting) if isinstance(weighting, Mapping) else weighting)
        # Balanced weights move with every sample, so then the weights themselves are compared.
        return [
            super()._aims(),
            named,
            self.class_weight_.tolist() if weighting == "balanced" else None,
        ]


@documented("""
    >>> from smo import IncrementalSVR
    >>> model = IncrementalSVR(kernel="linear", C=100, epsilon=0, max_samples=2)
    >>> model.fit([[0], [1]], [0, 1]).partial_fit([[2]], [5]).predict([[3]]).round(2).tolist()
    [9.0]
""")
class IncrementalSVR(Regressing, AdaptiveMachine):
    """An SVR that always equals a fresh fit on the samples that it keeps."""

    __module__ = "smo"
    _formulation = _core.Formulation.epsilon_svr

    def __init__(
        self,
        *,
        C: float = 1.0,
        epsilon: float = 0.1,
        kernel: str | KernelCallable = "rbf",
        degree: int = 3,
        gamma: Gamma = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        strategy: str = "resume",
        max_samples: int | None = None,
        cache_size: float = 200,
        verbose: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    def _read_batch(self, y: Any, count: int) -> tuple[Floats, Floats]:
        values = finite_values(y, count)
        return values, values


@documented("""
    >>> from smo import IncrementalOneClassSVM
    >>> model = IncrementalOneClassSVM(nu=0.1).fit([[0], [0.5], [1]])
    >>> model.partial_fit([[4.5], [5], [5.5]]).predict([[5], [9]]).tolist()
    [1, -1]
""")
class IncrementalOneClassSVM(Enclosing, AdaptiveMachine):
    """A OneClassSVM that always equals a fresh fit on the samples that it keeps."""

    __module__ = "smo"

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: str | KernelCallable = "rbf",
        degree: int = 3,
        gamma: Gamma = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        strategy: str = "resume",
        max_samples: int | None = None,
        cache_size: float = 200,
        verbose: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())
