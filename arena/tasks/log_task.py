"""A log as a task: agents are replayed on it, and compared with what it ran."""

import dataclasses
from functools import cached_property
from typing import Any, Self

from bandit_arena.core import checks
from bandit_arena.core.problem import Problem

from ..data.wording import counted
from ..logs.estimates import thinness
from ..logs.log import Log
from ..logs.supply import LARGEST_SHARE, USUAL_HORIZON, USUAL_SHARE, Supply
from .task import Task

AS_LOGGED = "as logged"


@dataclasses.dataclass(frozen=True, eq=False)
class LogTask(Task):
    env: Any
    """The `Log`."""

    @classmethod
    def of(cls, label: str, log: Log, recipe: dict[str, Any] | None) -> Self:
        horizon = min(max(Supply(log).longest_horizon(USUAL_SHARE), 1), USUAL_HORIZON)
        return cls(label, log, dataclasses.replace(log.problem, horizon=horizon), recipe=recipe)

    @cached_property
    def supply(self) -> Supply:
        return Supply(self.env)

    @cached_property
    def is_stepped(self) -> bool:
        return False

    @property
    def is_replayed(self) -> bool:
        return True

    @property
    def has_one_world(self) -> bool:
        return True

    @property
    def truth(self) -> str:
        return "none"

    @property
    def notes(self) -> list[str]:
        log, supply = self.env, self.supply
        longest = supply.longest_horizon(LARGEST_SHARE)
        notes = [
            *log.notes,
            f"Agents start from nothing. These {len(log):,} rows, whose smallest propensity is "
            f"{log.propensities.min():.3g}, can replay up to {counted(longest, 'decision')} of "
            "any agent without bias.",
            *thinness(log, longest, log.steps.rewards.mean()),
        ]
        if gaps := supply.gaps.sum():
            names = [self.problem.action_names[a] for a in supply.gaps.sum(axis=0).nonzero()[0][:6]]
            notes.append(
                f"The log never shows {gaps:,} of its combinations of context and action "
                f"({checks.listing(names, 5)}). A run ends when its agent picks one."
            )
        if hidden := supply.hidden_choices():
            notes.append(
                f"On average {hidden:.2g} actions had no chance in a row, so the intervals allow "
                "any reward for those. If they were not on offer, say so with available."
            )
        return notes

    def world(self, seed: int) -> tuple[Any, Problem]:
        return self.supply, self.problem
