"""Agents under strain: odd spaces and options, damaged files, and many threads."""

import copy
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium import spaces

from bandit_arena import Problem, agents, load_agent, make_agent, train
from bandit_arena.agents import catalog

SPACES = [
    spaces.Tuple([spaces.Discrete(3, start=1), spaces.Box(0, 1, (2,))]),
    spaces.Dict([("z", spaces.MultiBinary([2, 2])), ("a", spaces.Tuple([spaces.Discrete(2)]))]),
    spaces.MultiBinary(3),
    spaces.Text(3, charset="zab"),
]


@pytest.mark.parametrize("space", SPACES, ids=lambda space: type(space).__name__)
def test_any_observation_that_makes_a_vector_is_saved(space, tmp_path):
    agent = make_agent("linucb", Problem(space, spaces.Discrete(2), 10))
    seen = [agent.problem.observation_space.sample() for _ in range(10)]
    for step, observation in enumerate(seen):
        agent.update(observation, step % 2, step / 10)
    agent.save(tmp_path / "agent.npz")
    loaded = load_agent(tmp_path / "agent.npz")
    assert loaded.problem.observation_space == space
    assert np.array_equal(loaded.estimates(seen), agent.estimates(seen))


def test_training_on_tuples_saves_and_resumes(tmp_path):
    train("Blackjack-v1", "linucb", 20, save=tmp_path / "agent.npz")
    assert (
        train("Blackjack-v1", resume=tmp_path / "agent.npz", steps=5).agent.training["steps"] == 25
    )


def test_what_cannot_be_saved_is_refused_before_any_step(root, tmp_path):
    class Lists(gym.Env):
        observation_space, action_space = spaces.Sequence(spaces.Discrete(2)), spaces.Discrete(2)

        def reset(self, **_):
            return (), {}

    with pytest.raises(ValueError, match=r"^random cannot be saved.*Sequence"):
        train(Lists, "random", save=tmp_path / "agent.npz")
    with pytest.raises(ValueError, match="cannot be saved"):
        train("ads", f"{root}/examples/my_agent.py:MyAgent", save=tmp_path / "agent.npz")
    assert not list(tmp_path.iterdir())


def test_an_option_that_is_a_tuple_survives_saving(tmp_path):
    make_agent("dqn(train_freq=(4, 'step'))", "pewter").save(tmp_path / "agent.npz")
    assert load_agent(tmp_path / "agent.npz").model.train_freq.frequency == 4


def busy_agent(name):
    agent = make_agent(name, "pewter")
    for step in range(50):
        action = agent.act(step % 4)
        if step % 7:
            agent.update(step % 4, action, step % 3 == 0)
    return agent


@pytest.mark.parametrize("name", agents.BUILT_IN)
def test_no_number_in_a_saved_file_can_hang_or_crash_its_reader(name, tmp_path):
    path = tmp_path / "agent.npz"
    busy_agent(name).save(path)
    whole = dict(np.load(path))
    for key, array in whole.items():
        if not key.startswith("state/") or array.dtype.kind not in "if" or not array.size:
            continue
        for value in (-5, 10**9, *([np.nan] if array.dtype.kind == "f" else [])):
            np.savez(path, **whole | {key: np.full_like(array, value)})
            is_count = key.endswith(("alpha", "beta", "counts", "outcomes"))
            if np.isnan(value) or (is_count and value < 0):
                with pytest.raises(ValueError, match=f"damaged: {key.removeprefix('state/')}"):
                    load_agent(path)
            elif name in catalog.COMPILED_NAMES:
                use_if_it_opens(path)


def use_if_it_opens(path):
    try:
        agent = load_agent(path)
    except ValueError as error:
        assert "damaged" in str(error)
    else:
        assert {agent.act(1) for _ in range(9)} <= {0, 1, 2}


@pytest.mark.parametrize("change", [{"steps": -1}, {"seed": "x"}, {"recipe": 3}])
def test_an_impossible_training_record_is_damage(change, tmp_path):
    train("pewter", "greedy", 5, save=tmp_path / "agent.npz")
    arrays = dict(np.load(tmp_path / "agent.npz"))
    header = json.loads(arrays["header"].tobytes())
    header["training"] |= change
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    np.savez(tmp_path / "agent.npz", **arrays)
    with pytest.raises(ValueError, match="damaged"):
        load_agent(tmp_path / "agent.npz")


@pytest.mark.parametrize("name", ["structured", "ppo"])
@pytest.mark.parametrize("kind", [float, np.float16, np.float32])
def test_infinity_is_no_reward_and_no_feature_in_any_precision(name, kind):
    agent = make_agent(name, "linear(features=1)")
    with pytest.raises(ValueError, match="outside the range"):
        agent.update([0.5], 0, kind("inf"))
    with pytest.raises(ValueError, match="NaN or infinity"):
        agent.act([kind("inf")])


def test_a_history_takes_any_reward_that_update_does(write):
    rows = write("rows.csv", "arm;reward\n0;0,3\n0;yes\n1;0\n")
    assert train("bernoulli", "greedy", history=rows).agent.estimates()[0, 0] == pytest.approx(
        2.3 / 4
    )
    sums = pd.DataFrame({"arm": [0], "reward": [2.3], "count": [5]})
    assert train("bernoulli", "greedy", history=sums).agent.estimates()[0, 0] == pytest.approx(
        3.3 / 7
    )
    with pytest.raises(ValueError, match=r"row 2.*between 0 and 1"):
        train("bernoulli", "greedy", history=write("more.csv", "arm,reward\n0,1.5\n"))


@pytest.mark.parametrize(
    ("name", "steps"), [("exp3", 3000), ("contextual-thompson", 3000), ("ppo", 100), ("dqn", 100)]
)
def test_threads_may_share_an_agent(name, steps, tmp_path, request):
    request.addfinalizer(partial(sys.setswitchinterval, sys.getswitchinterval()))
    agent = make_agent(name, "pewter")
    agent.update(0, agent.act(0), 0)
    sys.setswitchinterval(1e-6)

    def serve(region):
        actions = [agent.act(region) for _ in range(steps)]
        agent.save(tmp_path / f"{region}.npz")
        for action in actions:
            agent.update(region, action, 1)
        return copy.deepcopy(agent).act(region)

    with ThreadPoolExecutor(4) as threads:
        assert set(threads.map(serve, range(4))) <= {0, 1, 2}
    assert all(load_agent(path).act(0) in range(3) for path in tmp_path.iterdir())
    state = agent.state()
    if name in catalog.SB3_NAMES:
        assert agent.model.num_timesteps == 4 * steps + 1
    else:
        assert state["decisions.free_count"] == len(state["decisions.following"])
        assert agent.policy.decisions.is_whole()
