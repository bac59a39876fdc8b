"""A fitted model as plain arrays, for each of the three ways to give a kernel.

Signs and layouts are the engine's: see ``cpp/include/smo/model/expansion.hpp``.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp

from smo import _core
from smo._state import State, require
from smo._threads import runner
from smo._types import Data, Floats, Integers, KernelCallable, Rows
from smo._validation.inputs import count_samples, take_samples, view_of, with_width
from smo.kernels import Kernel, _is_builtin


@dataclass(frozen=True, eq=False)
class Model(ABC):
    kind: ClassVar[str]  #: Its name in a stored state.

    formulation: str
    support: Integers
    class_sizes: Integers
    coefficients: Floats
    intercepts: Floats
    sigmoids: Floats

    def __getstate__(self) -> dict[str, Any]:
        """The fields alone: what the engine derives from them is rebuilt on demand."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def to_state(self) -> State:
        return {"kind": self.kind, **self.__getstate__()}

    @staticmethod
    def from_state(state: State) -> "Model":
        values = dict(state)
        return _KINDS[values.pop("kind")](**values)

    def check(self) -> None:
        """Raise unless the fields, which came from a file, fit together."""
        arrays = (self.support, self.class_sizes, self.coefficients, self.intercepts, self.sigmoids)
        layouts = [("int64", 1), ("int64", 1), ("float64", 2), ("float64", 1), ("float64", 2)]
        require([(array.dtype.name, array.ndim) for array in arrays] == layouts, "array types")
        shape = (max(1, len(self.class_sizes) - 1), len(self.support))
        require(self.coefficients.shape == shape, "coefficients")
        require(self.sigmoids.shape[1] == 2 and np.isfinite(self.sigmoids).all(), "probabilities")
        self.expansion  # noqa: B018  Building it checks the counts against each other.

    @cached_property
    def expansion(self) -> _core.Expansion:
        return _core.Expansion(
            _core.Formulation.__members__[self.formulation],
            self.support,
            self.class_sizes,
            self.coefficients,
            self.intercepts,
            self.sigmoids,
        )

    @abstractmethod
    def decide(self, X: Data, run: _core.Runner) -> Floats:
        """One column for each decision function."""

    def classify(self, X: Data, run: _core.Runner) -> Integers:
        return self.expansion.vote(self.decide(X, run))

    def violations(self, X: Data, targets: Floats, epsilon: float, run: _core.Runner) -> Floats:
        """How far each sample, if it is no support vector, is from its KKT conditions."""
        return _core.screen(self.expansion, epsilon, targets, self.decide(X, run))[1]

    def stretched(self, X: Rows) -> tuple["Model", Rows]:
        """This model and X at one width, for a model that takes any."""
        return self, X

    def prepare(self) -> None:  # noqa: B027
        """Do now what the first call of ``decide`` would."""


@dataclass(frozen=True, eq=False)
class FeatureModel(Model):
    """A built-in kernel on rows of features."""

    kind = "features"

    kernel: Kernel
    vectors: Rows

    def check(self) -> None:
        super().check()
        size, width = self.vectors.shape
        require(_is_builtin(self.kernel) and self.vectors.dtype == np.float64, "kernel and vectors")
        require(size == len(self.support), "support vectors")
        # With no vectors, nothing in the file bounds the width.
        require(size > 0 or sp.issparse(self.vectors) or width < 2**27, "features")
        self._predictor  # noqa: B018  Building it checks the kernel and every value.

    @cached_property
    def _predictor(self) -> _core.Predictor:
        return _core.Predictor(
            self.expansion, self.kernel._to_core(), view_of(self.vectors), runner(None)
        )

    def decide(self, X: Rows, run: _core.Runner) -> Floats:
        return self._predictor.decide(view_of(X), run)

    def classify(self, X: Rows, run: _core.Runner) -> Integers:
        return self._predictor.classify(view_of(X), run)

    def violations(self, X: Rows, targets: Floats, epsilon: float, run: _core.Runner) -> Floats:
        return self._predictor.violations(view_of(X), targets, epsilon, run)

    def stretched(self, X: Rows) -> tuple[Model, Rows]:
        """An absent feature is zero, and an extra one counts in the distance."""
        if X.shape[1] > self.vectors.shape[1]:
            return replace(self, vectors=with_width(self.vectors, X.shape[1])), X
        return self, with_width(X, self.vectors.shape[1])

    def prepare(self) -> None:
        self.decide(self.vectors[:1], runner(None))

    @cached_property
    def linear_weights(self) -> Any:
        """A CSR matrix with the weight vector of each function."""
        parts = self.expansion.linear_weights(view_of(self.vectors), runner(None))
        return sp.csr_array(parts, shape=(len(self.intercepts), self.vectors.shape[1]))


@dataclass(frozen=True, eq=False)
class PrecomputedModel(Model):
    """Takes kernel values against all the training samples."""

    kind = "precomputed"

    training_size: int

    def stretched(self, X: Rows) -> tuple[Model, Rows]:
        return replace(self, training_size=max(self.training_size, X.shape[1])), X

    def decide(self, X: Rows, run: _core.Runner) -> Floats:
        if X.shape[1] != self.training_size or self.support.max(initial=0) >= X.shape[1]:
            raise ValueError(
                f"A precomputed kernel needs one column for each of the {self.training_size} "
                f"training samples; got {X.shape[1]}."
            )
        return self.expansion.decide(precomputed_function(X), len(X), run)


@dataclass(frozen=True, eq=False)
class CallableModel(Model):
    """A Python function on samples of any kind."""

    kind = "callable"

    kernel: KernelCallable
    samples: Data  #: The support vectors.

    def check(self) -> None:
        super().check()
        is_sound = callable(self.kernel) and count_samples(self.samples) == len(self.support)
        require(is_sound, "support vectors")

    def decide(self, X: Data, run: _core.Runner) -> Floats:
        X = indexable(X)
        # The only columns that prediction asks for are the support vectors.
        blocks = _core.KernelFunction.of_blocks(lambda _: _blocks(self.kernel, X, self.samples))
        return self.expansion.decide(blocks, count_samples(X), run)


_KINDS: dict[str, Callable[..., Model]] = {
    cls.kind: cls for cls in (FeatureModel, PrecomputedModel, CallableModel)
}


def fields_of(expansion: _core.Expansion) -> dict[str, Any]:
    """The fields that every kind of model has."""
    values = (expansion.formulation.name, *expansion.arrays())
    return dict(zip((field.name for field in fields(Model)), values, strict=True))


def precomputed_function(values: Rows) -> _core.KernelFunction:
    if sp.issparse(values):
        raise TypeError("Sparse precomputed kernels are not supported.")
    return _core.KernelFunction.precomputed(view_of(values))


def callable_function(function: KernelCallable, X: Data) -> _core.KernelFunction:
    """The Gram matrix of X under a Python function, block by block."""
    return _core.KernelFunction.of_blocks(
        lambda columns: _blocks(function, X, take_samples(X, columns))
    )


def indexable(X: Data) -> Data:
    return X.tocsr() if sp.issparse(X) else X


def _blocks(function: KernelCallable, X: Data, others: Data) -> Callable[[Integers], Floats]:
    width = count_samples(others)

    def block(rows: Integers) -> Floats:
        result = function(take_samples(X, rows), others)
        values = np.asarray(result.toarray() if sp.issparse(result) else result, dtype=np.float64)
        if values.shape != (len(rows), width):
            raise ValueError(
                f"The kernel returned shape {values.shape} for {len(rows)} and {width} samples; "
                f"k(A, B) must have shape (len(A), len(B))."
            )
        return values

    return block
