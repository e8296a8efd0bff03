"""Decisions in arrays, as a log or a trace holds them, and as a table with names."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bandit_arena.core.aliases import Floats, Integers
from bandit_arena.core.designs import by_factor, over_designs
from bandit_arena.core.problem import Problem

OFFER_SEPARATOR = "|"
_RESERVED = ("step", "reward", "propensity", "regret", "cumulative_regret")


class Columns(NamedTuple):
    context: tuple[str, ...]
    action: tuple[str, ...]
    available: tuple[str, ...]


class Offered(NamedTuple):
    masks: np.ndarray
    """The distinct ones, shaped masks x levels."""
    codes: Integers
    """Each row's."""


@dataclass(frozen=True)
class Steps:
    problem: Problem
    contexts: Integers
    """Each row's index, which is 0 where observations are not discrete."""
    features: np.ndarray
    """Rows x features, with no columns where they are."""
    actions: Integers
    rewards: Floats
    offered: Offered | None = None
    feature_names: tuple[str, ...] = ()

    def observation(self, row: int) -> Any:
        if self.problem.context_count:
            return self.problem.observation_at(int(self.contexts[row]))
        features = self.features[row].reshape(self.problem.observation_space.shape or -1)
        features.flags.writeable = False
        return features

    def observations(self, rows: Integers) -> np.ndarray:
        if self.problem.context_count:
            return self.problem.observation_at(self.contexts[rows])
        return self.features[rows].reshape(len(rows), *self.problem.observation_space.shape or ())

    def mask(self, row: int) -> np.ndarray | None:
        return None if self.offered is None else self.offered.masks[self.offered.codes[row]]

    def actions_on_offer(self, rows: Any) -> np.ndarray:
        """Shaped rows x actions. Without masks there is one row for all."""
        if self.offered is None:
            return np.ones((1, self.problem.action_count), dtype=bool)
        masks = self.offered.masks[self.offered.codes[rows]]
        return over_designs(masks, self.problem.level_counts, np.logical_and)

    def offer_sizes(self) -> Floats:
        """How many actions each row had to choose from."""
        if self.offered is None:
            return np.full(len(self.actions), float(self.problem.action_count))
        factors = by_factor(self.offered.masks, self.problem.level_counts)
        return np.prod([each.sum(axis=1, dtype=float) for each in factors], 0)[self.offered.codes]

    @property
    def columns(self) -> Columns:
        """Their headers in `table`."""
        problem, taken = self.problem, list(_RESERVED)

        def free(name: str) -> str:
            while name.casefold() in taken:
                name += " 2"
            taken.append(name.casefold())
            return name

        context = self.feature_names or [f"x{i}" for i in range(self.features.shape[1])]
        action = tuple(map(free, problem.factors or [problem.action_noun]))
        return Columns(
            tuple(map(free, [problem.context_noun] if problem.context_count else context)),
            action,
            tuple(free(f"{name} on offer") for name in action if self.offered),
        )

    def table(self, **more: Any) -> pd.DataFrame:
        problem, headers = self.problem, self.columns
        levels = [np.array(names, dtype=object) for names in problem.level_names]
        cells: list[Any] = list(self.features.T)
        if problem.context_count:
            cells = [np.array(problem.context_names, dtype=object)[self.contexts]]
        chosen = np.unravel_index(self.actions, problem.level_counts)
        cells += [names[own] for names, own in zip(levels, chosen, strict=True)]
        if self.offered:
            factors = by_factor(self.offered.masks, problem.level_counts)
            for names, masks in zip(levels, factors, strict=True):
                lists = [OFFER_SEPARATOR.join(names[mask]) for mask in masks]
                cells.append(np.array(lists, dtype=object)[self.offered.codes])
        named = dict(zip(sum(headers, ()), cells, strict=True))
        return pd.DataFrame(named | {"reward": self.rewards} | more)
