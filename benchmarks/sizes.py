"""Times agents at ten and a hundred times the usual size, side by side: make bench"""

import sys
from functools import partial
from pathlib import Path
from unittest import mock

import speed_peers
from speed import leaderboard, rates, wall_seconds
from tabulate import tabulate
from threadpoolctl import threadpool_limits

import bandit_arena

sys.path.append(str(Path(__file__).parent / "peers"))
from vowpal_peer import measure_decision_seconds

SEGMENTS = {f"{count} segments": f"ads(segments={count})" for count in (4, 40, 400)}
TARGETS = {f"{count} targets": f"pewter-large(targets={count})" for count in (10, 100)}
HORIZON = 3000


def decisions() -> None:
    rows = []
    for agent in ("structured", "linucb", "lin-thompson", "logistic-thompson"):
        runs = 10 if agent == "structured" else 50
        for tasks in [SEGMENTS, TARGETS] if agent == "structured" else [SEGMENTS]:
            works = [leaderboard(task, agent, runs, HORIZON) for task in tasks.values()]
            times = [1e6 / rate for rate in rates(*works, trials=3)]
            for (size, task), own in zip(tasks.items(), times, strict=True):
                peer = []
                if agent == "structured":
                    env = bandit_arena.make_env(task, horizon=HORIZON)
                    peer_time = 1e6 * measure_decision_seconds(env)
                    peer = [f"{peer_time:.0f}", f"{peer_time / own:.1f}x"]
                rows.append([f"`{agent}`", size, f"{own:.2f}", f"{own / times[0]:.1f}x", *peer])
    headers = ["Agent", "Size", "µs", "Against the smallest", "Vowpal Wabbit's µs", "Ratio"]
    print(tabulate(rows, headers, "github", disable_numparse=True), end="\n\n")


def worlds() -> None:
    env = bandit_arena.make_env(TARGETS["100 targets"])

    def draw() -> int:
        return len([env.world_for(seed) for seed in range(50)])

    plainly = mock.patch(
        "bandit_arena.envs.pewter_regions.chance_of_highest", speed_peers.chance_of_highest
    )(draw)
    ours, plain = (1e3 / rate for rate in rates(draw, plainly))
    print(f"A world of 100 targets: {ours:.2f} ms, and {plain:.2f} ms by plain quadrature.\n")


def first_leaderboards() -> None:
    words = ("-m", "bandit_arena", "evaluate", "--agent", "structured", "--runs", "5", "--env")
    first = partial(wall_seconds, *words, cold=True)
    tasks = (
        "ads",
        "pewter-seasons",
        "linear-per-action",
        "linear",
        "pewter-anywhere",
        "ads-traits",
    )
    rows = [[f"`{task}`", first(task)] for task in tasks]
    print(tabulate(rows, ["Task", "Seconds"], "github", floatfmt=".1f"))


if __name__ == "__main__":
    threadpool_limits(1)
    parts = {part.__name__: part for part in (decisions, worlds, first_leaderboards)}
    for name in sys.argv[1:] or parts:
        parts[name]()
