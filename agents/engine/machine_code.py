"""Drives numba. Whatever we use of it that it does not document is here or in inlined.py."""

import hashlib
import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from types import FunctionType
from typing import Any

import numba
from numba.core.errors import NumbaError
from numba.extending import models, overload, overload_method, register_model, typeof_impl

from bandit_arena.core.bytecode import copy_function
from bandit_arena.core.module_names import is_importable, is_package_module

from .inlined import InlinedOnly
from .reach import Reach

OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
INNER_OPTIONS: Any = OPTIONS | {"no_cpython_wrapper": True, "forceinline": True}
_dispatchers: list[Any] = []  # Machine code lives only as long as its dispatcher.


def machine_code(function: FunctionType, examples: tuple[Any, ...], reach: Reach) -> Any:
    for cls in reach.classes:
        _teach_class(cls)
    for each in reach.kernels:
        _teach_kernel(each)
    try:
        signature = tuple(map(numba.typeof, examples))
        # numba's disk cache notices changes to one file only, and processes that compile two
        # signatures of one function can overwrite each other. A name of its own avoids both.
        renamed = FunctionType(function.__code__, function.__globals__)
        renamed.__qualname__ = (
            f"{function.__name__}_{_short(reach.digest, signature, INNER_OPTIONS)}"
        )
        dispatcher = None
        # The disk cache names each class, which another process must then find.
        if all(is_importable(cls) and cls.__module__ != "__main__" for cls in reach.classes):
            # There may be no writable cache folder, or it may be full.
            with suppress(RuntimeError, OSError):
                dispatcher = numba.njit([signature], cache=True, **OPTIONS)(renamed)
        dispatcher = dispatcher or numba.njit([signature], **OPTIONS)(renamed)
    except NumbaError as error:
        raise ValueError(
            "the policy does not compile. Its classes need @compiled and its helpers @kernel, and "
            f"neither may create an array. numba says:\n{error}"
        ) from None
    _dispatchers.append(dispatcher)
    return dispatcher.get_overload(signature)


@cache
def _teach_class(cls: type) -> None:
    # A numba type of its own keeps these methods off other tuples. The disk cache finds it by name.
    name = f"Type_{_short(cls.__module__, cls.__qualname__)}"
    numba_type = globals()[name] = type(name, (numba.types.NamedTuple,), {"__module__": __name__})
    register_model(numba_type)(models.TupleModel)
    typeof_impl.register(cls, lambda parts, _: numba_type([numba.typeof(p) for p in parts], cls))
    for name, method in inspect.getmembers(cls, inspect.isfunction):
        if not name.startswith("__") and name not in ("_asdict", "_replace"):
            overload_method(numba_type, name, jit_options=_options_for(method))(_always(method))  # type: ignore[call-arg]


@cache
def _teach_kernel(function: FunctionType) -> None:
    overload(function, jit_options=_options_for(function))(_always(function))


def _options_for(inner: FunctionType) -> Any:
    """A user's function gets numba's whole treatment, which `print` needs, for one."""
    is_ours = is_package_module(inner.__module__)
    return INNER_OPTIONS | ({"pipeline_class": InlinedOnly} if is_ours else {})


def _always(function: FunctionType) -> Callable[..., Any]:
    """What numba's overloads ask for: given argument types, the function to compile."""
    implementation = copy_function(function, function.__globals__)
    return wraps(implementation)(lambda *_: implementation)


def _short(*parts: Any) -> str:
    return hashlib.blake2b(repr(parts).encode(), digest_size=8).hexdigest()
