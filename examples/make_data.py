"""Regenerates the small, made-up data files beside it: python examples/make_data.py"""

from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd

import bandit_arena

FOLDER = Path(__file__).parent / "data"


def impressions(rng: np.random.Generator) -> pd.DataFrame:
    env = gymnasium.make("bandit_arena:AdDesign-v0", segments=["mobile", "desktop"], world_seed=8)
    problem, (segment, _) = env.unwrapped.problem, env.reset(seed=0)
    rows = []
    for _ in range(1200):
        design = rng.integers(problem.action_space.nvec)
        levels = {
            name: each[i] for (name, each), i in zip(problem.factors.items(), design, strict=True)
        }
        shown_to, (segment, reward, *_) = segment, env.step(design)
        rows.append({"device": problem.context_names[shown_to], **levels, "clicked": int(reward)})
    return pd.DataFrame(rows)


def requests(rng: np.random.Generator) -> dict[str, pd.DataFrame]:
    env = gymnasium.make(
        "bandit_arena:PewterRegions-v0",
        regions=["North", "East", "South", "West", "Centre"],
        targets=["Depot", "Harbour", "Market"],
        noise=0.2,
        world_seed=4,
    ).unwrapped
    problem = env.problem
    asked = rng.integers(problem.context_count, size=600)
    ended = [rng.choice(3, p=[env.expected_reward(r, t) for t in range(3)]) for r in asked]
    places = {
        "regions": (problem.context_names, problem.context_coordinates),
        "sites": (problem.action_names, problem.action_coordinates),
    }
    tables = {
        file: pd.DataFrame(
            points.round(4), pd.Index(names, name="name"), ["latitude", "longitude"]
        ).reset_index()
        for file, (names, points) in places.items()
    }
    columns = {
        "region": np.take(problem.context_names, asked),
        "site": np.take(problem.action_names, ended),
    }
    return tables | {"requests": pd.DataFrame(columns)}


def campaign(rng: np.random.Generator) -> dict[str, pd.DataFrame]:
    """Exports of 14 days that follow the advice. Gift joins on day 5, and Urgent stops on 9."""
    rates, days = pd.Series({"Plain": 0.02, "Urgent": 0.017, "Gift": 0.026}), []
    shares = pd.Series({"Plain": 0.5, "Urgent": 0.5})
    for number, date in enumerate(pd.date_range("2026-05-04", periods=14), 1):
        shown = (shares[shares > 0] * 6000).round().astype(int)
        clicks = rng.binomial(shown, rates[shown.index] * (1.5 if date.weekday() >= 5 else 1))
        day = pd.DataFrame({"Ad": shown.index, "Impr.": shown.to_numpy(), "Clicks": clicks})
        if number == 4:
            day.loc[len(day)] = ["Gift", 0, 0]
        days.append(day.assign(Day=str(date.date()))[["Day", *day]])
        paused = ["Urgent"] * (number >= 8)
        advice = bandit_arena.recommend(pd.concat(days), factors="Ad", min_share=0.2, paused=paused)
        shares = advice.table.set_index("action").share
    spans = {"day-04": days[:4], "day-08": days[:8], "day-14": days[6:]}
    return {name: pd.concat(span) for name, span in spans.items()}


def main() -> None:
    rng = np.random.default_rng(0)
    rows = impressions(rng)
    sums = rows.groupby(["device", "button", "size", "style"], as_index=False).clicked.agg(
        impressions="size", clicks="sum"
    )
    FOLDER.mkdir(exist_ok=True)
    tables = {"impressions": rows, "sums": sums, **requests(rng), **campaign(rng)}
    for name, table in tables.items():
        table.to_csv(FOLDER / f"{name}.csv", index=False)


if __name__ == "__main__":
    main()
