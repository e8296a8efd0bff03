"""`sb3:model.zip`: checked without running anything, and loaded where it plays."""

import dataclasses
import io
import os
import zipfile
from pathlib import Path
from typing import Any, Self

from bandit_arena.agents import catalog
from bandit_arena.core.problem import Problem
lazy from bandit_arena.agents.sb3.pretrained import PretrainedAgent, network_in

from .by_path import extend_search_path

PREFIX = "sb3:"


@dataclasses.dataclass(frozen=True, repr=False)
class ModelFile:
    """Holds the bytes, which travel to any worker and tell stored runs of other models apart."""

    content: bytes
    statistics: bytes | bool | None
    """A saved `VecNormalize`, or False where the user says that there is none."""

    @classmethod
    def read(cls, name: str, normalize: Any) -> Self:
        if reason := catalog.why_missing("ppo"):
            raise ValueError(f"{PREFIX}{name} cannot run. SB3 is {reason}")
        path = Path(name).expanduser()
        found = [each for each in (path, Path(f"{path}.zip")) if each.is_file()]  # As SB3 does.
        if not found:
            raise ValueError(f"there is no file {name}")
        content = found[0].read_bytes()
        try:
            entries = set(zipfile.ZipFile(io.BytesIO(content)).namelist())
        except zipfile.BadZipFile:
            entries = set()
        if not {"data", "policy.pth"} <= entries:
            raise ValueError(f"{name} is not a model that SB3 saved, or is truncated")
        if isinstance(normalize, str | os.PathLike):
            normalize = Path(normalize).expanduser().read_bytes()
        elif normalize not in (None, False):
            raise ValueError(f"normalize is the file that VecNormalize saved, not {normalize!r}")
        return cls(content, normalize)

    def __call__(
        self, problem: Problem, rng: Any, deterministic: bool = True, n_stack: int | None = None
    ) -> PretrainedAgent:
        with extend_search_path(Path.cwd()):  # The file may name the user's own classes.
            network = network_in(self.content, self.statistics)
        return PretrainedAgent(problem, rng, network, deterministic, n_stack)
