"""Gives the peers the features that the built-in `linucb` uses."""

import numpy as np

from bandit_arena.agents import NotApplicable
from bandit_arena.agents.beliefs.features import context_features
from bandit_arena.envs import Problem


def context_table(problem: Problem) -> np.ndarray:
    """Contexts x features."""
    if not problem.context_count:
        raise NotApplicable("this plug-in needs Discrete observations")
    return context_features(problem)


def design_table(problem: Problem) -> np.ndarray:
    """Actions x levels: a one-hot per factor."""
    sizes = problem.level_counts
    levels = np.unravel_index(np.arange(problem.action_count), sizes)
    return np.hstack([np.eye(size)[level] for size, level in zip(sizes, levels, strict=True)])
