"""Which of a policy's arrays hold what it has learned, and what values they may hold.

A field's annotation says so. Any other writable array is saved too, and must be finite.
"""

import annotationlib
import math
import sys
from collections.abc import Iterator
from functools import cache
from typing import Annotated, Any, NamedTuple, get_type_hints

import numpy as np

from bandit_arena.core.aliases import Floats, Integers

State = dict[str, np.ndarray]
_LARGEST = sys.float_info.max
NOT_SAVED = "not saved"


class Within(NamedTuple):
    low: float = -_LARGEST
    high: float = _LARGEST


Scratch = Annotated[Floats, NOT_SAVED]
"""Working space, or anything that the policy can do without when it is loaded."""
Counts = Annotated[Floats, Within(0)]
Positive = Annotated[Floats, Within(math.ulp(0))]
Tallies = Annotated[Integers, Within(0, 2**62)]
Extended = Annotated[Floats, Within(-math.inf, math.inf)]


def state_of(parts: Any, prefix: str = "") -> State:
    """The learned arrays of nested NamedTuples, by dotted path."""
    return {name: array for name, array, _ in _learned(parts, prefix)}


def restore_into(parts: Any, state: State, prefix: str = "") -> None:
    for name, array, bounds in _learned(parts, prefix):
        if array.size:
            array[...] = checked(state, name, array, bounds)


def checked(state: State, name: str, like: np.ndarray, bounds: Within | None = None) -> np.ndarray:
    """An entry of a saved state, if it can take the place of `like`."""
    if name not in state:
        raise ValueError(f"{name} is missing")
    saved, (low, high) = state[name], bounds or Within()
    if (saved.shape, saved.dtype) != (like.shape, like.dtype):
        raise ValueError(f"{name} does not fit the agent's problem")
    if saved.size and not low <= saved.min().item() <= saved.max().item() <= high:
        raise ValueError(f"{name} holds a number that no agent could have learned")
    return saved


def require_indices(name: str, indices: np.ndarray, count: int) -> None:
    """Compiled code checks no index, so those from a file are checked first."""
    if indices.size and not 0 <= indices.min() <= indices.max() < count:
        raise ValueError(f"{name} holds an index that is out of range")


def constants_in(parts: tuple[Any, ...]) -> Iterator[np.ndarray]:
    for part in parts:
        if isinstance(part, tuple):
            yield from constants_in(part)
        elif isinstance(part, np.ndarray) and not part.flags.writeable:
            yield part


def own_arrays(parts: Any) -> Iterator[tuple[str, np.ndarray]]:
    """A record's learned arrays, without those of the records within it."""
    return ((name, array) for name, array, _ in _learned(parts, "") if "." not in name)


def _learned(parts: Any, prefix: str) -> Iterator[tuple[str, np.ndarray, Within | None]]:
    marks = _marks(type(parts))  # type: ignore[arg-type]
    for name, part in zip(parts._fields, parts, strict=True):
        if marks.get(name) == NOT_SAVED:
            continue
        if isinstance(part, np.ndarray) and part.flags.writeable:
            yield prefix + name, part, marks.get(name)
        elif hasattr(part, "_fields"):
            yield from _learned(part, f"{prefix}{name}.")


@cache
def _marks(cls: type) -> dict[str, Any]:
    hints = get_type_hints(cls, include_extras=True, format=annotationlib.Format.FORWARDREF).items()
    return {name: hint.__metadata__[0] for name, hint in hints if hasattr(hint, "__metadata__")}
