"""Users' text stays text, wherever it is written."""

import html
import math
import re
from collections.abc import Callable, Sequence
from typing import Any

lazy from tabulate import tabulate

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_FORMULA = re.compile(r"\s*[=@]|\s*[+-](?![\d.]+$)|[\t\r]")
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"[": "{[}", "]": "{]}", "*": "{*}", "-": "-{}", "`": r"\textasciigrave{}"}
    | {
        character: f"\\text{name}{{}}"
        for character, name in {
            "\\": "backslash",
            "~": "asciitilde",
            "^": "asciicircum",
            "<": "less",
            ">": "greater",
            "|": "bar",
        }.items()
    }
    | {"±": r"$\pm$", "µ": r"$\mu$"}
)


def printable(text: Any) -> str:
    """Shows control characters as escapes, so that a name cannot steer a terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], str(text))


def for_markdown(text: Any) -> str:
    return re.sub(r"[\\`*_\[\]<>|$&~]", r"\\\g<0>", printable(text))


def for_latex(text: Any) -> str:
    return re.sub(r"-\{\}(?!-)", "-", printable(text).translate(_LATEX))


def for_html(text: Any) -> str:
    return html.escape(printable(text))


def for_spreadsheet(text: str) -> str:
    """An apostrophe stops a spreadsheet from running the cell as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def for_file_name(text: str) -> str:
    return re.sub(r"[^\w-]+", "-", text).strip("-")[:60] or "unnamed"


def csv_text(frame: Any) -> str:
    safe = frame.rename(columns=for_spreadsheet)
    for position in range(safe.shape[1]):
        column = safe.iloc[:, position]
        if column.dtype.kind == "O":
            names = {name: for_spreadsheet(name) for name in column.dropna().unique()}
            safe.isetitem(position, column.map(names))
    return safe.to_csv(index=False, lineterminator="\n")


def grid(
    headers: Sequence[str],
    rows: Sequence[Sequence[Any]],
    text_columns: Sequence[int] = (0,),
    style: str = "simple",
    escape: Callable[[Any], str] = printable,
) -> str:
    """A table in one of tabulate's styles. Cells are never read as numbers, so 007 stays 007."""
    alignment = ["left" if i in text_columns else "right" for i in range(len(headers))]
    return tabulate(
        [[escape(cell) for cell in row] for row in rows],
        [escape(header) for header in headers],
        tablefmt=style,
        disable_numparse=True,
        colalign=alignment if rows else None,
    )


def decimals_for(size: float, digits: int) -> int:
    """The decimals that show so many significant digits of a number of this size."""
    return min(max(digits - 1 - math.floor(math.log10(size)), 0), 12) if 0 < size < math.inf else 0
