"""A Gymnasium vector environment behind SB3's interface."""

import copy
import functools
import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv
from stable_baselines3.common.env_util import is_wrapped
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecMonitor

from bandit_arena.core import checks
from bandit_arena.core.aliases import FilePath
from bandit_arena.core.module_names import is_package_module
from bandit_arena.envs import BanditEnv
from bandit_arena.envs.engine.vector import MAX_ENVS, BanditVectorEnv, make_vector

from ..tasks.making import make_env
from ..tasks.terms import feedback_of

_TRUNCATION_KEY = "TimeLimit.truncated"


def make_vec_env(
    env_id: Any,
    n_envs: int | None = None,
    seed: int | None = None,
    *,
    monitor_dir: FilePath | None = None,
    wrapper_class: Any = None,
    env_kwargs: Mapping[str, Any] | None = None,
    **options: Any,
) -> VecEnv:
    """Like SB3's function of this name, with all environments stepped by a few array operations.

    Args:
        env_id: An id, task, problem file or environment of ours, or any vector environment.
        n_envs: How many, 1 by default.
        seed: Environment i is seeded `seed + i` at the first reset.
        monitor_dir: A folder for SB3's `monitor.csv`. Episodes are reported in `info` in any case.
        wrapper_class: A vector wrapper, or a list with the innermost first. Ours are such.
        env_kwargs, options: The environment's options.
    """
    options = {**(env_kwargs or {}), **options}
    wrappers = wrapper_class if checks.is_list(wrapper_class) else [wrapper_class]
    wrappers = [wrapper for wrapper in wrappers if wrapper is not None]
    seed = None if seed is None else checks.whole_number("seed", seed, low=0)
    if not isinstance(env_id, VectorEnv):
        env_count = checks.whole_number("n_envs", 1 if n_envs is None else n_envs)
        vec_env = _build_vec_env(make_env(env_id, **options), env_count, wrappers)
    elif options or n_envs not in (None, env_id.num_envs):
        raise ValueError("a vector environment that is already made takes no options and no n_envs")
    else:
        vec_env = GymnasiumVecEnv(functools.reduce(_wrapped, wrappers, env_id))
    if monitor_dir is not None:
        Path(monitor_dir).mkdir(parents=True, exist_ok=True)
    vec_env.seed(seed)
    return _FastVecMonitor(vec_env, None if monitor_dir is None else str(monitor_dir))


class _FastVecMonitor(VecMonitor):
    """Skips `VecMonitor`'s Python loop over the environments on steps that end no episode."""

    def step_wait(self) -> Any:
        venv: Any = self.venv
        if not isinstance(venv, GymnasiumVecEnv) or venv.step_result[2].any():
            return super().step_wait()
        self.episode_returns += venv.step_result[1]
        self.episode_lengths += 1
        return venv.step_result


class GymnasiumVecEnv(VecEnv):
    """Resets each environment on the step that ends its episode, as SB3 expects."""

    def __init__(self, envs: VectorEnv[Any, Any, Any]) -> None:
        if envs.metadata.get("autoreset_mode") is AutoresetMode.SAME_STEP:
            raise ValueError("SB3 resets environments itself: leave autoreset_mode at its default")
        self.vector_env = envs
        inner: Any = envs.unwrapped
        self._inner = inner
        self._is_native: bool = isinstance(envs.unwrapped, BanditVectorEnv)
        if self._is_native:
            base_env = self._inner.base_env
            if base_env.resample_world and not is_package_module(type(base_env).__module__):
                # A user's draw_world may keep attributes, so each environment must call its own.
                self._inner.get_sub_envs(range(envs.num_envs))
        self._shared_attributes = {
            "observation_space": envs.single_observation_space,
            "action_space": envs.single_action_space,
            "render_mode": envs.render_mode,
        }
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)

    def reset(self) -> Any:
        options = self._merge_reset_options()
        observations, info = self.vector_env.reset(seed=self._seeds, options=options)  # type: ignore[arg-type]
        self.reset_infos = _split_info(info, [{} for _ in range(self.num_envs)])
        self._reset_seeds()
        self._reset_options()
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        observations, rewards, terminated, truncated, info = self.vector_env.step(actions)
        infos = _split_info(info, [{_TRUNCATION_KEY: False} for _ in range(self.num_envs)])
        dones = terminated | truncated
        if dones.any():
            done_indices = np.flatnonzero(dones).tolist()
            for index in done_indices:
                infos[index]["terminal_observation"] = _row_of(observations, index)
                infos[index][_TRUNCATION_KEY] = not terminated[index]
            # Some of Gymnasium's wrappers refuse a mask, even one that holds every environment.
            options = None if dones.all() else {"reset_mask": dones}
            observations, info = self.vector_env.reset(options=options)
            reset_infos = _split_info(info, [{} for _ in range(self.num_envs)])
            for index in done_indices:
                self.reset_infos[index] = reset_infos[index]
        self.step_result = (observations, rewards.astype(np.float32), dones, infos)

    def step_wait(self) -> Any:
        return self.step_result

    def close(self) -> None:
        self.vector_env.close()

    def get_images(self) -> Any:
        return self.vector_env.render()

    def has_attr(self, attr_name: str) -> bool:
        if self._is_native:
            return self._inner.has_attr(attr_name)
        return super().has_attr(attr_name)

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        indices = self._list_indices(indices)
        if attr_name in self._shared_attributes:
            return [self._shared_attributes[attr_name] for _ in indices]
        if self._is_native and attr_name == "problem":
            return _select(self._inner.problems, indices)
        if (envs := self._find_sub_envs(indices)) is not None:
            return [env.get_wrapper_attr(attr_name) for env in envs]
        if hasattr(self._inner, "get_attr"):
            return _select(self._inner.get_attr(attr_name), indices)
        return [getattr(self._inner, attr_name) for _ in indices]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        indices = self._list_indices(indices)
        if attr_name in self._shared_attributes:
            raise ValueError(f"{attr_name} is fixed when the environments are made")
        envs = self._find_sub_envs(indices)
        if envs is None:
            self._get_collective_method("set_attr", indices)(attr_name, [value] * self.num_envs)
            return
        for env in envs:
            env.set_wrapper_attr(attr_name, value)
        if self._is_native:
            self._inner.apply_sub_env_changes(indices)

    def env_method(
        self, method_name: str, *method_args: Any, indices: Any = None, **method_kwargs: Any
    ) -> list[Any]:
        indices = self._list_indices(indices)
        if self._is_native and method_name == "action_masks":  # MaskablePPO asks at every step.
            return _select(self._inner.action_masks(), indices)
        if method_name in ("reset", "step") and self.vector_env is not self._inner:
            raise ValueError(f"env_method({method_name!r}) would bypass the vector wrappers")
        envs = self._find_sub_envs(indices)
        if envs is None:
            call_all = self._get_collective_method("call", indices)
            return _select(call_all(method_name, *method_args, **method_kwargs), indices)
        try:
            return [
                env.get_wrapper_attr(method_name)(*method_args, **method_kwargs) for env in envs
            ]
        finally:
            if self._is_native:
                self._inner.apply_sub_env_changes(indices)

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        layer: Any = self.vector_env
        while layer is not self._inner:
            if issubclass(getattr(layer, "single_wrapper_class", type(layer)), wrapper_class):
                return [True for _ in self._list_indices(indices)]
            layer = layer.env
        return [
            isinstance(self._inner, SyncVectorEnv)
            and is_wrapped(self._inner.envs[index], wrapper_class)
            for index in self._list_indices(indices)
        ]

    def _list_indices(self, indices: Any) -> list[int]:
        if indices is None:
            return list(range(self.num_envs))
        return [range(self.num_envs)[index] for index in np.ravel(indices).tolist()]

    def _find_sub_envs(self, indices: list[int]) -> list[Any] | None:
        """Return None if the environments are not separate objects in this process."""
        if self._is_native:
            return self._inner.get_sub_envs(indices)
        return (
            _select(self._inner.envs, indices) if isinstance(self._inner, SyncVectorEnv) else None
        )

    def _get_collective_method(self, name: str, indices: list[int]) -> Any:
        """Return a method of the vector environment that acts on all environments at once."""
        if not hasattr(self._inner, name) or sorted(indices) != list(range(self.num_envs)):
            raise ValueError(
                f"{type(self._inner).__name__} cannot act on indices={indices}; "
                'use vectorization_mode="sync"'
            )
        return getattr(self._inner, name)

    def _merge_reset_options(self) -> dict[str, Any] | None:
        """Turn SB3's options per environment into the one dict that a vector environment takes."""
        first_options = self._options[0]
        if all(options == first_options for options in self._options):
            return first_options or None
        if not self._is_native:
            raise ValueError(f"{type(self._inner).__name__} takes the same reset options for all")
        names = {name for options in self._options for name in options}
        return {name: [options.get(name) for options in self._options] for name in names}


def _build_vec_env(env: Any, env_count: int, wrappers: list[Any]) -> VecEnv:
    if not isinstance(env, BanditEnv):
        raise ValueError(
            f"{env} has no native vector form: pass wrappers as wrapper_class, or use "
            "gym.make_vec or SB3's own make_vec_env"
        )
    if not feedback_of(env).immediate:
        raise ValueError(f"step returns rewards at once, so it cannot give {feedback_of(env)}")

    def make_wrapped_copy() -> Any:
        return functools.reduce(lambda inner, wrapper: wrapper(inner), wrappers, copy.deepcopy(env))

    are_single_wrappers = all(
        isinstance(wrapper, type) and issubclass(wrapper, gymnasium.Wrapper) for wrapper in wrappers
    )
    if env.overridden_rules and are_single_wrappers:
        # Each copy is stepped anyway, and Gymnasium would cast all infos to the first one's types.
        return DummyVecEnv(
            [make_wrapped_copy] * checks.whole_number("n_envs", env_count, high=MAX_ENVS)
        )
    envs = make_vector(lambda: copy.deepcopy(env), env_count)
    return GymnasiumVecEnv(functools.reduce(_wrapped, wrappers, envs))


def _select(values: Any, indices: list[int]) -> list[Any]:
    return [values[index] for index in indices]


def _wrapped(envs: Any, wrapper: Any) -> Any:
    problem = f"{getattr(wrapper, '__name__', wrapper)} is no vector wrapper"
    try:
        envs = wrapper(envs)
    except (AssertionError, TypeError) as error:  # How Gymnasium's wrappers refuse.
        raise ValueError(f"{problem} for this environment: {error}") from None
    if not isinstance(envs, VectorEnv):
        raise ValueError(f"{problem}: see gymnasium.wrappers.vector")
    return envs


def _split_info(info: dict[str, Any], infos: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Add each environment's entries of the vector `info` to its dict in `infos`."""
    count = len(infos)
    for key, values in info.items():
        if not key.startswith("_"):
            if isinstance(values, dict):
                values = _split_info(values, [{} for _ in range(count)])
            elif values.ndim == 1:
                values = values.tolist()
            is_given = info[f"_{key}"].tolist() if f"_{key}" in info else [True] * count
            for own, value in itertools.compress(zip(infos, values, strict=True), is_given):
                own[key] = value
    return infos


def _row_of(observations: Any, position: int) -> Any:
    if isinstance(observations, dict):
        return {key: _row_of(values, position) for key, values in observations.items()}
    return observations[position].copy()
