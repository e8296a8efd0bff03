"""Finds an action's levels among all levels, in Python and in compiled code."""

from typing import Any

import numpy as np

from bandit_arena.core.aliases import Floats, Integers
from bandit_arena.core.designs import by_factor

from ..engine.compiling import kernel


@kernel
def level_position(action: int, sizes: Integers, factor: int) -> int:
    """Where the level that this action has in this factor lies among all levels."""
    if len(sizes) == 1:
        return action
    start = 0
    for earlier in range(factor):
        start += sizes[earlier]
    stride = 1
    for later in range(factor + 1, len(sizes)):
        stride *= sizes[later]
    return start + action // stride % sizes[factor]


def levels_shown(actions: Any, sizes: Integers) -> Integers:
    """`level_position` for an array of actions, shaped actions x factors."""
    return np.column_stack([level_position(actions, sizes, factor) for factor in range(len(sizes))])


def best_by_factor(values: Floats, sizes: Integers) -> int:
    action = 0
    for factor in by_factor(values, sizes.tolist()):
        action = action * len(factor) + int(factor.argmax())
    return action
