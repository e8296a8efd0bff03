"""Moves a linear model's prior as the units become clear, with no need for the old rows.

The prior acts as imagined observations: each slope is 0 per unit of its feature, and the score at
the features' mean is the rewards' mean. A rank-one update trades one of those for another exactly.
"""

from typing import NamedTuple, Self

import numpy as np

from bandit_arena.core.aliases import Floats

from ..engine.compiling import compiled, kernel
from ..engine.state import Counts, Scratch
from .scales import Scales, crowding

LEEWAY = 1.4
"""A unit may be this far off, and the rows may grow by this factor, before the prior moves."""


@compiled
class FixedPrior(NamedTuple):
    """Takes features and rewards as they are."""

    ridge: float

    def scaled(self, column: int, value: float) -> float:
        return value

    def reward_anchor(self) -> float:
        return 0.0

    def reward_unit(self) -> float:
        return 1.0

    def follow(
        self, weights: Floats, covariance: Floats, width: int, features: Floats, reward: float
    ) -> float:
        return reward


@compiled
class MovingPrior(NamedTuple):
    """For weights that come in runs of `width`: a constant's, and then one per feature."""

    ridge: float
    are_rates: bool
    """Whether rewards are taken as they are, for a logistic model."""
    pools: bool
    """Whether it learns how alike the arms are on average, and draws them together as far."""
    scales: Scales
    """Those of the features, and lastly the rewards'."""
    multipliers: Counts
    """They follow `scales` in steps. 0 is for a feature that has never varied."""
    centre: Floats
    """The scaled features at which the prior speaks of the score."""
    origin: Floats
    """The score that it expects there per factor, and its precision beyond `ridge`."""
    next_move: Counts
    factors: int
    column: Scratch
    new_centre: Scratch

    @classmethod
    def start(cls, ridge: float, features: int, size: int, factors: int, are_rates: bool) -> Self:
        scales = Scales.start(features + 1)
        multipliers, centre = np.zeros((2, features))
        state = multipliers, centre, np.zeros(2), np.zeros(1)
        return cls(
            ridge, are_rates, False, scales, *state, factors, np.zeros(size), np.zeros(features)
        )

    def scaled(self, column: int, value: float) -> float:
        """Measured from the first row and not from the mean, so that indicators stay sparse."""
        return (value - self.scales.anchors[column]) * self.multipliers[column]

    def reward_anchor(self) -> float:
        return self.scales.anchors[-1]

    def reward_unit(self) -> float:
        """While all rewards are equal so are all estimates, and any unit gives the same choices."""
        return self.scales.unit(len(self.centre)) or 1.0

    def follow(
        self, weights: Floats, covariance: Floats, width: int, features: Floats, reward: float
    ) -> float:
        """Takes note of a row, and returns its reward as the model is to learn it."""
        scales, multipliers, crowded = self.scales, self.multipliers, crowding(len(features))
        for column in range(len(features)):
            scales.add(column, features[column])
            unit = scales.unit(column) * crowded
            ratio = unit * multipliers[column]
            if unit > 0 and not 1 / LEEWAY <= ratio <= LEEWAY:
                multipliers[column] = 1 / unit
                if ratio > 0:
                    self.centre[column] /= ratio
                    for group in range(len(weights)):
                        for slope in range(1 + column, len(self.column), width):
                            posterior = weights[group], covariance[group], self.column
                            stretch(*posterior, slope, ratio, self.ridge)
        offset = scales.add(len(features), 0.0 if self.are_rates else reward)
        if scales.counts[-1] > self.next_move[0]:
            self.next_move[0] = LEEWAY * scales.counts[-1]
            self.move_centre(weights, covariance, width)
        return reward if self.are_rates else offset

    def move_centre(self, weights: Floats, covariance: Floats, width: int) -> None:
        """The new observation goes in before the old one leaves, so that the prior stays proper."""
        score, firmness, arms = self.scales.means[-1] / self.factors, 0.0, len(weights)
        first = second = doubt = 0.0
        for column in range(len(self.centre)):
            self.new_centre[column] = self.scales.means[column] * self.multipliers[column]
        for stage in range(3):  # Look at the arms, add the new, retract the old.
            point, expected, precision = self.new_centre, score, self.ridge + firmness
            if stage == 2:
                point, expected = self.centre, self.origin[0]
                precision = -self.ridge - self.origin[1]
            for group in range(arms):
                for start in range(0, len(self.column), width):
                    mean, variance = self.survey(weights[group], covariance[group], start, point)
                    gain = precision / (1 + precision * variance)
                    if stage:
                        condition(
                            weights[group], covariance[group], self.column, expected - mean, gain
                        )
                    first, second, doubt = first + mean, second + mean**2, doubt + variance
            if stage == 0 and self.pools and arms > 2:
                # A step of MacKay's (1992) evidence updates, kept from running ahead of the rows.
                score, measured = first / arms, arms - doubt * (self.ridge + self.origin[1])
                spread = (second - first * score) / (self.reward_unit() / 2) ** 2
                wanted = measured / max(spread, 1e-12) - self.ridge
                firmness = min(max(wanted, 0.0), 10 * self.scales.counts[-1] / arms)
        for column in range(len(self.centre)):
            self.centre[column] = self.new_centre[column]
        self.origin[0], self.origin[1] = score, firmness

    def survey(
        self, weights: Floats, covariance: Floats, start: int, point: Floats
    ) -> tuple[float, float]:
        """A level's mean score and its variance, at these scaled features. Fills `column`."""
        column, mean, variance = self.column, weights[start], 0.0
        for j in range(len(column)):
            column[j] = covariance[start, j]
        for i in range(len(point)):
            row, value = covariance[start + 1 + i], point[i]
            mean += value * weights[start + 1 + i]
            for j in range(len(column)):
                column[j] += value * row[j]
        for i in range(len(point)):
            variance += point[i] * column[start + 1 + i]
        return mean, variance + column[start]


@kernel
def stretch(
    weights: Floats, covariance: Floats, column: Floats, slope: int, ratio: float, ridge: float
) -> None:
    """The unit of this slope's feature has grown by `ratio`. `column` is working space."""
    added = ridge * (ratio * ratio - 1)
    remaining = 1 / (1 + added * covariance[slope, slope])
    for i in range(len(column)):
        column[i] = covariance[slope, i]
    weight = weights[slope]
    condition(weights, covariance, column, -weight, added * remaining)
    # Written out, since the subtraction above leaves only rounding here when the ratio is large.
    for i in range(len(column)):
        covariance[i, slope] = covariance[slope, i] = column[i] * remaining * ratio
    covariance[slope, slope] *= ratio
    weights[slope] = weight * remaining * ratio


@kernel
def condition(
    weights: Floats, covariance: Floats, column: Floats, error: float, gain: float
) -> None:
    """A rank-one update, where `column` is each weight's covariance with what was observed."""
    for i in range(len(column)):
        row, value = covariance[i], column[i]
        weights[i] += gain * error * value
        for j in range(len(column) if value != 0 else 0):
            row[j] -= gain * (value * column[j])  # In this order the matrix stays symmetric.
