"""Any agent's chances of each action, whether or not it can tell them itself."""

import copy
import random
from typing import Any

import numpy as np

from bandit_arena.agents.protocol import can_rehearse
from bandit_arena.core import checks
from bandit_arena.core.aliases import Floats
from bandit_arena.core.module_names import is_package_module
from bandit_arena.core.problem import Problem

from ..usercode.global_generators import keeping_globals, seed_globals

MOST_COPIES = 30
_ROUNDING = 1e-3


class NotCopyable(ValueError):
    pass


def chances_of(
    agent: Any,
    problem: Problem,
    asked: tuple[Any, ...],
    draws: int,
    rng: np.random.Generator,
    with_next: bool = False,
) -> Floats:
    """`asked` is what `act` would get. `with_next` makes its real next choice one of the draws."""
    method = getattr(agent, "probabilities", None)
    if callable(method) and not is_package_module(getattr(method, "__module__", "")):
        return checked_chances([method(*asked)], problem.action_count)[0]
    if can_rehearse(agent):
        return agent.probabilities(*asked, draws=draws, rng=None if with_next else rng)
    chosen = [choice_of_a_copy(agent, problem, asked)] if with_next else []
    while len(chosen) < min(draws, MOST_COPIES):
        chosen.append(choice_of_a_copy(agent, problem, asked, rng))
    return np.bincount(chosen, minlength=problem.action_count) / len(chosen)


def choice_of_a_copy(
    agent: Any, problem: Problem, asked: tuple[Any, ...], rng: np.random.Generator | None = None
) -> int:
    """`rng` seeds every generator that the copy holds, and the global ones."""
    parts: dict[int, Any] = {}
    try:
        twin = copy.deepcopy(agent, parts)
    except Exception as error:  # Each library refuses in its own way.
        raise NotCopyable(
            f"{type(agent).__name__} cannot be copied to learn its chances ({error}): "
            "give it a method probabilities(observation)"
        ) from None
    with keeping_globals():
        if rng is not None:
            seed_globals(int(rng.integers(2**62)))
            for part in parts.values():
                _reseed(part, rng)
        return problem.action_index(twin.act(*copy.deepcopy(asked)))


def checked_chances(table: Any, actions: int) -> Floats:
    """Rows that sum to 1, from rows that do so up to rounding."""
    chances = as_numbers(table)
    if chances.ndim != 2 or chances.shape[1] != actions:
        raise ValueError(f"the policy must give {actions:,} probabilities, not {chances.shape[1:]}")
    totals = chances @ np.ones(actions)
    errors = np.abs(totals - 1)
    if not (chances.min() >= 0 and errors.max() <= min(0.02, _ROUNDING * actions)):
        checks.array("the policy's probabilities", chances, low=0, high=1 + _ROUNDING)
        row = errors.argmax()
        raise ValueError(f"the policy's probabilities in row {row} sum to {totals[row]:g}, not 1")
    return chances if errors.max() < 1e-9 else chances / totals[:, None]


def as_numbers(table: Any) -> Floats:
    """A table for a million rows is too large to copy for nothing."""
    is_ready = isinstance(table, np.ndarray) and table.dtype == np.float64 and table.size
    return table if is_ready else checks.array("the policy's probabilities", table)


def _reseed(part: Any, rng: np.random.Generator) -> None:
    if isinstance(part, np.random.Generator):
        part.bit_generator.state = type(part.bit_generator)(rng.integers(2**62)).state
    elif isinstance(part, np.random.RandomState | random.Random):
        part.seed(int(rng.integers(2**32)))
    elif type(part).__name__ == "Generator" and hasattr(part, "manual_seed"):  # From torch.
        part.manual_seed(int(rng.integers(2**62)))
    elif type(part).__name__ == "Random" and is_package_module(type(part).__module__):
        part.state[:] = rng.bit_generator.random_raw(4)
