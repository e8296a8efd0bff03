"""Finds the mask of any Gymnasium environment, by whichever convention it follows."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np

from bandit_arena.envs import BanditEnv

from .wrappers import without_watchers

_KEY = "action_mask"


def has_masks(env: Any) -> bool:
    """A wrapper that changes the actions leaves the masks beneath it without a meaning."""
    inner = without_watchers(env)
    if isinstance(inner, BanditEnv) and not inner.overridden_rules:
        return inner.problem.masked
    try:
        env = copy.deepcopy(env)
    except TypeError:  # It holds a window or a connection, and a reset would be the user's own.
        return hasattr(env.unwrapped, "action_masks")
    mask, space = mask_of(env, *env.reset(seed=0)), env.action_space
    levels = np.sum(getattr(space, "nvec", getattr(space, "n", 0)))
    return mask is not None and (len(mask) == levels or space == env.unwrapped.action_space)


def mask_of(env: Any, observation: Any, info: Mapping[str, Any]) -> np.ndarray | None:
    """From `action_masks()` as in sb3-contrib, or from the info or the observation."""
    layer = env
    while not hasattr(type(layer), "action_masks") and hasattr(layer, "env"):
        layer = layer.env
    method = getattr(layer, "action_masks", None)
    if getattr(method, "__func__", None) is BanditEnv.action_masks:
        method = method if layer.problem.masked and _KEY not in info else None
    holders = [each for each in (info, observation) if isinstance(each, Mapping) and _KEY in each]
    if method is None and not holders:
        return None
    mask = method() if method else holders[0][_KEY]
    return np.hstack(mask) if isinstance(mask, tuple) else np.ravel(mask)  # A tuple is by factor.


def checked_mask_of(env: Any, observation: Any, info: Mapping[str, Any], problem: Any) -> Any:
    if (mask := mask_of(env, observation, info)) is None:
        raise ValueError("the environment gave no action mask for this step")
    return problem.checked_mask(mask)
