"""What a team asks of its advice, whatever the advice is made from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bandit_arena.core import checks
from bandit_arena.core.problem import Problem
from bandit_arena.core.tables.spelling import name_key


@dataclass(frozen=True)
class Goals:
    control: Any = None
    """The action that lifts are measured against."""
    paused: Any = ()
    """Actions, or levels of a factor, that can neither win nor get traffic."""
    min_share: float = 0.0
    shown_only: bool = False
    """Whether what was never shown in a context gets none of its traffic."""
    tolerance: float = 0.05
    """The relative difference below which two actions are practically equal."""

    def __post_init__(self) -> None:
        checks.number("min_share", self.min_share, 0, 1)
        checks.flag("shown_only", self.shown_only)
        checks.number("tolerance", self.tolerance, 0, 1)

    def running(self, problem: Problem) -> np.ndarray:
        """Per action, whether it is not paused."""
        is_running = np.ones(problem.action_count, dtype=bool)
        for name in self.paused if checks.is_list(self.paused) else [self.paused]:
            is_running &= ~_actions_called("paused", name, problem)
        if not is_running.any():
            raise ValueError(f"every {problem.action_noun} is paused")
        return is_running

    def control_among(self, problem: Problem, shown: np.ndarray) -> int | None:
        if self.control is None:
            return None
        named = np.flatnonzero(_actions_called("control", self.control, problem) & shown)
        if not len(named):
            raise ValueError(f"the control {self.control!r} was never shown")
        if len(named) > 1:
            names = checks.listing((problem.action_names[action] for action in named[:6]), 5)
            raise ValueError(f"the control {self.control!r} could be any of {names}: name one")
        return int(named[0])


def _actions_called(option: str, name: Any, problem: Problem) -> np.ndarray:
    """By a whole name, or by a level's."""
    text, sizes = str(name), problem.level_counts
    factors = list((problem.factors or {"": problem.action_names}).values())
    is_named = np.zeros(sizes, dtype=bool)
    parts = text.split("/") if len(sizes) > 1 else [text]
    if len(parts) == len(sizes):
        is_named[np.ix_(*map(_matches, parts, factors, strict=True))] = True
    if not is_named.any() and len(sizes) > 1:
        is_named.flat[_matches(text, problem.action_names)] = True
    having = [axis for axis, levels in enumerate(factors) if _matches(text, levels)]
    for axis in [] if is_named.any() else having:
        np.moveaxis(is_named, axis, 0)[_matches(text, factors[axis])] = True
    if not is_named.any():
        known = [*(level for each in factors for level in each), *problem.action_names[:1000]]
        raise ValueError(f"{option}: {checks.unknown(problem.action_noun, text, known, 12)}")
    return is_named.ravel()


def _matches(text: str, names: Sequence[str]) -> list[int]:
    key = name_key(text)
    alike = [position for position, name in enumerate(names) if name_key(name) == key]
    return [position for position in alike if names[position] == text.strip()] or alike
