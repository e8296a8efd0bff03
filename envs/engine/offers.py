"""Which actions, or levels, are on offer at each step. Like arrivals, that is luck.

An offer is a row of slots, factor after factor. Each holds a level's position among all levels, in
rising order within its factor, or ABSENT. So its size follows what is on offer at one time.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np

from bandit_arena.core import checks
from bandit_arena.core.aliases import Integers
from bandit_arena.core.designs import by_factor

from .luck import OFFERS, Luck

ABSENT = -1
MAX_SCHEDULED, _NEVER = 50_000_000, 2**40
_WAITS, _LEAVERS, _PRESENCE = OFFERS, OFFERS + 1, OFFERS + 2


@dataclass(frozen=True)
class Turnover:
    """At each step, with this chance, one level makes way for a new one of the same factor."""

    chance: float
    slots: tuple[int, ...]
    spares: tuple[int, ...]
    """The levels that wait their turn. About one episode in a million runs out of them."""

    @classmethod
    def from_options(cls, turnover: Any, slots: Sequence[int], horizon: Any) -> Self:
        chance = checks.number("turnover", turnover, 0, 1)
        horizon = checks.whole_number("horizon", horizon, high=checks.MAX_HORIZON)
        expected = [chance * horizon * count / sum(slots) for count in slots]
        spares = [min(math.ceil(n + 5 * math.sqrt(n) + 3), horizon) * (n > 0) for n in expected]
        checks.whole_number("the number of newcomers", sum(spares), 0, checks.MAX_NAMES // 2)
        checks.table_size("turnover", sum(spares), sum(slots))
        return cls(chance, tuple(slots), tuple(spares))

    def names(self, factor: int, first: Sequence[str], noun: str) -> tuple[str, ...]:
        """Those on offer at first, and then the newcomers in their order."""
        numbers = range(len(first), len(first) + self.spares[factor])
        return (*first, *(f"{noun} {number}" for number in numbers))

    def holders(self, luck: Luck) -> Integers:
        """Steps x slots."""
        keys, episodes = np.unique(luck.keys, return_inverse=True)
        sizes = len(keys), sum(self.spares), sum(self.slots)
        checks.table_size("turnover in so many environments", *sizes, limit=MAX_SCHEDULED)
        times, holders = _schedule(self, keys.tobytes())
        # Each episode's times lie in a range of their own, so one search serves them all.
        apart = np.arange(len(keys)) * 2 * _NEVER
        found = np.searchsorted(
            (times + apart[:, None]).ravel(), luck.steps + apart[episodes], "right"
        )
        return holders[episodes, found - episodes * times.shape[1]]


@lru_cache(maxsize=4)
def _schedule(turnover: Turnover, keys: bytes) -> tuple[Integers, Integers]:
    """Per episode: the step of each change, and the slots' holders at first and after each."""
    slots, spares = np.array(turnover.slots), np.array(turnover.spares)
    luck = Luck(np.frombuffer(keys, np.uint64)[:, None], np.arange(spares.sum()))
    shape = (-1, spares.sum())
    with np.errstate(divide="ignore"):
        waits = 1 + np.floor(np.log(luck.uniform(_WAITS)) / np.log1p(-turnover.chance))
    times = waits.reshape(shape).cumsum(axis=1).clip(max=_NEVER).astype(np.int64)
    leavers = (luck.uniform(_LEAVERS) * slots.sum()).astype(np.int64).reshape(shape)
    holders = []
    firsts, starts = slots.cumsum() - slots, (slots + spares).cumsum() - slots - spares
    for first, start, count, spare in zip(firsts, starts, slots, spares, strict=True):
        leaves = leavers[..., None] == first + np.arange(count)
        arrived = leaves.any(axis=2).cumsum(axis=1)[..., None]
        newcomers = np.where(leaves & (arrived <= spare), count + arrived - 1, 0)
        levels = np.maximum(np.pad(newcomers, [(0, 0), (1, 0), (0, 0)]), np.arange(count))
        holders.append(start + np.sort(np.maximum.accumulate(levels, axis=1), axis=2))
    return times, np.concatenate(holders, axis=2)


@dataclass(frozen=True)
class Offers:
    availability: float
    turnover: Turnover

    def draw(self, luck: Luck) -> Integers:
        """Steps x slots. A factor that would have nothing on offer keeps one level at random."""
        slots = self.turnover.slots
        offers: Any = np.broadcast_to(np.arange(sum(slots)), (len(luck.steps), sum(slots)))
        if self.turnover.chance:
            offers = self.turnover.holders(luck)
        if self.availability == 1:
            return offers
        draws = by_factor(luck.uniform(_PRESENCE, sum(slots)), slots)
        kept = [d <= d.min(axis=1, keepdims=True).clip(min=self.availability) for d in draws]
        return np.where(np.hstack(kept), offers, ABSENT)


def masks_of(offers: Integers, level_count: int) -> np.ndarray:
    """For one offer or a stack of them. ABSENT lands in a last column, which is cut off."""
    masks = np.zeros((*offers.shape[:-1], level_count + 1), dtype=np.bool_)
    if offers.ndim == 1:
        masks[offers] = True
        return masks[:-1]
    masks[np.arange(len(offers))[:, None], offers] = True
    return masks[:, :-1].copy()
