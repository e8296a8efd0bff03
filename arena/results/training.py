"""A finished training: the agent, how it fared, and what it believed along the way."""

from dataclasses import dataclass
from typing import Any, TypedDict

import numpy as np

from bandit_arena.agents.protocol import has_belief
from bandit_arena.core.checks import MAX_TABLE_CELLS
from bandit_arena.core.problem import Problem

from .. import text
from ..running.storage.manifest import Settings
from .results import Results
from .tables import rate_decimals


class Snapshot(TypedDict):
    step: int
    means: list[list[float]]
    deviations: list[list[float]]


class TrainingRecord(TypedDict):
    task: str
    agent: str
    steps: int
    notes: list[str]
    settings: Settings
    snapshots: list[Snapshot]
    """What the agent believed along the way."""
    means: list[list[float]] | None
    """The truth, contexts x actions."""
    saved: list[str]


@dataclass(frozen=True, repr=False)
class Training:
    """What `train` returns: the agent, and how it fared."""

    agent: Any
    problem: Problem
    results: Results | None
    """Its one run, unless it took no steps."""
    record: TrainingRecord

    def headline(self) -> str:
        """How it fared, in a sentence."""
        record = self.record
        taken = f"{record['agent']} took {record['steps']:,} steps in {record['task']}"
        if self.results is None:
            return f"{record['agent']} learned from its history of {record['task']}."
        row = self.results.leaderboard.iloc[0]
        outcome = f"reward rate {row.reward_rate:.{rate_decimals([row.reward_rate])}f}"
        if not np.isnan(row.regret):
            outcome += f", regret {row.regret:,.1f} and score {row.score:.3f}"
        elif not np.isnan(row.episode_return):
            outcome = f"return per episode {row.episode_return:,.3f}"
        return f"{taken}: {outcome}."

    def lessons(self) -> list[tuple[str, list[str], list[list[str]]]]:
        """Tables of what was learned, each as a title, headers and rows."""
        problem, agent = self.problem, self.agent
        if not (problem.context_count and has_belief(agent, "best_action")):
            return []
        context, action = problem.context_noun, problem.action_noun
        observations = map(problem.observation_at, range(problem.context_count))
        best = [problem.action_index(agent.best_action(each)) for each in observations]
        rows = [
            [name, problem.action_names[a]]
            for name, a in zip(problem.context_names, best, strict=True)
        ]
        title, headers = f"Best {action} per {context}", [context.title(), action.title()]
        if not has_estimates(agent, problem):
            return [(title, headers, rows)]
        estimates, deviations = agent.estimates(), agent.uncertainties()
        decimals = rate_decimals(estimates[np.arange(len(best)), best])

        def estimate(*cell: int) -> str:
            return f"{estimates[cell]:.{decimals}f} ± {1.96 * deviations[cell]:.{decimals}f}"

        rows = [[*row, estimate(*cell)] for row, cell in zip(rows, enumerate(best), strict=True)]
        lessons = [(title, [*headers, "Estimate (95%)"], rows)]
        if problem.exclusive and problem.context_count > 1:
            # A place that was hardly tried must not win on its prior alone.
            places = (estimates - deviations).argmax(axis=0)
            rows = [
                [
                    problem.action_names[sought],
                    problem.context_names[place],
                    estimate(place, sought),
                ]
                for sought, place in enumerate(places)
            ]
            title = f"Best {context} in which to look for each {action}"
            lessons.append((title, [*headers[::-1], "Estimate (95%)"], rows))
        return lessons

    def __repr__(self) -> str:
        tables = [
            f"{text.printable(title)}\n{text.grid(headers, rows, text_columns=(0, 1))}"
            for title, headers, rows in self.lessons()
        ]
        opening = "\n".join(map(text.printable, [*self.record["notes"], self.headline()]))
        return "\n\n".join([opening, *tables])


def has_estimates(agent: Any, problem: Problem, most: int = MAX_TABLE_CELLS) -> bool:
    return (
        has_belief(agent, "uncertainties")
        and 0 < problem.context_count * problem.action_count <= most
    )
