"""Builds an SB3 model that steps no environment and shares no random state."""

import dataclasses
import inspect
import json
import random
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, Self

import gymnasium
import numpy as np
import torch
from gymnasium.spaces import Box, Discrete, Space
from stable_baselines3.common.logger import Logger

from bandit_arena.core import checks
from bandit_arena.core.aliases import FilePath, Integers
from bandit_arena.core.problem import Problem

from ..beliefs.averages import Averages
from ..beliefs.scales import Standardiser
from ..engine.base import BuiltInAgent
from ..engine.growth import Growth
from ..engine.requirements import LARGEST_INPUT, require_vector
from ..engine.situation import Situation
from ..engine.state import State, checked, restore_into, state_of
from ..engine.torch_threads import one_thread
from . import weights
from .export import extractor_for, model_file
from .masking import MaskAside

_SET_BY_US = ("self", "policy", "env", "seed")
_BATCHED_CONTEXTS = 1024
_LARGEST_SINGLE = float(np.finfo(np.float32).max)


class SpacesOnly(gymnasium.Env[Any, Any]):
    def __init__(self, observation_space: Space[Any], action_space: Space[Any]) -> None:
        self.observation_space, self.action_space = observation_space, action_space


class SB3Agent(BuiltInAgent):
    """Options go to the algorithm's constructor, and `net_arch` to its `policy_kwargs`.

    Unless `scale` is False, the network gets features and rewards in units that it learns.
    """

    algorithm: ClassVar[Any]
    tuned: ClassVar[dict[str, Any]]
    without_effect: ClassVar[dict[str, str]] = dict.fromkeys(
        ["tensorboard_log", "stats_window_size"], "nothing is logged"
    )
    """Options that the algorithm takes but that would change nothing here, each with the reason."""
    not_saved: tuple[str, ...] = (
        "model",
        "averages",
        "units",
        "seed",
        "_numpy_state",
        "_generator",
        "_outputs",
        "_settings",
    )

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        actions: Space[Any],
        options: dict[str, Any],
    ) -> None:
        self.options = self.tuned | {"scale": True} | options
        settings: dict[str, Any] = {"device": "cpu"} | self.options
        self.takes_rates = scale = checks.flag("scale", settings.pop("scale"))
        super().__init__(problem)
        require_vector(problem)
        observations: Space[Any] = Box(-np.inf, np.inf, (problem.feature_count,))
        if problem.context_count:
            observations = Discrete(problem.context_count)
        defaults = self.option_defaults()
        for name, reason in self.without_effect.items():
            if name in options and options[name] != defaults.get(name):
                raise ValueError(f"{name}={options[name]!r} would have no effect: {reason}")
        network = {"net_arch": settings.pop("net_arch")}
        if isinstance(settings.get("train_freq"), list):  # Saved options are JSON, without tuples.
            settings["train_freq"] = tuple(settings["train_freq"])
        settings["policy_kwargs"] = network | (settings.get("policy_kwargs") or {})
        self._settings = settings.copy()
        if self._mask_size:
            if "features_extractor_class" in settings["policy_kwargs"]:
                raise ValueError("on a masked problem it needs a features extractor of its own")
            observations = Box(-np.inf, np.inf, ((problem.feature_count or 1) + self._mask_size,))
            settings["policy_kwargs"] = settings["policy_kwargs"] | {
                "features_extractor_class": MaskAside,
                "features_extractor_kwargs": {
                    "contexts": problem.context_count,
                    "levels": self._mask_size,
                },
            }

        rewards = (
            dataclasses.replace(problem, reward_range=(0, 1))
            if self.reward_frame != (0, 1)
            else problem
        )
        self.averages, self.units = Averages.for_any(rewards), Standardiser.start(problem, scale)
        self.seed = int(rng.integers(2**31))
        self._numpy_state: Any = np.random.RandomState(self.seed).get_state()
        self._generator = torch.Generator().manual_seed(self.seed)
        self._outputs: list[Any] = []
        with self._own_globals():
            self.model = self._model_for(observations, actions, settings)
        self.model.set_logger(Logger(folder=None, output_formats=[]))
        if self._mask_size:
            policy = self.model.policy
            policy.action_net.register_forward_hook(policy.pi_features_extractor.apply_to)

    def _model_for(self, observations: Any, actions: Any, settings: dict[str, Any]) -> Any:
        python_state, env = random.getstate(), SpacesOnly(observations, actions)
        try:
            return self.algorithm("MlpPolicy", env, seed=self.seed, **settings)
        except (AssertionError, TypeError) as error:
            raise ValueError(f"{self.algorithm.__name__} refused its options: {error}") from None
        finally:
            random.setstate(python_state)

    def _beside_the_arrays(self, path: FilePath) -> bytes | None:
        if Path(path).suffix.lower() != ".zip":
            return None
        space, settings = self.problem.observation_space, self._settings.copy()
        if not isinstance(space, Box):
            count = self.problem.context_count
            space = (
                Discrete(count) if count else Box(-np.inf, np.inf, (self.problem.feature_count,))
            )
        settings["policy_kwargs"] = settings["policy_kwargs"] | extractor_for(self.units)
        own_states = self._numpy_state, self._generator.get_state()
        with self._own_globals():
            plain = self._model_for(space, self.model.action_space, settings)
        self._numpy_state, _ = own_states[0], self._generator.set_state(own_states[1])
        plain.num_timesteps = self.model.num_timesteps
        return model_file(plain, self.model.policy.state_dict())

    @classmethod
    def option_defaults(cls) -> dict[str, Any]:
        """Every option that it takes, with its default."""
        parameters = inspect.signature(cls.algorithm.__init__).parameters.values()
        public = (p for p in parameters if p.name not in _SET_BY_US and p.name[0] != "_")
        return {p.name: p.default for p in public} | cls.tuned | {"scale": True}

    @property
    def belief(self) -> Averages:
        return self.averages

    def act(self, observation: Any, available: Any = None) -> Any:
        situation = self._facing(observation, available)
        with self.lock:
            return self.problem.action_at(self._choose(situation))

    def update(self, observation: Any, action: Any, reward: float) -> None:
        situation = self.situation(observation)
        index, reward = self.problem.action_index(action), self.checked_reward(reward)
        with self.lock:
            self.averages.learn(situation, index, reward)
            self.units.learn(situation.features, reward)
            self._learn(situation, index, reward)

    def situation(self, observation: Any) -> Situation:
        situation = super().situation(observation)
        limit = LARGEST_INPUT if self.takes_rates else _LARGEST_SINGLE
        if len(situation.features) and not np.abs(situation.features).max() <= limit:
            raise ValueError(
                f"the observation holds NaN or infinity, or a number beyond {limit:.0e}"
            )
        return situation

    def state(self) -> State:
        counters = json.dumps([self.model.num_timesteps, *self._numpy_state[2:]])
        return {
            **weights.arrays_of(self.model.policy),
            "generator": self._generator.get_state().numpy(),
            **state_of(self.averages, "averages."),
            **state_of(self.units, "units."),
            "numpy_key": self._numpy_state[1],
            "counters": np.array(counters),
        }

    def restore(self, state: State) -> None:
        fresh = SB3Agent.state(self)
        weights.load_into(self.model.policy, state)
        self._generator.set_state(torch.as_tensor(checked(state, "generator", fresh["generator"])))
        steps, position, *spare_normal = json.loads(str(state["counters"]))
        words = checked(state, "numpy_key", fresh["numpy_key"])
        if not (
            type(steps) is int and steps >= 0 and 0 <= position <= len(words) and words[1:].any()
        ):
            raise ValueError("its counters are impossible")
        self.model.num_timesteps = steps
        self._numpy_state = ("MT19937", words, position, *spare_normal)
        restore_into(self.averages, state, "averages.")
        restore_into(self.units, state, "units.")

    def inherit(self, old: Self, growth: Growth) -> None:
        """Keeps the network's weights. The optimiser, and decisions still open, start afresh."""
        growth.require_same_inputs()
        growth.carry(self.averages, old.averages)
        growth.carry(self.units, old.units)
        self.model.num_timesteps = old.model.num_timesteps
        inputs = growth.contexts if self.problem.context_count else None
        chains = zip(self._chains(growth), old._chains(growth), strict=True)
        for (network, outputs), (former, _) in chains:
            weights.carry_over(network, former, inputs, outputs)

    @property
    def _mask_size(self) -> int:
        """How many entries of a mask follow each observation that the network is given."""
        return 0

    @abstractmethod
    def _chains(self, growth: Growth) -> list[tuple[list[Any], Integers | None]]:
        """Each network's modules from input to output, and where the old outputs lie among its."""

    @abstractmethod
    def _draw(self, situation: Situation) -> int:
        """A choice that changes nothing but the generator."""

    def _choose(self, situation: Situation) -> int:
        return self._draw(situation)

    def _rehearse(self, situation: Situation) -> int:
        state, index = self._generator.get_state(), self._draw(situation)
        self._generator.set_state(state)
        return index

    @abstractmethod
    def _learn(self, situation: Situation, action: int, reward: float) -> None: ...

    @abstractmethod
    def _forward(self, observations: torch.Tensor) -> list[Any]:
        """What the subclass needs from the network, for each observation of a batch."""

    def _output(self, situation: Situation) -> Any:
        """The network changes only in training, so discrete contexts share one pass till then."""
        if self._outputs:
            return self._outputs[situation.context]
        batched = 0 < self.problem.context_count <= _BATCHED_CONTEXTS and not self._mask_size
        batch = np.arange(self.problem.context_count) if batched else self._input(situation)
        if self._mask_size:
            batch = np.append(batch, self._mask(situation)).astype(np.float32)[None]
        self.model.policy.set_training_mode(False)
        with torch.no_grad(), one_thread():
            outputs = self._forward(torch.as_tensor(batch, device=self.model.device))
        self._outputs = outputs if batched else []
        return outputs[situation.context if batched else 0]

    def _input(self, situation: Situation) -> np.ndarray:
        return (
            np.array([situation.context])
            if self.problem.context_count
            else self.units.inputs(situation.features[None])
        )

    def _mask(self, situation: Situation) -> list[float]:
        offer, mask = situation.offer, [0.0] * self._mask_size
        for rank in range(offer.level_count(len(mask)) if mask else 0):
            mask[offer.level(rank)] = 1.0
        return mask

    def _train(self, *arguments: int) -> None:
        progress = self.model.num_timesteps / self.problem.horizon
        # SB3 has no public way to tell its schedules how far along it is.
        self.model._current_progress_remaining = max(0.0, 1 - progress)
        with self._own_globals():
            self.model.train(*arguments)
        self._outputs = []

    @contextmanager
    def _own_globals(self) -> Iterator[None]:
        """SB3 draws from the global generators, so they hold this agent's state while it runs."""
        with one_thread():
            numpy_state, torch_state = np.random.get_state(), torch.get_rng_state()
            np.random.set_state(self._numpy_state)
            torch.set_rng_state(self._generator.get_state())
            try:
                yield
            finally:
                self._numpy_state = np.random.get_state()
                self._generator.set_state(torch.get_rng_state())
                np.random.set_state(numpy_state)
                torch.set_rng_state(torch_state)
