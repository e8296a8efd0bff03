"""Weights that belong to one context each, so that a decision pays for its own context alone.

Given the shared weights, contexts are independent. So each keeps a Gaussian over its own weights
whose mean is linear in the shared ones, and that is the exact posterior.
"""

from typing import NamedTuple, Self

import numpy as np

from bandit_arena.core.aliases import Floats

from ..engine.compiling import compiled
from ..engine.state import Scratch

MOST_JOINT_CONTEXTS = 8
"""So few cost little among the shared weights."""
MOST_CELLS = 50_000_000


@compiled
class LocalWeights(NamedTuple):
    """Groups are independent models. Without local weights it only serves to `aim`."""

    table: Floats
    """Per group, context and local weight: its slope on each shared weight, its mean where those
    are 0, and its covariance with each local weight."""
    features: Scratch
    """Those to `aim` at, shared and then local. They are 0 between uses."""
    folded: Scratch
    """The features that were last aimed at, in the form of a row of the table."""

    @classmethod
    def start(cls, variances: Floats, contexts: int, shared: int) -> Self:
        """`variances` are the prior's, shaped groups x local weights."""
        groups, count = variances.shape
        table, own = np.zeros((groups, contexts, count, shared + 1 + count)), np.arange(count)
        table[:, :, own, shared + 1 + own] = variances[:, None]
        return cls(table, np.zeros(shared + count), np.zeros(shared + 1 + count))

    def size(self) -> int:
        return self.table.shape[2]

    def aim(
        self, group: int, context: int, means: Floats, covariance: Floats, direction: Floats
    ) -> tuple[float, float, float]:
        """The score's mean, and its variance from the shared weights and from the local ones.

        It fills `direction` with the score's covariance with each shared weight.
        """
        features, folded, shared = self.features, self.folded, len(means)
        for j in range(shared):
            folded[j], features[j], direction[j] = features[j], 0.0, 0.0
        for j in range(shared, len(folded)):
            folded[j] = 0.0
        for i in range(self.size()):
            row, value = self.table[group, context, i], features[shared + i]
            for j in range(len(folded) if value != 0 else 0):
                folded[j] += value * row[j]
        mean, variance, own = folded[shared], 0.0, 0.0
        for i in range(self.size()):
            own += features[shared + i] * folded[shared + 1 + i]
            features[shared + i] = 0.0
        for i in range(shared):
            row, value = covariance[i], folded[i]
            mean += value * means[i]
            for j in range(shared if value != 0 else 0):
                direction[j] += value * row[j]
        for i in range(shared):
            variance += folded[i] * direction[i]
        return mean, max(variance, 0.0), max(own, 0.0)

    def shift(
        self, group: int, context: int, mean: float, variance: float, slope: float, curvature: float
    ) -> None:
        """A Kalman step after `aim`, given its first two results and the evidence's derivatives."""
        folded, shared = self.folded, len(self.features) - self.size()
        for i in range(self.size()):
            row = self.table[group, context, i]
            gain = folded[shared + 1 + i] / max(1 - curvature * variance, 1e-300)
            for j in range(len(folded) if gain != 0 else 0):
                row[j] -= gain * curvature * folded[j]
            row[shared] += gain * (slope + curvature * mean)

    def along(self, group: int, context: int, weight: int, vector: Floats) -> float:
        """A local weight's slopes times a vector over the shared weights."""
        row, total = self.table[group, context, weight], 0.0
        for j in range(len(vector)):
            total += row[j] * vector[j]
        return total

    def parts(self, context: int) -> tuple[Floats, Floats, Floats]:
        """For Python alone: each group's slopes, offsets and covariance."""
        rows, shared = self.table[:, context], len(self.features) - self.size()
        return rows[..., :shared], rows[..., shared], rows[..., shared + 1 :]
