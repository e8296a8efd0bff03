"""Problems from users' data, and recommendations."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bandit_arena import AdsFromData, RegionsFromData, evaluate, make_agent, make_env, recommend

CLEAN = "colour,size,impressions,clicks\nred,big,1200,30\nred,small,800,12\nblue,big,2500,41\n"
PLACES = pd.DataFrame({"name": ["A", "B", "C"], "lat": [50.0, 50.1, 50.9], "lon": [4.0, 4.1, 4.9]})
RECORDS = pd.DataFrame({"region": list("AAAABB"), "target": list("BBACCC")})


def ads(data, **options):
    return AdsFromData(data, **{"factors": ["colour", "size"]} | options)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t").replace("\n", "\r\n"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", ",\n"),
        "\ufeff" + CLEAN,
        "Campaign report, March\n,,,\n\n" + CLEAN,
        CLEAN.replace("\n", "\n\n,,,\n"),
        CLEAN.replace("colour,size", " COLOUR ,Size"),
        CLEAN.replace("red,small", '"Red ",small'),
        CLEAN.replace("red,small", "\uff52\uff45\uff44.,small"),
        CLEAN.replace("1200", '"1,200"').replace("2500", '"2,500"'),
        CLEAN.replace(",", ";").replace("1200", "1.200").replace("2500", "2.500"),
        CLEAN.replace(",", ";").replace("1200", "1 200,00").replace("30", "30,0"),
        CLEAN.replace("1200,30", "1000,20\nred,big,200,10"),
        CLEAN.replace(",", " "),
        "A title\n" + CLEAN.replace(",", "   ").replace("\n", " \n"),
        CLEAN.replace("impressions,clicks", "Impr.,Link clicks"),
        CLEAN + "red,big,0,\nred,big, --, --\nred,big,,\n",
        CLEAN.replace("1200,30", "1200,27\nred,big,0,3"),
        CLEAN + "Total,all,4500,83\n",
        CLEAN + "Grand total,,9000,99\n",
        CLEAN + "Total: Account, --,9000,99\nTotal: Display,big,0,0\n",
        CLEAN + "Total: Account,,9000,99\nTotal: Display,big,50,1\nMade on Monday\n",
        CLEAN.replace("1200,30", '"1,000",20\nred,big,200,10'),
        CLEAN.replace("red,big", ",,4500,83\nred,big"),
        CLEAN.replace("blue", "red,All,2000,42\nblue"),
        CLEAN.replace("blue", "red Total,,2000,42\nblue"),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(write, text):
    env = ads(write("ads.csv", text))
    assert [name.lower() for name in env.problem.action_names] == [
        "blue / big",
        "blue / small",
        "red / big",
        "red / small",
    ]
    assert env.evidence.tries.tolist() == [[2500, 0, 1200, 800]]
    assert env.evidence.successes.tolist() == [[41, 0, 30, 12]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("800,12", "8,12"), "row 3, column 'clicks': '12' is more than"),
        ("Title\n\n" + CLEAN.replace("41", "4l"), "row 6, column 'clicks': '4l' is not a number"),
        (CLEAN.replace("41", "4.1"), "row 4, column 'clicks'.*whole number"),
        (CLEAN.replace("41", "-1"), "row 4, column 'clicks'.*whole number"),
        (CLEAN.replace("800", ""), "row 3, column 'impressions': the count is missing"),
        (CLEAN + "red,big,,90\n", "row 5, column 'impressions': the count is missing"),
        (CLEAN.replace("red,small", ",small"), "row 3, column 'colour': it is blank"),
        (CLEAN.replace("1200", "1,200"), "row 2: it has more cells"),
        (CLEAN.replace("2500", "2,500,000"), "row 4: it has more cells"),
        (CLEAN.replace(",", ";").replace("800", "1.000"), "row 3.*decimal mark or a thousands"),
        (CLEAN.replace("blue", '"blue'), "row 4: a quote"),
        (CLEAN.replace("colour", "color"), "unknown column 'colour'. Did you mean 'color'"),
        (CLEAN.replace("impressions", "shown"), "row 2.*For sums, name the column"),
        (CLEAN.replace("impressions", "size"), "more than one column named 'size'"),
        (CLEAN.splitlines()[0], "no rows of data"),
        ("", "is empty"),
    ],
)
def test_a_bad_file_is_refused_with_its_place(write, text, cause):
    with pytest.raises(ValueError, match=f"ads.csv.*{cause}"):
        ads(write("ads.csv", text))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named_and_can_be_set(write, encoding):
    path = write("ads.csv", CLEAN.replace("red", "doré"), encoding)
    with pytest.raises(ValueError, match="not utf-8 text"):
        ads(path)
    assert ads(path, encoding=encoding).problem.factors["colour"] == ("blue", "doré")


def test_merged_spellings_are_reported_and_can_be_kept_apart():
    frame = pd.DataFrame({"ad": ["Sale", "SALE", "Sale"], "clicked": [1, 0, 1]})
    assert "taken as one: SALE = Sale" in AdsFromData(frame, "ad").notes[0]
    assert AdsFromData(frame, "ad", exact_names=True).evidence.tries.tolist() == [[1, 2]]


def test_levels_keep_their_names_and_blank_outcomes_are_not_misses(write):
    rows = ["NA,yes", "None,FALSE", "007,1", "7,no", "1.50,True", "1.5,0", "007,", "007, "]
    env = AdsFromData(write("ads.csv", "\n".join(["ad,clicked", *rows])), "ad")
    seen = dict(zip(env.problem.action_names, env.evidence.successes[0], strict=True))
    assert seen == {"NA": 1, "None": 0, "007": 1, "7": 0, "1.50": 1, "1.5": 0}
    assert (env.evidence.tries == 1).all()
    assert "left out 2 rows whose 'clicked' is still blank (the first is row 8)" in env.notes[0]


@given(
    st.lists(st.tuples(st.sampled_from(["a", "b,c", 'd"e', "é"]), st.booleans()), min_size=1),
    st.sampled_from(",;\t"),
)
def test_a_file_and_its_dataframe_agree_with_a_plain_count(tmp_path_factory, rows, separator):
    frame, path = (
        pd.DataFrame(rows, columns=["ad", "clicked"]),
        tmp_path_factory.mktemp("data") / "ads.csv",
    )
    frame.to_csv(path, sep=separator, index=False)
    for env in (AdsFromData(frame, "ad"), AdsFromData(path, "ad")):
        clicks = dict(zip(env.problem.action_names, env.evidence.successes[0], strict=True))
        assert clicks == frame.groupby("ad").clicked.sum().to_dict()
        assert env.evidence.tries.sum() == len(rows)


def test_impressions_and_their_sums_give_the_same_advice(root):
    rows, sums = (
        recommend(root / "examples" / f"{name}.toml").table for name in ("impressions", "sums")
    )
    pd.testing.assert_frame_equal(rows, sums)


def test_a_lucky_thin_cell_is_not_made_a_winner():
    frame = pd.DataFrame(
        {"ad": range(21), "impressions": [5000] * 20 + [4], "clicks": [250] * 19 + [330, 2]}
    )
    table = recommend(AdsFromData(frame, "ad")).table.set_index("action")
    assert table.index[0] == "19"
    assert table.estimate["20"] < 0.06


def test_thick_cells_keep_their_own_rates_whatever_the_model():
    frame = pd.DataFrame({"colour": list("aabb"), "size": list("xyxy"), "impressions": 50_000})
    table = recommend(ads(frame.assign(clicks=[5000, 500, 500, 5500]))).table
    exact = stats.beta(table.successes + 1, table.tries - table.successes + 1)
    assert table[["low", "high"]].T.to_numpy() == pytest.approx(
        exact.ppf([[0.025], [0.975]]), rel=0.01
    )


def test_intervals_cover_the_true_rates():
    covered = []
    for seed in range(12):
        truth, rng = (
            make_env("AdDesign-v0", world_seed=seed, floor=0.3, base_rate=0.3),
            np.random.default_rng(seed),
        )
        problem, rates = truth.problem, truth.world.means.ravel()
        cells = pd.MultiIndex.from_product(
            [problem.context_names, *problem.factors.values()], names=list("sabc")
        )
        frame = cells.to_frame(index=False).assign(
            impressions=rng.integers(20, 400, len(rates)), rate=rates
        )
        frame["clicks"] = rng.binomial(frame.impressions, rates)
        table = recommend(AdsFromData(frame, list("abc"), segment="s")).table.set_index(
            ["context", "action"]
        )
        table = table.loc[
            list(zip(frame.s, frame.a + " / " + frame.b + " / " + frame.c, strict=True))
        ]
        covered += list((table.low.to_numpy() <= rates) & (rates <= table.high.to_numpy()))
    assert np.mean(covered) == pytest.approx(0.95, abs=0.035)


def test_unseen_combinations_are_marked_and_each_run_draws_a_world(write):
    env = ads(write("ads.csv", CLEAN))
    table = recommend(env).table
    assert table.action[table.extrapolated].tolist() == ["blue / small"]
    results = evaluate(env, "random", runs=5)
    assert results.runs.uniform_regret.nunique() == 5
    assert "1 of 4 combinations were never shown" in results.table()


def test_recommend_names_a_winner_only_when_there_is_one(write, cli):
    write(
        "ads.csv",
        "who,ad,clicks,impressions\nsure,=1+1,90,100\nsure,b,10,100\nunsure,=1+1,5,10\nunsure,b,5,10",
    )
    write("ads.toml", 'env = "ads-from-data"\ndata = "ads.csv"\nfactors = ["ad"]\nsegment = "who"')
    status, output, _ = cli("recommend", "ads.toml", "--out", "advice.csv")
    assert status == 0 and "sure: =1+1 is best" in output
    assert "unsure: the data cannot yet tell the options apart" in output
    table = pd.read_csv("advice.csv")
    assert table.action[0] == "'=1+1"
    assert table.groupby("context").share.sum().tolist() == pytest.approx([1, 1])
    assert cli("recommend", "ads.toml", "--out", "ads.csv")[0] == 2
    pd.testing.assert_frame_equal(
        pd.read_csv(io.StringIO(cli("recommend", "ads.toml", "--format", "csv")[1])), table
    )


@pytest.mark.parametrize("name", ["thompson", "epsilon-greedy"])
def test_an_agents_shares_are_what_it_would_do(name):
    agent = make_agent(name, "bernoulli(arms=2)")
    for arm, reward in [(0, 1), (0, 1), (0, 0), (1, 0), (1, 1)]:
        agent.update(0, arm, reward)
    table = recommend(agent, batch=20_000).table
    assert table.share[0] == pytest.approx(
        np.mean([agent.act(0) == 0 for _ in range(20_000)]), abs=0.015
    )
    if name == "thompson":  # Beta(3, 2) beats Beta(2, 2) 22 times in 35.
        assert table.share[0] == pytest.approx(22 / 35, abs=0.015)
        assert table.probability_best[0] == pytest.approx(22 / 35, abs=0.01)
        assert [table.low[0], table.high[0]] == pytest.approx(
            stats.beta(3, 2).interval(0.95), abs=0.01
        )


def test_a_replay_keeps_the_order_and_is_scored_in_hindsight():
    env = RegionsFromData(RECORDS, PLACES, PLACES)
    assert env.reset(seed=0)[0] == 0
    assert [env.step(2)[:2] for _ in range(6)][:5] == [(0, 0), (0, 0), (0, 0), (1, 1), (1, 1)]
    results = evaluate(env, "nearest", runs=2)  # It finds one, and B then C would find four.
    assert results.runs.regret.tolist() == [3, 3]
    assert "hindsight" in results.table() and "No records for 1 region: C" in results.table()


def test_a_region_without_records_borrows_from_the_map():
    records = pd.DataFrame(
        {"region": list("AB") * 200, "target": ["A", "B"] * 190 + ["B", "A"] * 10}
    )
    env = RegionsFromData(records, PLACES, PLACES, mode="simulate", horizon=50)
    table = recommend(env).table.set_index(["context", "action"])
    assert table.estimate["A", "A"] == pytest.approx(0.95, abs=0.02)
    assert table.estimate["C"].idxmax() == "C" and table.extrapolated["C"].all()
    assert evaluate(env, "thompson", 3).runs.uniform_regret.nunique() == 3


def test_places_with_decimal_commas_and_a_repeated_id(write):
    places = write("places.csv", "ID;Lat;Long\nA;1,000;2,000\nB;50,100;-4,1\nC;5;5\nA;50,5;4,250\n")
    env = RegionsFromData(RECORDS, places, places)
    assert env.problem.context_coordinates.tolist() == [[50.5, 4.25], [50.1, -4.1], [5, 5]]
    assert "more than once (A). The last row of each is used." in env.notes[0]


def test_bad_places_and_records_are_located(write):
    with pytest.raises(
        ValueError, match=r"places.csv, row 3, column 'lat': latitude '-117'.*swapped"
    ):
        RegionsFromData(RECORDS, write("places.csv", "name,lat,lon\nA,1,2\nB,-117,32\n"), PLACES)
    with pytest.raises(ValueError, match=r"trips.csv, row 3, column 'region': unknown region 'Z'"):
        RegionsFromData(write("trips.csv", "region,target\nA,B\nZ,B\n"), PLACES, PLACES)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("horizon = 5", "needs a line env"),
        ('env = "ads-form-data"', "Did you mean 'ads-from-data'"),
        ('env = "os:system"', "unknown env"),
        ('env = "ads"\nsegmnts = 2', "Did you mean 'segments'"),
        ('env = "ads"\nversion = 2', "upgrade"),
        ("env = ads", "not valid TOML"),
    ],
)
def test_a_bad_problem_file(write, text, cause):
    with pytest.raises(ValueError, match=cause):
        make_env(write("problem.toml", text))


def test_every_example_problem_runs_from_any_folder(root, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    board = evaluate(sorted((root / "examples").glob("*.toml")), "thompson", runs=3).leaderboard
    assert len(board) == 4 and (board.score > 0).all()


def test_letters_have_no_winner(real_data):
    letters, factors = real_data / "letters" / "letters.csv", ["match_ratio", "match_cap", "ask"]
    for exclude, cells in [({}, 80), ({"ask": "control"}, 36)]:
        advice = recommend(AdsFromData(letters, factors, clicks="gave", exclude=exclude))
        assert advice.winners == {"everyone": None} and len(advice.table) == cells
        assert advice.table.probability_best.max() < 0.2


def test_bike_share_runs_as_the_files_are(real_data):
    stations, trips = (
        real_data / "bikeshare" / name for name in ("stations.csv", "trips_2014_sep_oct.csv")
    )
    env = RegionsFromData(
        trips, stations, stations, region="start_terminal", target="end_terminal", name="station_id"
    )
    assert "(23, 25, 49, 69, 72, 80)" in env.notes[0]
    board = evaluate(env, ["thompson", "structured"], runs=1).leaderboard.set_index("agent")
    assert (board.reward_rate + board.regret / 65_902).tolist() == pytest.approx(
        [0.196] * 2, abs=5e-4
    )
    assert board.regret["structured"] <= 0.15 * board.regret["thompson"]
