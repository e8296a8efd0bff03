"""Beta posteriors over success rates."""

from typing import Any, NamedTuple, Self

import numpy as np

from bandit_arena.core import checks
from bandit_arena.core.aliases import Floats, Integers
from bandit_arena.core.designs import over_designs
from bandit_arena.core.problem import Problem

from ..engine import requirements
from ..engine.compiling import compiled, constant
from ..engine.growth import Growth, Places
from ..engine.offer import Offer
from ..engine.randomness import Random
from ..engine.situation import Situation
from ..engine.state import Counts, Positive
from .levels import best_by_factor, level_position

Prior = tuple[float, float]
UNIFORM: Prior = (1.0, 1.0)


@compiled
class BetaCounts(NamedTuple):
    """A Beta per context and action or, when factored, per context and level."""

    alpha: Positive
    beta: Positive
    sizes: Integers
    prior_alpha: float
    prior_beta: float
    added_levels: int = 0
    """Their priors stay out of the overall rate, so that adding them changes no estimate."""

    @classmethod
    def start(
        cls, problem: Problem, prior: Any = UNIFORM, pooled: bool = False, factored: bool = False
    ) -> Self:
        if not isinstance(prior, tuple | list | np.ndarray) or len(prior) != 2:
            raise ValueError(f"prior must be a pair (alpha, beta), not {prior!r}")
        alpha, beta = (checks.number("prior", value, 0.01, 1e12) for value in prior)
        sizes = problem.level_counts if factored else (problem.action_count,)
        requirements.require_bounded_rewards(problem)
        shape = (requirements.context_rows(problem, pooled), sum(sizes))
        requirements.require_table(*shape)
        alphas, betas = np.full(shape, alpha), np.full(shape, beta)
        return cls(alphas, betas, constant(sizes, np.int64), alpha, beta)

    def row(self, situation: Situation) -> int:
        return situation.context if len(self.alpha) > 1 else 0

    def learn(self, situation: Situation, action: int, reward: float) -> None:
        for factor in range(len(self.sizes)):
            level = level_position(action, self.sizes, factor)
            self.alpha[self.row(situation), level] += reward
            self.beta[self.row(situation), level] += 1 - reward

    def expect(self, situation: Situation, scores: Floats) -> None:
        alpha, beta = self.alpha[self.row(situation)], self.beta[self.row(situation)]
        for rank in range(situation.offer.column_count(self.sizes, len(scores))):
            level = situation.offer.column(self.sizes, rank)
            scores[level] = alpha[level] / (alpha[level] + beta[level])

    def draw(self, situation: Situation, random: Random, scores: Floats) -> None:
        self.draw_row(self.row(situation), situation.offer, random, scores)

    def draw_row(self, row: int, offer: Offer, random: Random, scores: Floats) -> None:
        alpha, beta = self.alpha[row], self.beta[row]
        for rank in range(offer.column_count(self.sizes, len(scores))):
            level = offer.column(self.sizes, rank)
            scores[level] = random.beta(alpha[level], beta[level])

    def places(self, growth: Growth) -> Places:
        cells = growth.rows(self.alpha), growth.columns(self.sizes)
        return {"alpha": cells, "beta": cells}

    def moments(self, situation: Situation) -> tuple[Floats, Floats]:
        alpha, beta = self.alpha[self.row(situation)], self.beta[self.row(situation)]
        means = self._design_rates(situation, alpha / (alpha + beta))
        relative_variance = beta / alpha / (alpha + beta + 1)
        return means, means * np.sqrt(over_designs(relative_variance, self.sizes, np.add))

    def sample(self, situation: Situation, draws: int, rng: np.random.Generator) -> Floats:
        alpha, beta = self.alpha[self.row(situation)], self.beta[self.row(situation)]
        return self._design_rates(situation, rng.beta(alpha, beta, (draws, len(alpha))))

    def favourite(self, situation: Situation) -> int:
        alpha, beta = self.alpha[self.row(situation)], self.beta[self.row(situation)]
        return best_by_factor(alpha / (alpha + beta), self.sizes)

    def tries(self, situation: Situation) -> Floats:
        row = self.row(situation)
        counts = (self.alpha[row] - self.prior_alpha) + (self.beta[row] - self.prior_beta)
        return over_designs(counts, self.sizes, np.minimum)

    def _design_rates(self, situation: Situation, level_rates: Floats) -> Floats:
        """Each level's rate already holds the overall rate once, so only one copy is kept."""
        alpha, beta = self.alpha[self.row(situation)].sum(), self.beta[self.row(situation)].sum()
        alpha -= self.added_levels * self.prior_alpha
        beta -= self.added_levels * self.prior_beta
        repeats = (alpha / (alpha + beta)) ** (len(self.sizes) - 1)
        return np.minimum(over_designs(level_rates, self.sizes, np.multiply) / repeats, 1)


@compiled
class DiscountedCounts(NamedTuple):
    """Beta counts that fade towards the prior with each piece of feedback (Raj and Kalyani, 2017).

    A context's row is aged only when it is used, so a step costs no more with many contexts. On a
    masked problem, so is each action.
    """

    counts: BetaCounts
    discount: float
    now: Counts
    aged_until: Counts
    each_aged_until: Counts

    @classmethod
    def start(cls, counts: BetaCounts, discount: float, masked: bool) -> Self:
        rows, actions = counts.alpha.shape
        return cls(
            counts, discount, np.zeros(1), np.zeros(rows), np.zeros((rows, actions * masked))
        )

    def age_row(self, row: int) -> None:
        kept = self.discount ** (self.now[0] - self.aged_until[row])
        self.aged_until[row] = self.now[0]
        for action in range(self.counts.alpha.shape[1]):
            self.fade(row, action, kept)

    def age_one(self, row: int, action: int) -> None:
        self.fade(row, action, self.discount ** (self.now[0] - self.each_aged_until[row, action]))
        self.each_aged_until[row, action] = self.now[0]

    def fade(self, row: int, action: int, kept: float) -> None:
        counts = self.counts
        alpha, beta = counts.alpha[row], counts.beta[row]
        alpha[action] = counts.prior_alpha + kept * (alpha[action] - counts.prior_alpha)
        beta[action] = counts.prior_beta + kept * (beta[action] - counts.prior_beta)

    def learn(self, situation: Situation, action: int, reward: float) -> None:
        self.now[0] += 1
        if self.each_aged_until.size:
            self.age_one(self.counts.row(situation), action)
        else:
            self.age_row(self.counts.row(situation))
        self.counts.learn(situation, action, reward)

    def draw(self, situation: Situation, random: Random, scores: Floats) -> None:
        if self.each_aged_until.size:
            for rank in range(situation.offer.action_count(len(scores))):
                self.age_one(self.counts.row(situation), situation.offer.action(rank))
        else:
            self.age_row(self.counts.row(situation))
        self.counts.draw(situation, random, scores)

    def moved_by_ageing(self, situation: Situation) -> list[np.ndarray]:
        row, counts = self.counts.row(situation), self.counts
        return [counts.alpha[row], counts.beta[row], self.aged_until, self.each_aged_until[row]]

    def inherit(self, old: Self, growth: Growth) -> None:
        growth.carry(self.counts, old._aged(slice(None)))
        self.now[:] = self.aged_until[:] = self.each_aged_until[:] = old.now[0]

    def moments(self, situation: Situation) -> tuple[Floats, Floats]:
        return self._aged([self.counts.row(situation)]).moments(situation)

    def sample(self, situation: Situation, draws: int, rng: np.random.Generator) -> Floats:
        return self._aged([self.counts.row(situation)]).sample(situation, draws, rng)

    def favourite(self, situation: Situation) -> int:
        return self._aged([self.counts.row(situation)]).favourite(situation)

    def tries(self, situation: Situation) -> Floats:
        return self._aged([self.counts.row(situation)]).tries(situation)

    def _aged(self, rows: Any) -> BetaCounts:
        counts = self.counts
        until = self.each_aged_until if self.each_aged_until.size else self.aged_until[:, None]
        kept = self.discount ** (self.now[0] - until[rows])
        return counts._replace(
            alpha=counts.prior_alpha + kept * (counts.alpha[rows] - counts.prior_alpha),
            beta=counts.prior_beta + kept * (counts.beta[rows] - counts.prior_beta),
        )
