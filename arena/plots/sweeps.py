"""How agents fare as one option of a task changes."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bandit_arena.core import checks

from ..results.statistics import with_ends
from ..results.tables import MEASURES
from . import style

_WIDE = 10
"""Values whose ends differ by this factor get a logarithmic axis."""


def sweep(results: Any, task: str | None = None, ax: Axes | None = None) -> Axes:
    """Final regret, with 95% intervals, against the option that `evaluate` swept."""
    results = style.results_of(results)
    if "sweep" not in results.settings:
        raise ValueError("this plot needs a sweep, as from evaluate(sweep={'arms': [2, 8, 32]})")
    option, values, tasks = (results.settings["sweep"][k] for k in ("option", "values", "tasks"))
    if (task := task or next(iter(tasks))) not in tasks:
        raise ValueError(checks.unknown("swept task", task, tasks))
    are_numbers = all(type(value) in (int, float) for value in values)
    places = np.array(values if are_numbers else range(len(values)))
    labels, measure = np.take(tasks[task], places.argsort()), results.measure(tasks[task][0])
    board, ax = results.leaderboard, style.axis(ax, style.height_for(len(results.agents)))
    lines, names = [], []
    for agent in results.agents:
        rows = board[board.agent == agent].set_index("task").loc[labels, list(with_ends(measure))]
        mean, low, high = rows.to_numpy(float).T
        if not np.isnan(mean).all():
            colour = style.agent_colour(results, agent)
            lines += ax.plot(np.sort(places), mean, "o-", color=colour, lw=1.6, markersize=4)
            ax.vlines(np.sort(places), low, high, colour, lw=1.2)
            names.append(results.name_of(agent))
    if are_numbers and 0 < _WIDE * places.min() <= places.max():
        ax.set_xscale("log")
    ax.minorticks_off()
    ax.set_xticks(places, [style.short(str(value), 14) for value in values], **style.PLAIN)
    ax.set_xlabel(option, **style.PLAIN)
    ax.set_ylabel(MEASURES[measure])
    ax.grid(alpha=0.25)
    style.title(ax, f"{MEASURES[measure]} against {option}: {task}")
    style.legend(ax, lines, names)
    return ax
