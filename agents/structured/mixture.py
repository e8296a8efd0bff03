"""The belief: a logistic model per prior, each trusted as far as it has predicted the rewards."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from bandit_arena.core.aliases import Floats
from bandit_arena.core.designs import over_designs
from bandit_arena.core.problem import Problem

from ..beliefs.levels import best_by_factor
from ..beliefs.logistic import rates_of
from ..engine.compiling import compiled, constant, entry, kernel
from ..engine.situation import Situation
from ..engine.state import Positive, Tallies
from .cells import Cells
from .effects import terms_of
from .priors import Prior
from .shared import FORGET_EVERY, SharedEffects

LEAST_TRUST, LEAST_DRIFTING_TRUST = 1e-200, 1e-10
"""A model that forgets stays within reach, since the world may change at any time."""
NEGLIGIBLE_TRUST = 0.01
DRIFT_MARGIN, MAX_DRIFT_MARGIN = 0.3, 0.03
MAX_LISTED_ACTIONS = 100_000
TIDES, FIRST_TIDES = 10, 100
"""A tide lasts a tenth of the decisions so far, plus these. So it needs no clock and no horizon."""

_NODES, _MASSES = np.polynomial.hermite_e.hermegauss(12)
_MASSES /= _MASSES.sum()


@compiled
class Mixture(NamedTuple):
    """Bayesian model averaging: trust is multiplied by the chance given to each reward."""

    trust: Positive
    handicaps: Floats
    """The share of its trust that a model loses at every update."""
    shared: SharedEffects
    cells: Cells
    clock: Tallies
    tide_at: Tallies
    """If the last model has a tide, the number of decisions at which it stands. Otherwise empty."""

    @classmethod
    def start(cls, problem: Problem, priors: Sequence[Prior], joint: bool = True) -> Self:
        with_tide = priors[-1].tide > 0
        terms = terms_of(problem, with_tide, joint)
        trust = np.array([prior.trust for prior in priors])
        trust /= trust.sum()
        shared = SharedEffects.start(problem, terms, priors)
        cells = Cells.start(problem, terms, priors)
        # Forgetting means exploring again, which slight drift does not repay. So a model that
        # forgets has to predict better by a margin that grows with what there is to relearn.
        relearning = problem.context_count * sum(problem.level_counts) / problem.horizon
        margin = min(DRIFT_MARGIN * relearning, MAX_DRIFT_MARGIN)
        handicaps = constant([margin if prior.drift else 0.0 for prior in priors])
        clocks = np.zeros(1, np.int64), np.zeros(int(with_tide), np.int64)
        return cls(trust, handicaps, shared, cells, *clocks)

    def learn(self, context: int, action: int, reward: float, is_live: bool) -> None:
        """Assumed density filtering: each model takes the Gaussian nearest to its posterior.

        Feedback that is not live comes from no particular time, and so from no tide.
        """
        shared, cells, now = self.shared, self.cells, self.clock[0]
        count, slot = shared.effects.gather(context, action), cells.slot(context, action)
        cells.record(slot, reward)
        evidence = 0.0
        for model in range(len(self.trust)):
            if is_live and self.has_tide(model):
                shared.effects.positions[count] = len(shared.direction) - 1
                shared.effects.values[count] = 1.0
                count += 1
            shared.catch_up(model, context, self.has_tide(model))
            aimed = shared.aim(model, context, action, count)
            mean, variance, reliance = cells.blend(model, slot, now, aimed[0], aimed[1] + aimed[2])
            chance, precision, total = match_moments(mean, variance, reward)
            precision, total = cells.add(model, slot, now, precision, total)
            slope, curvature = pull(mean, variance, reliance, precision, total)
            shared.shift(model, context, action, aimed, slope, curvature)
            self.trust[model] *= chance * (1 - self.handicaps[model])
            evidence += self.trust[model]
        for model in range(len(self.trust)):
            expects_change = cells.drifts[model] > 0 or self.has_tide(model)
            least = LEAST_DRIFTING_TRUST if expects_change else LEAST_TRUST
            self.trust[model] = max(self.trust[model] / evidence, least)
        cells.last_seen[slot] = now

    def has_tide(self, model: int) -> bool:
        return len(self.tide_at) > 0 and model == len(self.trust) - 1

    def turn_tide(self, decisions: int) -> None:
        """It turns with decisions and not with feedback, so one batch's answers share one tide."""
        if len(self.tide_at) and decisions > self.tide_at[0]:
            kept = ((self.tide_at[0] + FIRST_TIDES) / (decisions + FIRST_TIDES)) ** TIDES
            self.shared.turn_tide(len(self.trust) - 1, kept)
            self.tide_at[0] = decisions

    def tick(self) -> None:
        """Lets one decision's worth of time pass."""
        self.clock[0] += 1
        if self.clock[0] % FORGET_EVERY == 0:
            for model in range(len(self.trust)):
                if self.cells.drifts[model] > 0:
                    self.shared.forget(model)

    def focus(self, context: int) -> None:
        """Must come before `predict`, after any update or change of context."""
        for model in range(len(self.trust)):
            if self.trust[model] > NEGLIGIBLE_TRUST:
                self.shared.focus(model, context)

    def predict(self, context: int, action: int, slot: int) -> tuple[float, float]:
        """Mean and variance of an action's log odds. Models that disagree add to the variance."""
        count = self.shared.effects.gather(context, action)
        total = first = second = 0.0
        for model in range(len(self.trust)):
            trust = self.trust[model]
            if trust > NEGLIGIBLE_TRUST:
                mean, variance = self.shared.predict(model, action, count)
                mean, variance, _ = self.cells.blend(model, slot, self.clock[0], mean, variance)
                total += trust
                first += trust * mean
                second += trust * (variance + mean * mean)
        return first / total, max(second / total - (first / total) ** 2, 0.0)

    def common_variance(self, context: int, action: int) -> float:
        """In the most trusted model."""
        leader = 0
        for model in range(len(self.trust)):
            leader = model if self.trust[model] > self.trust[leader] else leader
        return self.shared.common_variance(leader, self.shared.effects.gather(context, action))

    def moments(self, situation: Situation) -> tuple[Floats, Floats]:
        first = second = np.zeros(1)
        means, deviations = self.log_odds(situation.context)
        at_once = len(self.trust) if means.size <= MAX_LISTED_ACTIONS else 1  # To spare memory.
        for start in range(0, len(self.trust), at_once):
            models = slice(start, start + at_once)
            rates, squares = expected_rates(means[models], deviations[models])
            first, second = (
                first + self.trust[models] @ rates,
                second + self.trust[models] @ squares,
            )
        return first, np.sqrt((second - first**2).clip(min=0))

    def log_odds(self, context: int) -> tuple[Floats, Floats]:
        """Means and standard deviations, shaped models x actions."""
        table = np.empty((2, len(self.trust), math.prod(self.shared.effects.sizes.tolist())))
        self._fill(int(context), table)
        return table[0], np.sqrt(table[1])

    @entry
    def _fill(self, context: int, table: Floats) -> None:
        for model in range(len(self.trust)):
            self.shared.focus(model, context)
        for action in range(table.shape[2]):
            count, slot = (
                self.shared.effects.gather(context, action),
                self.cells.slot(context, action),
            )
            for model in range(len(self.trust)):
                mean, variance = self.shared.predict(model, action, count)
                mean, variance, _ = self.cells.blend(model, slot, self.clock[0], mean, variance)
                table[0, model, action], table[1, model, action] = mean, variance

    def sample(self, situation: Situation, draws: int, rng: np.random.Generator) -> Floats:
        blocks = []
        for model, count in enumerate(rng.multinomial(draws, self.trust / self.trust.sum())):
            means, roots, own_variances = self._posterior(model, situation.context)
            shared = rng.normal(size=(count, len(roots))) @ roots
            blocks.append(rng.normal(means + shared, np.sqrt(own_variances)))
        return rates_of(rng.permutation(np.concatenate(blocks)))

    def tries(self, situation: Situation) -> Floats:
        actions = np.arange(math.prod(self.shared.effects.sizes.tolist()))
        return self.cells.outcomes[self.cells.slot(situation.context, actions)].sum(axis=1)

    def favourite(self, situation: Situation) -> int:
        sizes = self.shared.effects.sizes
        if len(sizes) == 1 or math.prod(sizes.tolist()) <= MAX_LISTED_ACTIONS:
            return int(self.moments(situation)[0].argmax())
        levels = [
            self.shared.by_level(model, situation.context)[0] for model in range(len(self.trust))
        ]
        return best_by_factor(self.trust @ np.array(levels), sizes)

    def _posterior(self, model: int, context: int) -> tuple[Floats, Floats, Floats]:
        """All actions' log odds: means, a root of the shared covariance, and own variances."""
        sizes = self.shared.effects.sizes
        means, roots = (
            over_designs(x, sizes, np.add) for x in self.shared.by_level(model, context)
        )
        slots = self.cells.slot(context, np.arange(len(means)))
        means, reliances = self.cells.blend_all(model, slots, self.clock[0], means)
        return means, roots * reliances, reliances * self.cells.variances[model]


def expected_rates(means: Floats, deviations: Floats) -> tuple[Floats, Floats]:
    """The means of the rates and of their squares, under Gaussian log odds."""
    rates = rates_of(means[..., None] + deviations[..., None] * _NODES)
    return rates @ _MASSES, rates**2 @ _MASSES


@kernel
def pull(
    mean: float, variance: float, reliance: float, precision: float, total: float
) -> tuple[float, float]:
    """The slope and curvature with which a measurement of a cell bears on the shared effects."""
    gain = reliance / (1 + precision * variance)
    return gain * (total - precision * mean), gain * reliance * precision


@kernel
def match_moments(mean: float, variance: float, reward: float) -> tuple[float, float, float]:
    """A reward's chance under Gaussian log odds, and the Gaussian measurement that it is worth.

    That is the measurement that gives the true posterior's mean and variance, as its precision and
    its precision times its value. A reward between 0 and 1 is part success and part failure.
    """
    deviation = math.sqrt(max(variance, 1e-12))
    chance = first = second = 0.0
    for i in range(len(_NODES)):
        log_odds = min(max(mean + deviation * _NODES[i], -30.0), 30.0)
        odds = math.exp(log_odds)
        favour = odds if reward == 1 else 1.0 if reward == 0 else math.exp(reward * log_odds)
        mass = _MASSES[i] * favour / (1 + odds)
        chance += mass
        first += mass * _NODES[i]
        second += mass * _NODES[i] ** 2
    shift = first / chance
    # Far in a tail one node holds all the mass, and the variance would wrongly collapse.
    remaining = min(max(second / chance - shift * shift, 0.1), 1.0)
    precision = (1 / remaining - 1) / deviation**2
    return chance, precision, precision * mean + shift / (remaining * deviation)
