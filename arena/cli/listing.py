"""What `--list` prints, read from the code itself."""

import inspect
import textwrap
from typing import Any

from gymnasium.envs.registration import load_env_creator

from bandit_arena.agents import catalog
from bandit_arena.core import checks
from bandit_arena.envs import ENTRY_POINTS

from ..entrants import installed_plug_ins, option_defaults
from ..tasks.catalog import SUITES, TASKS


def catalogue() -> str:
    lines = ["Tasks. Each takes its environment's options, and delay, random_delay and batch."]
    lines += [_entry(name, f"{task.summary} ({task.env_id})") for name, task in TASKS.items()]
    lines += ["", "Suites"]
    lines += [_entry(suite.name, ", ".join(suite.challenges)) for suite in SUITES]
    lines += ["", "Environments"]
    for env_id, entry_point in ENTRY_POINTS.items():
        cls = load_env_creator(entry_point)
        options = {k: v for k, v in checks.option_defaults(cls).items() if k != "render_mode"}
        lines += [_entry(env_id, _summary(cls)), _entry("", _written(options))]
    lines += ["", "Agents"]
    for name in catalog.BUILT_IN:
        if reason := catalog.why_missing(name):
            lines.append(_entry(name, reason))
            continue
        cls = catalog.agent_class(name)
        options = getattr(cls, "tuned", None) or option_defaults(cls) or {}
        passed_on = (
            ", scale=True, and any other that SB3 takes" if name in catalog.SB3_NAMES else ""
        )
        lines += [_entry(name, _summary(cls)), _entry("", _written(options) + passed_on)]
    lines += [
        _entry(name, f"Installed plug-in {place}") for name, place in installed_plug_ins().items()
    ]
    return "\n".join(line for line in lines if line != " ")


def _summary(cls: Any) -> str:
    return (inspect.getdoc(cls) or "").partition("\n")[0]


def _written(options: dict[str, Any]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in options.items())


def _entry(name: str, words: str) -> str:
    first = f"  {name:<25}"
    return (
        textwrap.fill(words, 100, initial_indent=first, subsequent_indent=" " * len(first)) or " "
    )
