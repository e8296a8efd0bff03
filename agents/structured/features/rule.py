"""The decision rule on features: optimism, by as much as the knowledge would still be worth."""

import math
from functools import cache
from typing import NamedTuple, Self

import numpy as np
from gymnasium.spaces import Box, Discrete

from bandit_arena.core.aliases import Floats, Integers
from bandit_arena.core.problem import Problem

from ...beliefs.levels import level_position
from ...engine.compiling import compiled, constant, entry
from ...engine.growth import Growth
from ...engine.offer import Offer
from ...engine.randomness import Random
from ...engine.situation import Situation
from ...engine.state import Counts, Scratch, Tallies, require_indices
from ..rule import decisions_left
from .memory import END, FIRST
from .panel import BLEND, LINEAR, SEGMENTS, Panel

AMOUNT_WIDTH, RATE_WIDTH, CLASS_WIDTH = 0.8, 0.65, 0.5
ALIKE = 0.1
"""The share of decisions that are taken to be like this one."""
FORCED_EACH, FORCED_IN_ALL = 2.2, 7.0
"""After t decisions a level has had 2.2 ln(t) tries, or its share of 7 sqrt(t) if that is less."""
NOVELTY, BALANCE, AVERSION = 0.3, 0.85, 2.5


@compiled
class Scoring(NamedTuple):
    random: Random
    horizon: int
    exploration: float
    sizes: Integers
    decisions: Tallies
    tries: Counts
    """Per level, since the panel last started afresh."""
    wins: Counts
    unanswered: Counts
    scores: Scratch

    @entry
    def by_bound(
        self, offer: Offer, actions: Integers, means: Floats, variances: Floats, noise: float,
        may_surprise: bool,
    ) -> int:  # fmt: skip
        """No spread of rewards so far rules out a jackpot, so `may_surprise` forces some tries."""
        width = AMOUNT_WIDTH if may_surprise else RATE_WIDTH
        tried, zeal = self.tried() + 1, self.exploration * may_surprise
        each, in_all = FORCED_EACH * math.log(tried), FORCED_IN_ALL * math.sqrt(tried)
        for i, action in enumerate(actions):
            waiting, is_neglected = math.inf, False
            for factor, size in enumerate(self.sizes):
                level = level_position(action, self.sizes, factor)
                waiting = min(waiting, self.unanswered[level])
                is_neglected |= self.tries[level] + 1 < zeal * min(each, in_all / size)
            # Answers that are on their way will narrow the bound, so a batch moves on.
            variance = variances[BLEND, i] / (1 + ALIKE * waiting * variances[BLEND, i] / noise)
            bound = means[BLEND, i] + width * self.bonus(variance, noise)
            self.scores[i] = math.inf if is_neglected else bound
            if offer.nearest(action) != action:
                self.scores[i] = -math.inf
        return actions[self.random.highest(self.scores)]

    @entry
    def among_classes(
        self, offer: Offer, means: Floats, variances: Floats, noise: float, trust: Floats,
        near_wins: Floats, near_losses: Floats,
    ) -> int:  # fmt: skip
        """A failure does not show the winner, so a class is only learned where it is tried.

        As far as the models are unsure, it favours classes that have seldom won. It shuns those
        that have failed nearby. Both fade as trust moves to models that know their own doubt.
        """
        count, chances, unsure, all_wins, most_wins = len(self.scores), means[BLEND], 1.0, 0.0, 0.0
        for action in range(count):
            unsure = min(unsure, 1 - chances[action])
            all_wins, most_wins = all_wins + self.wins[action], max(most_wins, self.wins[action])
        if count == 2:  # Either action shows the winner.
            return self.random.highest_on(offer, chances)
        flexible = 1 - trust[LINEAR] - trust[SEGMENTS]
        zeal = min(self.exploration, 10.0) * flexible
        # Where one class takes most wins, the others are likelier to be rare than overlooked.
        curiosity = zeal * unsure * (1 - most_wins / (all_wins + 2))
        for action in range(count):
            wins, variance = 1 + self.wins[action], 0.0
            for model in (LINEAR, SEGMENTS):
                variance += trust[model] * variances[model, action]
            novelty = count / (count * wins + self.tries[action])
            hope = CLASS_WIDTH * self.bonus(variance, noise) + NOVELTY * curiosity * novelty
            rarity = min(max(math.log((1 + all_wins / count) / wins), -3.0), 3.0)
            failing = math.log1p(4 * near_losses[action] / (1 + 2 * near_wins[action]))
            favour = math.exp(BALANCE * curiosity * rarity - AVERSION * zeal * flexible * failing)
            self.scores[action] = (chances[action] + unsure * hope) * favour
        return self.random.highest_on(offer, self.scores)

    def bonus(self, variance: float, noise: float) -> float:
        repeats = ALIKE * decisions_left(self.horizon, self.decisions[0]) * variance / noise
        return self.exploration * math.sqrt(variance * math.log1p(repeats))

    def tried(self) -> float:
        total = 0.0
        for level in range(self.sizes[0]):
            total += self.tries[level]
        return total

    @entry
    def open_decision(self, action: int) -> None:
        self.decisions[0] += 1
        for factor in range(len(self.sizes)):
            self.tries[level_position(action, self.sizes, factor)] += 1
            self.unanswered[level_position(action, self.sizes, factor)] += 1

    @entry
    def close_decision(self, action: int, reward: float) -> bool:
        """Returns whether there was one. Any other feedback is history."""
        was_open = True
        for factor in range(len(self.sizes)):
            was_open &= self.unanswered[level_position(action, self.sizes, factor)] >= 1
        for factor in range(len(self.sizes)):
            level = level_position(action, self.sizes, factor)
            self.unanswered[level] -= was_open
            self.tries[level] += not was_open
            self.wins[level] += reward > 0
        return was_open


class PanelRule(NamedTuple):
    """A policy that Python steps."""

    belief: Panel
    scoring: Scoring
    last_action: Tallies
    """Where a search through many designs starts."""

    @classmethod
    def start(cls, problem: Problem, rng: np.random.Generator, exploration: float) -> Self:
        panel, levels = Panel.start(problem, rng), sum(problem.level_counts)
        scoring = Scoring(
            Random.seeded_from(rng),
            problem.horizon,
            exploration,
            constant(problem.level_counts, np.int64),
            np.zeros(1, np.int64),
            *(np.zeros(size) for size in (levels, levels, levels, panel.means.shape[1])),
        )
        return cls(panel, scoring, np.zeros(1, np.int64))

    def choose(self, situation: Situation) -> int:
        panel, offer = self.belief, situation.offer
        action = int(offer.nearest(self.last_action[0]))
        memory, near, noise = panel.memory, panel.neighbours, panel.trust.noise[0]
        for factor in range(panel.passes()):
            actions = panel.rivals(action, factor)
            panel.forecast(situation.features, actions)
            known = panel.means, panel.variances, noise
            if memory.one_succeeds[0]:
                action = self.scoring.among_classes(
                    offer, *known, panel.trust.weights, near.wins, near.losses
                )
            else:
                action = self.scoring.by_bound(offer, actions, *known, not memory.spans_range())
        self.scoring.open_decision(action)
        self.last_action[0] = action
        return action

    @property
    def random(self) -> Random:
        return self.scoring.random

    def moved_by_choice(self, situation: Situation) -> list[np.ndarray]:
        scoring = self.scoring
        return [scoring.decisions, scoring.tries, scoring.unanswered, self.last_action]

    def learn(self, situation: Situation, action: int, reward: float) -> None:
        features, scoring = situation.features, self.scoring
        if self.belief.learn(features, action, reward, scoring.close_decision(action, reward)):
            scoring.tries[:] = scoring.wins[:] = 0

    def inherit(self, old: Self, growth: Growth) -> None:
        """Its trees and its network learn the remembered rows anew."""
        memory = old.belief.memory
        slots = np.arange(memory.span[FIRST], memory.span[END]) % len(memory.actions)
        actions, rewards = growth.actions(memory.actions[slots]), memory.rewards[slots]
        self.warm_up()
        for slot, action, reward in zip(slots, actions.tolist(), rewards.tolist(), strict=True):
            self.learn(Situation(0, memory.features[slot]), action, reward)
        self.scoring.decisions[:] = old.scoring.decisions

    def check(self) -> None:
        """For a state that came from a file."""
        require_indices("last_action", self.last_action, int(self.scoring.sizes.prod()))
        self.belief.check()

    def warm_up(self) -> None:
        _compile()


@cache
def _compile() -> None:
    """Plays toy problems that between them reach all of the machine code."""
    for is_exclusive in (True, False):
        problem = Problem(
            Box(0, 1, (2,)), Discrete(3), 8, action_coordinates=np.eye(3, 2), exclusive=is_exclusive
        )
        rng = np.random.default_rng(0)
        rule = PanelRule.start(problem, rng, 1.0)
        for step in range(problem.horizon):
            situation = Situation(0, rng.random(2))
            rule.learn(situation, rule.choose(situation), step % 2.0)
