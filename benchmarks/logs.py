"""Tests the estimators and the replay on logs from our own worlds, where the truth is known.

python benchmarks/logs.py coverage|replay|peer [seed]
"""

import sys
import time
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from tabulate import tabulate
from threadpoolctl import threadpool_limits

import bandit_arena
from bandit_arena.envs import Luck
from bandit_arena.envs.engine.truth import mean_of


class Sample(NamedTuple):
    table: pd.DataFrame
    means: np.ndarray
    """Rows x actions."""

    def log(self) -> bandit_arena.Log:
        context = [name for name in self.table if name.startswith("x")]
        return bandit_arena.Log(self.table, "a", "r", "p", context, actions=self.means.shape[1])


def softmax(scores: np.ndarray) -> np.ndarray:
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def standard(means: np.ndarray) -> np.ndarray:
    return (means - means.mean(axis=1, keepdims=True)) / means.std(axis=1, keepdims=True)


def sample(task: str, rows: int, bias: float, world: int, seed: int, floor: float = 0) -> Sample:
    """The logger favours good actions by `bias` per deviation, or bad ones if that is negative."""
    env, rng = bandit_arena.make_env(task, world_seed=world), np.random.default_rng(seed)
    block, actions = env.world.block(Luck(seed, np.arange(rows))), env.problem.action_count
    means = mean_of(block.truth, block.rows[:, None], np.arange(actions))
    chances = (1 - floor) * softmax(bias * standard(means)) + floor / actions
    chosen = (chances.cumsum(axis=1) < rng.random((rows, 1))).sum(axis=1).clip(max=actions - 1)
    own = means[np.arange(rows), chosen]
    rewards = 1.0 * (rng.random(rows) < own) if block.truth.binary else rng.normal(own, 0.5)
    table = pd.DataFrame(block.observations.reshape(rows, -1)).add_prefix("x")
    return Sample(table.assign(a=chosen, r=rewards, p=chances[np.arange(rows), chosen]), means)


def policies(means: np.ndarray) -> dict[str, np.ndarray]:
    return {
        "uniform": np.full(means.shape, 1 / means.shape[1]),
        "best": 1.0 * (np.arange(means.shape[1]) == means.argmax(axis=1)[:, None]),
    }


def coverage(seed: int, logs: int = 400) -> None:
    rows = []
    for task, size, bias in [
        ("ads", 5000, 1),
        ("ads", 5000, -2),
        ("ads(base_rate=0.08)", 20_000, 1),
        ("ads(base_rate=0.08)", 20_000, -1.5),
        ("ads(base_rate=0.08)", 2000, -1),
        ("pewter-large", 5000, 2),
        ("ads-traits", 5000, -1),
        ("linear", 5000, 2),
    ]:
        found: dict[str, list] = {"uniform": [], "best": []}
        for i in range(seed * logs, (seed + 1) * logs):
            drawn = sample(task, size, bias, world=i, seed=i)
            log = drawn.log()
            for name, table in policies(drawn.means).items():
                value, truth = bandit_arena.policy_value(log, table), (table * drawn.means).sum(1)
                found[name].append(
                    [*(value.to_numpy() - truth.mean()).T, [value.effective_rows] * 3]
                )
        for name, each in found.items():
            errors, lows, highs, effective = np.swapaxes(each, 0, 1)
            covered = ((lows <= 0) & (highs >= 0)).mean(axis=0)
            biases = np.nanmean(errors, 0) / np.nanstd(errors, 0) * np.sqrt(logs)
            cells = [f"{c:.1%} ({b:+.1f})" for c, b in zip(covered, biases, strict=True)]
            width = np.median(highs - lows, axis=0)[2] / (3.92 * np.nanstd(errors[:, 2]))
            rows.append(
                [f"`{task}`", size, bias, name, round(np.median(effective)), *cells, f"{width:.1f}"]
            )
    headers = ["Task", "Rows", "Bias", "Policy", "Effective", "ips", "snips", "dr", "Width"]
    print(tabulate(rows, headers, "github", intfmt=","))


def replay(seed: int, logs: int = 40) -> None:
    rows, agents = [], ["linucb", "epsilon-greedy", "thompson"]
    for task, size, horizon in [
        ("ads", 100_000, 500),
        ("ads(base_rate=0.08)", 200_000, 1000),
        ("pewter", 20_000, 500),
        ("linear", 12_000, 150),
    ]:
        world = bandit_arena.make_env(task, world_seed=seed, horizon=horizon)
        boards = []
        for i in range(seed * logs, (seed + 1) * logs):
            log = sample(task, size, 1, seed, i, floor=0.3).log()
            board = bandit_arena.evaluate(log, agents, 20, i, horizon=horizon)
            boards.append(board.leaderboard.query("status == 'ok'").set_index("agent"))
        for agent in boards[0].index.drop("as logged").sort_values():

            def flat(problem, rng, agent=agent, log=log):
                return Flat(agent, problem, log.problem, rng)

            live = bandit_arena.evaluate(world, flat, 1000).leaderboard.reward_rate.item()
            own = pd.DataFrame([board.loc[agent] for board in boards])
            covered = ((own.reward_rate_low <= live) & (live <= own.reward_rate_high)).mean()
            rate = f"{own.reward_rate.mean():.4f} ± {1.96 * own.reward_rate.sem():.4f}"
            rows.append([f"`{task}`", size, horizon, agent, f"{live:.4f}", rate, f"{covered:.0%}"])
    headers = ["Task", "Rows", "Decisions", "Agent", "Live", "Replayed", "Covered"]
    print(tabulate(rows, headers, "github", intfmt=",", disable_numparse=[4]))


class Flat:
    """Plays live with no more knowledge than a log gives: no map, and no factors."""

    def __init__(self, name: str, live, logged, rng: np.random.Generator) -> None:
        problem = bandit_arena.Problem(*logged.spaces, live.horizon, logged.reward_range)
        self.agent, self.live = bandit_arena.agents.agent_class(name)(problem, rng), live

    def act(self, observation):
        return self.live.action_at(self.agent.act(observation))

    def update(self, observation, action, reward):
        self.agent.update(observation, self.live.action_index(action), reward)


def theirs(drawn: Sample, policy: np.ndarray) -> float:
    """Open Bandit Pipeline's usual recipe, with three folds and without its bootstrap."""
    from obp.ope import DoublyRobust, RegressionModel
    from sklearn.linear_model import LogisticRegression, Ridge

    table, actions = drawn.table, drawn.means.shape[1]
    context = table.filter(like="x")
    context = pd.get_dummies(context.x0) if context.shape[1] == 1 else context
    base = LogisticRegression(max_iter=1000) if table.r.isin([0, 1]).all() else Ridge()
    seen = {"action": table.a.to_numpy(), "reward": table.r.to_numpy()}
    predicted = RegressionModel(base, actions).fit_predict(
        context.to_numpy(float), **seen, n_folds=3, random_state=0
    )
    return DoublyRobust().estimate_policy_value(
        **seen,
        pscore=table.p.to_numpy(),
        action_dist=policy[..., None],
        estimated_rewards_by_reg_model=predicted,
    )


def ours(drawn: Sample, policy: np.ndarray) -> float:
    return bandit_arena.policy_value(drawn.log(), policy).value["dr"]


def peer(seed: int, logs: int = 300) -> None:
    rows = []
    for task in ("ads", "pewter-large", "ads-traits", "linear"):
        errors = []
        for i in range(seed * logs, (seed + 1) * logs):
            drawn = sample(task, 5000, -1, world=i, seed=i)
            policy = softmax(standard(drawn.means))
            truth = (policy * drawn.means).sum(axis=1).mean()
            errors.append([each(drawn, policy) - truth for each in (ours, theirs)])
        drawn = sample(task, 1_000_000, -1, seed, seed)
        policy, seconds = softmax(standard(drawn.means)), np.full(2, np.inf)
        for position in (0, 1, 0, 1, 0):
            started = time.process_time()
            (ours, theirs)[position](drawn, policy)
            seconds[position] = min(seconds[position], time.process_time() - started)
        sizes = np.sqrt(np.mean(np.square(errors), axis=0))
        figures = [*(f"{e:.4f}" for e in sizes), *(f"{s:.2f}" for s in seconds)]
        rows.append([f"`{task}`", *figures, f"{seconds[1] / seconds[0]:.1f}x"])
    headers = ["Task", "Error", "obp's", "Seconds", "obp's", "Ratio"]
    print(tabulate(rows, headers, "github", disable_numparse=True))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        globals()[sys.argv[1]](*map(int, sys.argv[2:] or [0]))
