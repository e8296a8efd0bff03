"""Finds all the code and constants that end up in one piece of machine code."""

import copy
import enum
import hashlib
import inspect
import sys
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, LazyImportType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from bandit_arena.core.bytecode import behaviour_of, load_lazy_submodules, names_in
from bandit_arena.core.module_names import is_package_module

COMPILED = "__compiled__"
"""Marks a class or a function. Unlike a registration, it travels with it to another process."""
_LIBRARIES = sys.stdlib_module_names | {"numba", "numpy", "scipy"}
"""Packages whose functions numba replaces by its own implementations."""


class Frozen(NamedTuple):
    """A global that a user's function reads. numba builds its first value in for good."""

    reader: FunctionType
    namespace: dict[str, Any]
    name: str
    value: Any

    def require_unchanged(self) -> None:
        now = self.namespace.get(self.name)
        if now is not self.value and (callable(now) or _text(now) != _text(self.value)):
            raise ValueError(
                f"{self.name} has changed since {self.reader.__qualname__} was compiled: "
                "define that again too, or make the value a field of the policy"
            )


_frozen: dict[FunctionType, list[Frozen]] = {}


class Reach:
    """What `function` can call when it is given these arguments."""

    def __init__(self, function: FunctionType, arguments: tuple[Any, ...]) -> None:
        self._records = list(dict.fromkeys(_records_in(arguments)))
        # A record among the globals brings methods that functions already read may call.
        while self._search(function) < len(self._records):
            pass
        for frozen in self.frozen:
            frozen.require_unchanged()

    def _search(self, function: FunctionType) -> int:
        """Returns how many records it knew of when it began."""
        records = self._records.copy()
        self.classes: list[type] = [cls for cls in records if hasattr(cls, COMPILED)]
        self.kernels: list[FunctionType] = []
        self.frozen: list[Frozen] = []
        self._parts: list[Any] = list(records)
        functions = [function]
        for each in functions:  # The list grows as they are read.
            functions += [f for f in dict.fromkeys(self._read(each)) if f not in functions]
            if each is not function and not is_package_module(each.__module__):
                self.frozen += _frozen.setdefault(each, list(_globals_of(each)))
        return len(records)

    @property
    def digest(self) -> str:
        return hashlib.blake2b(_text(self._parts).encode(), digest_size=8).hexdigest()

    def _read(self, function: FunctionType) -> Iterator[FunctionType]:
        """Notes what it consists of, and yields the functions that it may call."""
        values = [frozen.value for frozen in _globals_of(function)]
        values += [cell.cell_contents for cell in function.__closure__ or ()]
        self._parts += [function, function.__code__, function.__defaults__, values]
        self._records = list(dict.fromkeys([*self._records, *_records_in(tuple(values))]))
        for value in values:
            if isinstance(value, FunctionType) and hasattr(value, COMPILED):
                self.kernels.append(value)
                yield value
            elif isinstance(jitted := getattr(value, "py_func", None), FunctionType):
                yield jitted
            elif helper := _find_user_function(value):
                # `register_jitable`, `overload` and `vectorize` leave no mark on a function. The
                # source file also covers an overload's implementation, which nothing refers to.
                source_file = Path(helper.__code__.co_filename)
                self._parts.append(source_file.read_bytes() if source_file.is_file() else b"")
                yield helper
        for name in names_in(function.__code__).attributes:
            methods = (getattr(cls, name, None) for cls in self.classes)
            yield from (inspect.unwrap(each) for each in methods if isinstance(each, FunctionType))


def _find_user_function(value: Any) -> FunctionType | None:
    """Return the function of the user's that `value` is or wraps."""
    function = inspect.unwrap(value) if callable(value) else None
    if not isinstance(function, FunctionType):
        return None
    module_name = function.__module__ or ""
    is_library_function = module_name.partition(".")[0] in _LIBRARIES
    return None if is_library_function or is_package_module(module_name) else function


def _records_in(value: Any) -> Iterator[type]:
    if isinstance(value, tuple):
        if hasattr(value, "_fields"):
            yield type(value)
        for part in value:
            yield from _records_in(part)


def _globals_of(function: FunctionType) -> Iterator[Frozen]:
    """Those that it reads through a module too, as in `settings.BONUS`."""
    names = names_in(function.__code__)
    places, modules = [(function.__globals__, name) for name in names.globals], set()
    for namespace, name in places:  # The list grows by the attributes of each module.
        value = namespace.get(name)
        if isinstance(value, LazyImportType):
            # numba reads the namespace directly, so the interpreter must load the name first.
            value = eval(name, namespace)
        if not isinstance(value, ModuleType):
            kept = copy.copy(value) if isinstance(value, np.ndarray) else value
            yield from [Frozen(function, namespace, name, kept)] * (name in namespace)
        elif value not in modules:
            modules.add(value)
            load_lazy_submodules(value, names.attributes)
            places += [(vars(value), attribute) for attribute in names.attributes]


def _text(value: Any) -> str:
    """The same in every process, and different for any value that would compile differently."""
    if isinstance(value, CodeType):
        return _text(behaviour_of(value))
    if isinstance(value, np.ndarray):
        return f"{value.dtype}{value.shape}{hashlib.blake2b(value.tobytes()).hexdigest()}"
    if isinstance(value, list | tuple):
        return f"({', '.join(map(_text, value))})"
    if isinstance(value, enum.EnumType):
        members: Any = value.__members__
        return f"{value.__module__}.{value.__qualname__}{list(members.items())}"
    if hasattr(value, "__qualname__"):
        fields = [getattr(value, "_fields", ()), *getattr(value, "_field_defaults", {}).values()]
        return f"{getattr(value, '__module__', '')}.{value.__qualname__}{_text(fields)}"
    return repr(value)
