"""The rule that tutorials call Thompson sampling. It is not: it never stops exploring."""

from typing import NamedTuple

import numpy as np

from bandit_arena.core.problem import Problem

from .beliefs.beta import UNIFORM, BetaCounts, Prior
from .engine.compiling import compiled
from .engine.randomness import Random
from .engine.situation import Situation
from .engine.state import Scratch
from .factored import FactoredAgent


@compiled
class Proportional(NamedTuple):
    belief: BetaCounts
    random: Random
    draws: Scratch

    def choose(self, situation: Situation) -> int:
        self.belief.draw(situation, self.random, self.draws)
        offer, action, start = situation.offer, 0, 0
        for factor, size in enumerate(self.belief.sizes):
            first, end = offer.ranks(factor) if offer.is_partial() else (start, start + size)
            total = 0.0
            for rank in range(first, end):
                total += self.draws[offer.level(rank)]
            rank, remaining = first, self.random.uniform() * total - self.draws[offer.level(first)]
            while remaining >= 0 and rank < end - 1:
                rank += 1
                remaining -= self.draws[offer.level(rank)]
            action, start = action * size + offer.level(rank) - start, start + size
        return action

    def learn(self, situation: Situation, action: int, reward: float) -> None:
        self.belief.learn(situation, action, reward)


class ProportionalAgent(FactoredAgent):
    """Within each factor, picks a level with probability proportional to its Beta draw."""

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        *,
        prior: Prior = UNIFORM,
        pooled: bool = False,
    ) -> None:
        belief = BetaCounts.start(problem, prior, pooled, factored=True)
        draws = np.zeros(belief.alpha.shape[1])
        super().__init__(problem, Proportional(belief, Random.seeded_from(rng), draws))
