"""Lays out the report: one HTML file that needs nothing else."""

import shlex
from collections.abc import Sequence
from functools import partial
from importlib import resources
from typing import NamedTuple

import jinja2

from .. import plots
from ..results import tables
from ..results.cells import Cell, Table
from ..results.recommendation import Recommendation
from ..results.results import Results
from ..results.summary import summary_table
from ..results.training import Training
from ..running.storage import provenance
from ..running.storage.manifest import PairRecord, Settings
from ..text import printable
from . import figures
from .figures import Chart

_MOST_CHARTED_CONTEXTS, _MOST_ADVISED_ROWS = 24, 30


class Section(NamedTuple):
    name: str
    tables: Sequence[Table]
    charts: Sequence[Chart]
    failures: Sequence[PairRecord] = ()


class Page(NamedTuple):
    title: str
    verdict: str
    notes: Sequence[str]
    sections: Sequence[Section]
    settings: Settings

    def html(self) -> str:
        environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
        environment.filters |= {"svg": _inline_svg, "printable": printable}
        template = resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8")
        return environment.from_string(template).render(page=self)


def leaderboard_page(results: Results) -> Page:
    sections = [
        Section(
            task,
            [tables.task_table(results, task)],
            figures.task_charts(results, task),
            [pair for pair in results.pairs if pair.task == task and pair.status == "failed"],
        )
        for task in results.facts
    ]
    if "sweep" in results.settings:
        sections.insert(
            0, Section("Sweep", [summary_table(results)], figures.sweep_charts(results))
        )
    elif results.overall is not None:
        sections.insert(
            0, Section("Overall", [tables.overall_table(results)], figures.suite_charts(results))
        )
    on_regret = (
        "Regret is the reward lost against always taking the best action, so lower is better. A "
        "score of 0 is random play and 1 is perfect. "
    ) * any(facts.truth != "none" for facts in results.facts.values())
    notes = [
        f"{on_regret}Intervals and bands are 95%. A rank is the position by mean. Its range holds "
        "the ranks that the runs allow, for all agents at once."
    ]
    settings = results.settings.copy()
    settings["command"] = settings["command"] or _command_for(results)
    return Page("Leaderboard", tables.verdict(results), notes, sections, settings)


def training_page(training: Training) -> Page:
    lessons = [
        Table(title, headers, [[Cell(cell) for cell in row] for row in rows], [])
        for title, headers, rows in training.lessons()
    ]
    sections = [Section("What it learned", lessons, figures.belief_charts(training))]
    if training.results is not None:
        charts = figures.task_charts(training.results, training.record["task"])
        sections.append(Section("How it fared", [], charts))
    sections = [section for section in sections if section.tables or section.charts]
    record = training.record
    return Page("Training", training.headline(), record["notes"], sections, record["settings"])


def advice_page(advice: Recommendation, seed: int, command: str | None) -> Page:
    charted = list(advice.winners)[:_MOST_CHARTED_CONTEXTS]
    sections = [
        Section(
            context,
            [table],
            [Chart("advice", partial(plots.advice, advice, context))] * (context in charted),
        )
        for context, table in zip(advice.winners, advice.tables(_MOST_ADVISED_ROWS), strict=True)
    ]
    versions = provenance.versions(with_torch=False)
    settings = Settings(seed=seed, suite=None, trained=False, command=command, versions=versions)
    return Page("Advice", advice.headline(), advice.notes, sections, settings)


def _command_for(results: Results) -> str:
    """The command that matches a call from Python."""
    settings = results.settings
    words = ["--env", *results.facts]
    if settings["suite"]:
        words = ["--suite", settings["suite"].split()[0]]
    words += ["--trained" if settings["trained"] else "--agent", *results.agents]
    for name, value in {
        "runs": settings["runs"],
        "seed": settings["seed"],
        **settings["changes"],
    }.items():
        if name == "random_delay":
            words += ["--random-delay"] * bool(value)
        elif value is not None:
            words += [f"--{name}", str(value).removesuffix(".0")]
    return shlex.join(["bandit-arena", "evaluate", *words])


def _inline_svg(chart: Chart) -> str:
    """Without the prolog and the metadata, which name web addresses."""
    svg = chart.rendered("svg").decode()
    svg = svg[svg.index("<svg") :]
    return svg[: svg.index("<metadata>")] + svg.partition("</metadata>")[2]
