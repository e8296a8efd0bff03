"""A Gaussian posterior over the shared effects, once for each prior."""

import math
from collections.abc import Sequence
from typing import Annotated, NamedTuple, Self

import numpy as np

from bandit_arena.core.aliases import Floats, Integers
from bandit_arena.core.problem import Problem

from ..engine.compiling import compiled, constant
from ..engine.state import NOT_SAVED, Scratch
from .effects import Effects, Term
from .local import LocalEffects
from .priors import Prior

TYPICAL_LOG_ODDS = -1.5
SMALLEST_SHARE = 1e-6
"""Relative to the likeliest action's. It keeps `1 - share` clear of rounding error."""
FORGET_EVERY = 32
HIGHEST_TIDE = 1.5
"""In prior deviations."""
NONE = -1


@compiled
class SharedEffects(NamedTuple):
    """The log odds that effects predict. Every array has the model as its first axis.

    Effects add up to an action's score. In an `exclusive` model the rates are the softmax of the
    scores, linearised at the current means, so a miss on one action is evidence for the others.
    """

    means: Floats
    covariance: Floats
    prior_means: Floats
    prior_variances: Floats
    retention: Floats
    """Each weight's correlation with its own value FORGET_EVERY decisions earlier."""
    used: Integers
    """The model's prior fixes all weights from this position on at zero."""
    exclusive: Integers
    effects: Effects
    local: LocalEffects
    pending: Scratch
    """An exclusive model's last update, whose square is yet to be taken off its covariance. That
    waits for the next `focus`, so that both share one pass over a large matrix."""
    in_focus: Annotated[Integers, NOT_SAVED]
    shares: Scratch
    """The softmax of the scores in the context in focus."""
    field_covariance: Scratch
    """Between each weight and the field: the scores' average, weighted by `shares`."""
    field_variance: Scratch
    direction: Scratch

    @classmethod
    def start(cls, problem: Problem, terms: list[Term], priors: Sequence[Prior]) -> Self:
        kinds = np.repeat([term.kind for term in terms], [term.size for term in terms])
        deviations = np.array([[getattr(prior, kind) for kind in kinds] for prior in priors])
        if problem.context_count == 1 and len(problem.level_counts) > 1:
            # With one context, a level's effect in it and its effect everywhere are one effect.
            in_context = np.outer([prior.level_in_context for prior in priors], kinds == "level")
            deviations = np.hypot(deviations, in_context)
        rivals = problem.exclusive and len(problem.level_counts) == 1 and problem.action_count > 1
        # Too many actions to have a weight each leave the softmax nothing to work with.
        exclusive = [prior.exclusive and rivals and "level" in kinds for prior in priors]
        means = deviations * (kinds == "nearness")
        means[:, 0] = -math.log(problem.action_count - 1) if rivals else TYPICAL_LOG_ODDS
        # If the base rate could drift, a fall in the favourite would be blamed on all actions.
        drift = np.outer([prior.drift for prior in priors], ~np.isin(kinds, ["base", "context"]))
        retention = np.exp(-drift * FORGET_EVERY / problem.horizon / 2)
        shared = sum(term.size for term in terms if not term.is_local)
        own = deviations[:, shared:] ** 2, retention[:, shared:]
        means, deviations = means[:, :shared], deviations[:, :shared]
        return cls(
            means.copy(),
            np.array([np.diag(row**2) for row in deviations]),
            constant(means),
            constant(deviations**2),
            constant(retention[:, :shared]),
            constant([np.flatnonzero(row)[-1] + 1 for row in deviations], np.int64),
            constant(exclusive, np.int64),
            Effects.start(terms, problem.level_counts),
            LocalEffects.start(*own, problem.context_count, shared),
            np.zeros(means.shape),
            np.full(len(priors), NONE),
            np.zeros((len(priors), sum(problem.level_counts))),
            np.zeros(means.shape),
            np.zeros(len(priors)),
            np.zeros(shared),
        )

    def focus(self, model: int, context: int) -> None:
        """Works out what `predict` and `shift` need for every action in this context."""
        if self.local.exist():
            self.local.focus(model, context, self.means[model], self.covariance[model])
        if not self.exclusive[model] or self.in_focus[model] == context:
            return
        self.in_focus[model], pending = context, self.pending[model]
        effects, shares, used = self.effects, self.shares[model], self.used[model]
        top, total = -math.inf, 0.0
        for action in range(len(shares)):
            score = 0.0
            for entry in effects.span(context, action):
                score += effects.entries[entry] * self.means[model, effects.columns[entry]]
            shares[action], top = score, max(top, score)
        for action in range(len(shares)):
            shares[action] = math.exp(shares[action] - top) + SMALLEST_SHARE
            total += shares[action]

        field, with_field = self.direction, self.field_covariance[model]
        for i in range(len(field)):
            field[i] = with_field[i] = 0.0
        for action in range(len(shares)):
            shares[action] /= total
            for entry in effects.span(context, action):
                field[effects.columns[entry]] += shares[action] * effects.entries[entry]
        for i in range(used):
            row, value, taken = self.covariance[model, i], field[i], pending[i]
            for j in range(used):
                row[j] -= taken * pending[j]
                with_field[j] += value * row[j]
        variance = 0.0
        for i in range(used):
            variance, pending[i] = variance + field[i] * with_field[i], 0.0
        self.field_variance[model] = variance

    def predict(self, model: int, action: int, count: int) -> tuple[float, float]:
        """Mean and variance of the log odds of an action whose `count` features are gathered."""
        positions, values = self.effects.positions, self.effects.values
        means, covariance = self.means[model], self.covariance[model]
        if self.local.exist():
            means, covariance = self.local.means[model], self.local.covariance[model]
        mean = variance = 0.0
        for i in range(count):
            row, earlier = covariance[positions[i]], 0.0
            for j in range(i):
                earlier += values[j] * row[positions[j]]
            mean += values[i] * means[positions[i]]
            variance += values[i] * (2 * earlier + values[i] * row[positions[i]])
        if self.exclusive[model]:
            for i in range(count):
                variance -= 2 * values[i] * self.field_covariance[model, positions[i]]
            share = self.shares[model, action]
            mean = math.log(share / (1 - share))
            variance = (variance + self.field_variance[model]) / (1 - share) ** 2
        return mean, max(variance, 0.0)

    def common_variance(self, model: int, count: int) -> float:
        """That of the part of the gathered action's log odds that is the same in all contexts."""
        positions, values, shared = self.effects.positions, self.effects.values, len(self.direction)
        variance = 0.0
        for i in range(count):
            for j in range(count if positions[i] < shared else 0):
                if positions[j] < shared:
                    entry = self.covariance[model, positions[i], positions[j]]
                    variance += values[i] * values[j] * entry
        return max(variance, 0.0)

    def aim(self, model: int, context: int, action: int, count: int) -> tuple[float, float, float]:
        """As `predict`, for `shift` to follow. The variance has two parts: shared and local."""
        positions, values, direction = self.effects.positions, self.effects.values, self.direction
        covariance, used = self.covariance[model], self.used[model]
        if self.local.exist():
            for i in range(count):
                self.local.weights.features[positions[i]] += values[i]
            return self.local.weights.aim(model, context, self.means[model], covariance, direction)
        self.focus(model, context)
        for j in range(used):
            direction[j] = -self.field_covariance[model, j]
        for i in range(count):
            row, value = covariance[positions[i]], values[i]
            for j in range(used):
                direction[j] += value * row[j]
        mean, variance = self.predict(model, action, count)
        return mean, variance, 0.0

    def shift(
        self, model: int, context: int, action: int, aimed: tuple[float, float, float],
        slope: float, curvature: float,
    ) -> None:  # fmt: skip
        """A Kalman step, given the log evidence's derivatives in the predicted mean."""
        self.local.weights.shift(model, context, aimed[0], aimed[1], slope, curvature)
        scale = 1 / (1 - self.shares[model, action]) if self.exclusive[model] else 1.0
        root, self.in_focus[model] = scale * math.sqrt(curvature), NONE
        for j in range(self.used[model]):
            self.means[model, j] += slope * scale * self.direction[j]
            self.pending[model, j] = root * self.direction[j]
        if not self.exclusive[model]:
            self.settle(model)

    def settle(self, model: int) -> None:
        pending, used = self.pending[model], self.used[model]
        for i in range(used):
            row, value = self.covariance[model, i], pending[i]
            for j in range(used if value != 0 else 0):  # Levels that are yet to come cost nothing.
                row[j] -= value * pending[j]
        for i in range(used):
            pending[i] = 0.0

    def settle_all(self) -> None:
        """For Python, before it reads the covariance. No later result changes by a bit."""
        for model in np.flatnonzero(self.pending.any(axis=1)):
            self.covariance[model] -= np.outer(self.pending[model], self.pending[model])
        self.pending[:], self.in_focus[:] = 0, NONE

    def forget(self, model: int) -> None:
        """Moves the posterior towards the prior, as if the weights had wandered."""
        retention, means, prior = self.retention[model], self.means[model], self.prior_means[model]
        self.settle(model)
        self.in_focus[model] = NONE
        if self.local.exist():
            self.local.ages[model] += 1
        for i in range(self.used[model]):
            row, kept = self.covariance[model, i], retention[i]
            means[i] = prior[i] + kept * (means[i] - prior[i])
            for j in range(self.used[model]):
                row[j] *= kept * retention[j]
            row[i] += (1 - kept * kept) * self.prior_variances[model, i]

    def turn_tide(self, model: int, kept: float) -> None:
        """As `forget`, for the last weight alone."""
        covariance, tide = self.covariance[model], len(self.direction) - 1
        # Beyond this, a fall is more likely the favourite's own, which the drifting model explains.
        highest = HIGHEST_TIDE * math.sqrt(self.prior_variances[model, tide])
        self.means[model, tide] = min(max(kept * self.means[model, tide], -highest), highest)
        for i in range(tide + 1):
            covariance[i, tide] *= kept
            covariance[tide, i] *= kept
        covariance[tide, tide] += (1 - kept * kept) * self.prior_variances[model, tide]
        if self.local.exist():
            self.local.ages[model] -= math.log(max(kept, 1e-300))

    def catch_up(self, model: int, context: int, has_tide: bool) -> None:
        """Lets a context's own effects know of the time since its last feedback."""
        passed = self.local.time_passed(model, context) if self.local.exist() else 0.0
        if passed == 0:
            return
        for i in range(len(self.direction) - 1 if has_tide else 0, self.used[model]):
            kept = math.exp(-passed) if has_tide else self.retention[model, i] ** passed
            before = self.covariance[model, i, i]
            added = (1 - kept * kept) * self.prior_variances[model, i]
            if added > 0:  # A step of the Rauch-Tung-Striebel smoother, for this weight alone.
                share = before / (kept * kept * before + added)
                self.local.loosen(
                    model, context, i, self.means[model, i], kept * share, added * share
                )
        if not has_tide:
            self.local.forget(model, context, passed)

    def by_level(self, model: int, context: int) -> tuple[Floats, Floats]:
        """Each level's part of the log odds: its mean, and the rows of its covariance's root."""
        self.settle_all()
        slopes, offsets, own = (part[model] for part in self.local.weights.parts(context))
        rows = self.effects.dense(context, len(self.local.weights.features))
        shared, local = np.split(rows, [len(self.direction)], axis=1)
        shared += local @ slopes
        means = shared @ self.means[model] + local @ offsets
        if self.exclusive[model]:
            shares = np.exp(means - means.max()) + SMALLEST_SHARE
            shares /= shares.sum()
            means = np.log(shares / (1 - shares))
            rows = (rows - shares @ rows) / (1 - shares[:, None])
        basis, triangle = np.linalg.qr(rows)
        covariance = np.block([[self.covariance[model], 0 * slopes.T], [0 * slopes, own]])
        variances, axes = np.linalg.eigh(triangle @ covariance @ triangle.T)
        return means, (basis @ axes * np.sqrt(variances.clip(min=0))).T
