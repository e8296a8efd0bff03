"""Where one action always succeeds: a Gaussian process over the nearest rows that show which."""

import math
from typing import NamedTuple, Self

import numpy as np

from bandit_arena.core.aliases import Floats

from ...engine.compiling import compiled, entry, kernel
from ...engine.state import Scratch
from .memory import END, FIRST, IndexScratch, Memory, Query, SingleScratch

NEIGHBOURS = 32
DECAY, TALLY_DECAY = 1.5, 3.5
"""The farthest neighbour's similarity is exp(-decay): in the process, and in wins and losses."""
NOISE, LEAST_CHANCE, SHARPNESS = 0.1, 0.02, 1.6
FEW_COLUMNS = 32
"""With more, those that the forest has no use for are skipped."""


@compiled
class Neighbours(NamedTuple):
    """It is all working space. Distances are squared."""

    wins: Scratch
    """Per action, its successes near the last query."""
    losses: Scratch
    stretches: SingleScratch
    distances: SingleScratch
    """For each slot."""
    nearest: IndexScratch
    gaps: Scratch
    """The distances of `nearest`, in rising order."""
    points: SingleScratch
    between: SingleScratch
    similarities: Scratch
    influences: Scratch

    @classmethod
    def start(cls, memory: Memory) -> Self:
        return cls(
            np.zeros(memory.sizes[0]),
            np.zeros(memory.sizes[0]),
            np.zeros(len(memory.centres), np.float32),
            np.zeros(len(memory.actions), np.float32),
            np.zeros(NEIGHBOURS, np.int64),
            np.zeros(NEIGHBOURS),
            np.zeros(NEIGHBOURS, np.float32),
            np.zeros((NEIGHBOURS, NEIGHBOURS), np.float32),
            np.zeros((NEIGHBOURS, NEIGHBOURS)),
            np.zeros(NEIGHBOURS),
        )

    @entry
    def predict(self, memory: Memory, query: Query, means: Floats, variances: Floats) -> None:
        self.measure(memory, query.features)
        count, chances, total = self.select(memory), means[0], 0.0
        reach = (self.gaps[count - 1] if count else 0.0) + 1e-9
        self.weigh(memory, count, DECAY / reach)
        self.tally(memory, count, reach)
        for action in range(len(chances)):
            chances[action] = 0.0
        for i in range(count):
            chances[memory.guesses[self.nearest[i], 0]] += self.influences[i]
        for action in range(len(chances)):
            chances[action] = (max(chances[action], 0.0) + LEAST_CHANCE) ** SHARPNESS
            total += chances[action]
        for action in range(len(chances)):
            chances[action] /= total

    def measure(self, memory: Memory, features: Floats) -> None:
        """Features count as far as the forest has found them useful."""
        distances, usual = self.distances[: memory.span[END]], 1.0
        for importance in memory.importances:
            usual += importance / len(features)
        for i in range(len(distances)):
            distances[i] = 0
        for column in range(len(features)):
            share = (memory.importances[column] + 1) / usual
            counts = share > 0.1 or len(features) <= FEW_COLUMNS
            self.stretches[column] = math.sqrt(share + 0.1) * counts
            stretch, others = self.stretches[column], memory.codes[column]
            code = np.float32(memory.encode(column, features[column]))
            for i in range(len(distances) if counts else 0):
                distances[i] += stretch * (others[i] - code) * (others[i] - code)

    def select(self, memory: Memory) -> int:
        """Fills in the nearest rows whose winner is certain, and returns how many there are."""
        count, limit = 0, math.inf
        for row in range(memory.span[END] - 1, memory.span[FIRST] - 1, -1):
            distance = self.distances[memory.slot(row)]
            if distance < limit and memory.confidences[memory.slot(row)] == 1:
                count = min(count + 1, NEIGHBOURS)
                place = count - 1
                while place > 0 and self.gaps[place - 1] > distance:
                    self.gaps[place] = self.gaps[place - 1]
                    self.nearest[place] = self.nearest[place - 1]
                    place -= 1
                self.gaps[place], self.nearest[place] = distance, memory.slot(row)
                limit = self.gaps[count - 1] if count == NEIGHBOURS else limit
        return count

    def weigh(self, memory: Memory, count: int, decay: float) -> None:
        """Each neighbour's influence. Rows that are close to each other share theirs."""
        for i in range(count):
            for j in range(NEIGHBOURS):
                self.between[i, j] = 0
        for column in range(len(self.stretches)):
            stretch, points, varies = self.stretches[column], self.points, False
            for i in range(count if stretch > 0 else 0):
                points[i] = memory.codes[column, np.uintp(self.nearest[i])]
                varies |= points[i] != points[0]
            for i in range(count if varies else 0):
                row, point = self.between[i], points[i]
                for j in range(len(row)):
                    row[j] += stretch * (points[j] - point) * (points[j] - point)
        for i in range(count):
            self.influences[i], self.similarities[i, i] = math.exp(-decay * self.gaps[i]), 1 + NOISE
            for j in range(i):
                self.similarities[i, j] = math.exp(-decay * self.between[i, j])
        solve(self.similarities, self.influences[:count])

    def tally(self, memory: Memory, count: int, reach: float) -> None:
        rows = range(memory.span[FIRST], memory.span[END] if len(self.wins) > 2 else 0)
        if count < NEIGHBOURS:  # So few successes say nothing of how far is near.
            for row in rows:
                reach = max(reach, self.distances[memory.slot(row)])
        for action in range(len(self.wins)):
            self.wins[action] = self.losses[action] = 0.0
        for row in rows:
            slot = memory.slot(row)
            if self.distances[slot] < reach:
                tallies = self.wins if memory.rewards[slot] > 0 else self.losses
                nearness = math.exp(-TALLY_DECAY * self.distances[slot] / reach)
                tallies[memory.actions[slot]] += nearness

    def learn(self, memory: Memory, noise: float) -> None:
        """The memory is all that it knows."""

    def refit(self, memory: Memory, afresh: bool) -> None:
        """It fits anew for each query."""


@kernel
def solve(matrix: Floats, values: Floats) -> None:
    """Gaussian elimination in place, on the lower triangle of a positive definite matrix."""
    for last in range(len(values) - 1, -1, -1):
        pivots = matrix[last]
        for i in range(last):
            row, ratio = matrix[i], pivots[i] / pivots[last]
            values[i] -= ratio * values[last]
            for j in range(i + 1):
                row[j] -= ratio * pivots[j]
    for i in range(len(values)):
        for j in range(i):
            values[i] -= matrix[i, j] * values[j]
        values[i] /= matrix[i, i]
