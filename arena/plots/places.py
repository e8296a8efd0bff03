"""Plots of where things are."""

from collections import Counter
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from bandit_arena.core.problem import Problem

from . import style

_MOST_COLOURED, _MOST_NAMED = 14, 20


def region_map(agent: Any, ax: Axes | None = None) -> Axes:
    """Regions (dots), each joined to and coloured as its learned best target (triangles)."""
    agent = style.agent_of(agent)
    problem: Problem = agent.problem
    if problem.context_coordinates is None or problem.action_coordinates is None:
        raise ValueError("a map needs coordinates for the regions and the targets")
    regions, targets = problem.context_coordinates[:, ::-1], problem.action_coordinates[:, ::-1]
    best = [
        problem.action_index(agent.best_action(problem.observation_at(region)))
        for region in range(problem.context_count)
    ]
    wins = Counter(best)
    coloured = sorted(
        sorted(range(len(targets)), key=lambda target: -wins[target])[:_MOST_COLOURED]
    )
    colours = np.full(len(targets), style.GREY, dtype=object)
    colours[coloured] = [style.colour(position) for position in range(len(coloured))]

    ax = style.axis(ax, 4.8)
    size = 45 if len(regions) <= _MOST_NAMED else 16
    links = np.stack([regions, targets[best]], axis=1)
    ax.add_collection(LineCollection(list(links), colors=list(colours[best]), lw=0.8, alpha=0.5))
    for points, shades, look in (
        (targets, colours, {"s": 2.4 * size, "marker": "^", "edgecolors": "black"}),
        (regions, colours[best], {"s": size, "edgecolors": "white"}),
    ):
        ax.scatter(points[:, 0], points[:, 1], c=shades, linewidths=0.6, zorder=2, **look)  # type: ignore[arg-type]
    ax.margins(0.12)
    ax.set_aspect(1 / max(np.cos(np.radians(regions[:, 1].mean())), 0.05), adjustable="datalim")
    ax.set(xlabel="Longitude", ylabel="Latitude")
    ax.ticklabel_format(useOffset=False)
    ax.locator_params(nbins=5)
    if len(regions) <= _MOST_NAMED:
        _name_where_there_is_room(ax, regions, targets, list(problem.context_names))

    names = [problem.action_names[target] for target in coloured]
    marks = [(colours[target], "^") for target in coloured]
    if len(coloured) < len(targets):
        names, marks = (
            [*names, f"{len(targets) - len(coloured)} others"],
            [*marks, (style.GREY, "^")],
        )
    handles = [
        Line2D([], [], color=colour, marker=marker, ls="")
        for colour, marker in [*marks, ("black", "o")]
    ]
    style.legend(ax, handles, [*names, f"a {problem.context_noun}"])
    style.title(ax, f"Each {problem.context_noun}'s learned best {problem.action_noun}")
    return ax


def context_weights(agent: Any, ax: Axes | None = None) -> Axes:
    """Contextual Thompson's weights at the start and now, beside the distances they came from."""
    agent = style.agent_of(agent)
    if not hasattr(agent, "initial_weights"):
        raise ValueError("this plot needs a contextual-thompson agent")
    names, distances = agent.problem.context_names, agent.problem.context_distances
    others = ~np.eye(len(names), dtype=bool)
    # The diagonal is always 1, and would wash out the weights that move.
    start, now = (np.where(others, each, np.nan) for each in (agent.initial_weights, agent.weights))
    top = max(np.max([start, now], initial=1e-9, where=others), 1e-9)
    tables = {"Distance (km)": distances, "Weights at start": start, "Weights now": now}
    tables = {name: table for name, table in tables.items() if table is not None}

    ax, axes = style.panels(ax, len(tables), 3.6)
    for panel, (name, table) in zip(axes, tables.items(), strict=True):
        scale: dict[str, Any] = (
            {"cmap": "Greys"} if table is distances else {"vmin": 0, "vmax": top}
        )
        image = panel.imshow(table, aspect="auto", interpolation="none", **scale)
        bar = ax.figure.colorbar(image, ax=panel, location="bottom", aspect=12)
        bar.ax.tick_params(labelsize=8)
        bar.ax.locator_params(nbins=3)
        style.name_ticks(panel.xaxis, names, 7, 14, rotation=90)
        panel.set_yticks([])
        style.title(panel, name)
    style.name_ticks(ax.yaxis, names, 10, 14)
    return ax


def _name_where_there_is_room(
    ax: Axes, regions: np.ndarray, targets: np.ndarray, names: list[str]
) -> None:
    """Skips a name that would run into one already written."""
    extent = np.ptp(np.vstack([regions, targets]), axis=0).max() or 1
    taken: list[tuple[np.ndarray, int]] = []
    for point, name in zip(regions, (style.short(name, 16) for name in names), strict=True):
        gaps = [(np.abs(point - other) / extent, length) for other, length in taken]
        if all(gap[1] > 0.05 or gap[0] > 0.014 * (length + len(name)) for gap, length in gaps):
            taken.append((point, len(name)))
            ax.annotate(
                name,
                point,
                (0, -12),
                textcoords="offset points",
                ha="center",
                size=8,
                **style.PLAIN,
            )
