"""Reads rows that each stand for one try, or for a sum of tries."""

from typing import Literal

import numpy as np

from bandit_arena.core.aliases import Floats
from bandit_arena.core.tables.column import Column

from .wording import counted

Kind = Literal["clicks", "fractions", "amounts"]
"""What one try yields: 1 or 0, anything between them, or any number."""


def tries_and_totals(
    outcomes: Column, counts: Column | None, kind: Kind
) -> tuple[Floats, Floats, list[str]]:
    """Per row, with no tries where the outcome is not known yet, and notes on blanks."""
    tries, is_zero = np.ones(len(outcomes.codes)), outcomes.is_blank(or_dash=True)
    if counts is not None:
        tries = np.where(counts.is_blank(or_dash=True), 0, counts.numbers(whole=True))
        totals = outcomes.sums() if kind == "fractions" else outcomes.numbers(kind == "clicks")
        counts.require(~np.isnan(tries) | np.isnan(totals), "the count is missing")
    elif kind == "amounts":
        totals = outcomes.numbers()
        # A log that never writes 0, and mostly writes nothing, means 0 by that.
        is_zero &= is_zero.mean() > 0.5 and not (totals == 0).any()
    else:
        totals, is_zero = outcomes.outcomes(kind == "fractions"), is_zero & False

    notes = []
    if is_zero.any() and not is_zero.all():
        totals[is_zero] = 0
        cells = counted(int(is_zero.sum()), "blank cell")
        notes.append(f"{outcomes.source}: read {cells} of {outcomes.header!r} as 0.")
    pending = np.isnan(totals)
    tries[pending] = totals[pending] = 0
    outcomes.require(np.abs(totals) < 1e100, "{} is too large")
    return np.nan_to_num(tries), totals, notes + blank_note(outcomes, pending)


def blank_note(column: Column, blank: np.ndarray) -> list[str]:
    if blank.all():
        raise ValueError(f"{column.source}: column {column.header!r} is blank in every row")
    if not blank.any():
        return []
    return [
        f"{column.source}: left out {counted(int(blank.sum()), 'row')} whose {column.header!r} is "
        f"still blank (the first is row {column.row_numbers[blank.argmax()]})."
    ]
