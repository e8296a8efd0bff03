"""How a world changes over an episode."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bandit_arena.core import checks
from bandit_arena.core.aliases import Integers

MAX_PHASES = 10_000


@dataclass(frozen=True)
class Drift:
    """Every `period` steps the hidden values trade places among the actions.

    Trading places keeps a world as hard as it was, whether its values were drawn or given.
    Abrupt drift jumps to each new phase, and gradual drift moves there in a straight line.
    """

    phases: int = 1
    period: int = 1
    gradual: bool = False

    @classmethod
    def from_options(cls, drift: Any, drift_period: Any, horizon: Any) -> Self:
        if drift is None:
            if drift_period is not None:
                raise ValueError("drift_period needs drift='abrupt' or drift='gradual'")
            return cls()
        if drift not in ("abrupt", "gradual"):
            raise ValueError(checks.unknown("drift", str(drift), ["abrupt", "gradual"]))
        horizon = checks.whole_number("horizon", horizon, high=checks.MAX_HORIZON)
        period = -(-horizon // 3) if drift_period is None else drift_period
        period = checks.whole_number("drift_period", period)
        changes = checks.whole_number(
            "horizon / drift_period", -(-horizon // period), high=MAX_PHASES
        )
        return cls(changes + 1, period, drift == "gradual")

    def orders(self, rng: np.random.Generator, count: int) -> Integers:
        """Per phase, whose first-phase value each of `count` items has. All move at each change."""
        orders = np.empty((self.phases, count), dtype=np.int64)
        orders[0] = np.arange(count)
        if self.phases > 1:
            # A generator of its own keeps early phases the same at any horizon.
            shuffler = rng.spawn(1)[0]
            for phase in range(1, self.phases):
                ring = shuffler.permutation(count)
                orders[phase, ring] = orders[phase - 1, np.roll(ring, 1)]
        return orders


NO_DRIFT = Drift()
