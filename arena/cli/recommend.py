"""`bandit-arena recommend`."""

import sys
from argparse import Namespace
from typing import Any

from ..text import printable
from . import data_flags
from .common import add_command, loading_libraries, number


def add_to(commands: Any) -> None:
    parser = add_command(commands, "recommend", "say what to show or try next", run)
    add = parser.add_argument
    add("source", metavar="FILE", nargs="+", help="tables of ads, a .toml file or a saved agent")
    add("--out", metavar="FILE", help="write every row to a .csv, or a report to an .html")
    add("--format", type=str.lower, default="text", choices=["text", "csv"], help="what to print")
    add("--batch", type=number, help="a saved agent's next decisions per context (1000)")
    add("--seed", type=number, default=0, help="fixes the posterior draws (0)")
    data_flags.add_to(parser, logs=False)


def run(options: Namespace) -> None:
    with loading_libraries():
        from ..api.recommend import recommend

    settings = {name: getattr(options, name) for name in ("batch", "seed", "out", "command")}
    advice = recommend(options.source, **settings, **data_flags.given_in(options))
    if options.format == "csv":
        print(advice.csv(), end="")
        print(*map(printable, [*advice.verdicts(), *advice.notes]), sep="\n", file=sys.stderr)
    else:
        print(advice)
