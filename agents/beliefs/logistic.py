"""The logistic function, and Laplace's approximation for one reward."""

import math

import numpy as np

from bandit_arena.core.aliases import Floats

from ..engine.compiling import kernel


def rates_of(scores: Floats) -> Floats:
    """The logistic function, in a form that cannot overflow."""
    return (1 + np.tanh(scores / 2)) / 2


@kernel
def rate_at_mode(mean: float, variance: float, reward: float) -> float:
    """The success rate at the most probable score, once this reward is seen.

    Newton's method converges monotonically from 0, the logistic function's inflection.
    """
    score, rate = 0.0, 0.5
    for _ in range(50):
        change = (score - mean - variance * (reward - rate)) / (1 + variance * rate * (1 - rate))
        score -= change
        rate = 1 / (1 + math.exp(-score))
        if abs(change) < 1e-6:
            break
    return rate
