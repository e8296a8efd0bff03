"""What a policy needs to know of its episode so far, as one vector."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box, flatten

from . import checks
from .aliases import Integers
from .problem import Problem

MAX_CELLS = 50_000_000


class Histories:
    """Those of several episodes side by side. `ObserveHistory` describes the vector."""

    def __init__(self, problem: Problem, count: int) -> None:
        if not (problem.context_count or problem.feature_count):
            raise ValueError(f"no vector can be made from {problem.observation_space}")
        self._problem, self._all = problem, np.arange(count)
        self._starts = np.cumsum([0, *problem.level_counts[:-1]])
        shape = count, problem.context_count or 1, sum(problem.level_counts)
        checks.table_size("observing histories", *shape, limit=MAX_CELLS)
        self._tries, self._totals = np.zeros((2, *shape))
        self._last = np.zeros((count, shape[2] + 1))
        self.steps = np.zeros(count, np.int64)

    @staticmethod
    def space_for(problem: Problem) -> Box:
        """Rewards are left unbounded, so that a wrapper which rescales them changes nothing."""
        levels, seen = sum(problem.level_counts), problem.feature_count
        contexts = problem.context_count * (problem.context_count > 1)
        is_free = np.repeat([0, 1, 0, 1, 0, 1, 0], [contexts, seen, levels, 1, levels, levels, 1])
        ends = np.where(is_free, [[-np.inf], [np.inf]], [[0], [1]]).astype(np.float32)
        return Box(*ends)

    def restart(self, which: Any = slice(None)) -> None:
        for each in (self._tries, self._totals, self._last, self.steps):
            each[which] = 0

    def learn(self, seen: np.ndarray, levels: Integers, rewards: Any) -> None:
        """`seen` is as for `vectors`, and `levels` is shaped episodes x factors, from 0."""
        rows, columns = self._all[:, None], levels + self._starts
        cells = rows, np.reshape(self._contexts(seen), (-1, 1)), columns
        self._tries[cells] += 1
        self._totals[cells] += np.reshape(rewards, (-1, 1))
        self._last[:] = 0
        self._last[rows, columns], self._last[:, -1] = 1, rewards

    def vectors(self, seen: np.ndarray) -> np.ndarray:
        """`seen` holds each episode's discrete observation, or its flattened one."""
        problem, contexts = self._problem, self._contexts(seen)
        if problem.context_count:
            seen = contexts[:, None] == np.arange(
                problem.context_count * (problem.context_count > 1)
            )
        tries, totals = self._tries[self._all, contexts], self._totals[self._all, contexts]
        shares = np.minimum(tries / problem.horizon, 1)
        left = np.maximum(1 - self.steps[:, None] / problem.horizon, 0)
        parts = [seen, self._last, shares, totals / np.maximum(tries, 1), left]
        return np.concatenate(parts, axis=1, dtype=np.float32)

    def _contexts(self, seen: np.ndarray) -> Any:
        return seen - self._problem.observation_at(0) if self._problem.context_count else 0


def as_seen(problem: Problem, observations: Any) -> np.ndarray:
    """Some observations in the form that `Histories` takes."""
    if problem.context_count:
        return np.array(observations)
    if isinstance(problem.observation_space, Box):
        return np.array(observations).reshape(-1, problem.feature_count)
    return np.array([flatten(problem.observation_space, each) for each in observations])


def as_levels(problem: Problem, actions: Any) -> Integers:
    """Some actions in the form that `Histories` takes."""
    space: Any = problem.action_space
    return np.reshape(np.asarray(actions) - space.start, (-1, len(problem.level_counts)))
