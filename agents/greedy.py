"""Agents that take the action with the best estimate."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from bandit_arena.core import checks
from bandit_arena.core.aliases import Floats
from bandit_arena.core.problem import Problem

from .beliefs.averages import Averages
from .beliefs.beta import UNIFORM, BetaCounts, Prior
from .beliefs.per_action import ridge_belief
from .engine.compiled_agent import CompiledAgent
from .engine.compiling import compiled
from .engine.randomness import Random
from .engine.rehearsal import among_highest, evenly
from .engine.situation import Situation
from .engine.state import Scratch


@compiled
class Greedy(NamedTuple):
    belief: Any
    random: Random
    epsilon: float
    action_count: int
    scores: Scratch

    @classmethod
    def over(cls, belief: Any, rng: np.random.Generator, epsilon: float = 0.0) -> Self:
        sizes = belief.sizes.tolist()
        return cls(belief, Random.seeded_from(rng), epsilon, math.prod(sizes), np.zeros(sum(sizes)))

    def choose(self, situation: Situation) -> int:
        self.belief.expect(situation, self.scores)
        if self.random.uniform() < self.epsilon:
            return self.random.any_action(situation.offer, self.action_count)
        return self.random.best_design(situation.offer, self.scores, self.belief.sizes)

    def last_chances(self, situation: Situation) -> Floats:
        greedy = among_highest(self.scores, situation, self.belief.sizes)
        uniform = evenly(situation.offer.action_mask(self.action_count))
        return (1 - self.epsilon) * greedy + self.epsilon * uniform

    def learn(self, situation: Situation, action: int, reward: float) -> None:
        self.belief.learn(situation, action, reward)


class GreedyAgent(CompiledAgent):
    """The highest posterior mean of a Beta per context and action."""

    takes_rates = True

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        *,
        prior: Prior = UNIFORM,
        pooled: bool = False,
    ) -> None:
        super().__init__(problem, Greedy.over(BetaCounts.start(problem, prior, pooled), rng))


class EpsilonGreedyAgent(CompiledAgent):
    """A random action with probability `epsilon`, otherwise the best estimate so far.

    That is each context's average or, on features, ridge regression's.
    """

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        *,
        epsilon: float = 0.1,
        pooled: bool = False,
        scale: bool = True,
    ) -> None:
        epsilon = checks.number("epsilon", epsilon, 0, 1)
        belief: Any
        if problem.feature_count and pooled is False:
            belief, self.takes_rates = ridge_belief(problem, 1.0, scale), scale
        else:
            belief = Averages.start(problem, pooled, scale=scale)
        super().__init__(problem, Greedy.over(belief, rng, epsilon))
