import gc
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
os.environ["MPLBACKEND"] = "Agg"
os.environ["OMP_NUM_THREADS"] = "1"  # More torch threads crawl when tests run side by side.
gc.set_threshold(100_000)  # Each full collection walks all of torch, numba and pandas.

ROOT = Path(__file__).parents[1]


@pytest.fixture
def root():
    return ROOT


@pytest.fixture
def real_data():
    """Public data sets, which the repository does not hold."""
    if "BANDIT_ARENA_DATA" not in os.environ:
        pytest.skip("set BANDIT_ARENA_DATA to a folder with the real data sets")
    return Path(os.environ["BANDIT_ARENA_DATA"]).resolve()


@pytest.fixture
def write(tmp_path):
    """Writes dedented text into the test's folder, and returns the path."""

    def write(name, text, encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(textwrap.dedent(text).encode(encoding))
        return path

    return write


@pytest.fixture
def command(tmp_path):
    """Runs `bandit-arena` as a process of its own, in the test's folder."""

    def run(*arguments, **options):
        words = [sys.executable, "-m", "bandit_arena", *map(str, arguments)]
        return subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, **options)

    return run


@pytest.fixture
def cli(tmp_path, monkeypatch, capfd):
    """Runs `bandit-arena` in this process, and returns its status, output and errors."""
    from bandit_arena.cli import main

    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status = main(list(map(str, arguments)))
        return status, *capfd.readouterr()

    return run
