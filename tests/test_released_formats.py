"""What a release wrote must always open whole. Fix a failure with a migration, not a new file."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bandit_arena import evaluate_trained, load_agent, load_results, train
from bandit_arena.agents.engine.migrations import MIGRATIONS
from bandit_arena.api.report import report

RELEASED = Path(__file__).parent / "released" / "v1"
ESTIMATES = json.loads((RELEASED / "estimates.json").read_text())


@pytest.mark.parametrize("name", ESTIMATES)
def test_a_saved_agent_opens_whole_and_carries_on_in_its_world(name, tmp_path):
    path = shutil.copy(RELEASED / f"{name}.npz", tmp_path)
    agent = load_agent(path)
    observations = None if agent.problem.context_count else [np.full(2, 0.5)]
    assert agent.estimates(observations) == pytest.approx(np.array(ESTIMATES[name]))
    assert train(resume=path, steps=5).agent.training["steps"] == 55


def test_stored_results_open_whole(tmp_path):
    results = load_results(shutil.copytree(RELEASED / "leaderboard", tmp_path / "copy"))
    written = pd.read_csv(RELEASED / "leaderboard" / "runs.csv")
    pd.testing.assert_frame_equal(results.runs, written, check_dtype=False)
    assert results.curves("ads", "thompson")[1][:, -1] == pytest.approx(written.regret.tolist())
    assert results.traffic("ads", "thompson").sum() == 3 * 50


def test_a_stored_training_opens_whole(tmp_path):
    folder = shutil.copytree(RELEASED / "training", tmp_path / "copy")
    assert "thompson took 50 steps" in report(folder).read_text()
    assert len(evaluate_trained(folder / "agent.npz", runs=2).runs) == 2


def rewritten(name, folder, change):
    arrays = dict(np.load(RELEASED / f"{name}.npz"))
    header = json.loads(arrays["header"].tobytes())
    change(header, arrays)
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    np.savez(folder / "agent.npz", **arrays)
    return folder / "agent.npz"


def test_options_that_version_1_took_and_ignored_are_migrated_away(tmp_path):
    path = rewritten("dqn", tmp_path, lambda header, _: header["options"].update(gamma=0.99))
    assert load_agent(path).estimates() == pytest.approx(np.array(ESTIMATES["dqn"]))
    assert load_agent(path).model.gamma == 0


def test_a_migration_runs_for_older_files_only(tmp_path, monkeypatch):
    def rename(_, arrays):
        arrays["state/belief.wins"] = arrays.pop("state/belief.alpha")

    def migration(header, state):
        state["belief.alpha"] = state.pop("belief.wins")

    monkeypatch.setitem(MIGRATIONS, 1, migration)
    load_agent(rewritten("greedy", tmp_path, rename)).save(tmp_path / "new.npz")
    estimates = load_agent(tmp_path / "new.npz").estimates()
    assert estimates == pytest.approx(np.array(ESTIMATES["greedy"]))


@pytest.mark.parametrize("name", ["structured", "linucb", "kl-ucb", "ids", "contextual-thompson"])
def test_working_space_is_neither_saved_nor_needed(name, tmp_path):
    buffers = {"scores", "direction", "positions", "values", "memo", "draws", "sums", "shares"}

    def without_buffers(_, arrays):
        names = [key for key in arrays if key.rpartition(".")[2].removeprefix("state/") in buffers]
        assert [arrays.pop(key) for key in names]

    agent, whole = (
        load_agent(rewritten(name, tmp_path, without_buffers)),
        load_agent(RELEASED / f"{name}.npz"),
    )
    assert not buffers & {key.rpartition(".")[2] for key in agent.state()}
    seen = 0 if agent.problem.context_count else np.full(2, 0.5)
    assert str([agent.act(seen) for _ in range(30)]) == str([whole.act(seen) for _ in range(30)])


def test_a_released_folder_is_upgraded_in_place_and_keeps_its_runs(tmp_path):
    folder = shutil.copytree(RELEASED / "leaderboard", tmp_path / "copy")
    before = load_results(folder).runs
    assert "1 (1-1)" in report(folder).read_text()
    pd.testing.assert_frame_equal(load_results(folder).runs, before)


@pytest.mark.parametrize("name", ["linucb", "structured-linear", "thompson", "gaussian-thompson"])
def test_an_agent_that_learned_in_given_units_keeps_them(name, tmp_path):
    stated = {"thompson": [0, 0.5], "linucb": [0, 9]}.get(name, [-np.inf, np.inf])
    path = rewritten(
        name, tmp_path, lambda header, _: header["problem"].update(reward_range=stated)
    )
    load_agent(path).save(path)
    agent = load_agent(path)
    observations = None if agent.problem.context_count else [np.full(2, 0.5)]
    assert agent.estimates(observations) == pytest.approx(np.array(ESTIMATES[name]))


def test_the_origin_that_structured_kept_apart_is_migrated_into_its_weights(tmp_path):
    def with_a_constant(header, arrays):
        header["problem"]["observation_space"]["arguments"]["low"] = {"$array": "header/low"}
        arrays["header/low"], arrays["state/belief.origin"] = np.zeros(2, "f4"), np.array([100.0])
        arrays["state/belief.model.weights"] = np.array([[1.0, 2, 3], [4, 5, 6]])
        arrays["state/belief.model.covariance"] = np.tile(np.eye(3), (2, 1, 1))

    agent = load_agent(rewritten("structured-linear", tmp_path, with_a_constant))
    assert agent.estimates([[1, 1]]).tolist() == [[106, 115]]


RELEASE_0_2 = RELEASED.parent / "0.2.0"
EXPECTED_0_2 = json.loads((RELEASE_0_2 / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED_0_2)
def test_agent_from_release_0_2_continues_with_the_same_actions(name):
    expected = EXPECTED_0_2[name]
    agent = load_agent(RELEASE_0_2 / f"{name}.npz")
    problem = agent.problem
    observation = 0 if problem.context_count else np.full(problem.feature_count, 0.5, "f4")
    masks = [np.ones(sum(problem.level_counts), bool)] if problem.masked else []
    estimates = agent.estimates(None if problem.context_count else [observation])
    assert estimates == pytest.approx(np.array(expected["estimates"]), rel=1e-4)
    for action_index in expected["pending_actions"]:
        agent.update(observation, problem.action_at(action_index), 1.0)
    action_indices = []
    for step in range(20):
        action = agent.act(observation, *masks)
        agent.update(observation, action, float(step % 3 == 0))
        action_indices.append(problem.action_index(action))
    # The discounted update now bootstraps from the next observation, after the 11th action.
    compared_count = 11 if name == "ppo-discounted" else 20
    assert action_indices[:compared_count] == expected["next_actions"][:compared_count]


def test_results_from_release_0_2_open_whole(tmp_path):
    directory = shutil.copytree(RELEASE_0_2, tmp_path / "copy")
    results = load_results(directory / "leaderboard")
    expected = pd.read_csv(directory / "leaderboard" / "runs.csv")
    pd.testing.assert_frame_equal(results.runs, expected, check_dtype=False)
    assert "thompson took 50 steps" in report(directory / "training").read_text()


def test_world_seed_that_had_no_effect_does_not_change_the_training_world(tmp_path):
    def add_world_seed(header, _):
        header["training"]["recipe"]["options"].update(world_seed=3, resample_world=True)

    path = rewritten("thompson", tmp_path, add_world_seed)
    assert train(resume=path, steps=5).agent.training["steps"] == 55
