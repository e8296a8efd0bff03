"""Users' compiled agents and subclasses get the compiled loop and saving, and never stale code."""

import collections
import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from bandit_arena import check_agent, evaluate, load_agent, make_agent, train
from bandit_arena.agents import ThompsonAgent
from bandit_arena.agents.catalog import COMPILED_NAMES

TASK = "bernoulli(means=[1, 0.5, 0], horizon=10)"
FIXED = """
from typing import NamedTuple
import numpy as np
from bandit_arena.agents import CompiledAgent, compiled, kernel
{above}

@kernel
def pick():
    return {arm}

@compiled
class Rule(NamedTuple):
    updates: np.ndarray

    def choose(self, situation):
        return pick()

    def learn(self, situation, action, reward):
        self.updates[0] += 1

class Fixed(CompiledAgent):
    def __init__(self, problem, rng):
        super().__init__(problem, Rule(np.zeros(1)))
"""


def in_a_notebook(text):
    namespace = {"__name__": "__main__"}
    exec(text, namespace)
    return namespace


def arm_of(agent, **settings):
    results = evaluate(TASK, agent, 1, **settings)
    return results.failures[0]["note"] if results.failures else results.runs.regret.item() / 5


def test_the_example_plays_in_the_compiled_loop_as_it_does_when_stepped(root, monkeypatch):
    fast = in_a_notebook((root / "examples" / "fast_agent.py").read_text())["FastAgent"]

    class Stepped(fast):
        def act(self, observation):
            return super().act(observation)

    assert check_agent(fast) is None
    stepped = evaluate("pewter(delay=3)", Stepped, 3).leaderboard
    monkeypatch.setattr(fast, "warm_up", pytest.fail)  # Only act and update need it.
    looped = evaluate("pewter(delay=3)", fast, 3).leaderboard
    assert looped.regret.item() == stepped.regret.item() and looped.score.item() > 0.6


def test_a_compiled_agent_from_a_file_is_saved_resumed_and_scored(root, cli, command):
    named = ["--agent", f"{root}/examples/fast_agent.py:FastAgent"]
    straight = train("pewter", f"{named[1]}(bonus=0.2)", 300).agent
    assert (
        cli(
            "train",
            "--env",
            "pewter",
            named[0],
            f"{named[1]}(bonus=0.2)",
            "--steps",
            200,
            "--out",
            "out",
        )[0]
        == 0
    )
    assert "name it with --agent" in command("train", "--resume", "out").stderr
    assert cli("train", "--resume", "out", *named, "--steps", 100)[0] == 0
    assert np.array_equal(load_agent("out/agent.npz").policy.totals, straight.policy.totals)
    assert "has no estimates" in cli("evaluate", "--trained", "out/agent.npz", *named)[2]


class Cautious(ThompsonAgent):
    def __init__(self, problem, rng, caution=1.0):
        super().__init__(problem, rng, prior=(1, caution))
        self.rng, self.seen, self.last = rng, {}, np.zeros(2)

    def update(self, observation, action, reward):
        super().update(observation, action, reward)
        self.seen[observation, action] = self.last[0] = self.rng.random()


def test_a_subclass_is_saved_with_its_options_and_its_own_attributes(tmp_path):
    agent = Cautious(make_agent("thompson", "pewter").problem, np.random.default_rng(1), 9.0)
    agent.update(2, 1, 1.0)
    agent.save(tmp_path / "agent.npz")
    loaded = load_agent(tmp_path / "agent.npz")
    for each in (agent, loaded):
        each.update(3, 0, 0.0)
    assert type(loaded) is Cautious and loaded.estimates()[2].tolist() == [0.1, 2 / 11, 0.1]
    assert loaded.seen == agent.seen and loaded.last.tolist() == agent.last.tolist()
    assert len(loaded.seen) == 2 and loaded.options == {"caution": 9.0}

    agent.queue = collections.deque()
    with pytest.raises(ValueError, match=r"cannot save Cautious.queue"):
        agent.save(tmp_path / "agent.npz")


def test_a_history_reaches_a_users_policy():
    history = pd.DataFrame({"arm": [0] * 7, "reward": 1})
    fixed = in_a_notebook(FIXED.format(above="", arm=0))["Fixed"]
    assert train(TASK, fixed, history=history).agent.policy.updates[0] == 7


def test_an_edit_to_a_file_or_its_helper_is_compiled_again(write):
    agent = f"{write('fixed.py', FIXED.format(above='import setting', arm='setting.ARM'))}:Fixed"
    write("setting.py", "ARM = 0")
    assert arm_of(agent) == 0
    write("setting.py", "ARM = 1")
    assert arm_of(agent) == 1
    write("fixed.py", FIXED.format(above="import setting", arm="setting.ARM + 1"))
    assert arm_of(agent) == 2


def test_a_notebook_never_runs_stale_machine_code():
    cell = FIXED.format(above="", arm="ARM")
    namespace = in_a_notebook(f"{cell}\nARM = 1")
    assert arm_of(namespace["Fixed"]) == 1
    namespace["ARM"] = 2
    assert "ARM has changed since pick was compiled" in arm_of(namespace["Fixed"])
    assert arm_of(namespace["Fixed"], timeout=60) == 2
    exec(cell, namespace)
    assert arm_of(namespace["Fixed"]) == 2


@pytest.mark.parametrize(
    ("arm", "cause"),
    [("3", "no action's"), ("-1", "no action's"), ("len(np.zeros(2))", "create an array")],
)
def test_a_faulty_policy_says_what_is_wrong(arm, cause):
    assert cause in arm_of(in_a_notebook(FIXED.format(above="", arm=arm))["Fixed"])


def test_without_the_jit_every_agent_gives_the_same_numbers():
    settings = (["pewter(delay=2)", "ads"], COMPILED_NAMES, 1)
    code = f"import bandit_arena as a; print(list(a.evaluate(*{settings}, horizon=40).runs.regret))"
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    plain = subprocess.check_output(
        [sys.executable, "-W", "error::RuntimeWarning", "-c", code], env=environment
    )
    assert json.loads(plain) == evaluate(*settings, horizon=40).runs.regret.tolist()
