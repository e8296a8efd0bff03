"""`bandit-arena log`."""

import shlex
from argparse import Namespace
from typing import Any

from ..text import printable
from .common import add_command, loading_libraries, number
lazy from ..logs.log import require_room


def add_to(commands: Any) -> None:
    add = add_command(commands, "log", "write one run as a log with propensities", run).add_argument
    add("out", metavar="FILE", help="a .csv or .parquet file to write")
    add("--env", metavar="TASK", required=True, help="a task, an id or a .toml file")
    add("--agent", required=True, help="a name, file.py:Class or module:Class")
    add("--floor", type=number, default=0.0, help="the share of random decisions, such as 0.1 (0)")
    add("--horizon", type=number, help="the number of rows (the task's own)")
    add("--seed", type=number, default=0, help="fixes the world, the luck and the agent (0)")
    add("--run", dest="number", metavar="RUN", type=number, default=0, help="of that seed (0)")
    add("--overwrite", action="store_true", help="allow replacing the file")


def run(options: Namespace) -> None:
    with loading_libraries():
        from ..api.log_run import log_run
    require_room(options.out, options.overwrite)
    settings = {name: getattr(options, name) for name in ("floor", "horizon", "seed")}
    log = log_run(options.env, options.agent, run=options.number, **settings)
    log.save(options.out, options.overwrite)
    words = ["bandit-arena", "evaluate", options.out]
    for name, value in log.options.items():
        words.append(f"--{name.replace('_', '-')}")
        words += [] if value is True else [value] if isinstance(value, str) else value
    print(f"Wrote {len(log):,} rows. To rank agents on them:\n{printable(shlex.join(words))}")
