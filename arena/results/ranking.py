"""Each task's leaderboard."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from bandit_arena.core.aliases import Floats

from ..running.storage.manifest import PairRecord, TaskFacts
from ..running.storage.store import Totals
from . import replayed, statistics
from .statistics import RANKS, with_ends

Played = dict[str, Totals]
"""One task's runs, by agent."""
_MEASURES = (
    *with_ends("regret"),
    *with_ends("score"),
    "worst_tenth",
    *with_ends("final_regret"),
    *with_ends("reward_rate"),
    *with_ends("episode_return"),
    *with_ends("gap"),
    *("seconds_per_decision", "decisions", "verdict"),
)
COLUMNS = ("task", "agent", *RANKS, *_MEASURES, "runs", "status", "note")


def leaderboard(
    tasks: dict[str, TaskFacts], pairs: list[PairRecord], played: dict[str, Played]
) -> pd.DataFrame:
    rows = []
    for task, facts in tasks.items():
        own = (
            replayed.rows_for(played[task], facts.log)
            if facts.log
            else _ranked(played[task], facts)
        )
        notes = {pair.agent: pair.note for pair in pairs if pair.task == task and pair.note}
        for row in own:
            note = " ".join(filter(None, [row["note"], notes.get(row["agent"])]))
            rows.append({"task": task, **row, "note": note})
        rows += [asdict(p) | {"runs": 0} for p in pairs if p.task == task and p.status != "ok"]
    return with_whole_ranks(pd.DataFrame(rows, columns=list(COLUMNS)))


def with_whole_ranks(table: pd.DataFrame) -> pd.DataFrame:
    """Ranks stay integers though some rows have none."""
    for column in RANKS:
        table[column] = pd.array(table[column], dtype=pd.Int64Dtype())
    return table


def measure_of(played: Played, facts: TaskFacts) -> str:
    """The column that a task is ranked by."""
    if facts.truth != "none":
        return "regret"
    # Where actions decide how long an episode lasts, the reward per step may say nothing.
    ends_early = any((each.terminations > 0).any() for each in played.values())
    one_step_each = all((each.episodes == facts.horizon).all() for each in played.values())
    return "episode_return" if ends_early and not one_step_each else "reward_rate"


def losses_of(played: Played, facts: TaskFacts) -> dict[str, Floats]:
    """What each agent's runs are ranked by. Lower is better."""
    measure = measure_of(played, facts)
    if measure == "regret":
        return {agent: totals.regret for agent, totals in played.items()}
    if facts.log:
        return {a: -replayed.rates_of(own) for a, own in played.items() if own.decisions.any()}
    per_step = measure == "reward_rate"
    return {
        agent: -totals.reward / (facts.horizon if per_step else totals.episodes)
        for agent, totals in played.items()
    }


def with_interval(name: str, values: Floats) -> dict[str, float]:
    return dict(zip(with_ends(name), statistics.mean_interval(values), strict=True))


def ranks_by_agent(losses: dict[str, Floats]) -> dict[str, dict[str, int]]:
    """Each agent's RANKS, best first."""
    if not losses:
        return {}
    ranks = np.column_stack(statistics.ranks_and_ranges(np.array(list(losses.values()))))
    ordered = sorted(zip(losses, ranks.tolist(), strict=True), key=lambda row: (row[1][0], row[0]))
    return {agent: dict(zip(RANKS, own, strict=True)) for agent, own in ordered}


def _ranked(played: Played, facts: TaskFacts) -> list[dict[str, Any]]:
    losses, by_episode = losses_of(played, facts), measure_of(played, facts) == "episode_return"
    ranks, rows = ranks_by_agent(losses), []
    for agent, own_ranks in ranks.items():
        totals, leader = played[agent], next(iter(ranks))
        rows.append(
            {
                "agent": agent,
                **own_ranks,
                **with_interval("regret", totals.regret),
                **with_interval(
                    "score", statistics.run_scores(totals.regret, totals.uniform_regret)
                ),
                "worst_tenth": statistics.worst_tenth(totals.regret),
                **with_interval("final_regret", totals.final_regret),
                **with_interval("reward_rate", totals.reward / facts.horizon),
                **(with_interval("episode_return", -losses[agent]) if by_episode else {}),
                **with_interval("gap", losses[agent] - losses[leader]),
                "seconds_per_decision": totals.seconds.mean() / facts.horizon,
                "decisions": facts.horizon,
                "runs": len(totals.run),
                "status": "ok",
                "note": "",
            }
        )
    return remove_intervals(rows) if facts.ignores_seed else rows


def remove_intervals(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return ranked rows with no confidence intervals, and with the full range of ranks."""
    return [
        {name: value for name, value in row.items() if not name.endswith(("_low", "_high"))}
        | {"rank_low": 1, "rank_high": len(rows)}
        for row in rows
    ]
