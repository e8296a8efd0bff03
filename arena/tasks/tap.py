"""Measures regret beneath every wrapper, where observations and actions are the world's own."""

import math
from typing import Any

import gymnasium
import numpy as np

from bandit_arena.core.designs import by_factor
from bandit_arena.core.problem import Problem
from bandit_arena.envs import BanditEnv

from .masks import checked_mask_of
from .probing import convert_reward


class Tap(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Adds up the regret of the steps that pass through it, and that of uniform play."""

    def __init__(self, env: Any, problem: Problem) -> None:
        super().__init__(env)
        self._problem, self._regrets = problem, (0.0, 0.0)
        self._latest: tuple[Any, dict[str, Any]] = None, {}
        self._reads_its_world = isinstance(env, BanditEnv) and not env.overridden_rules
        self._reads_its_world = self._reads_its_world and problem.masked == env.problem.masked

    @property
    def spec(self) -> Any:  # type: ignore[override]
        """It is no part of how the environment is made."""
        return self.env.spec

    def take(self) -> tuple[float, float]:
        """Both sums, since they were last taken."""
        regrets, self._regrets = self._regrets, (0.0, 0.0)
        return regrets

    def reset(self, **settings: Any) -> Any:
        self._latest = self.env.reset(**settings)
        return self._latest

    def step(self, action: Any) -> Any:
        inner: Any = self.unwrapped
        if self._reads_its_world:
            result, (own, uniform) = self.env.step(action), inner.last_regrets()
        else:
            (own, uniform), result = self._asked_regrets(action), self.env.step(action)
            self._latest = result[0], result[-1]
        self._regrets = self._regrets[0] + own, self._regrets[1] + uniform
        return result

    def _asked_regrets(self, action: Any) -> tuple[float, float]:
        problem, inner, observation = self._problem, self.unwrapped, self._latest[0]
        if observation is None:
            raise gymnasium.error.ResetNeeded("call reset() before step()")
        offered: Any = range(problem.action_count)
        if problem.masked:
            mask = checked_mask_of(inner, *self._latest, problem)
            problem.require_on_offer(problem.action_index(action), mask)
            levels = np.ix_(*map(np.flatnonzero, by_factor(mask, problem.level_counts)))
            offered = np.ravel(np.ravel_multi_index(levels, problem.level_counts)).tolist()
        mean_of = inner.expected_reward  # type: ignore[attr-defined]
        means = {
            index: convert_reward(mean_of(observation, problem.action_at(index)), "expected_reward")
            for index in offered
        }
        if not math.isfinite(total := sum(means.values())):
            raise ValueError("the environment's expected_reward gave NaN or infinity")
        best = max(means.values())
        return best - means[problem.action_index(action)], best - total / len(means)


def tapped(env: Any, problem: Problem) -> tuple[Any, Tap]:
    """The environment with a tap as its innermost wrapper, and that tap."""
    outer, layer = None, env
    while layer is not env.unwrapped:
        outer, layer = layer, layer.env
    if outer is None:
        return (tap := Tap(env, problem)), tap
    # A new one goes beneath any other, so that each reader has its own sums.
    outer.env = Tap(layer, problem)
    return env, outer.env
