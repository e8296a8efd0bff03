"""A log is read as users hold it, and refused where its propensities cannot be right."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bandit_arena
from bandit_arena import Log

CLEAN = """\
    device,ad,click,p
    phone,Gift,1,0.5
    phone,Plain,0,0.5
    desk,Gift,0,0.25
    desk,Plain,1,0.75
"""
NAMES = {"action": "ad", "reward": "click", "propensity": "p", "context": "device"}


def rows_of(log):
    return log.table.to_numpy().tolist()


def test_a_row_keeps_its_context_action_reward_and_propensity(write):
    log = Log(write("log.csv", CLEAN), **NAMES)
    assert rows_of(log)[2:] == [["desk", "Gift", 0, 0.25], ["desk", "Plain", 1, 0.75]]
    assert (log.problem.context_count, log.problem.reward_range) == (2, (0, 1))


def test_a_spreadsheets_export_reads_like_a_clean_file(write):
    messy = """\
        Report for May

        Device;AD;Click;P
        phone;Gift;yes;0,5
        ;;;
        phone;Plain;no;0,5
        desk;Gift ;no;0,25
        desk;Plain;yes;0,75
    """
    clean = Log(write("clean.csv", CLEAN), **NAMES)
    assert rows_of(Log(write("messy.csv", messy), **NAMES)) == rows_of(clean)


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("0", "no chance"),
        ("-0.1", "no chance"),
        ("1.5", "above 1"),
        ("25", "percent"),
        ("25%", "percent"),
        ("", "missing"),
        ("often", "often"),
    ],
)
def test_a_bad_propensity_is_refused_with_its_row(write, value, cause):
    with pytest.raises(ValueError, match=f"row 4.*{cause}"):
        Log(write("log.csv", CLEAN.replace("0.25", value)), **NAMES)


def test_percentages_below_one_are_given_away_by_the_number_of_actions():
    shown = np.random.default_rng(0).integers(200, size=5000)
    table = pd.DataFrame({"ad": shown, "click": 0, "p": 0.5})
    with pytest.raises(ValueError, match="percent"):
        Log(table, "ad", "click", "p")
    assert len(Log(table.assign(p=0.005), "ad", "click", "p")) == 5000


def test_propensities_are_never_guessed(write):
    with pytest.raises(ValueError, match=r"propensity must name.*uniform"):
        Log(write("log.csv", CLEAN), "ad", "click")


def test_a_log_may_be_declared_uniform_unless_it_plainly_is_not():
    even = pd.DataFrame({"ad": list("abcd") * 100, "click": 0})
    assert set(Log(even, "ad", propensity="uniform").propensities) == {0.25}
    with pytest.raises(ValueError, match="not uniform: 'a' was shown 300 times"):
        Log(even.assign(ad=list("aaab") * 100), "ad", propensity="uniform")


def test_a_uniform_log_is_uniform_over_what_was_on_offer():
    table = pd.DataFrame({"ad": list("abc"), "offer": ["a|b", "a|b|c", "c"], "click": 0})
    log = Log(table, "ad", propensity="uniform", available="offer")
    assert log.propensities == pytest.approx([1 / 2, 1 / 3, 1])
    with pytest.raises(ValueError, match="does not list the row's own action"):
        Log(table.assign(ad=list("cbc")), "ad", propensity="uniform", available="offer")


def test_names_and_few_whole_numbers_are_contexts_and_measurements_are_features():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"os": ["a", "b"] * 150, "slot": [1, 2, 3] * 100, "age": rng.random(300)})
    table = table.assign(ad=rng.integers(2, size=300), click=0, p=0.5)
    assert Log(table, "ad", "click", "p", ["os", "slot"]).problem.context_count == 6
    assert Log(table, "ad", "click", "p", ["slot"], features=True).problem.feature_count == 1
    mixed = Log(table, "ad", "click", "p", ["os", "age"])
    assert mixed.problem.context_count == 0
    assert mixed.table.age.to_numpy() == pytest.approx(table.age.to_numpy())


def test_several_columns_of_actions_are_a_designs_factors():
    table = pd.DataFrame({"colour": list("rgbr"), "size": list("SSLL"), "click": 1, "p": 0.1})
    problem = Log(table, ["colour", "size"], "click", "p").problem
    assert problem.action_space.nvec.tolist() == [3, 2] and list(problem.factors) == [*table][:2]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"action": ()}, "action must name"),
        ({"contexts": "device"}, "context"),
        ({"categorical": "ad"}, "categorical"),
        ({"actions": ["Gift"]}, "Plain"),
        ({"reward_range": (0, 0.5)}, "row 2.*outside"),
        ({"propensity": "chance"}, "chance"),
    ],
)
def test_a_mistaken_option_is_named(write, options, cause):
    with pytest.raises(ValueError, match=cause):
        Log(write("log.csv", CLEAN), **NAMES | options)


def test_a_problem_file_and_flags_describe_the_same_log(write, cli):
    write("log.csv", CLEAN)
    lines = [f'{name} = "{value}"' for name, value in NAMES.items()]
    write("log.toml", "\n".join(['env = "log"', 'data = "log.csv"', *lines]))
    flags = [word for name, value in NAMES.items() for word in (f"--{name}", value)]
    outputs = [
        cli("value", *source, "--policy", "uniform")[1].split("\n", 1)[1]
        for source in (["log.toml"], ["log.csv", *flags])
    ]
    assert outputs[0] == outputs[1] and "0.416667" in outputs[0]  # (1 + 2/3) / 4


def test_the_command_refuses_a_bad_log_without_a_traceback(write, cli):
    write("log.csv", CLEAN.replace("0.25", "0"))
    status, _, errors = cli("evaluate", "log.csv", "--action", "ad", "--propensity", "p")
    assert status == 2 and "row 4" in errors and "Traceback" not in errors


@given(
    st.lists(
        st.tuples(st.sampled_from("xy"), st.sampled_from("abc"), st.booleans(), st.floats(0.02, 1)),
        min_size=1,
    )
)
def test_any_table_is_kept_row_for_row(rows):
    assert rows_of(Log(pd.DataFrame(rows, columns=["device", "ad", "click", "p"]), **NAMES)) == [
        list(row) for row in rows
    ]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize(
    "task", ["ads(availability=0.7)", "pewter", "linear(features=2, per_action=True)"]
)
def test_a_saved_run_reads_back_as_it_was(tmp_path, task, suffix):
    log = bandit_arena.log_run(task, "epsilon-greedy", floor=0.5, horizon=200)
    log.save(tmp_path / f"log.{suffix}")
    again = Log(tmp_path / f"log.{suffix}", **log.options)
    tables = [each.table for each in (again, log)]
    for table, offer in itertools.product(tables, log.options.get("available", ())):
        table[offer] = table[offer].str.split("|").map(set)
    pd.testing.assert_frame_equal(*tables, check_dtype=False, atol=1e-6)
    with pytest.raises(ValueError, match="exists"):
        log.save(tmp_path / f"log.{suffix}")


def test_a_long_file_of_measurements_is_read_to_the_last_digit(tmp_path, monkeypatch):
    monkeypatch.setattr("bandit_arena.core.tables.reading._CELLS_AT_ONCE", 100_000)
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"a": rng.integers(3, size=60_000), "r": rng.normal(size=60_000), "p": 0.3}
    )
    table.loc[40_000, "r"] = np.nan
    table.to_csv(tmp_path / "log.csv", index=False)
    log = Log(tmp_path / "log.csv", "a", "r", "p")
    assert log.table.reward.tolist() == table.r.dropna().tolist() and "row 40002" in log.notes[0]
