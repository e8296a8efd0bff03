"""Files, made up after real exports and reports, on which advice easily goes wrong."""

from pathlib import Path

import gymnasium as gym
import pytest

from bandit_arena import AdsFromData, evaluate, recommend, train

CASES = Path(__file__).parent / "cases"
THREE = ["f0", "f1", "f2"]


def advice_on(name, factors, **options):
    advice = recommend(CASES / f"{name}.csv", factors=factors, **options)
    return advice, advice.table.set_index("action")


def test_the_design_that_won_on_both_days_leads():
    advice, table = advice_on("simpson", "variant", control="old")
    assert table.index[0] == "new" and "Adjusted for 'date'" in str(advice)
    assert table.lift_low["new"] < 0.2 < table.lift_high["new"]  # 20% on one day, 50% on the other.
    assert table.successes.tolist() == [390, 920]
    assert advice_on("simpson", "variant", time=False)[0].winners == {"everyone": "old"}


@pytest.mark.parametrize("agent", ["thompson", "structured", "linucb"])
def test_so_it_does_for_an_agent_that_learns_those_days(agent):
    path = CASES / "simpson.csv"
    learned = train(AdsFromData(path, "variant"), agent, history=path).agent
    new, old = learned.estimates()[0]
    assert new > old and recommend(learned).winners["everyone"] != "old"


def test_totals_are_left_out_and_reported():
    advice, table = advice_on("total_rows", "Device")
    assert table.estimate.to_dict() == pytest.approx(
        {"Mobile phones": 0.06, "Computers": 0.03}, rel=0.01
    )
    assert "left out 3 rows of totals (8, 9, 10)" in str(advice)
    assert advice_on("total_rows", "Keyword", segment="Device")[1].tries.sum() == 35_000


def test_a_blank_in_a_table_of_sums_is_zero():
    advice, table = advice_on("blank_means_zero", "Ad name")
    assert (table.successes["B"], table.tries["B"]) == (4, 3000)
    assert advice.winners == {"everyone": "A"} and "2 blank cells" in str(advice)


def test_late_clicks_count():
    _, table = advice_on("late_clicks", "ad")
    assert (table.successes["A"], table.tries["A"]) == (23, 1000)


def test_small_rates_print_with_the_digits_that_tell_them_apart():
    printed = str(advice_on("rare_rates", "ad")[0])
    assert all(rate in printed for rate in ("0.0144%", "0.0105%", "0.0055%"))


def test_segment_columns_are_crossed():
    advice, _ = advice_on("two_segments", "variant", segment=["device", "country"])
    successes = advice.table.set_index(["context", "action"]).successes
    assert successes.unstack().to_dict("index") == {
        "desk / DE": {"A": 7, "B": 3},
        "phone / FR": {"A": 5, "B": 9},
    }


def test_a_design_that_was_never_shown_has_no_veto():
    advice, table = advice_on("paused_variant", "variant")
    assert advice.winners == {"everyone": "new"}
    assert table.share["paused"] == pytest.approx(0.1)
    assert "10.0% of the traffic goes to 1 that was never shown" in str(advice)
    assert advice_on("paused_variant", "variant", shown_only=True)[1].share["new"] == 1


def test_a_standout_keeps_its_own_rate():
    best = advice_on("one_standout", THREE)[1].iloc[0]
    assert best.successes == 225 and best.low < 0.045 < best.high


def test_equal_designs_promise_no_gain():
    env = AdsFromData(CASES / "all_equal.csv", THREE, segment="segment")
    results = evaluate(env, "random", runs=30)
    assert results.leaderboard.regret[0] < 0.01 * 0.03 * 10_000  # Not even an oracle gains 1%.
    assert "simulated" in results.table() and "shows no differences" in results.table()
    assert "simulated" not in str(recommend(env))


def test_a_table_with_spaces_between_its_columns():
    env = gym.make("ClassificationBandit-v1", data=CASES / "spaces.txt", label=-1)
    assert (env.observation_space.shape, env.action_space.n) == ((3,), 2)
    assert env.unwrapped.problem.horizon == 5


def test_the_letters_say_how_much_traffic_goes_to_what_never_existed(real_data):
    options = {"factors": ["match_ratio", "match_cap", "ask"], "clicks": "gave"}
    advice = recommend(real_data / "letters" / "letters.csv", **options)
    assert f"{advice.table.share[advice.table.extrapolated].sum():.1%} of the" in str(advice)
