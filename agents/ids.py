"""Information-directed sampling, in its variance form (Russo and Van Roy, 2018)."""

import math
from typing import Annotated, NamedTuple, Self

import numpy as np

from bandit_arena.core import checks
from bandit_arena.core.aliases import Floats, Integers
from bandit_arena.core.problem import Problem

from .beliefs.beta import UNIFORM, BetaCounts, Prior
from .engine import requirements
from .engine.compiled_agent import CompiledAgent
from .engine.compiling import compiled
from .engine.growth import Growth
from .engine.randomness import Random
from .engine.requirements import LARGEST_OPTION
from .engine.situation import Situation
from .engine.state import NOT_SAVED, Counts, Scratch, State


@compiled
class InformationDirected(NamedTuple):
    """Keeps a set of plausible worlds per context, and redraws only what feedback has changed."""

    belief: BetaCounts
    random: Random
    worlds: Counts
    """Contexts x worlds x actions."""
    winners: Annotated[Integers, NOT_SAVED]
    """The best action in each world."""
    wins: Scratch
    regrets: Scratch
    gains: Scratch
    sums: Scratch
    on_offer: Scratch
    """On a masked problem, room for the worlds' rates of the actions on offer."""

    def choose(self, situation: Situation) -> int:
        row = self.belief.row(situation)
        # Without fresh worlds, an action that happened to win in none could never come back.
        fresh = self.random.below(self.worlds.shape[1])
        self.belief.draw(situation, self.random, self.worlds[row, fresh])
        worlds, winners, offer = self.worlds[row], self.winners[row], situation.offer
        count, stale = offer.action_count(worlds.shape[1]), range(fresh, fresh + 1)
        if len(self.on_offer):
            every, stale = worlds, range(len(worlds))
            worlds = self.on_offer[: len(every) * count].reshape((len(every), count))
            for rank in range(count):
                action = offer.action(rank)
                for world in stale:
                    worlds[world, rank] = every[world, action]
        for world in stale:
            winners[world] = self.random.highest(worlds[world])
        self.weigh(worlds, winners)
        return offer.action(self.best_mixture(count))

    def moved_by_choice(self, situation: Situation) -> list[np.ndarray]:
        row = self.belief.row(situation)
        return [self.worlds[row], self.winners[row]]

    def learn(self, situation: Situation, action: int, reward: float) -> None:
        self.belief.learn(situation, action, reward)
        row = self.belief.row(situation)
        alpha, beta = self.belief.alpha[row, action], self.belief.beta[row, action]
        worlds, winners = self.worlds[row], self.winners[row]
        for world in range(len(worlds)):
            top, rate = worlds[world, winners[world]], self.random.beta(alpha, beta)
            worlds[world, action] = rate
            if len(self.on_offer):  # Each decision finds the winners among its own offer.
                continue
            if rate > top:
                winners[world] = action
            elif winners[world] == action:
                winners[world] = self.random.highest(worlds[world])

    def inherit(self, old: Self, growth: Growth) -> None:
        growth.carry(self.belief, old.belief)
        rng = np.random.default_rng(self.random.state)
        self.worlds[:] = rng.beta(
            self.belief.alpha[:, None], self.belief.beta[:, None], self.worlds.shape
        )
        self.winners[:] = self.worlds.argmax(axis=2)

    def weigh(self, worlds: Floats, winners: Integers) -> None:
        """Each action's expected regret, and how much its rate says about which action is best."""
        count, actions = worlds.shape
        means, gains, sums = self.regrets, self.gains, self.sums
        for action in range(actions):
            means[action] = gains[action] = self.wins[action] = 0.0
        for winner in winners:
            self.wins[winner] += 1
        expected_best = 0.0
        for winner in range(actions):
            if self.wins[winner] == 0:
                continue
            for action in range(actions):
                sums[action] = 0.0
            for world in range(count):
                if winners[world] == winner:
                    for action in range(actions):
                        sums[action] += worlds[world, action]
            expected_best += sums[winner] / count
            per_world, per_win = 1 / count, 1 / (count * self.wins[winner])
            for action in range(actions):
                means[action] += sums[action] * per_world
                gains[action] += sums[action] * sums[action] * per_win
        for action in range(actions):
            gains[action] = max(gains[action] - means[action] ** 2, 0.0)
            self.regrets[action] = max(expected_best - means[action], 0.0)

    def best_mixture(self, actions: int) -> int:
        """Minimises regret squared over gain, by walking the convex hull of (gain, regret)."""
        regrets, gains = self.regrets[:actions], self.gains
        current = 0
        for action in range(len(regrets)):
            current = action if regrets[action] < regrets[current] else current
        while True:
            following, price = current, math.inf
            for action in range(len(regrets)):
                extra_gain = gains[action] - gains[current]
                if extra_gain > 0 and regrets[action] - regrets[current] < price * extra_gain:
                    following, price = action, (regrets[action] - regrets[current]) / extra_gain
            if following == current:
                return current
            ideal_gain = regrets[current] / price - gains[current] if price > 0 else math.inf
            share = (ideal_gain - gains[current]) / (gains[following] - gains[current])
            if share < 1:
                return following if self.random.uniform() < share else current
            current = following


class IDSAgent(CompiledAgent):
    """Trades regret against information about the best action, judged on `draws` posterior draws.

    By default there are 256 draws, or as few as 32 when there are many actions.
    """

    takes_rates = True

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        *,
        draws: int | None = None,
        prior: Prior = UNIFORM,
        pooled: bool = False,
    ) -> None:
        actions = problem.action_count
        draws = min(max(8192 // actions, 32), 256) if draws is None else draws
        draws = int(checks.number("draws", draws, 2, LARGEST_OPTION))
        belief = BetaCounts.start(problem, prior, pooled)
        shape = (len(belief.alpha), draws, actions)
        requirements.require_table(*shape)
        worlds = rng.beta(belief.prior_alpha, belief.prior_beta, shape)
        scratch = (np.zeros(size) for size in [actions] * 4 + [draws * actions * problem.masked])
        random = Random.seeded_from(rng)
        policy = InformationDirected(belief, random, worlds, worlds.argmax(axis=2), *scratch)
        super().__init__(problem, policy)

    def restore(self, state: State) -> None:
        super().restore(state)
        self.policy.winners[...] = self.policy.worlds.argmax(axis=2)
