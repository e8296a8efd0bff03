"""The named tasks and the suites made of them. A released entry never changes."""

from typing import Any, NamedTuple

import numpy as np

from bandit_arena.core import checks


class NamedTask(NamedTuple):
    env_id: str
    summary: str
    options: dict[str, Any]

    def with_options(self, given: dict[str, Any]) -> dict[str, Any]:
        """Naming a `world_seed` keeps every run in that world."""
        pinned = {} if given.get("world_seed") is None else {"resample_world": False}
        return self.options | pinned | given


def _fixed(env_id: str, summary: str, **options: Any) -> NamedTask:
    return NamedTask(env_id, summary, options)


def _drawn(env_id: str, summary: str, **options: Any) -> NamedTask:
    return NamedTask(env_id, f"{summary}; a new world each run", options | {"resample_world": True})


ADS, PEWTER, BERNOULLI = "AdDesign-v0", "PewterRegions-v0", "BernoulliBandit-v0"
TASKS = {
    "ads-tutorial": _fixed(ADS, "The tutorial visitor alone", segments=1, horizon=300),
    "ads": _drawn(ADS, "3 x 2 x 3 levels, 4 segments"),
    "ads-large": _drawn(
        ADS,
        "5 factors of 4 levels, 6 segments",
        factors=[4] * 5,
        segments=6,
        floor=0.2,
        horizon=10_000,
    ),
    "pewter-one-region": _fixed(
        PEWTER,
        "One region, three targets",
        probabilities=[[0.657992, 0.196529, 0.145479]],
        horizon=10_000,
    ),
    "pewter-ten-targets": _fixed(
        PEWTER,
        "One region, ten similar targets",
        regions=1,
        strengths=np.random.RandomState(42).random_sample(10).tolist(),
        noise=1,
        distance_strength=0,
        horizon=10_000,
    ),
    "pewter": _drawn(PEWTER, "4 regions, 3 targets"),
    "pewter-large": _drawn(PEWTER, "20 regions, 10 targets", regions=20, targets=10, noise=0.1),
    "bernoulli": _drawn(BERNOULLI, "10 independent arms"),
    "linear": _drawn("LinearBandit-v0", "10 arms, 10 continuous features"),
    "ads-rare": _drawn(ADS, "Click rates near 1%", base_rate=0.08, horizon=20_000),
    "ads-interacting": _drawn(ADS, "Factors that interact", floor=0.5, interaction=0.8),
    "pewter-misleading": _drawn(
        PEWTER,
        "Far targets are likelier, and the map is blurred",
        regions=20,
        targets=10,
        noise=0.3,
        distance_strength=-1,
        blur=1,
    ),
    "bernoulli-many": _drawn(BERNOULLI, "200 independent arms", arms=200, horizon=3000),
    "ads-drift": _drawn(ADS, "Tastes change abruptly twice", drift="abrupt", horizon=6000),
    "ads-delayed": _drawn(
        ADS,
        "Clicks come about 200 steps late, in batches of 50",
        delay=200,
        random_delay=True,
        batch=50,
    ),
    "ads-weekly": _drawn(
        ADS,
        "Two weeks, with weekends 50% higher",
        floor=0.5,
        base_rate=0.2,
        weekend_lift=0.5,
        horizon=14_000,
    ),
    "ads-traits": _drawn(ADS, "Six traits hide the segment", traits=6, horizon=10_000),
    "pewter-anywhere": _drawn(
        PEWTER,
        "1,000 regions seen as coordinates, 10 targets",
        regions=1000,
        targets=10,
        noise=0.1,
        observation="coordinates",
    ),
    "wheel": _drawn("WheelBandit-v0", "A rare jackpot at the rim punishes a greedy learner"),
    "ads-turnover": _drawn(
        ADS, "About ten levels are retired and replaced", floor=0.2, turnover=0.002, horizon=5000
    ),
    "pewter-seasons": _drawn(
        PEWTER,
        "20 regions, and 10 targets that are each in season 70% of the time",
        regions=20,
        targets=10,
        noise=0.1,
        availability=0.7,
    ),
    "linear-per-action": _drawn(
        "LinearBandit-v0", "10 arms, each with 10 features, and one set of weights", per_action=True
    ),
}


class Suite(NamedTuple):
    name: str
    runs: int
    challenges: dict[str, str]
    """Each task's challenge."""


_CLASSIC = {
    "ads-tutorial": "ads",
    "ads": "ads",
    "ads-large": "ads",
    "pewter-one-region": "search",
    "pewter-ten-targets": "search",
    "pewter": "search",
    "pewter-large": "search",
}
_WAYS_TO_FAIL = {
    "ads-rare": "rare clicks",
    "ads-interacting": "interactions",
    "pewter-misleading": "misleading map",
    "bernoulli-many": "many actions",
    "linear": "continuous contexts",
    "ads-drift": "drift",
    "ads-delayed": "delay",
}
_CHANGING = {
    **dict.fromkeys(["ads-traits", "pewter-anywhere", "wheel"], "continuous contexts"),
    "ads-weekly": "drift",
    **dict.fromkeys(["ads-turnover", "pewter-seasons", "linear-per-action"], "changing actions"),
}
SUITES = (
    Suite("classic-v1", 30, _CLASSIC),
    Suite("standard-v1", 30, _CLASSIC | _WAYS_TO_FAIL),
    Suite("standard-v2", 20, _CLASSIC | _WAYS_TO_FAIL | _CHANGING),
)


def find_suite(name: str) -> Suite:
    """A name without a version means the latest."""
    known = {
        alias: suite for suite in SUITES for alias in (suite.name.rpartition("-")[0], suite.name)
    }
    if name not in known:
        raise ValueError(checks.unknown("suite", name, known))
    return known[name]
