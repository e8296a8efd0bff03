"""Gradient boosting, refitted as the rows grow, as a plug-in for labelled tables."""

from typing import Any

import lightgbm
import numpy as np

from bandit_arena.agents import NotApplicable
from bandit_arena.envs import Problem

GROWTH = 1.3


class Boosting:
    """Fits the rows whose class is known, and explores by inverse gap weighting."""

    def __init__(self, problem: Problem, rng: np.random.Generator, gamma: float = 3.0) -> None:
        if not (problem.exclusive and problem.feature_count):
            raise NotApplicable("this plug-in needs features, and classes for actions")
        self.rng, self.gamma, self.count = rng, gamma, problem.action_count
        self.rows: list[Any] = []
        self.classes: list[int] = []
        self.tries, self.wins = np.zeros((2, self.count))
        self.model: lightgbm.Booster | None = None
        self.next_fit = 5.0

    def act(self, observation: Any) -> int:
        chances = np.zeros(self.count)
        if self.model is not None:
            chances = self.model.predict(observation[None], num_threads=1)[0]
        if self.count == 2:  # Either answer shows the class.
            return int(chances.argmax())
        best, steps = chances.argmax(), self.tries.sum()
        # The model knows little of a class that was seldom tried, so its gap counts for less.
        known = self.wins + self.tries / self.count
        gaps = (chances[best] - chances) * known**2 / (known**2 + 25)
        shares = 1 / (self.count + self.gamma * np.sqrt(self.count * steps) * gaps)
        shares[best] += 1 - shares.sum()
        return min(int(shares.cumsum().searchsorted(self.rng.random())), self.count - 1)

    def update(self, observation: Any, action: int, reward: float) -> None:
        self.tries[action] += 1
        self.wins[action] += reward
        if reward or self.count == 2:
            self.rows.append(observation)
            self.classes.append(action if reward else 1 - action)
        if len(self.rows) >= self.next_fit:
            self.next_fit = GROWTH * len(self.rows)
            settings = {
                "objective": "multiclass",
                "num_class": self.count,
                "learning_rate": 0.1,
                "num_leaves": 16,
                "lambda_l2": 1.0,
                "min_data_in_leaf": min(20, 1 + len(self.rows) // (10 * self.count)),
                "min_data_in_bin": 1,
                "num_threads": 1,
                "verbose": -1,
            }
            data = lightgbm.Dataset(np.array(self.rows), self.classes)
            self.model = lightgbm.train(settings, data, num_boost_round=60)
