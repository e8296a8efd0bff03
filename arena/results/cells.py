"""Tables in words and rounded numbers, ready for any format."""

import math
from typing import NamedTuple


class Cell(NamedTuple):
    text: str
    value: float = math.nan
    """What the report sorts by."""
    is_strong: bool = False

    def __str__(self) -> str:
        return self.text


class Table(NamedTuple):
    title: str
    headers: list[str]
    rows: list[list[Cell]]
    notes: list[str]
    text_columns: tuple[int, ...] = (0, 1)


def number(value: float, decimals: int) -> Cell:
    return Cell("" if math.isnan(value) else f"{value:z,.{decimals}f}", value)


def interval(low: float, high: float, decimals: int) -> Cell:
    ends = (number(end, decimals).text for end in (low, high))
    return Cell("" if math.isnan(low) else " to ".join(ends), low)


def estimate(mean: float, high: float, decimals: int) -> Cell:
    margin = "" if math.isnan(high) else f" ± {high - mean:,.{decimals}f}"
    return Cell(number(mean, decimals).text + margin, mean)
