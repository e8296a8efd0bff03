"""Reads the variables of modules, classes and functions. It never assigns to them."""

import contextlib
import functools
import sys
from collections.abc import Iterator, Mapping
from types import FunctionType, LazyImportType, ModuleType
from typing import Any, NamedTuple

from bandit_arena.core.bytecode import load_lazy_submodules, names_in

CODE_TYPES = (type, FunctionType, ModuleType)
CachedFunction: Any = type(functools.cache(id))
_WRAPPED_ATTRIBUTES = ("__func__", "__wrapped__", "fget", "fset", "func")


class Variable(NamedTuple):
    """A global, an attribute, a closure cell or a function's defaults, with its current value."""

    owner: Any
    """A module's namespace, a class, a function or a cell."""
    name: str
    value: Any


def find_variables(code: Any) -> Iterator[Variable]:
    """Yield the variables of a module or a class, or those that a function can read."""
    if isinstance(code, ModuleType):
        yield from _list_namespace(vars(code), vars(code))
    elif isinstance(code, type):
        yield from _list_namespace(code, vars(code))
    else:
        namespace = code.__globals__
        for name, value in read_globals(code).items():
            if name not in ("__name__", "__builtins__"):
                yield Variable(namespace, name, value)
        if "globals" in names_in(code.__code__).globals:
            yield from _list_namespace(namespace, namespace)
        yield from _list_namespace(code, vars(code))
        yield Variable(code, "__defaults__", code.__defaults__)
        yield Variable(code, "__kwdefaults__", code.__kwdefaults__)
        for name, cell in zip(code.__code__.co_freevars, code.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # The cell is empty.
                yield Variable(cell, name, cell.cell_contents)


def read_globals(function: FunctionType) -> dict[str, Any]:
    """Return the globals that `function` refers to, with lazy imports resolved."""
    names = names_in(function.__code__)
    namespace = function.__globals__
    values = _resolve_imports(
        {name: namespace[name] for name in names.globals if name in namespace}
    )
    for value in values.values():
        if isinstance(value, ModuleType):
            load_lazy_submodules(value, names.attributes)
    return values


def find_related_code(value: Any) -> list[Any]:
    """Return a class's bases, the loaded modules that a function imports, or a wrapped function."""
    if isinstance(value, type):
        return [*value.__bases__, type(value)]
    if isinstance(value, ModuleType):
        return []
    attributes = [getattr(value, name, None) for name in _WRAPPED_ATTRIBUTES]
    related_code = [attribute for attribute in attributes if callable(attribute)]
    if isinstance(value, FunctionType):
        package = value.__globals__.get("__package__")
        for name in names_in(value.__code__).imports:
            modules = [sys.modules.get(name), sys.modules.get(f"{package}.{name}")]
            related_code += filter(None, modules)
    return related_code


def is_descriptor(value: Any) -> bool:
    """Return whether `value` is a function, a property, a cached or jitted function, or similar."""
    return (
        hasattr(type(value), "__get__")
        and not hasattr(type(value), "__self__")
        and not isinstance(value, functools.partial)
    )


def _list_namespace(owner: Any, namespace: Mapping[str, Any]) -> Iterator[Variable]:
    """Omit the interpreter's own entries, such as `__annotations__`, but keep special methods."""
    for name, value in _resolve_imports(namespace).items():
        is_method = (
            isinstance(owner, type)
            and isinstance(value, FunctionType | staticmethod | classmethod)
            and not name.startswith("__annotate")
        )
        if is_method or not name.startswith(("__", "_abc_")):
            yield Variable(owner, name, value)


def _resolve_imports(namespace: Mapping[str, Any]) -> dict[str, Any]:
    """Omit a lazy import that fails, since the code may never use it."""
    values = {}
    for name, value in list(namespace.items()):
        with contextlib.suppress(Exception):
            values[name] = value.resolve() if isinstance(value, LazyImportType) else value
    return values
