"""A fitted model as plain arrays, for each of the three ways to give a kernel.

Signs and layouts are the engine's: see ``cpp/include/smo/model/expansion.hpp``.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from smo import _core
from smo._device.rows import DeviceRows, Formula
from smo._state import State, require
from smo._threads import runner
from smo._types import Data, Floats, Integers, KernelCallable, Rows
from smo._validation.inputs import count_samples, take_samples, view_of, with_width
from smo.kernels import RBF, Kernel, Laplacian, Linear, Polynomial, Sigmoid, _is_builtin

if TYPE_CHECKING:
    from smo._device.predictor import Predictor

DECISIONS = _core.Output.decisions


class Screened(NamedTuple):
    """How samples meet a model: see ``train/screening.hpp``."""

    decisions: Floats
    bounds: Floats
    violations: Floats


@dataclass(frozen=True)
class MatrixPart:
    """Some rows and columns of a precomputed kernel, which the engine reads in place."""

    whole: Floats
    rows: Integers
    columns: Integers

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.columns)


class StoredValues(NamedTuple):
    """Kernel values against the training samples that the engine has in its store."""

    function: _core.KernelFunction
    shape: tuple[int, int]


@dataclass(frozen=True, eq=False)
class Model(ABC):
    kind: ClassVar[str]  #: Its name in a stored state.

    formulation: str
    support: Integers
    class_sizes: Integers
    coefficients: Floats
    intercepts: Floats
    sigmoids: Floats
    #: The classes in the order that settles tied votes, if that is not their own.
    vote_order: Integers | None = field(default=None, kw_only=True)

    def __getstate__(self) -> dict[str, Any]:
        """The fields alone: what the engine derives from them is rebuilt on demand."""
        return {part.name: getattr(self, part.name) for part in fields(self)}

    @property
    def columns(self) -> int:
        """How many targets, quantiles or tags it has."""
        return len(self.intercepts) if len(self.class_sizes) == 1 else 1

    @property
    def has_tags(self) -> bool:
        return self.columns > 1 and self.formulation.endswith("svc")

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
        shape = (max(self.columns, len(self.class_sizes) - 1), len(self.support))
        require(self.coefficients.shape == shape, "coefficients")
        require(self.sigmoids.shape[1] == 2 and np.isfinite(self.sigmoids).all(), "probabilities")
        if (order := self.vote_order) is not None:
            is_order = order.dtype == np.int64 and sorted(order) == [*range(len(self.class_sizes))]
            require(is_order, "classes")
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
    def decide(self, X: Data, run: _core.Runner, output: _core.Output = DECISIONS) -> Floats:
        """One column for each decision function, or for the other outputs one for each class."""

    @abstractmethod
    def screen(self, X: Data, targets: Floats, epsilon: float, run: _core.Runner) -> Screened:
        """`targets` are class numbers or values."""

    def classify(self, X: Data, run: _core.Runner) -> Integers:
        """The number of the class that wins the vote; or 0 or 1 for each tag."""
        if self.vote_order is None:
            return self._vote(X, run)
        return self.vote_order[self.as_voting._vote(X, run)]

    @abstractmethod
    def _vote(self, X: Data, run: _core.Runner) -> Integers:
        """With ties going to the earlier class."""

    @cached_property
    def as_voting(self) -> Self:
        """This model with its classes in the order that settles ties."""
        return self if self.vote_order is None else self.reordered(self.vote_order)

    def reordered(self, order: Integers) -> Self:
        """The same classifier, with class `order[k]` in place k. Its ties fall as they did."""
        count, places = len(order), np.argsort(order)
        owners = np.repeat(np.arange(count), self.class_sizes)
        vectors = np.argsort(places[owners], kind="stable")
        # Row r of a vector's coefficients is against the r-th class other than its own.
        rows, own = np.arange(count - 1)[:, None], owners[vectors]
        other = order[rows + (rows >= places[own])]
        coefficients = self.coefficients[other - (other > own), vectors]
        coefficients *= np.where((own < other) == (places[own] < places[other]), 1, -1)
        numbers = np.zeros((count, count), np.int64)
        first, second = np.triu_indices(count, 1)
        numbers[first, second] = numbers[second, first] = np.arange(len(first))
        pairs, signs = numbers[order[first], order[second]], np.sign(order[second] - order[first])
        sigmoids = self.sigmoids
        if len(sigmoids):  # The other class's probability, of the opposite decision.
            sigmoids = np.column_stack([sigmoids[pairs, 0], signs * sigmoids[pairs, 1]])
        ties = places if self.vote_order is None else places[self.vote_order]
        return replace(
            self._with_vectors(vectors),
            class_sizes=self.class_sizes[order],
            coefficients=np.ascontiguousarray(coefficients),
            intercepts=signs * self.intercepts[pairs],
            sigmoids=sigmoids,
            vote_order=None if (np.diff(ties) > 0).all() else ties,
        )

    def _with_vectors(self, places: Integers) -> Self:
        return replace(self, support=self.support[places])

    def renumbered(self, numbers: Integers) -> Self:
        """With sample k as `numbers[k]`, and the support vectors of each class in that order."""
        owners = np.repeat(np.arange(len(self.class_sizes)), self.class_sizes)
        order = np.lexsort((numbers[self.support], owners))
        model = self._with_vectors(order)
        coefficients = self.coefficients[:, order]
        return replace(model, support=numbers[model.support], coefficients=coefficients)

    def violations(self, X: Data, targets: Floats, epsilon: float, run: _core.Runner) -> Floats:
        """How far each sample, if it is no support vector, is from its KKT conditions."""
        return self.screen(X, targets, epsilon, run).violations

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

    def decide(self, X: Rows, run: _core.Runner, output: _core.Output = DECISIONS) -> Floats:
        if type(X) is DeviceRows:
            if predictor := self._predictor_on(X):
                return predictor.predict(
                    X, lambda some: self.expansion.output_of(some, run, output)
                )
            X = np.asarray(X)
        return self._predictor.decide(view_of(X), run, output)

    def screen(self, X: Rows, targets: Floats, epsilon: float, run: _core.Runner) -> Screened:
        return Screened(*self._predictor.screen(view_of(X), targets, epsilon, run))

    def _vote(self, X: Rows, run: _core.Runner) -> Integers:
        if type(X) is DeviceRows:
            if predictor := self._predictor_on(X):
                return predictor.predict(X, lambda some: self.expansion.winners_of(some, run))
            X = np.asarray(X)
        return self._predictor.classify(view_of(X), run)

    @cached_property
    def _device_predictors(self) -> dict[Any, "Predictor"]:
        return {}

    def _predictor_on(self, X: DeviceRows) -> "Predictor | None":
        """None if the device lacks float64, or the model is a constant."""
        from smo._device.predictor import Predictor

        device, made = X.device, self._device_predictors
        if device.host is not None or len(self.support) == 0:
            return None
        if device.place not in made:
            vectors = self.linear_weights if isinstance(self.kernel, Linear) else self.vectors
            made[device.place] = Predictor(
                device,
                formula_of(self.kernel),
                vectors.toarray() if sp.issparse(vectors) else vectors,
                self.coefficients,
                self.class_sizes,
                self.intercepts,
            )
        return made[device.place]

    def _with_vectors(self, places: Integers) -> Self:
        return replace(self, support=self.support[places], vectors=self.vectors[places])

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
class _FunctionModel(Model):
    """The engine asks for its kernel values by the numbers of the samples."""

    @abstractmethod
    def _against_training(self, X: Data) -> _core.KernelFunction: ...

    def decide(self, X: Data, run: _core.Runner, output: _core.Output = DECISIONS) -> Floats:
        return self.expansion.decide(self._against_training(X), count_samples(X), run, output)

    def _vote(self, X: Data, run: _core.Runner) -> Integers:
        return self.expansion.classify(self._against_training(X), count_samples(X), run)

    def screen(self, X: Data, targets: Floats, epsilon: float, run: _core.Runner) -> Screened:
        return Screened(*self.expansion.screen(self._against_training(X), targets, epsilon, run))


@dataclass(frozen=True, eq=False)
class PrecomputedModel(_FunctionModel):
    """Takes kernel values against all the training samples."""

    kind = "precomputed"

    training_size: int

    def stretched(self, X: Rows) -> tuple[Model, Rows]:
        return replace(self, training_size=max(self.training_size, X.shape[1])), X

    def _against_training(self, X: Rows) -> _core.KernelFunction:
        if X.shape[1] != self.training_size or self.support.max(initial=0) >= X.shape[1]:
            raise ValueError(
                f"A precomputed kernel needs one column for each of the {self.training_size} "
                f"training samples; got {X.shape[1]}."
            )
        return precomputed_function(X)


@dataclass(frozen=True, eq=False)
class CallableModel(_FunctionModel):
    """A Python function on samples of any kind."""

    kind = "callable"

    kernel: KernelCallable
    samples: Data  #: The support vectors.

    def check(self) -> None:
        super().check()
        is_sound = callable(self.kernel) and count_samples(self.samples) == len(self.support)
        require(is_sound, "support vectors")

    def _with_vectors(self, places: Integers) -> Self:
        samples = take_samples(self.samples, places)
        return replace(self, support=self.support[places], samples=samples)

    def _against_training(self, X: Data) -> _core.KernelFunction:
        X = indexable(X)
        # The only columns that prediction asks for are the support vectors.
        return _core.KernelFunction.of_blocks(lambda _: _blocks(self.kernel, X, self.samples))


_KINDS: dict[str, Callable[..., Model]] = {
    cls.kind: cls for cls in (FeatureModel, PrecomputedModel, CallableModel)
}


def fields_of(expansion: _core.Expansion) -> dict[str, Any]:
    """The fields that every kind of model has."""
    values = (expansion.formulation.name, *expansion.arrays())
    return dict(zip((part.name for part in fields(Model) if not part.kw_only), values, strict=True))


def require_device_kernel(kernel: Any) -> None:
    names = ("linear", "poly", "rbf", "sigmoid", "laplacian")
    is_plain = _is_builtin(kernel) and isinstance(
        kernel, Linear | Polynomial | RBF | Sigmoid | Laplacian
    )
    if not (kernel in names if isinstance(kernel, str) else is_plain):
        raise ValueError(
            f"A PyTorch device has only the kernels {', '.join(map(repr, names))}; got {kernel!r}. "
            "Use device='cpu' for this one."
        )


def formula_of(kernel: Kernel) -> Formula:
    given = vars(kernel)
    degree, coef0 = int(given.get("degree", 1)), float(given.get("coef0", 0))
    return Formula(kernel._kind, float(given.get("gamma", 1)), degree, coef0)


def precomputed_function(values: Rows) -> _core.KernelFunction:
    if isinstance(values, StoredValues):
        return values.function
    is_part = isinstance(values, MatrixPart)
    if sp.issparse(values.whole if is_part else values):
        raise TypeError("Sparse precomputed kernels are not supported.")
    if is_part:
        return _core.KernelFunction.precomputed(view_of(values.whole), values.rows, values.columns)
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
