"""Each task's table, the overall one, and the verdict."""

import math
from typing import Any

import pandas as pd

from .. import text
from ..data.wording import counted
from . import overall
from .cells import Cell, Table, estimate, interval, number
from .standings import Standings

MEASURES = {
    "regret": "Regret",
    "reward_rate": "Reward rate",
    "episode_return": "Return per episode",
}
_RANK_HEADER = "Rank (range)"
_TRUTH_NOTES = {
    "none": "This environment reveals no true means, so agents are ranked by reward.",
    "hindsight": "Regret is in hindsight, against each context's best fixed action in the records.",
}
_IGNORED_SEED_NOTE = (
    "This environment ignores its seed: reset(seed=) does not determine its episodes. Runs may "
    "repeat the same noise, so no interval or winner is reported. Draw from self.np_random after "
    "super().reset(seed=seed)."
)


def all_tables(results: Standings) -> list[Table]:
    tables = [task_table(results, task) for task in results.facts]
    return tables if results.overall is None else [*tables, overall_table(results)]


def task_table(results: Standings, task: str) -> Table:
    facts, name = results.facts[task], results.name_of
    rows: list[Any] = list(results.leaderboard[results.leaderboard.task == task].itertuples())
    played = [row for row in rows if row.status == "ok"]
    decimals = decimals_of("regret", [row.regret for row in played])
    places = rate_decimals([row.reward_rate for row in played if row.decisions])
    finals = [row.final_regret for row in played if not math.isnan(row.final_regret)]
    columns: dict[str, Any] = {
        "Regret (95%)": lambda row: estimate(row.regret, row.regret_high, decimals),
        "Score": lambda row: number(row.score, 3),
        "Worst tenth": lambda row: number(row.worst_tenth, decimals),
        "Reward rate": lambda row: number(row.reward_rate, places),
    }
    if finals:
        columns["Final pick"] = lambda row: number(row.final_regret, rate_decimals(finals))
    if results.measure(task) == "reward_rate":
        columns = {
            "Reward rate (95%)": lambda r: estimate(r.reward_rate, r.reward_rate_high, places)
        }
    elif results.measure(task) == "episode_return":
        columns = {
            "Return per episode (95%)": lambda r: estimate(
                r.episode_return, r.episode_return_high, 3
            )
        }
    if facts.log:
        columns = {
            "Reward rate": lambda row: number(row.reward_rate, places),
            "95% interval": lambda row: interval(row.reward_rate_low, row.reward_rate_high, places),
            "Against the log": lambda row: Cell("" if pd.isna(row.verdict) else row.verdict),
            "Decisions": lambda row: number(row.decisions, int(row.decisions < 10)),
        }
    else:
        columns["µs/decision"] = lambda row: number(row.seconds_per_decision * 1e6, 2)
    columns["Runs"] = lambda row: number(row.runs, 0)

    cells = [
        [_rank(row._asdict()), Cell(name(row.agent)), *(cell(row) for cell in columns.values())]
        for row in played
    ]
    blanks = [Cell("")] * (len(columns) - 1)
    cells += [
        [Cell(""), Cell(name(r.agent)), Cell(r.status), *blanks] for r in rows if r.status != "ok"
    ]

    agents_by_note: dict[str, list[str]] = {}
    for row in rows:
        if row.note:
            needs_no_status = row.status == "ok" or row.note.startswith(row.status)
            note = row.note if needs_no_status else f"{row.status}: {row.note}"
            agents_by_note.setdefault(note.replace("failed: ", "failed ", 1), []).append(row.agent)
    notes = [f"{', '.join(agents)}: {note}" for note, agents in agents_by_note.items()]
    if played and any(
        pair.runs > max(row.runs for row in played) for pair in results.pairs if pair.status == "ok"
    ):
        notes.append("Some agents have more runs. Only those that all of them have count here.")
    notes += [_TRUTH_NOTES[facts.truth]] if facts.truth in _TRUTH_NOTES and not facts.log else []
    if facts.ignores_seed:
        notes.append(_IGNORED_SEED_NOTE)
    notes += pretrained_note(results, [row.agent for row in played])
    decisions = f"replays of up to {counted(facts.horizon, 'decision')}"
    conditions = [decisions if facts.log else f"{facts.horizon:,} decisions", facts.feedback]
    conditions.append("saved agents with learning off" if results.settings["trained"] else "")
    title = f"{task}: {', '.join(filter(None, conditions))}"
    return Table(title, [_RANK_HEADER, "Agent", *columns], cells, notes + facts.notes)


def overall_table(results: Standings) -> Table:
    frame: Any = results.overall
    challenges, total = overall.challenges_in(frame), len(overall.scored(results.facts))
    rows = [
        [
            _rank(row),
            Cell(results.name_of(row["agent"])),
            estimate(row["score"], row["score_high"], 3),
            Cell(f"{row['tasks']}/{total}", row["tasks"]),
            *(number(row[challenge], 2) for challenge in challenges),
        ]
        for row in frame.to_dict("records")
    ]
    headers = [_RANK_HEADER, "Agent", "Score (95%)", "Tasks", *challenges]
    title = f"Overall: {results.settings['suite'] or counted(total, 'task')}"
    return Table(title, headers, rows, overall_notes(results))


def overall_notes(results: Standings) -> list[str]:
    frame: Any = results.overall
    scored, notes = overall.scored(results.facts), []
    if (frame["rank"].notna() & (frame.tasks < len(scored))).any():
        notes.append("A task that does not apply to an agent scores 0, as random play does.")
    if frame["rank"].isna().any():
        notes.append("An agent that failed on any task has no rank.")
    if unseeded_tasks := [task for task, facts in scored.items() if facts.ignores_seed]:
        notes.append(
            f"There are no intervals, since the seed is ignored by {_and(unseeded_tasks)}."
        )
    if others := [task for task in results.facts if task not in scored]:
        notes.append(f"The overall score leaves out {_and(others)}, for want of true means.")
    return notes


def pretrained_note(results: Standings, agents: list[str]) -> list[str]:
    note = "A pretrained agent has learned before these runs, perhaps in these very worlds."
    return [note] * bool(results.pretrained.intersection(agents))


def verdict(results: Standings) -> str:
    """Who won, in a sentence."""

    def named(rows: Any) -> pd.DataFrame:
        return rows.assign(agent=rows.agent.map(results.name_of))

    if results.settings["suite"]:
        return f"{_leaders(named(results.overall))} on {results.settings['suite']}."
    tasks_by_outcome: dict[str, list[str]] = {}
    answers = []
    for task, rows in named(results.leaderboard).groupby("task", sort=False):
        if results.facts[str(task)].log:
            answers.append(f"Against what {task} ran: {_against_the_log(rows)}.")
        else:
            tasks_by_outcome.setdefault(_leaders(rows), []).append(str(task))
    winners = "; ".join(f"{who} on {_and(tasks)}" for who, tasks in tasks_by_outcome.items())
    return " ".join([f"{winners}."] * bool(winners) + answers)


def decimals_of(measure: str, values: Any) -> int:
    if measure != "regret":
        return rate_decimals(values) if measure == "reward_rate" else 3
    largest = max(map(abs, values), default=0)
    decimals = 0 if largest >= 10_000 else 1 if largest >= 10 else 3
    return max(decimals, min(text.decimals_for(largest, digits=2), 8))


def rate_decimals(rates: Any) -> int:
    """Four, or more for rates so small that four would not tell them apart."""
    return max(4, text.decimals_for(max(map(abs, rates), default=0), digits=3))


def _leaders(rows: pd.DataFrame) -> str:
    ranked = rows.dropna(subset="rank")
    contenders = ranked.agent[ranked.rank_low == 1].tolist()
    if len(ranked) < 2:
        return f"only {contenders[0]} was scored" if contenders else "no agent was scored"
    if ranked.rank_high.iloc[0] == 1:
        return f"{contenders[0]} is best"
    if len(contenders) == 1:
        return f"{contenders[0]} leads without a clear margin"
    if len(contenders) > 3:
        contenders[1:] = [f"{len(contenders) - 1} others"]
    return f"{_and(contenders)} are too close to call"


def _against_the_log(rows: pd.DataFrame) -> str:
    parts = []
    for answer in ("better", "worse", "cannot tell"):
        if agents := rows.agent[rows.verdict == answer].tolist():
            verb = "would have done"
            parts.append(
                f"{answer} for {_and(agents)}"
                if " " in answer
                else f"{_and(agents)} {verb} {answer}"
            )
    return "; ".join(parts) or "no agent was scored"


def _and(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _rank(row: dict[str, Any]) -> Cell:
    if pd.isna(row["rank"]):
        return Cell("")
    return Cell("{rank} ({rank_low}-{rank_high})".format(**row), row["rank"])
