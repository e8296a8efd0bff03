"""What to show or try next, from a user's data or from what an agent has learned."""

import dataclasses
import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bandit_arena.agents.protocol import has_belief
from bandit_arena.core import checks
from bandit_arena.core.aliases import FilePath
from bandit_arena.core.files import replacing
lazy from bandit_arena.agents.loading import load_agent

from ..advice.adviser import Adviser, draws_for
from ..advice.outlooks import from_data
from ..data.ads import AdsFromData
from ..data.evidence import DataEnv, Measure
from ..data.goals import Goals
from ..results.recommendation import COLUMNS, Recommendation
from ..tasks.making import make_env
from ..tasks.problem_file import ADS, is_of, is_table_file, problem_file_in
lazy from ..advice.agent_outlooks import from_agent
lazy from ..report.page import advice_page

_GOALS = tuple(field.name for field in dataclasses.fields(Goals))
_PAGE_MARK = b"<title>Bandit Arena: Advice</title>"


def recommend(
    source: Any,
    *,
    batch: int | None = None,
    seed: int = 0,
    out: FilePath | None = None,
    command: str | None = None,
    **options: Any,
) -> Recommendation:
    """Names each context's leader, says whether it has won, and splits the next traffic.

    Args:
        source: Tables of ads, a problem file, an environment made from data, or an agent, saved
            or not.
        batch: An agent's shares are what a copy does with this many unanswered decisions (1,000).
        seed: Fixes the posterior draws.
        out: A file for the whole table as CSV or, if it ends in .html, for a report.
        command: Shown in that report.
        control: The action that lifts are measured against.
        paused: Actions or levels that keep their evidence, but can neither win nor get traffic.
        min_share: The least share for each action that is not paused.
        shown_only: Gives no traffic to what was never shown in a context.
        tolerance: The relative difference below which two actions are practically equal (0.05).
        options: For tables, those of `AdsFromData`. They override a problem file's own.
    """
    seed = checks.whole_number("seed", seed, low=0)
    if out is not None:
        _require_nothing_lost(Path(out))
    goals = {name: options[name] for name in _GOALS if options.get(name) is not None}
    reading = {name: value for name, value in options.items() if name not in _GOALS}
    source, rng = _opened(source, reading, goals), np.random.default_rng(seed)
    if not isinstance(source, DataEnv):
        batch = checks.whole_number("batch", 1000 if batch is None else batch, high=1_000_000)
        advice = _from_agent(source, Goals(**goals), batch, rng)
    elif batch is None:
        advice = _from_data(source, dataclasses.replace(source.evidence.goals, **goals), rng)
    else:
        raise ValueError("batch is for agents. From data, the shares are the chances of being best")

    if out is not None:
        if _is_page(Path(out)):
            contents = advice_page(advice, seed, command).html()
        else:
            contents = advice.csv()
        with replacing(out) as temporary:
            temporary.write_bytes(contents.encode())
    return advice


def _opened(source: Any, reading: dict[str, Any], goals: dict[str, Any]) -> Any:
    """The environment or the agent. Ads are adjusted with their leader in mind, so with goals."""
    if checks.is_list(source) and len(source) == 1:
        source = source[0]
    is_path = isinstance(source, str | os.PathLike)
    if is_path and problem_file_in(name := os.fspath(source)):
        return make_env(name, **reading, **(goals if is_of(ADS, name) else {})).unwrapped
    is_table = checks.is_list(source) or isinstance(source, pd.DataFrame)
    if is_table or (is_path and ("factors" in reading or is_table_file(name))):
        return AdsFromData(source, **reading, **goals)
    if reading:
        raise ValueError(f"{', '.join(reading)}: only tables and problem files take that")
    if is_path:
        return load_agent(source)
    return getattr(source, "unwrapped", source)


def _from_data(env: DataEnv, goals: Goals, rng: np.random.Generator) -> Recommendation:
    evidence, draws = env.evidence, draws_for(env.problem)
    shown, tries = evidence.tries.sum(axis=0) > 0, evidence.tries.astype(np.int64)
    adviser = Adviser(env.problem, evidence.measure, goals, shown, evidence.listed)
    facts = {"tries": tries, "total": evidence.successes}
    if evidence.measure.is_rate:
        facts = {"tries": tries, "successes": evidence.successes.astype(np.int64)}
    return adviser.recommend(from_data(evidence, draws, rng), facts, evidence.notes)


def _from_agent(agent: Any, goals: Goals, batch: int, rng: np.random.Generator) -> Recommendation:
    if not has_belief(agent, "plausible_means"):
        raise ValueError(
            "a recommendation needs a problem that points at data, or a built-in agent"
        )
    problem = agent.problem
    if not problem.context_count:
        raise ValueError("a recommendation needs a problem with discrete contexts")
    draws, everything = draws_for(problem), np.ones(problem.action_count, dtype=bool)
    measure = Measure(problem.reward_range == (0, 1), bool(agent.training.get("minimize")))
    adviser = Adviser(problem, measure, goals, everything, everything)
    steps = agent.training.get("steps", 0)
    notes = [f"This agent has learned from {steps:,} simulated steps."] * bool(steps)
    return adviser.recommend(from_agent(agent, measure, draws, batch, rng), {}, notes)


def _is_page(path: Path) -> bool:
    return path.suffix.lower() in (".html", ".htm")


def _require_nothing_lost(path: Path) -> None:
    if path.suffix.lower() in (".xlsx", ".parquet", ".gz", ".pdf", ".png", ".svg", ".json"):
        raise ValueError(f"{path}: advice is written as .csv or .html")
    if not path.parent.is_dir():
        raise ValueError(f"there is no folder {path.parent} to write {path.name} in")
    if path.exists():
        with path.open("rb") as file:
            start = file.read(1000)
        if not (_PAGE_MARK in start or start.startswith(",".join(COLUMNS).encode())):
            raise ValueError(f"{path} exists and is not a recommendation: choose another name")
