"""Agents on feature vectors: python benchmarks/features.py FOLDER [MORE.csv ...]

FOLDER holds mushroom/agaricus-lepiota.data, and in tables/ the files shuttle, magic, adult, letter
and spam, each .csv.gz with its label in `class`. docs/features.md credits their makers. Any further
tables, labelled likewise, are played by structured and linucb alone.
"""

import sys
from pathlib import Path
from typing import Any

import pandas as pd
from scipy.stats import gmean
from tabulate import tabulate

import bandit_arena
from bandit_arena.results.statistics import mean_interval

sys.path.append(str(Path(__file__).parent / "peers"))
from vowpal_peer import measure_decision_seconds

PEERS = Path(__file__).parent / "peers"
RUNS = 10
VOWPAL_GAMMA_SCALE = 100
VOWPAL = {"Vowpal Wabbit": f"{PEERS}/vowpal_peer.py:SquareCB(gamma_scale={VOWPAL_GAMMA_SCALE})"}
ON_RAW_COLUMNS = {
    **{f"`{name}`": name for name in ("structured", "linucb", "squarecb", "neural-linear")},
    "LightGBM, refitted": f"{PEERS}/lightgbm_peer.py:Boosting",
}
GENERATED = {
    "ads-traits": 40,
    "pewter-anywhere": 40,
    "WheelBandit-v0": 100,
    "linear": 100,
    "ads-traits(drift='abrupt')": 20,
    "ads-traits(delay=200, batch=50)": 20,
}


def six_tables(folder: Path) -> dict[str, pd.DataFrame]:
    mushroom = pd.read_csv(folder / "mushroom" / "agaricus-lepiota.data", header=None)
    tables = {"mushroom": mushroom.rename(columns={0: "class"})}
    for name in ("shuttle", "magic", "adult", "letter", "spam"):
        tables[name] = pd.read_csv(folder / "tables" / f"{name}.csv.gz")
    return tables


def with_scaled_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Zeros are not shifted where most values are zero, since Vowpal Wabbit skips them."""
    numbers = table.drop(columns="class").select_dtypes("number")
    centred = numbers - numbers.mean() * ((numbers == 0).mean() < 0.5)
    return table.assign(**centred / numbers.std())


def play(table: pd.DataFrame, agents: dict[str, str]) -> pd.DataFrame:
    """Per agent, the mean number of mistakes, its 95% margin, and microseconds per decision."""
    env = bandit_arena.make_env("ClassificationBandit-v1", data=table, label="class")
    results = bandit_arena.evaluate(env, agents, RUNS, jobs=-1, progress=False)
    times, rows = results.leaderboard.set_index("agent").seconds_per_decision, {}
    if agents is VOWPAL:  # The leaderboard's time includes the pipe to its process.
        times[:] = measure_decision_seconds(env, gamma_scale=VOWPAL_GAMMA_SCALE)
    for agent in agents:
        rewards = results.runs[results.runs.agent == agent].reward.to_numpy()
        mistakes, _, high = mean_interval(env.problem.horizon - rewards)
        rows[agent] = {"mistakes": mistakes, "margin": high - mistakes, "time": 1e6 * times[agent]}
    return pd.DataFrame(rows).T


def against_peers(folder: Path) -> str:
    played = {
        name: pd.concat([play(table, ON_RAW_COLUMNS), play(with_scaled_columns(table), VOWPAL)])
        for name, table in six_tables(folder).items()
    }
    mistakes, times = [], []
    for agent in ON_RAW_COLUMNS | VOWPAL:
        own = pd.DataFrame([each.loc[agent] for each in played.values()])
        mistakes.append(
            [agent, *map("{:,.0f} ± {:,.0f}".format, own.mistakes, own.margin, strict=True)]
        )
        times.append([agent, *map("{:,.1f}".format, [*own.time, gmean(own.time)])])
    return "\n\n".join(
        [
            markdown(mistakes, ["Mistakes", *played]),
            markdown(times, ["µs per decision", *played, "Geometric mean"]),
        ]
    )


def against_linucb(paths: list[Path]) -> str:
    rows, ratios = [], []
    for path in paths:
        table = pd.read_csv(path)
        ours, theirs = play(table, {name: name for name in ("structured", "linucb")}).mistakes
        ratios.append(ours / theirs)
        sizes = f"{len(table):,}", table["class"].nunique()
        rows.append([path.stem, *sizes, f"{ours:,.0f}", f"{theirs:,.0f}", f"{ratios[-1]:.2f}"])
    rows.append(["Geometric mean", "", "", "", "", f"{gmean(ratios):.2f}"])
    return markdown(rows, ["Table", "Rows", "Classes", "`structured`", "`linucb`", "Ratio"])


def generated() -> str:
    agents, rows = ["structured", "linucb", "structured(scale=False)"], []
    for task, runs in GENERATED.items():
        board = bandit_arena.evaluate(task, agents, runs, jobs=-1, progress=False).leaderboard
        board = board.set_index("agent").loc[agents]
        cells = map(
            "{:,.0f} ± {:,.0f}".format, board.regret, board.regret_high - board.regret, strict=True
        )
        rows.append([f"`{task}`", runs, *cells])
    return markdown(rows, ["Regret", "Runs", *(f"`{agent}`" for agent in agents)])


def markdown(rows: list[list[Any]], headers: list[str]) -> str:
    return tabulate(rows, headers, "github", disable_numparse=True)


if __name__ == "__main__":
    folder, *more = map(Path, sys.argv[1:])
    print(against_peers(folder), flush=True, end="\n\n")
    if more:
        print(against_linucb(more), flush=True, end="\n\n")
    print(generated())
