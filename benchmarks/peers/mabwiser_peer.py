"""mabwiser's LinUCB as a plug-in."""

from typing import Any

import numpy as np
from mabwiser.mab import MAB, LearningPolicy
from peer_features import context_table, design_table

from bandit_arena.envs import Problem


class LinUCB:
    """mabwiser's arms share no weights, so designs go in as contexts of one arm."""

    def __init__(
        self, problem: Problem, rng: np.random.Generator, alpha: float = 1.0, ridge: float = 1.0
    ) -> None:
        self.problem, self.rng = problem, rng
        self.has_designs = len(problem.level_counts) > 1
        contexts = context_table(problem)
        levels = design_table(problem) if self.has_designs else np.ones((1, 1))
        self.rows = [np.kron(levels, features) for features in contexts]
        arms = list(range(1 if self.has_designs else problem.action_count))
        self.bandit = MAB(arms, LearningPolicy.LinUCB(alpha=alpha, l2_lambda=ridge))
        # It cannot predict before a fit. Rows of zeros teach it nothing.
        self.bandit.fit(arms, [0.0] * len(arms), np.zeros((len(arms), self.rows[0].shape[1])))

    def act(self, observation: Any) -> Any:
        found = self.bandit.predict_expectations(self.rows[self.problem.context_index(observation)])
        bounds = np.array([row[0] for row in found] if self.has_designs else list(found.values()))
        best = np.flatnonzero(bounds == bounds.max())
        return self.problem.action_at(int(best[self.rng.integers(len(best))]))

    def update(self, observation: Any, action: Any, reward: float) -> None:
        rows = self.rows[self.problem.context_index(observation)]
        index = self.problem.action_index(action)
        arm, row = (0, index) if self.has_designs else (index, 0)
        self.bandit.partial_fit([arm], [reward], rows[row : row + 1])
