"""Chooses a report's figures, and draws them."""

import io
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import matplotlib
from matplotlib.figure import Figure

from bandit_arena.agents.protocol import has_belief

from .. import plots
from ..results.results import Results
from ..results.training import Training

FORMATS = ("pdf", "svg", "png")
_TASKS_IN_FULL = 4
_MOST_FACTORS = 6


class Chart(NamedTuple):
    name: str
    draw: Callable[..., Any]

    def rendered(self, format: str) -> bytes:
        # Text stays text in an SVG, so the viewer's fonts cover what matplotlib's lack.
        settings: Any = {"svg.fonttype": "none", "svg.hashsalt": self.name, "pdf.fonttype": 42}
        with matplotlib.rc_context(settings), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure, file = Figure(layout="constrained"), io.BytesIO()
            self.draw(ax=figure.add_subplot(gid="fit"))
            figure.savefig(file, format=format, dpi=200 if format == "png" else 72)
        return file.getvalue()


def task_charts(results: Results, task: str) -> list[Chart]:
    """With many tasks, each keeps only its main charts."""
    agents, facts = results.ranked_agents(task), results.facts[task]
    in_full, has_truth = len(results.facts) <= _TASKS_IN_FULL, facts.truth != "none"
    wanted: dict[Callable[..., Any], bool] = {
        plots.regret: has_truth,
        plots.success: (in_full or not has_truth) and results.measure(task) != "episode_return",
        plots.first_steps: in_full and has_truth,
        plots.regret_spread: any(pair.runs > 1 for pair in results.pairs),
        plots.win_chances: len(agents) > 1,
        plots.traffic: in_full and 0 < len(facts.levels) <= _MOST_FACTORS,
    }
    return [
        Chart(p.__name__, partial(p, results, task))
        for p, show in wanted.items()
        if show and agents
    ]


def suite_charts(results: Results) -> list[Chart]:
    chart = Chart("challenge_scores", partial(plots.challenge_scores, results))
    return [chart] * bool(results.settings["suite"])


def sweep_charts(results: Results) -> list[Chart]:
    tasks = results.settings["sweep"]["tasks"]
    return [Chart("sweep", partial(plots.sweep, results, task)) for task in tasks]


def belief_charts(training: Training) -> list[Chart]:
    problem, agent, record = training.problem, training.agent, training.record
    has_map = problem.context_coordinates is not None and problem.action_coordinates is not None
    has_beliefs = bool(record["means"]) and has_belief(agent, "uncertainties")
    wanted: dict[Callable[..., Any], bool] = {
        plots.region_map: has_map
        and has_belief(agent, "best_action")
        and hasattr(agent, "problem"),
        plots.learned_and_true: has_beliefs,
        plots.posteriors: has_beliefs,
        plots.narrowing: bool(record["snapshots"]),
        plots.context_weights: hasattr(agent, "initial_weights") and problem.context_count > 1,
    }
    return [Chart(plot.__name__, partial(plot, training)) for plot, show in wanted.items() if show]
