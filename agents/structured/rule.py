"""The decision rule: an upper bound whose width is what the knowledge would still be worth."""

import math
from typing import NamedTuple, Self

import numpy as np

from bandit_arena.core.aliases import Floats, Integers
from bandit_arena.core.problem import Problem

from ..engine.compiling import compiled, constant, kernel
from ..engine.growth import Growth
from ..engine.offer import Offer
from ..engine.randomness import Random
from ..engine.rehearsal import among_highest
from ..engine.situation import Situation
from ..engine.state import Scratch, Tallies
from .mixture import Mixture
from .regrowing import regrow

ARM_BOUND, TARGET_BOUND, DESIGN_BOUND = (1.13, 0.0), (0.95, 0.0), (1.19, 0.4)
"""Width and restraint. Targets exclude each other, so a miss explores the others for free. An
untried design is a combination of levels that are tried elsewhere, so it is less urgent."""
OWN_WEIGHT, COMMON_WEIGHT = 0.7, 0.4
"""With many contexts, a try has two bonuses: for its own context, and for what it tells others."""
FEW_VISITS = 300
"""A context with far more of them left explores for itself alone."""
MAX_SCORED_DESIGNS = 64
"""With more designs than this, it searches one factor at a time."""
SETTLING = 30
"""A level that is first offered after so many decisions is a newcomer."""
ARM_CHURN, DESIGN_CHURN = 10.0, 2.0
"""How much sooner than its action's retirement knowledge loses its worth, as better ones come."""


@kernel
def decisions_left(horizon: int, made: int) -> int:
    """Past the horizon, it expects to go on for as long again."""
    return horizon - made if made < horizon else made


@compiled
class HorizonRule(NamedTuple):
    """Takes the action with the highest `mean + width * deviation * sqrt(log(1 + repeats))`.

    `repeats` is visits left x variance x information per reward: how many times over the rest of
    the run could gather what is known of the action. Finite-horizon Gittins indices grow likewise.
    """

    belief: Mixture
    random: Random
    horizon: int
    width: float
    restraint: float
    """Narrows the widest bounds, by dividing the variance by 1 + restraint * variance."""
    decisions: Tallies
    visits: Tallies
    """Decisions per context."""
    unanswered: Tallies
    """Open decisions per cell."""
    footholds: Tallies
    """Per context, where a search may start: the last choice, and the best mean that it has met."""
    action_count: int
    passes: Integers
    """How many actions each pass compares: all at once, or each factor's levels in turn."""
    scores: Scratch
    churn_weight: float
    has_come: Tallies
    """On a masked problem: per level whether it was ever on offer, then how many came late."""

    @classmethod
    def over(
        cls, belief: Mixture, problem: Problem, rng: np.random.Generator, exploration: float
    ) -> Self:
        few = problem.action_count <= MAX_SCORED_DESIGNS
        passes = [problem.action_count] if few else problem.level_counts
        bound = TARGET_BOUND if problem.exclusive else ARM_BOUND
        width, restraint = DESIGN_BOUND if len(problem.level_counts) > 1 else bound
        return cls(
            belief,
            Random.seeded_from(rng),
            problem.horizon,
            exploration * width,
            restraint,
            np.zeros(1, np.int64),
            np.zeros(problem.context_count, np.int64),
            np.zeros(len(belief.cells.last_seen), np.int64),
            rng.integers(problem.action_count, size=(problem.context_count, 2)),
            problem.action_count,
            constant(passes, np.int64),
            np.zeros(max(*passes, MAX_SCORED_DESIGNS)),
            DESIGN_CHURN if len(problem.level_counts) > 1 else ARM_CHURN,
            np.zeros((sum(problem.level_counts) + 1) * problem.masked, np.int64),
        )

    def choose(self, situation: Situation) -> int:
        context = situation.context
        made = self.decisions[0]
        self.decisions[0] += 1
        self.visits[context] += 1
        traffic = self.visits[context] / (made + len(self.visits))
        offer, left = situation.offer, float(decisions_left(self.horizon, made))
        if len(self.has_come):
            left = 1 / (1 / left + self.churn(offer, made))
        visits_left = traffic * left

        self.belief.focus(context)
        at_once = self.compares_at_once(offer)
        action = 0 if at_once else self.foothold(offer, context, visits_left)
        stride, start = self.action_count, 0
        for factor in range(1 if at_once else len(self.passes)):
            size = self.passes[factor]
            stride //= size
            first = action - action // stride % size * stride
            low, high = 0, offer.action_count(self.action_count)
            if not at_once:
                low, high = offer.ranks(factor) if offer.is_partial() else (start, start + size)
            for rank in range(low, high):
                rival = (
                    offer.action(rank) if at_once else first + (offer.level(rank) - start) * stride
                )
                self.scores[rank - low] = self.assess(context, rival, visits_left)[1]
            rank = low + self.random.highest(self.scores[: high - low])
            action = offer.action(rank) if at_once else first + (offer.level(rank) - start) * stride
            start += size
        self.footholds[context, 0] = action
        self.unanswered[self.belief.cells.slot(context, action)] += 1
        return action

    def moved_by_choice(self, situation: Situation) -> list[np.ndarray]:
        return [self.decisions, self.visits, self.unanswered, self.footholds, self.has_come]

    def last_chances(self, situation: Situation) -> Floats | None:
        if not self.compares_at_once(situation.offer):
            return None
        scores, is_offered = (
            np.zeros(self.action_count),
            situation.offer.action_mask(self.action_count),
        )
        scores[is_offered] = self.scores[: is_offered.sum()]
        return among_highest(scores, situation)

    def compares_at_once(self, offer: Offer) -> bool:
        """One pass over the actions on offer if they are few, and otherwise one for each factor."""
        return len(self.passes) == 1 or offer.action_count(self.action_count) <= len(self.scores)

    def learn(self, situation: Situation, action: int, reward: float) -> None:
        slot = self.belief.cells.slot(situation.context, action)
        # Other feedback is history. Its order need not be that of time, so it makes nothing stale.
        is_live = self.unanswered[slot] > 0
        self.belief.turn_tide(self.decisions[0])
        self.belief.learn(situation.context, action, reward, is_live)
        if is_live:
            self.unanswered[slot] -= 1
            self.belief.tick()

    def assess(self, context: int, action: int, visits_left: float) -> tuple[float, float]:
        """An action's mean log odds, and its index."""
        slot = self.belief.cells.slot(context, action)
        mean, variance = self.belief.predict(context, action, slot)
        # A reward tells most at even odds. Optimism takes the log odds a deviation nearer them.
        odds = math.exp(min(math.sqrt(variance) - abs(mean), 0.0))
        information = odds / (1 + odds) ** 2
        # Answers that are on their way will narrow the bound, so a batch moves on to other actions.
        variance /= 1 + self.unanswered[slot] * information * variance
        worth = math.log(1 + visits_left * variance * information)
        bonus = math.sqrt(worth * variance / (1 + self.restraint * variance))
        if self.belief.shared.local.exist():
            common = self.belief.common_variance(context, action)
            common /= 1 + self.unanswered[slot] * information * common
            elsewhere = max(decisions_left(self.horizon, self.decisions[0]) - visits_left, 0.0)
            worth = math.log(1 + elsewhere * common * information)
            mixed = OWN_WEIGHT * bonus + COMMON_WEIGHT * math.sqrt(worth * common)
            bonus += (mixed - bonus) * FEW_VISITS / (FEW_VISITS + visits_left)
        return mean, mean + self.width * bonus

    def churn(self, offer: Offer, made: int) -> float:
        """The share of knowledge that is lost at each decision, judged by how many levels come."""
        count = offer.level_count(0)
        for rank in range(count):
            self.has_come[-1] += made > SETTLING and not self.has_come[offer.level(rank)]
            self.has_come[offer.level(rank)] = 1
        return self.churn_weight * self.has_come[-1] / (count * (made + SETTLING))

    def inherit(self, old: Self, growth: Growth) -> None:
        """Decisions that are still open are answered as history."""
        regrow(self.belief, old.belief, growth)
        self.random.state[:], self.decisions[:] = old.random.state, old.decisions
        self.belief.tide_at[:] = old.decisions[0]
        self.visits[growth.contexts] = old.visits
        self.footholds[growth.contexts] = growth.actions(old.footholds)
        if len(self.has_come) and len(old.has_come):
            self.has_come[np.append(growth.levels, -1)] = old.has_come

    def foothold(self, offer: Offer, context: int, visits_left: float) -> int:
        """Where the search starts. A random design competes too, to get it off local peaks."""
        last = offer.nearest(self.footholds[context, 0])
        best = offer.nearest(self.footholds[context, 1])
        start, top_mean, top_index = last, -math.inf, -math.inf
        for action in (best, last, self.random.any_action(offer, self.action_count)):
            mean, index = self.assess(context, action, visits_left)
            if mean > top_mean:
                self.footholds[context, 1], top_mean = action, mean
            if index > top_index:
                start, top_index = action, index
        return start
