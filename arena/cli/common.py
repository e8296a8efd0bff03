"""What the subcommands share."""

import gc
import itertools
import os
import sys
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from bandit_arena.core import __version__


def number(text: str) -> int | float:
    """Takes 1e6 too. The function that receives it checks its range."""
    try:
        return int(text)
    except ValueError:
        return float(text)


def new_folder(stem: str) -> Path:
    folders = (Path("results", f"{stem}-{count}") for count in itertools.count(1))
    return next(folder for folder in folders if not folder.exists())


def add_command(commands: Any, name: str, summary: str, run: Any) -> Any:
    parser = commands.add_parser(
        name, help=summary, description=f"{summary[0].upper()}{summary[1:]}."
    )
    add_version_flag(parser)  # evaluate.py and train.py reach only a subcommand's parser.
    parser.set_defaults(run=run)
    return parser


def add_version_flag(parser: ArgumentParser) -> None:
    parser.add_argument("--version", action="version", version=f"bandit-arena {__version__}")


@contextmanager
def printing_to_stderr() -> Iterator[None]:
    """Keeps whatever users' code prints, from Python or from C, apart from the results."""
    sys.stdout.flush()
    original = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(original, 1)
        os.close(original)


@contextmanager
def loading_libraries() -> Iterator[None]:
    """Their objects live as long as the process, and searching them for garbage takes 0.4 s."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
