"""Estimators with a ``device`` parameter."""

import copy
from typing import Any, Self

from smo._estimators.stateful import StatefulEstimator
from smo._state import State


class PlacedEstimator(StatefulEstimator):
    """A fitted one is saved and pickled with ``device="cpu"``, so that it predicts anywhere.

    One that is not fitted is on its way to a worker, and keeps its device. So does any copy.
    """

    device: Any = "cpu"

    def _give_state(self) -> tuple[dict[str, Any], State]:
        attributes, state = super()._give_state()
        if self.__sklearn_is_fitted__():
            attributes["device"] = "cpu"
        return attributes, state

    def __sklearn_is_fitted__(self) -> bool:
        raise NotImplementedError

    def __copy__(self) -> Self:
        return self._with_state(self.__getstate__())

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self._with_state(copy.deepcopy(self.__getstate__(), memo))

    def _with_state(self, pickled: dict[str, Any]) -> Self:
        twin = object.__new__(type(self))
        twin.__setstate__(pickled)
        twin.device = self.device
        return twin
