"""How people and spreadsheets spell names, numbers and outcomes."""

import math
import re
import unicodedata
from collections.abc import Iterable

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "?"})
OUTCOMES = dict.fromkeys(("true", "yes", "y", "t"), 1.0) | dict.fromkeys(
    ("false", "no", "n", "f"), 0.0
)

_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([., '’])\d{3}(\1\d{3})*([.,]\d+)?")  # noqa: RUF001
_ONE_MARK = re.compile(r"[+-]?\d*([.,])\d+([eE][+-]?\d+)?")
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_PLAIN_SIGNS = str.maketrans("\N{MINUS SIGN}", "-", "$€£¥₹₩₺₽")
_OTHER_MARK = {".": ",", ",": "."}


class Ambiguous(ValueError):
    pass


def tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def name_key(text: str) -> str:
    """Names that differ only in case, spacing, letter width or a final full stop are one name."""
    key = tidy(unicodedata.normalize("NFKC", text)).casefold()
    return key.removesuffix(".") or key


def means_total(text: str) -> bool:
    return name_key(text).rstrip(":") in ("total", "totals", "grand total", "sum", "all")


def is_dash(text: str) -> bool:
    """Reports write one or two where there is nothing."""
    return text.strip() in ("-", "--", "\N{EN DASH}", "\N{EM DASH}")


def header_key(text: str) -> str:
    return name_key(re.sub(r"[_-]", " ", text))


def natural_order(text: str) -> list[tuple[int, int, str]]:
    """Sorts "ad 2" before "ad 10"."""
    parts = re.split(r"([0-9]+)", text)
    return [(0, int(p[:100]), p) if i % 2 else (1, 0, p) for i, p in enumerate(parts)]


def decimal_mark(texts: Iterable[str], separator: str, whole: bool) -> str | None:
    """The mark that a column's own numbers show to be the decimal one, if they settle it."""
    for text in map(_plain, texts):
        either, grouped = _EITHER_WAY.fullmatch(text), _GROUPED.fullmatch(text)
        if either:
            if whole and not text.endswith("000") and (either[1] == "," or separator != ","):
                return _OTHER_MARK[either[1]]  # A count has no fraction.
            if whole and either[1] == separator:
                return "."
        elif one := _ONE_MARK.fullmatch(text):
            return one[1]
        elif grouped and (grouped[3] or grouped[1] in _OTHER_MARK):
            return grouped[3][0] if grouped[3] else _OTHER_MARK[grouped[1]]
    return "." if separator == "," and not whole else None


def read_number(text: str, decimal: str | None) -> float:
    """NaN for a missing value. Raises ValueError for anything else that is not a finite number."""
    text = _plain(text)
    if text.casefold() in MISSING or is_dash(text):
        return math.nan
    if decimal is None and _EITHER_WAY.fullmatch(text):
        raise Ambiguous
    grouped = _GROUPED.fullmatch(text)
    if grouped and grouped[1] != decimal:
        text = text.replace(grouped[1], "")
    if _OTHER_MARK[decimal or "."] in text or "_" in text:
        raise ValueError
    value = float(text.replace(",", "."))
    if not math.isfinite(value):
        raise ValueError
    return value


def _plain(text: str) -> str:
    return tidy(unicodedata.normalize("NFKC", text).translate(_PLAIN_SIGNS))
