"""The flags that describe a table of ads or a log, so that it needs no problem file."""

import os
from argparse import ArgumentParser, Namespace
from typing import Any

from .common import number
lazy from ..tasks.making import make_task
lazy from ..tasks.problem_file import ADS, LOG, is_of, is_table_file, kind_of_table, problem_file_in

_NAMES = (
    *("factors", "segment", "clicks", "impressions", "reward", "minimize", "time", "adjust"),
    *("exclude", "exact_names", "encoding", "decimal"),
    *("control", "paused", "min_share", "shown_only", "tolerance"),
    *("action", "propensity", "context", "categorical", "features", "per_action", "actions"),
    *("available", "reward_range"),
)
_IN_A_LOG = {"factors": "action", "segment": "context", "clicks": "reward"}
_SEVERAL: dict[str, Any] = {"nargs": "+", "action": "extend"}
_SWITCH: dict[str, Any] = {"action": "store_true", "default": None}


def add_to(parser: ArgumentParser, ads: bool = True, logs: bool = True) -> None:
    add = parser.add_argument_group("any table").add_argument
    add("--reward", metavar="COLUMN", help="an amount, such as revenue, or a log's outcomes")
    add("--exact-names", **_SWITCH, help="keep apart names that differ only in case")
    add("--encoding", help="of the text (UTF-8)")
    add("--decimal", choices=[".", ","], help="the decimal mark, where it is ambiguous")
    if ads:
        _add_for_ads(parser)
    if logs:
        _add_for_logs(parser)


def _add_for_logs(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("a log").add_argument
    add("--action", metavar="COLUMN", **_SEVERAL, help="the action, or a design's factors")
    add("--propensity", metavar="COLUMN", help="the chance that it had, or the word uniform")
    add("--context", metavar="COLUMN", **_SEVERAL, help="what a policy may see")
    add("--categorical", metavar="COLUMN", **_SEVERAL, help="numeric context to take as names")
    add("--features", **_SWITCH, help="make the context a feature vector")
    add("--per-action", **_SWITCH, help="the context holds each action's features in turn")
    add("--actions", metavar="NAME", **_SEVERAL, help="every action in order, shown or not")
    add("--available", metavar="COLUMN", **_SEVERAL, help="lists what was on offer, as a|b|c")
    add("--reward-range", metavar=("LOW", "HIGH"), nargs=2, type=number, help="(0 1 if that fits)")


def _add_for_ads(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("a table of ads").add_argument
    add("--factors", metavar="COLUMN", **_SEVERAL, help="the columns that make up a design")
    add("--segment", metavar="COLUMN", **_SEVERAL, help="the columns of visitor segments")
    add("--clicks", metavar="COLUMN", help="outcomes or their sums (clicks, clicked or click)")
    add("--impressions", metavar="COLUMN", help="the count in a table of sums (impressions, impr)")
    add("--minimize", **_SWITCH, help="lower is better")
    add("--time", metavar="COLUMN", help="the dates to adjust for (found by default)")
    add("--no-time", dest="time", action="store_false", default=None, help="adjust for no dates")
    add("--adjust", metavar="COLUMN", **_SEVERAL, help="also adjust for these, such as position")
    add("--exclude", metavar="COLUMN=VALUE", **_SEVERAL, help="leave these rows out")

    add = parser.add_argument_group("advice").add_argument
    add("--control", metavar="NAME", help="measure lifts against this action")
    add("--paused", metavar="NAME", **_SEVERAL, help="actions or levels that get no traffic")
    add("--min-share", type=number, help="the least share for each action, such as 0.05 (0)")
    add("--shown-only", **_SWITCH, help="give no traffic to what was never shown")
    add("--tolerance", type=number, help="a relative gap that is practically none (0.05)")


def given_in(options: Namespace) -> dict[str, Any]:
    """As `AdsFromData` or `Log` takes them."""
    given = {name: getattr(options, name, None) for name in _NAMES}
    if given["exclude"]:
        given["exclude"] = {}
        for word in options.exclude:
            column, equals, value = word.partition("=")
            if not equals:
                raise ValueError(f"--exclude takes COLUMN=VALUE, as in ask=control, not {word!r}")
            given["exclude"].setdefault(column, []).append(value)
    given = {name: value for name, value in given.items() if value is not None}
    for name in _IN_A_LOG.keys() & given.keys() if "propensity" in given else ():
        if given.setdefault(_IN_A_LOG[name], own := given.pop(name)) is not own:
            raise ValueError(f"give --{name} or --{_IN_A_LOG[name]}, not both")
    return given


def has_data(names: list[str], given: dict[str, Any]) -> bool:
    """Whether any of these tasks is a table, or a problem file that points at one."""
    return bool(_tables(names, given) or _problem_files(names))


def tasks_in(
    names: list[str], given: dict[str, Any], as_log: bool = False, **terms: Any
) -> list[Any]:
    """All the tables are one task. The flags apply to it, and to problem files of its kinds."""
    if given and not has_data(names, given):
        flags = ", ".join(f"--{name.replace('_', '-')}" for name in given)
        raise ValueError(
            f"{flags}: that describes a table of ads or a log, and no task here is one"
        )
    tables, files = _tables(names, given), _problem_files(names) if given else []
    tasks = [make_task(n, **given, **terms) if n in files else n for n in names if n not in tables]
    if tables:
        kind = LOG if as_log else kind_of_table(given)
        tasks.insert(0, make_task(kind, " + ".join(tables), data=tables, **given, **terms))
    return tasks


def _tables(names: list[str], given: dict[str, Any]) -> list[str]:
    def is_some_file(name: str) -> bool:
        is_described = "factors" in given or "action" in given
        return is_described and not problem_file_in(name) and os.path.isfile(name)  # noqa: PTH113

    return [name for name in names if is_table_file(name) or is_some_file(name)]


def _problem_files(names: list[str]) -> list[str]:
    return [name for name in names if is_of(ADS, name) or is_of(LOG, name)]
