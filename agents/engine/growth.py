"""Carries what was learned on one problem over to a larger one, by name."""

import copy
import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from bandit_arena.core import checks
from bandit_arena.core.aliases import Integers
from bandit_arena.core.problem import Problem

from .requirements import require_table
from .state import State, own_arrays

Places = dict[str, tuple[Integers, ...] | None]
AFRESH = None
"""In a record's `places`: the new array keeps what its constructor gave it."""


class Growth(NamedTuple):
    """Where each of the old problem's contexts and levels lies in the new one."""

    old: Problem
    new: Problem
    contexts: Integers
    levels: Integers

    @classmethod
    def between(cls, old: Problem, new: Problem) -> Self:
        if not isinstance(new, Problem):
            raise ValueError(f"an agent is extended to a Problem, not to {type(new).__name__}")
        for name, kept in {
            "reward_range": old.reward_range == new.reward_range,
            "factors": [*(old.factors or ())] == [*(new.factors or ())],
            "kind of observation": _features(old) == _features(new),
            "exclusive": old.exclusive == new.exclusive,
            "map": _has_map(old) == _has_map(new),
        }.items():
            if not kept:
                raise ValueError(f"an extended problem keeps its {name}, and this one does not")
        starts = np.cumsum([0, *new.level_counts])
        levels = [
            start + _positions("level" if old.factors else old.action_noun, had, has)
            for start, had, has in zip(starts, old.level_names, new.level_names, strict=False)
        ]
        contexts = _positions(old.context_noun, old.context_names, new.context_names)
        return cls(old, new, contexts, np.concatenate(levels))

    def actions(self, indices: Any = None) -> Integers:
        """These old actions' new indices, or all of them."""
        if indices is None:
            require_table(self.old.action_count)
            indices = np.arange(self.old.action_count)
        starts = (np.cumsum([0, *problem.level_counts]) for problem in (self.old, self.new))
        chosen = zip(np.unravel_index(indices, self.old.level_counts), *starts, strict=False)
        moved = [self.levels[before + level] - after for level, before, after in chosen]
        return np.asarray(np.ravel_multi_index(moved, self.new.level_counts))

    def rows(self, table: np.ndarray) -> Integers:
        """For a new table with a row per context, or just one for all."""
        return self.contexts if len(table) == self.new.context_count else np.zeros(1, np.int64)

    def columns(self, sizes: Integers) -> Integers:
        """For a table with a column per action if it has one size, and otherwise per level."""
        return self.actions() if len(sizes) == 1 else self.levels

    def carry(self, new: Any, old: Any) -> None:
        """Copies learned arrays between two policies, or two of their records.

        A record with an array that grows has a method `places(growth)`: for each such array, where
        the old entries lie along its leading axes. Or it has `inherit(old, growth)`, and does all.
        """
        if hasattr(new, "inherit"):
            new.inherit(old, self)
            return
        places, had = new.places(self) if hasattr(new, "places") else {}, dict(own_arrays(old))
        for name, array in own_arrays(new):
            axes = places.get(name, ())
            if axes is AFRESH or not (array.size and had[name].size):
                continue
            if had[name].shape != (*map(len, axes), *array.shape[len(axes) :]):
                raise ValueError(f"{type(new).__name__}.{name} cannot grow to fit this problem")
            array[np.ix_(*axes)] = had[name]
        for part, former in zip(new, old, strict=True):
            if hasattr(part, "_fields"):
                self.carry(part, former)

    def require_same_inputs(self) -> None:
        if self.new.feature_count != self.old.feature_count:
            raise ValueError(
                "its network has an input for each action's features, so it cannot grow"
            )

    def moved(self, training: dict[str, Any]) -> dict[str, Any]:
        """An agent's record of its training, in which histories name cells by their index."""
        training = copy.deepcopy(training)
        for sums in training.get("history", {}).values():
            if isinstance(sums, dict):
                contexts, actions = np.divmod(sums["cells"], self.old.action_count)
                sums["cells"] = self.contexts[contexts] * self.new.action_count
                sums["cells"] += self.actions(actions)
        return training

    def rng_for(self, state: State) -> np.random.Generator:
        """For what is new. It follows from the old agent, whose own generator is left alone."""
        digest = hashlib.blake2b(b"".join(array.tobytes()[:4096] for array in state.values()))
        return np.random.default_rng(list(digest.digest()))


def _positions(noun: str, old: Sequence[str], new: Sequence[str]) -> Integers:
    known = {name: position for position, name in enumerate(new)}
    for name in (name for name in old if name not in known):
        raise ValueError(
            f"an extended problem keeps every name: {checks.unknown(noun, name, new, 8)}"
        )
    return np.array([known[name] for name in old], dtype=np.int64)


def _features(problem: Problem) -> tuple[int, bool]:
    rows = problem.action_count if problem.per_action else 1
    return problem.feature_count // rows, problem.per_action


def _has_map(problem: Problem) -> list[bool]:
    return [each is None for each in (problem.context_coordinates, problem.action_distances)]
