"""Short random rollouts on copies of an environment, which test what it does not declare."""

import copy
import math
import random
import sys
from collections.abc import Iterator
from itertools import islice
from typing import Any

import gymnasium
import numpy as np

from bandit_arena.core.designs import by_factor
from bandit_arena.core.problem import Problem

from ..usercode.digest import Digest
from ..usercode.global_generators import keeping_globals, seed_globals
from .masks import checked_mask_of

type Env = gymnasium.Env[Any, Any]

SEED_PROBE_STEP_COUNT = 32


class RewardShapeError(ValueError):
    """An environment returned several numbers as one reward."""


def convert_reward(reward: Any, method_name: str = "step") -> float:
    """Return as a float the scalar or one-element array that the environment's method returned."""
    if isinstance(reward, (float, int, np.generic)):
        return float(reward)
    if math.prod(np.shape(reward)) != 1:
        raise RewardShapeError(
            f"the environment's {method_name}() returned a reward with shape "
            f"{tuple(np.shape(reward))}; expected a scalar"
        )
    return float(np.asarray(reward).item())


def seed_shared_generators(env: Env, seed: int) -> None:
    """Seed what `env.reset(seed=)` does not: the global generators and the spaces of `env`."""
    seed_globals(seed)
    for offset, name in enumerate(("observation_space", "action_space")):
        # A space that is a class attribute still belongs to the user.
        space = copy.deepcopy(getattr(env.unwrapped, name))
        space.seed(seed + offset)
        vars(env.unwrapped)[name] = space


def sample_steps(env: Env, problem: Problem, seed: int, step_count: int) -> Iterator[Any]:
    """Yield the first observation, and then `(observation, reward)` for each random action.

    `seed` seeds the environment. The actions depend only on the masks.
    """
    rng = np.random.default_rng(0)
    seed_shared_generators(env, seed)
    observation, info = env.reset(seed=seed)
    yield observation
    for step in range(step_count):
        mask = np.ones(sum(problem.level_counts), dtype=bool)
        if problem.masked:
            mask = checked_mask_of(env, observation, info, problem)
        factor_masks = by_factor(mask, problem.level_counts)
        levels = [rng.choice(np.flatnonzero(factor_mask)) for factor_mask in factor_masks]
        action = problem.action_at(int(np.ravel_multi_index(levels, problem.level_counts)))
        observation, reward, terminated, truncated, info = env.step(action)
        yield observation, convert_reward(reward)
        if terminated or truncated:
            observation, info = env.reset(seed=seed + step + 1)


def sample_rewards(env: Env, problem: Problem, step_count: int) -> list[float]:
    """Return the rewards of `step_count` random actions on a copy of `env`."""
    with keeping_globals():
        _, *steps = sample_steps(copy.deepcopy(env), problem, 0, step_count)
    return [reward for _, reward in steps]


def detect_ignored_seed(env: Env, problem: Problem) -> bool:
    """Return whether `env` has a source of randomness that the seed of `reset` does not control.

    Each run steps a copy of `env`, so such a source can repeat the same noise in every run.

    Raises:
        RewardShapeError: If a reward is not a scalar. Other errors are left to the runs, which
            report them with their step.
    """
    try:
        with keeping_globals():
            return _compare_rollouts(env, problem)
    except RewardShapeError:
        raise
    except Exception:
        return False


def _compare_rollouts(env: Env, problem: Problem) -> bool:
    def start_rollout(rollout_env: Env, seed: int) -> Iterator[str]:
        steps = sample_steps(rollout_env, problem, seed, SEED_PROBE_STEP_COUNT)
        # It stops before a final reset, which could restore the state of a generator.
        return (Digest(step).value for step in islice(steps, 1 + SEED_PROBE_STEP_COUNT))

    first_env = copy.deepcopy(env)
    rollout = start_rollout(first_env, seed=0)
    first_steps = [next(rollout)]
    initial_states = _find_generator_states(first_env)
    first_steps += rollout
    consumed_states = initial_states - _find_generator_states(first_env)
    if list(start_rollout(copy.deepcopy(env), seed=0)) != first_steps:
        return True  # The source is outside the environment, such as a module's generator.

    other_env = copy.deepcopy(env)
    rollout = start_rollout(other_env, seed=1000)
    other_steps = [next(rollout)]
    if consumed_states & _find_generator_states(other_env):
        return True  # The steps drew from a generator whose state does not depend on the seed.

    # Any other source makes the episodes depend on their order, and not on their seed.
    other_steps += rollout
    return first_steps == other_steps and list(start_rollout(first_env, seed=0)) != first_steps


def _find_generator_states(env: Env) -> set[str]:
    generator_types: tuple[type, ...] = (np.random.Generator, np.random.RandomState, random.Random)
    if "torch" in sys.modules:
        generator_types += (sys.modules["torch"].Generator,)
    memo: dict[int, Any] = {}
    copy.deepcopy(env, memo)  # The memo receives every object that the environment holds.
    return {Digest(part).value for part in memo.values() if isinstance(part, generator_types)}
