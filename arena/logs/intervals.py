"""Intervals for a mean that rests on a few large terms, as under rare clicks and huge weights."""

import math

import numpy as np
from scipy.special import gammaincinv

from bandit_arena.core.aliases import Floats

_SLIGHTEST_SKEW = 1e-3


def interval(terms: Floats, low: float, high: float, tail: float = 0.025) -> tuple[float, float]:
    """Each end is a quantile of the Bayesian bootstrap, with one more term at `low` or `high`.

    That term stands for what the log has missed by chance. For equal weights and rewards of 1 or
    0 this comes close to Clopper and Pearson's interval. The quantile is that of the shifted
    gamma distribution with the same three moments, so nothing is resampled.
    """
    mean = float(terms.mean())
    gaps = terms - mean
    unit = max(float(np.abs(gaps).max()), abs(low - mean), abs(high - mean)) or 1.0
    gaps /= unit  # Cubes of huge weights would overflow.
    squares = gaps * gaps
    sums = len(terms) + 1, float(squares.sum()), float(np.einsum("i,i", squares, gaps))
    return (
        mean + unit * min(_quantile(*sums, min(low - mean, 0) / unit, tail), 0),
        mean + unit * max(_quantile(*sums, max(high - mean, 0) / unit, 1 - tail), 0),
    )


def _quantile(count: int, squares: float, cubes: float, extra: float, chance: float) -> float:
    shift, squares = extra / count, squares + extra**2
    third = cubes + extra**3 - 3 * shift * squares + 2 * count * shift**3
    deviation = math.sqrt(max(squares - count * shift**2, 0) / (count * (count + 1)))
    if deviation == 0:
        return shift
    skew = 2 * third / (count * (count + 1) * (count + 2)) / deviation**3
    shape = 4 / max(abs(skew), _SLIGHTEST_SKEW) ** 2
    standard = (gammaincinv(shape, chance if skew > 0 else 1 - chance) - shape) / math.sqrt(shape)
    return shift + deviation * standard * (1 if skew > 0 else -1)
