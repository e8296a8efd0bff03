"""SquareCB (Foster and Rakhlin, 2020): inverse gap weighting over ridge regression."""

import math
from typing import Any, NamedTuple

import numpy as np

from bandit_arena.core import checks
from bandit_arena.core.aliases import Floats
from bandit_arena.core.problem import Problem

from .beliefs.levels import level_position
from .beliefs.per_action import ridge_belief
from .engine import requirements
from .engine.compiled_agent import CompiledAgent
from .engine.compiling import compiled
from .engine.randomness import Random
from .engine.requirements import LARGEST_OPTION
from .engine.situation import Situation
from .engine.state import Scratch, Tallies


@compiled
class InverseGaps(NamedTuple):
    belief: Any
    random: Random
    gamma: float
    updates: Tallies
    chances: Scratch

    def choose(self, situation: Situation) -> int:
        model, chances, offer = self.belief, self.chances, situation.offer
        model.expect(situation, model.level_means)
        count = offer.action_count(len(chances))
        for rank in range(count):
            action, mean = offer.action(rank), 0.0
            for factor in range(len(model.sizes)):
                mean += model.level_means[level_position(action, model.sizes, factor)]
            chances[action] = mean
        best = self.random.highest_on(offer, chances)
        top, others = chances[best], 0.0
        rate = self.gamma * math.sqrt(count * self.updates[0]) / model.prior.reward_unit()
        for rank in range(count):
            action = offer.action(rank)
            chances[action] = (action != best) / (count + rate * (top - chances[action]))
            others += chances[action]
        chances[best] = 1 - others
        return self.random.in_proportion(offer, chances, 1.0)

    def last_chances(self, situation: Situation) -> Floats:
        is_offered = situation.offer.action_mask(len(self.chances))
        chances = np.where(is_offered, self.chances, 0)
        is_tied = chances * is_offered.sum() > 1 - 1e-12  # Any of these might have been the best.
        chances[is_tied] = chances[is_tied].mean()
        return chances

    def learn(self, situation: Situation, action: int, reward: float) -> None:
        self.belief.learn(situation, action, reward)
        self.updates[0] += 1


class SquareCBAgent(CompiledAgent):
    """Tries an action with chance 1 / (K + `gamma` sqrt(K t) gap), and otherwise takes the best.

    The gap is ridge regression's estimate of how far it trails, for K actions after t rewards.
    """

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        *,
        gamma: float = 10.0,
        ridge: float = 1.0,
        scale: bool = True,
    ) -> None:
        gamma = checks.number("gamma", gamma, 0, LARGEST_OPTION)
        requirements.require_table(problem.action_count)
        belief, self.takes_rates = ridge_belief(problem, ridge, scale), scale
        updates, chances = np.zeros(1, np.int64), np.zeros(problem.action_count)
        policy = InverseGaps(belief, Random.seeded_from(rng), gamma, updates, chances)
        super().__init__(problem, policy)
