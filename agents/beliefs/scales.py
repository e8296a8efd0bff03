"""Learns the units of features and rewards, so that no agent depends on them."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from bandit_arena.core.aliases import Floats
from bandit_arena.core.problem import Problem

from ..engine import requirements
from ..engine.compiling import compiled, entry, kernel
from ..engine.state import Counts

MANY_FEATURES = 16
FARTHEST = 5.0
"""The most units from the mean that a network is shown."""


@compiled
class Scales(NamedTuple):
    """Each column's running mean and spread (Welford, 1962). With no columns it has no state."""

    anchors: Floats
    """The first values. Measuring from them keeps the digits of a column far from zero."""
    counts: Counts
    means: Floats
    squares: Counts
    lowest: Floats
    highest: Floats

    @classmethod
    def start(cls, columns: int) -> Self:
        return cls(*(np.zeros(columns) for _ in cls._fields))

    def add(self, column: int, value: float) -> float:
        """Returns the value as measured from its anchor."""
        if self.counts[column] == 0:
            self.anchors[column] = value
        offset = value - self.anchors[column]
        gap = offset - self.means[column]
        self.counts[column] += 1
        self.means[column] += gap / self.counts[column]
        self.squares[column] += max(gap * (offset - self.means[column]), 0.0)
        self.lowest[column] = min(self.lowest[column], offset)
        self.highest[column] = max(self.highest[column], offset)
        return offset

    def unit(self, column: int) -> float:
        """Twice the standard deviation, which is 1 for a fair coin, or 0 if nothing has differed.

        The extremes keep a say. Otherwise a rare indicator would be blown up, and an agent that
        had settled on a safe action would see rewards' unit dwindle and never explore again.
        """
        deviation = math.sqrt(self.squares[column] / max(self.counts[column], 1.0))
        return max(2 * deviation, (self.highest[column] - self.lowest[column]) / 4)


@compiled
class RewardScale(NamedTuple):
    """The rewards' origin and unit. One that is not `learned` leaves them as they are."""

    scales: Scales

    @classmethod
    def start(cls, learned: bool) -> Self:
        return cls(Scales.start(int(learned)))

    def is_learned(self) -> bool:
        return len(self.scales.counts) > 0

    def has_seen_any(self) -> bool:
        return self.is_learned() and self.scales.counts[0] > 0

    def add(self, reward: float) -> float:
        return self.scales.add(0, reward) if self.is_learned() else reward

    def anchor(self) -> float:
        return self.scales.anchors[0] if self.is_learned() else 0.0

    def mean(self) -> float:
        """As measured from the anchor."""
        return self.scales.means[0] if self.is_learned() else 0.0

    def unit(self) -> float:
        """While all rewards are equal so are all estimates, and any unit gives the same choices."""
        unit = self.scales.unit(0) if self.is_learned() else 0.0
        return unit if unit > 0 else 1.0


@compiled
class Standardiser(NamedTuple):
    """Gives a network features and rewards near 0. It passes on those that it does not learn."""

    features: Scales
    rewards: RewardScale

    @classmethod
    def start(cls, problem: Problem, scale: bool) -> Self:
        is_unbounded = not requirements.has_bounded_rewards(problem)
        return cls(
            Scales.start(scale * problem.feature_count), RewardScale.start(scale and is_unbounded)
        )

    def learn(self, features: Floats, reward: float) -> None:
        self.rewards.add(reward)
        if len(self.features.counts):
            self._add(features)

    def inputs(self, rows: Floats) -> np.ndarray:
        """For rows x features."""
        if len(self.features.counts):
            rows = np.array(rows, np.float64, order="C")
            self._standardise(rows)
        return rows.astype(np.float32)

    def centres_and_factors(self) -> tuple[Floats, Floats]:
        """`inputs` takes away the first, multiplies by the second, and clips at FARTHEST."""
        scales, columns = self.features, len(self.features.counts)
        units = np.array([scales.unit(column) for column in range(columns)]) * crowding(columns)
        return scales.anchors + scales.means, 1 / np.where(units > 0, units, np.inf)

    def outcomes(self, rewards: Any) -> Any:
        return (rewards - self.rewards.anchor() - self.rewards.mean()) / self.rewards.unit()

    def rewards_of(self, outcomes: Floats) -> Floats:
        return self.rewards.anchor() + self.rewards.mean() + self.rewards.unit() * outcomes

    @entry
    def _add(self, features: Floats) -> None:
        for column, value in enumerate(features):
            self.features.add(column, value)

    @entry
    def _standardise(self, rows: Floats) -> None:
        scales = self.features
        for column in range(rows.shape[1]):
            unit = scales.unit(column) * crowding(rows.shape[1])
            for row in rows:
                offset = row[column] - scales.anchors[column] - scales.means[column]
                row[column] = min(max(offset / unit, -FARTHEST), FARTHEST) if unit > 0 else 0.0


@kernel
def crowding(columns: int) -> float:
    """Widens each of many features' units, so that together they weigh as MANY_FEATURES do."""
    return math.sqrt(max(columns / MANY_FEATURES, 1.0))
