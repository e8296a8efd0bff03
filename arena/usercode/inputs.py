"""Notes the files that users' code opens while it runs, such as weights and far-off helpers."""

import importlib.util
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from .ownership import is_installed, is_our_file

Signature = list[int] | None
_NOT_INPUTS = ("/proc/", "/sys/", "/dev/", "/usr/share/zoneinfo/")
_CACHES = (".nbi", ".nbc", ".pyc")
_WRITING = os.O_WRONLY | os.O_APPEND | os.O_TRUNC | os.O_EXCL
_watchers: list[Inputs] = []


@dataclass
class Inputs:
    read: dict[str, Signature] = field(default_factory=dict)
    """By the path that was opened, which stays relative if it was."""
    written: set[str] = field(default_factory=set)
    """Absolute paths. These are logs and caches, and no input even if they are read too."""
    declared: dict[str, Signature] = field(default_factory=dict)
    """Inputs that count wherever they are, and even if nothing opens them from Python."""

    def merge(self, later: Inputs) -> None:
        """The first signature stays, so a file that changed in mid-command shows as changed."""
        self.written |= later.written
        read = (later.read | self.read).items()
        self.read = {path: s for path, s in read if os.path.realpath(path) not in self.written}

    def add_declared_files(self, owner: Any) -> None:
        """Add the files and directories in the `input_files` of an agent factory or environment."""
        declared = getattr(getattr(owner, "func", owner), "input_files", ())
        for entry in [declared] if isinstance(declared, str | os.PathLike) else declared:
            for path in [Path(entry), *Path(entry).rglob("*")]:
                self.declared[str(path)] = signature_of(str(path))

    def have_changed(self) -> bool:
        return any(signature_of(path) != signature for path, signature in self.read.items())


def signature_of(path: str) -> Signature:
    try:
        status = Path(path).stat()
    except OSError, ValueError:
        return None
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


@contextmanager
def watching(enabled: bool) -> Iterator[Inputs]:
    inputs = Inputs()
    if enabled:
        _listen()
        _watchers.append(inputs)
    try:
        yield inputs
    finally:
        _watchers[:] = [each for each in _watchers if each is not inputs]
        inputs.read = {path: s for path, s in inputs.read.items() if _is_input(path)}
        inputs.read |= inputs.declared
        inputs.written = set(filter(_is_input, inputs.written))


@cache
def _listen() -> None:
    sys.addaudithook(_note)  # A hook cannot be removed, so one serves the process.


def _note(event: str, arguments: tuple[Any, ...]) -> None:
    """Runs in the midst of any code, imports included, so it must itself import nothing."""
    if not _watchers or event not in ("open", "os.rename", "sqlite3.connect"):
        return
    target = arguments[event == "os.rename"]
    if not isinstance(target, str | bytes | os.PathLike):
        return
    path, inputs = os.fsdecode(target), _watchers[-1]
    with suppress(ValueError, OSError):
        if event == "os.rename" or (event == "open" and arguments[2] & _WRITING):
            inputs.written.add(os.path.realpath(path))
        else:
            path = importlib.util.source_from_cache(path) if path.endswith(".pyc") else path
            inputs.read.setdefault(path, signature_of(path))


def _is_input(path: str) -> bool:
    is_ignored = path.startswith(_NOT_INPUTS) or path.endswith(_CACHES) or Path(path).is_dir()
    return not (is_ignored or is_installed(path) or is_our_file(path))
