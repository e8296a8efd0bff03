"""How time and memory grow: python benchmarks/scaling.py [sweep | cores | memory]"""

import math
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from tabulate import tabulate

import bandit_arena
from bandit_arena.agents.catalog import BUILT_IN, EXTRAS

MY_AGENT = f"{Path(__file__).parents[1]}/examples/my_agent.py:MyAgent"
SIZES = {
    "ads": "ads",
    "delay": "ads(delay=200, random_delay=True, batch=50)",
    "drift": "ads(drift='gradual')",
    "10x steps": "ads(horizon=30_000)",
    "10x segments": "ads(segments=40)",
    "10x designs": "ads(factors=[6, 5, 6])",
    "pewter-large": "pewter-large",
    "10x regions": "pewter-large(regions=200)",
    "10x targets": "pewter-large(targets=100)",
    "linear": "linear",
    "10x features": "linear(features=100)",
}


def microseconds(task: str, agent: str) -> float:
    """Wall time per decision through `evaluate`, with building worlds and agents."""
    runs, started = 1 if agent in EXTRAS else 5, time.perf_counter()
    results = bandit_arena.evaluate(task, agent, runs, progress=False)
    decisions = len(results.runs) * results.tasks[task]["horizon"]
    return 1e6 * (time.perf_counter() - started) / decisions if decisions else math.inf


def sweep() -> None:
    rows = []
    for agent in BUILT_IN:
        trials = [[microseconds(task, agent) for task in SIZES.values()] for _ in range(3)]
        rows.append([agent, *(best if best < math.inf else None for best in np.min(trials, 0))])
    print(tabulate(rows, ["Agent", *SIZES], "github", floatfmt=".2f"))


def measure(*arguments: object) -> tuple[float, float]:
    """The command's wall seconds, and the peak megabytes of its largest process."""
    started, words = (
        time.perf_counter(),
        [sys.executable, "-m", "bandit_arena", *map(str, arguments)],
    )
    _, status, usage = os.wait4(
        subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL).pid, 0
    )
    assert status == 0, arguments
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def cores() -> None:
    rows = []
    for kind, agent, runs in [
        ("Compiled", "contextual-thompson", 8000),
        ("Python", MY_AGENT, 3000),
    ]:
        arguments = ("evaluate", "--env", "pewter-large", "--agent", agent, "--runs")
        measure(*arguments, 1)
        one, two = (measure(*arguments, runs, "--jobs", jobs)[0] for jobs in (1, 2))
        rows.append([kind, one, two, one / two])
    print(
        tabulate(rows, ["Agent", "One job (s)", "Two jobs (s)", "Gain"], "github", floatfmt=".2f")
    )


def write_impressions(folder: Path, rows: int) -> Path:
    rng = np.random.default_rng(0)
    factors = {
        f"factor{i}": pd.Categorical.from_codes(rng.integers(4, size=rows), list("abcd"))
        for i in range(4)
    }
    columns = {"id": np.arange(rows), "segment": rng.integers(6, size=rows), **factors}
    pd.DataFrame(columns | {"clicked": (rng.random(rows) < 0.02).astype(int)}).to_csv(
        folder / f"{rows}.csv", index=False
    )
    problem = folder / f"{rows}.toml"
    problem.write_text(
        f'env = "ads-from-data"\ndata = "{rows}.csv"\n'
        f'segment = "segment"\nfactors = {list(factors)}'
    )
    return problem


def memory() -> None:
    thompson = ("--agent", "thompson")
    alone = ("evaluate", *thompson, "--jobs", 1, "--env")
    on_traits = (
        "evaluate",
        "--agent",
        "structured",
        "--env",
        "ads-traits",
        "--runs",
        1,
        "--horizon",
    )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with ProcessPoolExecutor(1) as elsewhere:  # A child inherits its parent's peak memory.
            small, large = elsewhere.map(write_impressions, [folder] * 2, [500_000, 5_000_000])
        history = (
            "train",
            *thompson,
            "--save",
            folder / "agent.npz",
            "--overwrite",
            "--env",
            small,
            "--history",
        )
        cases = {
            "One run of 10 million steps": (*alone, "pewter", "--runs", 1, "--horizon", 1e7),
            "One run of 100 million steps": (*alone, "pewter", "--runs", 1, "--horizon", 1e8),
            "`structured` on `ads-traits`, 100,000 steps": (*on_traits, 1e5),
            "The same, 1 million steps": (*on_traits, 1e6),
            "10,000 runs of `ads-tutorial`": (
                *alone,
                "ads-tutorial",
                "--runs",
                1e4,
                "--out",
                folder / "a",
            ),
            "100,000 runs of `ads-tutorial`": (
                *alone,
                "ads-tutorial",
                "--runs",
                1e5,
                "--out",
                folder / "b",
            ),
            "`train`, 3 million steps": ("train", *thompson, "--steps", 3e6, "--out", folder / "c"),
            "`train`, 30 million steps": (
                "train",
                *thompson,
                "--steps",
                3e7,
                "--out",
                folder / "d",
            ),
            "`recommend`, 500,000 impressions": ("recommend", small),
            "`recommend`, 5 million impressions": ("recommend", large),
            "`train --history`, 500,000 rows": (*history, small.with_suffix(".csv")),
            "`train --history`, 5 million rows": (*history, large.with_suffix(".csv")),
            "The default leaderboard": ("evaluate",),
            "`--suite standard`": ("evaluate", "--suite", "standard", "--out", folder / "suite"),
            "Its report alone": ("report", folder / "suite"),
        }
        rows = [[case, *measure(*arguments)] for case, arguments in cases.items()]
        print(
            tabulate(rows, ["Command", "Seconds", "Peak MB"], "github", floatfmt=("", ".1f", ".0f"))
        )
        print(f"Its report is {(folder / 'suite' / 'report.html').stat().st_size / 1e6:.1f} MB.")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (sweep, cores, memory)}
    for name in sys.argv[1:] or parts:
        parts[name]()
