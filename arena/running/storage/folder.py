"""The `--out` folder. It replaces only files that it wrote itself, and only as a whole."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Self

from bandit_arena.core.aliases import FilePath
from bandit_arena.core.files import LEFT_BY_A_KILLED_WRITER, replacing

from .store import FILE_NAME, Store

REPORT, AGENT_FILE = "report.html", "agent.npz"
LEADERBOARD_FILES = ("runs.csv", "leaderboard.csv", "overall.csv", REPORT)


class OutputFolder:
    """Opening it takes the folder's lock, and checks that `names` can be written later."""

    def __init__(self, path: FilePath, names: Iterable[str]) -> None:
        self.path = Path(path)
        if self.path.exists() and not self.path.is_dir():
            raise ValueError(f"{path} is a file, and results need a folder")
        self._digests: dict[str, list[str]] = {}
        if not (self.path / FILE_NAME).exists():
            self._check(names)  # Before anything of ours appears there.
        self.path.mkdir(parents=True, exist_ok=True)
        self.store = Store(self.path / FILE_NAME)
        try:
            self._digests = self.store.read("files") or {}
            self._check(names)
            for leftover in self.path.glob(LEFT_BY_A_KILLED_WRITER):
                leftover.unlink()
        except BaseException:
            self.store.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: Any) -> None:
        self.store.close()

    def write(self, name: str, content: bytes) -> Path:
        self._check([name])
        path = self.path / name
        # Both the old and the new content count as ours, in case we are killed between the two.
        old = [_digest(path.read_bytes())] if path.exists() else []
        self._digests[name] = [*old, _digest(content)]
        self.store.write("files", self._digests)
        path.parent.mkdir(exist_ok=True)
        with replacing(path) as temporary:
            temporary.write_bytes(content)
        return path

    def remove(self, name: str) -> None:
        self._check([name])
        (self.path / name).unlink(missing_ok=True)

    def _check(self, names: Iterable[str]) -> None:
        for name in names:
            path = self.path / name
            if path.exists() and _digest(path.read_bytes()) not in self._digests.get(name, ()):
                raise ValueError(
                    f"{path} was not written by Bandit Arena, or has been edited since. "
                    "Move it, or choose another folder"
                )


@contextmanager
def results_folder(
    path: FilePath | None, names: Iterable[str]
) -> Iterator[tuple[OutputFolder | None, Store]]:
    """The folder and its store or, without a path, a store that lasts as long as the block."""
    folder = None if path is None else OutputFolder(path, names)
    with closing(folder.store if folder else Store(None)) as store:
        yield folder, store


def _digest(content: bytes) -> str:
    return hashlib.blake2b(content, digest_size=16).hexdigest()
