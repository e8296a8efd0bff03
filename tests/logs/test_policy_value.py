"""Estimates of a fixed policy, against sums worked by hand and worlds whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import bandit_arena
from bandit_arena import Log, policy_value
from bandit_arena.logs.reward_model import FOLDS, model_for

pytestmark = pytest.mark.filterwarnings("ignore:The log is too thin")
RATES = np.array([[0.2, 0.5, 0.8], [0.6, 0.3, 0.1]])
LOGGER = np.array([[0.8, 0.15, 0.05], [0.05, 0.15, 0.8]])
BEST = np.array([[0, 0, 1.0], [1, 0, 0]])


def biased_log(rows, seed, rates=RATES, logger=LOGGER):
    """Its logger prefers the worst action."""
    rng = np.random.default_rng(seed)
    seen = rng.integers(2, size=rows)
    shown = (logger[seen].cumsum(axis=1) < rng.random((rows, 1))).sum(axis=1)
    clicks = 1 * (rng.random(rows) < rates[seen, shown])
    table = pd.DataFrame({"x": seen, "a": shown, "r": clicks, "p": logger[seen, shown]})
    return Log(table, "a", "r", "p", "x", actions=3)


def test_the_estimates_are_those_worked_by_hand():
    table = pd.DataFrame({"a": list("abab"), "r": [1, 0, 0, 1], "p": [0.5, 0.5, 0.8, 0.2]})
    value = policy_value(Log(table, "a", "r", "p"), {"a": 0.4, "b": 0.6})
    # The weights are 0.8, 1.2, 0.5 and 3.
    assert value.value[["ips", "snips"]].tolist() == pytest.approx([3.8 / 4, 3.8 / 5.5])
    assert value.effective_rows == pytest.approx(5.5**2 / 11.33)
    assert [*value.index, *value] == ["ips", "snips", "dr", "value", "low", "high"]


@pytest.mark.parametrize(("scale", "rows"), [(1, 600), (0.015, 6000)])
def test_estimates_are_unbiased_and_intervals_cover_even_at_rare_clicks(scale, rows):
    values = [policy_value(biased_log(rows, i, scale * RATES), BEST) for i in range(200)]
    estimates, lows, highs = (np.array(values) - 0.7 * scale).T
    assert (np.abs(estimates.mean(axis=1)) < 3 * stats.sem(estimates, axis=1)).all()
    assert (((lows < 0) & (highs > 0)).mean(axis=1) >= 0.92).all()
    assert (np.median(highs - lows, axis=1) < 2 * 3.92 * estimates.std(axis=1)).all()


@pytest.mark.parametrize("clicks", [0, 3, 40])
def test_with_equal_weights_the_interval_is_close_to_clopper_and_pearsons(clicks):
    table = pd.DataFrame({"a": 0, "r": 1 * (np.arange(2000) < clicks), "p": 1})
    exact = stats.binomtest(clicks, 2000).proportion_ci()
    value = policy_value(Log(table, "a", "r", "p"), "uniform")
    assert value.loc["ips", ["low", "high"]].tolist() == pytest.approx(exact, rel=0.02, abs=1e-9)


def test_the_reward_model_removes_what_the_features_explain():
    errors = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        x, shown = 1000 + 50 * rng.normal(size=1000), 1 * (rng.random(1000) < 0.1)
        means = np.column_stack([x, 2 * x - 990])
        rewards = means[np.arange(1000), shown] + rng.normal(size=1000)
        table = pd.DataFrame({"x": x, "a": shown, "r": rewards, "p": np.where(shown, 0.1, 0.9)})
        errors.append(
            policy_value(Log(table, "a", "r", "p", "x"), [0, 1]).value - means[:, 1].mean()
        )
    sizes = pd.DataFrame(errors).abs().mean()
    assert sizes.dr < sizes.snips / 5


@pytest.mark.parametrize("features", [False, True])
def test_no_row_is_predicted_from_its_own_reward(features):
    table, own = biased_log(700, 0).table, slice(0, None, FOLDS)
    shuffled = table.reward.to_numpy().copy()
    shuffled[own] = shuffled[own][::-1]
    plain, changed = (
        model_for(Log(each, "a", "reward", "propensity", "x", features=features).steps)
        for each in (table, table.assign(reward=shuffled))
    )
    assert changed.predict(own, 0) == pytest.approx(plain.predict(own, 0))
    assert changed.predict(own, 1) != pytest.approx(plain.predict(own, 1))


def test_every_shape_of_a_table_gives_the_same_value(write):
    log, chances = biased_log(500, 0), np.array([[0.2, 0.3, 0.5], [1, 0, 0]])
    wide = pd.DataFrame(chances)
    long = wide.stack().rename_axis(["x", "a"]).reset_index(name="probability")
    forms = [wide.iloc[::-1, ::-1], wide.T.to_dict(), chances[log.table.x.astype(int)], long]
    for form in [*forms, write("policy.csv", long.to_csv(index=False))]:
        assert policy_value(log, form).to_numpy() == pytest.approx(
            policy_value(log, chances).values
        )


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        ([0.5, 0.4, 0.3], "sum to 1.2"),
        ([0.5, 0.5], "needs 3 columns"),
        ([1.5, -0.5, 0], "probabilities"),
        ({"Gift": 1}, "none of the log's"),
        ("thompson", "a table or a trained agent"),
        (bandit_arena.agents.ThompsonAgent, "learned nothing"),
    ],
)
def test_a_bad_policy_is_refused(policy, cause):
    with pytest.raises(ValueError, match=cause):
        policy_value(biased_log(100, 0), policy)


def test_it_says_when_the_log_never_shows_what_the_policy_would_do():
    log = biased_log(4000, 0, logger=np.array([[0.5, 0.5, 0], [0.4, 0.3, 0.3]]))
    with pytest.warns(UserWarning, match=r"never shows (49|50|51)\.\d% of what this policy"):
        value = policy_value(log, BEST)
    assert (value.low < 0.33).all() and (value.high > 0.77).all()  # 0.3, and up to 0.5 unseen.


def test_a_gap_that_hides_among_features_shows_in_the_weights():
    rng = np.random.default_rng(0)
    x = rng.normal(size=4000)
    shown = (x > 0) * rng.integers(2, size=4000)
    table = pd.DataFrame({"x": x, "a": shown, "r": 1 - shown, "p": np.where(x > 0, 0.5, 1)})
    with pytest.warns(UserWarning, match=r"never shows (4[7-9]|5[0-3])"):
        value = policy_value(Log(table, "a", "r", "p", "x"), [0, 1])
    assert (value.low == 0).all() and (value.high > 0.47).all()


def test_a_thick_log_raises_no_doubt():
    assert not [note for note in policy_value(biased_log(20_000, 0), BEST).notes if "log" in note]


def test_a_trained_agent_is_scored_by_name_and_left_as_it_is(tmp_path):
    world = bandit_arena.make_env("ads", world_seed=3)
    agent = bandit_arena.train(world, "greedy", 2000, save=tmp_path / "agent.npz").agent
    run = bandit_arena.log_run(world, "random", horizon=30_000, seed=1)
    log = Log(
        run.table.sort_values(list(run.options["action"])[::-1], ascending=False), **run.options
    )
    truth = np.mean([world.expected_reward(x, agent.best_action(x)) for x in run.steps.contexts])
    before, value = agent.estimates(), policy_value(log, agent)
    assert (value.low < truth).all() and (truth < value.high).all()
    assert (value.low > run.table.reward.mean()).all() and (agent.estimates() == before).all()
    assert policy_value(log, tmp_path / "agent.npz").equals(value)


@given(st.integers(0, 1000), st.floats(0.01, 1e6), st.floats(-1e3, 1e3))
def test_estimates_follow_the_rewards_units(seed, unit, origin):
    table = biased_log(300, seed).table
    table["reward"] += np.random.default_rng(seed).normal(size=300)
    plain, moved = (
        policy_value(Log(each, "a", "reward", "propensity", "x"), "uniform").loc[["snips", "dr"]]
        for each in (table, table.assign(reward=unit * (table.reward + origin)))
    )
    assert moved.to_numpy() / unit - origin == pytest.approx(plain.to_numpy(), abs=1e-6)


def test_open_bandits_published_figures_and_its_thinness(real_data):
    log = Log(real_data / "open-bandit/bts.csv.gz", "item_id", "click", "propensity_score")
    with pytest.warns(UserWarning, match="too thin"):
        value = policy_value(log, "uniform")
    assert value.value[["ips", "snips"]].tolist() == pytest.approx([0.00235964, 0.00233371], 3e-6)
    assert value.effective_rows == pytest.approx(340.4, abs=0.05)
    assert (value.low < 38 / 10_000).all() and (value.high > 38 / 10_000).all()  # Uniform's own.
