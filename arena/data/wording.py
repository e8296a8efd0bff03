"""Words for the notes on what was found in a user's data."""

from collections.abc import Sequence

import numpy as np

from bandit_arena.core.tables.column import Column
from bandit_arena.core.tables.times import NO_HOUR

from .sums import Sums, codes_of


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def adjustment_note(sums: Sums, files: Sequence[dict[str, Column]]) -> list[str]:
    """`files` holds each one's columns by role."""
    parts = [repr(c.header) for role, c in files[0].items() if role.startswith("adjust ")]
    if dated := [columns["time"].header for columns in files if "time" in columns]:
        periods = counted(len(np.unique(sums.days)), "period")
        if (sums.hours != NO_HOUR).any():
            periods = counted(int(codes_of(sums.days, sums.hours).max()) + 1, "hour")
        parts.insert(0, f"{dated[0]!r} ({periods})")
    named = " and ".join(parts)
    return [f"Adjusted for {named}: only what was shown side by side is compared."] * bool(parts)
