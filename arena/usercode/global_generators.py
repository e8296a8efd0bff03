"""The generators of `random`, NumPy and torch, from which users' code may draw."""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

import numpy as np

_torch_seeders: list[_TorchSeeder] = []


def seed_globals(seed: int) -> None:
    """Makes code that draws from the global generators repeatable too."""
    random.seed(seed)
    np.random.seed(seed % 2**32)
    if "torch" in sys.modules:
        sys.modules["torch"].default_generator.manual_seed(seed)
    for seeder in _torch_seeders:
        seeder.seed = seed


@contextmanager
def keeping_globals() -> Iterator[None]:
    """Leaves the caller's global generators as they were."""
    torch = sys.modules.get("torch")
    python_state, numpy_state = random.getstate(), np.random.get_state()
    torch_state = torch.get_rng_state() if torch else None
    seeder: Any = _TorchSeeder()
    _torch_seeders.append(seeder)
    sys.meta_path.insert(0, seeder)
    try:
        yield
    finally:
        sys.meta_path.remove(seeder)
        _torch_seeders.remove(seeder)
        random.setstate(python_state)
        np.random.set_state(numpy_state)
        if torch:
            torch.set_rng_state(torch_state)


class _TorchSeeder:
    """An import hook that seeds torch if a run is the first to import it, as a lazy import does."""

    seed: int | None = None

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        if name != "torch" or self.seed is None:
            return None
        spec = PathFinder.find_spec(name)
        if spec and spec.origin:
            spec.loader = _SeedingLoader(name, spec.origin, self.seed)
        return spec


class _SeedingLoader(SourceFileLoader):
    def __init__(self, fullname: str, path: str, seed: int) -> None:
        super().__init__(fullname, path)
        self._seed = seed

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        module.default_generator.manual_seed(self._seed)
