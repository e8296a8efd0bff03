"""`bandit-arena evaluate`."""

import sys
from argparse import Namespace
from typing import Any

from ..brackets import split_grid
from ..text import printable
from . import data_flags
from .common import add_command, loading_libraries, new_folder, number, printing_to_stderr
lazy from ..api.evaluate_trained import evaluate_trained
lazy from .listing import catalogue

AN_AGENT_FAILED = 1


def add_to(commands: Any) -> None:
    parser = add_command(commands, "evaluate", "print a fair leaderboard", run)
    several: dict[str, Any] = {"nargs": "+", "action": "extend"}
    add = parser.add_argument_group("what to run").add_argument
    add("tables", metavar="TABLE", nargs="*", help="tables of ads or a log, described by flags")
    add(
        "--env",
        metavar="TASK",
        **several,
        help='a task, an id or a .toml file: "pewter(regions=8)"',
    )
    add("--suite", help="classic, standard or standard-v1, in place of --env")
    add("--agent", **several, help='"linucb(alpha=0.5)", file.py:Class or sb3:model.zip')
    add("--trained", metavar="FILE", **several, help="score saved agents, with learning off")
    add("--tune", metavar="OPTION=A,B", **several, help="pick agents' options, on other worlds")
    add("--sweep", metavar="OPTION=A,B", **several, help="plot regret against a task's option")
    add("--list", action="store_true", help="list the tasks and agents with their options")

    add = parser.add_argument_group("how to run it").add_argument
    add("--runs", type=number, help="per task and agent (100; 20 beside SB3; a suite's own)")
    add("--seed", type=number, default=0, help="fixes every world, arrival and agent (0)")
    add("--horizon", type=number, help="decisions per run (the task's own)")
    add("--delay", type=number, help="feedback is due after this many further decisions")
    add(
        "--random-delay",
        action="store_true",
        default=None,
        help="delays are geometric with that mean",
    )
    add("--batch", type=number, help="feedback is handed over after every so many decisions")
    add("--jobs", type=number, default=-1, help="processes (one per core)")
    add("--cluster", metavar="ADDRESS", help="run on this Dask scheduler's workers")
    add("--timeout", type=number, metavar="SECONDS", help="allowed per run of a plug-in (1800)")

    add = parser.add_argument_group("output").add_argument
    add(
        "--format",
        type=str.lower,
        default="text",
        choices=["text", "markdown", "csv", "json", "latex"],
    )
    add("--summary", action="store_true", help="print only one table of agents x tasks")
    add("--out", metavar="DIR", help="keep results and a report here, and reuse what it holds")
    data_flags.add_to(parser)


def run(options: Namespace) -> int:
    if options.list:
        print(catalogue())
        return 0
    with loading_libraries():
        from ..api.evaluate import evaluate

    if options.summary and options.format in ("csv", "json"):
        raise ValueError("--summary is written as text, markdown or latex")
    if options.sweep and not options.out:
        options.out = new_folder("sweep")
    if options.out:
        options.kept = "Finished runs are kept: the same command does the rest."
    names = ("runs", "seed", "jobs", "timeout", "cluster", "out")
    settings: dict[str, Any] = {name: getattr(options, name) for name in names} | {
        "record": {"command": options.command}
    }
    settings |= {n: getattr(options, n) for n in ("horizon", "delay", "random_delay", "batch")}
    settings |= {n: split_grid(words) for n in ("tune", "sweep") if (words := getattr(options, n))}
    with printing_to_stderr():
        named, flags = [*options.tables, *(options.env or ())], data_flags.given_in(options)
        options.env = data_flags.tasks_in(named, flags, horizon=options.horizon) or None
        if options.trained:
            if options.suite or len(options.env or ()) > 1 or len(options.agent or ()) > 1:
                raise ValueError(
                    "--trained scores saved agents alone, in their own world: it takes no --suite, "
                    "and at most one --env and one --agent, to name those that are your own"
                )
            env, agent = (named and named[0] for named in (options.env, options.agent))
            results = evaluate_trained(options.trained, env, agent, **settings)
        else:
            results = evaluate(options.env, options.agent, suite=options.suite, **settings)

    print((results.summary if options.summary else results.table)(options.format))
    for pair in results.failures:
        heading = printable(f"{pair['agent']} on {pair['task']} failed {pair['note']}")
        print(
            f"\n{heading}",
            *map(printable, pair["traceback"].splitlines()),
            sep="\n",
            file=sys.stderr,
        )
    if options.out:
        print(f"\nThe results and report.html are in {options.out}", file=sys.stderr)
    return AN_AGENT_FAILED if results.failures else 0
