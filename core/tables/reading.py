"""Reads the columns of a table that are asked for."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, TextIO

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from .. import checks
from .column import Column
from .layout import Layout, layout_with, possible_layouts
from .sources import Dialect, contents_of, label_of, text_of
from .spelling import header_key
from .times import to_the_hour

_LINES_TO_SEARCH = 100
_CELLS_AT_ONCE, _MANY = 2_000_000, 20_000
_FRACTION = re.compile(r"-?[0-9]+\.[0-9]+(e-?[0-9]+)?")

Wanted = Mapping[str, str | Sequence[str]]


class Table:
    """A table whose header is found, with one column per role: the first of its names there is.

    The header is the first line that has them all, which also settles the separator.
    """

    def __init__(
        self, source: Any, wanted: Wanted, dialect: Dialect, optional: Collection[str] = ()
    ) -> None:
        if dialect.decimal not in (None, ".", ","):
            raise ValueError(f'decimal must be "." or ",", not {dialect.decimal!r}')
        self._contents, self._dialect, self.label = contents_of(source), dialect, label_of(source)
        choices = {role: [n] if isinstance(n, str) else list(n) for role, n in wanted.items()}
        self.layout, self._first_rows = self._top(
            [names for role, names in choices.items() if role not in optional]
        )
        self.positions: dict[str, int] = {}
        for role, names in choices.items():
            position = find_column(self.label, self.layout.headers, names, role not in optional)
            if position in self.positions.values():
                raise ValueError(f"{self.label}: column {names[0]!r} is named for two purposes")
            if position is not None:
                self.positions[role] = position

    def first_cells(self, position: int) -> list[str]:
        return [row[position] for row in self._first_rows if position < len(row)]

    def read(self, positions: Sequence[int], times: Collection[int] = ()) -> dict[int, Column]:
        """Columns of `times` lose their minutes and seconds, which leaves few distinct values."""
        positions = list(dict.fromkeys(positions))
        row_numbers, parts = [], []
        for numbers, chunk in self._chunks(positions):
            row_numbers.append(numbers)
            parts.append([_encoded(cells, position in times) for position, cells in chunk.items()])
        if not sum(map(len, row_numbers)):
            raise ValueError(f"{self.label} has no rows of data")
        details = (np.concatenate(row_numbers), self.layout.separator, self._dialect.decimal)
        encoded = map(_joined, zip(*parts, strict=True))
        return {
            position: Column(self.label, self.layout.headers[position], values, codes, *details)
            for position, (values, codes) in zip(positions, encoded, strict=True)
        }

    def _top(self, required: list[list[str]]) -> tuple[Layout, list[list[str]]]:
        """The layout, and the first rows below the header."""
        if isinstance(self._contents, pd.DataFrame):
            top = self._contents.head(_LINES_TO_SEARCH).to_numpy(dtype=object, na_value="")
            rows = [list(map(str, row)) for row in top]
            return Layout(",", [str(name) for name in self._contents.columns], 0), rows
        with text_of(self._contents, self.label, self._dialect) as file:
            lines = list(islice(file, _LINES_TO_SEARCH))
            if any("\0" in line for line in lines):
                raise UnicodeError
            layouts = possible_layouts(lines)
        if not layouts:
            raise ValueError(f"{self.label} is empty")
        layout = layout_with(layouts, required)
        return layout, [
            each.headers
            for each in layouts
            if each.separator == layout.separator
            and each.rows_before_data > layout.rows_before_data
        ]

    def _chunks(self, positions: list[int]) -> Iterator[tuple[np.ndarray, dict[int, pd.Series]]]:
        """The rows that hold anything, with their numbers as a spreadsheet shows them."""
        if isinstance(frame := self._contents, pd.DataFrame):
            used = frame.notna().any(axis=1).to_numpy()
            rows: Any = slice(None) if used.all() else used
            yield np.flatnonzero(used), {p: frame.iloc[rows, p] for p in positions}
            return
        with text_of(frame, self.label, self._dialect) as file:
            for chunk in _text_chunks(file, self.layout, positions):
                yield chunk.index.to_numpy(), {p: chunk[p] for p in positions}


def read_columns(
    source: Any, wanted: Wanted, dialect: Dialect, optional: Collection[str] = ()
) -> dict[str, Column]:
    table = Table(source, wanted, dialect, optional)
    columns = table.read(list(table.positions.values()))
    return {role: columns[position] for role, position in table.positions.items()}


def read_all_columns(source: Any, dialect: Dialect, header: bool = True) -> list[Column]:
    """Every column that holds anything, of a table whose names are not known beforehand."""
    table = Table(source, {}, dialect)
    separator, headers, rows_before_data = table.layout
    if not header and rows_before_data:
        numbered = [str(position) for position in range(len(headers))]
        table.layout = Layout(separator, numbered, rows_before_data - 1)
    columns = table.read(range(len(headers))).values()
    return [column for column in columns if not column.is_blank().all()]


def find_column(label: str, headers: list[str], names: Sequence[Any], required: bool = True) -> Any:
    keys = [header_key(header) for header in headers]
    for key in (header_key(str(name)) for name in names):
        if keys.count(key) > 1:
            raise ValueError(f"{label} has more than one column named {key!r}")
        if key in keys:
            return keys.index(key)
    if required:
        others = f" (nor {', '.join(map(repr, names[1:]))})" if len(names) > 1 else ""
        message = checks.unknown("column", str(names[0]), filter(None, headers))
        raise ValueError(f"{label}: {message.replace('.', others + '.', 1)}")
    return None


def _encoded(cells: pd.Series, is_time: bool) -> tuple[pd.Index, np.ndarray]:
    """Distinct values, and each cell's position among them."""
    if is_time:
        cells = to_the_hour(cells)
    if _are_measurements(cells):
        return pd.Index(cells, cells.dtype), np.arange(len(cells), dtype=np.int32)
    codes, values = pd.factorize(cells)
    if (codes < 0).any():  # Asking for this at once would take twice as long.
        codes, values = pd.factorize(cells, use_na_sentinel=False)
    return values, codes.astype(np.int32)


def _are_measurements(cells: Any) -> bool:
    """Those seldom recur, so looking for the distinct ones would be wasted."""
    first = cells[:_MANY] if isinstance(cells, pd.Index) else cells.iloc[:_MANY]
    if len(cells) <= _MANY or not all(_FRACTION.fullmatch(str(cell)) for cell in first[:5]):
        return False
    return bool(first.nunique() > _MANY / 2)


def _joined(pieces: Sequence[tuple[pd.Index, np.ndarray]]) -> tuple[Any, np.ndarray]:
    """One column's chunks as numbers or texts, and a code per row."""
    indices, codes = zip(*pieces, strict=True)
    joined = pd.concat([pd.Series(each, dtype=each.dtype) for each in indices])
    values, by_row = pd.Index(joined, joined.dtype), codes[0]  # Left alone, pandas converts text.
    if len(pieces) > 1:
        new_codes = np.arange(len(values))
        if not _are_measurements(values):
            new_codes, values = pd.factorize(values, use_na_sentinel=False)
        by_chunk = np.split(new_codes.astype(np.int32), np.cumsum([len(each) for each in indices]))
        by_row = np.concatenate([new[old] for new, old in zip(by_chunk, codes, strict=False)])
    if is_numeric_dtype(values) and not is_bool_dtype(values):
        numbers = values.to_numpy(dtype=np.float64, na_value=np.nan)
        if not (np.abs(numbers) > 2**53).any():  # Longer ids would lose their last digits.
            return numbers, by_row
    return list(map(str, np.where(values.isna(), "", values.to_numpy(object)).tolist())), by_row


def _text_chunks(file: TextIO, layout: Layout, positions: list[int]) -> Iterator[pd.DataFrame]:
    # One column too many catches the surplus cells that pandas would otherwise drop.
    surplus = len(layout.headers)
    reader = pd.read_csv(
        file,
        sep=layout.separator,
        header=None,
        names=range(surplus + 1),
        index_col=False,
        skiprows=layout.rows_before_data,
        # As "category", pandas would turn 007 into 7. Elsewhere, one byte tells a blank.
        dtype={p: object if p in positions else "S1" for p in range(surplus + 1)},
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
        chunksize=max(1000, _CELLS_AT_ONCE // (surplus + 1)),
        low_memory=False,
    )
    with reader:
        for chunk in reader:
            chunk.index += layout.rows_before_data + 1
            if not (fits := _is_blank(chunk[surplus])).all():
                raise pd.errors.ParserError(f"Expected fields in line {fits.idxmin()}")
            blank = chunk
            for position in [*positions, *range(surplus)]:
                if len(blank):
                    blank = blank[_is_blank(blank[position])]
            if len(blank) < len(chunk):
                yield chunk.drop(blank.index) if len(blank) else chunk


def _is_blank(cells: pd.Series) -> pd.Series:
    if cells.dtype.kind == "S":
        return pd.Series(cells.to_numpy().view(np.uint8) <= ord(" "), cells.index)
    return cells.isin([text for text in cells.unique() if not text.strip()])
