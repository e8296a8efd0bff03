"""Ordinary Python in a plug-in works in the caller's process and in a worker."""

import os
import subprocess
import sys
import textwrap

import pytest

from bandit_arena import check_agent, evaluate, make_agent, make_env

TASK = "bernoulli(means=[0, 0.5, 1], horizon=10)"
PLAIN_AGENT = """
lazy import settings
lazy import xml.dom
lazy import xml.sax
lazy import missing_optional_dependency
lazy from settings import get_arm
import dataclasses
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from bandit_arena import Problem

UNSET = sentinel("UNSET")
type Arm = int
type Tree[T] = list[Tree[T]] | Problem

@dataclasses.dataclass
class Options:
    problem: Problem
    arm: Arm = 0

class Choice(NamedTuple):
    arm: Arm
    problem: Problem

class Base[P: Problem]:
    problem: Problem

class Agent(Base):
    def __init__(self, problem: Problem, rng, arm: Arm | UNSET = UNSET) -> None:
        assert arm is UNSET and Arm.__value__ is int and Tree[int] and xml.dom.Node and xml.sax
        self.choice = Choice(Options(problem, settings.ARM + get_arm()).arm, problem)

    def act(self, observation: Tree[int], available: Problem = None) -> Arm:
        return missing_optional_dependency.arm if observation else self.choice.arm

    def update(self, observation, action: Arm, reward: Problem) -> None:
        pass
"""
COMPILED_AGENT = """
from typing import TYPE_CHECKING, NamedTuple
import numpy as np
from bandit_arena.agents import CompiledAgent, compiled
{imports}

if TYPE_CHECKING:
    from bandit_arena import Problem
    from bandit_arena.agents import Situation
    from numpy.typing import NDArray

@compiled
class Policy(NamedTuple):
    counts: NDArray

    def choose(self, situation: Situation) -> int:
        return {arm}

    def learn(self, situation: Situation, action: int, reward: float) -> None:
        {learn}

class Agent(CompiledAgent):
    def __init__(self, problem: Problem, rng):
        super().__init__(problem, Policy(np.zeros(3)))
"""


@pytest.fixture(autouse=True)
def prepare_project(write, tmp_path, monkeypatch):
    write("settings.py", "ARM = 1\ndef get_arm():\n    return 0")
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("settings", None)


def define_in_notebook(source):
    namespace = {"__name__": "__main__"}
    exec(source, namespace)
    return namespace["Agent"]


def get_regrets(agent, **settings):
    results = evaluate(TASK, agent, 2, **settings)
    assert not results.failures
    assert not results.leaderboard.note.any()
    return results.runs.regret.tolist()


@pytest.mark.parametrize("settings", [{}, {"timeout": 60}, {"jobs": 2}])
def test_script_agent_with_lazy_imports_and_deferred_annotations(settings):
    assert get_regrets(define_in_notebook(PLAIN_AGENT), **settings) == [5, 5]


def test_file_agent_with_lazy_imports_and_deferred_annotations(write):
    agent = f"{write('agent.py', PLAIN_AGENT)}:Agent"
    assert get_regrets(agent) == [5, 5]
    check_agent(agent, [TASK])
    masked_agent = make_agent(agent, "bernoulli(availability=0.5)")
    assert masked_agent.act(0, [1] * 10) == 1


@pytest.mark.parametrize("settings", [{}, {"timeout": 60}])
def test_compiled_policy_with_lazy_import(settings, tmp_path):
    source = COMPILED_AGENT.format(imports="lazy import settings", arm="settings.ARM", learn="pass")
    agent_class = define_in_notebook(source)
    assert get_regrets(agent_class, **settings) == [5, 5]
    make_agent(agent_class, TASK).save(tmp_path / "agent.npz")


def test_compiled_policy_in_a_file_can_print(write, capfd):
    source = COMPILED_AGENT.format(imports="", arm="1", learn="print('learned', action)")
    assert get_regrets(f"{write('agent.py', source)}:Agent") == [5, 5]
    assert "learned 1" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("helper_source", "arm"),
    [
        ("import enum\nclass Arm(enum.IntEnum):\n    BEST = {}", "helper.Arm.BEST.value"),
        (
            "import numba.extending\n@numba.extending.register_jitable\ndef get(): return {}",
            "helper.get()",
        ),
    ],
    ids=["IntEnum", "register_jitable"],
)
def test_edited_helper_is_compiled_again(write, tmp_path, monkeypatch, helper_source, arm):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    source = COMPILED_AGENT.format(imports="import helper", arm=arm, learn="pass")
    agent = f"{write('agent.py', source)}:Agent"
    for arm_index, expected_regret in [(1, 5), (2, 0)]:
        write("helper.py", helper_source.format(arm_index))
        assert evaluate(TASK, agent, 1).runs.regret.item() == expected_regret
    assert list((tmp_path / "cache").rglob("*.nbc"))


@pytest.mark.parametrize("draw", ["np.random.randint(3)", "int(torch.randint(3, ()))"])
def test_check_accepts_the_global_generators(draw):
    source = "import numpy as np, torch\n" + PLAIN_AGENT.replace("self.choice.arm\n", f"{draw}\n")
    assert check_agent(define_in_notebook(source), TASK) is None


def test_torch_is_seeded_when_a_run_is_the_first_to_import_it():
    script = """
        lazy import torch
        from bandit_arena.usercode.global_generators import keeping_globals, seed_globals

        with keeping_globals():
            seed_globals(7)
            assert torch.initial_seed() == 7
    """
    subprocess.run([sys.executable, "-c", textwrap.dedent(script)], check=True, env=os.environ)


def test_environment_file_does_not_replace_the_callers_module(write):
    import settings

    write("other/settings.py", "ARM = 7")
    source = """
        import settings
        from bandit_arena.envs.bernoulli import BernoulliBanditEnv

        class Env(BernoulliBanditEnv):
            def step(self, action):
                return 0, settings.ARM, *super().step(action)[2:]
    """
    env = make_env(f"{write('other/env.py', source)}:Env")
    assert sys.modules["settings"] is settings
    assert evaluate(env, "random", 2, jobs=2).leaderboard.reward_rate.item() == 7

    deferred_source = source.replace("import settings", "lazy import settings")
    with pytest.raises(ValueError, match="may import 'settings' later"):
        make_env(f"{write('other/env.py', deferred_source)}:Env")


def test_entry_point_in_another_module_of_the_current_directory(write, command):
    write("project_envs.py", "import gymnasium\ngymnasium.register('Mine-v0', 'arms:Arms')")
    write("arms.py", "from bandit_arena.envs.bernoulli import BernoulliBanditEnv as Arms")
    safe_path = os.environ | {"PYTHONSAFEPATH": "1", "PYTHONPATH": ""}
    arguments = ["--env", "project_envs:Mine-v0", "--agent", "random", "--runs", 1, "--jobs", 1]
    process = command("evaluate", *arguments, env=safe_path)
    assert process.returncode == 0, process.stderr


def test_string_that_matches_a_neighbouring_file_is_no_import(write):
    write("project/colorsys.py", "")
    source = PLAIN_AGENT + "\nLABEL = 'colorsys'"
    assert make_agent(f"{write('project/agent.py', source)}:Agent", TASK).act(0) == 1


def test_file_agent_imports_a_neighbouring_module_by_a_computed_name(write):
    write("project/arm_2.py", "ARM = 2")
    source = PLAIN_AGENT.replace("settings.ARM", "__import__(f'arm_{1 + 1}').ARM")
    assert make_agent(f"{write('project/agent.py', source)}:Agent", TASK).act(0) == 2
