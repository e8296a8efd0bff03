"""WheelBandit-v0: a safe arm, and a jackpot that only exploring finds."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete

from bandit_arena.core import checks
from bandit_arena.core.aliases import Floats, Integers
from bandit_arena.core.problem import Problem

from .engine.base import BanditEnv
from .engine.luck import Luck
from .engine.world import FeatureWorld

SAFE, USUAL, JACKPOT = 1.2, 1.0, 50.0


class WheelBanditEnv(BanditEnv):
    """The wheel of Riquelme et al. (2018), which punishes a greedy learner.

    Observations are uniform on the unit disc. Arm 0 always pays 1.2 and the other four pay 1.0,
    except that beyond `radius` the quadrant's own arm pays 50: arm 1 for signs (+, +), 2 for
    (+, -), 3 for (-, +) and 4 for (-, -). A drawn world shuffles the arms.

    Options:
        radius: The larger it is, the rarer the jackpot.
        noise: The standard deviation of rewards.
        horizon: Steps in an episode.
    """

    def __init__(
        self, radius: float = 0.9, noise: float = 0.01, horizon: int = 2000, **shared: Any
    ) -> None:
        self._radius = checks.number("radius", radius, 0, 1)
        self._noise = checks.number("noise", noise, low=0)
        self._problem = Problem(
            Box(-1, 1, (2,), np.float32),
            Discrete(5),
            horizon,
            reward_range=(-np.inf, np.inf),
            action_noun="arm",
        )
        super().__init__(**shared)

    def draw_world(self, rng: np.random.Generator) -> WheelWorld:
        arms = rng.permutation(5) if self.world_requested else np.arange(5)
        return WheelWorld(self._problem, self._radius, arms, self._noise)


class WheelWorld(FeatureWorld):
    def __init__(self, problem: Problem, radius: float, arms: Integers, noise: float) -> None:
        super().__init__(problem, noise=noise)
        self.radius, self.arms = radius, arms

    def observe(self, luck: Luck) -> Floats:
        areas, turns = luck.uniform(width=2).T
        angles = 2 * np.pi * turns
        return np.column_stack([np.cos(angles), np.sin(angles)]) * np.sqrt(areas)[:, None]

    def means(self, observations: Floats) -> Floats:
        x, y = observations.T
        means = np.full((len(x), 5), USUAL)
        means[:, self.arms[0]] = SAFE
        own_arms, outside = self.arms[1 + 2 * (x < 0) + (y < 0)], np.hypot(x, y) > self.radius
        means[outside, own_arms[outside]] = JACKPOT
        return means
