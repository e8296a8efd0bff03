"""Imports a plug-in file, and the modules beside it, without a lasting change to `sys.path`.

The file becomes a submodule of this one, under a name that encodes its path. So a file called
agents.py or random.py shadows nothing, and a process that the plug-in starts can import it by name.
"""

import importlib
import inspect
import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any
from urllib.parse import quote, unquote

from bandit_arena.core.module_names import PLUGIN_FILE_PREFIX

from .ownership import file_of, is_installed, users_modules
from .sources import Sources

__path__: list[str] = []

_helper_directories: dict[str, Path] = {}
"""The directory of each top-level module that a plug-in imports from beside itself. A lazy import
or an import inside a function needs it after the plug-in has loaded."""
_imported_helper_names: set[str] = set()
"""The modules that were imported for a plug-in, and not by the calling program."""


def import_file(path: Path) -> ModuleType:
    """Execute the file at `path` as it is on disk now, with its helpers, and return its module."""
    module_name = PLUGIN_FILE_PREFIX + quote(str(path), safe="").replace(".", "%2E")
    for name in list(sys.modules):
        if name == module_name or name.partition(".")[0] in _imported_helper_names:
            del sys.modules[name]
    _imported_helper_names.clear()
    return importlib.import_module(module_name)


@contextmanager
def extend_search_path(directory: Path, index: int | None = None) -> Iterator[None]:
    """Put `directory` on `sys.path` inside the block, at `index` or else at the end."""
    sys.path.insert(len(sys.path) if index is None else index, str(directory))
    importlib.invalidate_caches()
    try:
        yield
    finally:
        with suppress(ValueError):  # The block may have replaced sys.path.
            if index is None:  # Keep an earlier entry for the same directory.
                del sys.path[-1 - sys.path[::-1].index(str(directory))]
            else:
                sys.path.remove(str(directory))


def register_helpers(path: Path, root: Path) -> Sources:
    """Keep the modules under `root` that the file at `path` uses importable, and return them."""
    sources = Sources()
    sources.add(path, root)
    for file_name in sources.files.get(root, ()):
        if root / file_name != path:
            _helper_directories[_get_top_level_name(file_name)] = root
    return sources


def _get_top_level_name(file_name: str) -> str:
    return Path(file_name).parts[0].removesuffix(".py")


def remove_shadowed_modules(root: Path, file_names: Iterable[str]) -> dict[str, ModuleType]:
    """Remove from `sys.modules`, and return, other user modules that have these files' names."""
    removed_modules = {}
    for file_name in file_names:
        name = file_name.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
        loaded_file = file_of(name)
        if (
            loaded_file
            and loaded_file != (root / file_name).resolve()
            and not is_installed(loaded_file)
        ):
            removed_modules[name] = sys.modules.pop(name)
    return removed_modules


class _PluginFileLoader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        """Compile the source, since cached bytecode misses an edit within the same second."""
        return self.source_to_code(self.get_data(self.path), self.path)

    def exec_module(self, module: ModuleType) -> None:
        path = Path(self.path)
        sources = register_helpers(path, path.parent)
        helper_files = sources.files.get(path.parent, {}).keys() - {path.name}
        helper_names = sources.imported_names.intersection(map(_get_top_level_name, helper_files))
        shadowed_modules = remove_shadowed_modules(path.parent, helper_files)
        names_before = users_modules()
        try:
            with extend_search_path(path.parent, index=0):
                super().exec_module(module)
            _check_deferred_imports(path, helper_names, shadowed_modules)
        finally:
            new_names = {name for name in users_modules() - names_before if "." not in name}
            _imported_helper_names.update(new_names)
            _imported_helper_names.difference_update(shadowed_modules)
            sys.modules.update(shadowed_modules)


def _check_deferred_imports(
    path: Path, helper_names: set[str], shadowed_modules: dict[str, ModuleType]
) -> None:
    """Raise a ValueError if a later import of a helper would find another module of that name."""
    for name in sorted(helper_names - sys.modules.keys()):
        spec = PathFinder.find_spec(name)
        other_file = spec.origin if spec else getattr(shadowed_modules.get(name), "__file__", None)
        if other_file and not Path(other_file).resolve().is_relative_to(path.parent):
            raise ValueError(
                f"{path} may import {name!r} later, when that name would find {other_file}. "
                "Import it at the top of the file, or rename it"
            )


class _PluginFinder:
    @staticmethod
    def find_spec(name: str, *_: Any) -> ModuleSpec | None:
        if "." not in name:
            return _PluginFinder.find_helper_spec(name)
        if not name.startswith(PLUGIN_FILE_PREFIX):
            return None
        path = unquote(name.removeprefix(PLUGIN_FILE_PREFIX))
        spec = ModuleSpec(name, _PluginFileLoader(name, path), origin=path)
        spec.has_location = True
        return spec

    @staticmethod
    def find_helper_spec(name: str) -> ModuleSpec | None:
        """Search the plug-in's directory. The regular finders have already failed."""
        # The importing plug-in is on the call stack, unless this package resolves a lazy import.
        directories = [
            str(Path(frame.f_globals["__file__"]).parent)
            for frame, _ in traceback.walk_stack(inspect.currentframe())
            if str(frame.f_globals.get("__name__")).startswith(PLUGIN_FILE_PREFIX)
            and "__file__" in frame.f_globals
        ]
        if name in _helper_directories:
            directories.append(str(_helper_directories[name]))
        spec = PathFinder.find_spec(name, directories)
        if spec is not None:
            _imported_helper_names.add(name)
        return spec


sys.meta_path.append(_PluginFinder)  # type: ignore[arg-type]
