"""Tells wrappers that only watch an environment from those that may change what it means."""

from collections.abc import Callable
from typing import Any

from gymnasium import ObservationWrapper

from bandit_arena.core.module_names import is_package_module
from bandit_arena.envs import BanditEnv

# By name, since Stable-Baselines3's Monitor would cost an import of torch.
_LIBRARIES = ("gymnasium.wrappers.", "stable_baselines3.common.")
_WATCHERS = (
    *("OrderEnforcing", "PassiveEnvChecker", "RecordEpisodeStatistics", "Monitor"),
    *("RecordRegret", "Tap"),
)
_OBSERVERS = (
    *("TimeLimit", "FrameStackObservation", "TimeAwareObservation", "AddRenderObservation"),
    "ObserveHistory",
)


def without_watchers(env: Any) -> Any:
    """One of our environments, bare, if nothing else wraps it. Any other stays as it is."""
    inner = _beneath(env, lambda layer: _is_among(layer, _WATCHERS))
    return inner if isinstance(inner, BanditEnv) else env


def keeps_its_meaning(env: Any) -> bool:
    """Whether actions and rewards outside its wrappers are those of the unwrapped environment."""
    return _beneath(env, _only_observes) is env.unwrapped


def _only_observes(layer: Any) -> bool:
    return type(layer).step is ObservationWrapper.step or _is_among(layer, _WATCHERS + _OBSERVERS)


def _is_among(layer: Any, names: tuple[str, ...]) -> bool:
    module_name = type(layer).__module__
    is_library_class = module_name.startswith(_LIBRARIES) or is_package_module(module_name)
    return is_library_class and type(layer).__name__ in names


def _beneath(env: Any, is_passed: Callable[[Any], bool]) -> Any:
    while is_passed(env):
        env = env.env
    return env
