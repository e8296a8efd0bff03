"""One table of agents x tasks, for a paper."""

from typing import Any

from ..data.wording import counted
from . import cells
from .cells import Cell, Table
from .standings import Standings
from .tables import MEASURES, decimals_of, overall_notes, pretrained_note


def summary_table(results: Standings) -> Table:
    board: Any = results.leaderboard
    columns = {
        task: _column(rows, results.measure(task))
        for task, rows in board.groupby("task", sort=False)
    }
    measures = {task: results.measure(task) for task in columns}
    kinds = list(dict.fromkeys(measures.values()))
    headers = [
        t if len(kinds) == 1 else f"{t} ({MEASURES[m].lower()})" for t, m in measures.items()
    ]
    agents, listed, notes = list(board.agent), list(columns.values()), []
    if results.overall is not None:
        agents = [*results.overall.agent, *agents]
        listed.append(_column(results.overall, "score"))
        headers.append("Overall score")
        notes = overall_notes(results)
    rows = [
        [Cell(results.name_of(agent)), *(column.get(agent, Cell("")) for column in listed)]
        for agent in dict.fromkeys(agents)
    ]
    what = " and ".join(MEASURES[kind].lower() for kind in kinds).capitalize()
    runs = counted(board.runs.max(), "run")
    notes = [
        f"Means of {runs} with 95% intervals, at seed {results.settings['seed']}. "
        "Those that may rank first are marked.",
        *notes,
        *pretrained_note(results, agents),
    ]
    return Table(f"{what} by agent and task", ["Agent", *headers], rows, notes, text_columns=(0,))


def _column(rows: Any, measure: str) -> dict[str, Cell]:
    decimals, column = decimals_of(measure, rows[measure].dropna()), {}
    for row in rows.to_dict("records"):
        cell = cells.estimate(row[measure], row[f"{measure}_high"], decimals)
        is_contender = bool(cell.text) and row["rank_low"] == 1
        status = row.get("status", "ok")
        why_not = {"ok": "", "not applicable": "n/a"}.get(status, status)
        column[row["agent"]] = cell._replace(is_strong=is_contender) if cell.text else Cell(why_not)
    return column
