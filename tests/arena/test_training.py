"""Training, saving, resuming, histories, and scoring what was saved."""

import json
import pickle

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

from bandit_arena import evaluate_trained, load_agent, make_agent, train


def rewrite_header(path, change):
    arrays = dict(np.load(path))
    header = json.loads(arrays["header"].tobytes())
    change(header)
    np.savez(path, **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})


@pytest.mark.parametrize("task", ["ads(drift='abrupt')", "pewter"])
def test_resuming_equals_training_straight_through(task, tmp_path):
    straight = train(task, "contextual-thompson", steps=2000, seed=4).agent
    train(task, "contextual-thompson", steps=1200, seed=4, save=tmp_path / "agent.npz")
    train(resume=tmp_path / "agent.npz", steps=800)
    resumed = load_agent(tmp_path / "agent.npz")
    assert np.array_equal(resumed.estimates(), straight.estimates())
    assert np.array_equal(resumed.weights, straight.weights)


def test_it_prints_what_was_learned_by_name():
    assert "segment 0  red / large / normal" in str(train("ads-tutorial", "thompson", steps=20_000))
    task = gym.make(
        "PewterRegions-v0",
        probabilities={"Cove": {"Eel": 0.8, "Owl": 0.1}, "Wood": {"Eel": 0.3, "Owl": 0.6}},
    )
    by_region, by_target = (rows for _, _, rows in train(task, "thompson").lessons())
    assert [row[:2] for row in by_region] == [["Cove", "Eel"], ["Wood", "Owl"]]
    assert [row[:2] for row in by_target] == [["Eel", "Cove"], ["Owl", "Wood"]]


def test_a_space_too_large_to_tabulate_trains_with_a_factored_agent():
    acceptance = np.tile([0.7, 0.7, 1.0, 0.7, 0.7], (1, 10, 1))
    training = train(gym.make("AdDesign-v0", preferences=acceptance), "factored-thompson", 20_000)
    assert str(training).count("level 2") >= 8 and training.results.leaderboard.score.item() > 0.5


def test_a_saved_agent_is_scored_in_its_own_world_with_learning_off(tmp_path):
    training = train(
        "bernoulli(arms=50)", "thompson", steps=60, seed=3, save=tmp_path / "agent.npz"
    )
    means = np.array(training.record["means"][0])
    results = evaluate_trained(tmp_path / "agent.npz", runs=3)
    expected = 1000 * (means.max() - means[training.agent.estimates().argmax()])
    assert results.runs.regret.tolist() == pytest.approx([expected] * 3) and expected > 0
    assert "learning off" in results.table()


def test_custom_factors_are_restored_and_a_mismatch_is_refused(tmp_path):
    path, task = tmp_path / "agent.npz", "ads(factors={'tone': ['warm', 'dry'], 'price': [1, 2]})"
    train(task, "thompson", steps=10, save=path)
    assert load_agent(path).problem.factors == {"tone": ("warm", "dry"), "price": ("1", "2")}
    with pytest.raises(ValueError, match="another problem"):
        train("ads", resume=path)
    with pytest.raises(ValueError, match="another world"):
        evaluate_trained(path, task.replace("})", "}, floor=0.5)"))


def test_saving_never_destroys_another_file(write, tmp_path):
    with pytest.raises(ValueError, match="not a saved agent"):
        train("ads", "random", save=write("notes.txt", "precious"), overwrite=True)
    train("ads", "random", steps=5, save=tmp_path / "agent.npz")
    with pytest.raises(ValueError, match="--overwrite"):
        train("ads", "random", steps=6, save=tmp_path / "agent.npz")
    assert load_agent(tmp_path / "agent.npz").training["steps"] == 5


def test_bad_files_get_clear_errors(tmp_path):
    path = tmp_path / "agent.npz"
    make_agent("thompson", "ads").save(path)
    whole = path.read_bytes()
    for content in (
        whole[:-40],
        whole[:200] + b"\xff" * 50 + whole[250:],
        b"",
        b"text",
        pickle.dumps(1),
    ):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not a saved Bandit Arena agent"):
            load_agent(path)
    path.write_bytes(whole)
    rewrite_header(path, lambda header: header.update(version=99))
    with pytest.raises(ValueError, match=r"version 99.*upgrade"):
        load_agent(path)


def test_inconsistent_indices_never_reach_compiled_code(tmp_path):
    agent, path = make_agent("exp3", "pewter"), tmp_path / "agent.npz"
    agent.act(0)
    agent.policy.decisions.oldest[1, 1] = 10**9
    agent.save(path)
    with pytest.raises(ValueError, match="damaged"):
        load_agent(path)


def test_a_saved_file_cannot_make_us_import_code(write, tmp_path):
    trap, path = (
        write("trap.py", f"open({str(tmp_path / 'sprung')!r}, 'w')"),
        tmp_path / "agent.npz",
    )
    train("ads", "random", steps=5, save=path)
    for name in (f"{trap}:Env", f"{trap}:Env(x='.toml')", f"{trap}:Env(x=1).toml"):
        rewrite_header(
            path, lambda header, name=name: header["training"]["recipe"].update(name=name)
        )
        with pytest.raises((ValueError, OSError)):
            evaluate_trained(path)
    assert not (tmp_path / "sprung").exists()


def test_rows_and_their_counts_teach_the_same():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {"Region": rng.integers(4, size=100_000), "Found": rng.random(100_000) < 0.3}
    )
    rows["target"] = rng.choice(["bulbasaur", "Pikachu "], 100_000)  # Charmander never occurs.
    counts = rows.groupby(["Region", "target"], as_index=False).Found.agg(n="size", hits="sum")
    from_rows = train("pewter", "thompson", history=rows).agent.estimates()
    named = {"count": "n", "reward": "hits"}
    assert np.array_equal(
        train("pewter", "thompson", history=counts, columns=named).agent.estimates(), from_rows
    )
    assert from_rows[:, [2, 0]].ravel() == pytest.approx(
        ((counts.hits + 1) / (counts.n + 2)).tolist()
    )
    assert (from_rows[:, 1] == 0.5).all()


def test_the_order_of_a_history_matters_only_to_an_agent_that_forgets():
    rows = pd.DataFrame({"arm": 0, "reward": [0] * 2000 + [1] * 2000})
    steady = train("bernoulli", "logistic-thompson", history=rows).agent
    assert steady.estimates()[0, 0] == pytest.approx(0.5, abs=0.01)
    assert train("bernoulli", "discounted-thompson", history=rows).agent.estimates()[0, 0] > 0.95


def test_a_history_takes_its_column_names_from_the_problem_file(root, cli):
    problem, history = (
        root / "examples" / "sums.toml",
        root / "examples" / "data" / "impressions.csv",
    )
    status, output, _ = cli(
        "train", "--env", problem, "--agent", "thompson", "--history", history, "--save", "a.npz"
    )
    rows = pd.read_csv(history).query(
        "device == 'desktop' and button == 'blue' and size == 'large' and style == 'bold'"
    )
    assert status == 0 and "Learned 1,200 outcomes" in output
    assert load_agent("a.npz").estimates()[0, 0] == pytest.approx(
        (rows.clicked.sum() + 1) / (len(rows) + 2)
    )


def test_a_history_may_name_whole_designs():
    rows = pd.DataFrame({"shown": ["red / large / bold"], "clicked": ["yes"]})
    agent = train("ads-tutorial", "greedy", history=rows, columns={"action": "shown"}).agent
    assert agent.best_action(0).tolist() == [0, 1, 0]


def test_an_unknown_name_in_a_history_is_located(write):
    history = write("past.csv", "region,target,reward\n0,Pikachu,1\n\n1,Pikachoo,0\n")
    with pytest.raises(
        ValueError, match=r"past.csv, row 4, column 'target'.*Did you mean 'Pikachu'"
    ):
        train("pewter", "thompson", history=history)
