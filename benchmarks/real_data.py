"""Agents on public data sets: python benchmarks/real_data.py FOLDER

FOLDER holds upworthy/exploratory_arms.csv (test_id, impressions, clicks), and in bikeshare/ the
files stations.csv and trips_2014_sep_oct.csv. docs/your-data.md credits their makers.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from tabulate import tabulate

import bandit_arena
from bandit_arena.results.statistics import mean_interval

HEADLINE_AGENTS = {
    "even split": "random",
    **{name: name for name in ("ab-test", "epsilon-greedy", "thompson", "kl-ucb", "structured")},
}


def upworthy(folder: Path, tests: int = 500) -> str:
    """Each test is one world, drawn from its posterior, for as many impressions as it had."""
    arms = pd.read_csv(folder / "upworthy" / "exploratory_arms.csv")
    rng, lost = np.random.default_rng(0), []
    chosen = rng.choice(arms.test_id.unique(), tests, replace=False)
    for seed, (_, test) in enumerate(arms[arms.test_id.isin(chosen)].groupby("test_id")):
        # The file sorts arms by clicks, which would flatter an agent that favours the first.
        shuffled = test.assign(headline=rng.permutation(len(test)))
        env = bandit_arena.AdsFromData(shuffled, "headline", horizon=test.impressions.sum())
        runs = bandit_arena.evaluate(env, HEADLINE_AGENTS, runs=1, seed=seed, progress=False).runs
        lost.append(runs.set_index("agent").regret)

    table, rows = pd.DataFrame(lost), []
    for agent in table.mean().sort_values().index:
        gap, _, high = mean_interval((table[agent] - table["ab-test"]).to_numpy())
        rows.append([agent, f"{table[agent].mean():.1f}", f"{gap:+.1f} ± {high - gap:.1f}"])
    headers = ["Agent", "Clicks lost per test", "Against `ab-test` (95%)"]
    return tabulate(rows, headers, "github", disable_numparse=True)


def bike_share(folder: Path) -> str:
    stations = folder / "bikeshare" / "stations.csv"
    env = bandit_arena.RegionsFromData(
        folder / "bikeshare" / "trips_2014_sep_oct.csv",
        stations,
        stations,
        region="start_terminal",
        target="end_terminal",
        name="station_id",
    )
    rows = []
    for agent in ("structured", "linucb", "thompson"):
        started = time.perf_counter()
        row = bandit_arena.evaluate(env, agent, runs=10, progress=False).leaderboard.iloc[0]
        regret = f"{row.regret:,.0f} ± {row.regret_high - row.regret:,.0f}"
        rows.append(
            [agent, regret, f"{row.reward_rate:.1%}", f"{(time.perf_counter() - started) / 10:.1f}"]
        )
    headers = ["Agent", "Hindsight regret (95%)", "Found", "Seconds per run"]
    return tabulate(rows, headers, "github", disable_numparse=True)


if __name__ == "__main__":
    print(upworthy(Path(sys.argv[1])), bike_share(Path(sys.argv[1])), sep="\n\n")
