"""Reads a table of probabilities, in any of the shapes in which users hold one."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bandit_arena.core import checks
from bandit_arena.core.aliases import Floats
from bandit_arena.core.tables.reading import read_columns
from bandit_arena.core.tables.sources import Dialect
from bandit_arena.core.tables.spelling import header_key

from ..data.segments import segments_of
from .chances import as_numbers, checked_chances
from .log import Log

_CHANCE_COLUMNS = ("probability", "share", "chance")


class PolicyTable(NamedTuple):
    chances: Floats
    contexts: Sequence[str] | None
    """The rows' names. None if it has a row for each of the log's."""
    actions: Sequence[str]
    in_order: bool = True
    """Whether the order of its names is the user's, so that a log may refer to them by index."""


def policy_table(given: Any, log: Log) -> PolicyTable:
    if isinstance(given, Mapping | pd.Series):
        by_context = all(isinstance(row, Mapping) for _, row in given.items())
        rows = dict(given) if by_context else {"everyone": dict(given)}
        given = pd.DataFrame(list(rows.values()), list(rows)).fillna(0)
    if checks.is_list(given):
        table = _by_position(as_numbers(given), log)
    elif isinstance(given, pd.DataFrame) and not _is_long(given):
        is_per_row = len(given) == len(log) != log.problem.context_count
        contexts = None if is_per_row else _labels(given.index)
        table = PolicyTable(given.to_numpy(), contexts, _labels(given.columns))
    else:
        table = _long(given, log)
    return table._replace(chances=checked_chances(table.chances, len(table.actions)))


def _by_position(chances: Floats, log: Log) -> PolicyTable:
    """It may have more columns or rows than the log has names, if those are numbers."""
    problem, chances = log.problem, np.atleast_2d(chances)
    rows, columns = chances.shape[:2]
    actions = _names_for(columns, problem.action_names)
    if rows == len(log) != problem.context_count:
        contexts = None
    else:
        contexts = ["everyone"] if rows == 1 else _names_for(rows, problem.context_names)
    if chances.ndim > 2 or not actions or contexts == []:
        heights = filter(
            None, ["1", f"{problem.context_count:,} (contexts)" * bool(problem.context_count)]
        )
        raise ValueError(
            f"a table of probabilities needs {problem.action_count:,} columns (actions) and "
            f"{', '.join(heights)} or {len(log):,} (decisions) rows, not the shape {chances.shape}"
        )
    return PolicyTable(chances, contexts, actions)


def _names_for(count: int, names: Sequence[str]) -> Sequence[str]:
    numbers = [str(number) for number in range(count)]
    return names if count == len(names) else numbers * (bool(names) and set(names) < set(numbers))


def _is_long(frame: pd.DataFrame) -> bool:
    return any(header_key(str(header)) in _CHANCE_COLUMNS for header in frame.columns)


def _long(source: Any, log: Log) -> PolicyTable:
    """A row per context and action, under the log's own headers or those of a recommendation."""
    own = {"context": log.context_columns, "action": log.steps.columns.action}
    parts = {
        f"{kind} {i}": name for kind in own for i, name in enumerate(own[kind]) if name != kind
    }
    wanted = parts | {"context": "context", "action": "action", "chance": _CHANCE_COLUMNS}
    columns = read_columns(source, wanted, Dialect(), optional=wanted.keys() - {"chance"})
    chances = columns["chance"].numbers(small=True)
    columns["chance"].require((chances >= 0) & (chances <= 1), "{} is not a chance from 0 to 1")
    named = {kind: [c for role, c in columns.items() if role.startswith(kind)] for kind in own}
    if not named["action"]:
        raise ValueError(
            f"{columns['chance'].source} needs a column {own['action'][0]!r} or 'action'"
        )
    (rows, contexts, _), (chosen, actions, _) = (segments_of(named[k], len(chances)) for k in own)
    checks.table_size("the policy", len(contexts), len(actions))
    repeats = pd.Series(rows * len(actions) + chosen).duplicated().to_numpy()
    named["action"][0].require(~repeats, "{} is listed twice for one context")
    table = np.zeros((len(contexts), len(actions)))
    table[rows, chosen] = chances
    return PolicyTable(table, contexts, actions, in_order=False)


def _labels(index: pd.Index) -> list[str]:
    return [" / ".join(map(str, each if isinstance(each, tuple) else [each])) for each in index]
