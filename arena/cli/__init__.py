"""The `bandit-arena` command. Each subcommand imports its work only when it runs."""

import argparse
import io
import os
import shlex
import sys
from collections.abc import Sequence

from ..text import printable
from . import check, evaluate, log, recommend, report, train, value
from .common import add_version_flag

BAD_INPUT, INTERRUPTED = 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    parser = argparse.ArgumentParser(
        prog="bandit-arena", description="Bandit environments, agents and a fair leaderboard."
    )
    add_version_flag(parser)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (evaluate, train, recommend, value, log, report, check):
        module.add_to(commands)
    options = parser.parse_args(arguments)
    options.command = shlex.join([parser.prog, *arguments])
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A file or a pipe gets UTF-8 in any locale. A terminal gets escapes for what it lacks.
        encoding = sys.stdout.encoding if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        status = options.run(options) or 0
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        print(f"\nInterrupted. {getattr(options, 'kept', '')}".rstrip(), file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:  # The reader, such as head, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (ValueError, OSError, ImportError, MemoryError) as error:
        message = str(error) or type(error).__name__
        if isinstance(error, OSError) and error.filename:
            message = f"{error.filename}: {error.strerror}"
        print("error:", *map(printable, message.splitlines()[:1]), file=sys.stderr)
        sys.stderr.writelines(f"{printable(line)}\n" for line in message.splitlines()[1:])
        return BAD_INPUT
