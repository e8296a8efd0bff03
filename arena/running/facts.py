"""What is stored about a task, beside its runs."""

import dataclasses

import numpy as np

from ..logs.intervals import interval
from ..tasks.log_task import LogTask
from ..tasks.task import Task
from .storage.manifest import Logged, TaskFacts
from .tally import MAX_TRAFFIC_LEVELS


def facts_of(task: Task, challenge: str | None = None) -> TaskFacts:
    """What tables and plots need to know of a task, to make sense of its tallies."""
    problem = task.problem
    factors = problem.factors or {problem.action_noun: problem.action_names}
    few_levels = sum(problem.level_counts) <= MAX_TRAFFIC_LEVELS
    terms = {"horizon": problem.horizon, **dataclasses.asdict(task.feedback)}
    return TaskFacts(
        horizon=problem.horizon,
        feedback=str(task.feedback),
        truth=task.truth,
        one_world=task.has_one_world,
        successes=problem.reward_range == (0, 1),
        levels={name: list(levels) for name, levels in factors.items()} if few_levels else {},
        challenge=challenge,
        notes=task.notes,
        ignores_seed=task.ignores_seed,
        log=_logged(task) if isinstance(task, LogTask) else None,
        recipe=task.recipe and task.recipe | {"terms": terms},
    )


def _logged(task: LogTask) -> Logged:
    rewards, extremes = task.env.steps.rewards, task.env.extremes
    low, high = np.clip(interval(rewards, *extremes), *extremes).tolist()
    return Logged(
        rows=len(rewards),
        value=float(rewards.mean()),
        low=low,
        high=high,
        extremes=list(extremes),
        share=task.supply.method_for(task.problem.horizon)[1],
        hidden=float(task.supply.hidden_choices()),
    )
