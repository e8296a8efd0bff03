"""Gymnasium's spaces as plain values, and back."""

from typing import Any

from gymnasium import spaces

_ARGUMENTS: dict[str, Any] = {
    "Discrete": lambda space: _typed(space, n=space.n, start=space.start),
    "MultiDiscrete": lambda space: _typed(space, nvec=space.nvec, start=space.start),
    "Box": lambda space: _typed(space, low=space.low, high=space.high),
    "MultiBinary": lambda space: {"n": space.n},
    "Tuple": lambda space: {"spaces": space.spaces},
    "OneOf": lambda space: {"spaces": space.spaces},
    # As pairs, since Gymnasium would sort a dict and so move the features about.
    "Dict": lambda space: {"spaces": list(space.spaces.items())},
    "Text": lambda space: {
        "max_length": space.max_length,
        "min_length": space.min_length,
        "charset": "".join(space.character_list),
    },
}


def plain_space(space: Any) -> dict[str, Any] | None:
    """None for anything else. Spaces within it are left to the caller."""
    name = type(space).__name__
    if name not in _ARGUMENTS or type(space) is not getattr(spaces, name):
        return None
    return {"$space": name, "arguments": _ARGUMENTS[name](space)}


def revived_space(plain: dict[str, Any]) -> spaces.Space[Any]:
    if plain["$space"] not in _ARGUMENTS:
        raise ValueError(f"{plain['$space']!r} is not a space")
    return getattr(spaces, plain["$space"])(**plain["arguments"])


def _typed(space: Any, **arguments: Any) -> dict[str, Any]:
    return arguments | {"dtype": space.dtype.name}
