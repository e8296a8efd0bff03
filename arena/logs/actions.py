"""Reads which action each row of a log took, and which were on offer."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bandit_arena.core import checks
from bandit_arena.core.aliases import Integers
from bandit_arena.core.tables.column import Column

from ..data.sums import codes_of, members_of
from ..steps import OFFER_SEPARATOR, Offered

MAX_ACTIONS, MAX_OFFER_CELLS = 100_000, 500_000_000


class Actions(NamedTuple):
    levels: dict[str, list[str]]
    indices: Integers
    offered: Offered | None
    notes: list[str]

    @property
    def count(self) -> int:  # type: ignore[override]
        return math.prod(map(len, self.levels.values()))


def read_actions(shown: list[Column], lists: list[Column], declared: Any, exact: bool) -> Actions:
    headers, rows = [column.header for column in shown], len(shown[0].codes)
    if len(shown) == 1 and not isinstance(declared, Mapping):
        declared = [declared]
    declared = [None] * len(shown) if declared is None else declared
    levels, indices, masks, notes = {}, np.zeros(rows, np.int64), [], []
    for factor, known in enumerate(checks.in_order("actions", declared, headers)):
        column, listed = shown[factor], [_items(each) for each in lists[factor : factor + 1]]
        named = Column.joined([column, *(items for items, _ in listed)])
        if known is None:
            positions, names, merged = named.names(exact=exact)
            notes += merged
        else:
            names = [name.strip() for name in checks.names("actions", known, "")]
            positions = named.look_up({name: i for i, name in enumerate(names)}, "action")
        levels[column.header], indices = names, indices * len(names) + positions[:rows]
        count = math.prod(map(len, levels.values()))
        checks.whole_number("a log's number of actions", count, high=MAX_ACTIONS)
        for _, holders in listed:
            shape = len(lists[factor].values), len(names)
            checks.table_size("distinct offers x actions", *shape, limit=MAX_OFFER_CELLS)
            masks.append(np.zeros(shape, dtype=bool))
            masks[-1][holders, positions[rows:]] = True
            is_listed = masks[-1][lists[factor].codes, positions[:rows]]
            lists[factor].require(is_listed, "{} does not list the row's own action")
    return Actions(levels, indices, _joined(lists, masks) if lists else None, notes)


def _items(lists: Column) -> tuple[Column, Integers]:
    """The names in each distinct list, as a column, and the list that holds each."""
    texts, (used, rows) = lists.texts(), np.unique(lists.codes, return_index=True)
    items = [[name for name in texts[code].split(OFFER_SEPARATOR) if name.strip()] for code in used]
    lengths, codes = [len(each) for each in items], dict[str, int]()
    flat = [codes.setdefault(name, len(codes)) for each in items for name in each]
    numbers = np.repeat(lists.row_numbers[rows], lengths)
    column = replace(lists, values=list(codes), codes=np.array(flat, int), row_numbers=numbers)
    return column, np.repeat(used, lengths)


def _joined(lists: list[Column], masks: list[np.ndarray]) -> Offered:
    codes = codes_of(*(column.codes for column in lists))
    rows = members_of(codes)
    return Offered(np.hstack([m[c.codes[rows]] for c, m in zip(lists, masks, strict=True)]), codes)
