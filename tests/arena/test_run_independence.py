"""No run of a plug-in is helped by another, and evaluation never assigns to a user's objects."""

import functools
import os
import subprocess
import sys
import textwrap
import threading

import numpy as np
import pytest

from bandit_arena import check_agent, evaluate
from bandit_arena.report import publish
from bandit_arena.running import independence

TASK = "bernoulli(means=[0, 1], horizon=10)"
AGENT_TEMPLATE = """
import collections, functools, os, threading
import numpy as np
{module_code}

class Agent:
    {class_code}

    def __init__(self, problem, rng, memory=[0]):
        {counting_code}
        self.arm = int(runs > 1)  # An agent that detects an earlier run takes the better arm.

    def act(self, observation):
        return self.arm

    def update(self, observation, action, reward):
        pass
"""
STATE_LOCATIONS = {
    "class array": ("", "seen = np.zeros(1)", "self.seen[0] += 1; runs = self.seen[0]"),
    "class number": ("", "seen = 0", "Agent.seen += 1; runs = Agent.seen"),
    "class dict": ("", "seen = {}", "runs = self.seen[0] = self.seen.get(0, 0) + 1"),
    "new attribute": ("", "", "runs = Agent.seen = getattr(Agent, 'seen', 0) + 1"),
    "global": ("seen = 0", "", "global seen; seen += 1; runs = seen"),
    "new global": ("", "", "runs = globals()['seen'] = globals().get('seen', 0) + 1"),
    "default": ("", "", "memory[0] += 1; runs = memory[0]"),
    "closure": ("more = (lambda s: lambda: s.append(1) or len(s))([])", "", "runs = more()"),
    "cache": ("load = functools.cache(lambda: [0])", "", "load()[0] += 1; runs = load()[0]"),
    "helper": ("import counter", "", "counter.seen[0] += 1; runs = counter.count()"),
    "inner import": ("", "", "import counter; counter.seen[0] += 1; runs = counter.count()"),
    "lazy import": ("lazy import counter", "", "counter.seen[0] += 1; runs = counter.count()"),
    "library": ("", "", "runs = len(os.environ['RUNS']); os.environ['RUNS'] += '1'"),
    "every other run": ("seen = [0]", "", "seen[0] += 1; runs = 2 - seen[0] % 2"),
}


def build_source(location):
    module_code, class_code, counting_code = STATE_LOCATIONS[location]
    return AGENT_TEMPLATE.format(
        module_code=module_code, class_code=class_code, counting_code=counting_code
    )


def run_notebook(source):
    namespace = {"__name__": "__main__"}
    exec(textwrap.dedent(source), namespace)
    return namespace


def get_regrets(*arguments, **settings):
    results = evaluate(*arguments, **settings)
    assert not results.failures
    return results.runs.regret.tolist()


@pytest.fixture(autouse=True)
def prepare_process(write, monkeypatch):
    helper = write("counter.py", "seen = [0]\ncount = lambda: seen[0]")
    monkeypatch.syspath_prepend(helper.parent)
    monkeypatch.setenv("RUNS", "1")
    monkeypatch.setattr(publish, "_publish", lambda *_: None)
    yield
    sys.modules.pop("counter", None)


@pytest.mark.parametrize("location", STATE_LOCATIONS)
def test_state_helps_no_later_run_or_call(location):
    agent_class = run_notebook(build_source(location))["Agent"]
    assert get_regrets(TASK, agent_class, runs=2) == [10, 10]
    assert get_regrets(TASK, agent_class, runs=1) == [10]


@pytest.mark.parametrize("location", ["cache", "lazy import"])
def test_state_helps_no_run_in_a_supervised_process(location, write):
    agents = {
        "class": run_notebook(build_source(location))["Agent"],
        "file": f"{write('agent.py', build_source(location))}:Agent",
    }
    results = evaluate(TASK, agents, runs=3, timeout=60)
    assert results.runs.regret.tolist() == [10] * 6
    assert "its own process" in results.table()


def test_state_helps_no_run_with_two_jobs(write):
    agent = f"{write('agent.py', build_source('global'))}:Agent"
    assert get_regrets(TASK, agent, runs=17, jobs=2) == [10] * 17


def test_single_run_does_not_help_the_next_call():
    agent_class = run_notebook(build_source("helper"))["Agent"]
    assert get_regrets(TASK, agent_class, runs=1) == [10]
    assert get_regrets(TASK, agent_class, runs=2, timeout=60) == [10, 10]


def test_one_agent_does_not_help_another():
    namespace = run_notebook(build_source("global"))
    exec(
        "class Reader(Agent):\n    def __init__(self, problem, rng): self.arm = int(seen > 0)\n"
        "class Writer(Agent):\n    def __init__(self, problem, rng):\n"
        "        global seen; seen = 1; self.arm = 0",
        namespace,
    )
    assert get_regrets(TASK, [namespace["Writer"], namespace["Reader"]], runs=2) == [10] * 4


@pytest.mark.parametrize("location", ["cache", "global"])
def test_runs_on_one_task_do_not_help_another_task(location):
    agent_class = run_notebook(build_source(location))["Agent"]
    assert get_regrets({"first": TASK, "second": TASK}, agent_class, runs=1) == [10, 10]


def test_state_in_factory_arguments_helps_no_run():
    agent_class = run_notebook(build_source("default"))["Agent"]
    factory = functools.partial(agent_class, memory=np.zeros(1))
    assert get_regrets(TASK, factory, runs=2) == [10, 10]


@pytest.mark.parametrize("settings", [{}, {"timeout": 60}])
def test_failure_caused_by_an_earlier_run_is_not_reported(settings):
    source = build_source("global").replace("runs = seen", "runs = seen; assert runs == 1")
    assert get_regrets(TASK, run_notebook(source)["Agent"], 9, **settings) == [10] * 9


def test_partly_changed_leftover_state_is_refused():
    namespace = run_notebook(build_source("global").replace("runs > 1", "runs > LIMIT"))
    namespace["LIMIT"] = 1
    evaluate(TASK, namespace["Agent"], runs=1)
    namespace["LIMIT"] = 1.5
    with pytest.raises(ValueError, match="'seen' still holds what earlier runs wrote"):
        evaluate(TASK, namespace["Agent"], runs=1)
    namespace["seen"] = 0
    assert get_regrets(TASK, namespace["Agent"], runs=1) == [10]


def test_stateful_agent_that_cannot_be_pickled_fails():
    agent_class = run_notebook(build_source("class number"))["Agent"]
    agent_class.lock = threading.Lock()
    results = evaluate(TASK, agent_class, runs=3)
    assert results.runs.empty
    assert "cannot be sent to another process" in results.failures[0]["note"]


def test_check_agent_reports_state_and_does_not_help_a_later_run():
    agent_class = run_notebook(build_source("class number"))["Agent"]
    for _ in range(2):
        with pytest.raises(ValueError, match="share nothing"):
            check_agent(agent_class, TASK)
    assert get_regrets(TASK, agent_class, runs=1) == [10]


def test_unchecked_runs_of_an_interrupted_call_are_not_reused(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(independence, "check_caller_runs", interrupt)
        evaluate(TASK, run_notebook(build_source("global"))["Agent"], 2, out=tmp_path / "out")
    agent_class = run_notebook(build_source("global"))["Agent"]
    assert get_regrets(TASK, agent_class, 2, out=tmp_path / "out") == [10, 10]


@pytest.mark.parametrize("settings", [{}, {"timeout": 60}])
def test_user_setting_in_a_global_dict_is_scored_and_kept(tmp_path, settings):
    source = AGENT_TEMPLATE.format(module_code="CONFIG = {}", class_code="", counting_code="")
    namespace = run_notebook(source.replace("int(runs > 1)", 'CONFIG.setdefault("arm", 0)'))
    task = "bernoulli(means=[0, 0, 0, 1], horizon=10)"
    assert get_regrets(task, namespace["Agent"], 2, out=tmp_path / "out", **settings) == [10, 10]
    namespace["CONFIG"]["arm"] = 3
    assert get_regrets(task, namespace["Agent"], 2, out=tmp_path / "out", **settings) == [0, 0]
    assert namespace["CONFIG"] == {"arm": 3}


def test_log_receives_each_run_once():
    log = []

    class LoggingAgent:
        def __init__(self, problem, rng):
            log.append(len(log))

        def act(self, observation):
            return 1

        def update(self, observation, action, reward):
            pass

    results = evaluate(TASK, LoggingAgent, runs=20)
    assert log == list(range(20))
    assert results.leaderboard.note.item() == ""


def test_cached_weights_load_once(tmp_path):
    load_log = tmp_path / "loads.txt"

    @functools.cache
    def load_weights():
        with load_log.open("a") as file:
            print(os.getpid(), file=file)
        return np.array([0.0, 1.0])

    class PretrainedAgent:
        def __init__(self, problem, rng):
            self.weights = load_weights().copy()

        def act(self, observation):
            return int(self.weights.argmax())

        def update(self, observation, action, reward):
            self.weights[1] -= 0.099

    assert get_regrets(TASK, PretrainedAgent, runs=20) == [0] * 20
    assert load_log.read_text().split() == [str(os.getpid())]


def test_evaluation_leaves_the_start_method_and_search_path_unchanged(write, tmp_path):
    write("project/rewards.py", "REWARD = 0.25")
    write("project/unrelated.py", "")
    env_source = """
        from bandit_arena.envs.bernoulli import BernoulliBanditEnv

        class Env(BernoulliBanditEnv):
            def step(self, action):
                import rewards
                return 0, rewards.REWARD, *super().step(action)[2:]
    """
    write("project/env.py", env_source)
    script = """
        import importlib.util, multiprocessing, sys
        import bandit_arena

        search_path = list(sys.path)
        env = bandit_arena.make_env("project/env.py:Env")
        env.reset(seed=0)
        assert env.step(0)[1] == 0.25
        for jobs in (1, 2):
            results = bandit_arena.evaluate(env, "random", 2, jobs=jobs, progress=True)
            assert results.leaderboard.reward_rate.item() == 0.25
        bandit_arena.train("bernoulli", "random", 5, progress=True)
        assert sys.path == search_path
        assert importlib.util.find_spec("unrelated") is None
        multiprocessing.set_start_method("spawn")
    """
    subprocess.run([sys.executable, "-c", textwrap.dedent(script)], cwd=tmp_path, check=True)
