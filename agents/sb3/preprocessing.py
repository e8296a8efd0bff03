"""Reproduces the wrappers between an environment and a saved SB3 model."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, Space
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.vec_env import StackedObservations, VecNormalize

from ..protocol import NotApplicable

_MIN_DISTINCT_VALUES = 3
"""Any two points lie on a line, so fewer values cannot show an affine relation."""


class Preprocessor:
    """Applies `VecFrameStack` and `VecNormalize`. `policy.predict` transposes images itself.

    Args:
        space: The observation space of the environment.
        model_space: The observation space of the model.
        normalizer: The `VecNormalize` that the model was trained under, if any.
        frame_count: The `n_stack` of its `VecFrameStack`. None infers it from the two spaces.

    Raises:
        NotApplicable: If these wrappers cannot turn `space` into `model_space`.
    """

    def __init__(
        self,
        space: Space[Any],
        model_space: Space[Any],
        normalizer: VecNormalize | None,
        frame_count: int | None,
    ) -> None:
        self._normalizer = normalizer
        self._normalizes_frames = False
        self._stack: StackedObservations[Any] | None = None
        self._is_first_step = True
        self.frame_count = 1
        if frame_count in (None, 1) and matches_space(model_space, space):
            return

        self.frame_count = frame_count or _infer_frame_count(space, model_space)
        if normalizer and matches_space(normalizer.observation_space, space):
            self._normalizes_frames = True
        for stack in _list_stacks(space, self.frame_count):
            if matches_space(model_space, stack.stacked_observation_space):
                self._stack = stack
                return
        raise NotApplicable(
            f"it observes {model_space}, which is not {space}, nor that under ObserveHistory or "
            "VecFrameStack"
        )

    @property
    def has_state(self) -> bool:
        """Whether the model's input depends on earlier observations."""
        return self._stack is not None

    def reset_episode(self) -> None:
        self._is_first_step = True

    def transform_observation(self, observation: Any) -> Any:
        """Return the model's input for the episode's next observation."""
        if self._normalizes_frames:
            observation = self._normalize_observation(observation)
        if self._stack:
            batch = _map_arrays(lambda array: np.asarray(array)[None], observation)
            if self._is_first_step:
                batch = self._stack.reset(batch)
            else:
                batch, _ = self._stack.update(batch, np.zeros(1, dtype=bool), [{}])
            self._is_first_step = False
            observation = _map_arrays(lambda array: array[0], batch)
        if not self._normalizes_frames:
            observation = self._normalize_observation(observation)
        return observation

    def _normalize_observation(self, observation: Any) -> Any:
        if self._normalizer is None:
            return observation
        space: Any = self._normalizer.observation_space
        if isinstance(observation, dict):
            observation = {
                key: _transpose_image(array, space[key]) for key, array in observation.items()
            }
        else:
            observation = _transpose_image(observation, space)
        return self._normalizer.normalize_obs(observation)


def matches_space(model_space: Space[Any], space: Space[Any]) -> bool:
    """Return whether a model with `model_space` accepts the observations of `space`."""
    if isinstance(model_space, Dict) and isinstance(space, Dict):
        return model_space.keys() == space.keys() and all(
            matches_space(model_space[key], space[key]) for key in space.spaces
        )
    if isinstance(model_space, Box) and isinstance(space, Box):
        # SB3 moves the channels of a height x width x channel image to the front.
        transposed_shape = (*space.shape[-1:], *space.shape[:-1])
        is_transposed = is_image_space(model_space) and model_space.shape == transposed_shape
        return model_space.shape == space.shape or is_transposed
    if isinstance(model_space, Discrete) and isinstance(space, Discrete):
        return bool(model_space.n == space.n)
    return bool(model_space == space)


def detect_normalization(model_data: dict[str, Any]) -> bool:
    """Return whether a model's saved attributes prove that it was trained under `VecNormalize`."""
    original = model_data.get("_last_original_obs")
    space = model_data["observation_space"]
    if original is None or isinstance(space, Discrete):
        return False
    if "replay_buffer_class" not in model_data:
        return True
    # An off-policy algorithm always stores it. Without VecNormalize it is the previous observation.
    latest = model_data["_last_obs"]
    if isinstance(space, Dict):
        return any(_is_normalized(original[key], latest[key], space[key]) for key in space.spaces)
    return _is_normalized(original, latest, space)


def _is_normalized(original: np.ndarray, latest: np.ndarray, space: Space[Any]) -> bool:
    """Compare two batches of observations, each with a row per training environment."""
    if not isinstance(space, Box) or original.shape != latest.shape:
        return False
    if original.dtype != latest.dtype:  # VecNormalize returns float32.
        return True
    if all(map(space.contains, original)) and not all(map(space.contains, latest)):
        return True
    # Normalisation is an increasing affine map of each feature, and the same in every environment.
    columns = zip(
        original.reshape(len(original), -1).T, latest.reshape(len(latest), -1).T, strict=True
    )
    slopes = []
    for inputs, outputs in columns:
        if len(np.unique(inputs)) >= _MIN_DISTINCT_VALUES:
            slope, intercept = np.polyfit(inputs.astype(float), outputs.astype(float), 1)
            if slope <= 0 or not np.allclose(slope * inputs + intercept, outputs, atol=1e-4):
                return False
            slopes.append(slope)
    return not np.allclose(slopes, 1)  # A step counter is affine too, with slope 1.


def _infer_frame_count(space: Space[Any], model_space: Space[Any]) -> int:
    """Return the ratio of the two sizes if the bounds agree, as stacking requires, and else 1."""
    if isinstance(space, Dict) and isinstance(model_space, Dict):
        shared_keys = [key for key in space.spaces if key in model_space.spaces]
        return min(
            (_infer_frame_count(space[key], model_space[key]) for key in shared_keys), default=1
        )
    if not (isinstance(space, Box) and isinstance(model_space, Box)):
        return 1
    frame_count = math.prod(model_space.shape) // math.prod(space.shape)
    has_same_bounds = all(
        np.array_equal(np.sort(np.repeat(bound, frame_count)), np.sort(model_bound, axis=None))
        for bound, model_bound in [(space.low, model_space.low), (space.high, model_space.high)]
    )
    return frame_count if has_same_bounds else 1


def _list_stacks(space: Any, frame_count: int) -> Iterator[StackedObservations[Any]]:
    """Yield a stack for each `channels_order`, with SB3's default first."""
    parts = space.spaces.values() if isinstance(space, Dict) else [space]
    if frame_count > 1 and all(isinstance(part, Box) and part.shape for part in parts):
        for channels_order in (None, "first", "last"):
            yield StackedObservations(1, frame_count, space, channels_order)


def _transpose_image(array: Any, space: Space[Any]) -> Any:
    """Move the channels to the front if `VecTransposeImage` came before `VecNormalize`."""
    if np.ndim(array) == 3 and np.shape(array) != space.shape:
        return np.moveaxis(array, -1, 0)
    return array


def _map_arrays(function: Any, observation: Any) -> Any:
    if isinstance(observation, dict):
        return {key: function(array) for key, array in observation.items()}
    return function(observation)
