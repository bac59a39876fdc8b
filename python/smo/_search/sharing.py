"""The kernel values that the tasks of a search share: across folds and C, and across gamma."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from smo import _core, kernels
from smo._device.rows import DeviceRows
from smo._engine.training import (
    TrainingKernel,
    builtin_kernel,
    settled_kernel,
    training_kernel,
    waits_for_data,
)
from smo._threads import runner
from smo._types import Data, Integers, Labels
from smo._validation.inputs import NO_WEIGHTS, count_samples, view_of

MEGABYTE = 2**20
#: This many rows are enough to tell what a kernel value costs.
_ROWS_FOR_A_COST = 64
_EXPONENTIAL = ("rbf", "laplacian", "chi2")
#: Distances may take this part of the cache, and the values of one gamma most of the rest.
_DISTANCES_PART = 0.5
#: They are made for a gamma this many times less than the first, since a search may walk down.
_ROOM_BELOW = 16


@dataclass(frozen=True)
class Shared:
    """One kernel on all the rows, with a store of its values."""

    engine: _core.SharedKernel
    training: TrainingKernel
    megabytes: float  #: What the store and any distances take.
    #: Gives the kernel in float64 between some rows and all, if that is cheap.
    exact: Callable[[Integers], _core.KernelFunction] | None = None

    def values(
        self, rows: Integers, expansion: _core.Expansion, tol: float
    ) -> _core.KernelFunction | None:
        """Stored values that are fine enough to predict those rows from, if there are any."""
        if self.engine.predicts(expansion, tol):
            return self.engine.values(rows)
        return self.exact and self.exact(rows)

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process gets None, and computes its own values."""
        return type(None), ()


def is_expensive(estimator: Any, X: Data) -> bool:
    """Whether looking a kernel value up is much cheaper than computing it again."""
    if type(X) is DeviceRows:
        return False
    if builtin_kernel(estimator) is None:
        return callable(estimator.kernel)
    some = X[:: max(1, count_samples(X) // _ROWS_FOR_A_COST)]
    classes = np.zeros(count_samples(some), np.int64)
    return _shared(estimator, some, classes, _core.Parameters().cache_megabytes) is not None


class Sharing:
    def __init__(self, rows: list[Data], y: Labels) -> None:
        """Each fold has all the rows, and may have them prepared in its own way."""
        self._folds, self._y = len(rows), y
        self._rows = rows[:1] if all(X is rows[0] for X in rows) else rows
        self._name: str | None = None  # Of the kernel whose distances are kept.
        self._distances: list[_core.Distances] = []

    def has_distances(self, estimator: Any) -> bool:
        is_same = isinstance(estimator.kernel, str) and estimator.kernel == self._name
        return is_same and all(own.reaches(_gamma(estimator)) for own in self._distances)

    def release(self) -> None:
        self._name, self._distances = None, []

    def stores(self, estimator: Any) -> list[Shared] | None:
        """What each fold can read an expensive kernel from; None if it had better compute it."""
        kernel = builtin_kernel(estimator)
        if kernel is not None and waits_for_data(kernel):  # Each fold has its own "scale".
            return None
        classes = np.zeros(len(self._y), np.int64)
        if is_classifier(estimator) and self._y.ndim == 1:
            classes = np.unique(self._y, return_inverse=True)[1] % _core.MOST_CLASSES
        size = _core.Distances.bytes_for(len(classes)) * len(self._rows) / MEGABYTE
        if _gamma(estimator) > 0 and size <= _DISTANCES_PART * estimator.cache_size:
            found = self._from_distances(estimator, classes, size)
        elif len(self._rows) == 1:
            self.release()
            found = [_shared(estimator, self._rows[0], classes, estimator.cache_size)]
        else:
            return None
        stores = [store for store in found if store is not None]
        return stores * (self._folds // len(found)) if len(stores) == len(found) else None

    def _from_distances(
        self, estimator: Any, classes: Integers, size: float
    ) -> list[Shared | None]:
        gamma, megabytes = _gamma(estimator), (estimator.cache_size - size) / len(self._rows)
        if not self.has_distances(estimator):
            self.release()
            least = kernels._named(estimator.kernel, gamma / _ROOM_BELOW, 0, 0)._to_core()
            run = runner(estimator.n_jobs)
            self._distances = [_core.Distances(view_of(X), least, run) for X in self._rows]
            self._name = estimator.kernel
        return [
            _shared(estimator, X, classes, megabytes, partial(own.at, gamma))
            for X, own in zip(self._rows, self._distances, strict=True)
        ]


def _gamma(estimator: Any) -> float:
    """The number by which the kernel multiplies a distance; 0 if it has none."""
    is_named = isinstance(estimator.kernel, str) and estimator.kernel in _EXPONENTIAL
    return float(estimator.gamma) if is_named and not isinstance(estimator.gamma, str) else 0


def _shared(
    estimator: Any,
    X: Data,
    classes: Integers,
    megabytes: float,
    exact: Callable[[Integers], _core.KernelFunction] | None = None,
) -> Shared | None:
    """`exact` comes from distances, and stands in for the estimator's kernel."""
    run = runner(estimator.n_jobs)
    training = training_kernel(settled_kernel(estimator, X, NO_WEIGHTS, run), X)
    count = len(classes)
    samples, kernel = training[:2] if exact is None else (count, exact(np.arange(count)))
    engine = _core.SharedKernel(samples, kernel, classes, megabytes, run)
    size = engine.bytes + (0 if exact is None else _core.Distances.bytes_for(count))
    return Shared(engine, training, size / MEGABYTE, exact) if engine.is_worthwhile else None
