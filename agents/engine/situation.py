"""What an agent is told when it has to decide."""

from typing import NamedTuple, Self

import numpy as np

from bandit_arena.core.aliases import Floats, Integers
from bandit_arena.core.problem import Problem

from .compiling import compiled
from .offer import EVERYTHING, Offer, tables_of

NO_FEATURES = np.zeros(0)


class Situation(NamedTuple):
    """Every rule and belief takes this one record and reads only the fields that it needs.

    So a further input is a field here and changes no signature. `Situations` holds a block of them.
    """

    context: int
    """A discrete observation's index, and otherwise 0."""
    features: Floats = NO_FEATURES
    """Any other observation, flattened."""
    offer: Offer = EVERYTHING
    """For a decision on a masked problem. Feedback may come without it."""


@compiled
class Situations(NamedTuple):
    """Many of them, for compiled loops."""

    contexts: Integers
    features: Floats
    offers: Integers

    @classmethod
    def of(cls, problem: Problem, observations: np.ndarray, offers: Integers | None = None) -> Self:
        """From `Discrete` or `Box` observations, stacked, and a world's offers."""
        count = len(observations)
        tables = np.empty((count, 0), np.int64) if offers is None else tables_of(problem, offers)
        if not problem.context_count:
            features = observations.reshape(count, -1).astype(np.float64, order="C")
            return cls(np.zeros(count, np.int64), features, tables)
        contexts, first = observations.astype(np.int64, copy=False), problem.observation_at(0)
        return cls(contexts - first if first else contexts, np.empty((count, 0)), tables)

    def at(self, position: int | np.uintp) -> Situation:
        """As feedback takes it."""
        return Situation(self.contexts[position], self.features[position], EVERYTHING)

    def to_decide(self, position: int | np.uintp, offer: Offer | None) -> Situation:
        """Fills in `offer`, since compiled code cannot make a record that has methods."""
        if offer is None:
            return self.at(position)
        for i in range(len(offer.table)):
            offer.table[i] = self.offers[position, i]
        return Situation(self.contexts[position], self.features[position], offer)
