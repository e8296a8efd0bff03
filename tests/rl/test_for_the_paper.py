"""Tuning, sweeps, traces, the final pick, and the tables and figures of a paper."""

import pickle
import shutil
import subprocess

import gymnasium
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import pyplot

import bandit_arena
from bandit_arena import evaluate, plots, tune
from bandit_arena.brackets import split_grid, split_options, with_options

FIXED = "BernoulliBandit-v0(means=[0.1, 0.5, 0.9], horizon=10)"


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    pyplot.close("all")


class Fixed:
    def __init__(self, problem, rng, arm=0, pick=0):
        self.arm, self.pick = arm, pick

    def act(self, observation):
        return self.arm

    def update(self, observation, action, reward):
        pass

    def best_action(self, observation):
        return self.pick


def test_tuning_finds_the_best_option_of_any_agent():
    tuning = tune(Fixed, FIXED, {"arm": np.arange(3), "pick": [0]}, runs=2)
    assert tuning.best == {"arm": 2, "pick": 0} and tuning.table.arm.tolist() == [2, 1, 0]
    assert tuning.table.regret.tolist() == pytest.approx([0, 4, 8])
    row = evaluate(FIXED, tuning.agent, runs=2).leaderboard.iloc[0]
    assert (row.agent, row.regret) == ("Fixed(arm=2, pick=0)", 0)


@pytest.mark.parametrize("tasks", [["ads", "pewter"], ["pewter", "FrozenLake-v1"]])
def test_tuning_weighs_several_tasks(tasks):
    grid = {"epsilon": [1.0, 0.1]}
    assert tune("epsilon-greedy", tasks, grid, runs=5, horizon=300).best == {"epsilon": 0.1}


@pytest.mark.parametrize("task", ["pewter", "PewterRegions-v0", "pewter(world_seed=3)"])
def test_tuning_never_meets_a_reported_world(task):
    def worlds(results):
        return set(results.runs.uniform_regret.round(9))

    task = task.replace(")", ", regions=1)") if ")" in task else f"{task}(regions=1)"
    tuned = worlds(tune("ucb1", task, {"alpha": [1]}, runs=10, horizon=5).results)
    for seed in (0, 1):
        assert len(tuned) == 10 and not tuned & worlds(evaluate(task, "ucb1", 10, seed, horizon=5))


@pytest.mark.parametrize(
    ("agent", "grid", "cause"),
    [
        ("linucb", {"alfa": [1]}, "alpha"),
        ("linucb", {"alpha": 1}, "list of values"),
        ("linucb", {"alpha": [1, 1]}, "more than once"),
        ("linucb", {"alpha": [1, -1]}, "alpha=-1"),
        ("linucb", {}, "must give options"),
        ("linucb(alpha=2)", {"alpha": [1]}, "already"),
        ("linucb", {"alpha": range(1, 100), "ridge": range(1, 100)}, "limit is 1,000"),
        (Fixed, {"arm": [7]}, "cannot be tuned"),
    ],
)
def test_a_bad_grid_is_refused(agent, grid, cause):
    with pytest.raises(ValueError, match=cause):
        tune(agent, FIXED, grid, runs=1)


def test_the_flag_tunes_each_agent_on_the_options_that_it_takes(cli, root):
    words = ["evaluate", "--env", "pewter", "--runs", 3, "--jobs", 1, "--horizon", 300]
    words += ["--agent", "thompson", "ucb1", f"{root}/examples/my_agent.py:MyAgent"]
    status, output, _ = cli(*words, "--tune", "alpha=50,0.2", "bonus=0.5,99")
    assert status == 0 and "ucb1(alpha=0.2)" in output and "MyAgent(bonus=0.5)" in output
    status, _, errors = cli(*words[:-1], "--tune", "bonus=1,2")
    assert status == 2 and "no agent here has an option 'bonus'" in errors


def test_a_sweep_plots_each_values_own_leaderboard(cli, tmp_path):
    words = ["--env", "bernoulli", "--agent", "ucb1", "random", "--runs", 3, "--jobs", 1]
    assert cli("evaluate", *words, "--sweep", "arms=8,2,32")[0] == 0
    assert "Regret against arms" in (tmp_path / "results/sweep-1/report.html").read_text()
    line = plots.sweep(bandit_arena.load_results(tmp_path / "results/sweep-1")).lines[0]
    alone = [evaluate(f"bernoulli(arms={n})", "ucb1", 3).leaderboard.regret[0] for n in (2, 8, 32)]
    assert line.get_xdata().tolist() == [2, 8, 32] and line.get_ydata().tolist() == alone


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"tasks": "bernoulli(arms=3)", "sweep": {"arms": [2]}}, "already"),
        ({"tasks": "ads", "sweep": {"arms": [2]}}, "unknown option 'arms'"),
        ({"sweep": {"delay": [2], "batch": [2]}}, "one option"),
        ({"suite": "classic", "sweep": {"delay": [2]}}, "not both"),
    ],
)
def test_a_bad_sweep_is_refused(settings, cause):
    with pytest.raises(ValueError, match=cause):
        evaluate(agents="random", **settings)


VALUES = st.integers() | st.booleans() | st.floats(0, 1) | st.lists(st.integers(0, 9), max_size=2)


@given(
    st.lists(VALUES | st.text("ab, ()='"), min_size=1, max_size=3), st.sampled_from(["", "(b=1)"])
)
def test_grids_and_labels_read_back_as_they_were_written(values, brackets):
    assert split_grid([f"a={','.join(map(repr, values))}"]) == {"a": values}
    assert split_options(with_options(f"x{brackets}", {"a": values[0]}))[1]["a"] == values[0]


@pytest.mark.parametrize("task", ["ads(delay=5)", "pewter(availability=0.6)", "linear", "Taxi"])
def test_a_trace_is_the_very_run_that_was_scored(task):
    task = next((name for name in gymnasium.registry if task + "-" in name), task)
    results = evaluate(task, "epsilon-greedy", runs=3, seed=4, horizon=70, batch=2)
    trace, run = results.trace(task, "epsilon-greedy", 2), results.runs.iloc[2]
    assert trace.step.tolist() == list(range(70)) and trace.reward.sum() == pytest.approx(
        run.reward
    )
    assert trace.cumulative_regret.iloc[-1] == pytest.approx(run.regret, nan_ok=True)
    if "Taxi" not in task:
        assert pickle.loads(pickle.dumps(results)).trace(task, "epsilon-greedy", 2).equals(trace)


def test_a_trace_names_its_actions_and_stored_results_run_no_code_of_the_users(tmp_path):
    results = evaluate({"three": FIXED}, {"mine": Fixed, "ucb": "ucb1(alpha=2)"}, 2, out=tmp_path)
    trace = results.trace("three", "mine")
    assert set(trace.action) == {"arm 0"} and trace.regret.tolist() == pytest.approx([0.8] * 10)
    stored = bandit_arena.load_results(tmp_path)
    assert stored.trace("three", "ucb", 1).equals(results.trace("three", "ucb", 1))
    for asked, cause in [(["mine"], "do not hold"), (["ucb", 2], "limit is 1"), (["uc"], "ucb")]:
        with pytest.raises(ValueError, match=cause):
            stored.trace("three", *asked)


def test_the_final_pick_is_weighed_over_contexts_and_apart_from_the_play():
    task = "PewterRegions-v0(probabilities=[[0.1, 0.5], [0.6, 0.2]], region_weights=[1, 3])"
    agents = {f"pick {i}": lambda *given, i=i: Fixed(*given, pick=i) for i in (0, 1, 9)}
    board = evaluate(task, agents, runs=2, horizon=5).leaderboard
    assert board.final_regret.tolist() == pytest.approx([0.1, 0.3, np.nan], nan_ok=True)


@pytest.mark.parametrize("task", ["bernoulli(availability=0.5)", "linear(arms=3, features=2)"])
def test_even_exploration_can_find_the_winner_at_a_high_regret(task):
    short, long = (
        evaluate(task, "epsilon-greedy(epsilon=1)", 20, horizon=steps).leaderboard.iloc[0]
        for steps in (3, 3000)
    )
    assert 0 <= long.final_regret < short.final_regret / 10 and abs(long.score) < 0.05


@pytest.fixture(scope="module")
def results():
    agents = {"a_b & $c%": "thompson", "[x]\\ ^~#": "random", "near": "nearest"}
    return evaluate(["ads", "pewter", "CartPole-v1"], agents, runs=4, horizon=200)


def test_any_list_of_tasks_has_an_overall_score(results):
    scores = results.leaderboard.groupby("agent").score.sum() / 2
    assert results.overall.set_index("agent").score.to_dict() == pytest.approx(scores.to_dict())
    assert "leaves out CartPole-v1" in str(results)


def test_the_summary_has_a_cell_per_agent_and_task_and_no_timings(results):
    summary = results.summary("markdown")
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in summary.splitlines()[2:7]]
    own, leader = results.leaderboard.iloc[0], next(row for row in rows if row[0][0] == "a")
    assert rows[0][:2] == ["Agent", "ads (regret)"] and rows[0][-1] == "Overall score"
    assert leader[1] == f"**{own.regret:.1f} ± {own.regret_high - own.regret:.1f}**"
    assert "n/a" in leader and "µs" not in summary and summary in results.table("markdown")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="no LaTeX compiler is installed")
def test_the_latex_compiles(results, tmp_path):
    body = results.table("latex")
    assert results.summary("latex") in body and r"\textbf{" in body
    page = rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}"
    (tmp_path / "paper.tex").write_text(page)
    words = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    compiled = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert compiled.returncode == 0, compiled.stdout


def test_panels_can_share_one_legend(results):
    figure, axes = pyplot.subplots(1, 2)
    for ax, task in zip(axes, ["ads", "pewter"], strict=True):
        plots.regret(results, task, ax)
    (legend,) = plots.one_legend(figure).legends
    assert sorted(label.get_text() for label in legend.get_texts()) == sorted(results.agents)
    assert not any(ax.get_legend() for ax in axes)


def test_on_a_replay_the_final_pick_is_judged_by_all_records():
    places = pd.DataFrame({"name": ["a", "b"], "lat": [1, 2], "lon": [1, 2]})
    records = pd.DataFrame({"region": list("aaabb"), "target": list("bbaaa")})
    env = bandit_arena.RegionsFromData(records, places, places)
    assert evaluate(env, Fixed, runs=1).leaderboard.final_regret[0] == pytest.approx(1 / 5)
