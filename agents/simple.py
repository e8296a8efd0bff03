"""Agents that do not act on what they see. They keep averages only to report them."""

from typing import NamedTuple

import numpy as np

from bandit_arena.core.aliases import Floats, Integers
from bandit_arena.core.problem import Problem

from .beliefs.averages import Averages
from .beliefs.places import distance_km
from .engine.compiled_agent import CompiledAgent
from .engine.compiling import compiled, constant
from .engine.randomness import Random
from .engine.rehearsal import among_highest, evenly
from .engine.situation import Situation
from .engine.state import Scratch
from .protocol import NotApplicable


@compiled
class Uniform(NamedTuple):
    belief: Averages
    random: Random
    sizes: Integers

    def choose(self, situation: Situation) -> int:
        if situation.offer.is_partial():
            return self.random.any_action(situation.offer, 0)
        action = 0
        for size in self.sizes:
            action = action * size + self.random.below(size)
        return action

    def last_chances(self, situation: Situation) -> Floats:
        return evenly(situation.offer.action_mask(int(self.sizes.prod())))

    def learn(self, situation: Situation, action: int, reward: float) -> None:
        self.belief.learn(situation, action, reward)


@compiled
class Closest(NamedTuple):
    belief: Averages
    random: Random
    distances: Floats
    """Contexts x targets. It has no rows where the observation is a place."""
    targets: Floats
    scores: Scratch

    def choose(self, situation: Situation) -> int:
        self.score(situation)
        return self.random.highest_on(situation.offer, self.scores)

    def last_chances(self, situation: Situation) -> Floats:
        return among_highest(self.scores, situation)

    def score(self, situation: Situation) -> None:
        place, targets = situation.features, self.targets
        for rank in range(situation.offer.action_count(len(self.scores))):
            i = situation.offer.action(rank)
            if len(self.distances):
                self.scores[i] = -self.distances[situation.context, i]
            else:
                self.scores[i] = -distance_km(place[0], place[1], targets[i, 0], targets[i, 1])

    def learn(self, situation: Situation, action: int, reward: float) -> None:
        self.belief.learn(situation, action, reward)


class FixedAgent(CompiledAgent):
    learns = False
    refuses_history = "it never acts on what it has seen"


class RandomAgent(FixedAgent):
    """Uniform over actions."""

    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        sizes = constant(problem.level_counts, np.int64)
        super().__init__(
            problem, Uniform(Averages.for_any(problem), Random.seeded_from(rng), sizes)
        )


class NearestAgent(FixedAgent):
    """Looks for the target whose centre is closest to the region."""

    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        distances = targets = constant(np.zeros((0, 2)))
        if problem.observes_places:
            targets = constant(problem.action_coordinates)
        elif problem.context_count and problem.action_distances is not None:
            distances = constant(problem.action_distances)
        else:
            raise NotApplicable("it needs distances from regions to targets")
        belief, scores = Averages.for_any(problem), np.zeros(problem.action_count)
        super().__init__(
            problem, Closest(belief, Random.seeded_from(rng), distances, targets, scores)
        )

    def _favourite(self, situation: Situation) -> int:
        return int(self._merits(situation).argmax())

    def _merits(self, situation: Situation) -> Floats:
        self.policy.score(situation)
        return self.policy.scores
