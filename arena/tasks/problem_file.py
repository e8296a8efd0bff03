"""A problem file: TOML that names a kind of environment and gives its options."""

import os
import re
import tomllib
from pathlib import Path
from typing import Any

from bandit_arena.core import checks
from bandit_arena.envs import ENTRY_POINTS

from .catalog import TASKS
lazy from ..data.ads import AdsFromData
lazy from ..data.regions import RegionsFromData
lazy from ..logs.log import Log

VERSION = 1
ADS, LOG = "ads-from-data", "log"
FROM_DATA = (ADS, "regions-from-data", LOG)
_PATH_OPTIONS = ("data", "records", "regions", "targets")
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".xlsx", ".xls", ".parquet")


def read_problem_file(path: Path, given: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """What makes the environment, and its options. Only built-in ones, so that no code is run."""
    try:
        options = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeError:
        raise ValueError(f"{path} is not UTF-8 text") from None
    except tomllib.TOMLDecodeError as error:
        hint = (
            ". Write a path with / and not \\" if "\\" in str(error) or "hex" in str(error) else ""
        )
        raise ValueError(f"{path} is not valid TOML: {error}{hint}") from None
    version = checks.whole_number("version", options.pop("version", VERSION))
    if version > VERSION:
        raise ValueError(f"{path} has format version {version}: upgrade bandit-arena")
    known = [*FROM_DATA, *ENTRY_POINTS, *TASKS]
    if "env" not in options:
        raise ValueError(f'{path} needs a line env = "...", with one of {checks.listing(known)}')
    name = str(options.pop("env"))
    if name not in known:
        raise ValueError(f"{path}: {checks.unknown('env', name, known)}")

    options = with_full_paths(options, path.parent) | given
    if name in TASKS:
        return TASKS[name].env_id, TASKS[name].with_options(options)
    return name if name in ENTRY_POINTS else from_data(name), options


def from_data(name: str) -> Any:
    """The class that has this one of the names in FROM_DATA."""
    return dict(zip(FROM_DATA, (AdsFromData, RegionsFromData, Log), strict=True))[name]


def with_full_paths(options: dict[str, Any], folder: Path) -> dict[str, Any]:
    def full(value: Any) -> Any:
        is_path = isinstance(value, str | os.PathLike)
        return str((folder / Path(value).expanduser()).resolve()) if is_path else value

    paths = {name: full(options[name]) for name in _PATH_OPTIONS if name in options}
    if isinstance(paths.get("data"), list):
        paths["data"] = list(map(full, paths["data"]))
    return options | paths


def is_table_file(name: str) -> bool:
    return name.lower().endswith(_TABLE_SUFFIXES)


def problem_file_in(name: str) -> Path | None:
    """The file that a task's name, with or without options in brackets, points at."""
    named = re.fullmatch(r"(.*\.toml)\s*(\(.*\))?", name, re.IGNORECASE)
    return Path(named[1]) if named else None


def kind_of_table(options: dict[str, Any]) -> str:
    """A table is a log if it is described as one, and otherwise a table of ads."""
    return LOG if options.keys() & {"action", "propensity"} else ADS


def is_of(kind: str, name: str) -> bool:
    """Whether this names a problem file of one of the kinds in FROM_DATA."""
    path = problem_file_in(name)
    return path is not None and read_problem_file(path, {})[0] is from_data(kind)
