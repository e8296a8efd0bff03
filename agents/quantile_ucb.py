"""Optimism with bounds that take a root search to compute, and so are computed only when needed."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from bandit_arena.core import checks
from bandit_arena.core.aliases import Floats
from bandit_arena.core.problem import Problem

from .beliefs.beta import UNIFORM, BetaCounts, Prior
from .beliefs.beta_quantile import IS_AVAILABLE, beta_quantile
from .engine.compiled_agent import CompiledAgent
from .engine.compiling import compiled
from .engine.growth import Growth, Places
from .engine.randomness import Random
from .engine.rehearsal import among_highest
from .engine.requirements import LARGEST_OPTION
from .engine.situation import Situation
from .engine.state import Positive, Scratch
from .protocol import NotApplicable

_MEMO_SLOTS = 509


@compiled
class PosteriorQuantile(NamedTuple):
    exploration: float

    def at(self, alpha: float, beta: float, time: float) -> float:
        return beta_quantile(alpha, beta, 1 - time**-self.exploration)


@compiled
class KullbackLeiblerBound(NamedTuple):
    exploration: float

    def at(self, alpha: float, beta: float, time: float) -> float:
        """The largest q with n * KL(average, q) <= ln(time). The counts include a uniform prior."""
        tries = alpha + beta - 2
        if tries < 0.5:
            return 2.0
        rate, allowance = (alpha - 1) / tries, self.exploration * math.log(time) / tries
        if rate >= 1 or allowance == 0:
            return rate
        # Both starts lie above the root, from where Newton's method descends without overshoot.
        pinsker = rate + math.sqrt(allowance / 2)
        allowance -= rate * math.log(max(rate, 1e-300)) + (1 - rate) * math.log1p(-rate)
        q = min(pinsker, -math.expm1(-allowance / (1 - rate)), 1 - 1e-15)
        for _ in range(50):
            excess = -rate * math.log(q) - (1 - rate) * math.log1p(-q) - allowance
            change = excess * q * (1 - q) / (q - rate)
            if not change > 1e-10 * (1 - q):
                break
            q -= change
        return q


@compiled
class LazyOptimism(NamedTuple):
    """Takes the highest bound without computing most of them.

    While an action rests its bound only grows, so its value a little later is a ceiling until
    then. Only actions whose ceiling reaches the best exact bound need an exact one of their own.
    """

    belief: BetaCounts
    bound: Any
    random: Random
    time: Positive
    ceilings_until: Scratch
    ceilings: Scratch
    memo: Scratch
    """Recent (alpha, beta, time, bound), since among many actions most have the same counts."""
    scores: Scratch

    @classmethod
    def over(cls, belief: BetaCounts, bound: Any, rng: np.random.Generator) -> Self:
        contexts, actions = belief.alpha.shape
        time, until, ceilings = np.ones(contexts), np.zeros(contexts), np.zeros((contexts, actions))
        memo, scores = np.zeros((_MEMO_SLOTS, 4)), np.zeros(actions)
        return cls(belief, bound, Random.seeded_from(rng), time, until, ceilings, memo, scores)

    def choose(self, situation: Situation) -> int:
        row = self.belief.row(situation)
        ceilings, now = self.ceilings[row], self.time[row]
        if now > self.ceilings_until[row]:
            self.ceilings_until[row] = now + now // 32
            for action in range(len(ceilings)):
                ceilings[action] = self.bound_of(row, action, self.ceilings_until[row])
        offer = situation.offer
        promising = offer.action(0)
        for rank in range(offer.action_count(len(ceilings))):
            action = offer.action(rank)
            promising = action if ceilings[action] > ceilings[promising] else promising
        best = self.bound_of(row, promising, now)
        for rank in range(offer.action_count(len(ceilings))):
            action = offer.action(rank)
            self.scores[action] = -math.inf
            if action == promising or ceilings[action] >= best:
                self.scores[action] = self.bound_of(row, action, now)
                best = max(best, self.scores[action])
                if self.scores[action] < best and ceilings[action] == math.inf:
                    ceilings[action] = self.bound_of(row, action, self.ceilings_until[row])
        return self.random.highest_on(offer, self.scores)

    def last_chances(self, situation: Situation) -> Floats:
        return among_highest(self.scores, situation)

    def places(self, growth: Growth) -> Places:
        return {"time": (growth.rows(self.time),)}

    def learn(self, situation: Situation, action: int, reward: float) -> None:
        self.belief.learn(situation, action, reward)
        self.time[self.belief.row(situation)] += 1
        self.ceilings[self.belief.row(situation), action] = math.inf

    def bound_of(self, row: int, action: int, time: float) -> float:
        alpha, beta = self.belief.alpha[row, action], self.belief.beta[row, action]
        entry = self.memo[np.uintp(alpha * 23 + beta + time * 131) % np.uintp(_MEMO_SLOTS)]
        if entry[0] != alpha or entry[1] != beta or entry[2] != time:
            entry[0], entry[1], entry[2] = alpha, beta, time
            entry[3] = self.bound.at(alpha, beta, time)
        return entry[3]


class KLUCBAgent(CompiledAgent):
    """The highest rate within `exploration` * ln(t) / n of an average, in KL divergence.

    Garivier and Cappé, 2011.
    """

    takes_rates = True

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        *,
        exploration: float = 1.0,
        pooled: bool = False,
    ) -> None:
        bound = KullbackLeiblerBound(checks.number("exploration", exploration, 0, LARGEST_OPTION))
        belief = BetaCounts.start(problem, UNIFORM, pooled)
        super().__init__(problem, LazyOptimism.over(belief, bound, rng))


class BayesUCBAgent(CompiledAgent):
    """The highest 1 - 1 / t**`exploration` quantile of a Beta per context and action.

    Kaufmann, Cappé and Garivier, 2012.
    """

    takes_rates = True

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        *,
        exploration: float = 1.0,
        prior: Prior = UNIFORM,
        pooled: bool = False,
    ) -> None:
        if not IS_AVAILABLE:
            raise NotApplicable("this release of SciPy has moved its compiled Beta quantile")
        bound = PosteriorQuantile(checks.number("exploration", exploration, 0, LARGEST_OPTION))
        belief = BetaCounts.start(problem, prior, pooled)
        super().__init__(problem, LazyOptimism.over(belief, bound, rng))
