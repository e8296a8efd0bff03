"""The leaderboard of a log: agents beside what it ran, with the log's own error in the intervals.

Each run reads a random share of the rows, so runs are not independent. By Hoeffding's bound for
U-statistics, what they have in common varies at most share / (1 - share) times as much as they do
(Nadeau and Bengio, 2003).
"""

import math
from typing import Any

import numpy as np
from scipy.special import stdtr, stdtrit

from bandit_arena.core.aliases import Floats

from ..running.storage.manifest import Logged
from ..running.storage.store import Totals
from ..tasks.log_task import AS_LOGGED
from . import statistics

_UNSEEN_EVENTS = 2
"""A log with no click in its rows may still be due this many, give or take as many again."""


def rates_of(totals: Totals) -> Floats:
    """Each run's reward per decision, in a form whose mean is the rate over all decisions."""
    return statistics.ratio_terms(totals.reward, totals.decisions)


def inflation(log: Logged, runs: Any) -> Any:
    """The variance of a mean over runs, in units of the variance between them."""
    return 1 / runs + log["share"] / (1 - log["share"])


def rows_for(played: dict[str, Totals], log: Logged) -> list[dict[str, Any]]:
    """Best first. An agent that got no decision at all has no rate and no rank."""
    scored = {agent: totals for agent, totals in played.items() if totals.decisions.any()}
    runs = max((len(totals.run) for totals in played.values()), default=2)
    rates = np.array([*map(rates_of, scored.values()), np.full(runs, log["value"])])
    means, freedom = rates.mean(axis=1), max(runs - 1, 1)
    means[-1] = log["value"]  # Without the rounding of a mean.
    variances = _own_variances(scored, log)

    def spread(terms: Floats) -> Floats:
        if runs == 1:
            return np.full(len(terms), math.inf)
        return inflation(log, runs) * terms.var(axis=1, ddof=1)

    errors = np.sqrt(
        np.array([spread(own - rates) for own in rates]) + variances + variances[:, None]
    )
    ranks = np.column_stack(statistics.ranks_from(-means, errors, freedom)).tolist()
    t, leader = stdtrit(freedom, 0.975), means.argmax()
    margins = t * np.sqrt(spread(rates) + variances)
    least, most = log["extremes"]
    ends = np.column_stack([means - margins, means + margins]).clip(least, most).tolist()
    ends[-1] = [log["low"], log["high"]]
    verdicts = _verdicts(means[:-1] - means[-1], errors[-1, :-1], freedom)
    rows = []
    for i, agent in enumerate([*scored, AS_LOGGED]):
        gap, margin = means[leader] - means[i], 0 if i == leader else t * errors[leader, i]
        figures = {
            **dict(zip(statistics.RANKS, ranks[i], strict=True)),
            **dict(zip(statistics.with_ends("reward_rate"), [means[i], *ends[i]], strict=True)),
            **dict(
                zip(statistics.with_ends("gap"), [gap, gap - margin, gap + margin], strict=True)
            ),
        }
        if agent == AS_LOGGED:
            rows.append({"agent": agent, **figures, "decisions": log["rows"], "runs": 1})
        else:
            rows.append(_row(agent, scored[agent]) | figures | {"verdict": verdicts[i]})
    rows.sort(key=lambda row: (row["rank"], row["agent"]))
    rows += [_row(agent, totals) for agent, totals in played.items() if agent not in scored]
    return [row | {"status": "ok", "note": ""} for row in rows]


def _row(agent: str, totals: Totals) -> dict[str, Any]:
    return {
        "agent": agent,
        "decisions": totals.decisions.mean(),
        "seconds_per_decision": totals.seconds.sum() / (totals.decisions.sum() or math.nan),
        "verdict": "cannot tell",
        "runs": len(totals.run),
    }


def _own_variances(scored: dict[str, Totals], log: Logged) -> Floats:
    """What no spread between runs can show: rewards that the log missed, or had no chance of."""
    span = log["extremes"][1] - log["extremes"][0]
    rows = [
        min(each.decisions.mean() / log["share"], each.decisions.sum()) for each in scored.values()
    ]
    unseen = (_UNSEEN_EVENTS * span / np.array(rows)) ** 2 + (min(log["hidden"], 1) * span / 2) ** 2
    return np.append(
        unseen, (max(log["high"] - log["value"], log["value"] - log["low"]) / 1.96) ** 2
    )


def _verdicts(gains: Floats, errors: Floats, freedom: int) -> list[str]:
    with np.errstate(divide="ignore", invalid="ignore"):
        p_values = np.nan_to_num(2 * stdtr(freedom, -np.abs(gains) / errors), nan=1)
    is_clear = statistics.holm(p_values, len(gains))
    return np.where(is_clear, np.where(gains > 0, "better", "worse"), "cannot tell").tolist()
