"""Learners are replayed without bias, and see only the feedback that they would have had."""

import numpy as np
import pandas as pd
import pytest

import bandit_arena
from bandit_arena import Log, evaluate

RATES, LOGGER = [0.2, 0.5, 0.8], [0.1, 0.2, 0.7]


def table_of(rows, seed, logger=LOGGER):
    rng = np.random.default_rng(seed)
    shown = rng.choice(3, rows, p=logger)
    clicks = 1 * (rng.random(rows) < np.take(RATES, shown))
    return pd.DataFrame(
        {"x": rng.random(rows), "a": shown, "r": clicks, "p": np.take(logger, shown)}
    )


def log_of(rows, seed=0, context=None, logger=LOGGER):
    return Log(table_of(rows, seed, logger), "a", "r", "p", context, actions=3)


def always(action):
    class Always:
        def __init__(self, problem, rng):
            pass

        def act(self, observation):
            return action

        def update(self, observation, action, reward):
            pass

    return Always


def rows_of(results):
    return results.leaderboard.set_index("agent")


both_methods = pytest.mark.parametrize("context", [None, "x"], ids=["by cell", "in turn"])


@both_methods
def test_replay_agrees_with_the_live_leaderboard(context):
    agents = ["random", "thompson(pooled=True)", "ucb1(pooled=True)"]
    live = rows_of(evaluate(f"BernoulliBandit-v0(means={RATES})", agents, 1500, horizon=30))
    replayed = rows_of(evaluate(log_of(100_000, context=context), agents, 100, horizon=30))
    for agent in agents:
        row, truth = replayed.loc[agent], live.reward_rate[agent]
        assert row.reward_rate_low < truth < row.reward_rate_high and row.decisions > 29.5
        assert row.reward_rate_high - row.reward_rate_low < 0.06


def test_intervals_include_the_logs_own_error():
    """Many runs on one small log pin down its luck, and not the truth."""
    rows = pd.DataFrame(
        rows_of(evaluate(log_of(600, seed), {"worst": always(0)}, 60, seed)).loc["worst"]
        for seed in range(40)
    )
    assert ((rows.reward_rate_low < 0.2) & (rows.reward_rate_high > 0.2)).mean() >= 0.92
    assert rows.reward_rate.mean() == pytest.approx(0.2, abs=0.025)


def test_the_table_has_the_log_itself_and_a_plain_answer():
    log = log_of(30_000, logger=[0.25, 0.5, 0.25])
    results = evaluate(log, {name: always(i) for i, name in enumerate("ABC")}, runs=10)
    rows = rows_of(results)
    assert rows.verdict[list("ABC")].tolist() == ["worse", "cannot tell", "better"]
    assert rows.reward_rate["as logged"] == log.table.reward.mean()
    assert rows.decisions["as logged"] == 30_000 and 1000 < rows.decisions["A"] < 7500
    assert "C would have done better; A would have done worse; cannot tell for B" in str(results)


@both_methods
@pytest.mark.parametrize("delay", [0, 5])
def test_an_agent_gets_feedback_on_its_own_decisions_alone(context, delay):
    table, finished = table_of(3000, 0).assign(r=np.arange(3000.0)), []

    class Spy:
        def __init__(self, problem, rng):
            self.rng, self.made, self.heard = rng, [], []
            finished.append(self)

        def act(self, observation):
            assert len(self.heard) == max(len(self.made) - delay, 0)
            self.made.append(int(self.rng.integers(3)))
            return self.made[-1]

        def update(self, observation, action, reward):
            self.heard.append((action, int(reward)))

    results = evaluate(Log(table, "a", "r", "p", context), Spy, 1, horizon=50, delay=delay)
    actions, rows = zip(*finished[-1].heard, strict=True)
    assert not results.failures and len(set(rows)) == rows_of(results).decisions["Spy"] > 30
    assert list(actions) == finished[-1].made[: len(rows)] == table.a[list(rows)].tolist()


def test_a_run_ends_where_the_log_has_no_answer():
    results = evaluate(log_of(2000, logger=[0.5, 0.5, 0]), {"new": always(2), "old": always(1)}, 5)
    rows = rows_of(results)
    assert rows.decisions["new"] == 0 and rows.verdict["new"] == "cannot tell"
    assert pd.isna(rows["rank"]["new"]) and "never shows" in str(results)


@pytest.mark.parametrize("task", ["ads", "pewter(availability=0.7)", "linear(arms=3, features=2)"])
def test_sb3_and_plug_ins_are_replayed(task, root):
    log = bandit_arena.log_run(task, "random", horizon=3000)
    agents = ["ppo", "dqn", "linucb"] + [f"{root}/examples/my_agent.py:MyAgent"] * (task == "ads")
    rows = rows_of(evaluate(log, agents, runs=2, horizon=40))
    assert (rows.status == "ok").all() and (rows.decisions > 30).all()


def test_a_logged_run_is_ranked_stored_and_reported_from_the_command_line(cli, tmp_path):
    _, output, _ = cli("log", "log.csv", "--env", "pewter", "--agent", "random", "--horizon", 9000)
    words = [
        *output.splitlines()[1].split()[1:],
        "--agent",
        "thompson",
        "--jobs",
        1,
        "--out",
        "out",
    ]
    status, table, _ = cli(*words, "--runs", 10)
    assert status == 0 and "thompson would have done better" in table
    assert str(bandit_arena.load_results(tmp_path / "out")) == table.rstrip()
    assert "as logged" in (tmp_path / "out/report.html").read_text()


def test_training_on_a_log_learns_every_row():
    table = table_of(500, 0)
    agent = bandit_arena.train(Log(table, "a", "r", "p", actions=3), "thompson").agent
    sums = table.groupby("a").r.agg(["sum", "size"])
    assert agent.estimates()[0] == pytest.approx((sums["sum"] + 1) / (sums["size"] + 2))


@pytest.mark.parametrize("name", ["random", "bts"])
def test_open_bandit_is_too_thin_for_a_verdict(real_data, name):
    log = Log(real_data / f"open-bandit/{name}.csv.gz", "item_id", "click", "propensity_score")
    results = evaluate(log, ["thompson", "random"], runs=20)
    assert set(results.leaderboard.verdict.dropna()) == {"cannot tell"}
    assert "too thin" in str(results)
