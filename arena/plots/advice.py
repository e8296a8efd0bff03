"""A recommendation as a picture."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from bandit_arena.core import checks

from ..results.recommendation import Recommendation
from . import style

_MOST_ACTIONS = 12


def advice(
    recommendation: Recommendation, context: str | None = None, ax: Axes | None = None
) -> Axes:
    """One context's leading actions: each estimate with its interval, and its next share."""
    table, contexts = recommendation.table, list(recommendation.winners)
    context = contexts[0] if context is None else context
    if context not in contexts:
        raise ValueError(checks.unknown("context", str(context), contexts))
    rows = table[table.context == context]
    is_control = rows.action == recommendation.control
    rows = rows[(np.arange(len(rows)) < _MOST_ACTIONS) | is_control]
    ax, (_, beside) = style.panels(ax, 2, 1.3 + 0.3 * len(rows), widths=(3, 1))
    places = np.arange(len(rows))
    colours = np.where(rows.paused | rows.extrapolated, style.GREY, style.colour(0)).tolist()

    ax.hlines(places, rows.low, rows.high, colors=colours, lw=2)
    ax.scatter(rows.estimate, places, c=colours, zorder=3)
    for estimate in rows.estimate[rows.action == recommendation.control]:
        ax.axvline(estimate, color=style.GREY, ls="--", lw=1, zorder=0)
    ax.xaxis.set_major_locator(MaxNLocator(4))
    if recommendation.measure.is_rate:
        ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.set_xlabel("Estimate (95%)" + ", lower is better" * recommendation.measure.minimize)
    style.name_ticks(ax.yaxis, rows.action.tolist(), len(rows))
    style.title(ax, context)

    labels = ["paused" if row.paused else f"{row.share:.0%}" for row in rows.itertuples()]
    beside.bar_label(beside.barh(places, rows.share, 0.6, color=colours), labels, padding=3, size=9)
    beside.set(xlim=(0, 1.4), xticks=[], yticks=[], xlabel="Next share")
    beside.spines["bottom"].set_visible(False)
    for panel in (ax, beside):
        panel.set_ylim(len(rows) - 0.5, -0.5)
    return ax
