"""One set of weights for all actions, each of which has features of its own."""

import math
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from gymnasium.spaces import Box, Discrete

from bandit_arena.core.aliases import Floats, Integers
from bandit_arena.core.problem import Problem

from ..engine import requirements
from ..engine.compiling import compiled, constant
from ..engine.growth import Growth
from ..engine.offer import EVERYTHING
from ..engine.randomness import Random
from ..engine.situation import Situation
from ..engine.state import NOT_SAVED, Scratch, restore_into, state_of
from .linear import LinearModel
from .logistic import rates_of


def linear_belief(
    problem: Problem, ridge: float, deviation: float, scale: bool, logistic: bool = False
) -> Any:
    kind = PerAction if problem.per_action else LinearModel
    return kind.start(problem, ridge, deviation, scale, logistic)


def ridge_belief(problem: Problem, ridge: float, scale: bool) -> Any:
    """Ridge regression that reports its doubt as for the noisiest rewards there could be."""
    deviation = 0.5 if scale else requirements.largest_deviation(problem)
    return linear_belief(problem, ridge, deviation, scale)


@compiled
class PerAction(NamedTuple):
    """A linear model with a single arm, which is shown each action's features in turn."""

    model: LinearModel
    prior: Annotated[Any, NOT_SAVED]
    """The model's own."""
    sizes: Integers
    deviation: float
    width: int
    level_means: Scratch
    root: Scratch

    @classmethod
    def start(
        cls, problem: Problem, ridge: float, deviation: float, scale: bool, logistic: bool = False
    ) -> Self:
        space: Any = problem.observation_space
        row = Box(space.low.min(axis=0), space.high.max(axis=0), dtype=space.dtype)
        one_arm = Problem(row, Discrete(1), problem.horizon, problem.reward_range)
        model = LinearModel.start(one_arm, ridge, deviation, scale, logistic)
        sizes, scratch = constant(problem.level_counts, np.int64), np.zeros(problem.action_count)
        root = np.zeros_like(model.covariance[0])
        return cls(model, model.prior, sizes, deviation, space.shape[1], scratch, root)

    @property
    def weights(self) -> Floats:
        return self.model.weights

    def of(self, situation: Situation, action: int) -> Situation:
        features = situation.features[action * self.width : (action + 1) * self.width]
        return Situation(0, features, EVERYTHING)

    def learn(self, situation: Situation, action: int, reward: float) -> float:
        return self.model.learn(self.of(situation, action), 0, reward)

    def expect(self, situation: Situation, scores: Floats) -> None:
        for rank in range(situation.offer.action_count(len(scores))):
            action = situation.offer.action(rank)
            self.model.expect(self.of(situation, action), self.model.level_means)
            scores[action] = self.model.level_means[0]

    def bound(self, situation: Situation, width: float, scores: Floats) -> None:
        model = self.model
        for rank in range(situation.offer.action_count(len(scores))):
            action = situation.offer.action(rank)
            model.project(self.of(situation, action))
            deviation = math.sqrt(max(model.level_covariance[0, 0], 0.0)) * self.prior.reward_unit()
            scores[action] = model.level_means[0] + width * deviation

    def draw(self, situation: Situation, random: Random, scores: Floats) -> None:
        """One draw of the weights scores every action."""
        model, root, shifts = self.model, self.root, self.model.direction
        for i in range(len(root)):
            for j in range(i + 1):
                entry = model.covariance[0, i, j]
                for k in range(j):
                    entry -= root[i, k] * root[j, k]
                root[i, j] = math.sqrt(max(entry, 1e-18)) if i == j else entry / root[j, j]
            shifts[i] = random.normal()
        for i in range(len(root) - 1, -1, -1):
            shift = 0.0
            for j in range(i + 1):
                shift += root[i, j] * shifts[j]
            shifts[i] = self.deviation * self.prior.reward_unit() * shift
        for rank in range(situation.offer.action_count(len(scores))):
            action = situation.offer.action(rank)
            count = model.expect(self.of(situation, action), model.level_means)
            scores[action] = self.level_means[action] = model.level_means[0]
            for i in range(count):
                scores[action] += model.features.values[i] * shifts[model.features.positions[i]]

    def inherit(self, old: Self, growth: Growth) -> None:
        restore_into(self.model, state_of(old.model))

    def moments(self, situation: Situation) -> tuple[Floats, Floats]:
        model = self.model._replace(deviation=self.deviation)
        each = [model.moments(self.of(situation, action)) for action in range(self.sizes[0])]
        means, deviations = np.hstack(each)
        return means, deviations

    def sample(self, situation: Situation, draws: int, rng: np.random.Generator) -> Floats:
        model, spread = self.model, (self.deviation * self.prior.reward_unit()) ** 2
        weights = rng.multivariate_normal(
            model.weights[0], spread * model.covariance[0], draws, check_valid="ignore"
        )
        scores = weights @ self._rows(situation).T
        return rates_of(scores) if model.logistic else self.prior.reward_anchor() + scores

    def favourite(self, situation: Situation) -> int:
        return int((self._rows(situation) @ self.model.weights[0]).argmax())

    def _rows(self, situation: Situation) -> Floats:
        own = (self.of(situation, action) for action in range(self.sizes[0]))
        return np.array([self.model.features.dense(each, self.prior) for each in own])
