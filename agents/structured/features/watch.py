"""Notices when what the models assume has stopped being true."""

import math
from typing import NamedTuple, Self

import numpy as np

from bandit_arena.core.aliases import Floats

from ...engine.compiling import compiled, entry
from ...engine.state import Counts
from .memory import END, FIRST, Memory

ALARM_LOG_ODDS = 3.5
"""On top of the log of the number of rows, each of which is a chance for a false alarm."""
ALARM_SLACK = 0.01
"""Per row, so that the slight overconfidence that comes with choosing never adds up to one."""


@compiled
class Watch(NamedTuple):
    outcomes: Floats
    """Their count, sum and sum of squares."""
    alarm: Counts
    """The log odds that the world has changed, and how many rows ago."""
    successes: Counts
    """Those that a cautious model expected, and those that came."""

    @classmethod
    def start(cls) -> Self:
        return cls(np.zeros(3), np.zeros(2), np.zeros(2))

    def restart(self, memory: Memory) -> None:
        outcomes = memory.outcome(memory.slots())
        self.outcomes[:] = len(outcomes), np.sum(outcomes), np.dot(outcomes, outcomes)
        self.alarm[:] = self.successes[:] = 0

    @entry
    def review(
        self, memory: Memory, means: Floats, taken: int, cautious: float, noise: float,
        is_timely: bool,
    ) -> bool:  # fmt: skip
        """Whether the newest row calls for starting afresh. It tells the memory what to give up.

        Only feedback on the agent's own decisions is timely. The order of any other means nothing.
        """
        outcome = memory.outcome(memory.slot(memory.span[END] - 1))
        if is_timely and self.has_changed(memory, means, taken, outcome, noise):
            memory.span[FIRST] = memory.span[END] - int(min(self.alarm[1], memory.kept()))
            return True
        if is_timely and memory.one_succeeds[0] and self.falls_short(cautious, outcome):
            memory.one_succeeds[0] = False
            return True
        return self.is_out_of_frame(memory, outcome)

    def has_changed(
        self, memory: Memory, means: Floats, taken: int, outcome: float, noise: float
    ) -> bool:
        """Page's (1954) test, against a world in which the action taken has lost half its lead."""
        expected, usual = means[taken], 0.0
        for mean in means:
            usual += mean / len(means)
        feared = (expected + usual) / 2
        if memory.are_rates[0]:
            chances = (feared, expected) if outcome > 0.5 else (1 - feared, 1 - expected)
            gain = math.log((chances[0] + 0.02) / (chances[1] + 0.02))
        else:
            closer = (outcome - expected) ** 2 - (outcome - feared) ** 2
            gain = min(max(closer / (2 * noise + (feared - expected) ** 2), -1.0), 1.0)
        self.alarm[0] = max(self.alarm[0] + gain - ALARM_SLACK, 0.0)
        self.alarm[1] = self.alarm[1] + 1 if self.alarm[0] > 0 else 0
        return self.alarm[0] > ALARM_LOG_ODDS + math.log(memory.span[END] + 3000)

    def falls_short(self, cautious: float, outcome: float) -> bool:
        """Whether successes are too few for one action always to succeed."""
        self.successes[0] += cautious
        self.successes[1] += max(outcome, 0.0)
        expected = self.successes[0]
        return 0.9 * expected - self.successes[1] > 4 * math.sqrt(expected)

    def is_out_of_frame(self, memory: Memory, outcome: float) -> bool:
        if memory.are_rates[0]:
            return outcome != 0 and outcome != 1
        were_all_equal = self.outcomes[2] == 0
        self.outcomes[0] += 1
        self.outcomes[1] += outcome
        self.outcomes[2] += outcome * outcome
        if were_all_equal:
            return outcome != 0
        mean, square = self.outcomes[1] / self.outcomes[0], self.outcomes[2] / self.outcomes[0]
        return not (0.25 < square < 4 and abs(mean) < 1)
