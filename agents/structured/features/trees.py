"""The forest's trees as arrays, and what their nodes know of the rewards."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from bandit_arena.core.aliases import Floats, Integers, Singles

from ...beliefs.levels import level_position
from ...engine.compiling import compiled
from ...engine.state import Scratch, Tallies, require_indices
from .memory import GUESSES, Memory

TREES = GUESSES
"""Each tree believes a guess of its own."""
MOST_NODES, MOST_CELLS = 4096, 2**22
SUM, WEIGHT = 0, 1
FAILURE_WEIGHT = 2.0
"""A failure is certain and a guess is not, so it counts for more against its own action."""
Indices = NDArray[np.int32]


@compiled
class Trees(NamedTuple):
    """Every array begins with trees x nodes, unless it says otherwise. Node 0 is the root."""

    children: Indices
    """The child for values up to the threshold, or 0 in a leaf. The other child follows it."""
    columns: Indices
    thresholds: Floats
    tallies: Singles
    """A SUM of outcomes and their WEIGHT, for each level and lastly for all rows. Where one
    action always succeeds, every guess tells of every action, and its weight is in that last."""
    newest: Integers
    """A leaf's latest row, from which `gaps` leads to its others."""
    gaps: Indices
    """Trees x slots: how many rows earlier the same leaf's previous row came."""
    node_counts: Tallies
    means: Scratch
    """Each level's, in the node that was measured last."""

    @classmethod
    def start(cls, memory: Memory) -> Self:
        width = int(memory.sizes.sum()) + 1
        shape = (TREES, max(4, min(MOST_NODES, MOST_CELLS // (TREES * width))))
        return cls(
            np.zeros(shape, np.int32),
            np.zeros(shape, np.int32),
            np.zeros(shape),
            np.zeros((*shape, 2, width), np.float32),
            np.zeros(shape, np.int64),
            np.zeros((TREES, len(memory.actions)), np.int32),
            np.ones(TREES, np.int64),
            np.zeros(width),
        )

    def check(self, memory: Memory) -> None:
        room = self.children.shape[1]
        require_indices("columns", self.columns, len(memory.centres))
        require_indices("children", self.children, room - 1)
        require_indices("node_counts", self.node_counts - 1, room)
        if ((self.children > 0) & (self.children <= np.arange(room))).any():
            raise ValueError("a tree's branches run in a circle")

    def below(self, tree: int, node: np.uintp, features: Floats) -> np.uintp:
        is_above = features[np.uintp(self.columns[tree, node])] > self.thresholds[tree, node]
        return np.uintp(self.children[tree, node] + is_above)

    def count_in(self, memory: Memory, tree: int, node: np.uintp, slot: np.uintp) -> None:
        sums, weights = self.tallies[tree, node, SUM], self.tallies[tree, node, WEIGHT]
        action, overall = memory.actions[slot], len(sums) - 1
        if memory.one_succeeds[0]:
            confidence = memory.confidences[slot]
            sums[np.uintp(memory.guesses[slot, tree])] += confidence
            weights[overall] += confidence
            weights[np.uintp(action)] += (1 - confidence + FAILURE_WEIGHT) * (confidence < 1)
            return
        outcome = memory.outcome(slot)
        for factor in range(len(memory.sizes)):
            level = np.uintp(level_position(action, memory.sizes, factor))
            sums[level] += outcome
            weights[level] += 1
        sums[overall] += outcome
        weights[overall] += 1

    def link(self, memory: Memory, tree: int, leaf: np.uintp, row: int) -> None:
        """A gap as long as the memory leads out of it, and so ends the list."""
        self.gaps[tree, memory.slot(row)] = min(row - self.newest[tree, leaf], len(memory.actions))
        self.newest[tree, leaf] = row

    def measure(self, memory: Memory, tree: int, node: np.uintp) -> None:
        sums, weights = self.tallies[tree, node, SUM], self.tallies[tree, node, WEIGHT]
        for level in range(len(sums)):
            weight = weights[len(sums) - 1 if memory.one_succeeds[0] else level]
            self.means[level] = sums[level] / max(weight, 1e-9)

    def surprise(self, memory: Memory, tree: int, slot: np.uintp) -> float:
        """A row's squared error in the node that was measured last."""
        if memory.one_succeeds[0]:
            chance = self.means[np.uintp(memory.guesses[slot, tree])]
            return memory.confidences[slot] * (1 - chance) ** 2
        total = 0.0
        for factor in range(len(memory.sizes)):
            level = np.uintp(level_position(memory.actions[slot], memory.sizes, factor))
            total += (memory.outcome(slot) - self.means[level]) ** 2
        return total / len(memory.sizes)
