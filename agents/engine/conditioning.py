"""Turns a linear model that keeps every context among its weights into one that does not."""

import numpy as np

from bandit_arena.core.aliases import Floats


def by_context(
    weights: Floats, covariance: Floats, contexts: int, width: int
) -> tuple[Floats, Floats, Floats]:
    """The shared weights, their covariance, and the table of `LocalWeights`.

    Each level has a run of `width` weights: a constant's, one per context, and any others.
    """
    runs = np.arange(weights.shape[1]).reshape(-1, width)
    shared = np.delete(runs, slice(1, 1 + contexts), axis=1).ravel()
    local = runs[:, 1 : 1 + contexts].T
    means, among_shared = weights[:, shared], covariance[:, shared[:, None], shared]
    across = covariance[:, shared[:, None], local[:, None]]
    slopes = np.linalg.solve(among_shared[:, None], across).swapaxes(2, 3)
    offsets = weights[:, local, None] - slopes @ means[:, None, :, None]
    left = covariance[:, local[:, :, None], local[:, None]] - slopes @ across
    return means, among_shared, np.concatenate([slopes, offsets, left], axis=3)
