"""LinearBandit-v0: continuous contexts and rewards that are linear in them."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete

from bandit_arena.core import checks
from bandit_arena.core.aliases import Floats
from bandit_arena.core.problem import Problem

from .engine.base import BanditEnv
from .engine.luck import Luck
from .engine.world import FeatureWorld


class LinearBanditEnv(BanditEnv):
    """The reward is the observation's dot product with the arm's weights, plus normal noise.

    Observations and each arm's weights are uniform on the unit sphere.

    Options:
        arms, features: How many of each.
        noise: The standard deviation of rewards.
        horizon: Steps in an episode.
        per_action: Observes a vector for each arm, and all arms have the same weights.
    """

    def __init__(
        self,
        arms: int = 10,
        features: int = 10,
        noise: float = 0.5,
        horizon: int = 5000,
        *,
        per_action: bool = False,
        **shared: Any,
    ) -> None:
        arms = checks.whole_number("arms", arms, high=checks.MAX_NAMES)
        features = checks.whole_number("features", features)
        checks.table_size("a world of arms x features", arms, features)
        self._noise = checks.number("noise", noise, low=0)
        self._problem = Problem(
            Box(-1, 1, (arms, features) if per_action else (features,), np.float32),
            Discrete(arms),
            horizon,
            reward_range=(-np.inf, np.inf),
            action_noun="arm",
            per_action=per_action,
        )
        super().__init__(**shared)

    def draw_world(self, rng: np.random.Generator) -> LinearWorld:
        problem, shape = self._problem, self._problem.observation_space.shape or ()
        weights = rng.normal(size=(1 if problem.per_action else problem.action_count, shape[-1]))
        return LinearWorld(problem, _unit_rows(weights), self._noise)


class LinearWorld(FeatureWorld):
    def __init__(self, problem: Problem, weights: Floats, noise: float) -> None:
        super().__init__(problem, noise=noise)
        self.weights = weights

    def observe(self, luck: Luck) -> Floats:
        vectors = luck.normal(width=self.problem.feature_count).reshape(-1, self.weights.shape[1])
        return _unit_rows(vectors).reshape(len(luck.steps), -1)

    def means(self, observations: Floats) -> Floats:
        # Unlike BLAS, einsum rounds a row the same way in a block of any length.
        vectors = observations.reshape(-1, self.weights.shape[1])
        return np.einsum("sf,af->sa", vectors, self.weights).reshape(len(observations), -1)


def _unit_rows(vectors: Floats) -> Floats:
    return vectors / np.sqrt(np.einsum("sf,sf->s", vectors, vectors))[:, None]
