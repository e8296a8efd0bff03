"""The commands on an export, with no problem file."""

import io

import numpy as np
import pandas as pd
import pytest

from bandit_arena import AdsFromData, load_agent, plots, recommend

FLAGS = ("--factors", "Ad", "--segment", "Device", "Land")


@pytest.fixture
def report(daily, tmp_path):
    one = daily(np.full((3, 2), 2000), [0.02, 0.05], np.random.default_rng(0))
    report = pd.concat([one.assign(Device="phone", Land=land) for land in ("DE", "FR")])
    report["ad"] = report.ad.replace("B", "<i>007</i>")
    report.to_csv(tmp_path / "report.csv", index=False)
    return report


def test_every_format_gives_the_same_advice(report, cli, tmp_path):
    report.to_csv(tmp_path / "report.CSV.gz", index=False)
    report.to_csv(tmp_path / "report.dat", index=False, sep=" ")
    typed = report.assign(date=pd.to_datetime(report.date))
    typed.set_index("ad").to_parquet(tmp_path / "report.parquet")
    typed.to_excel(tmp_path / "report.xlsx", index=False, startrow=2, startcol=1)
    expected = cli("recommend", "report.csv", *FLAGS)
    assert "phone / FR: <i>007</i> is best" in expected[1]
    for suffix in ("CSV.gz", "dat", "parquet", "xlsx"):
        assert cli("recommend", f"report.{suffix}", *FLAGS) == expected


def test_an_error_in_a_workbook_names_the_row_as_it_is_shown(report, tmp_path):
    report.astype({"clicks": object}).assign(clicks=["many", *report.clicks[1:]]).to_excel(
        tmp_path / "report.xlsx", index=False, startrow=2
    )
    with pytest.raises(ValueError, match="row 4, column 'clicks'"):
        AdsFromData(tmp_path / "report.xlsx", "ad")


@pytest.mark.parametrize("suffix", ["csv.gz", "xlsx", "xls", "parquet"])
def test_a_file_that_is_not_what_it_says_is_refused(write, cli, suffix):
    status, _, errors = cli("recommend", write(f"a.{suffix}", "ad,clicks\nA,1"), "--factors", "ad")
    assert status == 2 and errors.startswith(f"error: a.{suffix} is ")


@pytest.mark.parametrize(
    ("rows", "names"),
    [
        ("Shell,900,9\nTotal,1000,30\nBP,100,2", ["BP", "Shell", "Total"]),
        ("Shell,1000,9\nTotal,1000,30", ["Shell", "Total"]),
        ("A,900,9\nB,900,9\nTotal: 50% off,800,30", ["A", "B", "Total: 50% off"]),
        ("A,900,9\nB,900,9\nAll,1800,30", ["A", "All", "B"]),
    ],
)
def test_an_ad_may_be_called_total(write, rows, names):
    env = AdsFromData(write("a.csv", f"ad,impressions,clicks\n{rows}"), "ad")
    assert list(env.problem.action_names) == names


def test_each_days_total_is_left_out(report):
    totals = report.groupby("date", as_index=False)[["impressions", "clicks"]].sum()
    with_totals = pd.concat([report, totals.assign(ad="Total")]).sort_values("date")
    assert AdsFromData(with_totals, "ad").evidence.tries.tolist() == [[12_000, 12_000]]


def test_amounts_may_have_a_currency_and_be_blank_without_a_sale(write):
    rows = ['A,"$1,200.50"', "B,$3", *["A,", "B,"] * 4]
    env = AdsFromData(write("a.csv", "\n".join(["ad,spent", *rows])), "ad", reward="spent")
    assert (env.evidence.tries.tolist(), env.evidence.successes.tolist()) == (
        [[5, 5]],
        [[1200.5, 3]],
    )


def test_flags_and_options_are_the_same(report, cli):
    words = ("--control", "A", "--min-share", 0.2, "--exclude", "Land=DE", "--no-time")
    _, output, _ = cli("recommend", "report.csv", "--factors", "Ad", *words, "--format", "csv")
    options = {"control": "A", "min_share": 0.2, "exclude": {"Land": "DE"}, "time": False}
    expected = recommend(report, factors="Ad", **options).table
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(output)), expected, check_dtype=False)
    assert expected.tries.tolist() == [6000, 6000] and expected.share[1] == 0.2


def test_the_report_is_one_file_in_which_names_stay_text(report, cli, tmp_path):
    for _ in range(2):
        assert cli("recommend", "report.csv", *FLAGS, "--out", "advice.html")[0] == 0
    page = (tmp_path / "advice.html").read_text()
    assert page.count("<svg") == 2 and "&lt;i&gt;007" in page and "<i>" not in page
    (tmp_path / "mine.html").write_text("precious")
    assert cli("recommend", "report.csv", *FLAGS, "--out", "mine.html")[0] == 2


def test_the_picture_shows_each_interval(report):
    advice = recommend(report, factors="ad")
    lines = plots.advice(advice).collections[0].get_segments()
    assert np.array(lines)[..., 0] == pytest.approx(advice.table[["low", "high"]].to_numpy())


def test_evaluate_and_train_take_the_same_flags(report, cli, tmp_path):
    small = ("--agent", "thompson", "--runs", 2, "--jobs", 1, "--horizon", 100)
    status, output, _ = cli("evaluate", "--env", "report.csv", *FLAGS, *small)
    assert status == 0 and "report.csv: 100 decisions" in output and "simulated" in output

    history = ("train", "--history", "report.csv", *FLAGS)
    assert "Learned 24,000" in cli(*history, "--agent", "thompson", "--save", "a.npz")[1]
    pd.concat([report, report.assign(date="2026-06-01")]).to_csv(tmp_path / "report.csv")
    assert "Learned 24,000" in cli(*history, "--resume", "a.npz")[1]
    assert "Learned 0" in cli("train", "--resume", "a.npz", "--history", "report.csv")[1]
    assert load_agent("a.npz").tries(0).tolist() == [12_000, 12_000]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("recommend", "report.csv"), "factors must name"),
        (("evaluate", "--env", "ads", "--minimize"), "--minimize: that describes a table"),
        (("train", "report.csv", "--env", "ads", *FLAGS), "one task"),
        (("recommend", "agent.npz", "--adjust", "position"), "adjust: only tables"),
        (("recommend", "report.csv", *FLAGS, "--out", "a.xlsx"), ".csv or .html"),
    ],
)
def test_a_flag_is_never_ignored(report, cli, words, cause):
    status, _, errors = cli(*words)
    assert status == 2 and cause in errors
