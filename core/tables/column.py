"""A column of a table, read as names, numbers or outcomes. Errors name the file, row and column."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from .. import checks
from ..aliases import Floats, Integers
from . import spelling

BLANK = "(blank)"
_MANY_VALUES, _PLAIN_NUMBER = 1000, r"-?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?"


@dataclass(frozen=True)
class Column:
    """Distinct values and a code per row, so that each spelling is interpreted only once."""

    source: str
    header: str
    values: list[str] | Floats
    """Text, or numbers from a DataFrame's numeric column."""
    codes: np.ndarray
    row_numbers: np.ndarray
    separator: str = ","
    decimal: str | None = None

    @classmethod
    def joined(cls, columns: Sequence[Self]) -> Self:
        """Several files' rows."""
        if len(columns) == 1:
            return columns[0]
        starts = np.cumsum([0, *(len(each.values) for each in columns)])
        parts: Any = [each.values for each in columns]
        has_text = any(isinstance(each, list) for each in parts)
        return replace(
            columns[0],
            source=" or ".join(dict.fromkeys(each.source for each in columns)),
            values=[t for c in columns for t in c.texts()] if has_text else np.concatenate(parts),
            codes=np.concatenate([c.codes + at for c, at in zip(columns, starts, strict=False)]),
            row_numbers=np.concatenate([each.row_numbers for each in columns]),
        )

    def only(self, rows: np.ndarray) -> Self:
        return replace(self, codes=self.codes[rows], row_numbers=self.row_numbers[rows])

    def error(self, position: Any, problem: str) -> ValueError:
        row = self.row_numbers[position]
        return ValueError(f"{self.source}, row {row}, column {self.header!r}: {problem}")

    def require(self, valid: np.ndarray, problem: str) -> None:
        """Raises for the first row that is not valid. `{}` in the problem stands for its text."""
        if not valid.all():
            first = valid.argmin()
            raise self.error(first, problem.replace("{}", repr(self.text_at(first))))

    def texts(self) -> list[str]:
        if isinstance(self.values, list):
            return self.values
        return ["" if math.isnan(v) else repr(v).removesuffix(".0") for v in self.values.tolist()]

    def text_at(self, position: Any) -> str:
        code = self.codes[position]
        return replace(self, values=self.values[code : code + 1]).texts()[0]

    def is_blank(self, or_dash: bool = False) -> np.ndarray:
        if not isinstance(self.values, list):
            return np.isnan(self.values)[self.codes]
        blank = [not text.strip() or (or_dash and spelling.is_dash(text)) for text in self.values]
        return np.array(blank, dtype=bool)[self.codes]

    def names(
        self, allow_blank: bool = False, exact: bool = False
    ) -> tuple[Integers, list[str], list[str]]:
        """Each row's position among the sorted names, the names, and notes on merged spellings."""
        if not allow_blank:
            self.require(~self.is_blank(), "it is blank")
        key_of = spelling.tidy if exact else spelling.name_key
        spellings: defaultdict[str, Counter[str]] = defaultdict(Counter)
        counts = np.bincount(self.codes, minlength=len(self.values))
        for text, count in zip(self.texts(), counts.tolist(), strict=True):
            if count:
                spellings[key_of(text)][spelling.tidy(text) or BLANK] += count
        keys = sorted(spellings, key=spelling.natural_order)
        names = [_commonest(spellings[key]) for key in keys]
        merged = [" = ".join(sorted(each)) for each in spellings.values() if len(each) > 1]
        notes = [f"Spellings in {self.header!r} taken as one: {checks.listing(merged, 8)}."]
        by_key = {key: position for position, key in enumerate(keys)}
        positions = np.array([by_key.get(key_of(text), -1) for text in self.texts()])
        return positions[self.codes], names, notes * bool(merged)

    def look_up(self, known: Mapping[str, int], noun: str) -> Integers:
        """Each row's position according to `known`, whatever its case and spacing."""
        uses = Counter(map(spelling.name_key, known))
        loose = {key: i for name, i in known.items() if uses[key := spelling.name_key(name)] == 1}
        found = [
            known.get(spelling.tidy(t), loose.get(spelling.name_key(t), -1)) for t in self.texts()
        ]
        positions = np.array(found, dtype=np.int64)[self.codes]
        if (positions < 0).any():
            first = positions.argmin()
            text = spelling.tidy(self.text_at(first))
            raise self.error(first, checks.unknown(noun, text, known, 8) if text else "it is blank")
        return positions

    def numbers(self, whole: bool = False, small: bool = False) -> Floats:
        """NaN where missing. `whole` asks for counts, and `small` says no value reaches 1,000."""
        values = self._numbers(whole, small, {})
        if whole:
            valid = np.isnan(values) | ((values >= 0) & (values % 1 == 0) & (values < 2**53))
            self.require(valid, "{} is not a whole number of 0 or more")
        return values

    def sums(self) -> Floats:
        """Counts if all of them can be read so, which makes 1,234 a thousand and more."""
        try:
            return self.numbers(whole=True)
        except ValueError:
            values = self.numbers()
        self.require(~(values < 0), "{} is less than 0")
        return values

    def outcomes(self, fractions: bool = False) -> Floats:
        """1 or 0, or with `fractions` anything between. NaN where it is not yet known."""
        problem = "{} is not an outcome such as 1, 0, yes, no, TRUE or FALSE"
        problem += ", or a number between 0 and 1" * fractions
        values = self._numbers(False, True, spelling.OUTCOMES, problem)
        valid = (values >= 0) & (values <= 1) if fractions else (values == 0) | (values == 1)
        hint = ". For sums, name the column that counts the tries"
        self.require(np.isnan(values) | valid, problem + hint)
        return values

    def _numbers(
        self,
        whole: bool,
        small: bool,
        words: Mapping[str, float],
        problem: str = "{} is not a number",
    ) -> Floats:
        if not isinstance(self.values, list):
            values = self.values.take(self.codes)
            self.require(~np.isinf(values), problem)
            return values
        decimal = self.decimal or spelling.decimal_mark(self.values, self.separator, whole)
        numbers, ambiguous = np.full(len(self.values), np.inf), np.zeros(len(self.values), bool)
        if decimal == "." and len(self.values) > _MANY_VALUES:
            texts = pd.Series(self.values, dtype="string[pyarrow]")
            is_plain = texts.str.fullmatch(_PLAIN_NUMBER).to_numpy(bool)
            numbers[is_plain] = texts[is_plain].astype("float64[pyarrow]").to_numpy(float)
        for code in np.flatnonzero(np.isinf(numbers)).tolist():
            text = self.values[code]
            try:
                mark = ("," if "," in text else ".") if small else decimal
                word = words.get(text.strip().casefold())
                numbers[code] = spelling.read_number(text, mark) if word is None else word
            except ValueError as error:
                ambiguous[code] = isinstance(error, spelling.Ambiguous)
        self.require(
            ~ambiguous[self.codes],
            '{} could have a decimal mark or a thousands separator: set decimal to "." or ","',
        )
        self.require(~np.isinf(numbers)[self.codes], problem)
        return numbers[self.codes]


def _commonest(spellings: Counter[str]) -> str:
    """On a tie the shortest, then the one in lower case, whatever the order of the rows."""
    return max(spellings, key=lambda text: (spellings[text], -len(text), text))
