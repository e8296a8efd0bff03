"""A stored run is reused exactly when playing it again would give the same numbers."""

import importlib
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from bandit_arena import evaluate, load_results
from bandit_arena.report import publish
from bandit_arena.running.storage import provenance

TASK = "bernoulli(means=[1, 0.5, 0], horizon=10)"
AGENT = """
import pathlib, sys
import numpy as np
{above}

class Agent:
    def __init__(self, problem, rng):
        self.arm = {arm}

    def act(self, observation):
        return self.arm

    def update(self, observation, action, reward):
        pass
"""
ENV = """
import pays
from bandit_arena.envs.bernoulli import BernoulliBanditEnv

class Env(BernoulliBanditEnv):
    def step(self, action):
        return 0, pays.reward(), *super().step(action)[2:]
"""


@pytest.fixture(autouse=True)
def in_a_project(tmp_path, monkeypatch):
    monkeypatch.setattr(publish, "_publish", lambda *_: None)
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    forget()


def forget():
    """As good as a new process, for the modules that these tests write."""
    for name in ("advice", "mine", "pays"):
        sys.modules.pop(name, None)
    importlib.invalidate_caches()


def played(agent, task=TASK, **settings):
    """The arm that it took, and a mark of whether the run is the same one as before."""
    runs = evaluate(task, agent, 1, **{"out": "out"} | settings).runs
    return runs.regret.item() / 5, runs.seconds.item()


@pytest.mark.parametrize("settings", [{}, {"timeout": 60}], ids=["here", "in a worker"])
@pytest.mark.parametrize(
    ("helper", "arm"),
    [
        ("ARM = {}", "advice.ARM"),
        ("def arm(): return {}", "advice.arm()"),
        ("class A:\n    @staticmethod\n    def arm(n={}): return n", "advice.A.arm()"),
    ],
)
def test_old_code_in_memory_is_not_stored_as_the_new_code_on_disk(write, helper, arm, settings):
    write("advice.py", helper.format(1))
    write("mine.py", AGENT.format(above="import advice", arm=arm))
    held = importlib.import_module("mine").Agent
    write("advice.py", helper.format(2))
    assert played(held, **settings)[0] == 1
    forget()
    assert played(importlib.import_module("mine").Agent)[0] == 2


def test_a_value_that_the_program_sets_reaches_workers_and_the_key(write):
    write("advice.py", "ARM = 1")
    write("mine.py", AGENT.format(above="import advice", arm="advice.ARM"))
    mine = importlib.import_module("mine")
    assert played(mine.Agent)[0] == 1
    mine.advice.ARM = 2
    assert played(mine.Agent, timeout=60)[0] == 2


def test_workers_run_an_environment_as_it_is_after_a_reload(write):
    write("pays.py", "def reward(): return 0.25")
    write("mine.py", ENV)
    mine = importlib.import_module("mine")
    assert evaluate(mine.Env, "random", 4, jobs=2).leaderboard.reward_rate.item() == 0.25
    write("pays.py", "def more(): return 0.5\ndef reward(): return more()")
    importlib.reload(mine.pays)
    assert evaluate(mine.Env, "random", 4, jobs=2).leaderboard.reward_rate.item() == 0.5


def test_an_environments_file_is_read_again_with_its_helpers(write):
    write("mine.py", ENV)
    for reward in (0.25, 0.75):
        write("pays.py", f"def reward(): return {reward}")
        assert evaluate("mine.py:Env", "random", 1).leaderboard.reward_rate.item() == reward


@pytest.mark.parametrize("by", ["the plug-in", "the caller"])
def test_a_helper_that_is_found_through_sys_path_is_tracked(write, tmp_path, monkeypatch, by):
    added = "sys.path.append(str(pathlib.Path(__file__).parents[1] / 'lib'))\n"
    if by == "the caller":
        added = monkeypatch.syspath_prepend(tmp_path / "lib") or ""
    source = AGENT.format(above=f"{added}import advice", arm="advice.ARM")
    agent = f"{write('a/agent.py', source)}:Agent"
    write("lib/advice.py", "ARM = 1")
    first = played(agent)
    assert first[0] == 1 and played(agent) == first
    write("lib/advice.py", "ARM = 2")
    assert played(agent)[0] == 2


def test_weights_beside_a_plug_in_are_tracked_there_and_in_a_copy_of_it(write, tmp_path):
    source = AGENT.format(above="", arm="int(np.load(pathlib.Path(__file__).with_suffix('.npy')))")

    def with_weights(folder, arm):
        path = write(f"{folder}/agent.py", source)
        np.save(path.with_suffix(".npy"), arm)
        return f"{path}:Agent"

    first = played(agent := with_weights("a", 1))
    assert first[0] == 1 and played(agent) == first
    assert [played(with_weights(*each))[0] for each in [("a", 2), ("b", 0)]] == [2, 0]


def test_a_named_file_is_tracked_though_a_cache_hides_that_it_was_opened(write):
    above = "import functools\nload = functools.cache(lambda: int(open('arm.txt').read()))"
    write("mine.py", AGENT.format(above=above, arm="load()"))
    write("arm.txt", "1")
    mine = importlib.import_module("mine")
    mine.load()
    first = played(mine.Agent)
    assert first[0] == 1 and played(mine.Agent) == first
    write("arm.txt", "2")
    forget()
    assert played(importlib.import_module("mine").Agent)[0] == 2


def test_a_class_that_holds_sets_resumes_in_another_process(write, tmp_path):
    above = """
import dataclasses, enum, re, threading
WORDS, LOCK, PATTERN = {"red", "green", "blue", frozenset("abc")}, threading.Lock(), re.compile("a")
Kind = enum.Enum("Kind", "ONE TWO")
@dataclasses.dataclass(frozen=True)
class Settings:
    kinds: frozenset = frozenset(Kind)
"""
    arm = "('red' in WORDS) + ('x' in {'y', 'z', 'w'}) * len([LOCK, PATTERN, Settings()])"
    script = AGENT.format(above=above, arm=arm)
    script += f"""
import bandit_arena, bandit_arena.report.publish as publish
publish._publish = lambda *_: None
print(bandit_arena.evaluate({TASK!r}, Agent, 1, out="out").runs.seconds.item())
"""

    def seconds(hash_seed, comment):
        environment = os.environ | {"PYTHONHASHSEED": hash_seed}
        words = [sys.executable, write("script.py", comment + script)]
        return subprocess.check_output(words, env=environment)

    assert seconds("1", "") == seconds("2", "# Every line has moved.\n")


def test_declared_directory_is_tracked_without_being_opened(write):
    source = AGENT.format(above="import os", arm="len(os.listdir('weights'))")
    source = source.replace("class Agent:", "class Agent:\n    input_files = ['weights']\n")
    agent = f"{write('agent.py', source)}:Agent"
    write("weights/first", "")
    first = played(agent)
    assert first[0] == 1
    assert played(agent) == first
    write("weights/second", "")
    assert played(agent)[0] == 2


def test_named_environment_variable_is_tracked(write, monkeypatch):
    source = AGENT.format(above="import os", arm="int(os.environ['TEST_ARM'])")
    agent = f"{write('agent.py', source)}:Agent"
    for arm in (1, 2):
        monkeypatch.setenv("TEST_ARM", str(arm))
        assert played(agent)[0] == arm


def test_cached_result_of_an_old_file_is_not_stored_for_the_new_file(write):
    above = "import functools\nload = functools.cache(lambda: int(open('arm.txt').read()))"
    write("mine.py", AGENT.format(above=above, arm="load()"))
    write("arm.txt", "1")
    mine = importlib.import_module("mine")
    mine.load()
    write("arm.txt", "2")
    assert played(mine.Agent)[0] == 1
    mine.load.cache_clear()
    assert played(mine.Agent)[0] == 2


@pytest.mark.parametrize(
    ("file_name", "affects_runs"),
    [
        ("steps.py", True),
        ("entrants.py", True),
        ("wrappers/observe_history.py", True),
        ("api/evaluate_trained.py", True),
        ("plots/style.py", False),
    ],
)
def test_package_digest_covers_everything_but_presentation(monkeypatch, file_name, affects_runs):
    compute_digest = provenance._own_code.__wrapped__
    original_digest = compute_digest()
    read_bytes = Path.read_bytes

    def read_edited(path):
        return read_bytes(path) + (b"#" if path.as_posix().endswith(f"/{file_name}") else b"")

    monkeypatch.setattr(Path, "read_bytes", read_edited)
    assert (compute_digest() != original_digest) == affects_runs


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE runs SET regret = NULL WHERE run = 1",
        "UPDATE runs SET reward = 'text' WHERE run = 1",
        "UPDATE runs SET decisions = NULL WHERE run = 1",
        "DELETE FROM runs WHERE run = 1",
        "DELETE FROM details WHERE run = 1",
    ],
)
def test_damaged_run_is_reported_on_loading_and_recomputed(statement):
    expected = evaluate("ads(horizon=20)", "random", 3, out="out").runs
    with closing(sqlite3.connect("out/results.sqlite")) as database, database:
        database.execute(statement)
    with pytest.raises(ValueError, match="damaged: run 1 of random"):
        load_results("out")
    recomputed = evaluate("ads(horizon=20)", "random", 3, out="out").runs
    assert recomputed.regret.tolist() == expected.regret.tolist()
    assert (recomputed.seconds == expected.seconds).tolist() == [True, False, True]
