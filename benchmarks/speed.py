"""Times each interface beside its fastest peer, in one run: make bench

Each figure is the best of several alternating trials, in CPU seconds on one core.
"""

import contextlib
import os
import platform
import runpy
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
import river.bandit
import river.proba
import torch
from speed_peers import NumPyLinUCB, NumPyThompson, vectorised_thompson
from stable_baselines3 import PPO
from stable_baselines3.common import env_util
from tabulate import tabulate
from threadpoolctl import threadpool_limits

import bandit_arena
from bandit_arena.agents import PPOAgent
from bandit_arena.sb3 import make_vec_env
from bandit_arena.wrappers import ObserveHistory

META_RL = {
    "env_kwargs": {"arms": 5, "horizon": 20, "resample_world": True},
    "wrapper_class": ObserveHistory,
}
Work = Callable[[], int]
"""Does some work, and returns how many decisions or steps that was."""


def rates(*works: Work, trials: int = 5) -> list[float]:
    best = [0.0] * len(works)
    for _ in range(trials):
        for position, work in enumerate(works):
            started = time.process_time()
            count = work()
            best[position] = max(best[position], count / (time.process_time() - started))
    return best


def leaderboard(task: str, agent: object, runs: int, horizon: int = 1000) -> Work:
    def work() -> int:
        results = bandit_arena.evaluate(task, agent, runs, horizon=horizon, progress=False)
        return int(results.leaderboard.runs.item()) * horizon

    return work


def agent_loop(build: Callable[[], object], observations: list, means: np.ndarray) -> Work:
    """Rewards are drawn beforehand, so that only `act` and `update` are timed."""
    rewards = (
        (np.random.default_rng(0).random((len(observations), 1)) < means).astype(float).tolist()
    )

    def work() -> int:
        agent = build()
        for observation, outcomes in zip(observations, rewards, strict=True):
            action = agent.act(observation)
            agent.update(observation, action, outcomes[action])
        return len(observations)

    return work


def river_thompson(means: np.ndarray) -> int:
    policy = river.bandit.ThompsonSampling(river.proba.Beta(), seed=0)
    arms = list(range(len(means)))
    for outcomes in (np.random.default_rng(0).random((5000, 1)) < means).tolist():
        arm = policy.pull(arms)
        policy.update(arm, outcomes[arm])
    return 5000


def stepping(env_id: str) -> Work:
    env = gymnasium.make(env_id)
    env.action_space.seed(0)
    actions = [env.action_space.sample() for _ in range(1000)] * 100

    def work() -> int:
        env.reset(seed=0)
        for action in actions:
            if env.step(action)[3]:
                env.reset()
        return len(actions)

    return work


def vector_stepping(env_id: str) -> Work:
    envs = gymnasium.make_vec(env_id, 1024, vectorization_mode="vector_entry_point")
    envs.action_space.seed(0)
    actions = [envs.action_space.sample() for _ in range(50)] * 62  # Past an episode's end.
    envs.reset(seed=0)

    def work() -> int:
        for action in actions:
            envs.step(action)
        return 1024 * len(actions)

    return work


def sb3_stepping(make: Callable, env_id: str, steps: int, **settings: object) -> Work:
    envs = make(env_id, 256, 0, **settings)
    actions = np.array([envs.action_space.sample() for _ in range(256)])
    envs.reset()

    def work() -> int:
        for _ in range(steps):
            envs.step(actions)
        return 256 * steps

    return work


def sb3_learn() -> int:
    settings = dict(PPOAgent.tuned)
    network = {"net_arch": settings.pop("net_arch")}
    model = PPO("MlpPolicy", gymnasium.make("AdDesign-v0"), policy_kwargs=network, **settings)
    return model.learn(3000).num_timesteps


class Idle:
    """Costs next to nothing itself, so that what is measured is the arena."""

    def __init__(self, problem, rng):
        self.action = problem.action_at(0)

    def act(self, observation):
        return self.action

    def update(self, observation, action, reward):
        pass


def overhead_microseconds(task: str) -> float:
    def alone() -> int:
        agent = Idle(bandit_arena.make_env(task).problem, None)
        for _ in range(300_000):
            agent.update(0, agent.act(0), 0.0)
        return 300_000

    in_arena, by_itself = rates(leaderboard(task, Idle, 100, 3000), alone)
    return 1e6 / in_arena - 1e6 / by_itself


def wall_seconds(*arguments: str, cold: bool = False) -> float:
    times = []
    for _ in range(2 if cold else 5):
        with tempfile.TemporaryDirectory() as empty:
            environment = os.environ | ({"NUMBA_CACHE_DIR": empty} if cold else {})
            started = time.perf_counter()
            subprocess.run(
                [sys.executable, *arguments], env=environment, check=True, capture_output=True
            )
            times.append(time.perf_counter() - started)
    return min(times)


def comparisons() -> dict[str, tuple[Work, list[tuple[str, Work]]]]:
    """Per peer, its work and the interfaces that are held against it."""
    rng = np.random.default_rng(0)
    means, points = rng.random(10), rng.normal(size=(20_000, 10))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    no_context, contexts = [0] * len(points), list(points.astype(np.float32))
    make = bandit_arena.make_agent
    example = Path(__file__).parents[1] / "examples" / "fast_agent.py"
    fast_agent = runpy.run_path(str(example))["FastAgent"]

    thompson = agent_loop(partial(make, "thompson", "bernoulli"), no_context, means)
    linucb = agent_loop(partial(make, "linucb", "linear"), contexts, means)
    ten_arms = leaderboard("bernoulli", "thompson", 1000)
    hundred_arms = leaderboard("bernoulli(arms=100)", "thompson", 1000)
    return {
        "NumPy over 1,000 runs, 10 arms": (
            partial(vectorised_thompson, 10),
            [("`evaluate`, `thompson`, 10 arms", ten_arms)],
        ),
        "NumPy over 1,000 runs, 100 arms": (
            partial(vectorised_thompson, 100),
            [("`evaluate`, `thompson`, 100 arms", hundred_arms)],
        ),
        "river's `ThompsonSampling`": (
            partial(river_thompson, means),
            [("`evaluate`, `thompson`, 10 arms", ten_arms)],
        ),
        "NumPy Thompson loop": (
            agent_loop(partial(NumPyThompson, 10), no_context, means),
            [("`act` + `update`, `thompson`", thompson)],
        ),
        "NumPy Sherman-Morrison loop": (
            agent_loop(partial(NumPyLinUCB, 10, 10), list(points), means),
            [
                ("`evaluate`, `linucb`, 10 x 10", leaderboard("linear", "linucb", 100, 5000)),
                ("`act` + `update`, `linucb`", linucb),
            ],
        ),
        "The built-in `ucb1`": (
            leaderboard("ads", "ucb1", 300, 3000),
            [("`evaluate`, `examples/fast_agent.py`", leaderboard("ads", fast_agent, 300, 3000))],
        ),
        "river's `KArmedTestbed-v0`": (
            stepping("river_bandits/KArmedTestbed-v0"),
            [
                ("`step`, `BernoulliBandit-v0`", stepping("BernoulliBandit-v0")),
                ("`step`, `PewterRegions-v0`", stepping("PewterRegions-v0")),
                ("`step`, `AdDesign-v0`", stepping("AdDesign-v0")),
            ],
        ),
        "1,024 x CartPole, native": (
            vector_stepping("CartPole-v1"),
            [
                ("`step`, 1,024 x `PewterRegions-v0`", vector_stepping("PewterRegions-v0")),
                ("`step`, 1,024 x `AdDesign-v0`", vector_stepping("AdDesign-v0")),
            ],
        ),
        **{
            f"`DummyVecEnv`, {what}": (
                sb3_stepping(env_util.make_vec_env, env_id, 100, **settings),
                [
                    (
                        f"`sb3.make_vec_env`, 256 x {what}",
                        sb3_stepping(make_vec_env, env_id, 1000, **settings),
                    )
                ],
            )
            for what, env_id, settings in [
                ("`AdDesign-v0`", "AdDesign-v0", {}),
                ("meta-RL", "BernoulliBandit-v0", META_RL),
            ]
        },
        "SB3's `learn()`": (
            sb3_learn,
            [("`ppo` online", leaderboard("AdDesign-v0", "ppo", 1, 3000))],
        ),
    }


def processor() -> str:
    with contextlib.suppress(OSError, StopIteration):
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        return next(line for line in lines if line.startswith("model name")).partition(": ")[2]
    return platform.processor()


def main(only: str = "") -> None:
    threadpool_limits(1)
    torch.set_num_threads(1)
    rows = []
    for peer, (theirs, interfaces) in comparisons().items():
        for interface, ours in (each for each in interfaces if only in each[0]):
            our_rate, their_rate = rates(ours, theirs)
            ratio = our_rate / their_rate
            figures = [f"{our_rate:,.0f}", peer, f"{their_rate:,.0f}", f"{ratio:.1f}x"]
            rows.append([interface, *figures])
    headers = ["Interface", "Per second", "Peer", "Per second", "Ratio"]
    print(tabulate(rows, headers, "github", disable_numparse=True), end="\n\n")

    small = [
        "-m",
        "bandit_arena",
        "evaluate",
        "--agent",
        "thompson",
        "greedy",
        "linucb",
        "--runs",
        "20",
    ]
    costs = [
        ("Overhead per Python step, `pewter`", partial(overhead_microseconds, "pewter"), "µs"),
        ("Overhead per Python step, `ads`", partial(overhead_microseconds, "ads"), "µs"),
        ("`import bandit_arena`", partial(wall_seconds, "-c", "import bandit_arena"), "s"),
        ("`--help`", partial(wall_seconds, "-m", "bandit_arena", "evaluate", "--help"), "s"),
        ("A small leaderboard, once compiled", partial(wall_seconds, *small), "s"),
        ("The same, the first time", partial(wall_seconds, *small, cold=True), "s"),
    ]
    rows = [[what, f"{measure():.2f} {unit}"] for what, measure, unit in costs if only in what]
    print(tabulate(rows, ["Cost", "Measured"], "github"))
    print(f"\n{processor()}, {os.cpu_count()} cores, Python {platform.python_version()}")


if __name__ == "__main__":
    main(*sys.argv[1:])
