"""The actions on offer, listed so that a rule pays only for those."""

from typing import NamedTuple, Self

import numpy as np

from bandit_arena.core.aliases import Integers
from bandit_arena.core.designs import over_designs
from bandit_arena.core.problem import Problem

from .compiling import compiled, entry, kernel


@compiled
class Offer(NamedTuple):
    """Both the levels and the actions on offer can be counted and read, in rising order.

    A count is told how many there are in all, which is the answer where there is no mask.
    """

    table: Integers
    """Empty if all is on offer. Otherwise the number of factors, then each one's size and how many
    levels are on offer up to its end, then those levels' positions. One array is quick to pass."""

    @classmethod
    def of(cls, problem: Problem, available: np.ndarray) -> Self:
        """From a checked mask."""
        sizes = problem.level_counts
        table = np.empty(1 + 2 * len(sizes) + np.count_nonzero(available), np.int64)
        table[0], table[1 : 2 * len(sizes) : 2] = len(sizes), sizes
        table[1 + 2 * len(sizes) :] = available.nonzero()[0]
        _count_by_factor(table)
        return cls(table)

    def is_partial(self) -> bool:
        """Whether there is a mask."""
        return len(self.table) > 0

    def level_count(self, in_all: int) -> int:
        """How many levels are on offer, over all factors."""
        return self.table[2 * self.table[0]] if len(self.table) else in_all

    def level(self, rank: int) -> int:
        """The position of the level that has this rank among those on offer."""
        return self.table[1 + 2 * self.table[0] + rank] if len(self.table) else rank

    def ranks(self, factor: int) -> tuple[int, int]:
        """Where a factor's levels start and end among those of a partial offer."""
        return self.table[2 * factor] if factor else 0, self.table[2 * factor + 2]

    def action_count(self, in_all: int) -> int:
        """How many actions are on offer."""
        if not len(self.table):
            return in_all
        count = 1
        for factor in range(self.table[0]):
            first, end = self.ranks(factor)
            count *= end - first
        return count

    def action(self, rank: int) -> int:
        """The flat index of the action that has this rank among those on offer."""
        return _design(self, rank) if len(self.table) else rank

    def column_count(self, sizes: Integers, in_all: int) -> int:
        """A table's columns are whole actions if it has one size, and levels if it has several."""
        return self.action_count(in_all) if len(sizes) == 1 else self.level_count(in_all)

    def column(self, sizes: Integers, rank: int) -> int:
        """The column that has this rank among those on offer."""
        return self.action(rank) if len(sizes) == 1 else self.level(rank)

    def has_level(self, level: int) -> bool:
        """Whether the level at this position is on offer."""
        if not len(self.table):
            return True
        low, high = 0, self.level_count(0) - 1
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if self.level(middle) < level else (low, middle)
        return self.level(low) == level

    def level_mask(self, in_all: int) -> np.ndarray:
        """A boolean per level. For Python alone."""
        if not len(self.table):
            return np.ones(in_all, dtype=bool)
        return np.bincount(self.table[1 + 2 * self.table[0] :], minlength=in_all) > 0

    def action_mask(self, in_all: int) -> np.ndarray:
        """A boolean per action. For Python alone."""
        sizes = self.table[1 : 2 * self.table[0] : 2] if len(self.table) else np.array([in_all])
        return over_designs(self.level_mask(int(sizes.sum())), sizes, np.logical_and)

    def nearest(self, action: int) -> int:
        """The action, with each level that is not on offer swapped for its factor's first."""
        if not len(self.table):
            return action
        stride, end = 1, _level_total(self)
        for factor in range(self.table[0] - 1, -1, -1):
            size = self.table[2 * factor + 1]
            level = end - size + action // stride % size
            if not self.has_level(level):
                action += (self.level(self.ranks(factor)[0]) - level) * stride
            stride, end = stride * size, end - size
        return action


EVERYTHING = Offer(np.zeros(0, np.int64))


def tables_of(problem: Problem, offers: Integers) -> Integers:
    """An `Offer`'s table for each row of levels, which has -1 where there is none."""
    sizes = problem.level_counts
    levels = np.sort(np.where(offers < 0, sum(sizes), offers), axis=1)
    tables = np.empty((len(levels), 1 + 2 * len(sizes) + levels.shape[1]), np.int64)
    tables[:, 0], tables[:, 1 + 2 * len(sizes) :] = len(sizes), levels
    for factor, end in enumerate(np.cumsum(sizes)):
        tables[:, 2 * factor + 1], tables[:, 2 * factor + 2] = sizes[factor], (levels < end).sum(1)
    return tables


@kernel
def _design(offer: Offer, rank: int) -> int:
    if offer.table[0] == 1:
        return offer.level(rank)
    action, stride, end = 0, 1, _level_total(offer)
    for factor in range(offer.table[0] - 1, -1, -1):
        size, (first, last) = offer.table[2 * factor + 1], offer.ranks(factor)
        action += (offer.level(first + rank % (last - first)) - (end - size)) * stride
        rank, stride, end = rank // (last - first), stride * size, end - size
    return action


@kernel
def _level_total(offer: Offer) -> int:
    total = 0
    for factor in range(offer.table[0]):
        total += offer.table[2 * factor + 1]
    return total


@entry
def _count_by_factor(table: Integers) -> None:
    first, rank, end = 1 + 2 * table[0], 0, 0
    for factor in range(table[0]):
        before, end = rank, end + table[2 * factor + 1]
        while first + rank < len(table) and table[first + rank] < end:
            rank += 1
        if rank == before:
            raise ValueError("the mask offers no action: every factor needs a level on offer")
        table[2 * factor + 2] = rank
