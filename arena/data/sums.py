"""Tries and outcomes, added up by time, place and cell. A cell is one action in one context."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from bandit_arena.core.aliases import Floats, Integers
from bandit_arena.core.tables.times import NO_HOUR

UNDATED = 0
_MOST_HOURLY_SUMS, _LEAST_HOURLY_TRIES, _LEAST_SHARED = 200_000, 20, 0.9


class Sums(NamedTuple):
    days: Integers
    hours: Integers
    places: Integers
    cells: Integers
    tries: Floats
    totals: Floats
    rows: Floats
    """How many of the table's rows, with any tries, went into each sum."""
    scatter: Floats
    """Those rows' squared distances from the sum's mean, each weighted by its tries."""
    losses: Floats
    """How many of those rows were below zero."""

    @classmethod
    def of_rows(cls, keys: Sequence[Integers], tries: Floats, totals: Floats) -> Self:
        days, hours, places, cells = keys
        rows = cls(
            days,
            hours,
            places,
            cells,
            tries,
            totals,
            np.sign(tries),
            0 * tries,
            np.where(totals < 0, 1.0, 0.0),
        )
        return rows.added_up()

    @classmethod
    def none(cls) -> Self:
        return cls(*np.zeros((4, 0), dtype=np.int64), *np.zeros((5, 0)))

    @property
    def means(self) -> Floats:
        return ratio(self.totals, self.tries)

    def only(self, chosen: np.ndarray) -> Self:
        return type(self)(*(each[chosen] for each in self))

    def joined(self, other: Self) -> Self:
        return type(self)(*(np.append(*pair) for pair in zip(self, other, strict=True)))

    def added_up(self) -> Self:
        """One sum for each time, place and cell."""
        groups = codes_of(*self[:4])
        tries, totals, rows = (sum_by(groups, each) for each in self[4:7])
        losses = sum_by(groups, self.losses)
        distances = self.means - ratio(totals, tries)[groups]
        scatter = sum_by(groups, self.scatter + self.tries * distances**2)
        members = members_of(groups)
        days, hours, places, cells = (each[members] for each in self[:4])
        return type(self)(days, hours, places, cells, tries, totals, rows, scatter, losses)

    def by_cell(self, size: int) -> Floats:
        """Tries, then totals."""
        return np.array([sum_by(self.cells, each, size) for each in self[4:6]])

    def by_hour_or_day(self, actions: int) -> Self:
        """Hours are kept where they are busy enough to compare actions within."""
        if (self.hours == NO_HOUR).all():
            return self
        has_hours = codes_of(self.days, self.hours).max() > codes_of(self.days).max()
        if has_hours and len(self.tries) <= _MOST_HOURLY_SUMS:
            strata = codes_of(*self[:3], self.cells // actions)
            tries, shown = sum_by(strata, self.tries), np.bincount(strata, self.tries > 0)
            is_shared = tries[shown > 1].sum() >= _LEAST_SHARED * tries.sum()
            if is_shared and tries.mean() >= _LEAST_HOURLY_TRIES:
                return self
        return self._replace(hours=np.full_like(self.hours, NO_HOUR)).added_up()


def codes_of(*keys: np.ndarray) -> Integers:
    """Numbers the distinct combinations from 0, in the order in which they first occur."""
    codes = np.zeros(len(keys[0]), dtype=np.int64)
    for key in keys:
        if len(key) and key.min() < key.max():
            more, values = pd.factorize(key)
            codes = pd.factorize(codes * len(values) + more)[0] if codes.any() else more
    return codes


def members_of(groups: Integers) -> Integers:
    """One row of each group, where they are numbered from 0 with no gaps."""
    members = np.empty(groups.max(initial=-1) + 1, dtype=np.int64)
    members[groups] = np.arange(len(groups))
    return members


def ratio(above: Floats, below: Floats) -> Floats:
    """0 where there is nothing to divide by."""
    return np.divide(above, below, out=np.zeros(np.shape(above)), where=below > 0)


def sum_by(groups: Integers, values: np.ndarray, size: int = 0) -> Floats:
    return np.bincount(groups, values, size).astype(np.float64, copy=False)
