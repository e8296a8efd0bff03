"""What an agent has come to believe."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
lazy from scipy import stats

from bandit_arena.agents.beliefs.averages import Averages
from bandit_arena.agents.beliefs.linear import LinearModel
from bandit_arena.core import checks
from bandit_arena.core.aliases import Floats
from bandit_arena.core.problem import Problem

from ..results.training import Training
from . import style

_MOST_ACTIONS = 8


def posteriors(agent: Any, context: int | str = 0, ax: Axes | None = None) -> Axes:
    """The posterior density of each action's mean in one context, for the eight best at most."""
    agent = style.agent_of(agent)
    problem, row = agent.problem, _context_index(agent.problem, context)
    observation = [problem.observation_at(row)]
    means, deviations = agent.estimates(observation), agent.uncertainties(observation)
    ax = style.axis(ax)
    lines, names = _densities([ax], agent, means, deviations)
    ax.set_ylabel("Density")
    style.legend(ax, lines, names)
    style.title(ax, f"Posteriors: {problem.context_names[row]}{_cut(names, problem)}")
    return ax


def narrowing(training: Training, context: int | str = 0, ax: Axes | None = None) -> Axes:
    """The same densities at four moments of a training."""
    snapshots = training.record["snapshots"] if isinstance(training, Training) else None
    if not snapshots:
        raise ValueError("this plot needs what train returns, for a built-in agent's small table")
    problem, row = training.problem, _context_index(training.problem, context)
    means = np.array([snapshot["means"][row] for snapshot in snapshots])
    deviations = np.array([snapshot["deviations"][row] for snapshot in snapshots])
    ax, axes = style.panels(ax, len(snapshots), 4.8, stacked=True)
    lines, names = _densities(axes, training.agent, means, deviations)
    for panel, snapshot in zip(axes, snapshots, strict=True):
        panel.set_ylabel(f"Step\n{snapshot['step']:,}", rotation=0, ha="right", va="center", size=9)
        panel.set_yticks([])
        panel.tick_params(labelbottom=panel is axes[-1])
    style.legend(ax, lines, names, of_figure=True)
    style.title(ax, f"Posteriors over time: {problem.context_names[row]}{_cut(names, problem)}")
    return ax


def learned_and_true(agent: Any, env: Any = None, ax: Axes | None = None) -> Axes:
    """Estimates beside the true means, on one colour scale. A training needs no `env`."""
    problem: Problem = agent.problem
    if env is not None:
        truth = env.unwrapped.expected_reward
        contexts = map(problem.observation_at, range(problem.context_count))
        actions = range(problem.action_count)
        true = np.array([[truth(c, problem.action_at(a)) for a in actions] for c in contexts])
    elif isinstance(agent, Training) and agent.record["means"]:
        true = np.array(agent.record["means"])
    else:
        raise ValueError("this plot needs the environment, for its true means")
    tables = {"Learned": style.agent_of(agent).estimates(), "True": true}
    rows, columns = problem.context_names, problem.action_names
    if len(columns) > len(rows):  # The longer list of names reads better down the side.
        rows, columns, tables = columns, rows, {name: table.T for name, table in tables.items()}

    ax, axes = style.panels(ax, 2, 0.9 + style.height_for(min(len(rows), 25)))
    low, high = min(t.min() for t in tables.values()), max(t.max() for t in tables.values())
    for panel, (name, table) in zip(axes, tables.items(), strict=True):
        image = panel.imshow(table, vmin=low, vmax=high, aspect="auto", interpolation="none")
        style.name_ticks(panel.xaxis, columns, 10, 20, rotation=90)
        style.title(panel, name)
    style.name_ticks(ax.yaxis, rows, 35)
    axes[1].set_yticks([])
    ax.figure.colorbar(image, ax=axes[1], label="Mean reward", aspect=30)
    return ax


def _densities(
    axes: list[Axes], agent: Any, means: Floats, deviations: Floats
) -> tuple[list[Any], list[str]]:
    """Draws a row of moments on each axis, for the actions that lead in the last row."""
    shown = np.argsort(-means[-1], kind="stable")[:_MOST_ACTIONS].tolist()
    means, deviations = means[:, shown], deviations[:, shown].clip(min=1e-9)
    low = float((means - 4 * deviations).min())
    high = float((means + 4 * deviations).max())
    if are_rates := _believes_in_rates(agent):
        low, high = max(low, 0), min(high, 1)
    shades = shown if agent.problem.action_count <= len(style.COLOURS) else range(len(shown))
    for ax, row, spreads in zip(axes, means, deviations, strict=True):
        lines = []
        for shade, mean, deviation in zip(shades, row, spreads, strict=True):
            x = np.linspace(max(low, mean - 5 * deviation), min(high, mean + 5 * deviation), 82)[
                1:-1
            ]
            size = mean * (1 - mean) / deviation**2 - 1
            if are_rates and size > 0:  # Exact for Beta counts, and matched in moments otherwise.
                density = stats.beta.pdf(x, mean * size, (1 - mean) * size)
            else:
                density = stats.norm.pdf(x, mean, deviation)
            lines += ax.plot(x, density, color=style.colour(shade), lw=1.5)
            ax.fill_between(x, density, color=style.colour(shade), alpha=0.08, lw=0)
        ax.set(xlim=(low, high), ylim=(0, None))
    axes[-1].set_xlabel("Mean reward")
    return lines, [agent.problem.action_names[action] for action in shown]


def _believes_in_rates(agent: Any) -> bool:
    belief = agent.belief
    is_normal = isinstance(belief, Averages) or (
        isinstance(belief, LinearModel) and not belief.logistic
    )
    return agent.problem.reward_range == (0, 1) and not is_normal


def _cut(names: list[str], problem: Problem) -> str:
    return f", best {len(names)} of {problem.action_count:,}" * (len(names) < problem.action_count)


def _context_index(problem: Problem, context: int | str) -> int:
    if not problem.context_count:
        raise ValueError("this plot needs a problem with discrete contexts")
    if not isinstance(context, str):
        return checks.whole_number("context", context, 0, problem.context_count - 1)
    if context not in problem.context_names:
        raise ValueError(checks.unknown(problem.context_noun, context, problem.context_names))
    return problem.context_names.index(context)
