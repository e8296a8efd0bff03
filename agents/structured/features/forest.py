"""A forest of randomised trees, for truths with edges. It gives a sharp and a smooth forecast."""

import math
from typing import NamedTuple, Self

import numpy as np

from bandit_arena.core.aliases import Floats

from ...beliefs.levels import level_position
from ...engine.compiling import compiled, entry
from ...engine.randomness import Random
from ...engine.state import Counts, Scratch, Tallies
from .growing import Grower
from .memory import END, FIRST, Memory, Query, SingleScratch
from .trees import SUM, TREES, WEIGHT, Trees

SHARP_SHRINKAGE, SMOOTH_SHRINKAGE = 0.4, 10.0
"""How many rows a node's parent counts for in the node's estimate."""
LEAST_GAIN = 3.0
"""What a split must explain, in the panel's squared errors. Noisy rewards get big leaves."""
REBUILD_GROWTH = 1.2
"""A tree is rebuilt after about this many new rows for each that it was built from."""
ALLOWANCE = 50
"""The rows that each new one lets a tree go over again. It bounds the time that surprises take,
even in a big leaf that no threshold can split."""


@compiled
class Forest(NamedTuple):
    trees: Trees
    grower: Grower
    random: Random
    rebuilds: Tallies
    """Per tree, the row at which it is next rebuilt."""
    debts: Counts
    """Per tree, the rows that it has gone over beyond its allowance."""
    path: SingleScratch
    """The sharp and the smooth estimates of each level, on the way down one tree."""
    estimates: Scratch
    evidence: Scratch
    """Per level, the rows that tell of it in a neighbourhood of about 2 sqrt(n) rows."""

    @classmethod
    def start(cls, memory: Memory, rng: np.random.Generator) -> Self:
        trees = Trees.start(memory)
        width = len(trees.means)
        return cls(
            trees,
            Grower.start(memory, trees),
            Random.seeded_from(rng),
            np.zeros(TREES, np.int64),
            np.zeros(TREES),
            np.zeros((2, width), np.float32),
            np.zeros((2, width)),
            np.zeros(width),
        )

    @entry
    def predict(self, memory: Memory, query: Query, means: Floats, variances: Floats) -> None:
        estimates = self.estimates
        if query.is_new:
            for level in range(len(self.evidence)):
                estimates[0, level] = estimates[1, level] = self.evidence[level] = 0.0
            for tree in range(TREES):
                self.descend(memory, tree, query.features)
        for kind in range(2):
            overall, total = estimates[kind, -1], 1e-12
            for i, action in enumerate(query.actions):
                mean, doubt = overall, 0.0
                for factor in range(len(memory.sizes)):
                    level = level_position(action, memory.sizes, factor)
                    mean += estimates[kind, level] - overall
                    doubt += 1 / (1 + self.evidence[level])
                means[kind, i], total = mean, total + mean
                variances[kind, i] = doubt * (query.noise + memory.ignorance() * min(doubt, 1.0))
            for i in range(len(query.actions) if memory.one_succeeds[0] else 0):
                means[kind, i] /= total

    def descend(self, memory: Memory, tree: int, features: Floats) -> None:
        """Adds one tree's share to the estimates and the evidence."""
        tallies, sharp, smooth = self.trees.tallies[tree], self.path[0], self.path[1]
        overall, share = len(sharp) - 1, np.float32(memory.one_succeeds[0])
        light, heavy = np.float32(SHARP_SHRINKAGE), np.float32(SMOOTH_SHRINKAGE)
        usual = (tallies[0, SUM, -1] + 0.5 * memory.are_rates[0]) / (tallies[0, WEIGHT, -1] + 1)
        for level in range(len(sharp)):
            sharp[level] = smooth[level] = 1 / overall if share else usual
        node, nearby, enough = np.uintp(0), np.uintp(0), 2 * math.sqrt(memory.kept())
        while True:
            sums, weights = tallies[node, SUM], tallies[node, WEIGHT]
            shared = share * weights[overall]
            for level in range(len(sharp)):
                weight = weights[level] + shared
                sharp[level] = (sums[level] + light * sharp[level]) / (weight + light)
                smooth[level] = (sums[level] + heavy * smooth[level]) / (weight + heavy)
            nearby = node if weights[overall] >= enough else nearby
            if self.trees.children[tree, node] == 0:
                break
            node = self.trees.below(tree, node, features)
        weights = tallies[nearby, WEIGHT]
        for level in range(len(sharp)):
            self.estimates[0, level] += sharp[level] / TREES
            self.estimates[1, level] += smooth[level] / TREES
            self.evidence[level] += (weights[level] + share * weights[overall]) / TREES

    @entry
    def learn(self, memory: Memory, noise: float) -> None:
        trees, row, least_gain = self.trees, memory.span[END] - 1, LEAST_GAIN * noise + 1e-6
        for tree in range(TREES):
            node, count, room = np.uintp(0), memory.kept(), trees.children.shape[1]
            if row >= self.rebuilds[tree]:
                wait = count * REBUILD_GROWTH * (0.5 + self.random.uniform())
                self.rebuilds[tree], trees.node_counts[tree] = row + int(wait), 1
                room = room * 3 // 4  # Leaves some for the surprises to come.
                for i in range(count):
                    self.grower.rows[i] = row - i
            else:
                node = self.file_newest(memory, tree)
                is_surprising = trees.surprise(memory, tree, memory.slot(row)) > least_gain / 2
                self.debts[tree] = max(self.debts[tree] - ALLOWANCE, 0.0)
                can_afford = self.debts[tree] < 4 * count and trees.node_counts[tree] + 2 <= room
                if not (is_surprising and can_afford):
                    continue
                count = self.gather_leaf(memory, tree)
                self.debts[tree] += count
            self.grower.grow(memory, trees, self.random, tree, node, count, room, least_gain)

    def file_newest(self, memory: Memory, tree: int) -> np.uintp:
        """Counts the newest row in along its path. Returns its leaf, measured."""
        trees, node, slot = self.trees, np.uintp(0), memory.slot(memory.span[END] - 1)
        while True:
            trees.count_in(memory, tree, node, slot)
            if trees.children[tree, node] == 0:
                break
            node = trees.below(tree, node, memory.features[slot])
        trees.link(memory, tree, node, memory.span[END] - 1)
        trees.measure(memory, tree, node)
        return node

    def gather_leaf(self, memory: Memory, tree: int) -> int:
        """Gives the grower the rows of the newest row's leaf, and returns their number."""
        row, count = memory.span[END] - 1, 0
        while row >= memory.span[FIRST] and count < len(self.grower.rows):
            self.grower.rows[count] = row
            row, count = row - self.trees.gaps[tree, memory.slot(row)], count + 1
        return count

    def refit(self, memory: Memory, afresh: bool) -> None:
        memory.importances[:] /= 2
        if afresh:
            self.rebuilds[:] = 0
            self.learn(memory, 0.0)
