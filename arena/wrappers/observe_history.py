"""Shows a policy its own episode so far, so that it can learn to explore."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box
from gymnasium.utils import RecordConstructorArgs
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space, iterate

from bandit_arena.core.history import Histories, as_levels, as_seen
from bandit_arena.core.problem import Problem
from bandit_arena.envs import BanditEnv


class ObserveHistory(gymnasium.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """Makes the observation a `float32` vector of, in this order:

    - the observation, flattened, or one-hot if there are several discrete ones;
    - the last action, one-hot for each factor, and its reward;
    - each action's or level's tries as a share of the horizon, and then its mean reward, or 0
      before any try. With discrete observations these are the present context's;
    - the share of the horizon that is left.

    Since the policy sees the time, the horizon also terminates the episode: there is no future
    left to bootstrap from. `horizon` is needed only where the environment states none.
    """

    def __new__(cls, env: Any = None, horizon: int | None = None) -> Any:
        is_vector = isinstance(env, VectorEnv)
        return _ObserveHistories(env, horizon) if is_vector else super().__new__(cls)

    def __init__(self, env: Any, horizon: int | None = None) -> None:
        RecordConstructorArgs.__init__(self, horizon=horizon)
        gymnasium.Wrapper.__init__(self, env)
        steps = _horizon_of(env) if horizon is None else horizon
        self._problem = Problem(env.observation_space, env.action_space, steps)
        self._histories = Histories(self._problem, 1)
        self.observation_space = Histories.space_for(self._problem)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        observation, info = self.env.reset(seed=seed, options=options)
        self._histories.restart()
        self._seen = as_seen(self._problem, [observation])
        return self._histories.vectors(self._seen)[0], info

    def step(self, action: Any) -> Any:
        observation, reward, ended, cut, info = self.env.step(action)
        histories, problem = self._histories, self._problem
        histories.learn(self._seen, as_levels(problem, [action]), reward)
        histories.steps += 1
        self._seen = as_seen(problem, [observation])
        ended = bool(ended or (cut and histories.steps[0] >= problem.horizon))
        return histories.vectors(self._seen)[0], reward, ended, cut, info


class _ObserveHistories(VectorWrapper):
    single_wrapper_class = ObserveHistory

    def __init__(self, env: Any, horizon: int | None) -> None:
        super().__init__(env)
        steps = _horizon_of(env) if horizon is None else horizon
        self._problem = Problem(env.single_observation_space, env.single_action_space, steps)
        self._histories = Histories(self._problem, self.num_envs)
        self._mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self._restarting = np.zeros(self.num_envs, dtype=bool)
        self.single_observation_space = Histories.space_for(self._problem)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> Any:
        chosen = (options or {}).get("reset_mask", slice(None))
        observations, info = self.env.reset(seed=seed, options=options)
        self._histories.restart(chosen)
        self._restarting[chosen] = False
        return self._vectors(observations), info

    def step(self, actions: Any) -> Any:
        observations, rewards, ended, cut, info = self.env.step(actions)
        histories = self._histories
        histories.learn(self._seen, as_levels(self._problem, actions), rewards)
        histories.steps += 1
        ended = ended | (cut & (histories.steps >= self._problem.horizon))
        if self._mode is AutoresetMode.NEXT_STEP:
            histories.restart(self._restarting)
            self._restarting = ended | cut
        elif "final_obs" in info:
            info["final_obs"] = self._finals(observations, info["final_obs"], ended | cut)
            histories.restart(ended | cut)
        return self._vectors(observations), rewards, ended, cut, info

    def _vectors(self, observations: Any) -> np.ndarray:
        if not (self._problem.context_count or isinstance(self._problem.observation_space, Box)):
            observations = iterate(self.env.observation_space, observations)
        self._seen = as_seen(self._problem, observations)
        return self._histories.vectors(self._seen)

    def _finals(self, upcoming: Any, finals: np.ndarray, is_over: np.ndarray) -> np.ndarray:
        pairs = zip(iterate(self.env.observation_space, upcoming), finals, strict=True)
        seen = as_seen(self._problem, [new if last is None else last for new, last in pairs])
        vectors, finals = self._histories.vectors(seen), finals.copy()
        for position in np.flatnonzero(is_over):
            finals[position] = vectors[position]
        return finals


def _horizon_of(env: Any) -> int:
    inner = env.unwrapped
    if isinstance(env, VectorEnv) and hasattr(inner, "envs"):
        return _horizon_of(inner.envs[0])
    limits = [
        getattr(inner, "episode_steps", None) if isinstance(env, VectorEnv) else None,
        inner.problem.horizon if isinstance(inner, BanditEnv) else None,
        env.spec and env.spec.max_episode_steps,
    ]
    if not any(limits):
        raise ValueError("this environment states no horizon: pass ObserveHistory one")
    return min(filter(None, limits))
