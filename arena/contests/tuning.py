"""Picks an agent's options from a grid, on worlds that no leaderboard reports."""

import copy
import dataclasses
import itertools
import math
from pathlib import Path
from typing import Any

import pandas as pd

from bandit_arena.core import checks
from bandit_arena.envs import BanditEnv

from ..entrants import Entrant
from ..results.results import Results
from ..results.tuning import Tuning
from ..running.play_all import options_of
from ..tasks.task import Task
from .effort import Effort
from .lineup import MAX_CHOICES, checked_grid


def tuning_of(entrant: Entrant, tasks: list[Task], grid: dict[str, Any], effort: Effort) -> Tuning:
    choices = _choices(entrant, grid)
    candidates = {(each := entrant.with_options(options)).label: each for options in choices}
    # Leaderboards refuse a negative seed, so none can meet these worlds or this luck.
    apart = effort._replace(seed=-1 - effort.seed)
    results = apart.leaderboard([*map(_redrawn, tasks)], [*candidates.values()], {}, {}, False)
    table = _ranked(results)
    if table.empty:
        pair = (results.failures or [dataclasses.asdict(results.pairs[0])])[0]
        cause = f"{pair['status']} on {pair['task']}: {pair['note']}\n{pair['traceback']}"
        raise ValueError(f"{entrant.label} cannot be tuned. {pair['agent']} is {cause}".rstrip())
    options = dict(zip(candidates, choices, strict=True))
    listed = pd.DataFrame([options[label] for label in table.agent], dtype=object)
    winner = table.agent[0]
    return Tuning(options[winner], candidates[winner], pd.concat([listed, table], axis=1), results)


def tuned_entrants(
    entrants: list[Entrant], tasks: list[Task], grid: Any, effort: Effort
) -> list[Entrant]:
    """Each gets the options that it takes and that its own brackets leave open."""
    if any(task.is_replayed for task in tasks):
        raise ValueError("a log cannot judge options that were picked on it: tune on another log")
    grid, grids = checked_grid("tune", grid), []
    for entrant in entrants:
        known = () if entrant.why_missing else options_of(entrant)
        names = (grid.keys() if known is None else grid.keys() & known) - entrant.options.keys()
        grids.append({name: values for name, values in grid.items() if name in names})
    for name in (name for name in grid if not any(name in own for own in grids)):
        raise ValueError(f"tune: no agent here has an option {name!r} that is still open")
    pairs = list(zip(entrants, grids, strict=True))
    for entrant, own in pairs:
        candidates = [entrant.with_options(options) for options in _choices(entrant, own)]
        if all(pair.setback for pair in effort.plan(tasks, candidates).pairs):
            own.clear()  # The leaderboard will say why it cannot play.
    effort = effort._replace(out=effort.out and Path(effort.out, "tuning"))
    tuned = [tuning_of(each, tasks, own, effort).agent if own else each for each, own in pairs]
    return list({entrant.label: entrant for entrant in tuned}.values())


def _choices(entrant: Entrant, grid: dict[str, list[Any]]) -> list[dict[str, Any]]:
    for name in grid.keys() & entrant.options.keys():
        raise ValueError(f"{entrant.label} is given its {name} already, so that cannot be tuned")
    count = math.prod(map(len, grid.values()))
    checks.whole_number("the number of combinations in the grid", count, high=MAX_CHOICES)
    return [dict(zip(grid, each, strict=True)) for each in itertools.product(*grid.values())]


def _redrawn(task: Task) -> Task:
    """A task that keeps to one world draws others of its kind, as far as its options allow."""
    if task.is_replayed or not isinstance(task.env.unwrapped, BanditEnv):
        return task
    env: Any = copy.deepcopy(task.env)
    env.unwrapped.resample_world = env.unwrapped.world_requested = True
    return dataclasses.replace(task, env=env, world_seed=None, recipe=None)


def _ranked(results: Results) -> pd.DataFrame:
    """By the task's own measure, by overall score or, where a task has none, by mean rank."""
    board = results.leaderboard
    board = board[board.agent.isin(results.agents) & (board.status == "ok") & board["rank"].notna()]
    board = board[~board.agent.isin([pair["agent"] for pair in results.failures])]
    if len(results.facts) == 1:
        measure = results.measure(next(iter(results.facts)))
        table = board[["agent", "rank_low", measure, f"{measure}_low", f"{measure}_high"]]
    elif results.overall is not None and all(f.truth != "none" for f in results.facts.values()):
        table = results.overall[results.overall.agent.isin(board.agent)]
        table = table[["agent", "rank_low", "score", "score_low", "score_high"]]
    else:
        ranks = board.groupby("agent", sort=False)["rank"].mean().sort_values(kind="stable")
        table = ranks.rename("mean_rank").reset_index()
    return table.reset_index(drop=True)
