"""Brings what an earlier release saved up to today's format."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from .conditioning import by_context
from .state import State

Header = dict[str, Any]
Migration = Callable[[Header, State], None]

_WITHOUT_EFFECT = ("tensorboard_log", "stats_window_size")
_WITHOUT_EFFECT_ON_DQN = ("gamma", "tau", "target_update_interval", "n_steps")
_NOW_SCALING = ("linucb", "lin-thompson", "logistic-thompson", "structured", "ppo", "a2c", "dqn")
_SCALE_FIELDS = ("anchors", "counts", "means", "squares", "lowest", "highest")


def _from_version_1(header: Header, state: State) -> None:
    """It took options that did nothing. The working space that it saved too is simply not read."""
    if header["agent"] in ("ppo", "a2c", "dqn"):
        for option in _WITHOUT_EFFECT + _WITHOUT_EFFECT_ON_DQN * (header["agent"] == "dqn"):
            header["options"].pop(option, None)


def _from_version_2(header: Header, state: State) -> None:
    """It took features and rewards as given, and what it learned is in those units."""
    (low, high), agent = header["problem"]["reward_range"], header["agent"]
    header["reward_frame"] = [0.0, 1.0]
    has_features = not isinstance(header["problem"]["observation_space"], Discrete)
    if agent in _NOW_SCALING and (has_features or (low, high) != (0, 1)):
        header["options"]["scale"] = False
    if "belief.origin" in state:  # `structured` kept apart what now lies in the constant's weights.
        sizes = np.ravel(getattr(header["problem"]["action_space"], "nvec", [1]))
        weights, share = state["belief.model.weights"], state["belief.origin"] / len(sizes)
        weights[:, :: weights.shape[1] // (sizes.sum() if len(sizes) > 1 else 1)] += share
    for name in [name for name in state if name.endswith("degrees_of_freedom")]:
        if math.isinf(high - low):  # Averages now keep the rewards' scale too.
            prefix = name.replace("degrees_of_freedom", "rewards.scales.")
            state |= {prefix + field: np.zeros(1) for field in _SCALE_FIELDS}


def _from_version_3(header: Header, state: State) -> None:
    """`structured` had no model of a moving base rate, and no agent could be extended."""
    state["added_levels"] = np.array(0)
    if "belief.cells.totals" in state:
        state["belief.cells.offsets"] = np.zeros_like(state["belief.cells.totals"])
    if header["agent"] == "structured":
        header["options"]["steady"] = True


def _from_version_4(header: Header, state: State) -> None:
    """All contexts' weights were in one covariance matrix, however many there were."""
    problem = header["problem"]
    space = problem["observation_space"]
    contexts = space.n if isinstance(space, Discrete) else 0
    levels = np.sum(getattr(problem["action_space"], "nvec", 0))
    is_large = contexts > 8 or (contexts + 1) * (levels + 1) > 512
    if is_large and "belief.shared.covariance" in state:
        header["options"]["joint"] = True
    for prefix in ("belief.", "belief.model.") if contexts > 8 else ():
        names = [prefix + name for name in ("weights", "covariance", "local.table")]
        if names[0] in state and names[1] in state:
            width = 1 + contexts + 2 * (problem["context_coordinates"] is not None)
            parts = by_context(state[names[0]], state[names[1]], contexts, width)
            state.update(zip(names, parts, strict=True))


def _migrate_version_5(header: Header, state: State) -> None:
    """Drop a `world_seed` that had no effect, and add episode ends to `ppo`'s and `a2c`'s rows."""
    match header["training"]:
        case {"recipe": {"options": {"resample_world": True} as options}}:
            options.pop("world_seed", None)
    if not {"open", "rollout", "counters"} <= state.keys():
        return
    if state["open"].size:  # These rows had no column for the reward either.
        state["open"] = np.pad(state["open"], [(0, 0), (0, 1)])
    for name in ("open", "rollout"):
        if state[name].size:
            state[name] = np.insert(state[name], [-3, -3], 0.0, axis=1)


MIGRATIONS: dict[int, Migration] = {
    1: _from_version_1,
    2: _from_version_2,
    3: _from_version_3,
    4: _from_version_4,
    5: _migrate_version_5,
}
"""Each changes a header and a state in place, from its version to the next. Renaming or
reshaping a learned array needs one."""
VERSION = max(MIGRATIONS) + 1


def migrate(header: Header, state: State) -> None:
    for version in range(header["version"], VERSION):
        MIGRATIONS[version](header, state)
