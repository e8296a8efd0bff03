"""`bandit-arena report`."""

from argparse import Namespace
from typing import Any

from .common import add_command
lazy from ..api.report import report


def add_to(commands: Any) -> None:
    add = add_command(commands, "report", "rebuild a report from stored results", run).add_argument
    add("folder", metavar="DIR", help="the --out folder of evaluate or train")
    add(
        "--figures",
        nargs="+",
        default=[],
        type=str.lower,
        choices=["pdf", "svg", "png"],
        help="export too",
    )


def run(options: Namespace) -> None:
    print(f"Wrote {report(options.folder, options.figures)}")
