"""An object and the user code that it needs, serialised for another process or machine."""

import atexit
import dataclasses
import functools
import importlib
import io
import pickle
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from multiprocessing.reduction import ForkingPickler
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple, Self

import cloudpickle
import numpy as np

from .by_path import remove_shadowed_modules
from .ownership import file_of, is_installed, is_users
from .pickling import UserCodePickler
from .reference import Reference
from .sources import Sources

UNPACKED_PREFIX = "bandit-arena-code-"


class PickledObject(NamedTuple):
    """An object's state at one moment, without its source files."""

    content: bytes
    """A pickle of the object, one of the assignments for each imported module, and one of None."""
    read_only_arrays: Sequence[np.ndarray]
    module_names: set[str]
    """The user modules that define its code."""


def pickle_object(value: Any, own_module: str, plugin_package: str | None = None) -> PickledObject:
    """Pickle `value` and the variables of the user modules that it refers to.

    Args:
        value: The object.
        own_module: The module that defines it. Unless that is installed, a worker does not import
            it, because it may be a script.
        plugin_package: A package that counts as user code even if it is installed.

    Raises:
        ValueError: If `value` cannot be pickled.
    """
    own_file = file_of(own_module)
    by_value_names = {own_module} if own_file and not is_installed(own_file) else set()
    buffer = io.BytesIO()
    pickler = UserCodePickler(buffer, by_value_names | {"__main__"}, plugin_package)
    try:
        with _register_by_value(by_value_names):
            pickler.dump(value)
            finished_names: set[str] = set()
            while pending_names := pickler.imported_modules.keys() - finished_names:
                name = min(pending_names)
                finished_names.add(name)
                pickler.dump(pickler.list_assignments(pickler.imported_modules[name]))
            pickler.dump(None)
    except Exception as error:  # Each library refuses to be pickled with its own exception type.
        raise ValueError(f"it cannot be sent to another process: {error}") from None
    return PickledObject(buffer.getvalue(), pickler.read_only_arrays, pickler.module_names)


@dataclasses.dataclass(frozen=True)
class SerializedPayload:
    """A pickled object, with the source files that it may import, per import root."""

    pickled: PickledObject
    sources: dict[Path, dict[str, bytes]]

    @classmethod
    def from_pickled(cls, pickled: PickledObject, reference: Reference | None = None) -> Self:
        """Add the files of `reference`, or else those of the object's modules."""
        sources = reference.sources() if reference else Sources.of_modules(pickled.module_names)
        return cls(pickled, sources.files)

    @property
    def has_users_code(self) -> bool:
        return bool(self.pickled.module_names or self.sources)

    def load_payload(self) -> Any:
        """Return the object. Only a worker may call this, since it changes `sys.path`."""
        for root, files in reversed(self.sources.items()):
            directory = self._find_directory(root)
            sys.path[:] = [
                str(directory),
                *(entry for entry in sys.path if entry != str(directory)),
            ]
            importlib.invalidate_caches()
            remove_shadowed_modules(directory, files)
        unpickler = _Unpickler(self.pickled)
        value = unpickler.load()
        for assignments in iter(unpickler.load, None):
            for owner, name, variable_value in assignments:
                setattr(owner, name, variable_value)
        return value

    def load_reference(self, reference: Reference) -> Any:
        """Return what `reference` names, from this payload's version of its files."""
        return dataclasses.replace(reference, root=self._find_directory(reference.root)).load()

    def _find_directory(self, root: Path) -> Path:
        """Return `root` if it has this payload's files, and otherwise a temporary copy of them."""
        files = tuple(self.sources.get(root, {}).items())
        for name, source in files:
            if not (root / name).is_file() or (root / name).read_bytes() != source:
                return _unpack_files(files)
        return root


def enable_pickling_by_value() -> None:
    """Make multiprocessing send user code by value, in a process that serves one plug-in.

    Code that arrived in a payload has no name that another process could import.
    """

    def reduce_by_value(_: Any, value: Any) -> Any:
        if isinstance(value, type | FunctionType) and is_users(value):
            return pickle.loads, (cloudpickle.dumps(value),)
        return NotImplemented

    ForkingPickler.reducer_override = reduce_by_value  # type: ignore[method-assign, assignment]


class _Unpickler(pickle.Unpickler):
    def __init__(self, pickled: PickledObject) -> None:
        super().__init__(io.BytesIO(pickled.content))
        self._read_only_arrays = pickled.read_only_arrays

    def persistent_load(self, index: int) -> np.ndarray:
        array = self._read_only_arrays[index]
        array.flags.writeable = False  # Pickle does not keep the flag for every array.
        return array


@contextmanager
def _register_by_value(module_names: set[str]) -> Iterator[None]:
    new_names = module_names - cloudpickle.list_registry_pickle_by_value()
    modules = [sys.modules[name] for name in new_names]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


@functools.cache
def _unpack_files(files: tuple[tuple[str, bytes], ...]) -> Path:
    directory = Path(tempfile.mkdtemp(prefix=UNPACKED_PREFIX))
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    for name, source in files:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(source)
    return directory
