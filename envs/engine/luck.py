"""Arrivals and noise as a pure function of an episode's key and the step.

Any stretch of any episode can be drawn on its own, in blocks of any shape, with the same result.
That is why single environments, vector environments and the compiled loop all meet the same luck.
"""

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.special import ndtri

from bandit_arena.core.aliases import Floats, Integers

NOISE, DELAY, ARRIVALS = 0, 1, 2
"""Independent lanes. ARRIVALS is last because a draw of width w takes w lanes."""
OFFERS = 2**40
"""The first of the lanes that decide what is on offer, beyond any draw of arrivals."""

_LANE_STRIDE = 0xD1B54A32D192ED03
_FEISTEL_ROUNDS, _ROUND_STRIDE = 8, np.array(0xA0761D6478BD642F, np.uint64)
# As arrays, since NumPy would convert a scalar again on every use.
_STEP_STRIDE, _SPARE_BITS, _ODD = (np.array(n, np.uint64) for n in (0x9E3779B97F4A7C15, 11, 1))
_SHIFTS = [np.array(n, np.uint64) for n in (30, 27, 31)]
_MULTIPLIERS = [np.array(n, np.uint64) for n in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB)]


class Luck:
    """The random numbers of a block. `keys` and `steps` are broadcast together and flattened."""

    def __init__(self, keys: ArrayLike, steps: Integers) -> None:
        counters = steps.view(np.uint64) * _STEP_STRIDE + np.asarray(keys, dtype=np.uint64)
        if counters.shape != steps.shape:
            steps = np.broadcast_to(steps, counters.shape)
        self.steps = steps.ravel()
        self._counters = counters.ravel()

    @property
    def keys(self) -> np.ndarray:
        """Each step's episode."""
        return self._counters - self.steps.view(np.uint64) * _STEP_STRIDE

    def uniform(self, lane: int = ARRIVALS, width: int | None = None) -> Floats:
        """One number strictly between 0 and 1 per step, or `width` of them."""
        if width is None:
            bits = self._counters + np.uint64(lane * _LANE_STRIDE % 2**64)
        else:
            lanes = np.arange(lane, lane + width, dtype=np.uint64)
            bits = self._counters[:, None] + lanes * np.uint64(_LANE_STRIDE)
        _scramble(bits)
        bits >>= _SPARE_BITS
        bits |= _ODD
        return bits.view(np.int64) * 2.0**-53

    def normal(self, lane: int = ARRIVALS, width: int | None = None) -> Floats:
        """One standard normal number per step, or `width` of them."""
        return ndtri(self.uniform(lane, width))

    def choice(self, count: int, shares: Floats | None = None, lane: int = ARRIVALS) -> Integers:
        """An index below `count` per step: equally likely, or with the given probabilities."""
        if count == 1:
            return np.zeros(len(self.steps), dtype=np.int64)
        if shares is None:
            return (self.uniform(lane) * count).astype(np.int64)
        edges = shares.cumsum()
        return np.searchsorted(edges, self.uniform(lane) * edges[-1])

    def dealt(self, count: int) -> Integers:
        """An index below `count` per step, as from a pack that is shuffled whenever it runs out.

        The shuffle is a Feistel network, so that a step's index needs no table. It permutes a
        range of a power of two, and is applied again to whatever lands beyond `count`.
        """
        places = (self.steps % count).view(np.uint64)
        pack_keys = self._counters - places * _STEP_STRIDE
        half = np.uint64(max(2, ((count - 1).bit_length() + 1) // 2))
        mask, beyond = (_ODD << half) - _ODD, np.arange(len(places))
        while len(beyond):
            left, right, keys = places[beyond] >> half, places[beyond] & mask, pack_keys[beyond]
            for _ in range(_FEISTEL_ROUNDS):
                keys += _ROUND_STRIDE
                left, right = right, (left + _scramble(keys + right * _STEP_STRIDE)) & mask
            places[beyond] = left << half | right
            beyond = beyond[places[beyond] >= count]
        return places.view(np.int64)


def _scramble(bits: np.ndarray) -> np.ndarray:
    """SplitMix64's output function (Steele, Lea and Flood, 2014), in place."""
    bits ^= bits >> _SHIFTS[0]
    bits *= _MULTIPLIERS[0]
    bits ^= bits >> _SHIFTS[1]
    bits *= _MULTIPLIERS[1]
    bits ^= bits >> _SHIFTS[2]
    return bits
