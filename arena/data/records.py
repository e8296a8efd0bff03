"""One file of past tries, as an ad platform or a log means it."""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from bandit_arena.core import checks
from bandit_arena.core.aliases import Floats, Integers
from bandit_arena.core.tables import times
from bandit_arena.core.tables.column import Column
from bandit_arena.core.tables.reading import Table, find_column
from bandit_arena.core.tables.sources import Dialect
from bandit_arena.core.tables.spelling import name_key

from .outcomes import Kind, tries_and_totals
from .sums import UNDATED, codes_of
from .totals import total_rows
from .wording import counted

CLICK_COLUMNS = ("clicks", "clicked", "click", "link clicks", "clicks (all)")
IMPRESSION_COLUMNS = ("impressions", "impr", "imps")


@dataclass(frozen=True)
class Schema:
    """Which columns say what. Each has one or more names that it may go by."""

    contexts: Mapping[str, Sequence[str]]
    actions: Mapping[str, Sequence[str]]
    reward: Sequence[str]
    count: Sequence[str]
    kind: Kind = "clicks"
    optional: frozenset[str] = frozenset({"count"})
    adjust: Sequence[str] = ()
    time: str | bool = True
    """A column's name, or whether to look for one."""
    exclude: Mapping[str, Any] = field(default_factory=dict)
    dialect: Dialect = field(default_factory=Dialect)

    def __post_init__(self) -> None:
        if not isinstance(self.exclude, Mapping):
            raise ValueError("exclude must map each column to the values to leave out")
        if not isinstance(self.time, str | bool):
            raise ValueError(f"time must be a column's name or False, not {self.time!r}")

    @property
    def exclusions(self) -> list[tuple[str, str]]:
        return [
            (name, str(value))
            for name, values in self.exclude.items()
            for value in (values if checks.is_list(values) else [values])
        ]


class Records(NamedTuple):
    columns: dict[str, Column]
    """By role: those of the schema's contexts and actions, "reward", and any "count" and "time"."""
    tries: Floats
    totals: Floats
    days: Integers
    hours: Integers
    places: Integers
    """Like `days`, ids that are the same in every file: here of the values in `adjust`."""
    subjects: Integers
    """Ids of each row's context and action."""
    notes: list[str]


def several(option: str, names: Any) -> tuple[str, ...]:
    """An option that names one column, a list of them, or none."""
    listed = list(names) if checks.is_list(names) else [] if names in (None, "") else [names]
    return checks.names(option, listed, "") if listed else ()


def read_all(data: Any, schema: Schema) -> list[Records]:
    """From one table or a list of them."""
    sources = list(data) if checks.is_list(data) else [data]
    if not sources:
        raise ValueError("the list of tables is empty")
    read = [_records_in(source, schema) for source in sources]
    for name, value in schema.exclusions if "exclude" not in schema.optional else ():
        known = [text for each in read for text in each.columns[f"exclude {name}"].texts()]
        if name_key(value) not in map(name_key, known):
            raise ValueError(f"exclude: {checks.unknown(name, value, known)}")
    return read


def _records_in(source: Any, schema: Schema) -> Records:
    columns, clocks, labels = _read(source, schema)
    factors = [columns[role] for role in schema.actions]
    groups = [columns[role] for role in columns if role in (*schema.contexts, *_places(schema))]
    time = _time_among(clocks, factors, is_named=isinstance(schema.time, str))
    columns |= {"time": time} if time else {}
    keep, notes = _not_excluded(columns, schema)
    if "count" in columns:
        is_data, more = _among_sums(
            columns, factors, [*groups, *filter(None, [time])], labels, schema
        )
        keep, notes = keep & is_data, notes + more
    if not keep.any():
        raise ValueError(f"{factors[0].source} has no rows besides those that are excluded")
    if not keep.all():
        columns = {role: column.only(keep) for role, column in columns.items()}

    tries, totals, blanks = tries_and_totals(columns["reward"], columns.get("count"), schema.kind)
    days, hours = np.full(len(tries), UNDATED), np.full(len(tries), times.NO_HOUR)
    if time := columns.get("time"):
        names, hour_of = times.days_and_hours(time.texts(), len(tries))
        days, hours = _ids(names)[time.codes], np.array(hour_of)[time.codes]
    places = _row_ids([columns[role] for role in _places(schema)], len(tries))
    named = [columns[role] for role in columns if role in (*schema.contexts, *schema.actions)]
    subjects = _row_ids(named, len(tries))
    return Records(columns, tries, totals, days, hours, places, subjects, blanks + notes)


def mixed(ids: Integers, more: Integers) -> Integers:
    """One id for each pair. Saved agents hold these, so the rule must never change."""
    product = (ids ^ more) * 0x5851F42D4C957F2D
    return product ^ (product >> 29)


def _read(source: Any, schema: Schema) -> tuple[dict[str, Column], list[Column], list[Column]]:
    """Columns by role, those that may hold the time, and in a table of sums any other text."""
    wanted = {**schema.contexts, **schema.actions, "reward": schema.reward, "count": schema.count}
    table = Table(source, wanted | _places(schema), schema.dialect, schema.optional)
    headers, roles = table.layout.headers, table.positions
    filters = {
        f"exclude {name}": find_column(
            table.label, headers, [name], "exclude" not in schema.optional
        )
        for name in schema.exclude
    }
    filters = {role: position for role, position in filters.items() if position is not None}
    if isinstance(schema.time, str):
        clocks = [find_column(table.label, headers, [schema.time])]
        if clocks[0] in roles.values():
            raise ValueError(f"{table.label}: column {schema.time!r} is named for two purposes")
    else:
        free = [p for p in range(len(headers)) if p not in roles.values()] * schema.time
        clocks = times.likeliest_first({p: (headers[p], table.first_cells(p)) for p in free})
    labels = [p for p in range(len(headers)) if "count" in roles and _may_label(table, p)]
    read = table.read(
        [*roles.values(), *filters.values(), *clocks, *labels], set(clocks) - {*filters.values()}
    )
    return (
        {role: read[position] for role, position in (roles | filters).items()},
        [read[position] for position in clocks],
        [read[position] for position in labels],
    )


def _may_label(table: Table, position: int) -> bool:
    return position == 0 or any(re.search(r"[^\W\d]{2}", c) for c in table.first_cells(position))


def _among_sums(
    columns: dict[str, Column],
    factors: list[Column],
    groups: list[Column],
    labels: list[Column],
    schema: Schema,
) -> tuple[np.ndarray, list[str]]:
    """The rows that are neither totals nor remarks, and notes on those that are."""
    reward, count = columns["reward"], columns["count"]
    tries, totals, _ = tries_and_totals(reward, count, schema.kind)
    has_no_numbers = reward.is_blank() & count.is_blank()
    is_below = np.logical_and.accumulate(has_no_numbers[::-1])[::-1]
    found = {"of totals": total_rows(factors, groups, labels, tries, totals)}
    found["without numbers"] = has_no_numbers & (is_below | factors[0].is_blank())
    notes = [
        f"{reward.source}: left out {counted(rows.sum(), 'row')} {kind} "
        f"({checks.listing(map(str, reward.row_numbers[rows][:9]), 8)})."
        for kind, rows in found.items()
        if rows.any()
    ]
    return ~np.logical_or(*found.values()), notes


def _places(schema: Schema) -> dict[str, Sequence[str]]:
    return {f"adjust {name}": [name] for name in schema.adjust}


def _time_among(clocks: list[Column], factors: list[Column], is_named: bool) -> Column | None:
    """A date that each design has just one of, such as its start, says nothing about its rows."""
    if not clocks or is_named or times.names_the_time(clocks[0].header):
        return clocks[0] if clocks else None
    designs = codes_of(*(each.codes for each in factors))
    varying = [c for c in clocks if codes_of(designs, c.codes).max() > designs.max()]
    return next(iter(varying + [each for each in clocks if len(each.values) == 1]), None)


def _not_excluded(columns: dict[str, Column], schema: Schema) -> tuple[np.ndarray, list[str]]:
    keep, notes = np.ones(len(columns["reward"].codes), dtype=bool), []
    for name, value in schema.exclusions:
        if column := columns.get(f"exclude {name}"):
            matches = np.array([name_key(text) == name_key(value) for text in column.texts()])
            if rows := (keep & matches[column.codes]).sum():
                notes.append(f"Left out {counted(rows, 'row')} where {name} is {value}.")
            keep &= ~matches[column.codes]
    return keep, notes


def _ids(names: Iterable[str]) -> Integers:
    digests = (hashlib.blake2b(name.encode(errors="replace"), digest_size=7) for name in names)
    return np.array([int.from_bytes(each.digest()) + 1 for each in digests], dtype=np.int64)


def _row_ids(columns: Sequence[Column], rows: int) -> Integers:
    ids = np.zeros(rows, dtype=np.int64)
    for column in columns:
        ids = mixed(ids, _ids(map(name_key, column.texts()))[column.codes])
    return ids
