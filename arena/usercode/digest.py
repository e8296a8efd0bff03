"""A digest of an object as it is in memory, with the user code that it refers to.

Unlike a pickle, it is the same in every process. It does not depend on the order of sets, the
identity of strings, or the file and line of a function.
"""

import annotationlib
import copyreg
import gc
import hashlib
import sys
import uuid
from collections.abc import Iterator
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any, TypeAliasType

import numpy as np

from bandit_arena.core.bytecode import behaviour_of

from .ownership import is_users
from .variables import CODE_TYPES, CachedFunction, find_related_code, find_variables, is_descriptor

_SCALAR_TYPES = frozenset({type(None), bool, int, float, complex, str, bytes})

type VariableKey = tuple[int, str]
"""The id of a variable's owner, and its name."""


class Digest:
    """The digest of `value`, and what was found while it was computed.

    Args:
        value: Any object.
        plugin_package: A package whose code and variables count even if it is installed.
        persistent: Whether the digest identifies stored runs. Otherwise it only detects changes
            within this process, and skips read-only arrays and the results of cached functions.

    Attributes:
        value: The digest, in hexadecimal.
        module_names: The modules that define the classes and functions that were found.
        strings: The strings that were found, in data and in code.
        variable_digests: The digest of each variable of user code that holds data.
        variable_owners: The owners of those variables. The references keep their ids valid.
    """

    def __init__(
        self, value: Any, plugin_package: str | None = None, *, persistent: bool = True
    ) -> None:
        self.module_names: set[str] = set()
        self.strings: set[str] = set()
        self.variable_digests: dict[VariableKey, bytes] = {}
        self.variable_owners: list[Any] = []
        self.has_users_code = False
        self._plugin_package = plugin_package
        self._is_persistent = persistent
        self._visited: dict[int, tuple[Any, bytes]] = {}
        try:
            self.value = _hash_bytes(self._hash_value(value)).hex()
        except RecursionError:  # An object that cannot be read completely counts as changed.
            self.value = uuid.uuid4().hex
        del self._visited

    def _hash_value(self, value: Any) -> bytes:
        if type(value) in _SCALAR_TYPES:
            if isinstance(value, str):
                self.strings.add(value)
            return _hash_bytes(value) if isinstance(value, bytes) else ascii(value).encode()
        if id(value) not in self._visited:
            # The entry ends cycles, and its reference prevents reuse of the id.
            self._visited[id(value)] = (value, b"cycle")
            digests = [self._hash_value(part) for part in self._list_parts(value)]
            if isinstance(value, set | frozenset):
                digests.sort()
            self._visited[id(value)] = (value, _hash_bytes(b"\0".join(digests)))
        return self._visited[id(value)][1]

    def _list_parts(self, value: Any) -> list[Any]:
        value_type = type(value)
        if isinstance(value, CODE_TYPES):
            return self._list_code_parts(value)
        if value_type in (list, tuple) or isinstance(value, set | frozenset):
            return [value_type, *value]
        if value_type in (dict, frozendict, MappingProxyType):
            return [value_type, *value.keys(), *value.values()]
        if value_type is CodeType:
            return behaviour_of(value)
        if value_type is TypeAliasType:
            return [value.__name__, format_alias_value(value)]
        if (torch := sys.modules.get("torch")) and torch.is_tensor(value):
            return [str(value.dtype), value.detach().cpu().to_dense().double().numpy()]
        if value_type in (np.ndarray, np.memmap) and not value.dtype.hasobject:
            if not (self._is_persistent or value.flags.writeable):
                return [str(value.dtype), value.shape, value.ctypes.data]
            return [str(value.dtype), value.shape, _hash_bytes(value.ravel().view(np.uint8).data)]
        if value_type is CachedFunction and self._is_persistent:
            return [value.__wrapped__, *self._list_cached_results(value)]
        if is_descriptor(value) and (wrapped_functions := find_related_code(value)):
            return [value_type, *wrapped_functions]
        return _list_pickle_parts(value)

    def _list_cached_results(self, function: Any) -> list[Any]:
        """A cached result may come from an older version of a file, so it is part of the code."""
        if not is_users(function.__wrapped__, self._plugin_package):
            return []
        # functools has no accessor for the entries.
        return [part for part in gc.get_referents(function) if part is not vars(function)]

    def _list_code_parts(self, code: Any) -> list[Any]:
        is_module = isinstance(code, ModuleType)
        module_name = str(code.__name__ if is_module else code.__module__)
        self.module_names.add(module_name)
        name = "" if is_module else code.__qualname__
        if not is_users(code, self._plugin_package):
            # A library's closure, such as a decorator's, may hold what the user passed to it.
            cells = code.__closure__ if isinstance(code, FunctionType) else None
            return [module_name, name, *gc.get_referents(*cells or ())]

        self.has_users_code = True
        parts = [name, *find_related_code(code)]
        if isinstance(code, FunctionType):
            parts.append(code.__code__)
        for variable in find_variables(code):
            parts += [variable.name, variable.value]
            if not (isinstance(variable.value, CODE_TYPES) or is_descriptor(variable.value)):
                key = (id(variable.owner), variable.name)
                self.variable_digests[key] = self._hash_value(variable.value)
                self.variable_owners.append(variable.owner)
        return parts


def format_alias_value(alias: Any) -> str:
    """Return the right-hand side of a `type` statement, without evaluating it."""
    return annotationlib.call_evaluate_function(alias.evaluate_value, annotationlib.Format.STRING)


def _list_pickle_parts(value: Any) -> list[Any]:
    try:
        reducer: Any = copyreg.dispatch_table.get(type(value))
        reduction = reducer(value) if reducer else value.__reduce_ex__(4)
    except Exception:  # A lock, an open file or similar has no state to compare.
        return [type(value)]
    if isinstance(reduction, str):
        return [reduction]
    return [list(part) if isinstance(part, Iterator) else part for part in reduction]


def _hash_bytes(data: Any) -> bytes:
    return hashlib.blake2b(data, digest_size=16).digest()
