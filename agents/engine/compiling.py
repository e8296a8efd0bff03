"""Lets numba compile policies that are written as small classes.

A policy is a `NamedTuple` of arrays, constants and further such tuples. Its methods are ordinary
Python that allocates nothing: all state and scratch space live in the arrays. Without allocation
numba needs no reference counting, which would otherwise cost more than the arithmetic.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any, cast

import numba
import numpy as np
from numpy import ndarray
from numpy.typing import NDArray

from .machine_code import machine_code
from .reach import COMPILED, Frozen, Reach

_natives: dict[Any, tuple[Callable[..., Any], list[Frozen]]] = {}


def compiled[Class: type](cls: Class) -> Class:
    """Makes a NamedTuple's methods callable from compiled code. Only those called get compiled."""
    if not hasattr(cls, "_fields"):
        raise TypeError(f"{cls.__name__} must be a NamedTuple to be compiled")
    setattr(cls, COMPILED, True)
    return cls


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Makes a plain function callable from compiled code too."""
    setattr(function, COMPILED, True)
    return function


def entry[Function: Callable[..., Any]](function: Function) -> Function:
    """Makes a function or a method run as machine code when Python calls it.

    It is compiled for its first call's types, which later calls must keep to.
    """
    code: Any = None

    @wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal code
        code = code or native(function, *arguments)
        return code(*arguments)

    return cast(Function, call)


def constant(values: Any, dtype: type = np.float64) -> NDArray[Any]:
    """A read-only array. The constructor rebuilds these, so they are not saved."""
    array: NDArray[Any] = np.array(values, dtype=dtype, order="C")
    array.flags.writeable = False
    return array


def native(function: Any, *examples: Any) -> Callable[..., Any]:
    """`function` as machine code for arguments with exactly the types of these examples.

    The result skips numba's dispatch, and with it any check of the arguments' types.
    """
    key = (function, _outline(examples))
    if (found := _natives.get(key)) is None:
        if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
            # Machine code wraps integers around and divides by zero without a word.
            return np.errstate(all="ignore")(function)
        reach = Reach(function, examples)
        found = _natives[key] = machine_code(function, examples, reach), reach.frozen
    for frozen in found[1]:
        frozen.require_unchanged()
    return found[0]


def _outline(parts: tuple[Any, ...]) -> tuple[Any, ...]:
    """Tells numba's types apart, ten times faster than `numba.typeof` finds them."""
    outline: list[Any] = [type(parts)]
    for part in parts:
        kind = type(part)
        if kind is ndarray:
            outline += part.ndim, part.dtype, part.flags.num
        else:
            outline.append(_outline(part) if issubclass(kind, tuple) else kind)
    return tuple(outline)
