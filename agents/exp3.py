"""Exp3 (Auer et al., 2002), in the form that weighs importance-sampled losses."""

import math
from typing import NamedTuple, Self

import numpy as np

from bandit_arena.core import checks
from bandit_arena.core.aliases import Floats
from bandit_arena.core.problem import Problem

from .beliefs.averages import Averages
from .engine import requirements
from .engine.compiling import compiled
from .engine.growth import Growth
from .engine.open_decisions import NONE, OpenDecisions, RememberingAgent
from .engine.randomness import Random
from .engine.requirements import LARGEST_OPTION
from .engine.situation import Situation
from .engine.state import Counts

_SMALLEST_CHANCE, _RESCALED_BELOW = 1e-150, 1e-50


@compiled
class ExponentialWeights(NamedTuple):
    belief: Averages
    random: Random
    chances: Counts
    step_size: float
    highest_reward: float
    decisions: OpenDecisions
    """Each decision's note is the chance with which it was made."""
    is_masked: bool
    """Then `chances` are only weights, which each decision scales to the actions on offer."""

    def choose(self, situation: Situation) -> int:
        row, offer, total = self.belief.row(situation), situation.offer, 1.0
        chances = self.chances[row]
        if self.is_masked:
            total = 0.0
            for rank in range(offer.action_count(len(chances))):
                total += chances[offer.action(rank)]
        action = self.random.in_proportion(offer, chances, total)
        self.decisions.notes[self.decisions.open_slot(row, action), 0] = chances[action] / total
        if total < _RESCALED_BELOW:
            for each in range(len(chances)):
                chances[each] = min(chances[each] / total, 1.0)
        return action

    def moved_by_choice(self, situation: Situation) -> list[np.ndarray]:
        row = self.belief.row(situation)
        return [self.chances[row], *self.decisions.moved_by_opening(row)]

    def last_chances(self, situation: Situation) -> Floats:
        weights = self.chances[self.belief.row(situation)]
        weights = weights * situation.offer.action_mask(len(weights))
        return weights / weights.sum()

    def learn(self, situation: Situation, action: int, reward: float) -> None:
        self.belief.learn(situation, action, reward)
        slot = self.decisions.close_slot(self.belief.row(situation), action)
        if slot == NONE:
            return
        chances = self.chances[self.belief.row(situation)]
        loss = (self.highest_reward - reward) / self.decisions.notes[slot, 0]
        chances[action] = max(chances[action] * math.exp(-self.step_size * loss), _SMALLEST_CHANCE)
        if self.is_masked:
            return
        total = 0.0
        for chance in chances:
            total += chance
        for each in range(len(chances)):
            chances[each] /= total

    def inherit(self, old: Self, growth: Growth) -> None:
        """A new action starts with an average weight."""
        growth.carry(self.belief, old.belief)
        rows, averages = growth.rows(self.chances), old.chances.mean(axis=1, keepdims=True)
        self.chances[rows] = averages
        self.chances[np.ix_(rows, growth.actions())] = old.chances
        self.chances[:] /= self.chances.sum(axis=1, keepdims=True)


class Exp3Agent(RememberingAgent):
    """Exponential weights per context, which assume nothing about how rewards arise.

    The default `learning_rate` is sqrt(2 ln K / (n K)), for K actions and n steps per context.
    """

    refuses_history = "it weighs each reward by the chance with which it chose that action itself"

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        *,
        learning_rate: float | None = None,
        pooled: bool = False,
    ) -> None:
        span, belief = requirements.reward_span(problem), Averages.start(problem, pooled)
        contexts, actions = belief.counts.shape
        if learning_rate is None:
            learning_rate = math.sqrt(2 * math.log(actions) * contexts / problem.horizon / actions)
        policy = ExponentialWeights(
            belief,
            Random.seeded_from(rng),
            np.full((contexts, actions), 1 / actions),
            checks.number("learning_rate", learning_rate, 0, LARGEST_OPTION) / span,
            problem.reward_range[1],
            OpenDecisions.empty(contexts, actions, note_size=1),
            problem.masked,
        )
        super().__init__(problem, policy)

    def _favourite(self, situation: Situation) -> int:
        return int(self._merits(situation).argmax())

    def _merits(self, situation: Situation) -> Floats:
        return self.policy.chances[self.policy.belief.row(situation)]
