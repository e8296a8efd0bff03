"""When each decision's feedback reaches the agent."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bandit_arena.core import checks
from bandit_arena.core.aliases import Integers
from bandit_arena.envs.engine.luck import DELAY, Luck

MAX_WAIT = 1_000_000


@dataclass(frozen=True)
class Feedback:
    """Feedback is due after `delay` further decisions, and is handed over after every `batch`-th.

    A random delay is geometric with that mean. It comes from the run's luck, so it is the same
    for every agent.
    """

    delay: float = 0
    random_delay: bool = False
    batch: int = 1

    def changed(self, delay: Any = None, random_delay: Any = None, batch: Any = None) -> Self:
        if random_delay and delay is None and not self.delay:
            raise ValueError("a random delay needs a delay to take as its mean")
        delay, batch = (
            self.delay if delay is None else delay,
            self.batch if batch is None else batch,
        )
        if checks.flag("random_delay", self.random_delay if random_delay is None else random_delay):
            timing = checks.number("delay", delay, 0, MAX_WAIT), True
        else:
            timing = checks.whole_number("delay", delay, 0, MAX_WAIT), False
        return type(self)(*timing, checks.whole_number("batch", batch, high=MAX_WAIT))

    @property
    def immediate(self) -> bool:
        return self.delay == 0 and self.batch == 1

    def handover_steps(self, luck: Luck) -> Integers:
        """For each step, the step after whose decision its feedback is handed over."""
        waits: Any = int(self.delay)
        if self.random_delay and self.delay:
            waits = (np.log(luck.uniform(DELAY)) / -np.log1p(1 / self.delay)).astype(np.int64)
        return ((luck.steps + waits) // self.batch + 1) * self.batch - 1

    def __str__(self) -> str:
        delay = f"{'random delay with mean' if self.random_delay else 'delay'} {self.delay:g}"
        return ", ".join(
            [delay] * (self.delay > 0) + [f"batches of {self.batch}"] * (self.batch > 1)
        )
