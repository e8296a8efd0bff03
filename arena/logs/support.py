"""Finds what a log never shows, and so can say nothing about."""

import numpy as np

from bandit_arena.core import checks
from bandit_arena.core.aliases import Floats

from .intervals import interval
from .log import Log

_SURELY_SEEN = 12
"""An action that was due so many times is missed by chance in six cells of a million."""
_FALSE_ALARM = 0.0005


def gaps_in(log: Log) -> np.ndarray:
    """Contexts x actions: never shown, though the rarest that was shown there surely would be.

    Feature vectors count as one context.
    """
    steps, actions = log.steps, log.problem.action_count
    count = log.problem.context_count or 1
    checks.table_size("a log's contexts x actions", count, actions)
    shown = np.bincount(steps.contexts * actions + steps.actions, minlength=count * actions)
    rarest = np.ones(count)
    np.minimum.at(rarest, steps.contexts, log.propensities)
    chances = np.bincount(steps.contexts, minlength=count)[:, None]
    if steps.offered:
        chances = np.zeros((count, actions), np.int64)
        for rows in slices(len(log), actions):
            np.add.at(chances, steps.contexts[rows], steps.actions_on_offer(rows))
    return (shown.reshape(count, actions) == 0) & (chances * rarest[:, None] >= _SURELY_SEEN)


def imbalance_of(weights: Floats, expected: float = 1.0) -> float:
    """How far the weights' mean lies above what is expected, or 0 if that could be chance.

    It falls short by the share of the policy's decisions that the log had no chance of showing.
    """
    low, high = interval(weights, 0, weights.max(), _FALSE_ALARM)
    is_chance = low - 0.001 <= expected <= high + 0.001  # Propensities are often rounded.
    return 0.0 if is_chance else float(weights.mean()) - expected


def slices(rows: int, width: int) -> list[slice]:
    """Cuts rows into pieces that stay in the processor's cache."""
    size = max(1, 2**17 // width)
    return [slice(start, start + size) for start in range(0, rows, size)]
