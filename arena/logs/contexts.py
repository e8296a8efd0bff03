"""Reads a log's context columns as discrete contexts, or else as feature vectors."""

from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Box, Discrete

from bandit_arena.core import checks
from bandit_arena.core.aliases import Integers
from bandit_arena.core.tables.column import Column
from bandit_arena.core.tables.features import features_of, is_mostly_words

from ..data.segments import segments_of
from ..data.sums import codes_of
from ..data.wording import counted

MOST_CONTEXTS, FEW_CONTEXTS, ROWS_PER_CONTEXT = 1000, 20, 5


class Contexts(NamedTuple):
    space: Any
    names: list[str]
    indices: Integers
    features: np.ndarray
    feature_names: tuple[str, ...]
    notes: list[str]


def read_contexts(columns: list[Column], rows: int, layout: Any, actions: int) -> Contexts:
    forced = [
        c for c, name in zip(columns, layout.context, strict=True) if name in layout.categorical
    ]
    headers = checks.listing([column.header for column in columns], 8)
    if not (layout.features or layout.per_action) and _are_few(columns, forced, rows):
        indices, names, notes = segments_of(columns, rows, layout.exact_names)
        checks.table_size("a log's contexts x actions", len(names), actions)
        notes += [f"{headers}: read as {counted(len(names), 'context')}."] * bool(columns)
        return Contexts(Discrete(len(names)), names, indices, np.zeros((rows, 0)), (), notes)
    if not columns:
        raise ValueError("features and per_action describe the context: name its columns")
    features, names = features_of(columns, forced)
    shape = (actions, len(names) // actions) if layout.per_action else (len(names),)
    if np.prod(shape) != len(names):
        raise ValueError(f"{len(names)} features cannot be shared out among {actions} actions")
    space = Box(-np.inf, np.inf, shape, features.dtype.type)
    notes = [f"{headers}: read as {counted(len(names), 'feature')}."]
    return Contexts(space, [], np.zeros(rows, np.int64), features, tuple(names), notes)


def _are_few(columns: list[Column], forced: list[Column], rows: int) -> bool:
    """Whether they hold only names and whole numbers, in combinations that recur."""
    numeric = [c for c in columns if not (any(c is each for each in forced) or is_mostly_words(c))]
    if len(columns) <= 1 and not numeric:
        return True
    if any(len(c.values) > MOST_CONTEXTS or np.nansum(c.numbers() % 1) for c in numeric):
        return False
    named = [column.names(allow_blank=True)[0] for column in columns]
    max_code = int(codes_of(*named).max())
    return max_code < min(MOST_CONTEXTS, max(FEW_CONTEXTS, rows / ROWS_PER_CONTEXT))
