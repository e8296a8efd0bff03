"""Finds the rows of a report that add up other rows."""

import re
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from bandit_arena.core.aliases import Floats
from bandit_arena.core.tables.column import Column
from bandit_arena.core.tables.spelling import is_dash, means_total, name_key

_SAYS_TOTAL = re.compile(r"(grand |sub-?)?totals?( ?[:(].*| [-\u2013\u2014] .*)?|.+ total")


def total_rows(
    factors: Sequence[Column],
    groups: Sequence[Column],
    labels: Sequence[Column],
    tries: Floats,
    totals: Floats,
) -> np.ndarray:
    """A word alone is not enough, since an ad may be called Total: the row has to look the part.

    `groups` are the other columns that rows are told apart by, and `labels` any further text,
    where platforms write "Total: Account".
    """
    names = [*factors, *groups]
    says_total = np.any([_rows(each, _says_total) for each in (*names, *labels)], axis=0)
    says_total &= not says_total.all()
    is_open = np.array([_rows(each, _names_nothing) for each in names])
    suspects = says_total | is_open[: len(factors)].any(axis=0)
    suspects |= np.any([_rows(each, means_total) for each in names], axis=0)
    if not suspects.any() or suspects.all():
        return np.zeros(len(tries), dtype=bool)

    found = says_total & np.any([_rows(each, _is_empty) for each in factors], axis=0)
    found |= _adds_up(names, is_open, suspects, np.column_stack([tries, totals]))
    others = tries[~says_total & ~found]
    is_footer = np.logical_and.accumulate((says_total | (tries == 0))[::-1])[::-1]
    found |= says_total & is_footer & (tries >= others.sum()) & (len(others) > 1)
    # Totals come in blocks, and one that is sure settles its neighbours.
    blocks = np.cumsum(~says_total)
    is_called = np.any([_rows(each, _says_total) for each in factors], axis=0)
    return found | (
        says_total & (is_footer | ~is_called) & np.isin(blocks, blocks[found & says_total])
    )


def _adds_up(
    names: Sequence[Column], is_open: np.ndarray, suspects: np.ndarray, counts: Floats
) -> np.ndarray:
    """The suspects whose counts are those of all the other rows that share the names they give."""
    found = np.zeros(len(suspects), dtype=bool)
    for pattern in np.unique(is_open[:, suspects], axis=1).T:
        given = [each.codes for each, is_any in zip(names, pattern, strict=True) if not is_any]
        if len(given) < len(names):
            parts = pd.DataFrame(counts * ~suspects[:, None])
            sums = parts.groupby(given or np.zeros(len(found))).transform("sum").to_numpy()
            matches = np.isclose(sums, counts, rtol=1e-9, atol=0.05).all(axis=1) & sums.any(axis=1)
            found |= suspects & (pattern == is_open.T).all(axis=1) & matches
    return found


def _rows(column: Column, test: Callable[[str], bool]) -> np.ndarray:
    return np.array(list(map(test, column.texts())), dtype=bool)[column.codes]


def _says_total(text: str) -> bool:
    return "total" in text.lower() and bool(_SAYS_TOTAL.fullmatch(name_key(text)))


def _is_empty(text: str) -> bool:
    return not text.strip() or is_dash(text)


def _names_nothing(text: str) -> bool:
    return _is_empty(text) or _says_total(text) or means_total(text)
