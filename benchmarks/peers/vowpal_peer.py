"""Vowpal Wabbit's SquareCB as a plug-in.

Vowpal Wabbit has no build for Python 3.15, so it runs in the environment that `make peers` creates.
"""

import os
import pickle
import subprocess
import weakref
from pathlib import Path
from typing import Any

import numpy as np
from peer_features import context_table, design_table

from bandit_arena.envs import BanditEnv, Problem

PEERS_DIRECTORY = Path(__file__).parent
DEFAULT_PYTHON = PEERS_DIRECTORY.parents[1] / ".venv" / "peers" / "bin" / "python"


class SquareCB:
    """Forwards each call to a `vowpal_worker.py` process of its own."""

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        gamma_scale: float = 10.0,
        learning_rate: float = 0.5,
    ) -> None:
        self.problem = problem
        self.rng = rng
        self.calls: list[tuple[str, tuple[Any, ...]]] = []
        python = Path(os.environ.get("PEERS_PYTHON", DEFAULT_PYTHON))
        if not python.exists():
            raise FileNotFoundError(f"{python} does not exist: run `make peers`")
        self.process: Any = subprocess.Popen(
            [python, PEERS_DIRECTORY / "vowpal_worker.py"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        weakref.finalize(self, self.process.communicate)
        contexts = context_table(problem) if problem.context_count else []
        pickle.dump(
            (contexts, design_table(problem), gamma_scale, learning_rate), self.process.stdin
        )

    def act(self, observation: Any) -> Any:
        context = self.encode_context(observation)
        return self.problem.action_at(self.call_worker("select_action", context, self.rng.random()))

    def update(self, observation: Any, action: Any, reward: float) -> None:
        context = self.encode_context(observation)
        self.call_worker("update_model", context, self.problem.action_index(action), reward)

    def encode_context(self, observation: Any) -> Any:
        return (
            self.problem.context_index(observation) if self.problem.context_count else observation
        )

    def call_worker(self, method_name: str, *arguments: Any) -> Any:
        self.calls.append((method_name, arguments))
        pickle.dump((method_name, arguments), self.process.stdin)
        self.process.stdin.flush()
        return pickle.load(self.process.stdout)


def measure_decision_seconds(env: BanditEnv, trial_count: int = 3, **options: float) -> float:
    """Return Vowpal Wabbit's best CPU seconds per decision over one episode of `env`.

    Each trial repeats the episode's calls inside a new worker, so the pipe is not timed.
    """
    observation, _ = env.reset(seed=0)
    agent = SquareCB(env.problem, np.random.default_rng(0), **options)
    for _ in range(env.problem.horizon):
        action = agent.act(observation)
        next_observation, reward, *_ = env.step(action)
        agent.update(observation, action, reward)
        observation = next_observation
    durations = [
        SquareCB(env.problem, agent.rng, **options).call_worker("time_calls", agent.calls)
        for _ in range(trial_count)
    ]
    return min(durations) / env.problem.horizon
