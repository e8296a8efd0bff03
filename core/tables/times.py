"""Tells which columns hold times, and which rows share a day or an hour. Order never matters."""

import contextlib
import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from dateutil import parser
from pandas.api.types import is_datetime64_any_dtype

from .spelling import header_key, name_key

NO_HOUR = -1
_HOUR = 3600
_STRETCHES, _ROWS_PER_STRETCH, _MOST_CANDIDATES = 100, 20, 4

_DAYS = "date|day|weekday|day of week|week|month|period|hour|timestamp|date ?time"
_NAMES_THE_TIME = re.compile(rf"({_DAYS})( index| number| no| id| utc| \(.*\))?")
_ENDS_IN_DAYS = re.compile(rf"(?!per )\w+ ({_DAYS})")
_MENTIONS_TIME = re.compile(r"\b(time|timestamp|date|ts|dt|at)\b")
_OF_ANOTHER_EVENT = re.compile(
    r"birth|\bdob\b|sign ?up|regist|launch|modif|edit|updat|click|conver|purchas|order|\bend"
)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"\b(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3(\d\d){1,2})(\b|T)"
    rf"|\b{_MONTH} \d\d?,? \d{{4}}|\b\d\d?[ -]{_MONTH}[ -]\d\d",
    re.IGNORECASE,
)
_CLOCK = re.compile(r"(?:^|[T,\s]+)(\d\d?):\d\d\S*\s*([ap]m)?.*", re.IGNORECASE)
_UNIX_TIME = re.compile(r"[12]\d{9}(\d{3}){0,3}(\.\d+)?")


def names_the_time(header: str) -> bool:
    return bool(_NAMES_THE_TIME.fullmatch(header_key(header)))


def likeliest_first(columns: Mapping[int, tuple[str, Sequence[str]]]) -> list[int]:
    """The columns that may say when a row happened, given each one's header and first cells.

    When a visitor signed up or clicked is not such a time.
    """
    ranks = {}
    for position, (header, cells) in columns.items():
        key = header_key(header)
        holds_times = sum(_is_a_time(cell, key) for cell in cells) > len(cells) / 2
        is_named = names_the_time(header) or _ENDS_IN_DAYS.fullmatch(key)
        if (holds_times or is_named) and not _OF_ANOTHER_EVENT.search(key):
            fineness = [bool(re.search(rf"\b{unit}\b", key)) for unit in ("hour", "month", "week")]
            ranks[position] = (not holds_times, not names_the_time(header), key == "time", fineness)
    return sorted(ranks, key=ranks.__getitem__)[:_MOST_CANDIDATES]


def to_the_hour(cells: pd.Series) -> pd.Series:
    """Timestamps and Unix times without their minutes and seconds. All else stays as it is."""
    if is_datetime64_any_dtype(cells):
        return cells.dt.tz_localize(None).dt.floor("h")
    first = [str(cell) for cell in cells.head(20)]
    if any(map(_UNIX_TIME.fullmatch, first)):
        numbers = pd.to_numeric(cells, errors="coerce").astype(np.float64)
        seconds = numbers / 1000 ** (np.log10(numbers.clip(lower=1e9) / 1e9) // 3)
        return pd.to_datetime(seconds // _HOUR * _HOUR, unit="s", errors="coerce")
    if any(map(_CLOCK.search, first)):
        return cells.astype("string[pyarrow]").str.replace(r":\d\d[\d:.,]*", ":00", regex=True)
    return cells


def days_and_hours(texts: list[str], rows: int) -> tuple[list[str], list[int]]:
    """For each distinct text of a column: its day, spelled in one way, and its hour if any."""
    numbers = pd.to_numeric(pd.Series(texts), errors="coerce").to_numpy(np.float64)
    if np.isfinite(numbers).sum() > len(texts) / 2:
        numbers[np.isinf(numbers)] = np.nan
        if len(texts) > max(0.6 * rows, _STRETCHES):  # A running count, and not one of days.
            numbers = (numbers - np.nanmin(numbers)) / (np.nanmax(numbers) - np.nanmin(numbers))
            numbers *= min(_STRETCHES, rows // _ROWS_PER_STRETCH) - 1e-9
        return [f"{number:.0f}" for number in np.floor(numbers)], [NO_HOUR] * len(texts)
    clocks = [_CLOCK.search(text) for text in texts]
    days = [text[: c.start()] if c else text for text, c in zip(texts, clocks, strict=True)]
    spelled = {day: _one_spelling(day) for day in set(days)}
    return [spelled[day] for day in days], [_hour(clock) for clock in clocks]


def _is_a_time(cell: str, header: str) -> bool:
    if _UNIX_TIME.fullmatch(cell):
        return bool(_MENTIONS_TIME.search(header))
    day = re.sub(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ", "", cell, flags=re.IGNORECASE)
    return bool(_DATE.match(day) or (header == "time" and _CLOCK.match(cell)))


def _one_spelling(day: str) -> str:
    """01/02/2026 may be misread, but in one file no two days are ever taken for one."""
    if len(_DATE.findall(day)) == 1:
        with contextlib.suppress(ValueError, OverflowError):
            return str(parser.parse(day, dayfirst=bool(re.match(r"\d\d?\.", day))).date())
    return name_key(day)


def _hour(clock: re.Match[str] | None) -> int:
    if clock is None:
        return NO_HOUR
    return int(clock[1]) % 12 + 12 * (clock[2].lower() == "pm") if clock[2] else int(clock[1])
