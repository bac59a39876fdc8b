"""What an incremental estimator holds between updates, beside its model."""

from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

import numpy as np

from smo import _core
from smo._incremental.kernel_choice import KernelChoice
from smo._incremental.store import Kept
from smo._state import State, require
from smo._types import Integers


class Update(NamedTuple):
    """What the last call of ``fit``, ``partial_fit`` or ``forget`` did."""

    screened: int  #: New samples.
    violated: int  #: Those of them that violated the KKT conditions of the model that they met.
    forgotten: int
    support_gained: int  #: Samples that became support vectors,
    support_lost: int  #: and that ceased to be, the forgotten among them.
    optimised: bool  #: False if the model stood as it was.

    def to_state(self) -> State:
        return self._asdict()


@dataclass
class KeptValues:
    """Kernel values by slot. They only save time, and are no part of the state."""

    engine: _core.KeptKernel = field(default_factory=_core.KeptKernel)

    def taken(self) -> "KeptValues":
        """Leaves none here: if the update is discarded, other samples will get its slots."""
        engine, self.engine = self.engine, _core.KeptKernel()
        return KeptValues(engine)


@dataclass(frozen=True)
class Learning:
    """All that is needed to go on learning, beside the model."""

    kept: Kept
    next_id: int
    choice: KernelChoice
    standings: _core.Standings  #: Empty if there is no solution to go on from.
    solved_for: Any  #: The parameters, other than the kernel, for which the standings hold.
    support: Integers  #: Ids, rising.
    values: KeptValues = field(default_factory=KeptValues)

    def to_state(self) -> State:
        """Without the support, which the model has."""
        return {
            "kept": self.kept.to_state(),
            "next_id": self.next_id,
            **vars(self.choice),
            "standings": self.standings.arrays(),
            "solved_for": self.solved_for,
        }

    @classmethod
    def from_state(cls, state: State) -> "Learning":
        choice = KernelChoice(*(state[part.name] for part in fields(KernelChoice)))
        kept, standings = Kept.from_state(state["kept"]), _core.Standings(**state["standings"])
        return cls(
            kept, state["next_id"], choice, standings, state["solved_for"], np.empty(0, np.int64)
        )

    def check(self) -> None:
        """Raise unless the fields, which came from a file, fit together."""
        self.kept.check()
        ids = self.kept.ids.values
        require(type(self.next_id) is int and ((ids >= 0) & (ids < self.next_id)).all(), "ids")
        require(all(np.isfinite(a).all() for a in self.standings.arrays().values()), "values")
        require(type(self.choice.estimated_at) is int, "kernel's estimates")
        require(np.isin(self.support, ids).all(), "support vectors")
