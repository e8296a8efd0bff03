"""Measures the regret of `structured` beside its rivals': python benchmarks/regret.py

Rivals' settings are chosen on other worlds than those that are reported.
"""

import argparse
import itertools
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tabulate import tabulate

import bandit_arena
from bandit_arena.envs import TableWorld, World
from bandit_arena.envs.ad_design import AdDesignEnv
from bandit_arena.envs.pewter_regions import PewterRegionsEnv
from bandit_arena.results.statistics import worst_tenth
from bandit_arena.tasks.making import make_task

REPORTING_SEED, TUNING_SEED = 0, 1000
RESAMPLES = 4000
MANY_SEGMENTS = "ads(segments=100)"
TASKS = ("pewter", "pewter-large", "ads", "ads-large")
PEERS_FOLDER = Path(__file__).parent / "peers"


class Peer(NamedTuple):
    plug_in: str
    grid: dict[str, list[float]]
    large_runs: int
    """Worlds of `ads-large`, or 0 if it is too slow there to play enough for an interval."""
    twin: str | None = None
    """A compiled agent with the same rule and options, which can play every world."""


PEERS = {
    "mabwiser": Peer(
        f"{PEERS_FOLDER / 'mabwiser_peer.py'}:LinUCB",
        {"alpha": [0.25, 0.5, 0.75, 1.0], "ridge": [0.25, 1.0, 4.0]},
        large_runs=0,
        twin="linucb",
    ),
    "river": Peer(
        f"{PEERS_FOLDER / 'river_peer.py'}:LinUCB",
        {"alpha": [0.1, 1.0], "beta": [0.25, 1.0, 10.0]},
        large_runs=8,
    ),
    "Vowpal Wabbit": Peer(
        f"{PEERS_FOLDER / 'vowpal_peer.py'}:SquareCB",
        {"gamma_scale": [3.0, 10.0, 100.0], "learning_rate": [0.1, 0.5]},
        large_runs=0,
    ),
}


def shuffled(world: Any, rng: np.random.Generator) -> World:
    """The same rates, dealt out afresh in each context, so that no structure explains them."""
    return TableWorld(world.problem, rng.permuted(world.means, axis=1))


class ShuffledRegions(PewterRegionsEnv):
    def draw_world(self, rng: np.random.Generator) -> World:
        return shuffled(super().draw_world(rng), rng)


class ShuffledAds(AdDesignEnv):
    def draw_world(self, rng: np.random.Generator) -> World:
        return shuffled(super().draw_world(rng), rng)


UNSTRUCTURED = {
    "`pewter-large`, rates shuffled": ShuffledRegions(
        regions=20, targets=10, noise=0.1, resample_world=True
    ),
    "`ads`, rates shuffled": ShuffledAds(resample_world=True),
    "`ads-rare`": "ads-rare",
    "`bernoulli`": "bernoulli",
}


@cache
def regrets(task: Any, agent: str, runs: int, seed: int = REPORTING_SEED) -> np.ndarray:
    results = bandit_arena.evaluate(task, agent, runs=runs, seed=seed, jobs=-1)
    if results.failures:
        raise RuntimeError(results.failures[0]["traceback"])
    return results.runs.regret.to_numpy()


def ratio_draws(ours: np.ndarray, theirs: np.ndarray, summary: Any, seed: int = 0) -> np.ndarray:
    """The ratio of two summaries, followed by its paired bootstrap."""
    picks = np.random.default_rng(seed).integers(len(ours), size=(RESAMPLES, len(ours)))
    return np.array([summary(ours[p]) / summary(theirs[p]) for p in [slice(None), *picks]])


def with_interval(draws: np.ndarray) -> str:
    low, high = np.quantile(draws[1:], [0.025, 0.975])
    return f"{draws[0]:.2f} ({low:.2f} to {high:.2f})"


def compare(ours: np.ndarray, theirs: np.ndarray, summary: Any = np.mean) -> list[str]:
    ours, theirs = ours[: len(theirs)], theirs[: len(ours)]
    figures = [str(len(ours)), f"{summary(ours):.1f}", f"{summary(theirs):.1f}"]
    return [*figures, with_interval(ratio_draws(ours, theirs, summary))]


def against_built_ins(runs: int) -> Iterator[list[str]]:
    pairs = {t: (regrets(t, "structured", runs), regrets(t, "linucb", runs)) for t in TASKS}
    for task, pair in pairs.items():
        yield [f"`{task}`", "`linucb`", *compare(*pair)]
    ratios = [ratio_draws(*pair, np.mean, seed) for seed, pair in enumerate(pairs.values())]
    overall = with_interval(np.exp(np.log(ratios).mean(axis=0)))
    yield ["Geometric mean of those", "`linucb`", "", "", "", overall]
    for task, pair in pairs.items():
        yield [f"`{task}`, worst tenth", "`linucb`", *compare(*pair, worst_tenth)]
    for label, task in UNSTRUCTURED.items():
        pair = regrets(task, "structured", runs), regrets(task, "thompson", runs)
        yield [label, "`thompson`", *compare(*pair)]
    ours = regrets(MANY_SEGMENTS, "structured", runs)
    for rival in ("linucb", "structured(joint=True)"):
        yield [
            f"`{MANY_SEGMENTS}`",
            f"`{rival}`",
            *compare(ours, regrets(MANY_SEGMENTS, rival, runs)),
        ]


def best_options(peer: Peer, task: str, runs: int, peer_runs: int) -> str:
    if peer.twin:
        count = runs // 10 if task == "ads-large" else runs
    else:  # Too slow to tune on `ads-large`, so it takes the setting that suits `ads`.
        task, count = task.replace("ads-large", "ads"), peer_runs // 2
    settings = [
        ", ".join(f"{name}={value:g}" for name, value in zip(peer.grid, values, strict=True))
        for values in itertools.product(*peer.grid.values())
    ]
    agent, count = peer.twin or peer.plug_in, max(count, 1)
    return min(settings, key=lambda s: regrets(task, f"{agent}({s})", count, TUNING_SEED).mean())


def against_peers(runs: int, peer_runs: int) -> Iterator[list[str]]:
    for task, (name, peer) in itertools.product(TASKS, PEERS.items()):
        ours, options = regrets(task, "structured", runs), best_options(peer, task, runs, peer_runs)
        count = min(peer.large_runs, peer_runs) if task == "ads-large" else peer_runs
        rivals = [
            (f"{name}, defaults", peer.plug_in, count),
            (f"{name}, `{options}`", f"{peer.plug_in}({options})", count),
        ]
        if peer.twin:
            rivals.append((f"`{peer.twin}({options})`", f"{peer.twin}({options})", runs))
        for label, agent, worlds in rivals:
            if worlds:
                yield [f"`{task}`", label, *compare(ours, regrets(task, agent, worlds))]


def long_runs(runs: int) -> Iterator[list[str]]:
    """Regret per 1,000 decisions in parts of a run of ten times the usual length, and speed."""
    for task in TASKS:
        usual = make_task(task).problem.horizon
        count = max(runs // 10 if task == "ads-large" else runs, 1)
        results = bandit_arena.evaluate(task, "structured", count, jobs=-1, horizon=10 * usual)
        steps, curves, _ = results.curves(task, "structured")
        edges = usual * np.array([0, 1, 2, 5, 10])
        totals = np.interp(edges, np.append(0, steps), np.append(0, curves.mean(axis=0)))
        rates = [f"{rate:.2f}" for rate in 1000 * np.diff(totals) / np.diff(edges)]
        speed = count * 10 * usual / results.runs.seconds.sum()
        yield [f"`{task}`", str(count), *rates, f"{round(speed, -3):,.0f}"]


def show(rows: Iterator[list[str]], headers: list[str]) -> None:
    print(tabulate(list(rows), headers, "github", disable_numparse=True), end="\n\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400, help="worlds for compiled agents")
    parser.add_argument("--peer-runs", type=int, default=20, help="worlds for peers; 0 skips them")
    arguments = parser.parse_args()
    headers = ["Task", "Against", "Worlds", "`structured`", "Rival", "Ratio"]
    show(against_built_ins(arguments.runs), headers)
    parts = ["First tenth", "Second tenth", "To half way", "Second half"]
    show(long_runs(arguments.runs // 4), ["Task", "Worlds", *parts, "Decisions/s"])
    if arguments.peer_runs:
        show(against_peers(arguments.runs, arguments.peer_runs), headers)


if __name__ == "__main__":
    main()
