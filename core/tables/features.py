"""Turns columns into feature vectors."""

from collections.abc import Sequence

import numpy as np

from . import spelling
from .column import BLANK, Column

MAX_FEATURE_CELLS = 200_000_000


def features_of(
    columns: Sequence[Column], categorical: Sequence[Column]
) -> tuple[np.ndarray, list[str]]:
    """Rows x features, and their names. A column of words becomes an indicator per category."""
    parts, names, room = [], list[str](), MAX_FEATURE_CELLS // len(columns[0].codes)
    for column in columns:
        is_forced = any(column is each for each in categorical)
        values, own = _encoded(column, is_forced, room - len(names))
        parts.append(values)
        names += own
        if len(names) > room:
            raise ValueError(
                f"{column.source} has more than {MAX_FEATURE_CELLS:,} rows x features, "
                "which is the limit"
            )
    # Column by column, each write would touch all of the memory.
    by_feature = np.vstack([part.T for part in parts], dtype=np.result_type(np.float32, *parts))
    return np.ascontiguousarray(by_feature.T), names


def _encoded(column: Column, categorical: bool, most_features: int) -> tuple[np.ndarray, list[str]]:
    if categorical or is_mostly_words(column):
        codes, names, _ = column.names(allow_blank=True)
        if len(names) > most_features or len(names) == len(codes) > 50:
            raise ValueError(
                f"{column.source}: column {column.header!r} has {len(names):,} categories in "
                f"{len(codes):,} rows. If it holds ids or free text, remove it"
            )
        return codes[:, None] == np.arange(len(names)), [f"{column.header}={n}" for n in names]
    values = column.numbers()
    column.require(~(np.abs(values) > 1e30), "{} is too large")
    missing = np.isnan(values)
    if missing.any():
        usual = 0 if missing.all() else values[~missing].mean()
        values = np.column_stack([np.where(missing, usual, values), missing])
    values = values.reshape(len(missing), -1)
    # float32 would blur a column that lies far from zero, such as an hour of Unix seconds.
    rounded = values.astype(np.float32)
    is_blurred = (errors := rounded - values).any() and (
        0 < (values - values[0])[:, 0].std() < 1e4 * np.abs(errors).max()
    )
    names = [column.header, f"{column.header}={BLANK}"][: values.shape[1]]
    return values if is_blurred else rounded, names


def is_mostly_words(column: Column) -> bool:
    """A stray word among numbers is a mistake to report, and not a reason to use categories."""
    if not isinstance(column.values, list):
        return False
    texts = [
        text for text in column.values[:1000] if text.strip().casefold() not in spelling.MISSING
    ]
    numeric = sum(
        any(map(str.isdigit, t)) and not any(map(str.isalpha, t.lower().replace("e", "")))
        for t in texts
    )
    return numeric <= 0.8 * len(texts)
