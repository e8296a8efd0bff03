"""Writes a leaderboard for a terminal, a document or another program."""

import json
from typing import Any

from bandit_arena.core import checks

from .. import text
from .cells import Table
from .standings import Standings
from .summary import summary_table
from .tables import all_tables, verdict

FORMATS = ("text", "markdown", "latex", "html", "csv", "json")

# tabulate's style, how to escape, and the templates of a title, a note and a strong cell.
_DOCUMENT_STYLES = {
    "text": ("simple", text.printable, "{}\n", "  {}", "* {}"),
    "markdown": ("pipe", text.for_markdown, "### {}\n", "\n{}", "**{}**"),
    "latex": (
        "latex_raw",
        text.for_latex,
        "\\paragraph{{{}}}\\mbox{{}}\n",
        "\n{}",
        "\\textbf{{{}}}",
    ),
    "html": ("unsafehtml", text.for_html, "<h4>{}</h4>", "<p>{}</p>", "<b>{}</b>"),
}


def render(results: Standings, format: str) -> str:
    if format not in FORMATS:
        raise ValueError(checks.unknown("format", format, FORMATS))
    if format == "csv":
        return text.csv_text(results.leaderboard).rstrip("\n")
    if format == "json":
        document = {"settings": results.settings, "leaderboard": _records(results.leaderboard)}
        if results.overall is not None:
            document["overall"] = _records(results.overall)
        return json.dumps(document | {"failures": results.failures}, indent=2)
    has_summary = format in ("markdown", "latex") and len(results.facts) > 1
    tables = all_tables(results) + ([summary_table(results)] if has_summary else [])
    parts = [written(table, format) for table in tables]
    return "\n\n".join([*parts, text.printable(verdict(results))] if format == "text" else parts)


def written(table: Table, format: str) -> str:
    if format not in _DOCUMENT_STYLES:
        raise ValueError(checks.unknown("format of a summary", format, _DOCUMENT_STYLES))
    style, escape, title, note, strong = _DOCUMENT_STYLES[format]

    def spelled(cell: Any) -> str:
        return strong.format(escape(cell)) if getattr(cell, "is_strong", False) else escape(cell)

    body = text.grid(table.headers, table.rows, table.text_columns, style, spelled)
    notes = [note.format(escape(each)) for each in table.notes]
    return "\n".join([title.format(escape(table.title)), body, *notes])


def _records(frame: Any) -> list[dict[str, Any]]:
    return frame.astype(object).where(frame.notna(), None).to_dict("records")
