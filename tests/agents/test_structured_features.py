"""How the structured agent behaves on feature vectors."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from gymnasium.spaces import Box, Discrete, MultiDiscrete

from bandit_arena import evaluate, load_agent, make_agent, make_env
from bandit_arena.envs import Problem

UNBOUNDED = (-np.inf, np.inf)


def on_features(columns, actions, horizon=2000, seed=0, **facts):
    problem = Problem(Box(-1, 1, (columns,), np.float64), actions, horizon, **facts)
    return make_agent("structured", problem, seed)


def play(agent, truth, steps, noise=None, seed=0):
    """Each step's regret. `truth` gives the actions' means from the features and the step."""
    rng, problem, regrets = np.random.default_rng(seed), agent.problem, []
    for step, row in enumerate(rng.uniform(-1, 1, (steps, problem.feature_count))):
        action, means = agent.act(row), truth(row, step)
        mean = means[problem.action_index(action)]
        reward = float(rng.random() < mean) if noise is None else rng.normal(mean, noise)
        agent.update(row, action, reward)
        regrets.append(max(means) - mean)
    return np.array(regrets)


@pytest.mark.parametrize(
    ("task", "runs", "cap"),
    [
        ("ads-traits", 2, 0.55),
        ("pewter-anywhere", 3, 0.5),
        ("WheelBandit-v0", 5, 1),
        ("linear", 3, 1.1),
    ],
)
def test_regret_against_linucb(task, runs, cap):
    regrets = evaluate(task, ["structured", "linucb"], runs).runs.groupby("agent").regret.mean()
    assert regrets["structured"] < cap * regrets["linucb"]


@pytest.mark.parametrize(("table", "cap"), [("shuttle", 0.25), ("letter", 0.9), ("magic", 0.75)])
def test_mistakes_against_linucb_on_real_tables(table, cap, real_data):
    data = pd.read_csv(real_data / "tables" / f"{table}.csv.gz")
    env = make_env("ClassificationBandit-v1", data=data, label="class", horizon=3000)
    ours, theirs = evaluate(env, ["structured", "linucb"], 1).runs.regret
    assert ours < cap * theirs


@pytest.mark.parametrize(
    ("truth", "noise", "trusted"),
    [
        (lambda x, _: [x[0] + x[1], x[2] - x[3]], 0.5, ["linear"]),
        (lambda x, _: [2.0 * (x[0] > 0.3) * (x[1] < 0), 0.5], 1.0, ["segments", "smooth forest"]),
        (lambda x, _: [np.cos(3 * (x[0] + x[1])), x[2] * x[3]], 0.1, ["network"]),
        (
            lambda x, _: [float(x[0] * x[1] > 0), 0.5],
            0.01,
            ["sharp forest", "smooth forest", "segments"],
        ),
    ],
)
def test_it_learns_a_truth_and_trusts_the_model_that_suits_it(truth, noise, trusted):
    agent = on_features(4, Discrete(2), reward_range=UNBOUNDED)
    assert play(agent, truth, 2000, noise)[1000:].mean() < 0.03
    assert sum(agent.trust()[name] for name in trusted) > 0.7
    assert sum(agent.trust().values()) == pytest.approx(1)

    rows = np.random.default_rng(1).uniform(-1, 1, (200, 4))
    errors = agent.estimates(rows) - [truth(row, 0) for row in rows]
    assert np.mean(abs(errors) < 2 * agent.uncertainties(rows)) > 0.75
    assert np.median(agent.uncertainties(rows)) < 0.25


def test_a_plainly_worse_arm_is_tried_little():
    agent = on_features(3, Discrete(3), reward_range=UNBOUNDED)
    assert play(agent, lambda x, _: [1 + x[0] / 2, 1 - x[0] / 2, 0], 1500, noise=0.2).sum() < 40


def test_it_finds_the_threshold_and_each_factors_best_level_on_either_side():
    agent, designs = on_features(3, MultiDiscrete([5, 5, 5])), np.array(list(np.ndindex(5, 5, 5)))

    def truth(x, _):
        return 0.1 + 0.25 * (designs == ([1, 4, 2] if x[1] > 0.2 else [3, 4, 0])).sum(axis=1)

    play(agent, truth, 2000)
    above, below = [0, 0.3, 0], [0, 0.1, 0]
    assert [agent.best_action(x).tolist() for x in (above, below)] == [[1, 4, 2], [3, 4, 0]]
    assert agent.estimates([above])[0].argmax() == agent.problem.action_index([1, 4, 2])
    assert agent.estimates([above]).max() == pytest.approx(0.85, abs=0.07)


@pytest.mark.parametrize("noise", [None, 0.3])
def test_it_follows_a_change_and_forgets_nothing_without_one(noise):
    def truth(x, step):
        return np.roll([0.8, 0.2, 0.2], int(abs(x[0]) > 0.5) + (step >= 1200))

    agent = on_features(2, Discrete(3), reward_range=UNBOUNDED if noise else (0, 1))
    regrets = play(agent, truth, 2000, noise)
    assert regrets[1200:1220].mean() > 0.3 > 0.06 > regrets[1600:].mean()
    assert agent.belief.memory.span[0] == pytest.approx(1200, abs=15)


def test_a_history_that_is_sorted_by_outcome_is_no_change():
    agent, rows = on_features(2, Discrete(2)), np.random.default_rng(0).uniform(-1, 1, (600, 2))
    for turn, row in enumerate(rows):
        agent.update(row, turn % 2, float(turn < 400 and turn % 2))
    assert agent.belief.memory.kept() == 600


def test_between_two_classes_a_failure_teaches_the_other():
    agent = on_features(1, Discrete(2), exclusive=True)
    for row in np.random.default_rng(0).uniform(-1, 1, (200, 1)):
        agent.update(row, 0, float(row[0] > 0))
    assert agent.estimates([[-0.5], [0.5]]) == pytest.approx(np.array([[0, 1], [1, 0]]), abs=0.1)


def test_it_learns_that_often_no_action_succeeds():
    agent = on_features(2, Discrete(2), exclusive=True)
    assert (
        play(agent, lambda x, _: np.roll([0.3, 0.05], abs(x[0]) > 0.5), 2000)[1000:].mean() < 0.03
    )
    assert agent.estimates([[0, 0]]).sum() < 0.6


def test_a_batch_is_shared_among_the_arms_that_could_be_best():
    agent, rng = on_features(1, Discrete(3)), np.random.default_rng(0)
    for turn in range(150):
        agent.update(rng.uniform(-1, 1, 1), turn % 3, float(turn % 3 < 2 and turn % 2))
    *rivals, loser = np.bincount([agent.act([0.0]) for _ in range(300)], minlength=3)
    assert min(rivals) > 40 and loser == 0


def test_a_full_memory_drops_its_oldest_rows_and_nothing_grows(monkeypatch):
    monkeypatch.setattr("bandit_arena.agents.structured.features.memory.MOST_ROWS", 256)
    agent = on_features(2, Discrete(2))
    before = {name: array.shape for name, array in agent.state().items()}
    regrets = play(agent, lambda x, _: np.roll([1, 0], abs(x[0]) > 0.5), 1500)
    assert regrets[1000:].mean() < 0.03 and agent.belief.memory.kept() == 256
    assert before == {name: array.shape for name, array in agent.state().items()}


def test_identical_observations_grow_no_branches():
    agent, rng = on_features(2, Discrete(2), reward_range=UNBOUNDED), np.random.default_rng(0)
    for turn in range(3000):
        agent.update([1.0, 2.0], turn % 2, turn % 2 + rng.normal())
    assert agent.belief.forest.trees.node_counts.max() == 1
    assert agent.estimates([[1, 2]])[0] == pytest.approx([0, 1], abs=0.08)


def test_reading_and_copying_change_nothing():
    agent, rng = on_features(2, Discrete(3), exclusive=True), np.random.default_rng(0)

    def truth(x, _):
        return np.eye(3)[int(x[0] > 0) + int(x[1] > 0)]

    play(agent, truth, 100)
    twins = [copy.deepcopy(agent), pickle.loads(pickle.dumps(agent))]
    draws = agent.plausible_means([0.5, 0.5], 4000, rng)
    assert agent.best_action([0.5, 0.5]) == 2 == draws.mean(axis=0).argmax()
    assert draws.min() >= 0 and draws.max() <= 1
    expected = play(agent, truth, 100, seed=1)
    for twin in twins:
        assert np.array_equal(play(twin, truth, 100, seed=1), expected)
        assert twin.trust() == agent.trust()


def test_no_index_in_a_saved_file_is_trusted(tmp_path, monkeypatch):
    monkeypatch.setattr("bandit_arena.agents.structured.features.memory.MOST_ROWS", 64)
    monkeypatch.setattr("bandit_arena.agents.structured.features.trees.MOST_NODES", 16)
    agent, path = on_features(2, Discrete(2), exclusive=True), tmp_path / "agent.npz"
    play(agent, lambda x, _: np.eye(2)[int(x[0] > 0)], 40)
    agent.save(path)
    whole, refused = dict(np.load(path)), set()
    for key in (key for key in whole if key.startswith("state/") and whole[key].dtype.kind == "i"):
        for value in (-5, 1, 10**9):
            np.savez(path, **whole | {key: np.full_like(whole[key], value)})
            try:
                loaded = load_agent(path)
            except ValueError as error:
                assert "damaged" in str(error)
                refused.add(key.rpartition(".")[2])
            else:
                play(loaded, lambda *_: [0.5, 0.5], 9)
    assert refused >= {"actions", "guesses", "children", "columns", "parents", "used", "span"}
