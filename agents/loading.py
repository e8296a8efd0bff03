"""Builds the agent that a file describes. It never imports what a file names."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from bandit_arena.core import checks
from bandit_arena.core.aliases import FilePath
from bandit_arena.core.problem import Problem

from .catalog import BUILT_IN, agent_class
from .engine.attributes import restore_attributes
from .engine.base import BuiltInAgent
from .engine.migrations import Header, migrate
from .engine.saving import read_agent


def load_agent(path: FilePath, cls: Any = None) -> Any:
    """The agent that `save` wrote to this file, ready to carry on.

    An agent of a class of your own needs that class: import it first, or pass it as `cls`.
    """
    header, state = read_agent(path)
    cls = _class_for(header, cls, path)
    try:
        migrate(header, state)
        agent = cls(Problem(**header["problem"]), np.random.default_rng(0), **header["options"])
        if header["agent"] is None:
            restore_attributes(agent, header["attributes"])
        agent.restore(state)
        origin, unit = checks.array("reward_frame", header["reward_frame"], (2,)).tolist()
        agent.reward_frame = origin, checks.number("the rewards' unit", unit, math.ulp(0))
        agent.training = _checked_training(header["training"])
    except Exception as error:  # NumPy, torch and SB3 each refuse nonsense in their own way.
        cause = error if isinstance(error, ValueError) else repr(error)
        fault = "is damaged" if header.get("agent") else f"does not fit {cls.__name__} as it is now"
        raise ValueError(f"{path} {fault}: {cause}") from None
    return agent


def _class_for(header: Header, given: Any, path: FilePath) -> Any:
    match header:
        case {"agent": str(name)} if name in BUILT_IN:
            if given not in (None, agent_class(name)):
                raise ValueError(f"{path} holds a {name} agent, which keeps its own kind")
            return agent_class(name)
        case {"agent": None, "class": [str(module), str(name)]}:
            known = _descendants(BuiltInAgent) if given is None else [given]
            named = [cls for cls in known if getattr(cls, "__qualname__", None) == name]
            found = [cls for cls in named if cls.__module__ == module] or named
            if len({cls.__module__ for cls in found}) != 1:
                raise ValueError(
                    f"{path} holds an agent of the class {name!r}, which a file cannot import: "
                    "pass the class to load_agent, or name it with --agent"
                )
            return found[-1]  # A notebook may have defined it several times.
    raise ValueError(f"{path} holds a {header.get('agent')!r} agent, which this release lacks")


def _descendants(cls: Any) -> Iterator[type]:
    for child in cls.__subclasses__():
        yield child
        yield from _descendants(child)


def _checked_training(training: dict[str, Any]) -> dict[str, Any]:
    for name, most in {"steps": 2**62, "seed": math.inf}.items():
        if type(value := training.get(name, 0)) is not int or not 0 <= value <= most:
            raise ValueError(f"its training has {name} {value!r}")
    match training.get("recipe"):
        case None | {"name": str(), "options": dict()}:
            np.array([*training.get("world", ()), *training.get("data", ())], dtype=np.float64)
            return training
    raise ValueError("its training names no task")
