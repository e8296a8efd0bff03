"""How a table's contexts arrive, and what an agent sees of them."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from bandit_arena.core import checks
from bandit_arena.core.aliases import Floats, Integers
from bandit_arena.core.problem import Problem

from .luck import Luck


class Arrivals(Protocol):
    @property
    def names(self) -> Sequence[str]:
        """One per context."""

    def draw(self, luck: Luck) -> tuple[np.ndarray, Integers]:
        """Each step's observation, and the context behind it."""

    def context_of(self, observation: Any) -> int: ...


class ByIndex(NamedTuple):
    """The context itself is observed."""

    problem: Problem
    shares: Floats | None

    @property
    def names(self) -> Sequence[str]:
        return self.problem.context_names

    def draw(self, luck: Luck) -> tuple[np.ndarray, Integers]:
        contexts = luck.choice(self.problem.context_count, self.shares)
        return self.problem.observation_at(contexts), contexts

    def context_of(self, observation: Any) -> int:
        return self.problem.context_index(observation)


class ByCoordinates(NamedTuple):
    """A place is observed as its latitude and longitude."""

    names: tuple[str, ...]
    coordinates: Floats
    shares: Floats | None

    def draw(self, luck: Luck) -> tuple[np.ndarray, Integers]:
        contexts = luck.choice(len(self.names), self.shares)
        return self.coordinates[contexts], contexts

    def context_of(self, observation: Any) -> int:
        gaps = np.abs(self.coordinates - checks.array("observation", observation, (2,))).max(axis=1)
        if gaps.min() > 1e-5:  # Leaves room for a round trip through float32.
            raise ValueError(f"observation {observation!r} is not the place of any region")
        return int(gaps.argmin())


class ByTraits(NamedTuple):
    """Uniform traits are observed, and a hidden tree on them gives the context.

    Node i's children are 2i + 1, for a trait below its threshold, and 2i + 2. The nodes past the
    last split are the contexts.
    """

    names: tuple[str, ...]
    trait_count: int
    traits: Integers
    thresholds: Floats

    @classmethod
    def drawn(cls, names: tuple[str, ...], trait_count: int, rng: np.random.Generator) -> Self:
        traits = rng.choice(trait_count, len(names) - 1, replace=False)
        return cls(names, trait_count, traits, rng.uniform(0.3, 0.7, len(traits)))

    def draw(self, luck: Luck) -> tuple[np.ndarray, Integers]:
        observations = luck.uniform(width=self.trait_count).astype(np.float32)
        return observations, self._contexts(observations)

    def context_of(self, observation: Any) -> int:
        traits = checks.array("observation", observation, (self.trait_count,), 0, 1)
        return int(self._contexts(traits[None])[0])

    def _contexts(self, observations: np.ndarray) -> Integers:
        nodes = np.zeros(len(observations), np.int64)
        for node, (trait, threshold) in enumerate(zip(self.traits, self.thresholds, strict=True)):
            here = nodes == node
            nodes[here] = 2 * node + 1 + (observations[here, trait] >= threshold)
        return nodes - len(self.traits)
