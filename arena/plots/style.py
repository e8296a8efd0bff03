"""What the plots share: colours, axes, and names that are shown as typed."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.lines import Line2D
lazy from matplotlib import pyplot

from ..results.results import Results
from ..results.training import Training
from ..text import printable

WIDTH = 6.4
PLAIN: dict[str, Any] = {"parse_math": False}
"""Keeps matplotlib from reading $...$ in a name as a formula."""
GREY = "#b0b7bd"
COLOURS = (
    *("#1f6fb2", "#e8710a", "#1a9850", "#d62728", "#8e5fc2", "#8c564b", "#e15fb5", "#5f6a72"),
    *("#a6a800", "#12b5cb", "#0b2a6b", "#f2b705", "#0b5d3b", "#7a0c2e", "#b79ce8", "#c99a6b"),
    *("#ff9896", "#111111", "#7fce72", "#7fb8ea"),
)


def axis(ax: Axes | None, height: float = 3.8) -> Axes:
    if ax is None:
        ax = pyplot.subplots(figsize=(WIDTH, height), layout="constrained")[1]
    elif ax.get_gid() == "fit":  # The report leaves the height to the plot.
        ax.figure.set_size_inches(WIDTH, height)  # type: ignore[union-attr]
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(labelsize=9)
    return ax


def panels(
    ax: Axes | None, count: int, height: float, stacked: bool = False, widths: Any = None
) -> tuple[Axes, list[Axes]]:
    """Splits an axis's place into several, side by side or stacked. Returns the first, and all."""
    ax = axis(ax, height)
    place = ax.get_subplotspec()
    if place is None:
        raise ValueError("this plot needs an axis that is a subplot")
    grid = place.subgridspec(*((count, 1) if stacked else (1, count)), width_ratios=widths)
    ax.set_subplotspec(grid[0])
    return ax, [ax, *(axis(ax.figure.add_subplot(grid[i])) for i in range(1, count))]


def results_of(source: Results | Training) -> Results:
    results = source.results if isinstance(source, Training) else source
    if not isinstance(results, Results):
        raise ValueError("this plot needs what evaluate returns, or a training that took steps")
    return results


def agent_of(source: Any) -> Any:
    return source.agent if isinstance(source, Training) else source


def colour(position: int) -> str:
    return COLOURS[position % len(COLOURS)]


def agent_colour(results: Results, agent: str) -> str:
    """One colour per agent, in every plot of these results."""
    return colour(results.agents.index(agent))


def short(name: str, most: int = 30) -> str:
    """Keeps both ends of a long name, where names tend to differ."""
    name = printable(name)
    return name if len(name) <= most else f"{name[: most // 2 - 1]}…{name[-(most // 2) :]}"


def title(ax: Axes, words: str, width: int = 52) -> None:
    lines = textwrap.fill(printable(words), width, max_lines=2, placeholder="…")
    ax.set_title(lines, loc="left", fontsize=11, **PLAIN)


def legend(ax: Axes, handles: Sequence[Any], names: Sequence[str], of_figure: bool = False) -> None:
    """To the right of the axis, or of the figure if it serves several panels."""
    blanks = [" "] * len(names)  # A name that starts with _ would be hidden if given here.
    look: dict[str, Any] = {
        "frameon": False,
        "fontsize": 9,
        "handlelength": 1.2,
        "labelspacing": 0.25,
    }
    if of_figure:
        box = ax.figure.legend(handles, blanks, loc="outside right center", **look)
    else:
        box = ax.legend(
            handles, blanks, loc="upper left", bbox_to_anchor=(1.01, 1), borderaxespad=0, **look
        )
    for label, name in zip(box.get_texts(), names, strict=True):
        label.set(text=short(name), **PLAIN)


def one_legend(figure: Any) -> Any:
    """Replaces the legends of a figure's panels by one beside it, and returns the figure."""
    entries: dict[tuple[str, str], Any] = {}
    for box in filter(None, [ax.get_legend() for ax in figure.axes]):
        for handle, label in zip(box.legend_handles, box.get_texts(), strict=True):
            shade = handle.get_color() if isinstance(handle, Line2D) else handle.get_facecolor()
            entries.setdefault((label.get_text(), str(shade)), handle)
        box.remove()
    if not entries:
        raise ValueError("none of this figure's panels has a legend")
    figure.set_layout_engine("constrained")  # The only layout that makes room for it.
    legend(figure.axes[0], list(entries.values()), [name for name, _ in entries], of_figure=True)
    return figure


def name_ticks(
    ticked: Any, names: Sequence[str], most: int, length: int = 30, **style: Any
) -> None:
    """Names every position, or every so many if more than `most` would collide."""
    positions = range(0, len(names), math.ceil(len(names) / most) or 1)
    labels = [short(names[position], length) for position in positions]
    ticked.set_ticks(positions, labels, fontsize=9 if len(positions) <= 20 else 7, **PLAIN, **style)


def height_for(rows: int) -> float:
    return max(3.4, 1.0 + 0.2 * rows)
