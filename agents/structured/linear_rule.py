"""The rule over ridge regression: for unbounded rewards in discrete contexts, or unscaled ones."""

import math
from typing import NamedTuple, Self

import numpy as np

from bandit_arena.core.aliases import Floats
from bandit_arena.core.problem import Problem

from ..beliefs.noisy_ridge import NoisyRidge
from ..beliefs.scales import MANY_FEATURES
from ..engine.compiling import compiled
from ..engine.randomness import Random
from ..engine.rehearsal import among_highest
from ..engine.situation import Situation
from ..engine.state import Scratch, Tallies
from .features.ridge import RIDGE_PER_FEATURE
from .rule import decisions_left

MAX_BOUNDED_DESIGNS = 4096
PER_ACTION_WIDTH = 0.4
"""With shared weights, whichever action is taken teaches something about all the others."""


def shared_ridge(problem: Problem) -> float:
    """Expects an action's features together to explain about as much as noise does."""
    return RIDGE_PER_FEATURE * min(problem.feature_count / problem.action_count, MANY_FEATURES)


@compiled
class LinearRule(NamedTuple):
    """An upper bound that narrows towards the horizon.

    It draws from the posterior instead while feedback is outstanding, which spreads a batch, and
    where there are too many designs to bound each.
    """

    belief: NoisyRidge
    random: Random
    horizon: int
    exploration: float
    weight_count: int
    decisions: Tallies
    unanswered: Tallies
    bounds: Scratch
    draws: Scratch

    @classmethod
    def over(
        cls, belief: NoisyRidge, problem: Problem, rng: np.random.Generator, exploration: float
    ) -> Self:
        listed = len(problem.level_counts) == 1 or problem.action_count <= MAX_BOUNDED_DESIGNS
        return cls(
            belief,
            Random.seeded_from(rng),
            problem.horizon,
            exploration * (PER_ACTION_WIDTH if problem.per_action else 1),
            belief.model.weights.size,
            np.zeros(1, np.int64),
            np.zeros(1, np.int64),
            np.zeros(problem.action_count if listed else 0),
            np.zeros(sum(problem.level_counts)),
        )

    def choose(self, situation: Situation) -> int:
        model, scale = self.belief.model, self.exploration * self.belief.noise()
        left = decisions_left(self.horizon, self.decisions[0])
        self.decisions[0] += 1
        self.unanswered[0] += 1
        if self.unanswered[0] == 1 and len(self.bounds):
            worth = math.log(1 + left / self.weight_count)
            model.bound(situation, scale * math.sqrt(worth), self.bounds)
            return self.random.highest_on(situation.offer, self.bounds)
        self.belief.draw(situation, self.random, scale, self.draws)
        return self.random.best_design(situation.offer, self.draws, model.sizes)

    def moved_by_choice(self, situation: Situation) -> list[np.ndarray]:
        return [self.decisions, self.unanswered]

    def last_chances(self, situation: Situation) -> Floats | None:
        has_bounded = self.unanswered[0] == 1 and len(self.bounds)
        return among_highest(self.bounds, situation) if has_bounded else None

    def learn(self, situation: Situation, action: int, reward: float) -> None:
        self.unanswered[0] = max(self.unanswered[0] - 1, 0)
        self.belief.learn(situation, action, reward)
