"""The classic A/B test: split traffic evenly, then commit."""

import math
from typing import NamedTuple

import numpy as np

from bandit_arena.core import checks
from bandit_arena.core.problem import Problem

from .beliefs.averages import Averages
from .engine.compiled_agent import CompiledAgent
from .engine.compiling import compiled
from .engine.growth import Growth, Places
from .engine.randomness import Random
from .engine.situation import Situation
from .engine.state import Counts, Extended, Scratch


@compiled
class SplitThenCommit(NamedTuple):
    belief: Averages
    random: Random
    test_left: Counts
    priorities: Extended
    """Per context, the next action is the one with the highest. Showing an action lowers its
    priority, and committing to it makes that infinite."""
    scores: Scratch

    def choose(self, situation: Situation) -> int:
        priorities, offer = self.priorities[self.belief.row(situation)], situation.offer
        chosen = self.random.highest_on(offer, priorities)
        if self.test_left[0] > 0:
            self.test_left[0] -= 1
        elif priorities[chosen] < math.inf or offer.is_partial():
            self.belief.expect(situation, self.scores)
            for rank in range(offer.action_count(len(self.scores))):
                if self.scores[offer.action(rank)] == math.inf:
                    self.scores[offer.action(rank)] = -math.inf
            winner = self.random.highest_on(offer, self.scores)
            if self.scores[winner] > -math.inf:  # Otherwise there is no feedback yet.
                chosen = winner
                # Under masks no one action can be kept to, so it takes the best that is on offer.
                priorities[winner] += 0.0 if offer.is_partial() else math.inf
        priorities[chosen] -= 1
        return chosen

    def moved_by_choice(self, situation: Situation) -> list[np.ndarray]:
        return [self.test_left, self.priorities[self.belief.row(situation)]]

    def places(self, growth: Growth) -> Places:
        return {"priorities": (growth.rows(self.priorities), growth.actions())}

    def learn(self, situation: Situation, action: int, reward: float) -> None:
        self.belief.learn(situation, action, reward)


class ABTestAgent(CompiledAgent):
    """Splits `test_share` of the horizon evenly, then keeps to each context's best average."""

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        *,
        test_share: float = 0.2,
        pooled: bool = False,
    ) -> None:
        test_steps = round(checks.number("test_share", test_share, 0, 1) * problem.horizon)
        belief = Averages.start(problem, pooled)
        policy = SplitThenCommit(
            belief,
            Random.seeded_from(rng),
            np.array([test_steps], dtype=np.float64),
            np.zeros(belief.counts.shape),
            np.zeros(problem.action_count),
        )
        super().__init__(problem, policy)

    def _favourite(self, situation: Situation) -> int:
        priorities = self.policy.priorities[self.policy.belief.row(situation)]
        has_committed = priorities.max() == math.inf
        return int(priorities.argmax()) if has_committed else super()._favourite(situation)
