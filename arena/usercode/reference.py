"""`file.py:Name` and `module:Name`: checked without running anything, and loaded on demand."""

import importlib
import importlib.util
import operator
import sys
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, Self

from bandit_arena.core import checks

from . import by_path
from .ownership import file_of
from .sources import Sources, import_root


class MissingName(ValueError):
    """The code loaded, but the command names something that it does not have."""


@dataclass(frozen=True)
class Reference:
    root: Path
    """The folder that its own imports are relative to."""
    file: str
    module: str | None
    attribute: str

    @classmethod
    def parse(cls, text: str) -> Self:
        where, _, attribute = text.rpartition(":")
        if where.endswith(".py"):
            path = Path(where).expanduser().resolve()
            if not path.is_file():
                raise ValueError(f"there is no file {where}")
            return cls(path.parent, path.name, None, attribute)
        # `python script.py` and console scripts leave the current directory off sys.path.
        with by_path.extend_search_path(Path.cwd()):
            path = _locate_module(where)
        root = import_root(path, where)
        return cls(root, path.relative_to(root).as_posix(), where, attribute)

    @property
    def identity(self) -> str:
        return f"{self.file}:{self.attribute}"

    def sources(self) -> Sources:
        sources = Sources()
        sources.add(self.root / self.file, self.root)
        return sources

    def load(self) -> Any:
        if self.module is None:
            module = by_path.import_file(self.root / self.file)
        else:
            module = import_user_module(self.module, self.root)
        try:
            return operator.attrgetter(self.attribute)(module)
        except AttributeError:
            known = [name for name, value in vars(module).items() if callable(value)]
            message = checks.unknown("name", self.attribute, known)
            raise MissingName(f"{self.module or self.file}: {message}") from None


def import_user_module(name: str, root: Path) -> ModuleType:
    """Import the module `name`, which is on `sys.path` or else in the directory `root`."""
    with by_path.extend_search_path(root):
        module = importlib.import_module(name)
    if (path := file_of(name)) and import_root(path, name) == root and str(root) not in sys.path:
        by_path.register_helpers(path, root)
    return module


def _locate_module(name: str) -> Path:
    top, *inner = name.split(".")
    spec = importlib.util.find_spec(top) if top.isidentifier() else None
    candidates = [Path(spec.origin)] if spec and spec.origin and not inner else []
    for folder in (spec and spec.submodule_search_locations) or ():
        stem = Path(folder, *inner)
        candidates += [stem / "__init__.py", stem.with_suffix(".py")]
    if spec and inner and not any(path.is_file() for path in candidates):
        # Only an import finds a module that an import hook provides.
        spec = importlib.util.find_spec(name) if spec.submodule_search_locations else None
        candidates = [Path(spec.origin)] if spec and spec.origin else []
    for path in candidates:
        if path.is_file():
            return path.resolve()
    raise ValueError(f"there is no module {name!r}. For a file, write path/to/file.py:Name")
