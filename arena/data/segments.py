"""Crosses columns into segments, with names such as "phone / FR"."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bandit_arena.core.aliases import Integers
from bandit_arena.core.tables.column import BLANK, Column

from .wording import counted


def segments_of(
    columns: Sequence[Column], rows: int, exact: bool = False
) -> tuple[Integers, list[str], list[str]]:
    """Each row's position among the combinations that occur, their names, and notes."""
    segments, notes = np.zeros(rows, dtype=np.int64), []
    names: list[tuple[str, ...]] = [()]
    for column in columns:
        positions, own, merged = column.names(allow_blank=True, exact=exact)
        pairs = segments * len(own) + positions
        found = np.sort(pd.unique(pairs))
        segments = np.searchsorted(found, pairs)
        names = [(*names[pair // len(own)], own[pair % len(own)]) for pair in found.tolist()]
        notes += merged
        if unnamed := column.is_blank().sum():
            notes.append(f"The segment {BLANK} holds {counted(unnamed, 'row')} without one.")
    return segments, [" / ".join(name) or "everyone" for name in names], notes
