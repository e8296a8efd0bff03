"""The chance that each of several normal scores is the highest.

A target's chance is an integral over the winning score, which the trapezoid rule gets to rounding
error. Its parts are smooth in how far the target lags the leader. So they are kept as Chebyshev
series in that lag, and a world needs only sums and products of matrices.
"""

from functools import cache

import numpy as np
from numpy.polynomial import chebyshev
from scipy.special import log_ndtr

from bandit_arena.core.aliases import Floats

_LONGEST_LAG = 10.5
"""In standard deviations. A target that is farther behind has a chance below 1e-13."""
_DEGREE = 64  # A power of two.
_TARGETS_AT_ONCE = 1000
_ROWS_AT_ONCE = 24
"""Larger products wake BLAS's other threads, which then spin through the run that follows."""


def chance_of_highest(locations: Floats, noise: float) -> Floats:
    """Per row. The error is below 1e-10 for up to 2,000 targets."""
    lags = locations.max(axis=1, keepdims=True) - locations
    if noise == 0:
        return (lags == 0) / (lags == 0).sum(axis=1, keepdims=True)
    lags = np.minimum(lags, _LONGEST_LAG * noise) / (_LONGEST_LAG * noise)
    log_below, hazard = _series()
    chances = np.empty_like(lags)
    rows_at_once = min(max(1, _TARGETS_AT_ONCE // lags.shape[1]), _ROWS_AT_ONCE)
    for start in range(0, len(lags), rows_at_once):
        rows = slice(start, start + rows_at_once)
        terms = _chebyshev_terms(2 * lags[rows] - 1)
        all_below = np.exp(np.einsum("nrt->rn", terms) @ log_below)
        chances[rows] = np.einsum("nrt,nr->rt", terms, hazard @ all_below.T)
    chances = np.maximum(chances, 0) * (lags < 1)
    return chances / chances.sum(axis=1, keepdims=True)


@cache
def _series() -> tuple[Floats, Floats]:
    """Terms x winning scores: the log chance of a lower score, and the density over that chance."""
    points = chebyshev.chebpts1(_DEGREE + 1)
    z = _LONGEST_LAG * (points[:, None] + 1) / 2 + np.arange(-6.5, 8, 0.1)
    parts = log_ndtr(z), np.exp(-z * z / 2 - log_ndtr(z))
    log_below, hazard = (chebyshev.chebfit(points, part, _DEGREE) for part in parts)
    return log_below, hazard


def _chebyshev_terms(x: Floats) -> Floats:
    """As `chebvander`, in six steps: T(m + k) = 2 T(m) T(k) - T(m - k)."""
    terms, known = np.empty((_DEGREE + 1, *x.shape)), 1
    terms[0], terms[1] = 1, x
    while known < _DEGREE:
        new = np.multiply(
            2 * terms[known], terms[1 : known + 1], out=terms[known + 1 : 2 * known + 1]
        )
        new -= terms[known - 1 :: -1]
        known *= 2
    return terms
