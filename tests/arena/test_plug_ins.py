"""Ways to bring an agent, and what happens when it is faulty."""

import json
import sys
import threading
from functools import partial

import pytest

from bandit_arena import check_agent, evaluate

TEMPLATE = """
import ctypes, os, sys, threading, time
import numpy as np

class Unpicklable(Exception):
    def __init__(self, first, second):
        super().__init__(first)

class Agent:
    built = 0

    def __init__(self, problem, rng, arm=0):
        self.problem, self.arm, self.step = problem, arm, -1
        self.run, Agent.built = Agent.built, Agent.built + 1

    def act(self, observation):
        self.step += 1
        if self.step == 5:
            {fault}
        return self.arm

    def update(self, observation, action, reward):
        pass
"""
TASK = "linear(horizon=20)"


@pytest.fixture
def plug_in(write):
    return lambda fault="pass", name="agent.py": (
        f"{write(name, TEMPLATE.format(fault=fault))}:Agent"
    )


@pytest.mark.parametrize(
    ("fault", "cause", "in_traceback"),
    [
        ("raise Unpicklable('boom', 2)", "Unpicklable: boom", True),
        ("return -1", "action -1 is not in the action space", False),
        ("return float('nan')", "action nan is not in the action space", False),
        ("while True: pass", "timed out after 0.5 s", True),
        ("sum(range(10**13))", "timed out after 0.5 s", True),
        ("sys.exit(0)", "SystemExit", True),
        ("input()", "EOFError", True),
        ("os._exit(3)", "exited with code 3", False),
        ("ctypes.string_at(0)", "crashed: Segmentation fault", True),
        ("os.kill(os.getpid(), 9)", "crashed: Killed", False),
        ("observation[0] = 1", "read-only", True),
        ("self.problem.horizon = 1", "cannot assign to field 'horizon'", True),
    ],
)
def test_a_fault_costs_only_its_own_row(plug_in, fault, cause, in_traceback):
    results = evaluate(TASK, {"faulty": plug_in(fault), "sound": "random"}, runs=3, timeout=0.5)
    (failure,) = results.failures
    assert failure["note"].startswith("in run 0 at step 5: ") and cause in failure["note"]
    assert ('agent.py", line 19' in failure["traceback"]) == in_traceback
    assert "python_loop" not in failure["traceback"]
    assert results.leaderboard["rank"].isna().tolist() == [False, True]
    assert results.runs.regret.tolist() == evaluate(TASK, "random", runs=3).runs.regret.tolist()


def test_changing_a_space_is_a_fault(plug_in):
    results = evaluate(TASK, plug_in("self.problem.action_space.n = 2"), runs=1)
    assert "changed a space" in results.failures[0]["note"]


def test_an_agent_is_not_ranked_on_the_runs_that_it_survived(plug_in):
    agent = plug_in("assert observation[0] < 0.3")
    alone, shared = (evaluate(TASK, agent, runs=40, jobs=jobs) for jobs in (1, 2))
    assert alone.runs.empty and alone.leaderboard.status.item() == "failed"
    assert not alone.failures[0]["note"].startswith("in run 0 ")
    assert alone.failures[0]["note"] == shared.failures[0]["note"]


def test_a_file_that_does_not_load_fails_with_its_line(write, cli):
    write("broken.py", "import numpy\ndef oops(:\n")
    status, output, errors = cli(
        "evaluate", "--env", TASK, "--agent", "broken.py:A", "random", "--jobs", 1
    )
    assert status == 1 and "failed while loading: SyntaxError" in output
    assert 'broken.py", line 2' in errors


@pytest.mark.parametrize("jobs", [1, 2])
def test_printing_does_not_corrupt_json(plug_in, command, jobs):
    chatty = plug_in("print('hello'); os.write(1, b'again'); threading.Timer(99, id, [0]).start()")
    words = ["evaluate", "--env", TASK, "--agent", chatty, "--format", "json"]
    done = command(*words, "--runs", 2, "--jobs", jobs)
    assert done.returncode == 0 and "hello" in done.stderr
    assert json.loads(done.stdout)["leaderboard"][0]["runs"] == 2


def test_every_way_to_name_a_plug_in_gives_the_same_numbers(plug_in, write, tmp_path, monkeypatch):
    by_path = plug_in(name="my folder (2)/agents.py")
    write("library/kit/inner/__init__.py", "from .agent import Agent")
    write("library/kit/__init__.py", "")
    plug_in(name="library/kit/inner/agent.py")
    write("library/kit-1.dist-info/METADATA", "Name: kit\nVersion: 1\n")
    write(
        "library/kit-1.dist-info/entry_points.txt",
        "[bandit_arena.agents]\nmine = kit.inner:Agent\n",
    )
    monkeypatch.syspath_prepend(tmp_path / "library")
    notebook = {"__name__": "__main__"}
    exec(TEMPLATE.format(fault="pass"), notebook)

    entrants = [
        f"{by_path}(arm=2)",
        "kit.inner:Agent(arm=2)",
        "mine(arm=2)",
        partial(notebook["Agent"], arm=2),
    ]
    board = evaluate(TASK, entrants, runs=2, jobs=2).leaderboard
    assert set(board.agent) == {*entrants[:3], "Agent"}
    assert board.regret.nunique(dropna=False) == 1 and (board.status == "ok").all()
    assert "kit" not in sys.modules


def test_two_plug_ins_keep_their_own_helpers_of_one_name(write):
    entrants = []
    for arm in (0, 1):
        write(f"{arm}/helper.py", f"ARM = {arm}")
        source = TEMPLATE.format(fault="pass").replace(
            "return self.arm", "import helper; return helper.ARM"
        )
        entrants.append(f"{write(f'{arm}/agent.py', source)}:Agent")
    assert evaluate("bernoulli(means=[1, 0], horizon=10)", entrants, 1).runs.regret.tolist() == [
        0,
        10,
    ]


def test_global_generators_are_seeded_per_run(plug_in):
    agent = plug_in("self.arm = np.random.randint(10)")
    first, second = (
        evaluate(TASK, agent, runs=6, jobs=jobs).runs.regret.tolist() for jobs in (1, 2)
    )
    assert first == second


@pytest.mark.parametrize(
    ("suffix", "cause"),
    [
        ("(arn=1)", "Did you mean 'arm'"),
        ("s", "Did you mean 'Agent'"),
        ("(arm=os.name)", "must be a literal"),
    ],
)
def test_a_mistake_in_naming_stops_the_command(plug_in, suffix, cause):
    with pytest.raises(ValueError, match=cause):
        evaluate(TASK, plug_in() + suffix, runs=10**6)


def test_the_example_passes_the_check(root):
    assert check_agent(f"{root}/examples/my_agent.py:MyAgent") is None


@pytest.mark.parametrize(
    ("change", "finding"),
    [
        (("problem, rng, arm=0", "problem"), "cannot be built"),
        (("return self.arm", "return 0.5"), "not in the action space"),
        (("def update", "def learn"), "no attribute 'update'"),
        (("return self.arm", "return np.random.default_rng().integers(3)"), "draw only"),
        (("return self.arm", "return ([0] * self.problem.horizon)[self.step]"), "past the horizon"),
        (("reward):\n        pass", "reward):\n        assert self.step >= 0"), "did not make"),
        (
            (
                "reward):\n        pass",
                "reward):\n        assert self.step < 0 or vars(self).get('seen') != self.step\n"
                "        self.seen = self.step",
            ),
            "late and in batches",
        ),
    ],
)
def test_the_check_names_what_is_wrong(write, change, finding):
    path = write("agent.py", TEMPLATE.format(fault="pass").replace(*change))
    with pytest.raises(ValueError, match=finding):
        check_agent(f"{path}:Agent", "PewterRegions-v0")


@pytest.mark.parametrize(
    "use",
    [
        "import joblib; self.arm = sum(joblib.Parallel(2)(map(joblib.delayed(one), 'ab')))",
        "import multiprocessing as m; self.arm = sum(m.get_context('spawn').Pool().map(one, 'ab'))",
    ],
    ids=["joblib", "spawn"],
)
def test_a_plug_in_may_start_processes_of_its_own(write, use):
    path = write("my.agent.py", TEMPLATE.format(fault=use) + "\ndef one(_):\n    return 1\n")
    notebook = {"__name__": "__main__"}
    exec(path.read_text(), notebook)
    entrants = [f"{path}:Agent", notebook["Agent"]]
    results = evaluate("bernoulli(means=[0, 0, 1], horizon=8)", entrants, 1, timeout=20)
    assert results.runs.regret.tolist() == [5, 5]


def test_a_timeout_longer_than_the_systems_timer_is_no_limit(plug_in):
    assert not evaluate(TASK, plug_in(), runs=1, timeout=10 * threading.TIMEOUT_MAX).failures


def test_a_slow_first_run_does_not_cost_a_process_after_process(plug_in, write):
    log = write("processes.txt", "")
    loading = "log.seek(0); time.sleep(0.5 * (str(os.getpid()) not in log.read().split()))"
    fault = f"with open({str(log)!r}, 'a+') as log: {loading}; print(os.getpid(), file=log)"
    evaluate(TASK, plug_in(fault), 40)
    processes = log.read_text().split()
    assert len(set(processes)) == 2
    assert len(processes) == 40 + 2  # Each process repeats its first run.
