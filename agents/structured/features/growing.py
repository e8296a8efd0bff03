"""Grows a tree, or a branch of one, with the best of a few random splits at each node."""

from typing import Annotated, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from bandit_arena.core.aliases import Integers

from ...beliefs.levels import level_position
from ...engine.compiling import compiled
from ...engine.randomness import Random
from ...engine.state import NOT_SAVED, Scratch
from .memory import IndexScratch, Memory
from .trees import SUM, WEIGHT, Trees

CANDIDATES = 12
COLUMN_TRIES = 24
ALWAYS_SPLIT_ROWS = 48
"""A node with more is split for any gain, since some effects only show below another split."""
NONE = -1


@compiled
class Grower(NamedTuple):
    """It is all working space."""

    rows: IndexScratch
    """The rows to grow from, newest first. Each node's come to lie side by side."""
    ranges: IndexScratch
    """Per node, where its rows start and stop."""
    spare: Scratch
    columns: Annotated[NDArray[np.uintp], NOT_SAVED]
    thresholds: Scratch
    is_below: Scratch
    gains: Scratch
    tallies: Scratch
    """Levels x SUM and WEIGHT x candidates, of the rows up to each threshold."""

    @classmethod
    def start(cls, memory: Memory, trees: Trees) -> Self:
        return cls(
            np.zeros(len(memory.actions), np.int64),
            np.zeros((trees.children.shape[1], 2), np.int64),
            np.zeros(len(memory.actions)),
            np.zeros(CANDIDATES, np.uintp),
            np.zeros(CANDIDATES),
            np.zeros(CANDIDATES),
            np.zeros(CANDIDATES),
            np.zeros((len(trees.means), 2, CANDIDATES)),
        )

    def grow(
        self, memory: Memory, trees: Trees, random: Random, tree: int, node: np.uintp,
        count: int, room: int, least_gain: float,
    ) -> None:  # fmt: skip
        """Regrows a node from the first `count` rows, breadth first in case `room` runs out."""
        upcoming = trees.node_counts[tree]
        self.ranges[node, 0], self.ranges[node, 1] = 0, count
        while True:
            start, stop = self.ranges[node, 0], self.ranges[node, 1]
            rows, child, best = self.rows[start:stop], trees.node_counts[tree], NONE
            for level in range(len(trees.means)):
                trees.tallies[tree, node, SUM, level] = trees.tallies[tree, node, WEIGHT, level] = 0
            for row in rows:
                trees.count_in(memory, tree, node, memory.slot(row))
            has_room = len(rows) > 1 and child + 2 <= room
            if has_room and self.propose(memory, trees, random, tree, node, rows, least_gain):
                best = self.best_candidate(memory, trees, tree, node, rows, least_gain)
            if best == NONE:
                trees.children[tree, node], trees.newest[tree, node] = 0, NONE
                for i in range(len(rows) - 1, -1, -1):
                    trees.link(memory, tree, node, rows[i])
            else:
                trees.children[tree, node], trees.columns[tree, node] = child, self.columns[best]
                trees.thresholds[tree, node] = self.thresholds[best]
                trees.node_counts[tree] += 2
                middle = start + self.partition(memory, rows, best)
                self.ranges[child, 0], self.ranges[child, 1] = start, middle
                self.ranges[child + 1, 0], self.ranges[child + 1, 1] = middle, stop
            if upcoming == trees.node_counts[tree]:
                return
            node, upcoming = np.uintp(upcoming), upcoming + 1

    def propose(
        self, memory: Memory, trees: Trees, random: Random, tree: int, node: np.uintp,
        rows: Integers, least_gain: float,
    ) -> bool:  # fmt: skip
        """Draws thresholds between a surprising row and another, if there is enough to explain."""
        trees.measure(memory, tree, node)
        total = 0.0
        for i in range(len(rows)):
            total += trees.surprise(memory, tree, memory.slot(rows[i]))
            self.spare[i] = total
        if total <= least_gain / 2:
            return False
        for each in range(CANDIDATES):
            mark, low, high = random.uniform() * total, 0, len(rows) - 1
            while low < high:
                middle = (low + high) >> 1
                is_later = self.spare[np.uintp(middle)] <= mark
                low, high = middle + 1 if is_later else low, high if is_later else middle
            another = random.below(len(rows) - 1)
            odd = memory.features[memory.slot(rows[low])]
            other = memory.features[memory.slot(rows[another + (another >= low)])]
            column = np.uintp(0)
            for _ in range(min(len(odd), COLUMN_TRIES)):
                column = np.uintp(random.below(len(odd)))
                if odd[column] != other[column]:
                    break
            self.columns[each] = column
            self.thresholds[each] = odd[column] + random.uniform() * (other[column] - odd[column])
        return True

    def best_candidate(
        self, memory: Memory, trees: Trees, tree: int, node: np.uintp, rows: Integers,
        least_gain: float,
    ) -> int:  # fmt: skip
        """The one that lowers the squared error most, or NONE if that is not worth it."""
        self.tally(memory, tree, rows)
        overall, gains, best = len(trees.means) - 1, self.gains, 0
        for level in range(overall):
            weighed = overall if memory.one_succeeds[0] else level
            whole, mean = trees.tallies[tree, node, WEIGHT, weighed], trees.means[level]
            sums, weights = self.tallies[level, SUM], self.tallies[weighed, WEIGHT]
            for each in range(CANDIDATES if mean != 0 or not memory.are_rates[0] else 0):
                balance = weights[each] * (whole - weights[each]) / (whole + 1e-9)
                if balance > 0.01 + 1e-5 * whole:  # Less is only the rounding of `whole`.
                    gains[each] += (sums[each] - mean * weights[each]) ** 2 / balance
        for each in range(CANDIDATES):
            best = each if gains[each] > gains[best] else best
        # A guess counts for its action and against the rest, and a design once in every factor.
        gain = gains[best] / (2 if memory.one_succeeds[0] else len(memory.sizes))
        memory.importances[self.columns[best]] += max(gain - least_gain, 0.0)
        return best if gain > 1e-4 + least_gain * (len(rows) <= ALWAYS_SPLIT_ROWS) else NONE

    def tally(self, memory: Memory, tree: int, rows: Integers) -> None:
        is_guessed, overall = memory.one_succeeds[0], len(self.tallies) - 1
        for level in range(len(self.tallies)):
            for each in range(CANDIDATES):
                self.tallies[level, SUM, each] = self.tallies[level, WEIGHT, each] = 0.0
        for each in range(CANDIDATES):
            self.gains[each] = 0.0
        for row in rows:
            slot = memory.slot(row)
            for each in range(CANDIDATES):
                value = memory.features[slot, self.columns[each]]
                self.is_below[each] = value <= self.thresholds[each]
            weight = memory.confidences[slot] if is_guessed else 1.0
            outcome = weight if is_guessed else memory.outcome(slot)
            action = int(memory.guesses[slot, tree]) if is_guessed else memory.actions[slot]
            for factor in range(len(memory.sizes)):
                level = level_position(action, memory.sizes, factor)
                sums = self.tallies[np.uintp(level), SUM]
                weights = self.tallies[np.uintp(overall if is_guessed else level), WEIGHT]
                for each in range(CANDIDATES):
                    sums[each] += outcome * self.is_below[each]
                    weights[each] += weight * self.is_below[each]

    def partition(self, memory: Memory, rows: Integers, best: int) -> int:
        """Moves the rows up to the threshold to the front, in order, and returns their number."""
        column, threshold, below, above = self.columns[best], self.thresholds[best], 0, 0
        for row in rows:
            is_above = memory.features[memory.slot(row), column] > threshold
            rows[np.uintp(below)], self.spare[np.uintp(above)] = row, row
            below, above = below + 1 - is_above, above + is_above
        for i in range(above):
            rows[np.uintp(below + i)] = int(self.spare[i])
        return below
