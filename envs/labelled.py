"""Turns a labelled table into feature vectors and classes."""

import os
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bandit_arena.core import checks
from bandit_arena.core.aliases import Integers
from bandit_arena.core.tables import spelling
from bandit_arena.core.tables.column import Column
from bandit_arena.core.tables.features import features_of
from bandit_arena.core.tables.reading import find_column, read_all_columns
from bandit_arena.core.tables.sources import Dialect, label_of


class Labelled(NamedTuple):
    features: np.ndarray
    classes: Integers
    class_names: list[str]


def read_labelled(
    data: Any, label: Any, header: bool | None, categorical: Any, dialect: Dialect
) -> Labelled:
    """Numeric columns keep their values, and any other becomes one indicator per category."""
    is_file = isinstance(data, str | os.PathLike)
    if label is None:
        raise ValueError("label must name the column of classes, give its position, or list them")
    if not is_file:
        data = pd.DataFrame(data).infer_objects()
        if checks.is_list(label) or isinstance(label, pd.Series):
            if len(label) != len(data):
                raise ValueError(f"there are {len(label):,} labels for {len(data):,} rows")
            data, label = data.assign(**{"(label)": np.asarray(label)}), -1
    columns = read_all_columns(data, dialect, header is not False)
    target = columns[_position(data, columns, label)]
    if is_file and header is None and not isinstance(label, str) and _header_is_data(target):
        return read_labelled(data, label, False, categorical, dialect)

    _refuse_footer(columns)
    classes, class_names, _ = target.names()
    named = [categorical] if isinstance(categorical, str | int) else categorical
    forced = [columns[_position(data, columns, name)] for name in named]
    used = [c for c in columns if c is not target and c.header]  # A nameless one numbers the rows.
    if not used:
        raise ValueError(f"{label_of(data)} has no column besides the label")
    return Labelled(features_of(used, forced)[0], classes, class_names)


def _position(data: Any, columns: list[Column], wanted: Any) -> int:
    if isinstance(wanted, str):
        return find_column(label_of(data), [column.header for column in columns], [wanted])
    return checks.whole_number("a column's position", wanted, -len(columns), len(columns) - 1)


def _header_is_data(labels: Column) -> bool:
    return spelling.name_key(labels.header) in map(spelling.name_key, labels.texts())


def _refuse_footer(columns: list[Column]) -> None:
    first, others = columns[0], columns[1:]
    is_one_off = np.count_nonzero(first.codes == first.codes[-1]) == 1
    stands_alone = len(others) > 1 and all(column.is_blank()[-1] for column in others)
    if is_one_off and (stands_alone or spelling.means_total(first.text_at(-1))):
        raise first.error(-1, f"{first.text_at(-1)!r} looks like a footer and not data: remove it")
