"""The world that a saved agent was trained in: recording it, and finding it again."""

import dataclasses
from typing import Any

import numpy as np

from bandit_arena.core.problem import Problem
from bandit_arena.envs import BanditEnv, Luck, World
from bandit_arena.envs.engine.luck import DELAY
from bandit_arena.envs.engine.truth import mean_of

from ..data.evidence import DataEnv
from ..running.loops.seeds import seeds_of_run
from ..tasks.making import make_task, task_from_recipe
from ..tasks.task import Task

_EXACT = {"world": 1e-5, "data": 1e-12}


def in_training_world(task: Task, seed: int) -> Task:
    """Training stays in the world of the leaderboard's first run."""
    return dataclasses.replace(task, world_seed=seeds_of_run(seed, 0).world)


def origin_of(task: Task, seed: int, steps: int) -> dict[str, Any]:
    origin = {"recipe": task.recipe, "seed": seed, "steps": steps}
    if evidence := evidence_of(task):
        origin["minimize"] = evidence.measure.minimize
    return origin | dict([_marks(task)])


def evidence_of(task: Task) -> Any:
    return task.env.evidence if isinstance(task.env, DataEnv) else None


def task_of(agent: Any, named: Any, source: str, acts: bool = True) -> Task:
    """The agent's own task, or else the `named` one if that is the same world.

    Unless it `acts` there, the task's data and names may have changed, as a daily export's do.
    """
    origin = agent.training
    if named is not None:
        task = make_task(named)
    elif origin.get("recipe"):
        task = task_from_recipe(origin["recipe"])
    else:
        raise ValueError(f"{source} does not name a built-in environment: give it with --env")
    task = in_training_world(task, origin.get("seed", 0))
    difference = _difference(agent.problem, task.world(0)[1])
    if difference and (acts or not _are_akin(agent.problem, task.world(0)[1])):
        raise ValueError(f"{source} was trained on another problem than {task.label}: {difference}")
    evidence = evidence_of(task)
    if evidence and origin.get("minimize", False) != evidence.measure.minimize:
        raise ValueError(f"{source} and {task.label} disagree on whether lower is better")
    kind, marks = _marks(task)
    is_checked = origin.get(kind) and (acts or (kind == "world" and not difference))
    if is_checked and not (
        marks and np.allclose(origin[kind], marks, rtol=_EXACT[kind], atol=1e-6)
    ):
        raise ValueError(
            f"{source} was trained in another world than {task.label}: its options or data differ"
        )
    return task


def is_same_problem(problem: Problem, task: Task) -> bool:
    return _difference(problem, task.world(0)[1]) is None


def _marks(task: Task) -> tuple[str, list[float]]:
    """A world from data is known by the data, since the model that draws it may be improved."""
    if evidence := evidence_of(task):
        weights = np.sqrt(np.arange(1, evidence.tries.size + 1))
        return "data", [float(weights @ t.ravel()) for t in (evidence.tries, evidence.successes)]
    return "world", _world_marks(task)


def _world_marks(task: Task) -> list[float]:
    """A few numbers that tell worlds apart and, unlike a hash, forgive a machine's rounding."""
    world, problem = task.world(0)
    if isinstance(world, BanditEnv):
        world = world.world
    if not isinstance(world, World):
        return []
    luck = Luck(np.arange(64), np.zeros(1, dtype=np.int64))
    block = world.block(luck)
    actions = luck.choice(min(problem.action_count, 2**52), lane=DELAY)
    return mean_of(block.truth, block.rows, actions).reshape(8, 8).mean(axis=1).tolist()


def _are_akin(trained: Problem, offered: Problem) -> bool:
    """Whether they differ at most in which contexts, actions and levels they have."""
    one, other = (
        (each.context_noun, each.action_noun, [*(each.factors or ())], each.feature_count)
        for each in (trained, offered)
    )
    shared = set(trained.level_names[0]) & set(offered.level_names[0])
    return one == other and bool(shared)


def _difference(trained: Problem, offered: Problem) -> str | None:
    before, now = trained.as_dict(), offered.as_dict()
    for field in (
        "observation_space",
        "action_space",
        "context_names",
        "factors",
        "action_names",
        "masked",
    ):
        had, has = before[field], now[field]
        if had != has:
            return f"it has {field.replace('_', ' ')} {str(had)[:200]}, not {str(has)[:200]}"
    return None
