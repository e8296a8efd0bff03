"""Extends cloudpickle so that a worker receives user code as it is in this process's memory."""

import annotationlib
import enum
import functools
import importlib
import inspect
import io
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeAliasType, TypeVar

import cloudpickle
import numpy as np

from bandit_arena.core.bytecode import copy_function
from bandit_arena.core.module_names import is_importable

from .digest import format_alias_value
from .ownership import file_of, is_users
from .variables import (
    CODE_TYPES,
    CachedFunction,
    find_related_code,
    find_variables,
    is_descriptor,
    read_globals,
)

type Assignment = tuple[Any, str, Any]
"""The arguments of a `setattr` call in the worker."""


class UserCodePickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Pickles the code of some modules by value, and notes the user modules that a worker imports.

    Args:
        file: Receives the pickles.
        by_value_modules: Modules that the worker does not import, such as `__main__`.
        plugin_package: A package that counts as user code even if it is installed.

    Attributes:
        module_names: The user modules that define any of the pickled code.
        imported_modules: Those of them that the worker imports from their files.
        read_only_arrays: Arrays that the pickles refer to by index. They need no copy here.
    """

    def __init__(
        self, file: io.BytesIO, by_value_modules: set[str], plugin_package: str | None
    ) -> None:
        super().__init__(file)
        self.module_names: set[str] = set()
        self.imported_modules: dict[str, ModuleType] = {}
        self.read_only_arrays: list[np.ndarray] = []
        self._by_value_modules = by_value_modules
        self._plugin_package = plugin_package
        self._array_indices: dict[int, int] = {}
        self._resolved_globals: dict[int, dict[str, Any]] = {}
        self._visited_aliases: set[TypeAliasType] = set()

    def list_assignments(self, module: ModuleType) -> list[Assignment]:
        """Return what gives a worker's new import of `module` the variables that it has here.

        A variable that cannot be pickled keeps the value from that import.
        """
        assignments = []
        for assignment in _find_assignments(module, module):
            trial = UserCodePickler(io.BytesIO(), self._by_value_modules, self._plugin_package)
            with suppress(Exception):
                trial.dump(assignment)
                assignments.append(assignment)
        return assignments

    def persistent_id(self, value: Any) -> int | None:
        if not isinstance(value, np.ndarray) or value.flags.writeable or value.dtype.hasobject:
            return None
        if id(value) not in self._array_indices:
            self._array_indices[id(value)] = len(self.read_only_arrays)
            self.read_only_arrays.append(value)
        return self._array_indices[id(value)]

    def reducer_override(self, value: Any) -> Any:
        reduction = self._reduce_value(value)
        code = value.__wrapped__ if isinstance(value, CachedFunction) else value
        if isinstance(code, CODE_TYPES):
            self._record_module(code, is_imported=reduction is NotImplemented)
        if isinstance(code, FunctionType) and is_users(code, self._plugin_package):
            for related in find_related_code(code):
                if isinstance(related, ModuleType):
                    self._record_module(related, is_imported=True)
        return reduction

    def _reduce_value(self, value: Any) -> Any:
        match value:
            case FunctionType():
                return self._reduce_function(value)
            case ModuleType() if is_users(value) and sys.modules.get(value.__name__) is not value:
                # Another plug-in's helper, or the caller's module, has taken its name.
                variables = {name: content for _, name, content in find_variables(value)}
                return ModuleType, (value.__name__,), variables
            case annotationlib.ForwardRef():
                return annotationlib.ForwardRef, (value.__forward_arg__,)
            case TypeVar() if not self._can_import(value):
                return TypeVar, (value.__name__,)  # Its bound may name a type that is undefined.
            case TypeAliasType() if not self._can_import(value):
                return self._reduce_alias(value)
            case sentinel() if not self._can_import(value):
                return sentinel, (value.__name__,)
            case CachedFunction() if self._needs_definition(value):
                return _cache_function, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)

    def _can_import(self, value: Any) -> bool:
        return value.__module__ not in self._by_value_modules and is_importable(value)

    def _needs_definition(self, function: Any) -> bool:
        """Return whether a worker could not import `function` as it is in memory."""
        if not self._can_import(function):
            return True
        inner = inspect.unwrap(function)
        return isinstance(inner, FunctionType) and is_users(inner) and _differs_from_source(inner)

    def _reduce_function(self, function: FunctionType) -> Any:
        if not self._needs_definition(function):
            # It may be registered with cloudpickle as by-value, which evaluates its annotations.
            with suppress(NameError):
                if super().reducer_override(function) is NotImplemented:
                    return NotImplemented

        module = sys.modules.get(function.__globals__.get("__name__", ""))
        is_module_imported = (
            module is not None
            and vars(module) is function.__globals__
            and module.__name__ not in self._by_value_modules
            and file_of(module.__name__) is not None
        )
        if not is_module_imported:
            namespace = self._resolved_globals.setdefault(id(function.__globals__), {})
            for name in ("__name__", "__package__", "__path__", "__file__"):
                if name in function.__globals__:
                    namespace[name] = function.__globals__[name]
            namespace.update(read_globals(function))
            return super().reducer_override(_copy_annotated_function(function, namespace))

        # The function must share its globals with the rest of the module that the worker imports.
        self._record_module(module, is_imported=True)
        constructor, arguments, *state = super().reducer_override(
            _copy_annotated_function(function, {})
        )
        code, _, *other_arguments = arguments
        namespace_reference = _ModuleNamespace(function.__globals__["__name__"])
        return constructor, (code, namespace_reference, *other_arguments), *state

    def _reduce_alias(self, alias: TypeAliasType) -> Any:
        """An alias that is recursive, or names an undefined type, keeps its value as a string."""
        value = format_alias_value(alias)
        if alias not in self._visited_aliases:
            self._visited_aliases.add(alias)
            with suppress(NameError):
                value = alias.__value__
        constructor = functools.partial(TypeAliasType, type_params=alias.__type_params__)
        return constructor, (alias.__name__, value)

    def _record_module(self, code: Any, is_imported: bool) -> None:
        if not is_users(code, self._plugin_package):
            return
        name = code.__name__ if isinstance(code, ModuleType) else code.__module__
        self.module_names.add(name)
        if is_imported and file_of(name) and name not in self._by_value_modules:
            self.imported_modules[name] = sys.modules[name]


class _ModuleNamespace:
    """Unpickles as the `__dict__` of the module with this name."""

    def __init__(self, module_name: str) -> None:
        self.module_name = module_name

    def __reduce__(self) -> tuple[Any, ...]:
        return _import_namespace, (self.module_name,)


def _import_namespace(module_name: str) -> dict[str, Any]:
    return vars(importlib.import_module(module_name))


def _cache_function(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def _copy_annotated_function(function: FunctionType, namespace: dict[str, Any]) -> FunctionType:
    """Return a copy with the globals `namespace`, and with its annotations if they evaluate."""
    duplicate = copy_function(function, namespace)
    with suppress(Exception):  # They may name what is imported only under TYPE_CHECKING.
        duplicate.__annotations__ = function.__annotations__
    return duplicate


def _differs_from_source(function: FunctionType) -> bool:
    """Return whether the file of `function` has been edited since it was imported."""
    try:
        source = Path(function.__code__.co_filename).read_bytes()
        return function.__code__ not in _compile_functions(source)
    except OSError, SyntaxError:
        return True


@functools.lru_cache(maxsize=256)
def _compile_functions(source: bytes) -> set[CodeType]:
    code_objects = [compile(source, "<source>", "exec", dont_inherit=True)]
    for code in code_objects:  # The list grows by the nested code of each entry.
        code_objects += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return set(code_objects)


def _find_assignments(owner: Any, module: ModuleType) -> Iterator[Assignment]:
    """Yield the variables of `owner`, which is `module` or one of the classes that it defines."""
    prefix = "" if owner is module else f"{owner.__qualname__}."
    for _, name, value in find_variables(owner):
        if isinstance(value, type) and value.__module__ == module.__name__:
            if value.__qualname__ == prefix + name:
                if not issubclass(value, enum.Enum):
                    yield from _find_assignments(value, module)
                continue
        elif _is_process_specific(value):
            continue
        yield owner, name, value
        function = getattr(value, "__func__", value) if is_descriptor(value) else None
        if isinstance(function, FunctionType) and function.__globals__ is vars(module):
            yield function, "__defaults__", function.__defaults__
            yield function, "__kwdefaults__", function.__kwdefaults__


def _is_process_specific(value: Any) -> bool:
    """Return whether a copy cannot replace `value`, as for an open file or `os.environ`."""
    if isinstance(value, (*CODE_TYPES, staticmethod, classmethod, property, CachedFunction)):
        return False
    value_type = type(value)
    if value_type is object or hasattr(value_type, "__del__") or is_descriptor(value):
        return True
    if isinstance(value, enum.Enum) or is_users(value_type):
        return False
    library_variables = getattr(sys.modules.get(value_type.__module__), "__dict__", {})
    return value_type.__module__ != "builtins" and any(
        value is singleton for singleton in list(library_variables.values())
    )
