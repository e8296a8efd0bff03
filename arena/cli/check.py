"""`bandit-arena check`."""

from argparse import Namespace
from typing import Any

from ..text import printable
from .common import add_command
lazy from ..api.check_agent import USUAL_TASKS, check_agent


def add_to(commands: Any) -> None:
    add = add_command(commands, "check", "say what is wrong with an agent", run).add_argument
    add("agent", help="file.py:Class or module:Class")
    add("--env", nargs="+", metavar="TASK", help="where to try it (AdDesign-v0 PewterRegions-v0)")


def run(options: Namespace) -> None:
    check_agent(options.agent, options.env or USUAL_TASKS)
    print(f"{printable(options.agent)} follows the protocol.")
