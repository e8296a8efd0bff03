"""Finds the files that a piece of user code depends on, without running any of it."""

import ast
import contextlib
import importlib.util
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from bandit_arena.core.module_names import PLUGIN_FILE_PREFIX, is_package_module

from .ownership import file_of, is_installed


@dataclass
class Sources:
    files: dict[Path, dict[str, bytes]] = field(default_factory=dict)
    """Per import root, the user's files that may be imported, directly or not."""
    libraries: set[Path] = field(default_factory=set)
    """A file of each installed package that they import."""
    texts: dict[Path, set[str]] = field(default_factory=dict)
    """The string constants of each of the user's files."""
    imported_names: set[str] = field(default_factory=set)
    """The top-level modules in their import statements."""

    @classmethod
    def of_modules(cls, names: Iterable[str]) -> Self:
        sources = cls()
        for name in sorted(names):
            if path := file_of(name):
                sources.add(path, import_root(path, name))
        return sources

    def add(self, path: Path, root: Path) -> None:
        waiting = [(path, root)]
        while waiting:
            file, root = waiting.pop()
            if is_installed(file):
                self.libraries.add(file)
                continue
            name, known = file.relative_to(root), self.files.setdefault(root, {})
            if name.as_posix() in known:
                continue
            source = known[name.as_posix()] = file.read_bytes()
            _drop_stale_bytecode(file)
            imported, self.texts[file] = _imports_and_texts(source, name.parts[:-1])
            self.imported_names.update(parts[0] for parts in imported)
            # A string such as "module" or "module:Class" may be passed to importlib.
            named = [
                tuple(text.partition(":")[0].split("."))
                for text in self.texts[file]
                if len(text) < 100
            ]
            for parts in [name.parts[:-1], *imported, *filter(_is_dotted_name, named)]:
                home = root if parts not in imported else _root_of(parts[0], root)
                waiting += [(each, home) for each in _files_of(parts, home)]


def import_root(path: Path, module_name: str) -> Path:
    """The folder on `sys.path` from which this file has this module name."""
    if module_name.startswith(PLUGIN_FILE_PREFIX):
        return path.parent
    depth = module_name.count(".") + (path.name == "__init__.py")
    return path.parents[min(depth, len(path.parents) - 1)]


def _imports_and_texts(
    source: bytes, package: tuple[str, ...]
) -> tuple[set[tuple[str, ...]], set[str]]:
    imported: set[tuple[str, ...]] = set()
    texts: set[str] = set()
    with contextlib.suppress(SyntaxError, ValueError):  # Running it will report these.
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                imported.update(tuple(alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                base = package[: len(package) - node.level + 1] if node.level else ()
                module = (*base, *(node.module.split(".") if node.module else ()))
                imported.update((*module, alias.name) for alias in node.names)
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                texts.add(node.value)
    return imported, texts


def _is_dotted_name(parts: tuple[str, ...]) -> bool:
    return all(part.isidentifier() for part in parts)


def _root_of(package: str, importers_root: Path) -> Path:
    """Beside the importer if it is there, and otherwise wherever `sys.path` has it."""
    if (
        is_package_module(package)
        or (importers_root / package).is_dir()
        or any(_files_of((package,), importers_root))
    ):
        return importers_root
    with contextlib.suppress(ValueError, ImportError):
        spec = importlib.util.find_spec(package)
        if spec and spec.submodule_search_locations:
            return Path(next(iter(spec.submodule_search_locations))).resolve().parent
        if spec and spec.has_location and spec.origin:
            return Path(spec.origin).resolve().parent
    return importers_root


def _files_of(parts: tuple[str, ...], root: Path) -> Iterator[Path]:
    for length in range(1, len(parts) + 1):
        stem = root.joinpath(*parts[:length])
        yield from (f for f in (stem / "__init__.py", stem.with_suffix(".py")) if f.is_file())


def _drop_stale_bytecode(file: Path) -> None:
    """Python compares whole seconds, so it would run the old code after a quick edit."""
    with contextlib.suppress(OSError):
        bytecode = Path(importlib.util.cache_from_source(str(file)))
        if bytecode.stat().st_mtime_ns <= file.stat().st_ctime_ns:
            bytecode.unlink()
