"""Ranks follow the numbers beside them, and their ranges claim no more than the runs show."""

import itertools
import shutil
import sqlite3
from contextlib import closing

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bandit_arena import evaluate, load_results, train
from bandit_arena.results.statistics import ranks_and_ranges


def policy(choose):
    """An agent that plays `choose(observation, what it drew when it was built)`."""

    class Fixed:
        def __init__(self, problem, rng):
            self.draw = rng.random()

        def act(self, observation):
            return choose(observation, self.draw)

        def update(self, observation, action, reward):
            pass

    return Fixed


def ranges_by_hand(losses):
    """Holm's procedure as textbooks give it, on SciPy's tests."""
    tests = [
        (stats.ttest_rel(losses[a], losses[b]), a, b)
        for a, b in itertools.combinations(range(len(losses)), 2)
    ]
    low, high = [1] * len(losses), [len(losses)] * len(losses)
    for done, (test, a, b) in enumerate(sorted(tests, key=lambda each: each[0].pvalue)):
        if test.pvalue > 0.05 / (len(tests) - done):
            break
        worse, better = (a, b) if test.statistic > 0 else (b, a)
        low[worse] += 1
        high[better] -= 1
    return low, high


@given(st.integers(0, 10**6), st.integers(1, 7), st.integers(2, 40))
def test_ranges_are_holms_and_hold_the_rank(seed, agents, runs):
    rng = np.random.default_rng(seed)
    losses = rng.normal(rng.random((agents, 1)), rng.random((agents, 1)), (agents, runs))
    rank, low, high = ranks_and_ranges(losses + 50 * rng.random(runs))
    assert rank.tolist() == stats.rankdata(losses.mean(axis=1)).tolist()
    assert (low.tolist(), high.tolist()) == ranges_by_hand(losses)
    assert (low <= rank).all() and (rank <= high).all()


@pytest.mark.parametrize("runs", [5, 20, 100])
def test_ten_identical_agents_are_split_in_at_most_one_table_in_twenty(runs):
    regrets = evaluate("bernoulli(arms=3, horizon=100)", "thompson", 5000).runs.regret.to_numpy()
    tables = np.random.default_rng(0).choice(regrets, (1000, 10, runs))
    assert np.mean([ranks_and_ranges(table)[1].max() > 1 for table in tables]) <= 0.05


def test_a_noisy_agent_has_a_wide_range_and_not_a_better_rank():
    entrants = {f"arm {arm}": policy(lambda _, __, arm=arm: arm) for arm in (0, 1, 2)}
    entrants["noisy"] = policy(lambda _, draw: 3 if draw < 0.4 else 0)
    results = evaluate("bernoulli(means=[0.9, 0.85, 0.8, 0], horizon=10)", entrants, runs=6)
    board = results.leaderboard
    assert board.agent.tolist() == list(entrants) and board.regret.is_monotonic_increasing
    assert board["rank"].tolist() == [1, 2, 3, 4]
    assert board.rank_low.tolist() == [1, 2, 3, 1] and board.rank_high.tolist() == [2, 3, 4, 4]
    assert "4 (1-4)" in results.table() and "is best" not in results.table()
    assert "arm 0 and noisy are too close to call" in results.table()


def test_best_needs_the_range_one_to_one():
    def verdict(runs):
        return evaluate("pewter", ["thompson", "random"], runs).table().splitlines()[-1]

    assert verdict(20) == "thompson is best on pewter."
    assert verdict(1) == "thompson and random are too close to call on pewter."


def test_every_row_is_a_mean_over_the_same_runs():
    results = evaluate("ads", ["ppo", "greedy"], horizon=40)
    board = results.leaderboard.set_index("agent")
    assert board.runs.to_dict() == {"greedy": 20, "ppo": 20}
    assert board.gap.max() == pytest.approx(np.ptp(board.regret))
    assert evaluate("ads", "greedy", horizon=40).leaderboard.runs.item() == 100


def test_stored_results_with_unequal_runs_are_ranked_on_those_that_all_have(root, tmp_path):
    folder = shutil.copytree(root / "tests/released/v1/leaderboard", tmp_path / "copy")
    with closing(sqlite3.connect(folder / "results.sqlite")) as database, database:
        database.execute(
            "UPDATE documents SET json = json_insert(json, '$.pairs[#]', "
            "json_set(json_extract(json, '$.pairs[0]'), '$.agent', 'slow', '$.runs', 1)) "
            "WHERE name = 'leaderboard'"
        )
    before = (folder / "results.sqlite").read_bytes()
    results = load_results(folder)
    assert len(results.runs) == 3 and results.leaderboard.runs[:2].tolist() == [1, 1]
    assert results.leaderboard.regret[:2].tolist() == [results.runs.regret[0]] * 2
    assert "Only those that all of them have count" in results.table()
    assert (folder / "results.sqlite").read_bytes() == before


def test_a_suite_scores_what_does_not_apply_as_zero():
    names = ["thompson", "random", "linucb", "nearest"]
    results = evaluate(suite="standard-v1", agents=names, runs=3, horizon=300)
    overall, board = results.overall.set_index("agent"), results.leaderboard
    assert overall["rank"][:2].to_dict() == {"linucb": 1, "thompson": 2}
    assert overall.tasks[names].tolist() == [13, 14, 14, 4]
    assert overall.score.is_monotonic_decreasing
    assert overall.score.to_dict() == pytest.approx(dict(board.groupby("agent").score.sum() / 14))
    searches = board.query(
        "agent == 'nearest' and task.str.startswith('pewter') and task != 'pewter-misleading'"
    ).score
    assert (
        overall.search["nearest"] == pytest.approx(searches.sum() / 4)
        and overall.ads["nearest"] == 0
    )
    assert overall.drift["linucb"] == pytest.approx(
        board.query("agent == 'linucb' and task == 'ads-drift'").score.item()
    )
    assert "standard-v1 (altered: horizon=300)" in results.table()


def test_the_standard_suite_is_version_two_and_holds_version_one():
    old, new = (
        evaluate(suite=s, agents="random", runs=1, horizon=20) for s in ("standard-v1", "standard")
    )
    assert new.settings["suite"].startswith("standard-v2") and len(new.runs) == 21
    assert new.runs.regret[:14].tolist() == old.runs.regret.tolist()


def test_cart_pole_is_ranked_by_how_long_the_pole_stays_up():
    entrants = {"left": policy(lambda *_: 0), "sound": policy(lambda x, _: int(x[2] + x[3] > 0))}
    results = evaluate("CartPole-v1", entrants, runs=5)
    returns = results.leaderboard.set_index("agent").episode_return
    assert returns.index[0] == "sound" and returns["sound"] >= 250 and 8 < returns["left"] < 11
    assert "Return per episode" in results.table() and "sound is best" in results.table()
    assert "return per episode" in train("CartPole-v1", "random").headline()


class ThreeSteps(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.left = 3
        return 0, {}

    def step(self, action):
        self.left -= 1
        return 0, 2.0, self.left == 0, False, {}


@pytest.mark.parametrize(("horizon", "expected"), [(9, 6), (10, 5)])
def test_an_episode_counts_from_its_first_decision(horizon, expected):
    board = evaluate(ThreeSteps, "random", runs=1, horizon=horizon).leaderboard
    assert board.episode_return.item() == expected
