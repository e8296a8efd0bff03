"""The effects that belong to one context, once for each prior, where contexts are many."""

from typing import NamedTuple, Self

import numpy as np

from bandit_arena.core.aliases import Floats

from ..beliefs.local_weights import LocalWeights
from ..engine.compiling import compiled, constant
from ..engine.state import Counts, Scratch


@compiled
class LocalEffects(NamedTuple):
    """Every array has the model as its first axis. Without such effects, all are empty.

    Time would tie contexts together, so each ages alone and only when it gets feedback.
    """

    weights: LocalWeights
    prior_variances: Floats
    retention: Floats
    ages: Counts
    """How often a model has forgotten or, if it has a tide, the log of how far that has faded."""
    aged_until: Counts
    """Each context's age when it was last brought up to date."""
    means: Scratch
    """Of the shared weights, and then of those of the context in focus."""
    covariance: Scratch

    @classmethod
    def start(cls, variances: Floats, retention: Floats, contexts: int, shared: int) -> Self:
        models, count = len(variances) * bool(variances.size), variances.shape[1]
        return cls(
            LocalWeights.start(variances, contexts, shared),
            constant(variances),
            constant(retention),
            np.zeros(models),
            np.zeros((models, contexts)),
            np.zeros((models, shared + count)),
            np.zeros((models, shared + count, shared + count)),
        )

    def exist(self) -> bool:
        return len(self.ages) > 0

    def focus(self, model: int, context: int, means: Floats, covariance: Floats) -> None:
        """Joins this context's weights to the shared ones."""
        table, joint, shared = (
            self.weights.table[model, context],
            self.covariance[model],
            len(means),
        )
        for i in range(shared):
            self.means[model, i] = means[i]
            for j in range(shared):
                joint[i, j] = covariance[i, j]
        # Their covariance with the shared weights comes first, since that with each other needs it.
        for stage in range(2):
            first, end = (shared, len(joint)) if stage else (0, shared)
            for i in range(len(table)):
                own, row, mean = table[i], joint[shared + i, first:end], table[i, shared]
                for j in range(len(row)):
                    row[j] = own[shared + 1 + j] if stage else 0.0
                for k in range(shared):
                    other, slope = joint[k, first:end], own[k]
                    mean += slope * means[k]
                    for j in range(len(row) if slope != 0 else 0):
                        row[j] += slope * other[j]
                self.means[model, shared + i] = mean
                for j in range(0 if stage else shared):
                    joint[j, shared + i] = row[j]

    def time_passed(self, model: int, context: int) -> float:
        """Since this was last asked of the context."""
        passed = self.ages[model] - self.aged_until[model, context]
        self.aged_until[model, context] = self.ages[model]
        return max(passed, 0.0)

    def loosen(
        self, model: int, context: int, weight: int, mean: float, kept: float, variance: float
    ) -> None:
        """A shared weight has wandered, and what the context has learned rests on its old value.

        The old one has `kept` of the present one's departure from `mean`, and this variance.
        """
        table = self.weights.table[model, context]
        shared = len(self.means[model]) - len(table)
        for i in range(len(table)):
            table[i, shared] += (1 - kept) * table[i, weight] * mean
            for j in range(len(table)):
                table[i, shared + 1 + j] += variance * table[i, weight] * table[j, weight]
        for i in range(len(table)):
            table[i, weight] *= kept

    def forget(self, model: int, context: int, passed: float) -> None:
        """Moves a context's weights towards the prior, as if they had wandered."""
        table, kept = self.weights.table[model, context], self.weights.folded
        shared = len(kept) - 1 - len(table)
        for j in range(len(kept)):
            kept[j] = self.retention[model, j - shared - 1] ** passed if j > shared else 1.0
        for i in range(len(table)):
            row, own = table[i], kept[shared + 1 + i]
            for j in range(len(row)):
                row[j] *= own * kept[j]
            row[shared + 1 + i] += (1 - own * own) * self.prior_variances[model, i]
