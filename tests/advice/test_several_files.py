"""Exports that arrive in pieces, overlap or come twice, as data and as an agent's history."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bandit_arena import AdsFromData, load_agent, recommend, train


@pytest.fixture(scope="module")
def week(daily):
    rng = np.random.default_rng(0)
    return daily(rng.integers(300, 600, (7, 1)) * [1, 1, 1], [0.05, 0.06, 0.08], rng)


def counts(data):
    evidence = AdsFromData(data, "ad").evidence
    return evidence.tries[0].tolist(), evidence.successes[0].tolist()


def totals_of(report):
    return tuple(report.groupby("ad")[name].sum().tolist() for name in ("impressions", "clicks"))


def day_by_day(first, histories, path, agent="thompson", **options):
    train(AdsFromData(first, "ad", **options), agent, history=histories[0], save=path)
    for history in histories[1:]:
        train(AdsFromData(first, "ad", **options), resume=path, history=history)
    return load_agent(path)


@given(st.lists(st.tuples(st.integers(0, 6), st.integers(1, 7)), min_size=1, max_size=4))
def test_overlapping_exports_count_each_day_once(week, spans):
    exports = [week.iloc[3 * start : 3 * (start + days)] for start, days in spans]
    assert counts(exports) == totals_of(pd.concat(exports).drop_duplicates())


def test_the_fuller_of_two_exports_counts(week):
    earlier = week.iloc[:12].copy()
    earlier.loc[9:, ["impressions", "clicks"]] //= 2  # It was made at noon,
    earlier.loc[6:8, "clicks"] -= 1  # and some of the day before's clicks were still to come.
    assert counts([earlier, week]) == counts([week, earlier]) == totals_of(week)


def test_two_sources_for_the_same_days_add_up(week, daily):
    other = daily(np.full((7, 3), 900), 0.05, np.random.default_rng(1))
    assert counts([week, other, other]) == totals_of(pd.concat([week, other]))
    assert "they are added" in str(recommend([week, other], factors="ad"))


def test_shards_of_a_log_add_up(week, one_by_one):
    rows = one_by_one(week).sample(frac=1, random_state=0)
    assert counts([rows.iloc[i::3] for i in range(3)]) == totals_of(week)


def test_an_undated_table_is_known_again_in_any_order_or_form(week, one_by_one):
    undated = week.drop(columns="date")
    assert counts([undated, undated[::-1], one_by_one(undated)]) == totals_of(week)
    assert "repeats" in str(recommend([undated, undated], factors="ad"))


def test_only_the_same_rows_in_the_same_order_are_a_known_start():
    first = pd.DataFrame({"ad": ["A", "B"] * 20, "clicks": np.arange(40) == 0})
    second = pd.concat([first.assign(clicks=np.arange(40) == 2), first[:2]])
    assert counts([first, second]) == ([41, 41], [3, 0])
    assert counts([first, second, pd.concat([first, second, first[1:2]])]) == ([41, 42], [3, 0])


def test_files_may_differ_in_their_designs_and_their_format(week, tmp_path):
    week.query("ad != 'C'").to_csv(tmp_path / "one.csv.gz", sep=";")
    week.query("ad == 'C'").to_parquet(tmp_path / "two.parquet")
    assert counts([tmp_path / "one.csv.gz", tmp_path / "two.parquet"]) == totals_of(week)


@pytest.mark.parametrize("form", ["sums", "rows", "undated rows"])
def test_an_agent_learns_a_growing_export_once(week, one_by_one, tmp_path, form):
    def export(days):
        report = week.iloc[: 3 * days].drop(columns=["date"] * ("undated" in form))
        return report if form == "sums" else one_by_one(report)

    agent = day_by_day(week, [export(2), export(2), export(5), export(7)], tmp_path / "a.npz")
    tries, clicks = np.array(totals_of(week))
    assert agent.estimates()[0] == pytest.approx((clicks + 1) / (tries + 2))


def test_clicks_that_come_in_a_later_history_count(daily, tmp_path):
    first = daily([[1000, 1000]], [0.02, 0.03])
    late = first.assign(date="2026-05-02", impressions=[0, 1000], clicks=[3, 30])
    agent = day_by_day(first, [first, late], tmp_path / "a.npz")
    assert agent.estimates()[0] == pytest.approx([0.023, 0.03], rel=0.1)


@pytest.mark.parametrize("order", [1, -1])
def test_days_that_are_taught_one_at_a_time_are_still_adjusted(daily, tmp_path, order):
    report = daily([[90_000, 10_000], [10_000, 90_000]], np.outer([0.1, 0.02], [1, 1.25]))
    agent = day_by_day(report, [report[:2], report[2:]][::order], tmp_path / "a.npz")
    (a, b), deviations = agent.estimates()[0], agent.uncertainties()[0]
    assert b / a == pytest.approx(1.25, abs=0.01)
    # A day's variance of the log ratio is the sum of its two reciprocal click counts.
    variance = 1 / (1 / (1 / 9000 + 1 / 1250) + 1 / (1 / 200 + 1 / 2250))
    assert variance * 0.85 < ((deviations / [a, b]) ** 2).sum() < variance * 1.5


def test_sums_of_an_amount_teach_their_mean_and_their_spread(tmp_path):
    rng = np.random.default_rng(0)
    amounts = rng.normal([3, 4], 10, (200, 100, 2))
    report = pd.DataFrame({"ad": ["A", "B"] * 200, "impressions": 100, "x": amounts.sum(1).ravel()})
    agent = day_by_day(report, [report], tmp_path / "a.npz", "gaussian-thompson", reward="x")
    assert agent.estimates()[0] == pytest.approx(amounts.mean(axis=(0, 1)))
    assert agent.uncertainties()[0] == pytest.approx([10 / 20_000**0.5] * 2, rel=0.1)


def test_a_plug_in_gets_a_steady_dated_log_row_for_row(week, one_by_one):
    class Listener:
        def __init__(self, problem, rng):
            self.rewards = []

        def act(self, observation):
            return [0]

        def update(self, observation, action, reward):
            self.rewards.append(reward)

    rows = one_by_one(week)
    assert train(AdsFromData(week, "ad"), Listener, history=rows).agent.rewards == list(rows.clicks)


def test_a_damaged_record_of_histories_is_refused(week, tmp_path):
    agent = day_by_day(week, [week], path := tmp_path / "a.npz")
    agent.training["history"]["sums"]["cells"][0] = 99
    agent.save(path)
    with pytest.raises(ValueError, match="record of its histories is damaged"):
        train(AdsFromData(week, "ad"), resume=path, history=week)
