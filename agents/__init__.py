"""The built-in agents' classes, and the parts from which to make a compiled one of your own.

Each loads on first use, because numba and torch are slow to import.
"""

from typing import Any

from .catalog import BUILT_IN, NAME_OF_CLASS, agent_class
from .protocol import Agent, NotApplicable
lazy from .engine.compiled_agent import CompiledAgent
lazy from .engine.compiling import compiled, constant, kernel
lazy from .engine.offer import Offer
lazy from .engine.randomness import Random
lazy from .engine.situation import Situation
lazy from .engine.state import Scratch

__all__ = [
    "BUILT_IN",
    "Agent",
    "CompiledAgent",
    "NotApplicable",
    "Offer",
    "Random",
    "Scratch",
    "Situation",
    "agent_class",
    "compiled",
    "constant",
    "kernel",
]


def __getattr__(name: str) -> Any:
    """Return a built-in agent class. The catalog is the only list of them."""
    if name not in NAME_OF_CLASS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return agent_class(NAME_OF_CLASS[name])


def __dir__() -> list[str]:
    return [*__all__, *NAME_OF_CLASS]
