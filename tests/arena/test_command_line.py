import io
import json
import os
import subprocess
import sys

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bandit_arena import agents, evaluate
from bandit_arena.brackets import split_options
from bandit_arena.tasks.catalog import TASKS

QUICK = ["--runs", 3, "--horizon", 100, "--jobs", 1]
# "C:" and a line break would be written exactly as a path is, and is read as one.
texts = st.text().filter(lambda text: text.isprintable() or not set(text) & set(":.~"))
literals = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e9, 1e9) | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
)


@given(st.sampled_from(["linucb", "pkg:Env-v0", "my dir (1)/a.py:A", "p.toml"]), literals)
def test_options_are_read_back_as_written(name, value):
    assert split_options(f"{name}(first={value!r}, data='x.toml')") == (
        name,
        {"first": value, "data": "x.toml"},
    )


def test_the_four_agents_of_the_readme_are_all_ranked(cli, root):
    mine = f"{root}/examples/my_agent.py:MyAgent"
    entrants = ["thompson", "contextual-thompson", "ppo", mine]
    status, output, _ = cli(
        "evaluate", "--env", "pewter-large", "ads", "--agent", *entrants, *QUICK, "--format", "csv"
    )
    board = pd.read_csv(io.StringIO(output))
    assert status == 0 and len(board) == 8 and board["rank"].notna().all()


def test_formats_carry_the_same_numbers(cli):
    arguments = ["evaluate", "--env", "ads", "--agent", "greedy", "nearest", *QUICK, "--format"]
    regret = evaluate("ads", "greedy", 3, horizon=100).leaderboard.regret.item()
    document = json.loads(cli(*arguments, "json")[1], parse_constant=pytest.fail)
    assert [row["regret"] for row in document["leaderboard"]] == [regret, None]
    for format, mark in [("text", "---"), ("markdown", "|:--"), ("latex", r"\begin{tabular}")]:
        output = cli(*arguments, format)[1]
        assert mark in output and f" {regret:.1f} " in output and "needs distances" in output


def test_the_list_names_every_task_and_agent_with_options(cli):
    status, output, _ = cli("evaluate", "--list")
    assert status == 0
    assert all(f"  {name} " in output for name in [*TASKS, *agents.BUILT_IN])
    assert "context_scale=-0.9" in output and "distance_strength=1.0" in output


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("evaluate --agent thomson", "Did you mean 'thompson'"),
        ("evaluate --env pewter-larg", "Did you mean 'pewter-large'"),
        ("evaluate --env Buffalo-v9", "package:Id"),
        ("evaluate --env nosuchpackage:Env-v0", "No module named"),
        ("evaluate --env Pendulum-v1", "must be Discrete or MultiDiscrete"),
        ("evaluate --env CartPole-v1(colour=1)", "colour"),
        ("evaluate --env ads(floor=2)", "floor must be in [0, 1]"),
        ("evaluate --env ads(floor=nan)", "floor must be a finite number"),
        ("evaluate --env ads(floor=0.1", "write name(option=value)"),
        ("evaluate --env ads(3)", "need names"),
        ("evaluate --env ads(floor=print(1))", "must be a literal"),
        ("evaluate --env missing.toml", "missing.toml: No such file"),
        ("evaluate --agent greedy(priors=1)", "Did you mean 'prior'"),
        ("evaluate --agent greedy(prior=(0,1))", "prior must be in"),
        ("evaluate --agent epsilon-greedy(epsilon=2)", "epsilon must be in [0, 1]"),
        ("evaluate --agent missing.py:Agent", "no file missing.py"),
        ("evaluate --agent agent.py", "name the class too"),
        ("evaluate --agent greedy greedy", "listed twice"),
        ("evaluate --suite standart", "Did you mean 'standard'"),
        ("evaluate --suite classic --env ads", "not both"),
        ("evaluate --runs 0", "runs must be a whole number"),
        ("evaluate --runs 1e9", "1,000,000,000, and the limit"),
        ("evaluate --horizon 1e15", "1,000,000,000,000,000, and the limit"),
        ("evaluate --seed -1", "seed must be"),
        ("evaluate --jobs 0", "jobs must be"),
        ("evaluate --delay 1.5", "delay must be a whole number"),
        ("evaluate --random-delay", "needs a delay"),
        ("evaluate --trained missing.npz", "No such file"),
        ("train --env linear --agent thompson", "thompson does not apply to linear"),
        ("train --agent random --steps -5", "steps must be"),
        ("train --agent random --save no/such/folder.npz", "no folder"),
        ("train --agent random --history missing.csv", "No such file"),
        ("report nowhere", "no results in nowhere"),
        ("recommend nothing.npz", "No such file"),
    ],
)
def test_bad_input_names_its_cause_and_leaves_nothing_behind(cli, tmp_path, arguments, cause):
    status, output, errors = cli(*arguments.split())
    assert (status, output) == (2, "")
    assert errors.startswith("error: ") and cause in errors
    assert not list(tmp_path.iterdir())


def test_training_twice_keeps_both_and_a_folder_resumes(cli, tmp_path):
    for _ in range(2):
        assert cli("train", "--env", "linear", "--agent", "random", "--steps", 20)[0] == 0
    assert sorted(path.name for path in (tmp_path / "results").iterdir()) == ["train-1", "train-2"]
    assert cli("train", "--resume", "results/train-1", "--steps", 5)[0] == 0
    assert (
        "learning off"
        in cli("evaluate", "--trained", "results/train-1/agent.npz", "--runs", 1, "--jobs", 1)[1]
    )
    assert "holds a training" in cli("evaluate", "--agent", "random", "--out", "results/train-1")[2]


def test_without_sb3_the_default_lists_it_and_asking_says_how_to_install(tmp_path):
    def without_sb3(code):
        hidden = (
            f"import sys; sys.modules['stable_baselines3'] = None; import bandit_arena.cli; {code}"
        )
        return subprocess.run(
            [sys.executable, "-c", hidden], cwd=tmp_path, capture_output=True, text=True
        )

    default = without_sb3("bandit_arena.cli.main('evaluate --runs 1 --horizon 9 --jobs 1'.split())")
    assert "ppo, a2c: not installed" in default.stdout
    asked = without_sb3("sys.exit(bandit_arena.cli.main('evaluate --agent ppo'.split()))")
    assert asked.returncode == 2 and 'pip install ".[sb3]"' in asked.stderr


@pytest.mark.parametrize(
    "path",
    [
        r"C:\data\new.csv",
        r"C:\Users\ann\table.csv",
        r"\\server\share\x",
        r"runs\a.csv",
        "D:\\new\\",
    ],
)
def test_a_windows_path_is_read_as_typed_and_as_repr_writes_it(path):
    for written in (f"'{path}'", f'"{path}"', repr(path)):
        assert split_options(f"ads(data={written}, sep='\\t')")[1] == {"data": path, "sep": "\t"}


def test_redirected_output_is_utf_8_in_any_locale(tmp_path):
    words = "-m bandit_arena evaluate --env ads --agent random --format markdown"
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    output = subprocess.check_output(
        [sys.executable, *words.split(), *map(str, QUICK)], env=environment
    )
    assert " ± " in output.decode() and "µs" in output.decode()
