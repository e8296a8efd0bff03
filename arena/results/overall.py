"""The mean of several tasks' scores and, for a suite, a score per challenge."""

from typing import Any

import numpy as np
import pandas as pd

from ..running.storage.manifest import PairRecord, TaskFacts
from . import statistics
from .ranking import Played, ranks_by_agent, remove_intervals, with_interval, with_whole_ranks

COLUMNS = ("agent", *statistics.RANKS, *statistics.with_ends("score"), "tasks", "runs")


def scored(tasks: dict[str, TaskFacts]) -> dict[str, TaskFacts]:
    return {task: facts for task, facts in tasks.items() if facts.truth != "none"}


def challenges_in(table: pd.DataFrame) -> list[str]:
    return [name for name in table.columns[len(COLUMNS) :] if name != "pretrained"]


def overall_table(
    tasks: dict[str, TaskFacts], pairs: list[PairRecord], played: dict[str, Played]
) -> pd.DataFrame:
    """A task that does not apply scores 0, as random play does. A failed agent has no rank."""
    tasks = scored(tasks)
    played = {task: played[task] for task in tasks}
    failed = {pair.agent for pair in pairs if pair.status == "failed"}
    agents = list(dict.fromkeys(pair.agent for pair in pairs if pair.status != "not installed"))
    runs = max((len(own.run) for each in played.values() for own in each.values()), default=1)
    scores = {agent: np.zeros((len(tasks), runs)) for agent in agents if agent not in failed}
    for row, task in enumerate(tasks):
        for agent in scores.keys() & played[task].keys():
            totals = played[task][agent]
            scores[agent][row] = statistics.run_scores(totals.regret, totals.uniform_regret)

    challenge_of_task = np.array([facts.challenge for facts in tasks.values()])
    challenges = list(filter(None, dict.fromkeys(challenge_of_task.tolist())))
    losses = {agent: -own.mean(axis=0) for agent, own in scores.items()}
    rows: list[dict[str, Any]] = [
        {
            "agent": agent,
            **ranks,
            **with_interval("score", scores[agent].mean(axis=0)),
            "tasks": sum(agent in each for each in played.values()),
            "runs": runs,
            **{name: scores[agent][challenge_of_task == name].mean() for name in challenges},
        }
        for agent, ranks in ranks_by_agent(losses).items()
    ]
    if any(facts.ignores_seed for facts in tasks.values()):
        rows = remove_intervals(rows)
    rows += [{"agent": agent, "tasks": 0, "runs": 0} for agent in agents if agent in failed]
    return with_whole_ranks(pd.DataFrame(rows, columns=[*COLUMNS, *challenges]))
