"""`bandit-arena train`."""

from argparse import Namespace
from pathlib import Path
from typing import Any

lazy from bandit_arena.agents.engine.saving import read_agent

from . import data_flags
from .common import add_command, loading_libraries, new_folder, number
lazy from ..running.storage.folder import AGENT_FILE
lazy from ..running.storage.store import FILE_NAME

_ROLES = {"segment": "context", "clicks": "reward", "impressions": "count"}
_ROLES |= {name: name for name in ("reward", "time", "adjust", "encoding", "decimal")}


def add_to(commands: Any) -> None:
    parser = add_command(commands, "train", "train one agent, and print what it learned", run)
    add = parser.add_argument
    add("tables", metavar="TABLE", nargs="*", help="tables of ads or a log, described by flags")
    add("--env", metavar="TASK", help="a task, an id or a .toml file (AdDesign-v0)")
    add("--agent", help="a name, file.py:Class or module:Class (structured)")
    add("--steps", type=number, help="decisions to take (the horizon, or none after --history)")
    add("--horizon", type=number, help="the horizon that the agent plans for (the task's own)")
    add("--seed", type=number, help="fixes the world, the luck and the agent (0)")
    add("--history", metavar="TABLE", nargs="+", action="extend", help="first learn from these")
    add(
        "--columns",
        nargs="+",
        default=[],
        metavar="ROLE=NAME",
        help="the history's names for context, action, reward, count or a factor",
    )
    add(
        "--new",
        metavar="NAME",
        nargs="+",
        default=(),
        help="new in the history, and no misspelling",
    )
    add("--resume", metavar="FILE", help="carry on with this saved agent, in its own world")
    add("--out", metavar="DIR", help="folder for agent.npz and report.html (a new results/train-N)")
    add("--save", metavar="FILE", help="save the agent here, without a report. SB3 opens a .zip")
    add("--overwrite", action="store_true", help="allow replacing another saved agent")
    data_flags.add_to(parser)


def run(options: Namespace) -> None:
    with loading_libraries():
        from ..api.train import train
    if unpaired := [word for word in options.columns if "=" not in word]:
        raise ValueError(f"--columns takes ROLE=NAME, as in reward=clicked, not {unpaired[0]!r}")
    if options.resume:
        resumed = Path(options.resume)
        resumed = options.resume = resumed / AGENT_FILE if resumed.is_dir() else resumed
        in_own_folder = resumed.name == AGENT_FILE and (resumed.parent / FILE_NAME).exists()
        if in_own_folder and not (options.out or options.save):
            options.out = resumed.parent
    elif not (options.out or options.save):
        options.out = new_folder("train")
    saved = options.save or (options.out and Path(options.out, AGENT_FILE)) or options.resume
    options.kept = f"The last checkpoint, if it reached one, is {saved}: --resume carries on."

    names = ("horizon", "history", "new", "resume", "save", "out", "overwrite", "command")
    task, columns = _task_and_columns(options)
    training = train(
        task,
        options.agent,
        options.steps,
        options.seed,
        columns=columns,
        **{name: getattr(options, name) for name in names},
    )
    print(training, end="\n\n")
    for file in training.record["saved"]:
        print(f"Saved the agent to {file}")
    if options.out:
        print(f"Wrote {Path(options.out, 'report.html')}")


def _task_and_columns(options: Namespace) -> tuple[Any, dict[str, Any]]:
    """The flags describe the task's table. If it has none, they describe the history."""
    flags, columns = data_flags.given_in(options), dict(w.split("=", 1) for w in options.columns)
    named = [*options.tables, *filter(None, [options.env])]
    if not named and "factors" in flags and not options.resume:
        named = options.history or []
    if options.history and flags and not data_flags.has_data(named, flags):
        if options.resume:
            flags = _besides_its_own(flags, options.resume)
        for name in flags.keys() & _ROLES.keys():
            value = flags.pop(name)
            is_single = isinstance(value, list) and len(value) == 1
            columns = {_ROLES[name]: value[0] if is_single else value} | columns
    tasks = data_flags.tasks_in(named, flags, horizon=options.horizon)
    if len(tasks) > 1:
        raise ValueError("an agent trains on one task: give tables or --env, not both")
    return next(iter(tasks), None), columns


def _besides_its_own(flags: dict[str, Any], saved: Path) -> dict[str, Any]:
    """A command that is run every day may repeat the flags that the agent was first given."""
    match read_agent(saved)[0]:
        case {"training": {"recipe": {"options": dict(own)}}}:
            return {name: value for name, value in flags.items() if own.get(name) != value}
    return flags
