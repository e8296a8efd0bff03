"""How agents compare at the end."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from ..results import overall, statistics, tables
from . import style

_MOST_NUMBERED = 12


def regret_spread(results: Any, task: str | None = None, ax: Axes | None = None) -> Axes:
    """Final regret across runs: the range, the middle half, the median (white) and the mean."""
    results = style.results_of(results)
    task = results.task_label(task)
    agents = results.ranked_agents(task)
    measure = results.measure(task)
    finals = [results.losses(task, agent) * (1 if measure == "regret" else -1) for agent in agents]
    low, first, median, third, high = np.array(
        [np.percentile(f, [0, 25, 50, 75, 100]) for f in finals]
    ).T
    rows, colours = np.arange(len(agents)), [style.agent_colour(results, a) for a in agents]

    ax = style.axis(ax, style.height_for(len(agents)))
    ax.hlines(rows, low, high, colours, lw=1.2)
    ax.hlines(rows, first, third, colours, lw=8)
    ax.plot(median, rows, "|", color="white", markersize=8)
    ax.scatter(
        [f.mean() for f in finals],
        rows,
        s=14,
        c=colours,
        marker="D",
        edgecolors="black",
        linewidths=0.6,
        zorder=3,
    )
    ax.set_ylim(len(agents) - 0.4, -0.6)
    ax.set_xlabel(f"{tables.MEASURES[measure]}: range, middle half and mean (◆)")
    ax.grid(axis="x", alpha=0.25)
    style.name_ticks(ax.yaxis, list(map(results.name_of, agents)), 60)
    style.title(ax, f"Spread across runs: {task}", 44)
    return ax


def win_chances(results: Any, task: str | None = None, ax: Axes | None = None) -> Axes:
    """The chance that a row's agent beats a column's in the same world, with the same luck."""
    results = style.results_of(results)
    task = results.task_label(task)
    agents = results.ranked_agents(task)
    losses = [results.losses(task, agent) for agent in agents]
    chances = np.array([[statistics.chance_of_beating(a, b) for b in losses] for a in losses])
    np.fill_diagonal(chances, np.nan)

    ax = style.axis(ax, style.height_for(len(agents)))
    image = ax.imshow(chances, cmap="RdBu", vmin=0, vmax=1, aspect="auto", interpolation="none")
    if len(agents) <= _MOST_NUMBERED:
        _write_values(
            ax, chances, "{:.0%}", np.abs(chances - 0.5) > 0.3, 8 if len(agents) < 9 else 7
        )
    else:
        ax.figure.colorbar(image, ax=ax, format=PercentFormatter(1), aspect=30)
    numbers = [str(place + 1) for place in range(len(agents))]
    names = [style.short(results.name_of(agent)) for agent in agents]
    style.name_ticks(ax.yaxis, [f"{a}  {n}" for a, n in zip(names, numbers, strict=True)], 60, 40)
    style.name_ticks(ax.xaxis, numbers, 15)
    ax.set_xlabel("Rival, by its number on the left")
    style.title(ax, f"Chance of beating a rival: {task}", 44)
    return ax


def challenge_scores(results: Any, ax: Axes | None = None) -> Axes:
    """A suite's score for each agent and challenge. An agent that failed has none."""
    results = style.results_of(results)
    table = results.overall
    if table is None or not results.settings["suite"]:
        raise ValueError("challenge scores need the results of a suite")
    challenges = overall.challenges_in(table)
    scores = table[challenges].to_numpy(dtype=float)

    ax = style.axis(ax, 0.8 + style.height_for(len(table)))
    ax.imshow(scores, cmap="YlGnBu", vmin=0, vmax=1, aspect="auto", interpolation="none")
    _write_values(ax, scores, "{:z.2f}", scores > 0.55, 8)
    style.name_ticks(ax.yaxis, list(map(results.name_of, table.agent)), 60)
    style.name_ticks(ax.xaxis, challenges, 20, rotation=35, ha="right", rotation_mode="anchor")
    style.title(ax, "Score per challenge: 0 is random, 1 is perfect")
    return ax


def _write_values(ax: Axes, values: np.ndarray, template: str, dark: np.ndarray, size: int) -> None:
    for row, column in np.argwhere(~np.isnan(values)):
        colour, words = (
            "white" if dark[row, column] else "black",
            template.format(values[row, column]),
        )
        ax.text(
            column, row, words, color=colour, size=size, ha="center", va="center", in_layout=False
        )
