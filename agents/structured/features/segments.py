"""Segments that a few thresholds carve out, with a Gaussian posterior over each one's tastes.

It suits noisy rewards, and is the one model that knows how far each target is.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from bandit_arena.core.aliases import Floats, Integers
from bandit_arena.core.geometry import distances_km
from bandit_arena.core.problem import Problem

from ...beliefs.levels import level_position
from ...beliefs.linear_prior import condition
from ...beliefs.places import distance_km
from ...engine.compiling import compiled, constant, entry
from ...engine.state import Positive, Scratch, require_indices
from ..mixture import match_moments
from .memory import END, FIRST, IndexScratch, Memory, Query
from .network import softmax
from .segment_search import LEVEL_DEVIATION, Splits

MOST_WEIGHTS, MOST_SPLITS, MOST_LEVELS = 256, 64, 500
"""An update costs the square of the number of weights."""
BASE_DEVIATION, FIRST_LEVEL_DEVIATION, SHIFT_DEVIATION = 1.5, 0.6, 0.2
NEARNESS_DEVIATION, REACH_DEVIATION = 1.5, 0.8


@compiled
class Segments(NamedTuple):
    """Each split adds an effect per level, and one for all levels, with the sign of its side.

    With a map the weights start with each target's gain from nearness, and the gain that all share.
    """

    splits: Splits
    weights: Floats
    covariance: Floats
    noise: Positive
    targets: Floats
    """Their latitudes and longitudes. There are none without a map."""
    farthest: Floats
    distance_unit: Positive
    nearness: Scratch
    scores: Scratch
    """For each level, and lastly for all of them."""
    shares: Scratch
    positions: IndexScratch
    values: Scratch
    direction: Scratch

    @classmethod
    def start(cls, problem: Problem) -> Self:
        """With too many levels it does not apply, and has room for none."""
        levels = sum(problem.level_counts) * (sum(problem.level_counts) <= MOST_LEVELS)
        has_map = levels and problem.observes_places
        targets = constant(problem.action_coordinates if has_map else np.zeros((0, 2)))
        mapped = len(targets) + bool(has_map)
        splits = max(1, min(MOST_SPLITS, (MOST_WEIGHTS - mapped) // (levels + 1)))
        size = mapped + splits * (levels + 1)
        return cls(
            Splits.start(splits),
            np.zeros(size),
            np.eye(size),
            np.ones(1),
            targets,
            np.zeros(1),
            np.ones(1),
            np.zeros(len(targets)),
            np.zeros(levels + 1),
            np.zeros(levels),
            np.zeros(size, np.int64),
            np.zeros(size),
            np.zeros(size),
        )

    def applies(self, memory: Memory) -> bool:
        """Among many classes it would have room for too few splits to earn its time."""
        are_classes = memory.one_succeeds[0] and len(self.shares) > 2 and not len(self.targets)
        return len(self.shares) > 0 and not are_classes

    def check(self, memory: Memory) -> None:
        require_indices("parents", self.splits.parents, len(self.splits.parents))
        require_indices("used", self.splits.used - 1, len(self.splits.parents))
        require_indices("columns", self.splits.columns, len(memory.centres))

    def mapped(self) -> int:
        return len(self.targets) + (len(self.targets) > 0)

    def look(self, memory: Memory, features: Floats) -> None:
        width, mapped = len(self.scores), self.mapped()
        for level in range(width):
            self.scores[level] = 0.0
        for target in range(len(self.targets)):
            distance = distance_km(
                features[0], features[1], self.targets[target, 0], self.targets[target, 1]
            )
            self.nearness[target] = (self.farthest[0] - distance) / self.distance_unit[0]
            gain = self.weights[target] + self.weights[mapped - 1]
            self.scores[target] = gain * self.nearness[target]
        self.splits.place(features)
        for split in range(self.splits.used[0]):
            sign, weights = self.splits.signs[split], self.weights[mapped + split * width :]
            for level in range(width if sign != 0 else 0):
                self.scores[level] += sign * weights[level]
        if memory.one_succeeds[0]:
            for level in range(width - 1):
                self.shares[level] = self.scores[level]
            softmax(self.shares)

    def gather(self, memory: Memory, action: int) -> tuple[float, int]:
        """An action's score, and the number of `positions` and `values` that give its gradient.

        Where one action always succeeds, the score is its log odds against the rest.
        """
        overall, mapped, sizes = len(self.shares), self.mapped(), memory.sizes
        are_rivals, score, count, nearer, rest = memory.one_succeeds[0], 0.0, 0, 0.0, 0.0
        for level in range(overall if are_rivals else 0):
            rest += self.shares[level] * (level != action)
        for part in range(overall if are_rivals else len(sizes) + 1):
            level, slope = overall, 1.0
            if are_rivals:
                level, slope = part, 1.0 if part == action else -self.shares[part] / rest
            elif part < len(sizes):
                level = level_position(action, sizes, part)
            score += self.scores[level]
            if abs(slope) < 0.02:
                continue
            if level < len(self.targets):
                self.positions[count], self.values[count] = level, slope * self.nearness[level]
                nearer, count = nearer + self.values[count], count + 1
            for split in range(self.splits.used[0]):
                if self.splits.signs[split] != 0:
                    self.positions[count] = mapped + split * (overall + 1) + level
                    self.values[count], count = slope * self.splits.signs[split], count + 1
        if mapped:
            self.positions[count], self.values[count], count = mapped - 1, nearer, count + 1
        return math.log(self.shares[action] / rest) if are_rivals else score, count

    @entry
    def predict(self, memory: Memory, query: Query, means: Floats, variances: Floats) -> None:
        if query.is_new:
            self.look(memory, query.features)
        for each, action in enumerate(query.actions):
            (score, count), variance = self.gather(memory, action), 0.0
            for i in range(count):
                row, inner = self.covariance[np.uintp(self.positions[i])], 0.0
                for j in range(i + 1):
                    inner += (1 + (j < i)) * self.values[j] * row[np.uintp(self.positions[j])]
                variance += self.values[i] * inner
            variance = max(variance, 0.0)
            if memory.are_rates[0]:
                # The rise from one deviation more, which keeps a rare success from looking sure.
                rise = 1 / (1 + math.exp(-score - math.sqrt(variance))) - 1 / (1 + math.exp(-score))
                score = 1 / (1 + math.exp(-score / math.sqrt(1 + variance * math.pi / 8)))
                variance = rise * rise
            means[0, each], variances[0, each] = score, variance

    def learn(self, memory: Memory, noise: float) -> None:
        self.replay(memory, memory.span[END] - 1)

    @entry
    def replay(self, memory: Memory, first: int) -> None:
        direction = self.direction[: self.mapped() + self.splits.used[0] * len(self.scores)]
        for row in range(first, memory.span[END]):
            slot = memory.slot(row)
            self.look(memory, memory.features[slot])
            (score, count), variance = self.gather(memory, memory.actions[slot]), 0.0
            for j in range(len(direction)):
                direction[j] = 0.0
            for i in range(count):
                entries, value = self.covariance[np.uintp(self.positions[i])], self.values[i]
                for j in range(len(direction)):
                    direction[j] += value * entries[j]
            for i in range(count):
                variance += self.values[i] * direction[np.uintp(self.positions[i])]
            measured, precision = memory.outcome(slot), 1 / self.noise[0]
            if memory.are_rates[0]:
                _, precision, total = match_moments(score, variance, measured)
                measured = total / precision
            gain = precision / (1 + precision * max(variance, 0.0))
            condition(self.weights, self.covariance, direction, measured - score, gain)

    def refit(self, memory: Memory, afresh: bool) -> None:
        """Finds the splits anew, and learns every remembered row again."""
        slots = memory.slots()
        scores, self.splits.used[0] = np.zeros(len(slots)), 1
        if len(self.targets):
            if not afresh:
                self.score_by_map(memory, slots, scores)
            distances = distances_km(memory.features[slots], self.targets)
            self.farthest[0] = distances.max()
            self.distance_unit[0] = max(distances.std(), distances.max() / 10, 1e-12)
        self.noise[0] = self.splits.find(memory, scores)
        self.forget(memory)
        self.replay(memory, memory.span[FIRST])

    @entry
    def score_by_map(self, memory: Memory, slots: Integers, scores: Floats) -> None:
        for i, slot in enumerate(slots):
            self.look(memory, memory.features[slot])
            scores[i] = self.gather(memory, memory.actions[slot])[0]

    def forget(self, memory: Memory) -> None:
        """Back to the prior. Its deviations are in log odds, or in half the rewards' deviation."""
        unit, targets = 1.0 if memory.are_rates[0] else 0.5, len(self.targets)
        usual = np.append(np.full(len(self.shares), LEVEL_DEVIATION), SHIFT_DEVIATION)
        deviations = np.maximum(unit * usual, self.splits.effects[:, None])
        # Arms that have nothing else to go on differ by more than a design's levels do.
        levels = FIRST_LEVEL_DEVIATION * (1 if len(memory.sizes) > 1 or targets else 2)
        deviations[0], deviations[0, -1] = unit * levels, unit * BASE_DEVIATION
        if memory.one_succeeds[0] and len(self.shares) == 2:  # Only their difference matters.
            deviations *= (0, math.sqrt(2), 0)
        on_map = unit * np.array([REACH_DEVIATION] * targets + [NEARNESS_DEVIATION] * (targets > 0))
        self.covariance[:] = np.diag(np.append(on_map, deviations) ** 2)
        self.weights[:] = 0
        self.weights[targets : len(on_map)] = on_map[targets:]
