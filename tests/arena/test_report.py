"""Plots and the report."""

import itertools
import shutil

import gymnasium as gym
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.text import Text
from scipy import stats

from bandit_arena import evaluate, plots, train
from bandit_arena.agents import catalog
from bandit_arena.api.report import report

ODD = "<b>&$x_1$"


@pytest.fixture(autouse=True)
def closing_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    folder = tmp_path_factory.mktemp("odd")
    task = gym.make("AdDesign-v0", factors={ODD: [ODD, "_plain"]}, horizon=200)
    entrants = {ODD: "greedy", "_hidden": "random", "=cmd\x1b[2J": "thompson", "n/a": "nearest"}
    return evaluate({ODD: task}, entrants, runs=8, out=folder), folder


def visible_texts(ax):
    ax.figure.draw_without_rendering()
    hidden = set()
    for axis in (each for panel in ax.figure.axes for each in (panel.xaxis, panel.yaxis)):
        low, high = sorted(axis.get_view_interval())
        shown = [t for t in axis.get_major_ticks() if low <= t.get_loc() <= high]
        hidden |= {t.label1 for t in [*axis.majorTicks, *axis.minorTicks] if t not in shown}
    return [
        t for t in set(ax.figure.findobj(Text)) - hidden if t.get_visible() and t.get_text().strip()
    ]


def assert_nothing_overlaps(ax):
    boxes = [(t.get_text(), t.get_window_extent().padded(-1)) for t in visible_texts(ax)]
    pairs = itertools.combinations(boxes, 2)
    assert not [(a, b) for (a, first), (b, second) in pairs if first.overlaps(second)]


def test_odd_names_stay_text_in_every_table(odd):
    results, folder = odd
    assert ODD in results.table() and "\x1b" not in results.table()
    assert r"\textless{}b\textgreater{}\&\$x\_1\$" in results.table("latex")
    assert r"\<b\>\&\$x\_1\$" in results.table("markdown")
    assert "&lt;b&gt;&amp;$x_1$" in results._repr_html_() and "<b>" not in results._repr_html_()
    assert ",'=cmd" in (folder / "runs.csv").read_text()


@pytest.mark.parametrize("plot", [plots.regret, plots.success, plots.regret_spread, plots.traffic])
def test_odd_names_stay_text_in_plots(odd, plot):
    texts = visible_texts(plot(odd[0]))
    assert ODD in [text.get_text() for text in texts]
    assert any(text.get_text().startswith("_") for text in texts)
    assert not any(text.get_parse_math() for text in texts if "$" in text.get_text())


def test_curves_show_the_measured_numbers_in_one_colour_per_agent():
    results = evaluate(["ads", "pewter"], ["random", "thompson", "greedy"], runs=10, horizon=400)
    _, given = pyplot.subplots()
    assert plots.regret(results, "pewter", ax=given) is given
    row = results.leaderboard.query("task == 'pewter'").iloc[0]
    assert given.lines[0].get_xydata()[-1] == pytest.approx([400, row.regret])
    band = given.collections[0].get_paths()[0].vertices
    assert band[band[:, 0] == 400, 1].max() == pytest.approx(row.regret_high)
    colours = [
        {line.get_label(): line.get_color() for line in ax.lines}
        for ax in (given, plots.success(results))
    ]
    assert colours[0] == colours[1] and len(set(colours[0].values())) == 3

    regrets = results.runs.query("task == 'ads'").pivot(
        index="run", columns="agent", values="regret"
    )
    first, second = results.ranked_agents("ads")[:2]
    assert (
        plots.win_chances(results).images[0].get_array()[0, 1]
        == (regrets[first] < regrets[second]).mean()
    )


def test_belief_plots_show_the_agents_own_numbers():
    training = train("PewterRegions-v0", "contextual-thompson", steps=300)
    belief = training.agent.policy.belief
    best = training.agent.estimates()[2].argmax()
    x, density = plots.posteriors(training.agent, "region 2").lines[0].get_data()
    assert density == pytest.approx(stats.beta.pdf(x, belief.alpha[2, best], belief.beta[2, best]))

    learned, true = (ax.images[0] for ax in plots.learned_and_true(training).figure.axes[:2])
    assert learned.get_clim() == true.get_clim()
    assert true.get_array()[0, 0] == pytest.approx(0.548956, abs=1e-6)
    assert np.array_equal(learned.get_array(), training.agent.estimates())


def test_plots_stay_readable_with_15_agents():
    results = evaluate("pewter-large", catalog.COMPILED_NAMES[:15], runs=3, horizon=100)
    for plot in (
        plots.regret,
        plots.first_steps,
        plots.success,
        plots.regret_spread,
        plots.win_chances,
    ):
        assert_nothing_overlaps(plot(results))


@pytest.mark.parametrize("size", [20, 70])
def test_plots_stay_readable_with_many_regions(size):
    training = train(f"pewter(regions={size}, targets={size})", "contextual-thompson", steps=200)
    for plot in (
        plots.region_map,
        plots.context_weights,
        plots.learned_and_true,
        plots.posteriors,
        plots.narrowing,
        plots.traffic,
    ):
        assert_nothing_overlaps(plot(training))


def test_a_report_is_rebuilt_from_stored_results_and_exports_figures(tmp_path):
    train("PewterRegions-v0", "thompson", steps=50, out=tmp_path)
    page = (tmp_path / "report.html").read_text()
    (tmp_path / "report.html").unlink()
    assert report(tmp_path, ["pdf", "svg", "png"]).read_text() == page
    for format, start in [("pdf", b"%PDF"), ("svg", b"<?xml"), ("png", b"\x89PNG")]:
        assert (
            (tmp_path / "figures" / f"1-What-it-learned-region_map.{format}")
            .read_bytes()
            .startswith(start)
        )


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium on PATH")
@pytest.mark.parametrize("width", [1280, 375])
def test_in_a_browser_the_table_sorts_and_nothing_is_fetched(odd, width):
    from playwright.sync_api import sync_playwright

    address, requests, messages = (odd[1] / "report.html").as_uri(), [], []
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        page = browser.new_page(viewport={"width": width, "height": 800})
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", messages.append)
        page.on("pageerror", messages.append)
        page.goto(address)

        orders = []
        for _ in range(2):
            page.get_by_role("button", name="Score").click()
            orders.append(page.locator("tbody td:nth-child(2)").all_inner_texts())
        by_score = odd[0].leaderboard.dropna(subset="score").sort_values("score").agent
        expected = [name.replace("\x1b", r"\x1b") for name in by_score]
        assert orders == [[*expected, "n/a"], [*expected[::-1], "n/a"]]
        assert page.locator("b").count() == 0
        assert ODD in page.locator("svg text").all_text_contents()
        assert "bandit-arena evaluate" in page.locator("#reproduce").inner_text()
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        browser.close()
    assert [url for url in requests if not url.startswith("data:")] == [address] and not messages
