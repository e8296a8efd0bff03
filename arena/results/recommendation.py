"""Advice on what to show or try next, as a table and in words."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .. import text
from ..data.evidence import Measure
from .cells import Cell, Table
from .verdict import Verdict

COLUMNS = ("context", "action", "estimate", "low", "high", "probability_best", "share")
_ROWS_ON_SCREEN = 5


@dataclass(frozen=True, repr=False)
class Recommendation:
    """What `recommend` returns."""

    table: pd.DataFrame
    """A row per context and action. Each context's leader comes first."""
    notes: list[str]
    decisions: list[Verdict]
    measure: Measure
    control: str | None

    @property
    def winners(self) -> dict[str, str | None]:
        """Per context, the action that has beaten all others that were shown, if one has."""
        return {v.context: v.leader if v.outcome == "winner" else None for v in self.decisions}

    def verdicts(self) -> list[str]:
        """A sentence per context."""
        return [str(verdict) for verdict in self.decisions]

    def headline(self) -> str:
        """The one verdict, or a count of them."""
        if len(self.decisions) == 1:
            return str(self.decisions[0])
        outcomes = [verdict.outcome for verdict in self.decisions]
        won, level = outcomes.count("winner"), outcomes.count("level")
        return (
            f"Contexts with a winner: {won:,}. Practically equal: {level:,}. "
            f"Undecided: {len(outcomes) - won - level:,}."
        )

    def csv(self) -> str:
        """The whole table, safe to open in a spreadsheet."""
        return text.csv_text(self.table)

    def tables(self, most_rows: int = _ROWS_ON_SCREEN) -> Iterator[Table]:
        """Per context: its verdict, its first rows and the control's, and what they imply."""
        by_context = self.table.groupby("context", sort=False)
        for verdict, (_, rows) in zip(self.decisions, by_context, strict=True):
            is_listed = (np.arange(len(rows)) < most_rows) | (rows.action == self.control)
            listed: list[Any] = list(rows[is_listed].itertuples())
            columns = self._columns(self._spelling(rows[is_listed]))
            cells = [[cell(row) for cell in columns.values()] for row in listed]
            notes = []
            if len(rest := rows[~is_listed]):
                notes.append(
                    f"... and {len(rest):,} more, with {rest.share.sum():.1%} of the traffic"
                )
            if verdict.outcome not in ("alone", "untried"):
                notes += [self._on_leader(listed[0]), *_on_untried(rows)]
            yield Table(str(verdict), list(columns), cells, notes)

    def __repr__(self) -> str:
        parts = [
            [text.printable(title), text.grid(headers, rows), *map(text.printable, notes)]
            for title, headers, rows, notes, _ in self.tables()
        ]
        parts.append(list(map(text.printable, self.notes)))
        return "\n\n".join("\n".join(lines) for lines in parts if lines)

    def _columns(self, spell: Callable[[float], str]) -> dict[str, Callable[[Any], Cell]]:
        columns: dict[str, Callable[[Any], Cell]] = {
            "Action": lambda row: Cell(row.action),
            "Estimate": lambda row: Cell(spell(row.estimate), row.estimate),
            "95% interval": lambda row: Cell(f"{spell(row.low)} to {spell(row.high)}", row.low),
            "Chance best": lambda row: Cell(f"{row.probability_best:.1%}", row.probability_best),
            "Next share": lambda row: Cell(f"{row.share:.1%}", row.share),
        }
        if self.control is not None:
            columns["Lift (95%)"] = lambda row: (
                Cell("control", 0) if row.action == self.control else Cell(_lift(row), row.lift)
            )
        columns[""] = lambda row: Cell("paused" if row.paused else "never shown" * row.extrapolated)
        return columns

    def _spelling(self, rows: pd.DataFrame) -> Callable[[float], str]:
        scale, unit = (100, "%") if self.measure.is_rate else (1, "")
        decimals = text.decimals_for(scale * rows.estimate.abs().max(), digits=3)
        decimals = max(decimals, text.decimals_for(scale * (rows.high - rows.low).min(), digits=1))
        return lambda value: f"{scale * value:z,.{decimals}f}{unit}"

    def _on_leader(self, row: Any) -> str:
        what = "rate" if self.measure.is_rate else "mean"
        if row.expected_loss < 1e-4 * abs(row.estimate):
            loss = f"under 0.01% of its {what}"
        else:
            loss = f"{row.expected_loss:.{text.decimals_for(row.expected_loss, digits=2)}f} per try"
            loss += (
                f", or {row.expected_loss / abs(row.estimate):.2%} of its {what}"
                if row.estimate
                else ""
            )
        sentence = f"Settling on {row.action} now has an expected loss of {loss}."
        if self.control not in (None, row.action):
            sentence += f" Its lift over {self.control} is {_lift(row)}."
        return sentence


def _lift(row: Any) -> str:
    return f"{row.lift:+z.1%} ({row.lift_low:+z.1%} to {row.lift_high:+z.1%})"


def _on_untried(rows: pd.DataFrame) -> list[str]:
    untried = rows.share[rows.extrapolated & (rows.share > 0)]
    sentence = (
        f"{untried.sum():.1%} of the traffic goes to {len(untried):,} that "
        f"{'was' if len(untried) == 1 else 'were'} never shown here. shown_only switches that off."
    )
    return [sentence] * bool(len(untried))
