"""`bandit-arena value`."""

import warnings
from argparse import Namespace
from typing import Any

from ..text import printable
from . import data_flags
from .common import add_command, loading_libraries, number


def add_to(commands: Any) -> None:
    parser = add_command(commands, "value", "estimate what a fixed policy earns, from a log", run)
    add = parser.add_argument
    add("log", metavar="FILE", nargs="+", help="the log's tables, or a .toml file")
    add("--policy", required=True, help="uniform, a saved agent, or a table of probabilities")
    add("--seed", type=number, default=0, help="fixes the draws of an agent's chances (0)")
    data_flags.add_to(parser, ads=False)


def run(options: Namespace) -> None:
    with loading_libraries():
        from ..api.policy_value import policy_value

    logs = data_flags.tasks_in(options.log, data_flags.given_in(options), as_log=True)
    if len(logs) > 1:
        raise ValueError("a policy is scored on one log: give tables or a problem file, not both")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # The notes below say the same.
        value = policy_value(logs[0], options.policy, seed=options.seed)
    print(f"{printable(options.policy)} on {printable(' + '.join(options.log))}\n{value!r}")
