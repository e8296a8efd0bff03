"""The leaderboard's rules: same luck, exact budgets, honest statistics."""

from collections import Counter

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bandit_arena import agents, evaluate
from bandit_arena.results import statistics

NUMBERS = ["task", "agent", "run", "regret", "uniform_regret", "reward"]
SUITE_V1_UNIFORM_REGRETS = [
    167.4,
    692.29,
    2607.04,
    3246.59,
    813.44,
    711.44,
    1634.05,
    367.39,
    296.55,
    2111.12,
    1499.54,
    2421.81,
    1380.3,
    692.29,
]


def numbers(results):
    return results.runs[NUMBERS].sort_values(NUMBERS[:3], ignore_index=True)


def recorder(log):
    class Recorder:
        """Takes the actions in turn, and logs every call."""

        def __init__(self, problem, rng):
            self.problem, self.decisions = problem, 0

        def act(self, observation):
            log.append(("act", observation, self.decisions % self.problem.action_count))
            self.decisions += 1
            return self.problem.action_at(log[-1][2])

        def update(self, observation, action, reward):
            log.append(("update", observation, self.problem.action_index(action)))

    return Recorder


def always(index):
    class Always:
        def __init__(self, problem, rng):
            self.action = problem.action_at(index)

        def act(self, observation):
            return self.action

        def update(self, observation, action, reward):
            pass

    return Always


def waits(**timing):
    """For each decision, how many further ones were made before its feedback came."""
    log, made, found = [], 0, {}
    horizon = timing.pop("horizon", 20)
    evaluate(f"bernoulli(arms={horizon}, horizon={horizon})", recorder(log), runs=1, **timing)
    for call, _, decision in log:
        made += call == "act"
        if call == "update":
            assert decision not in found
            found[decision] = made - 1 - decision
    return [found[decision] for decision in range(horizon)]


@given(st.integers(0, 25), st.integers(1, 25))
def test_feedback_is_handed_over_at_the_first_batch_end_after_it_is_due(delay, batch):
    ends = [step for step in range(20) if (step + 1) % batch == 0]
    expected = [min([e for e in ends if e >= t + delay], default=19) - t for t in range(20)]
    assert waits(delay=delay, batch=batch) == expected


def test_random_delays_are_geometric_with_the_mean():
    found = np.array(waits(delay=3, random_delay=True, horizon=20_000))
    assert found.mean() == pytest.approx(3, abs=0.1)
    assert np.bincount(found)[:3] / 20_000 == pytest.approx([1 / 4, 3 / 16, 9 / 64], abs=0.01)


@pytest.mark.parametrize(
    "timing", [{}, {"delay": 50}, {"delay": 9, "random_delay": True, "batch": 7}]
)
@pytest.mark.parametrize("task", ["ads", "FrozenLake-v1"])
def test_each_decision_is_made_and_credited_exactly_once(task, timing):
    log = []
    evaluate(task, recorder(log), runs=1, horizon=300, **timing)
    acts, updates = (Counter(e[1:] for e in log if e[0] == call) for call in ("act", "update"))
    assert acts.total() == 300
    assert acts == updates


@pytest.mark.parametrize("name", ["thompson", "contextual-thompson", "exp3"])
@pytest.mark.parametrize("timing", [{"delay": 0}, {"delay": 40, "random_delay": True, "batch": 6}])
def test_a_subclass_in_the_plain_loop_scores_as_the_compiled_agent_does(name, timing):
    subclass = type("Subclass", (agents.agent_class(name),), {"__module__": __name__})
    runs = evaluate("pewter", [name, subclass], runs=2, horizon=17_000, **timing).runs
    assert runs.regret[:2].tolist() == runs.regret[2:].tolist()


def test_numbers_depend_on_neither_the_other_agents_their_order_nor_jobs():
    tasks, names = ["ads", "pewter(delay=5)"], ["thompson", "greedy", "random"]
    together = numbers(evaluate(tasks, names, runs=12, horizon=200))
    reordered = numbers(evaluate(tasks[::-1], names[::-1], runs=12, horizon=200, jobs=2))
    alone = numbers(evaluate(tasks, "thompson", runs=12, horizon=200))
    pd.testing.assert_frame_equal(together, reordered, check_exact=True)
    assert alone.regret.tolist() == together.query("agent == 'thompson'").regret.tolist()
    assert (
        numbers(evaluate(tasks, "thompson", 12, seed=1, horizon=200)).regret[0] != alone.regret[0]
    )


def test_agents_meet_the_same_world_and_luck_which_differ_by_run():
    runs = evaluate("pewter", {"a": always(0), "b": always(0), "c": "thompson"}, runs=5).runs
    assert (runs.groupby("run").uniform_regret.nunique() == 1).all()
    assert runs.reward[:5].tolist() == runs.reward[5:10].tolist()
    assert runs.uniform_regret.std() > 20


@pytest.mark.parametrize("task", ["ads(world_seed=3, segments=1)", "BernoulliBandit-v0"])
def test_an_id_or_a_world_seed_is_one_fixed_world(task):
    assert evaluate(task, always(0), runs=4).runs.regret.nunique() == 1


def test_regret_and_score_by_hand():
    task = "BernoulliBandit-v0(means=[0.9, 0.6, 0.0], horizon=100)"
    results = evaluate(task, {f"arm {i}": always(i) for i in (2, 0, 1)}, runs=3)
    board = results.leaderboard
    assert board.agent.tolist() == ["arm 0", "arm 1", "arm 2"]
    assert board.regret.tolist() == pytest.approx([0, 30, 90])
    assert board.score.tolist() == pytest.approx([1, 1 - 30 / 40, 1 - 90 / 40])
    assert board["rank"].tolist() == [1, 2, 3]
    steps, regrets, _ = results.curves(task, "arm 1")
    assert regrets[0] == pytest.approx(0.3 * steps)


def test_regret_under_drift_is_against_each_steps_best():
    task = "BernoulliBandit-v0(means=[0.9, 0.1], drift='abrupt', drift_period=10, horizon=35)"
    assert evaluate(task, always(0), runs=1).runs.regret.item() == pytest.approx(0.8 * 15)


def test_equal_actions_score_one_and_tie():
    board = evaluate("bernoulli(means=[0.1, 0.1, 0.1])", ["random", "greedy"], runs=5).leaderboard
    assert board[["rank", "score", "regret"]].to_numpy().tolist() == [[1, 1, 0]] * 2


@pytest.mark.parametrize(
    "task", ["ads(drift='gradual')", "linear", "ads(factors=[5,5,5,5,5,5,5,5,5,5])"]
)
def test_cumulative_regret_never_falls_and_random_scores_zero(task):
    results = evaluate(task, "random", runs=20)
    assert (np.diff(results.curves(task, "random")[1], prepend=0) >= 0).all()
    assert results.leaderboard.score.item() == pytest.approx(0, abs=0.01)


def test_the_leaderboard_matches_scipy():
    results = evaluate("ads", ["greedy", "factored-thompson", "thompson", "ucb1"], runs=25)
    regrets = results.runs.pivot(index="run", columns="agent", values="regret")
    for row in results.leaderboard.itertuples():
        own = regrets[row.agent]
        assert (row.regret_low, row.regret_high) == pytest.approx(
            stats.ttest_1samp(own, 0).confidence_interval()
        )
        assert row.worst_tenth == pytest.approx(own.nlargest(3).mean())
        assert row.rank == regrets.mean().rank()[row.agent]


def test_intervals_cover_a_known_truth_95_times_in_100():
    # The first of two uniform arms loses 1/6 a step on average, exactly as uniform play does.
    runs = evaluate("bernoulli(arms=2, horizon=1)", always(0), runs=20_000).runs
    groups = runs[["regret", "uniform_regret"]].to_numpy().reshape(400, 50, 2)
    for truth, values in [(1 / 6, lambda g: g[:, 0]), (0, lambda g: statistics.run_scores(*g.T))]:
        _, low, high = np.array([statistics.mean_interval(values(group)) for group in groups]).T
        assert np.mean((low <= truth) & (truth <= high)) == pytest.approx(0.95, abs=0.03)


def test_an_agent_that_does_not_apply_is_listed_with_the_reason():
    board = evaluate("ads", ["nearest", "random"], runs=2).leaderboard
    assert board[["agent", "status"]].to_numpy().tolist() == [
        ["random", "ok"],
        ["nearest", "not applicable"],
    ]
    assert "distances" in board.note[1]


def test_the_released_suite_keeps_its_worlds():
    """Published scores are comparable only while these hold. A change needs a new version."""
    runs = evaluate(suite="standard-v1", agents="random", runs=1).runs
    assert runs.uniform_regret.round(2).tolist() == SUITE_V1_UNIFORM_REGRETS


def test_another_packages_environment_is_ranked_by_reward_on_shared_luck():
    entrants = {"learner": "gaussian-thompson(pooled=True)", "a": always(0), "b": always(0)}
    results = evaluate(
        "buffalo_gym:Buffalo-v0", entrants | {"beta": "thompson"}, runs=4, horizon=1200
    )
    board = results.leaderboard.set_index("agent")
    assert board.index[0] == "learner" and board.reward_rate["learner"] > 8
    assert board.reward_rate["a"] == board.reward_rate["b"]
    assert board.regret.isna().all() and board.status["beta"] == "not applicable"
    assert "ranked by reward" in results.table()


def test_structured_observations_and_stated_reward_ranges():
    tasks = ["Blackjack-v1", "FrozenLake-v1(reward_range=(0, 1))"]
    board = evaluate(tasks, ["linucb", "thompson"], runs=2, horizon=200).leaderboard
    assert board.status.tolist() == ["ok", "not applicable", "ok", "ok"]


def test_a_wrapped_environment_is_played_through_its_wrappers():
    doubled = gym.wrappers.TransformReward(
        gym.make("BernoulliBandit-v0", means=[1, 0]), lambda r: 2 * r
    )
    row = evaluate(doubled, always(0), runs=1).leaderboard.iloc[0]
    assert row.reward_rate == 2 and np.isnan(row.regret)  # The inner truth no longer holds.


@pytest.mark.parametrize(
    "wrap", [gym.wrappers.RecordEpisodeStatistics, lambda env: gym.wrappers.TimeLimit(env, 30)]
)
def test_a_wrapper_that_changes_nothing_keeps_the_truth_and_the_reward_range(wrap):
    env = wrap(gym.make("BernoulliBandit-v0", means=[0.9, 0.6], horizon=100))
    board = evaluate(env, {"a": always(1), "b": "thompson"}, runs=1).leaderboard.set_index("agent")
    assert board.regret["a"] == pytest.approx(30) and board.status["b"] == "ok"


def test_a_users_own_environment_gets_regret(root):
    results = evaluate(
        f"{root}/examples/my_env.py:SendTime(resample_world=True)",
        ["thompson", "random"],
        5,
        jobs=2,
    )
    assert results.leaderboard.score.tolist() == pytest.approx([0.7, 0], abs=0.1)
