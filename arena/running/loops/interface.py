"""What every loop is given, and what it gives back."""

from typing import Any, NamedTuple, Protocol, Self

from bandit_arena.core.aliases import Floats, Integers
from bandit_arena.core.problem import Problem
from bandit_arena.envs import Luck, World
from bandit_arena.envs.engine.truth import Block, mean_of

from ...tasks.task import Task

Cursor = Any
"""A one-item sequence that always holds the current step, so that a failure can name it."""
NO_STEP = -1


class Run(NamedTuple):
    task: Task
    world: Any
    """A `World`, a log's `Supply`, or the run's own copy of an environment that is stepped."""
    problem: Problem
    luck_seed: int
    cursor: Cursor


class Stretch(NamedTuple):
    """What came of some consecutive steps."""

    observations: Any
    offers: Any
    """On a masked problem, each step's levels on offer. Negative entries stand for none."""
    actions: Integers
    rewards: Floats
    regrets: Floats
    uniform_regret: float
    seconds: float
    """Spent on deciding and learning."""
    episodes: int | None = None
    """Where an environment is stepped, how many the agent has acted in since the run began."""
    terminations: int | None = None
    """How many of those ended by the environment's rules, and not at a time limit."""

    @classmethod
    def of(
        cls, world: World, block: Block, actions: Integers, rewards: Floats, seconds: float
    ) -> Self:
        best, average = world.best_and_average(block)
        regrets = best - mean_of(block.truth, block.rows, actions)
        outcomes = actions, rewards, regrets, float((best - average).sum())
        return cls(block.observations, block.offers, *outcomes, seconds)


class Loop(Protocol):
    def __init__(self, agent: Any, run: Run) -> None: ...

    def play(self, luck: Luck, is_last: bool) -> Stretch:
        """Plays the steps of `luck`. After the last, all feedback that is left is handed over."""
