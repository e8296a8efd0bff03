"""Ridge regression that learns how noisy the rewards are."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from bandit_arena.core.aliases import Floats
from bandit_arena.core.problem import Problem

from ..engine import requirements
from ..engine.compiling import compiled
from ..engine.randomness import Random
from ..engine.situation import Situation
from ..engine.state import Tallies
from .per_action import linear_belief


@compiled
class NoisyRidge(NamedTuple):
    """The normal-inverse-gamma posterior, with the noise taken at its estimate."""

    model: Any
    guessed_noise: float
    """In the rewards' unit."""
    squared_errors: Floats
    updates: Tallies

    @classmethod
    def start(cls, problem: Problem, scale: bool, ridge: float = 1.0) -> Self:
        guess = 0.5 if scale else requirements.largest_deviation(problem)
        model = linear_belief(problem, ridge, 1.0, scale)
        return cls(model, guess, np.zeros(1), np.zeros(1, np.int64))

    def forget(self) -> None:
        self.model.forget()
        self.squared_errors[0] = self.updates[0] = 0

    def learn(self, situation: Situation, action: int, reward: float) -> None:
        self.squared_errors[0] += self.model.learn(situation, action, reward)
        self.updates[0] += 1

    def noise(self) -> float:
        """In the rewards' unit. The guess counts as one observation."""
        errors = max(self.squared_errors[0], 0.0) / self.model.prior.reward_unit() ** 2
        return math.sqrt((self.guessed_noise**2 + errors) / (1 + self.updates[0]))

    def draw(self, situation: Situation, random: Random, noise: float, scores: Floats) -> None:
        """Each level's score in one draw from the posterior, were the noise this."""
        self.model.draw(situation, random, scores)
        for rank in range(situation.offer.level_count(len(scores))):
            level = situation.offer.level(rank)
            mean = self.model.level_means[level]
            scores[level] = mean + noise * (scores[level] - mean)

    def moments(self, situation: Situation) -> tuple[Floats, Floats]:
        return self.model._replace(deviation=self.noise()).moments(situation)

    def sample(self, situation: Situation, draws: int, rng: np.random.Generator) -> Floats:
        return self.model._replace(deviation=self.noise()).sample(situation, draws, rng)

    def favourite(self, situation: Situation) -> int:
        return self.model.favourite(situation)

    def tries(self, situation: Situation) -> Floats:
        return self.model.tries(situation)
