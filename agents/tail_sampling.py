"""Exact Thompson sampling on Beta counts that skips most of the draws.

An action's draw matters only if it beats the best so far. Once that best lies in the action's
upper tail, one uniform number nearly always shows that the draw would have missed the tail. In the
rare other case the draw is made within the tail, by rejection under an envelope of known mass.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from bandit_arena.core.aliases import Floats

from .beliefs.beta import BetaCounts
from .engine.compiling import compiled, kernel
from .engine.growth import AFRESH, Growth, Places
from .engine.offer import Offer
from .engine.randomness import Random
from .engine.situation import Situation
from .engine.state import Counts, Extended

_TAIL_DEVIATIONS = 2.2
_MOST_EVIDENCE = 1e8  # Beyond this, differences of lgamma lose too many digits.
_STALE = -1.0


@compiled
class TailSampling(NamedTuple):
    """Needs priors of at least 1, so that the envelope holds and draws do not tie."""

    belief: BetaCounts
    random: Random
    leaders: Counts
    """Per context, the last winner. It draws first, since it probably sets a high bar."""
    tail_starts: Extended
    tail_masses: Floats

    @classmethod
    def over(cls, belief: BetaCounts, rng: np.random.Generator) -> Self:
        shape = belief.alpha.shape
        starts, masses = np.full(shape, np.inf), np.full(shape, _STALE)
        return cls(belief, Random.seeded_from(rng), np.zeros(shape[0]), starts, masses)

    def choose(self, situation: Situation) -> int:
        row, offer = self.belief.row(situation), situation.offer
        alpha, beta = self.belief.alpha[row], self.belief.beta[row]
        starts, masses = self.tail_starts[row], self.tail_masses[row]
        winner = leader = offer.nearest(max(0, min(int(self.leaders[row]), len(alpha) - 1)))
        best = self.random.beta(alpha[leader], beta[leader])
        rank, count = -1, offer.action_count(len(alpha))
        while True:
            rank, chance = self.next_contender(offer, starts, masses, best, rank + 1, count)
            if rank == count:
                break
            action = offer.action(rank)
            if action == leader:
                continue
            if starts[action] <= best:
                position = 1 - chance / masses[action]
                draw = self.tail_draw(alpha[action], beta[action], starts[action], position, best)
            else:
                draw = self.random.beta(alpha[action], beta[action])
                if masses[action] == _STALE and draw < best:
                    starts[action], masses[action] = _tail(alpha[action], beta[action])
            if draw > best:
                winner, best = action, draw
        self.leaders[row] = winner
        return winner

    def next_contender(
        self, offer: Offer, starts: Floats, masses: Floats, best: float, first: int, count: int
    ) -> tuple[int, float]:
        """The next rank that needs a draw, and the uniform number that put it in its tail."""
        for rank in range(first, count):
            action = np.uintp(offer.action(rank))
            if starts[action] > best:
                return rank, 0.0
            chance = self.random.uniform()
            if chance < masses[action]:
                return rank, chance
        return count, 0.0

    def moved_by_choice(self, situation: Situation) -> list[np.ndarray]:
        row = self.belief.row(situation)
        return [self.leaders, self.tail_starts[row], self.tail_masses[row]]

    def places(self, growth: Growth) -> Places:
        return dict.fromkeys(["leaders", "tail_starts", "tail_masses"], AFRESH)

    def learn(self, situation: Situation, action: int, reward: float) -> None:
        self.belief.learn(situation, action, reward)
        self.tail_starts[self.belief.row(situation), action] = math.inf
        self.tail_masses[self.belief.row(situation), action] = _STALE

    def tail_draw(
        self, alpha: float, beta: float, start: float, position: float, best: float
    ) -> float:
        """The envelope's draw at this quantile, or 0 if it is rejected or cannot win."""
        bend = (alpha - 1) * (1 - start) / start
        log_rest = math.log(position) / (beta - bend)
        draw = 1 - (1 - start) * math.exp(log_rest)
        if draw <= best:
            return 0.0
        log_acceptance = (alpha - 1) * math.log(draw / start) + bend * log_rest
        return draw if self.random.uniform() < math.exp(log_acceptance) else 0.0


@kernel
def _tail(alpha: float, beta: float) -> tuple[float, float]:
    """Where the upper tail starts, and the mass of the envelope over it.

    The log density is concave in log(1 - x), so its tangent there, a power of 1 - x, lies above it.
    """
    total = alpha + beta
    rest = beta / total * math.exp(-_TAIL_DEVIATIONS * math.sqrt(alpha / (beta * total)))
    power = beta - (alpha - 1) * rest / (1 - rest)
    log_scale = math.lgamma(total) - math.lgamma(alpha) - math.lgamma(beta)
    mass = math.exp(log_scale + (alpha - 1) * math.log1p(-rest) + beta * math.log(rest)) / power
    return (1 - rest, mass) if 0 < mass < 1 and total < _MOST_EVIDENCE else (math.inf, 0.0)
