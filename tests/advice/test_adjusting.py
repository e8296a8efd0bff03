"""Time and placement are not a design's merit."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bandit_arena import AdsFromData, recommend

SPLITS, RATES = [[9000, 1000], [1000, 9000]], np.outer([0.1, 0.02], [1, 1.25])


def ratio_of_b_to_a(data, **options):
    a, b = AdsFromData(data, "ad", **options).evidence.adjusted.means[0]
    return b / a


def poisson_regression(report):
    """Each ad's log rate against the first's, and their covariance, from a plain design matrix."""
    design = np.hstack(
        [pd.get_dummies(report.ad, dtype=float).iloc[:, 1:], pd.get_dummies(report.date)]
    )
    weights = np.linalg.lstsq(design, np.log(report.clicks / report.impressions))[0]
    for _ in range(20):
        expected = report.impressions.to_numpy() * np.exp(design @ weights)
        covariance = np.linalg.inv(design.T * expected @ design)
        weights += covariance @ design.T @ (report.clicks - expected)
    others = report.ad.nunique() - 1
    return weights[:others], covariance[:others, :others]


@given(st.integers(0, 1000))
def test_rates_and_their_doubt_are_a_poisson_regressions(daily, seed):
    rng = np.random.default_rng(seed)
    impressions = rng.integers(20_000, 200_000, (3, 4)) * (np.eye(3, 4, 1) == 0)
    report = daily(impressions, np.outer(rng.uniform(0.01, 0.05, 3), [1.5, 1, 0.9, 0.8]), rng)
    fair = AdsFromData(report, "ad").evidence.adjusted
    gaps, covariance = poisson_regression(report)
    assert np.log(fair.means[0, 1:] / fair.means[0, 0]) == pytest.approx(gaps, abs=1e-3)
    doubts = 1 / (fair.tries * fair.means)[0]
    assert (doubts[0] + doubts[1:] > 0.995 * covariance.diagonal()).all()
    assert doubts[0] + doubts[1:] == pytest.approx(covariance.diagonal(), rel=0.25)


def test_a_steady_split_loses_nothing(daily):
    report = daily([3000, 1000], np.outer([0.1, 0.02, 0.05], [1, 1.2]), np.random.default_rng(0))
    evidence = AdsFromData(report, "ad").evidence
    assert evidence.adjusted.tries == pytest.approx(evidence.tries)
    assert evidence.adjusted.means == pytest.approx(evidence.successes / evidence.tries)


@pytest.mark.parametrize(
    ("header", "spelled"),
    [
        ("Day", lambda times: times.dt.day),
        ("day", lambda times: times.dt.day_name()),
        ("report_date", lambda times: times.dt.strftime("%Y%m%d")),
        ("Datum", lambda times: times.dt.strftime("%d.%m.%Y")),
        ("Reporting starts", lambda times: times.dt.strftime("%a, %b %d, %Y")),
        ("when", lambda times: times.dt.strftime("%m/%d/%Y %I:%M %p")),
        ("created_at", lambda times: times.dt.strftime("%Y-%m-%dT%H:%M:%S.%f+02:00")),
        ("shown", lambda times: times.dt.tz_localize("Asia/Kolkata")),
        ("ts", lambda times: times.astype("datetime64[s]").astype(int)),
        ("event time", lambda times: times.astype("datetime64[ms]").astype(int)),
    ],
)
def test_times_are_found_however_they_are_written(daily, one_by_one, tmp_path, header, spelled):
    rows = one_by_one(daily(np.divide(SPLITS, 2).astype(int), [[0.1, 0.12], [0.02, 0.024]]))
    seconds = pd.to_timedelta(np.random.default_rng(0).integers(7200, size=len(rows)), "s")
    rows[header] = spelled(pd.to_datetime(rows.pop("date")) + seconds)
    rows.to_csv(tmp_path / "log.csv", index=False)
    for data in (rows, tmp_path / "log.csv"):
        assert ratio_of_b_to_a(data) == pytest.approx(1.2, abs=0.02)


def test_a_split_that_changes_within_a_day_is_adjusted_by_the_hour(daily):
    report = daily(SPLITS, RATES)
    report["date"] = np.repeat(["2026-05-01 09:10", "2026-05-01 21:45"], 2)
    assert ratio_of_b_to_a(report) == pytest.approx(1.25, abs=0.01)


def test_dates_of_other_events_are_not_adjusted_for(daily):
    report = daily([[5000, 5000]] * 2, [0.02, 0.04]).drop(columns="date")
    report["Date created"] = ["2026-01-05", "2026-02-07"] * 2
    report["last click"] = ["2026-05-01", "2026-05-02", "2026-05-03", "2026-05-04"]
    advice = recommend(report, factors="ad")
    assert advice.winners == {"everyone": "B"} and "Adjusted" not in str(advice)


def test_other_columns_are_adjusted_for_beside_the_date(daily):
    by_position = daily(SPLITS, RATES).assign(position=[1, 1, 2, 2])
    report = pd.concat([by_position.assign(date="Mon"), daily([[100, 9000]], [0.4, 0.5])])
    report["position"] = report.position.fillna(1)
    assert ratio_of_b_to_a(report) < 0.7
    assert ratio_of_b_to_a(report, adjust=["position"]) == pytest.approx(1.25, abs=0.01)


def test_each_segment_has_its_own_days(daily):
    report = pd.concat(
        [daily(SPLITS, RATES).assign(who="x"), daily(SPLITS, RATES[::-1]).assign(who="y")]
    )
    means = AdsFromData(report, "ad", segment="who").evidence.adjusted.means
    assert means[:, 1] / means[:, 0] == pytest.approx([1.25, 1.25], abs=0.01)


def test_designs_that_never_ran_together_are_not_told_apart(daily):
    impressions = np.kron(np.eye(2, dtype=int), np.full((7, 1), 50_000))
    advice = recommend(daily(impressions, [0.05, 0.02]), factors="ad")
    assert advice.winners == {"everyone": None} and "says little about A, B" in str(advice)
    assert advice.table.share.min() > 0.2


def test_but_they_are_through_one_that_ran_with_both(daily):
    impressions = np.array([[1, 1, 0], [1, 0, 1]]) * 50_000
    advice = recommend(daily(impressions, np.outer([0.1, 0.01], [1, 1, 1.5])), factors="ad")
    assert advice.winners == {"everyone": "C"}


def test_gaps_that_swing_from_day_to_day_widen_the_doubt(daily):
    swings = np.tile([[0.03, 0.02], [0.02, 0.028]], (5, 1))
    assert recommend(daily(500_000, swings), factors="ad").winners == {"everyone": None}
    steady = np.tile(swings.mean(axis=0), (10, 1))
    assert recommend(daily(500_000, steady), factors="ad").winners == {"everyone": "A"}


def test_amounts_are_adjusted_too_and_may_be_negative(daily):
    report = daily(SPLITS * 3, np.tile(RATES, (3, 1)))
    revenue = report.assign(x=7 * report.clicks)
    assert ratio_of_b_to_a(revenue, reward="x") == pytest.approx(1.25, abs=0.001)
    profit = report.impressions * (np.tile([3, 3.5, -4, -3.5], 3) + np.arange(12) % 3 / 100)
    a, b = AdsFromData(report.assign(x=profit), "ad", reward="x").evidence.adjusted.means[0]
    assert b - a == pytest.approx(0.5, abs=0.1)
