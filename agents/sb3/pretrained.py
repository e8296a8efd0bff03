"""Plays a policy from one of SB3's own files. Loading one runs the code in it."""

import functools
import inspect
import io
import pickle
from contextlib import nullcontext
from typing import Any, Self

import numpy as np
import torch
from stable_baselines3.common.save_util import load_from_zip_file

from bandit_arena.core import checks
from bandit_arena.core.designs import over_designs
from bandit_arena.core.history import Histories, as_levels, as_seen
from bandit_arena.core.problem import Problem

from ..engine.torch_threads import one_thread
from ..protocol import NotApplicable
from .preprocessing import Preprocessor, detect_normalization

# Only training needs these, and they are the first to break between versions of Python.
_UNUSED = dict.fromkeys(["learning_rate", "lr_schedule", "clip_range", "exploration_schedule"], 0.0)
_SCORE_LAYER_NAMES = ("action_net", "q_net", "quantile_net")
"""The policy's module whose output has a last axis of action scores, by type of algorithm."""


class Network:
    """A file's policy. It holds nothing of any run, so all runs and copies share it."""

    def __init__(self, content: bytes, statistics: bytes | bool | None) -> None:
        data: Any
        data, weights, _ = load_from_zip_file(
            io.BytesIO(content), custom_objects=_UNUSED, device="cpu"
        )
        self.observations, self.actions = data["observation_space"], data["action_space"]
        self.policy = _blank_policy(data)
        self.policy.load_state_dict(weights["policy"])
        layers = [getattr(self.policy, name, None) for name in _SCORE_LAYER_NAMES]
        self.scorer: Any = next((layer for layer in layers if layer is not None), None)
        self.normaliser = pickle.loads(statistics) if isinstance(statistics, bytes) else None
        if statistics is None and detect_normalization(data):
            raise ValueError(
                "it was trained under VecNormalize: name the file of its statistics, as in "
                "normalize='stats.pkl', or pass normalize=False if they left observations alone"
            )

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


network_in = functools.lru_cache(maxsize=8)(Network)


class PretrainedAgent:
    """A saved policy with fixed weights.

    A recurrent state, stacked frames and the history of `ObserveHistory` last for one episode.

    Attributes:
        note: What was inferred about the model's input, for the leaderboard.
    """

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        network: Network,
        deterministic: bool,
        n_stack: int | None,
    ) -> None:
        self.problem = problem
        self._network = network
        self._state: Any = None
        self._rng = None if checks.flag("deterministic", deterministic) else rng
        if self._rng and not hasattr(network.policy, "action_dist"):
            raise ValueError("it has no chances to draw from: drop deterministic=False")
        if problem.masked and network.scorer is None:
            raise NotApplicable(f"its {type(network.policy).__name__} cannot be given a mask")
        counts = np.ravel(getattr(network.actions, "nvec", getattr(network.actions, "n", ())))
        self._counts = tuple(counts.tolist())
        if self._counts not in (problem.level_counts, (problem.action_count,)):
            raise NotApplicable(f"its actions are {network.actions}, not {problem.action_space}")
        frame_count = None if n_stack is None else checks.whole_number("n_stack", n_stack)
        space = problem.observation_space
        self._histories = None
        if network.observations == Histories.space_for(problem):
            self._histories = Histories(problem, 1)
            space = network.observations
        self._preprocessor = Preprocessor(
            space, network.observations, network.normaliser, frame_count
        )
        self.note = ""
        if n_stack is None and self._preprocessor.has_state:
            self.note = (
                f"Its input is the last {self._preprocessor.frame_count} observations, as under "
                "VecFrameStack. If it was trained on larger observations, pass n_stack=1."
            )
        self._choices: dict[int, int] = {}

    def act(self, observation: Any, available: Any = None) -> Any:
        problem = self.problem
        if self._histories:
            observation = self._histories.vectors(as_seen(problem, [observation]))[0]
            self._histories.steps += 1
        elif problem.context_count:
            observation = problem.context_index(observation)
            if observation in self._choices:
                return problem.action_at(self._choices[observation])
        index = self._predict(observation, available)
        if type(observation) is int and not (problem.masked or self._rng or self._state):
            self._choices[observation] = index
        return problem.action_at(index)

    def update(self, observation: Any, action: Any, reward: float) -> None:
        if self._histories:
            seen = as_seen(self.problem, [observation])
            self._histories.learn(seen, as_levels(self.problem, [action]), reward)

    def on_episode_end(self, final_observation: Any, terminated: bool) -> None:
        """Clear the state of the episode, as SB3's `evaluate_policy` does."""
        self._state = None
        self._preprocessor.reset_episode()
        if self._histories:
            self._histories.restart()

    def _predict(self, observation: Any, available: Any) -> int:
        network, offsets = self._network, np.zeros(sum(self._counts))
        if self._rng:  # The highest score after Gumbel noise is a draw from the softmax.
            offsets += self._rng.gumbel(size=len(offsets))
        if self.problem.masked:
            mask = self.problem.checked_mask(available)
            if self._counts != self.problem.level_counts:
                mask = over_designs(mask, self.problem.level_counts, np.logical_and)
            offsets[~mask] = -1e30
        observation = self._preprocessor.transform_observation(observation)

        def shift(_layer: Any, _inputs: Any, scores: torch.Tensor) -> torch.Tensor:
            return scores + torch.as_tensor(offsets, dtype=scores.dtype)

        if isinstance(observation, np.ndarray):
            observation = observation.copy()  # torch warns of arrays that are read-only.
        with (
            one_thread(),
            network.scorer.register_forward_hook(shift) if offsets.any() else nullcontext(),
        ):
            action, self._state = network.policy.predict(
                observation, self._state, deterministic=True
            )
        return int(np.ravel_multi_index(tuple(np.ravel(action)), self._counts))


def _blank_policy(data: dict[str, Any]) -> Any:
    """Built as its algorithm would, which the file does not name."""
    kind = data["policy_class"]
    taken = inspect.signature(kind).parameters
    is_sb3s_own = kind.__module__.startswith(("stable_baselines3.", "sb3_contrib."))
    options = dict(data["policy_kwargs"])
    if "use_sde" in taken:
        options["use_sde"] = data.get("use_sde", False)
    # An optimiser takes seconds to import, and only a user's class may read it.
    if is_sb3s_own and "optimizer_class" in taken:
        options["optimizer_class"] = lambda *_, **__: None
    has_schedule = "lr_schedule" in taken or not is_sb3s_own  # ARS has none.
    schedule = [lambda _: 0.0] if has_schedule else []
    return kind(data["observation_space"], data["action_space"], *schedule, **options)
