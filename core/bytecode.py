"""Reads what a function does from its compiled form, since it may have no source file."""

import dis
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

_BEHAVIOUR = (
    *("co_code", "co_consts", "co_names", "co_varnames", "co_freevars", "co_cellvars"),
    *("co_argcount", "co_posonlyargcount", "co_kwonlyargcount", "co_flags", "co_exceptiontable"),
)


class Names(NamedTuple):
    globals: list[str]
    imports: list[str]
    attributes: list[str]


def behaviour_of(code: CodeType) -> list[Any]:
    """All of it but where it was written. Inner functions are code objects among its constants."""
    return [getattr(code, name) for name in _BEHAVIOUR]


@lru_cache(maxsize=4096)
def names_in(code: CodeType) -> Names:
    """Those of inner functions too."""
    found: dict[str, set[str]] = {kind: set() for kind in Names._fields}
    for instruction in dis.get_instructions(code):
        if instruction.opname.endswith(("_GLOBAL", "_GLOBALS", "LOAD_NAME")):
            found["globals"].add(instruction.argval)
        elif instruction.opname in ("IMPORT_NAME", "IMPORT_FROM"):
            found["imports"].add(instruction.argval)
        elif instruction.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            found["attributes"].add(instruction.argval)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            for kind, names in zip(found.values(), names_in(inner), strict=True):
                kind.update(names)
    return Names._make(map(sorted, found.values()))


def load_lazy_submodules(module: ModuleType, attributes: Iterable[str]) -> None:
    """Load those of `attributes` that a `lazy import module.attribute` has not loaded yet."""
    for attribute in attributes:
        if f"{module.__name__}.{attribute}" in sys.lazy_modules:
            with suppress(Exception):  # The code that reads it reports the error, if it ever runs.
                getattr(module, attribute)


def copy_function(function: FunctionType, namespace: dict[str, Any]) -> FunctionType:
    """Return a copy of `function` with the globals `namespace`, and without annotations.

    numba and cloudpickle evaluate annotations, which may name types that are undefined at run time.
    """
    duplicate = FunctionType(
        function.__code__,
        namespace,
        function.__name__,
        function.__defaults__,
        function.__closure__,
        function.__kwdefaults__,
    )
    duplicate.__qualname__ = function.__qualname__
    duplicate.__module__ = function.__module__
    duplicate.__doc__ = function.__doc__
    vars(duplicate).update(vars(function))
    return duplicate
