"""Opens what a user calls a table: a file of one of several kinds, or a DataFrame."""

import csv
import gzip
import io
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import pandas as pd


class Dialect(NamedTuple):
    """What a file cannot always say for itself."""

    encoding: str = "utf-8-sig"
    decimal: str | None = None


def label_of(source: Any) -> str:
    return "the DataFrame" if isinstance(source, pd.DataFrame) else Path(source).name


def contents_of(source: Any) -> pd.DataFrame | Path | str:
    """A frame, a text file's path, or the first sheet of a workbook as text.

    As text, a sheet has its titles and blank rows skipped like any other file's.
    """
    if isinstance(source, pd.DataFrame):
        return source
    if not isinstance(source, str | os.PathLike):
        raise ValueError(f"a table is a file's path or a DataFrame, not {type(source).__name__}")
    path = Path(source)
    suffix = path.suffix.lower()
    if suffix == ".xls":
        raise ValueError(f"{path.name} is in Excel's old format: save it as .xlsx or CSV")
    if suffix not in (".parquet", ".xlsx"):
        return path
    with path.open("rb") as file:
        try:
            if suffix == ".parquet":
                frame = pd.read_parquet(file)
                return frame.reset_index(drop=not any(frame.index.names))
            sheet = pd.read_excel(file, header=None, dtype=object, na_filter=False)
        except Exception as error:  # zipfile, XML and Arrow each have their own ways to fail.
            raise ValueError(f"{path.name} is not a {suffix} file, or is damaged") from error
    return sheet.to_csv(header=False, index=False)


@contextmanager
def text_of(contents: Path | str, label: str, dialect: Dialect) -> Iterator[TextIO]:
    """The open text. Whatever goes wrong in reading it is put in a user's words."""
    try:
        if isinstance(contents, str):
            yield io.StringIO(contents, newline="")
        else:
            opener: Any = gzip.open if contents.suffix.lower() == ".gz" else open
            with opener(contents, "rt", encoding=dialect.encoding, newline="") as file:
                yield file
    except UnicodeError:
        raise ValueError(
            f"{label} is not {dialect.encoding.removesuffix('-sig')} text. "
            'Save it as "CSV UTF-8", or set encoding, for example to "cp1252" or "utf-16"'
        ) from None
    except LookupError as error:
        raise ValueError(str(error)) from None
    except gzip.BadGzipFile, EOFError, zlib.error:
        raise ValueError(f"{label} is not a gzip file, or is damaged") from None
    except (pd.errors.ParserError, csv.Error) as error:
        problem = f": {error}".strip()
        if line := re.search(r"Expected .*fields in line (\d+)", problem):
            problem = f", row {line[1]}: it has more cells than the header. Is a quote missing?"
        elif line := re.search(r"EOF inside string starting at row (\d+)", problem):
            problem = f", row {int(line[1]) + 1}: a quote is opened and never closed"
        raise ValueError(f"{label}{problem}") from None
