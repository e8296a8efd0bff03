"""Optimism with upper confidence bounds that have a closed form."""

from typing import Any, NamedTuple

import numpy as np

from bandit_arena.core import checks
from bandit_arena.core.aliases import Floats
from bandit_arena.core.problem import Problem

from .beliefs.averages import Averages
from .beliefs.per_action import ridge_belief
from .engine import requirements
from .engine.compiled_agent import CompiledAgent
from .engine.compiling import compiled
from .engine.randomness import Random
from .engine.rehearsal import among_highest
from .engine.requirements import LARGEST_OPTION
from .engine.situation import Situation
from .engine.state import Scratch


@compiled
class Optimism(NamedTuple):
    belief: Any
    random: Random
    width: float
    scores: Scratch

    def choose(self, situation: Situation) -> int:
        self.belief.bound(situation, self.width, self.scores)
        return self.random.highest_on(situation.offer, self.scores)

    def last_chances(self, situation: Situation) -> Floats:
        return among_highest(self.scores, situation)

    def learn(self, situation: Situation, action: int, reward: float) -> None:
        self.belief.learn(situation, action, reward)


class UCB1Agent(CompiledAgent):
    """The highest average plus `alpha` * sqrt(2 ln t / n) (Auer et al., 2002)."""

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        *,
        alpha: float = 1.0,
        pooled: bool = False,
    ) -> None:
        width = checks.number("alpha", alpha, 0, LARGEST_OPTION) * requirements.reward_span(problem)
        belief, scores = Averages.start(problem, pooled), np.zeros(problem.action_count)
        super().__init__(problem, Optimism(belief, Random.seeded_from(rng), width, scores))


class LinUCBAgent(CompiledAgent):
    """Ridge regression's estimate plus `alpha` times its confidence width (Li et al., 2010)."""

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        *,
        alpha: float = 1.0,
        ridge: float = 1.0,
        scale: bool = True,
    ) -> None:
        width = checks.number("alpha", alpha, 0, LARGEST_OPTION)
        requirements.require_table(problem.action_count)
        belief, self.takes_rates = ridge_belief(problem, ridge, scale), scale
        scores = np.zeros(problem.action_count)
        super().__init__(problem, Optimism(belief, Random.seeded_from(rng), width, scores))
