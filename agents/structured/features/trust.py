"""How far to trust each forecast."""

import math
from typing import NamedTuple, Self

import numpy as np

from bandit_arena.core.aliases import Floats

from ...engine.compiling import compiled, entry
from ...engine.state import Counts
from .memory import Memory

PRIOR_PULL = 4.0
"""The prior's precision for a weight."""
LEADER_MARGIN, SIMPLEST_MARGIN = 0.25, 1.0
"""The standard errors by which a forecast must help before it takes weight from the leader, and
from the first and simplest forecast while that leads."""


@compiled
class Trust(NamedTuple):
    """The blend of forecasts that has had the least squared error, each made before its reward."""

    weights: Counts
    prior: Counts
    """The weights before any evidence. A forecast that is not made has none."""
    errors: Floats
    """Sums of the products of two forecasts' errors. They fade, as models improve with rows."""
    evidence: Counts
    """The number of terms in those sums."""
    noise: Counts
    """The blend's mean squared error."""

    @classmethod
    def start(cls, count: int) -> Self:
        return cls(
            np.zeros(count), np.zeros(count), np.zeros((count, count)), np.zeros(1), np.zeros(1)
        )

    def restart(self, memory: Memory, prior: Floats) -> None:
        self.weights[:] = self.prior[:] = prior / prior.sum()
        self.errors[:] = self.evidence[:] = 0
        self.noise[0] = memory.ignorance()

    def dismiss(self, forecast: int) -> None:
        self.prior[forecast] = self.weights[forecast] = 0
        self.weights[:] /= self.weights.sum()

    @entry
    def blend(self, are_rates: bool, means: Floats, variances: Floats) -> None:
        """Fills the last row of each table from the others."""
        for i in range(means.shape[1]):
            mean = variance = 0.0
            for model, weight in enumerate(self.weights):
                if are_rates:
                    means[model, i] = min(max(means[model, i], 0.0), 1.0)
                mean += weight * means[model, i]
                variance += weight * variances[model, i]
            means[-1, i], variances[-1, i] = mean, variance

    @entry
    def learn(self, memory: Memory, means: Floats, taken: int, outcome: float) -> None:
        """`means` is forecasts x actions, and `taken` the column that the outcome belongs to."""
        weights, errors, leader = self.weights, self.errors, 0
        kept, total = 1 - 1 / (memory.kept() / 2 + 30), memory.ignorance()
        self.evidence[0] = kept * self.evidence[0] + 1
        for i in range(len(weights)):
            leader = i if weights[i] > weights[leader] else leader
            for j in range(len(weights)):
                product = (outcome - means[i, taken]) * (outcome - means[j, taken])
                errors[i, j] = kept * errors[i, j] + product
                total += weights[i] * weights[j] * errors[i, j]
        self.noise[0] = max(total, 1e-12) / (self.evidence[0] + 1)
        margin = LEADER_MARGIN if leader or memory.one_succeeds[0] else SIMPLEST_MARGIN
        for i in range(len(weights)):
            for j in range(i):
                if self.prior[i] > 0 and self.prior[j] > 0:
                    self.trade(i, j, margin * (int(j == leader) - int(i == leader)))

    def trade(self, i: int, j: int, handicap: float) -> None:
        """Moves weight from `j` to `i`, or back, as far as that lowers the error."""
        weights, errors, pull = self.weights, self.errors, PRIOR_PULL * self.noise[0]
        curvature = max(errors[i, i] + errors[j, j] - 2 * errors[i, j], 0.0) + 2 * pull
        slope = pull * (weights[i] - self.prior[i] - weights[j] + self.prior[j])
        slope += handicap * math.sqrt(curvature * self.noise[0])
        for other in range(len(weights)):
            slope += (errors[i, other] - errors[j, other]) * weights[other]
        step = min(max(-slope / curvature, -weights[i]), weights[j])
        weights[i] += step
        weights[j] -= step
