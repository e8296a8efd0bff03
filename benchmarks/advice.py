"""How often `recommend` is wrong, in seeded simulations: python benchmarks/advice.py [SEED [TESTS]]

It takes about ten minutes on two cores.
"""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from gymnasium.spaces import Discrete
from joblib import Parallel, delayed
from scipy.stats import binomtest
from tabulate import tabulate

import bandit_arena

DAYS, WEEKEND = 30, 1.5


class Campaign(NamedTuple):
    rates: tuple[float, ...] = (0.02, 0.02)
    segments: int = 1
    daily: int = 2000
    """Impressions per segment."""
    weekend: float = 1.0
    follows_advice: bool = False
    """Otherwise the split is even. An agent always makes its own."""
    min_share: float = 0.0
    revenue: bool = False
    agent: str | None = None

    def rates_on(self, day: int) -> np.ndarray:
        return np.array(self.rates) * (self.weekend if day % 7 >= 5 else 1)


def advice_from_data(campaign: Campaign, rng: np.random.Generator) -> Iterator[Any]:
    shape = (campaign.segments, len(campaign.rates))
    shares, days = np.full(shape, 1 / shape[1]), []
    segments, designs = np.indices(shape).reshape(2, -1)
    for day in range(DAYS):
        shown = np.round(shares * campaign.daily).astype(int)
        clicks = rng.binomial(shown, campaign.rates_on(day)).ravel()
        revenue = [rng.lognormal(3, 1, count).sum() for count in clicks]
        columns = {"impressions": shown.ravel(), "clicks": clicks, "revenue": revenue}
        days.append(pd.DataFrame({"day": day, "segment": segments, "ad": designs, **columns}))
        reward = "revenue" if campaign.revenue else None
        advice = bandit_arena.recommend(
            pd.concat(days),
            factors="ad",
            segment="segment",
            reward=reward,
            min_share=campaign.min_share,
        )
        if campaign.follows_advice:
            shares = advice.table.sort_values(["context", "action"]).share.to_numpy().reshape(shape)
        yield advice


def advice_from_agent(campaign: Campaign, rng: np.random.Generator) -> Iterator[Any]:
    """It makes a day's decisions, and then learns from them."""
    names = [str(design) for design in range(len(campaign.rates))]
    daily = campaign.daily * campaign.segments
    spaces = Discrete(campaign.segments), Discrete(len(names))
    problem = bandit_arena.Problem(*spaces, DAYS * daily, action_names=names)
    agent = bandit_arena.make_agent(campaign.agent, problem, int(rng.integers(2**31)))
    for day in range(DAYS):
        segments = rng.integers(campaign.segments, size=daily).tolist()
        designs = [agent.act(segment) for segment in segments]
        clicks = (rng.random(daily) < campaign.rates_on(day)[designs]).tolist()
        for feedback in zip(segments, designs, clicks, strict=True):
            agent.update(*feedback)
        yield bandit_arena.recommend(agent, batch=1)


def names_a_winner(campaign: Campaign, is_right: bool, rng: np.random.Generator) -> bool:
    """Whether, looking every day, it names the true best or, unless `is_right`, any other."""
    best = max(campaign.rates)
    true_winner = str(campaign.rates.index(best)) if campaign.rates.count(best) == 1 else None
    for advice in (advice_from_agent if campaign.agent else advice_from_data)(campaign, rng):
        named = set(advice.winners.values()) - {None}
        if named - {true_winner} or (is_right and named):
            return is_right == (named == {true_winner})
    return False


def one_table(rates: np.ndarray, impressions: int, rng: np.random.Generator) -> Any:
    levels = np.indices(rates.shape).reshape(rates.ndim, -1)
    table = pd.DataFrame(levels.T).add_prefix("factor ")
    clicks = rng.binomial(impressions, rates.ravel())
    return bandit_arena.AdsFromData(
        table.assign(impressions=impressions, clicks=clicks), list(table)
    )


def covers_the_best(standout: float, spread: float, rng: np.random.Generator) -> bool:
    rates = 0.03 * rng.lognormal(0, spread, (5, 4, 3))
    rates.flat[rng.integers(rates.size)] *= standout
    env = one_table(rates, 5000, rng)
    table = bandit_arena.recommend(env).table.set_index("action")
    best = table.loc[env.problem.action_names[int(rates.argmax())]]
    return best.low <= rates.max() <= best.high


def promises_a_gain(rng: np.random.Generator) -> bool:
    means = one_table(np.full((3, 2, 2), 0.03), 400, rng).world.means
    return means.max() > 1.01 * means.mean()


def wrong(**options: Any) -> Callable[..., bool]:
    return partial(names_a_winner, Campaign(**options), False)


def right(**options: Any) -> Callable[..., bool]:
    return partial(names_a_winner, Campaign((0.02, 0.026), **options), True)


MOVING = {"weekend": WEEKEND, "follows_advice": True}
CHECKS = {
    "Names a wrong winner within 30 daily looks": {
        "2 equal designs, even split": wrong(),
        "The same in 3 segments": wrong(segments=3),
        "2 equal designs, weekends 50% higher, following the shares": wrong(**MOVING),
        "The same, with a third design that is worse": wrong(rates=(0.02, 0.02, 0.015), **MOVING),
        "2 equal designs, daily sums of revenue": wrong(revenue=True),
        "`thompson`, 2 equal designs, 8 segments": wrong(agent="thompson", segments=8, daily=250),
        "`structured`, 2 equal designs, weekends 50% higher": wrong(agent="structured", **MOVING),
    },
    "Finds 2.6% against 2.0% within 30 days": {
        "Even split": right(),
        "Weekends 50% higher, following the shares": right(**MOVING),
        "The same with `min_share=0.25`": right(min_share=0.25, **MOVING),
    },
    "The best design's 95% interval covers its rate": {
        "One of 60 at 4.5%, the rest at 3%": partial(covers_the_best, 1.5, 0),
        "One of 60 at 3.75%": partial(covers_the_best, 1.25, 0),
        "All 60 differ, by about 15%": partial(covers_the_best, 1, 0.15),
    },
    "The leaderboard's worlds promise a gain": {"12 equal designs": promises_a_gain},
}


def error_rates(seed: int, tests: int) -> str:
    rows = []
    for question, cases in CHECKS.items():
        for case, check in cases.items():
            generators = np.random.default_rng([seed, len(rows)]).spawn(tests)
            count = sum(Parallel(n_jobs=-1)(delayed(check)(rng) for rng in generators))
            low, high = binomtest(int(count), tests).proportion_ci(method="wilson")
            share = f"{count / tests:.1%} ({low:.1%} to {high:.1%})"
            rows.append([question * (case == next(iter(cases))), case, share])
            print(case, share, file=sys.stderr)
    return tabulate(rows, ["How often it", "Case", f"Of {tests} tests (95%)"], "github")


def seconds_for_a_large_log(rows: int = 5_000_000) -> str:
    rng = np.random.default_rng(0)
    seconds = np.sort(rng.integers(90 * 86_400, size=rows))
    log = pd.DataFrame({"timestamp": pd.to_datetime(seconds, unit="s", origin="2026-01-01")})
    for column, levels in {"user": rows, "device": 3, "country": 4, "button": 3, "line": 8}.items():
        log[column] = rng.integers(levels, size=rows)
    log["clicked"] = (rng.random(rows) < 0.02).astype(int)
    with tempfile.TemporaryDirectory() as folder:
        log.to_csv(path := Path(folder, "log.csv"), index=False)
        started = time.perf_counter()
        bandit_arena.recommend(path, factors=["button", "line"], segment=["device", "country"])
    return f"{rows:,} impressions over 90 days, from CSV: {time.perf_counter() - started:.1f} s"


if __name__ == "__main__":
    seed, tests = (*map(int, sys.argv[1:]), *(0, 200)[len(sys.argv) - 1 :])
    print(error_rates(seed, tests), seconds_for_a_large_log(), sep="\n\n")
