"""A Gaussian posterior over the weights of a linear or logistic model."""

import math
from typing import NamedTuple, Self

import numpy as np

from bandit_arena.core import checks
from bandit_arena.core.aliases import Floats, Integers
from bandit_arena.core.problem import Problem

from ..engine import requirements
from ..engine.compiling import compiled, constant
from ..engine.growth import Growth
from ..engine.offer import Offer
from ..engine.randomness import Random
from ..engine.requirements import LARGEST_OPTION
from ..engine.situation import Situation
from ..engine.state import Scratch, state_of
from . import linear_reading
from .features import Features
from .levels import level_position
from .linear_growth import grow
from .linear_prior import FixedPrior, MovingPrior
from .local_weights import MOST_CELLS, LocalWeights
from .logistic import rate_at_mode


@compiled
class LinearModel(NamedTuple):
    """An action's score is linear in the context's features crossed with a one-hot per factor.

    Plain arms share no weights, so each is an independent group with one level. Designs form one
    group that holds every level. Weights lie level by level within a group. With many contexts,
    each level's weight for one of them is a local one.
    """

    weights: Floats
    covariance: Floats
    """In units of `deviation` squared: for ridge regression, the inverse of the Gram matrix."""
    local: LocalWeights
    features: Features
    prior: FixedPrior | MovingPrior
    sizes: Integers
    deviation: float
    logistic: bool
    level_means: Scratch
    level_covariance: Scratch
    direction: Scratch

    @classmethod
    def start(
        cls, problem: Problem, ridge: float, deviation: float, scale: bool, logistic: bool = False
    ) -> Self:
        scale = checks.flag("scale", scale)
        ridge = checks.number("ridge", ridge, 1e-6, LARGEST_OPTION)
        features, sizes = Features.start(problem, scale), problem.level_counts
        groups, levels = (sizes[0], 1) if len(sizes) == 1 else (1, sum(sizes))
        # On features a stated range is no guide: pay-offs from -35 to 5 mostly differ by 5.
        has_range = bool(problem.context_count) and requirements.has_bounded_rewards(problem)
        size = levels * len(features.values)
        requirements.require_table(groups, size, size)
        count = levels * bool(features.local_value)
        shape = groups, problem.context_count, count, size + 1 + count
        requirements.require_table(*shape, limit=MOST_CELLS)
        prior: FixedPrior | MovingPrior = FixedPrior(ridge)
        if scale and not has_range:
            prior = MovingPrior.start(ridge, problem.feature_count, size, len(sizes), logistic)
        return cls(
            np.zeros((groups, size)),
            np.tile(np.eye(size) / ridge, (groups, 1, 1)),
            LocalWeights.start(np.full((groups, count), 1 / ridge), problem.context_count, size),
            features,
            prior,
            constant(sizes, np.int64),
            deviation,
            logistic,
            np.zeros(groups * levels),
            np.zeros((groups * levels, levels)),
            np.zeros(size),
        )

    def forget(self) -> None:
        for array in state_of(self).values():
            array[...] = 0
        self.covariance[...] = np.eye(len(self.direction)) / self.prior.ridge

    def learn(self, situation: Situation, action: int, reward: float) -> float:
        """A rank-one update: exact for ridge regression, Laplace's approximation if logistic.

        Returns the squared error over its predicted variance, which estimates the noise's variance.
        """
        width = len(self.features.values)
        reward = self.prior.follow(self.weights, self.covariance, width, situation.features, reward)
        count = self.features.gather(situation, self.prior)
        group = action if len(self.sizes) == 1 else 0
        weights, covariance, direction = self.weights[group], self.covariance[group], self.direction
        for factor in range(len(self.sizes)):
            self.add_features(level_position(action, self.sizes, factor) - group, count)
        mean, shared, own = self.local.aim(group, situation.context, weights, covariance, direction)
        variance = shared + own

        step, curvature = (reward - mean) / (1 + variance), 1.0
        if self.logistic:
            rate = rate_at_mode(mean, variance, reward)
            step, curvature = reward - rate, rate * (1 - rate)
        shrink = math.sqrt(curvature / (1 + curvature * variance))
        self.local.shift(group, situation.context, mean, shared, step, shrink * shrink)
        for j in range(len(direction)):
            weights[j] += step * direction[j]
            direction[j] *= shrink
        for i in range(len(direction)):
            row, value = covariance[i], direction[i]
            for j in range(len(direction) if value != 0 else 0):
                row[j] -= value * direction[j]
        return step * (reward - mean)

    def add_features(self, level: int, count: int) -> None:
        """Hands the gathered features to `local`, as those of this level in its group."""
        features, start = self.local.features, level * len(self.features.values)
        for i in range(count):
            features[np.uintp(start + self.features.positions[i])] = self.features.values[i]
        if self.features.local_value:
            features[len(self.direction) + level] = self.features.local_value

    def project(self, situation: Situation) -> None:
        """Fills in each level's mean score, and its covariance with its group's earlier levels."""
        count, width = self.expect(situation, self.level_means), len(self.features.values)
        positions, values, offer = self.features.positions, self.features.values, situation.offer
        for rank in range(offer.level_count(len(self.level_means))):
            level = offer.level(rank)
            group = level if len(self.sizes) == 1 else 0
            covariance = self.covariance[group]
            if self.features.local_value and len(self.sizes) == 1:
                self.level_covariance[level, 0] = self.arm_variance(level, situation.context)
                continue
            # `aim` works in an order that vectorises, which pays where many features are not zero.
            if self.features.local_value or (len(self.sizes) == 1 and count == width > 16):
                self.project_by_aiming(situation, rank, group, count)
                continue
            for earlier in range(rank if len(self.sizes) == 1 else 0, rank + 1):
                own, other, total = level - group, offer.level(earlier) - group, 0.0
                for i in range(count):
                    row, inner = covariance[np.uintp(own * width + positions[i])], 0.0
                    for j in range(count):
                        inner += values[j] * row[np.uintp(other * width + positions[j])]
                    total += values[i] * inner
                self.level_covariance[level, other] = total

    def expect(self, situation: Situation, scores: Floats) -> int:
        """Fills in each level's mean score, and returns how many features it gathered."""
        count, width = self.features.gather(situation, self.prior), len(self.features.values)
        positions, values, offer = self.features.positions, self.features.values, situation.offer
        for rank in range(offer.level_count(len(self.level_means))):
            level, mean = offer.level(rank), 0.0
            group = level if len(self.sizes) == 1 else 0
            weights, start = self.weights[np.uintp(group)], (level - group) * width
            for i in range(count):
                mean += values[i] * weights[np.uintp(start + positions[i])]
            if self.features.local_value:
                own = group, situation.context, level - group
                shift = self.local.along(*own, weights) + self.local.table[own][len(weights)]
                mean += self.features.local_value * shift
            scores[level] = mean
        return count

    def arm_variance(self, arm: int, context: int) -> float:
        """With one local weight and at most three shared ones, `aim` would take thrice as long."""
        own, covariance = self.local.table[arm, context, 0], self.covariance[arm]
        features, value = self.features.by_context[context], self.features.local_value
        total = value * value * own[len(own) - 1]
        for i in range(len(features)):
            for j in range(len(features)):
                along = (features[i] + value * own[i]) * (features[j] + value * own[j])
                total += along * covariance[i, j]
        return total

    def project_by_aiming(self, situation: Situation, rank: int, group: int, count: int) -> None:
        local, features, direction, offer = (
            self.local,
            self.features,
            self.direction,
            situation.offer,
        )
        level, context, width = offer.level(rank), situation.context, len(features.values)
        self.add_features(level - group, count)
        found = local.aim(group, context, self.weights[group], self.covariance[group], direction)
        self.level_covariance[level, level - group] = found[1] + found[2]
        for earlier in range(rank if len(self.sizes) > 1 else 0):
            other = offer.level(earlier)
            total = (
                local.along(0, context, other, direction) + local.folded[len(direction) + 1 + other]
            )
            total *= features.local_value
            for i in range(count):
                total += features.values[i] * direction[other * width + features.positions[i]]
            self.level_covariance[level, other] = total

    def draw(self, situation: Situation, random: Random, scores: Floats) -> None:
        self.project(situation)
        root, normals = self.level_covariance, self.direction
        deviation = self.deviation * self.prior.reward_unit()
        offer = situation.offer
        for rank in range(offer.level_count(len(scores))):
            level, shift = offer.level(rank), 0.0
            first, group = (rank, level) if len(self.sizes) == 1 else (0, 0)
            row, normals[level - group] = root[level], random.normal()
            for earlier in range(first, rank + 1):  # Cholesky's factor, in place, a row at a time.
                other = offer.level(earlier) - group
                above, entry = root[group + other], row[other]
                for k in range(first, earlier):
                    entry -= row[offer.level(k)] * above[offer.level(k)]
                row[other] = (
                    math.sqrt(max(entry, 1e-18)) if earlier == rank else entry / above[other]
                )
                shift += row[other] * normals[other]
            scores[level] = self.level_means[level] + deviation * shift

    def bound(self, situation: Situation, width: float, scores: Floats) -> None:
        """Each action's mean plus `width` times its deviation in `covariance`'s units."""
        self.project(situation)
        width *= self.prior.reward_unit()
        offer = situation.offer
        if len(self.sizes) == 1:
            for rank in range(offer.level_count(len(scores))):
                arm = offer.level(rank)
                variance = max(self.level_covariance[arm, 0], 0.0)
                scores[arm] = self.level_means[arm] + width * math.sqrt(variance)
        else:
            self.bound_designs(offer, width, scores)

    def bound_designs(self, offer: Offer, width: float, scores: Floats) -> None:
        # `direction` is free here, and holds the current design's levels as on an odometer.
        chosen, last = self.direction, len(self.sizes) - 1
        last_start = len(self.level_means) - self.sizes[last]
        low, high = offer.ranks(last) if offer.is_partial() else (last_start, len(self.level_means))
        for rank in range(0, offer.action_count(len(scores)), high - low):
            first = offer.action(rank) - (offer.level(low) - last_start)
            mean = variance = 0.0
            for factor in range(last):
                level = level_position(first, self.sizes, factor)
                chosen[factor] = level
                mean += self.level_means[level]
                variance += self.variance_added(level, factor)
            for own in range(low, high):
                offset = offer.level(own) - last_start
                total = max(variance + self.variance_added(last_start + offset, last), 0.0)
                level_mean = self.level_means[last_start + offset]
                scores[first + offset] = mean + level_mean + width * math.sqrt(total)

    def variance_added(self, level: int, factor: int) -> float:
        added = self.level_covariance[level, level]
        for earlier in range(factor):
            added += 2 * self.level_covariance[level, np.uintp(self.direction[earlier])]
        return added

    def inherit(self, old: Self, growth: Growth) -> None:
        grow(self, old, growth)

    def moments(self, situation: Situation) -> tuple[Floats, Floats]:
        return linear_reading.moments(self, situation)

    def sample(self, situation: Situation, draws: int, rng: np.random.Generator) -> Floats:
        return linear_reading.sample(self, situation, draws, rng)

    def favourite(self, situation: Situation) -> int:
        return linear_reading.favourite(self, situation)

    def tries(self, situation: Situation) -> Floats:
        return linear_reading.tries(self, situation)
