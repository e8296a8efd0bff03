"""Finds a text table's separator and its header."""

import csv
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from .spelling import header_key, tidy

SEPARATORS = (",", ";", "\t", "|")


class Layout(NamedTuple):
    separator: str
    headers: list[str]
    rows_before_data: int


def possible_layouts(lines: list[str]) -> list[Layout]:
    """Each line as each separator splits it. Spaces count only where no other splits most lines."""
    layouts = [layout for separator in SEPARATORS for layout in _split(lines, separator)]
    alike = max(_shapes(layouts).values(), default=0)
    if 2 * alike <= sum(bool(line.strip()) for line in lines):
        spaced = _split(lines, " ")
        layouts += spaced * (max(_shapes(spaced).values(), default=0) > alike)
    return layouts


def layout_with(layouts: list[Layout], required: Sequence[Sequence[str]]) -> Layout:
    """The first line with the most of these columns, each of which may go by several names."""
    keys = [{header_key(str(name)) for name in names} for names in required]

    def matches(layout: Layout) -> int:
        present = set(map(header_key, layout.headers)) if keys else set()
        return sum(not present.isdisjoint(each) for each in keys)

    best = max(layouts, key=matches)
    return best if matches(best) else _likeliest(layouts)


def _likeliest(layouts: list[Layout]) -> Layout:
    """The separator that splits most lines alike, and the first line that is not just a title."""
    shapes = _shapes(layouts)
    if not shapes:
        return layouts[0]
    # On a tie the rarer separator wins, since the commas are then decimal marks.
    separator, width = max(shapes, key=lambda shape: (shapes[shape], shape[0] != ","))
    rows = [each for each in layouts if each.separator == separator]
    filled = [sum(map(bool, each.headers)) for each in rows]
    first = next(row for row, count in zip(rows, filled, strict=True) if count > max(filled) / 2)
    return first._replace(headers=first.headers + [""] * (width - len(first.headers)))


def _split(lines: list[str], separator: str) -> list[Layout]:
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return [
        Layout(separator, [tidy(cell) for cell in cells], number)
        for number, cells in enumerate(rows, 1)
        if any(map(str.strip, cells))
    ]


def _shapes(layouts: list[Layout]) -> Counter[tuple[str, int]]:
    return Counter((each.separator, len(each.headers)) for each in layouts if len(each.headers) > 1)
