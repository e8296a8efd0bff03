"""What is peculiar to one action in one context, beyond the effects that it shares."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from bandit_arena.core.aliases import Floats, Integers
from bandit_arena.core.problem import Problem

from ..engine.compiling import compiled, constant
from ..engine.state import Counts, Tallies
from .effects import Term
from .priors import Prior

MAX_SLOTS = 1_048_573
"""Beyond this many, cells share slots. It is prime so that similar designs do not."""
FEWEST_OUTCOMES = 3
TOLERATED_DEVIATIONS = 1.5


@compiled
class Cells(NamedTuple):
    """A cell's log odds are the shared effects' plus a Gaussian departure of its own.

    The departures need no place in the covariance matrix. Each cell keeps a Gaussian summary of
    its own feedback, and given that and the effects it is independent of every other cell.
    """

    precisions: Counts
    """Per slot and model, the summary's precision."""
    totals: Floats
    """Per slot and model, the summary's precision times its mean."""
    offsets: Floats
    """Per slot and model, the departure's prior mean: 0 until the agent is extended."""
    outcomes: Counts
    """Per slot, its failures and successes."""
    last_seen: Tallies
    variances: Floats
    """Per model, the departure's prior variance."""
    drifts: Floats
    """Per model, the share of its knowledge that goes stale with each decision."""
    stride: int

    @classmethod
    def start(cls, problem: Problem, terms: list[Term], priors: Sequence[Prior]) -> Self:
        slots = min(problem.context_count * problem.action_count, MAX_SLOTS)
        kinds = {term.kind for term in terms}
        variances = np.array([prior.cell**2 for prior in priors])
        # A cell takes over the variance of the effects that have no weights.
        if "level" not in kinds:
            variances += [prior.level**2 for prior in priors]
        if problem.context_count > 1 and not kinds & {"level_in_context", "nearness"}:
            variances += [prior.level_in_context**2 for prior in priors]
        variances *= [not prior.tide for prior in priors]
        return cls(
            np.zeros((slots, len(priors))),
            np.zeros((slots, len(priors))),
            np.zeros((slots, len(priors))),
            np.zeros((slots, 2)),
            np.zeros(slots, np.int64),
            constant(variances),
            constant([prior.drift / problem.horizon for prior in priors]),
            problem.action_count % slots,
        )

    def slot(self, context: Any, action: Any) -> Any:
        return (context * self.stride + action) % len(self.last_seen)

    def summary(self, model: int, slot: int, now: int) -> tuple[float, float]:
        """The precision and total, less what has gone stale since the cell was last seen."""
        precision, total = self.precisions[slot, model], self.totals[slot, model]
        if self.drifts[model] == 0 or precision == 0:
            return precision, total
        fresh = math.exp(-self.drifts[model] * (now - self.last_seen[slot]))
        kept = fresh / (1 + (1 - fresh) * precision * self.variances[model])
        return kept * precision, kept * total

    def blend(
        self, model: int, slot: int, now: int, mean: float, variance: float
    ) -> tuple[float, float, float]:
        """A cell's mean and variance given the effects', and how much it relies on those."""
        precision, total = self.summary(model, slot, now)
        own, mean = self.variances[model], mean + self.offsets[slot, model]
        reliance = 1 / (1 + precision * own)
        return reliance * (mean + own * total), reliance * (reliance * variance + own), reliance

    def record(self, slot: int, reward: float) -> None:
        self.outcomes[slot, 0] += 1 - reward
        self.outcomes[slot, 1] += reward

    def add(
        self, model: int, slot: int, now: int, precision: float, total: float
    ) -> tuple[float, float]:
        """Adds a measurement to the summary, and returns by how much the summary changed.

        Summing measurements goes astray if feedback is sorted, such as all misses and then all
        clicks. The counts do not depend on order, so a summary that is far from them is reset.
        """
        old_precision, old_total = self.summary(model, slot, now)
        precision, total = old_precision + precision, old_total + total
        failures, successes = self.outcomes[slot, 0], self.outcomes[slot, 1]
        remembers_all = self.drifts[model] == 0 or now == 0
        if remembers_all and min(failures, successes) >= FEWEST_OUTCOMES:
            counted_precision = failures * successes / (failures + successes)
            counted_mean = math.log(successes / failures)
            error = abs(total - precision * counted_mean) * math.sqrt(counted_precision)
            if error > TOLERATED_DEVIATIONS * precision:
                precision = max(precision, counted_precision)
                total = precision * counted_mean
        self.precisions[slot, model], self.totals[slot, model] = precision, total
        return precision - old_precision, total - old_total

    def blend_all(
        self, model: int, slots: Integers, now: int, means: Floats
    ) -> tuple[Floats, Floats]:
        """The means and reliances of `blend`, for many cells at once."""
        own, precisions = self.variances[model], self.precisions[slots, model]
        fresh = np.exp(-self.drifts[model] * (now - self.last_seen[slots]))
        kept = fresh / (1 + (1 - fresh) * precisions * own)
        reliances = 1 / (1 + kept * precisions * own)
        means = means + self.offsets[slots, model]
        return reliances * (means + own * kept * self.totals[slots, model]), reliances
