"""Support vector classifiers."""

import warnings
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from smo import _core
from smo._engine.training import Targets
from smo._estimators.base import KernelMachine
from smo._estimators.docstrings import documented
from smo._estimators.fit import BatchMachine
from smo._estimators.stateful import Stored
from smo._state import require
from smo._threads import runner
from smo._types import Data, DeviceName, Floats, KernelCallable, Labels
from smo._validation.inputs import (
    checked_labels,
    checked_tags,
    class_weights_of,
    has_columns,
    tag_weights_of,
)
from smo._validation.tensors import on_host
from smo.kernels import Gamma


class Voting(ClassifierMixin, KernelMachine):
    """Prediction by one-vs-one votes."""

    _stored: ClassVar[Stored] = dict.fromkeys(["classes_", "class_weight_"])
    classes_: Labels
    decision_function_shape: str
    break_ties: bool

    def _check_state(self) -> None:
        super()._check_state()
        if self.__sklearn_is_fitted__():
            model, count = self._model_, len(self.classes_)
            if model.has_tags:
                require(count == model.columns and model.vote_order is None, "tags")
                return
            require(count > 0 and max(2, count) == len(model.class_sizes), "classes")
            require(count > 1 or (len(model.support) == 0 and model.intercepts[0] > 0), "classes")

    def predict(self, X: Data) -> Labels:
        """Return the class of each sample, or 0 or 1 for each of its tags."""
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        now = self._snapshot()
        if now.break_ties and len(now._model.class_sizes) > 2:
            return np.asarray(now.classes_[now.decision_function(X).argmax(axis=1)])
        model, samples = now._meeting(X)
        winners = model.classify(samples, runner(self.n_jobs))
        return winners if winners.ndim == 2 else now.classes_.take(winners)

    def score(self, X: Data, y: Any, sample_weight: Any = None) -> float:
        """Return the share of the samples that are predicted rightly."""
        return float(super().score(X, on_host(y), on_host(sample_weight)))

    def decision_function(self, X: Data) -> Floats:
        """Return the scores of each sample.

        With two classes there is one score, positive for ``classes_[1]``. With more there is one
        for each class or, if ``decision_function_shape="ovo"``, one for each pair, positive for its
        first class. With tags there is one for each, positive where it applies.
        """
        now = self._snapshot()
        if len(now._model.class_sizes) == 2:
            return -now._decide(X)[:, 0]
        if now._model.has_tags:
            return -now._decide(X)
        if self.decision_function_shape == "ovo":
            return now._decide(X)
        return now._decide(X, _core.Output.class_scores)


class _Classifier(Voting, BatchMachine):
    _takes_columns = True
    class_weight: Mapping[Any, float] | str | None
    probability: bool

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _review(self) -> None:
        model = self._model
        if not model.has_tags or self.fit_status_ != 0:
            return
        if constant := np.flatnonzero(~model.coefficients.any(axis=1)).tolist():
            warnings.warn(
                f"The tags in columns {constant} apply to all samples or to none, and will be "
                "predicted so for any input.",
                stacklevel=3,
            )

    def _read_targets(self, y: Any, count: int, weights: Floats) -> Targets:
        if has_columns(y):
            tags = checked_tags(y, count)
            self.classes_ = np.arange(tags.shape[1])
            self.class_weight_ = tag_weights_of(self.class_weight, tags, weights)
            return Targets(tags, self.class_weight_, np.arange(2))
        self.classes_, numbers = checked_labels(y, count)
        self.class_weight_ = class_weights_of(self.class_weight, self.classes_, numbers, weights)
        return Targets(numbers.astype(np.float64), self.class_weight_, self.classes_)

    def _offers_probabilities(self) -> bool:
        if self.probability or (self.__sklearn_is_fitted__() and len(self._model.sigmoids) > 0):
            return True
        raise AttributeError("predict_proba is not available when probability=False")

    @available_if(_offers_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Data) -> Floats:
        """Return the probability of each class, in the order of ``classes_``, or of each tag."""
        now = self._snapshot()
        if len(now._model.sigmoids) == 0:
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False"
            )
        return now._decide(X, _core.Output.probabilities)

    @available_if(_offers_probabilities)  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Data) -> Floats:
        """Return the logarithm of ``predict_proba``."""
        return np.asarray(np.log(self.predict_proba(X)))

    @property
    def probA_(self) -> Floats:
        """For each pair, P(first class) = 1 / (1 + exp(probA_ * its 'ovo' decision + probB_))."""
        return self._model.sigmoids[:, 0].copy()

    @property
    def probB_(self) -> Floats:
        """See ``probA_``."""
        return self._model.sigmoids[:, 1].copy()


@documented("""
    >>> from smo import SVC
    >>> SVC().fit([[0, 0], [0, 1], [2, 2], [3, 2]], ["a", "a", "b", "b"]).predict([[3, 3]]).tolist()
    ['b']
""")
class SVC(_Classifier):
    """C-support vector classification, one-vs-one for more than two classes."""

    __module__ = "smo"
    _formulation = _core.Formulation.c_svc

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str | KernelCallable = "rbf",
        degree: int = 3,
        gamma: Gamma = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Mapping[Any, float] | str | None = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: int | np.random.RandomState | None = None,
        solver: str = "auto",
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
        device: DeviceName = "cpu",
    ) -> None:
        self._store(locals())


@documented("""
    >>> from smo import NuSVC
    >>> NuSVC().fit([[0, 0], [0, 1], [2, 2], [3, 2]], [0, 0, 1, 1]).predict([[3, 3]]).tolist()
    [1]
""")
class NuSVC(_Classifier):
    """Nu-support vector classification: a share of margin errors replaces their cost."""

    __module__ = "smo"
    _formulation = _core.Formulation.nu_svc

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: str | KernelCallable = "rbf",
        degree: int = 3,
        gamma: Gamma = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Mapping[Any, float] | str | None = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: int | np.random.RandomState | None = None,
        solver: str = "auto",
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
        device: DeviceName = "cpu",
    ) -> None:
        self._store(locals())
