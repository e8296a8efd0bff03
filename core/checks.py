"""Checks on users' options. Each returns the clean value or raises a ValueError with the cause."""

import annotationlib
import difflib
import inspect
import math
import numbers
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from .aliases import Floats

MAX_HORIZON = 10**10
MAX_TABLE_CELLS = 8_000_000
MAX_NAMES = 1_000_000


def whole_number(name: str, value: Any, low: int = 1, high: float = math.inf) -> int:
    """Accepts 1e6 as well, since that is how people type a million."""
    is_whole = isinstance(value, numbers.Integral) or (
        isinstance(value, float) and value.is_integer()
    )
    if isinstance(value, bool) or not is_whole or value < low:
        raise ValueError(f"{name} must be a whole number of at least {low}, not {value!r}")
    if value > high:
        raise ValueError(f"{name} is {int(value):,}, and the limit is {high:,}")
    return int(value)


def number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    # Naming float first spares the usual case the abstract class's slow check.
    is_number = isinstance(value, float | numbers.Real) and not isinstance(value, bool)
    if not (is_number and math.isfinite(value)):
        raise ValueError(f"{name} must be a finite number, not {value!r}")
    if not low <= float(value) <= high:
        raise ValueError(f"{name} must be in [{low:g}, {high:g}], not {value}")
    return float(value)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def array(
    name: str,
    value: Any,
    shape: tuple[int, ...] | None = None,
    low: float = -math.inf,
    high: float = math.inf,
) -> Floats:
    try:
        values = np.array(value, dtype=np.float64, order="C")
    except TypeError, ValueError:
        raise ValueError(f"{name} must hold only numbers, in rows of equal length") from None
    if shape is not None and values.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, not {values.shape}")
    if values.ndim == 0 or values.size == 0:
        raise ValueError(f"{name} must be a list of numbers, not {value!r}")
    valid = np.isfinite(values) & (values >= low) & (values <= high)
    if not valid.all():
        position = np.argwhere(~valid)[0].tolist()
        number(f"{name}{position}", values.item(*position), low, high)
    return values


def is_list(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    return isinstance(value, Sequence) and not isinstance(value, str | bytes)


def names(name: str, value: Any, noun: str) -> tuple[str, ...]:
    """Distinct names from a count, a list, or a dict's keys."""
    if not (is_list(value) or isinstance(value, Mapping)):
        count = whole_number(name, value, high=MAX_NAMES)
        return tuple(f"{noun} {index}" for index in range(count))
    texts = tuple(str(item) for item in value)
    if not texts:
        raise ValueError(f"{name} is empty")
    if len(set(texts)) < len(texts):
        raise ValueError(f"{name} lists {Counter(texts).most_common(1)[0][0]!r} more than once")
    return texts


def in_order(name: str, value: Any, expected: Sequence[str]) -> list[Any]:
    """One entry for each expected name, from a list in that order or a dict by name."""
    if isinstance(value, Mapping):
        entries = {str(key): entry for key, entry in value.items()}
        for key in sorted(entries.keys() - set(expected)):
            raise ValueError(f"{name}: {unknown('name', key, expected)}")
        for key in sorted(set(expected) - entries.keys()):
            raise ValueError(f"{name} has no entry for {key!r}")
        return [entries[key] for key in expected]
    if not is_list(value) or len(value) != len(expected):
        found = len(value) if is_list(value) else repr(value)
        raise ValueError(
            f"{name} has the wrong shape: it needs {len(expected)} entries "
            f"({listing(expected)}), not {found}"
        )
    return list(value)


def first(name: str, entries: Any) -> Any:
    """The first entry of a list or a dict."""
    if not (is_list(entries) or isinstance(entries, Mapping)) or not len(entries):
        raise ValueError(f"{name} must be a list or a dict with some entries, not {entries!r}")
    return next(iter(entries.values() if isinstance(entries, Mapping) else entries))


def implied(name: str, entries: Any, usual: Sequence[str] = ()) -> list[str] | int:
    """A dict's names or a list's length. The `usual` names keep their usual order."""
    first(name, entries)
    if not isinstance(entries, Mapping):
        return len(entries)
    keys = [str(key) for key in entries]
    return list(usual) if set(keys) == set(usual) else keys


def shares(name: str, weights: Any, expected: Sequence[str]) -> Floats | None:
    """Weights scaled to sum to 1. None stands for equal weights."""
    if weights is None:
        return None
    values = some_positive(name, in_order(name, weights, expected), len(expected))
    return values / values.sum()


def some_positive(name: str, weights: Any, count: int) -> Floats:
    values = array(name, weights, (count,), low=0)
    if not values.any():
        raise ValueError(f"{name} must have a positive entry")
    return values


def table_size(what: str, *sizes: int, limit: int = MAX_TABLE_CELLS) -> None:
    cells = math.prod(sizes)
    if cells > limit:
        shape = " x ".join(f"{size:,}" for size in sizes)
        raise ValueError(
            f"{what} needs a table of {shape} = {cells:,} cells, and the limit is {limit:,}"
        )


def listing(items: Iterable[str], most: int = 30) -> str:
    texts = list(items)
    return ", ".join(texts[:most]) + (", ..." if len(texts) > most else "")


def unknown(kind: str, given: str, known: Iterable[str], most: int = 30) -> str:
    """The message for a name that is not among the known ones."""
    by_lower_case = {name.lower(): name for name in known}
    nearest = difflib.get_close_matches(given.lower(), by_lower_case, n=1)
    hint = f" Did you mean {by_lower_case[nearest[0]]!r}?" if nearest else ""
    return (
        f"unknown {kind} {given!r}.{hint} Known: {listing(by_lower_case.values(), most) or 'none'}"
    )


def get_signature(function: Callable[..., Any]) -> inspect.Signature:
    """Return the signature of `function`, whose annotations may name types that are undefined."""
    return inspect.signature(function, annotation_format=annotationlib.Format.STRING)


def option_defaults(maker: Callable[..., Any]) -> dict[str, Any]:
    """A function's or class's options and defaults, following `**options` to base classes."""
    functions = [maker]
    if isinstance(maker, type):
        functions = [vars(base)["__init__"] for base in maker.__mro__ if "__init__" in vars(base)]
    defaults: dict[str, Any] = {}
    for function in functions:
        parameters = get_signature(function).parameters.values()
        found = {p.name: p.default for p in parameters if p.default is not p.empty}
        defaults |= {name: value for name, value in found.items() if name not in defaults}
        if all(p.kind is not p.VAR_KEYWORD for p in parameters):
            break
    return defaults
