"""What a result depends on, so that a stored one is reused only if none of it has changed."""

import hashlib
import platform
from functools import cache
from importlib import metadata
from importlib.util import find_spec

from bandit_arena.core import __version__

from ...entrants import Entrant
from ...tasks.task import Task
from ...usercode.ownership import our_folders

_LIBRARIES = ("bandit-arena", "gymnasium", "numba", "numpy", "scipy")
_EXTRAS = {"stable-baselines3": "stable_baselines3", "torch": "torch"}
"""Each with its module. `neural-linear` runs without the first."""
_PRESENTATION_PACKAGES = ("advice", "cli", "plots", "report", "results")
"""A change to these subpackages keeps stored runs valid. A change to any other file does not."""


def versions(with_torch: bool) -> dict[str, str]:
    extras = [name for name, module in _EXTRAS.items() if with_torch and find_spec(module)]
    names = [*_LIBRARIES, *extras]
    return {"python": platform.python_version()} | {name: _version(name) for name in names}


def agent_fingerprint(entrant: Entrant) -> str:
    return _digest(entrant.fingerprint.digest, _own_code(), versions(entrant.uses_torch))


def pair_key(task: Task, entrant: Entrant, seed: int) -> str:
    return _digest(task.fingerprint.digest, agent_fingerprint(entrant), seed)


@cache
def _version(name: str) -> str:
    return __version__ if name == "bandit-arena" else metadata.version(name)


@cache
def _own_code() -> str:
    """Return a digest of the package's source, apart from the code that only presents results."""
    arena_directory, *subpackage_directories = our_folders()
    sources = {}
    for directory in (arena_directory, *subpackage_directories):
        # In a clone the subpackages are beside the main directory, and once installed inside it.
        base = directory if directory == arena_directory else directory.parent
        for path in directory.rglob("*.py"):
            name = path.relative_to(base)
            if name.parts[0] not in _PRESENTATION_PACKAGES:
                sources[name.as_posix()] = path.read_bytes()
    return _digest(sorted(sources.items()))


def _digest(*parts: object) -> str:
    return hashlib.blake2b(repr(parts).encode(), digest_size=12).hexdigest()
