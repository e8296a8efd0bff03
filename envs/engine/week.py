"""A weekly cycle in the rates of all actions alike."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bandit_arena.core import checks
from bandit_arena.core.aliases import Floats, Integers

DAYS_IN_AN_EPISODE = 14


@dataclass(frozen=True)
class Week:
    """Five weekdays, then two days on which every rate is higher by the share `lift`."""

    lift: float
    day_steps: int

    @classmethod
    def from_options(cls, weekend_lift: Any, day_steps: Any, horizon: int) -> Self | None:
        if not checks.number("weekend_lift", weekend_lift, -1, 100):
            if day_steps is not None:
                raise ValueError("day_steps needs a weekend_lift")
            return None
        steps = -(-horizon // DAYS_IN_AN_EPISODE) if day_steps is None else day_steps
        return cls(weekend_lift, checks.whole_number("day_steps", steps))

    def multipliers(self, steps: Integers, highest_rate: float) -> Floats:
        """The whole week is scaled down if a weekend's rate would otherwise pass 1."""
        is_weekend = steps // self.day_steps % 7 >= 5
        return np.where(is_weekend, 1 + self.lift, 1) / max(1, highest_rate * (1 + self.lift))
