"""river's LinUCB as a plug-in."""

from typing import Any

import numpy as np
from peer_features import context_table
from river.bandit import LinUCBDisjoint

from bandit_arena.envs import Problem


class LinUCB:
    """river's arms share no weights, so each factor gets a policy with its levels as arms.

    `alpha` is the precision of the weights' prior, and `beta` that of the noise.
    """

    def __init__(
        self, problem: Problem, rng: np.random.Generator, alpha: float = 1.0, beta: float = 1.0
    ) -> None:
        self.problem, self.sizes = problem, problem.level_counts
        self.contexts = [
            {position: value for position, value in enumerate(row) if value}
            for row in context_table(problem).tolist()
        ]
        seeds = rng.integers(2**31, size=len(self.sizes)).tolist()
        self.policies = [LinUCBDisjoint(alpha=alpha, beta=beta, seed=seed) for seed in seeds]

    def act(self, observation: Any) -> Any:
        context, index = self.contexts[self.problem.context_index(observation)], 0
        for policy, size in zip(self.policies, self.sizes, strict=True):
            index = index * size + int(policy.pull(list(range(size)), context=context))
        return self.problem.action_at(index)

    def update(self, observation: Any, action: Any, reward: float) -> None:
        context = self.contexts[self.problem.context_index(observation)]
        levels = np.unravel_index(self.problem.action_index(action), self.sizes)
        for policy, level in zip(self.policies, levels, strict=True):
            policy.update(int(level), context, reward)
