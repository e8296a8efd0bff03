"""Plain sample averages, for rewards of any size."""

import math
from typing import NamedTuple, Self

import numpy as np

from bandit_arena.core import checks
from bandit_arena.core.aliases import Floats, Integers
from bandit_arena.core.designs import over_designs
from bandit_arena.core.problem import Problem

from ..engine import requirements
from ..engine.compiling import compiled, constant
from ..engine.growth import Growth, Places
from ..engine.randomness import Random
from ..engine.situation import Situation
from ..engine.state import Counts, Positive
from .levels import best_by_factor, level_position
from .scales import RewardScale


@compiled
class Averages(NamedTuple):
    """A count and a total per context and action, and one variance pooled over all of them.

    An action that was never tried scores infinitely well, so that each is tried once.
    """

    counts: Counts
    totals: Floats
    sizes: Integers
    squared_errors: Counts
    degrees_of_freedom: Positive
    rewards: RewardScale

    @classmethod
    def start(
        cls, problem: Problem, pooled: bool = False, factored: bool = False, scale: bool = True
    ) -> Self:
        sizes = problem.level_counts if factored else (problem.action_count,)
        shape = (requirements.context_rows(problem, pooled), sum(sizes))
        requirements.require_table(*shape)
        # One imagined observation keeps the variance positive while all rewards are equal.
        # Without a range to take it from, `variance` takes it from the rewards.
        learns = checks.flag("scale", scale) and not requirements.has_bounded_rewards(problem)
        guess = np.array([0.0 if learns else requirements.largest_deviation(problem) ** 2])
        tables = np.zeros(shape), np.zeros(shape), constant(sizes, np.int64)
        return cls(*tables, guess, np.ones(1), RewardScale.start(learns))

    @classmethod
    def for_any(cls, problem: Problem) -> Self:
        """As detailed as the problem allows, for agents that only report their averages."""
        fits = requirements.fits_in_table(max(1, problem.context_count), problem.action_count)
        return cls.start(problem, pooled=not problem.context_count, factored=not fits)

    def row(self, situation: Situation) -> int:
        return situation.context if len(self.counts) > 1 else 0

    def learn(self, situation: Situation, action: int, reward: float) -> None:
        self.rewards.add(reward)
        counts, totals = self.counts[self.row(situation)], self.totals[self.row(situation)]
        for factor in range(len(self.sizes)):
            level = level_position(action, self.sizes, factor)
            if counts[level] > 0:
                error = reward - totals[level] / counts[level]
                self.squared_errors[0] += error * error * counts[level] / (counts[level] + 1)
                self.degrees_of_freedom[0] += 1
            counts[level] += 1
            totals[level] += reward

    def variance(self) -> float:
        guess = (self.rewards.unit() / 2) ** 2 if self.rewards.has_seen_any() else 0.0
        return (guess + self.squared_errors[0] or 1.0) / self.degrees_of_freedom[0]

    def expect(self, situation: Situation, scores: Floats) -> None:
        counts, totals = self.counts[self.row(situation)], self.totals[self.row(situation)]
        for rank in range(situation.offer.action_count(len(scores))):
            action = situation.offer.action(rank)
            scores[action] = totals[action] / counts[action] if counts[action] > 0 else math.inf

    def draw(self, situation: Situation, random: Random, scores: Floats) -> None:
        self.expect(situation, scores)
        counts, variance = self.counts[self.row(situation)], self.variance()
        for rank in range(situation.offer.action_count(len(scores))):
            action = situation.offer.action(rank)
            scores[action] += math.sqrt(variance / max(counts[action], 1.0)) * random.normal()

    def bound(self, situation: Situation, width: float, scores: Floats) -> None:
        """Hoeffding's upper confidence bound."""
        self.expect(situation, scores)
        counts, offer, seen = self.counts[self.row(situation)], situation.offer, 0
        for rank in range(offer.action_count(len(scores))):
            seen += int(counts[offer.action(rank)])
        confidence = 2 * math.log(max(seen, 1))
        for rank in range(offer.action_count(len(scores))):
            action = offer.action(rank)
            scores[action] += width * math.sqrt(confidence / max(counts[action], 1.0))

    def places(self, growth: Growth) -> Places:
        cells = growth.rows(self.counts), growth.columns(self.sizes)
        return {"counts": cells, "totals": cells}

    def moments(self, situation: Situation) -> tuple[Floats, Floats]:
        counts, totals = self.counts[self.row(situation)], self.totals[self.row(situation)]
        overall = totals.sum() / max(counts.sum(), 1)
        means = np.where(counts > 0, totals / np.maximum(counts, 1), overall)
        return means, np.sqrt(self.variance() / np.maximum(counts, 1))

    def sample(self, situation: Situation, draws: int, rng: np.random.Generator) -> Floats:
        means, deviations = self.moments(situation)
        return rng.normal(means, deviations, (draws, len(means)))

    def favourite(self, situation: Situation) -> int:
        tried = self.counts[self.row(situation)] > 0
        means = np.where(tried, self.moments(situation)[0], -np.inf)
        return best_by_factor(means, self.sizes)

    def tries(self, situation: Situation) -> Floats:
        return over_designs(self.counts[self.row(situation)].copy(), self.sizes, np.minimum)
