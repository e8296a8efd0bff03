"""Where and when an agent in training is saved."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from bandit_arena.agents.engine.base import BuiltInAgent
from bandit_arena.agents.engine.saving import is_saved_agent
from bandit_arena.agents.loading import load_agent

from ..running.storage.folder import AGENT_FILE
from ..tasks.task import Task
from .origin import origin_of

SECONDS_BETWEEN = 5.0


def files_to_write(save: Any, out: Any, resume: Any) -> list[Path]:
    files = [Path(each) for each in (save, out and Path(out) / AGENT_FILE) if each]
    for file in files:
        if not file.parent.is_dir() and not (out and file.parent == Path(out)):
            raise ValueError(f"there is no folder {file.parent} to save {file.name} in")
    if resume and not files:
        files = [Path(resume)]
        files[0].stat()  # Says that there is no such file, before anything is made beside it.
    return list({file.resolve(): file for file in files}.values())


@contextmanager
def claimed(file: Path, resume: Any, overwrite: bool) -> Iterator[None]:
    """Keeps other trainings off a file, and checks that writing it will lose nothing."""
    lock_file = file.resolve().with_name(f".{file.resolve().name}.lock")
    lock = FileLock(lock_file, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise OSError(f"another command is training {file}") from None
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(file)) from None
    try:
        if file.exists() and not (resume and file.samefile(resume)):
            if not is_saved_agent(file):
                raise ValueError(f"{file} exists and is not a saved agent: choose another name")
            if not overwrite:
                raise ValueError(f"{file} holds a trained agent: use --resume, or --overwrite")
        yield
    finally:
        with suppress(OSError):  # Windows refuses while it is held, and removes it on release.
            lock_file.unlink()
        lock.release()


class Checkpoints:
    """Saves an agent with its place in its world. It first tries whether that can be done."""

    def __init__(self, agent: Any, task: Task, seed: int, files: list[Path]) -> None:
        self._agent, self._task, self._seed = agent, task, seed
        self._has_format = isinstance(agent, BuiltInAgent)
        self.first_step: int = agent.training.get("steps", 0) if self._has_format else 0
        self.why_not_saved = self._trial() if files else None
        self.files = [] if self.why_not_saved else files
        self._saved_at = time.monotonic()

    def save(self, step: int) -> None:
        if self._has_format:
            self._agent.training |= origin_of(self._task, self._seed, step)
        for file in self.files:
            self._agent.save(file)
        self._saved_at = time.monotonic()

    def save_if_due(self, step: int) -> None:
        if time.monotonic() - self._saved_at > SECONDS_BETWEEN:
            self.save(step)

    def _trial(self) -> str | None:
        if not self._has_format:
            return "only built-in agents, their subclasses and compiled agents have a format"
        with tempfile.TemporaryDirectory() as folder:
            try:
                self._agent.save(trial := Path(folder, AGENT_FILE))
                load_agent(trial, type(self._agent))
            except ValueError as error:
                return str(error).replace(str(trial), "its file")
        return None
