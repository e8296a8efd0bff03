"""Everything that was read so far, with nothing counted twice."""

from dataclasses import dataclass, field

import numpy as np

from bandit_arena.core.aliases import Floats, Integers

from .records import Records, mixed
from .sums import UNDATED, Sums, codes_of, sum_by
from .wording import counted

_SHORTEST_KNOWN_START = 30
"""Fewer rows than this could match an earlier file by chance."""
_RESTATED = 0.02
"""Platforms revise a past day's impressions by about this share."""
_MOST_STRAY, _FEW_CLICKS = 0.1, 20


@dataclass
class Ledger:
    sums: Sums = field(default_factory=Sums.none)
    marks: list[int] = field(default_factory=list)
    """Two hashes of each file: one of its sums, and one of its rows in their order."""

    def add(self, records: Records, cells: Integers, actions: int) -> tuple[np.ndarray, list[str]]:
        """Which rows are wholly new, and notes on those that are not."""
        source, is_new = records.columns["reward"].source, self._after_known_start(records)
        keys = (records.days, records.hours, records.places, cells)
        rows = slice(len(cells) - is_new.sum(), None)
        given = Sums.of_rows([k[rows] for k in keys], records.tries[rows], records.totals[rows])
        given, known, notes = given.by_hour_or_day(actions), self.sums, []
        expected = known.tries.sum() + records.tries.sum()

        if shared := len(np.setdiff1d(np.intersect1d(known.days, given.days), UNDATED)):
            both = known.joined(given)
            codes = np.split(codes_of(both.days, both.places, both.cells), [len(known.days)])
            old, new = (
                np.array([sum_by(c, each, len(both.days)) for each in (s.tries, s.totals)])
                for c, s in zip(codes, (known, given), strict=True)
            )
            if _is_one_export(old, new, known, given):
                is_fuller = (new[0] > old[0]) | ((new[0] == old[0]) & (abs(new[1]) > abs(old[1])))
                is_new &= ~np.isin(_day_keys(*keys), _day_keys(*known[:4]))
                known, given = known.only(~is_fuller[codes[0]]), given.only(is_fuller[codes[1]])
            elif (old[0] * new[0]).any():
                days = counted(shared, "day")
                notes.append(f"{source} has other numbers for {days} already read: they are added.")
        self.sums = known.joined(given).added_up() if len(known.days) else given
        if repeated := expected - self.sums.tries.sum():
            outcomes = counted(repeated, "outcome")
            notes.append(f"{source} repeats {outcomes} already read, which are not counted twice.")
        return is_new, notes

    def settle_late(self, read: list[tuple[Records, Integers]], are_rates: bool) -> list[str]:
        """Clicks may be reported after their impressions, so only a cell's whole must add up.

        A dated report may also start just after a few clicks' impressions.
        """
        sums, notes = self.sums, []
        tries, totals = sums.by_cell(max(int(cells.max()) for _, cells in read) + 1)
        is_short = is_late(tries, totals, are_rates)
        is_stray = is_short[sums.cells] & is_late(sums.tries, sums.totals, are_rates)
        are_few = np.abs(sums.totals[is_stray]).sum() <= _MOST_STRAY * np.abs(sums.totals).sum()
        for records, cells in read:
            late = is_late(records.tries, records.totals, are_rates)
            if not late.any():
                continue
            reward, count = records.columns["reward"], records.columns["count"]
            stray, owed = late & is_short[cells], sum_by(cells, records.totals * late, len(tries))
            # More late clicks than timely ones are a mistake in the table.
            is_wrong = late & (are_rates & (2 * owed > totals + _FEW_CLICKS))[cells]
            is_wrong |= stray & (not (are_few and "time" in records.columns))
            count.require(~(is_wrong & count.is_blank()), "the count is missing")
            reward.require(~is_wrong, f"{{}} is more than the row's {count.header!r} allows")
            what = f"with more {reward.header!r} than {count.header!r} allows"
            if rows := (late & ~stray).sum():
                notes.append(f"{reward.source}: took {counted(rows, 'row')} {what} as late.")
            if rows := stray.sum():
                notes.append(f"{reward.source}: left out {counted(rows, 'row')} {what}.")
        self.sums = sums.only(~is_stray)
        return notes

    def _after_known_start(self, records: Records) -> np.ndarray:
        """The rows that follow any start that was read before, as in a log that has grown."""
        ids = mixed(mixed(records.subjects, records.days), records.places)
        parts = np.fmod(np.round(records.totals * 1e6), 2.0**62).astype(np.int64)
        marks = ids * records.tries.astype(np.int64) + mixed(ids, ids >> 7) * parts
        known = len(marks) * (int(marks.sum()) in self.marks)
        while known < len(marks):
            # A start could well have the same sums by chance, so its order has to match too.
            ends = np.flatnonzero(np.isin(_in_order(marks[known:]), self.marks)) + 1
            if ends.max(initial=0) < _SHORTEST_KNOWN_START:
                self.marks += [int(marks.sum()), int(_in_order(marks)[-1])]
                break
            known += int(ends.max())
        return np.arange(len(marks)) >= known


def _in_order(marks: Integers) -> Integers:
    """A mark for each start of these rows."""
    positions = np.arange(1, len(marks) + 1)
    return np.cumsum(marks * (mixed(positions, positions << 32) | 1))


def is_late(tries: Floats, totals: Floats, are_rates: bool) -> np.ndarray:
    return totals > tries if are_rates else (tries == 0) & (totals != 0)


def _is_one_export(old: Floats, new: Floats, known: Sums, given: Sums) -> bool:
    """Whether two tables' shared days are the same traffic, and not two sources' or two shifts'.

    Then most tries are in cells with the same impressions, whose clicks are the same or have grown.
    """
    overlap = min(
        one.tries[np.isin(one.days, other.days)].sum()
        for one, other in ((known, given), (given, known))
    )
    are_alike = np.isclose(old[0], new[0], rtol=_RESTATED)
    changes = np.where(np.isclose(old[1], new[1]), 0, new[1] - old[1])[are_alike]
    is_one_way = (changes >= 0).all() or (changes <= 0).all()
    return old[0][are_alike][is_one_way | (changes == 0)].sum() > overlap / 2 or not overlap


def _day_keys(days: Integers, hours: Integers, places: Integers, cells: Integers) -> Integers:
    return mixed(mixed(days, places), cells)
