"""Plays one of a leaderboard's runs again, and keeps every step."""

from typing import Any

import numpy as np
import pandas as pd

from bandit_arena.agents.catalog import BUILT_IN

from ..entrants import Entrant
from ..running.run import one_run
from ..running.steps_of_a_run import steps_of
from ..running.storage.manifest import PairRecord, TaskFacts
from ..tasks.making import task_from_recipe
from ..tasks.task import Task


def trace_of(task: Task, entrant: Entrant, seed: int, run: int) -> pd.DataFrame:
    with one_run(task, entrant, seed, run) as (agent, played):
        steps, regrets = steps_of(agent, played)
    table, headers, problem = steps.table(), steps.columns, steps.problem
    taken, positions = np.unique(steps.actions, return_inverse=True)
    names = np.array([problem.action_names[action] for action in taken.tolist()], dtype=object)
    seen: Any = {name: table[name] for name in headers.context}
    columns = {
        "step": np.arange(len(table)),
        **({"context": seen[headers.context[0]]} if problem.context_count else seen),
        **{name: table[name] for name in headers.available},
        "action": names[positions],
        "action_index": steps.actions,
        "reward": steps.rewards,
        "regret": regrets,
        "cumulative_regret": regrets.cumsum(),
    }
    return pd.DataFrame(columns)


def rebuilt(facts: TaskFacts, pair: PairRecord) -> tuple[Task, Entrant]:
    """From stored results, which may name only what is built in."""
    if not (facts.recipe and pair.recipe and pair.recipe["name"] in BUILT_IN):
        raise ValueError(
            f"these results do not hold the code of {pair.agent} on {pair.task}: trace what "
            "evaluate returns. With the same out, it plays no stored run again"
        )
    entrant = Entrant(pair.agent, pair.recipe["name"], pair.recipe["options"])
    return task_from_recipe(facts.recipe), entrant
