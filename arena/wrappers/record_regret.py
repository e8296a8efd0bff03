"""Puts each step's regret in `info`."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.utils import RecordConstructorArgs
from gymnasium.vector import SyncVectorEnv, VectorEnv, VectorWrapper

from bandit_arena.envs.engine.vector import BanditVectorEnv

from ..tasks.tap import Tap, tapped
from ..tasks.task import truth_of
from ..tasks.terms import problem_of


class RecordRegret(gymnasium.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """Adds `info["regret"]`: the best true mean on offer at this step, less the chosen action's.

    It is measured beneath all other wrappers, in the environment's own units. For a vector
    environment it is an array, with 0 where the step was a reset.
    """

    def __new__(cls, env: Any = None) -> Any:
        return _RecordRegrets(env) if isinstance(env, VectorEnv) else super().__new__(cls)

    def __init__(self, env: Any) -> None:
        RecordConstructorArgs.__init__(self)
        env, self._tap = _tapped(env)
        gymnasium.Wrapper.__init__(self, env)

    def step(self, action: Any) -> Any:
        *result, info = self.env.step(action)
        return *result, info | {"regret": self._tap.take()[0]}


class _RecordRegrets(VectorWrapper):
    single_wrapper_class = RecordRegret

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self._taps: list[Tap] = []
        if isinstance(inner := env.unwrapped, SyncVectorEnv):
            inner.envs[:], self._taps[:] = zip(*map(_tapped, inner.envs), strict=True)
        elif not isinstance(inner, BanditVectorEnv):
            raise ValueError(
                f"RecordRegret cannot see into {type(inner).__name__}: wrap each environment, "
                "as with make_vec(..., wrappers=[RecordRegret])"
            )

    def step(self, actions: Any) -> Any:
        *result, info = self.env.step(actions)
        inner: Any = self.unwrapped
        regrets = np.array([tap.take()[0] for tap in self._taps] or inner.last_regrets())
        return *result, info | {"regret": regrets, "_regret": np.ones(self.num_envs, dtype=bool)}


def _tapped(env: Any) -> tuple[Any, Tap]:
    if truth_of(env.unwrapped) == "none":
        raise ValueError(
            f"{env.unwrapped} does not tell its true means, so it has no regret: it needs its own "
            "expected_reward and best_action"
        )
    return tapped(env, problem_of(env.unwrapped))
