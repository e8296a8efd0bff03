"""Finds the few thresholds that explain the rewards, by growing small trees on what is left."""

import itertools
import math
from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np

from bandit_arena.core.aliases import Floats, Integers

from ...beliefs.levels import levels_shown
from ...beliefs.logistic import rates_of
from ...engine.compiling import compiled, entry, kernel
from ...engine.state import Counts, Scratch
from .memory import CODE_LIMIT, Memory

BINS = 250  # A bin's number fits in a byte.
DEPTH = 5
SPLIT_COST, LEVEL_COST = 1.5, 0.7
"""The log likelihood that a split must gain, besides the log of the number of columns."""
LEVEL_DEVIATION = 0.45
"""The usual effect of a split on a level, in log odds."""


@compiled
class Splits(NamedTuple):
    """Split 0 stands for a constant. Each other applies on one side of an earlier one."""

    parents: Integers
    """0 for a split that applies everywhere."""
    sides: Floats
    columns: Integers
    thresholds: Floats
    effects: Counts
    """About how far each moves a score."""
    used: Integers
    signs: Scratch

    @classmethod
    def start(cls, room: int) -> Self:
        (parents, columns), (sides, thresholds, effects) = (
            np.zeros((2, room), np.int64),
            np.zeros((3, room)),
        )
        return cls(
            parents, sides, columns, thresholds, effects, np.ones(1, np.int64), np.ones(room)
        )

    def place(self, features: Floats) -> None:
        """Fills `signs`: 1 above a threshold, -1 up to it, and 0 where its split does not apply."""
        for split in range(1, self.used[0]):
            parent = self.parents[split]
            applies = parent == 0 or self.signs[parent] == self.sides[split]
            is_above = features[self.columns[split]] > self.thresholds[split]
            self.signs[split] = applies * (1.0 if is_above else -1.0)

    def find(self, memory: Memory, scores: Floats) -> float:
        """Starts from these scores of the remembered rows. Returns the variance that is left."""
        search, self.used[0] = _Search(memory, scores), 1
        for split in itertools.islice(search.splits(), len(self.parents) - 1):
            for array, value in zip(self[:5], split, strict=True):
                array[self.used[0]] = value
            self.used[0] += 1
        return search.noise


class _Search:
    """It keeps a rough score for each row, which every split that it finds improves."""

    def __init__(self, memory: Memory, scores: Floats) -> None:
        self._memory, self._slots, sizes = memory, memory.slots(), memory.sizes
        actions: Any = memory.actions[self._slots]
        self._outcomes, self._scores = memory.outcome(self._slots), scores
        if memory.one_succeeds[0] and sizes[0] == 2:  # Either action tells of the second.
            signs, actions = 2 * actions - 1, np.ones_like(actions)
            self._outcomes, self._scores = 0.5 + signs * (self._outcomes - 0.5), signs * scores
        self._levels, self._width = levels_shown(actions, sizes), int(sizes.sum())
        self._are_rates = bool(memory.are_rates[0])
        codes = memory.codes.take(self._slots, axis=1)
        self._bins = ((codes / CODE_LIMIT + 1) * (BINS / 2)).astype(np.uint8)
        self.noise = 1.0

    def splits(self) -> Iterator[tuple[int, int, int, float, float]]:
        """Tree after tree, until one has no split that is worth its cost."""
        found, before = 0, -1
        while found > before:
            before, nodes = found, deque([(np.arange(len(self._slots)), 0, 0, 0)])
            while nodes:
                rows, parent, side, depth = nodes.popleft()
                errors, curvatures = self._settle(rows, moves=bool(parent or not found))
                if not (parent or self._are_rates):
                    self.noise = (np.sum(errors**2) + 1) / (max(len(rows) - 3 - 3 * found, 0) + 1)
                if (
                    depth < DEPTH
                    and len(rows) >= 4
                    and (best := self._best(rows, errors, curvatures))
                ):
                    column, is_above, effect = best
                    values = self._memory.features[self._slots[rows], column]
                    low, high = values[~is_above].max(), values[is_above].min()
                    yield parent, side, column, low + (high - low) / 2, effect
                    found += 1
                    nodes.append((rows[~is_above], found, -1, depth + 1))
                    nodes.append((rows[is_above], found, 1, depth + 1))

    def _settle(self, rows: Integers, moves: bool) -> tuple[Floats, Floats]:
        """Newton steps on each level's score in these rows. Returns their errors and curvatures."""
        levels, outcomes, scores = self._levels[rows], self._outcomes[rows], self._scores[rows]
        factors, limit = levels.shape[1], 2.0 if self._are_rates else math.inf
        for left in range(moves * (3 if self._are_rates else 1) * min(factors, 2), -1, -1):
            means = rates_of(scores) if self._are_rates else scores
            errors, curvatures = (
                outcomes - means,
                means * (1 - means) if self._are_rates else np.ones(len(rows)),
            )
            if left:
                slopes, stiffness = (
                    np.bincount(levels.ravel(), each.repeat(factors), self._width)
                    for each in (errors, curvatures)
                )
                scores = scores + (slopes / (stiffness + 1)).clip(-limit, limit)[levels].mean(
                    axis=1
                )
        self._scores[rows] = scores
        return errors, curvatures

    def _best(
        self, rows: Integers, errors: Floats, curvatures: Floats
    ) -> tuple[int, np.ndarray, float] | None:
        """The column, which rows are above the threshold, and the size of the effect."""
        ridge = (1.0 if self._are_rates else 4 * self.noise) / (2 * LEVEL_DEVIATION) ** 2
        histogram = np.zeros((BINS + 1, 2, self._width + 1))
        gain, column, last_bin = _best_threshold(
            self._bins, rows, self._levels[rows], errors, curvatures, ridge, self.noise, histogram
        )
        if gain <= SPLIT_COST + math.log(len(self._bins)):
            return None
        is_above = self._bins[column, rows] > last_bin
        precision = curvatures.sum() * is_above.var() + ridge
        return column, is_above, math.sqrt(gain * self.noise / precision / 2)


@entry
def _best_threshold(
    bins: np.ndarray,
    rows: Integers,
    levels: Integers,
    errors: Floats,
    curvatures: Floats,
    ridge: float,
    noise: float,
    histogram: Floats,
) -> tuple[float, int, int]:
    """The greatest gain in log likelihood, its column, and the last bin below its threshold."""
    best, factors = (-math.inf, 0, 0), levels.shape[1]
    for column in range(len(bins)):
        own, lowest, highest = bins[column], BINS, 0
        for i in range(len(rows)):
            place = own[np.uintp(rows[i])]
            lowest, highest = min(lowest, int(place)), max(highest, int(place))
            for factor in range(factors):
                histogram[place, 0, np.uintp(levels[i, factor])] += errors[i]
                histogram[place, 1, np.uintp(levels[i, factor])] += curvatures[i]
        # Into running totals, with all levels' at the end.
        for place in range(lowest, highest + 1):
            for part in range(2):
                totals, overall = histogram[place, part], 0.0
                for level in range(len(totals) - 1):
                    totals[level] += histogram[place - 1, part, level] if place > lowest else 0.0
                    overall += totals[level]
                totals[-1] = overall / factors
        for place in range(lowest, highest):
            if place == lowest or histogram[place, 1, -1] > histogram[place - 1, 1, -1]:
                gain = _gain(histogram[place], histogram[highest], ridge, noise, factors)
                best = (gain, column, place) if gain > best[0] else best
        for place in range(lowest, highest + 1):
            for level in range(histogram.shape[2]):
                histogram[place, 0, level] = histogram[place, 1, level] = 0.0
    return best


@kernel
def _gain(below: Floats, whole: Floats, ridge: float, noise: float, factors: int) -> float:
    """A design's row counts in every factor, so a shift in all levels is taken out first."""
    gain = shift = 0.0
    for level in range(-1 if factors > 1 else 0, below.shape[1] - 1):
        share = below[1, level] / (whole[1, level] + 1e-12)
        information = below[1, level] * (1 - share)
        excess = below[0, level] - share * whole[0, level] - shift * information
        precision = information + (ridge / factors if level < 0 else ridge)
        gain += (excess * excess / (2 * noise) - LEVEL_COST * information) / precision
        shift = excess / precision if level < 0 else shift
    return gain
