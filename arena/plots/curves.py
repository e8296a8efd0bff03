"""How agents fare over time."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import CSS4_COLORS
from matplotlib.ticker import PercentFormatter

from bandit_arena.core import checks
from bandit_arena.core.aliases import Floats, Integers
from bandit_arena.core.designs import by_factor

from ..results.replayed import inflation
from ..results.statistics import half_widths
from ..tasks.log_task import AS_LOGGED
from . import style

_MOST_LEVELS = 12
_UNBOUNDED = (-np.inf, np.inf)
Series = Callable[[Integers, Floats, Floats], tuple[Any, Floats]]


def regret(results: Any, task: str | None = None, ax: Axes | None = None) -> Axes:
    """Mean cumulative regret, with a 95% band across runs."""

    def evenly(steps: Integers, regrets: Floats, _: Floats) -> tuple[Any, Floats]:
        kept = _even_marks(steps, 50)
        return _from_zero(steps[kept], regrets[:, kept])

    return _lines(results, task, ax, evenly, "Cumulative regret")


def first_steps(results: Any, task: str | None = None, ax: Axes | None = None) -> Axes:
    """Cumulative regret over the first tenth of the horizon, where agents differ in speed."""

    def early(steps: Integers, regrets: Floats, _: Floats) -> tuple[Any, Floats]:
        kept = steps <= max(steps[-1] / 10, 10)
        return _from_zero(steps[kept], regrets[:, kept])

    return _lines(results, task, ax, early, "Regret in the first steps")


def success(results: Any, task: str | None = None, ax: Axes | None = None) -> Axes:
    """Reward per step over a rolling tenth of the horizon, with a 95% band across runs."""

    def rolling(steps: Integers, _: Floats, rewards: Floats) -> tuple[Any, Floats]:
        kept = _even_marks(steps, 50)
        marks, totals = _from_zero(steps[kept], rewards[:, kept])
        ends = np.arange(1, len(marks))
        starts = np.maximum(ends - 5, 0)
        return marks[ends], (totals[:, ends] - totals[:, starts]) / (marks[ends] - marks[starts])

    results = style.results_of(results)
    are_successes = results.facts[results.task_label(task)].successes
    what, bounds = ("success rate", (0, 1)) if are_successes else ("reward", _UNBOUNDED)
    return _lines(results, task, ax, rolling, f"Rolling {what}", bounds, with_log=True)


def traffic(
    results: Any, task: str | None = None, agent: str | None = None, ax: Axes | None = None
) -> Axes:
    """Each level's or target's share of an agent's decisions over time. By default the winner's."""
    results = style.results_of(results)
    task = results.task_label(task)
    ranked, facts = results.ranked_agents(task), results.facts[task]
    agent = agent or ranked[0]
    if agent not in ranked:
        raise ValueError(checks.unknown("agent", agent, ranked))
    counts = results.traffic(task, agent)
    if counts is None:
        raise ValueError(f"{task} has too many actions for their traffic to be kept")
    factors = facts.levels
    heights = [0.5 + max(1.0, 0.19 * min(len(each), _MOST_LEVELS)) for each in factors.values()]
    ax, axes = style.panels(
        ax, len(factors), max(3.4, 0.6 + len(heights) * max(heights)), stacked=True
    )
    steps = np.linspace(0, facts.horizon, len(counts) + 1)
    per_factor = by_factor(counts, [len(each) for each in factors.values()])
    for panel, (factor, names), shown in zip(axes, factors.items(), per_factor, strict=True):
        shares = (shown / shown.sum(axis=1, keepdims=True).clip(min=1)).T
        if len(names) > _MOST_LEVELS:
            busiest, rest = np.split(np.argsort(-shares.sum(axis=1)), [_MOST_LEVELS - 1])
            shares = np.vstack([shares[busiest], shares[rest].sum(axis=0)])
            names = [*(names[level] for level in busiest), f"{len(rest)} others"]
        named_colours = all(name.lower() in CSS4_COLORS for name in names)
        colours = [n.lower() if named_colours else style.colour(i) for i, n in enumerate(names)]
        if len(names) < shown.shape[1]:
            colours[-1] = style.GREY
        layers = panel.stackplot(
            steps,
            np.column_stack([shares, shares[:, -1]]),
            colors=colours,
            alpha=0.8,
            step="post",
            lw=0,
        )
        panel.set(xlim=(0, steps[-1]), ylim=(0, 1))
        panel.locator_params(axis="x", nbins=4)
        panel.set_ylabel(style.short(factor, 16), **style.PLAIN)
        panel.yaxis.set_major_formatter(PercentFormatter(1))
        panel.tick_params(labelbottom=panel is axes[-1])
        style.legend(panel, layers[::-1], names[::-1])
    axes[-1].set_xlabel("Step")
    style.title(
        ax,
        f"Traffic of {results.name_of(agent)} on {task}"
        + ("" if facts.one_world else ", first run"),
    )
    return ax


def _lines(
    source: Any,
    task: str | None,
    ax: Axes | None,
    series: Series,
    what: str,
    bounds: tuple[float, float] = _UNBOUNDED,
    with_log: bool = False,
) -> Axes:
    results = style.results_of(source)
    task = results.task_label(task)
    agents = results.ranked_agents(task)
    ax, lines = style.axis(ax, style.height_for(len(agents))), []
    opacity = min(0.2, 0.7 / max(len(agents), 1))  # Many bands would add up to mud.
    for agent in agents:
        steps, runs = series(*results.curves(task, agent))
        mean, margin = _over_runs(runs, results.facts[task].log)
        colour = style.agent_colour(results, agent)
        lines += ax.plot(steps, mean, color=colour, lw=1.6, label=results.name_of(agent))
        ends = np.clip([mean - margin, mean + margin], *bounds)
        ax.fill_between(steps, *ends, color=colour, alpha=opacity, lw=0)
    if with_log and (log := results.facts[task].log):
        lines.append(ax.axhline(log["value"], color="black", lw=1.2, ls="--"))
        agents = [*agents, AS_LOGGED]
    ax.set(xlabel="Step", ylabel=what.removesuffix(" in the first steps"))
    ax.margins(x=0)
    ax.locator_params(axis="x", nbins=5)
    ax.grid(alpha=0.25)
    style.title(ax, f"{what}: {task}")
    style.legend(ax, lines, list(map(results.name_of, agents)))
    return ax


def _over_runs(runs: Floats, log: Any) -> tuple[Floats, Floats]:
    """The mean and its margin. A log's runs share rows, and some may have ended early."""
    if not log:
        return runs.mean(axis=0), half_widths(runs)
    frame = pd.DataFrame(runs)
    spread = frame.var() * inflation(log, frame.count())
    return frame.mean().to_numpy(), 1.96 * np.sqrt(spread.to_numpy())


def _even_marks(steps: Integers, count: int) -> Integers:
    return np.unique(steps.searchsorted(np.round(np.linspace(0, steps[-1], count + 1)[1:])))


def _from_zero(steps: Integers, totals: Floats) -> tuple[Integers, Floats]:
    return np.append(0, steps), np.pad(totals, ((0, 0), (1, 0)))
