"""Ties a pair's stored runs to the files that users' code read while they were played."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...usercode.fingerprint import Fingerprint
from ...usercode.inputs import Inputs, signature_of
from ...usercode.payload import UNPACKED_PREFIX
from .store import Store


class InputRecord:
    """Those files are known only after a run, so they cannot be part of the pair's key.

    When one has changed, the pair starts a new generation of runs under a key of its own.
    """

    def __init__(self, store: Store, key: str, fingerprints: Sequence[Fingerprint]) -> None:
        self._store, self._name = store, f"inputs of {key}"
        self._source_files = {file for each in fingerprints for file in each.source_files}
        # A copy of the code in another folder would read the files that are beside it there.
        self._folders = sorted({str(file.parent) for file in self._source_files})
        named = Inputs({path: signature_of(path) for f in fingerprints for path in f.named_files})

        self._stored: dict[str, Any] = store.read(self._name) or {}
        self._generation: int = self._stored.get("generation", 0)
        self._inputs = Inputs(self._stored.get("read", {}), set(self._stored.get("written", ())))
        known = set(self._inputs.read)
        self._merge(named)
        has_moved = known and self._stored["folders"] != self._folders
        has_more = self._stored and known != self._inputs.read.keys()
        if has_moved or has_more or self._inputs.have_changed():
            self._generation, self._inputs = self._generation + 1, Inputs()
            self._merge(named)
        self.key = f"{key}-{self._generation}"

    def add(self, opened: Inputs) -> None:
        """Must come before the runs that opened them are stored."""
        self._merge(opened)
        record = {
            "generation": self._generation,
            "folders": self._folders,
            "read": self._inputs.read,
            "written": sorted(self._inputs.written),
        }
        if record != self._stored:
            self._store.write(self._name, record)
            self._stored = record

    def _merge(self, opened: Inputs) -> None:
        """The key already covers source files, by their content."""
        read = {
            path: signature
            for path, signature in opened.read.items()
            if Path(path).resolve() not in self._source_files and UNPACKED_PREFIX not in path
        }
        self._inputs.merge(Inputs(read, opened.written))
