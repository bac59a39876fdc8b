"""Which kernel an incremental estimator uses while its samples arrive.

A gamma of "scale" comes from the samples, and the first few say little about it. So it is estimated
again whenever their number has doubled, and changes if it is clearly off. That takes a new fit, but
all of those together cost no more than about twice the last. It is final once the samples are many
and a doubling has left it alone.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from smo import kernels
from smo._engine.training import Settled, builtin_kernel, settled_kernel, waits_for_data
from smo._threads import runner
from smo._types import Data, Floats

#: With this many independent rows a variance is known to about 5%.
_ENOUGH_SAMPLES = 1000
#: A search steps gamma by factors of two, so a smaller factor than this is not worth a new fit.
_CLOSE_ENOUGH = 1.25


@dataclass(frozen=True)
class KernelChoice:
    kernel: Settled | None = None
    asked: Any = None  #: The parameters that it came from, as plain values.
    is_final: bool = False
    #: How many samples had arrived at the last estimate; 0 until two of them differed.
    estimated_at: int = 0

    @property
    def is_provisional(self) -> bool:
        return not self.is_final and self.estimated_at == 0

    def is_due(self, arrived: int) -> bool:
        return not self.is_final and arrived >= 2 * self.estimated_at

    def check_unchanged(self, estimator: Any) -> None:
        if not self.is_provisional and self.asked != _description(estimator):
            raise ValueError(
                "The kernel has changed since learning began; call fit to start afresh with it."
            )

    def revised(self, estimator: Any, X: Data, weights: Floats, arrived: int) -> "KernelChoice":
        """In the light of the kept samples. If the kernel stays, it is the same object."""
        kernel = settled_kernel(estimator, X, weights, runner(estimator.n_jobs))
        fresh, builtin = KernelChoice(kernel, _description(estimator)), builtin_kernel(estimator)
        if builtin is None or not waits_for_data(builtin):
            return replace(fresh, is_final=True)
        if not _has_variety(X, weights):
            return fresh if self.is_provisional else replace(self, estimated_at=arrived)
        if self.is_provisional or not _are_close(kernel, self.kernel):
            return replace(fresh, estimated_at=arrived)
        return replace(self, is_final=arrived >= _ENOUGH_SAMPLES, estimated_at=arrived)

    def after_fit(self, weights: Floats) -> "KernelChoice":
        """A fit is given the data as a whole, whereas a stream's first batch may be one corner."""
        is_enough = np.count_nonzero(weights) >= _ENOUGH_SAMPLES and not self.is_provisional
        return replace(self, is_final=True) if is_enough else self


def _are_close(one: Any, other: Any) -> bool:
    others = other.get_params()
    return all(
        math.isclose(gamma, others[name], rel_tol=1 - 1 / _CLOSE_ENOUGH)
        for name, gamma in one.get_params().items()
        if name.endswith("gamma")
    )


def _description(estimator: Any) -> Any:
    """The estimator's kernel as plain values that compare; None for a plain function."""

    def describe(value: Any) -> Any:
        if isinstance(value, kernels.Kernel):
            return [type(value).__name__, {name: describe(v) for name, v in vars(value).items()}]
        return repr(value) if isinstance(value, slice) else np.asarray(value).tolist()

    kernel = builtin_kernel(estimator)
    return None if kernel is None else describe(kernel)


def _has_variety(X: Data, weights: Floats) -> bool:
    """Whether two rows with weight differ."""
    rows = np.flatnonzero(weights)
    return bool((X[rows[1:]] != X[rows[:-1]]).sum())
