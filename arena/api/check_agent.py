"""Tells an agent's author what would go wrong on a leaderboard."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from bandit_arena.agents import NotApplicable
from bandit_arena.agents.protocol import notify_episode_end, require_masks_taken
from bandit_arena.core import checks
from bandit_arena.core.designs import by_factor

from ..entrants import make_entrant
from ..running.failures import summary_of, traceback_of
from ..running.loops.plain import act_within
from ..running.run import require_unchanged
from ..tasks.making import make_task
from ..tasks.masks import checked_mask_of
from ..tasks.probing import convert_reward, seed_shared_generators
from ..tasks.task import Task
from ..usercode.global_generators import keeping_globals, seed_globals

USUAL_TASKS = ("AdDesign-v0", "PewterRegions-v0")
_HORIZON = 60
_NOT_REPEATABLE = (
    "it chooses differently given the same seed: draw only from the rng that the constructor "
    "receives or from the global generators, and share nothing between instances"
)


def check_agent(agent: Any, tasks: Any = USUAL_TASKS) -> None:
    """Tries an agent on short episodes, and raises a ValueError that lists whatever is wrong."""
    entrant = make_entrant(agent)
    try:
        build = partial(entrant.factory(), **entrant.options)
    except ValueError:
        raise
    except Exception as error:
        raise ValueError(f"{entrant.label} does not load:\n{traceback_of(error)}") from None
    snapshot = entrant.snapshot
    findings, refusals = [], []
    specs = tasks if checks.is_list(tasks) else [tasks]
    for task in (make_task(spec, horizon=_HORIZON) for spec in specs):
        try:
            with keeping_globals():
                findings += [f"On {task.label}, {each}" for each in _findings(build, task)]
        except NotApplicable as refusal:
            refusals.append(f"It does not apply to {task.label}: {refusal}")
    is_repeatable = not any(finding.endswith(_NOT_REPEATABLE) for finding in findings)
    if snapshot and (snapshot.is_superseded or not is_repeatable):
        if is_repeatable:
            findings.append(f"In an earlier call, {_NOT_REPEATABLE}")
        snapshot.mark_superseded()
    if findings or len(refusals) == len(specs):
        raise ValueError("\n".join([f"{entrant.label} is not ready:", *(findings or refusals)]))


def _findings(build: Callable[..., Any], task: Task) -> list[str]:
    play = partial(_play, build, task)
    # The first episode is the reference, so nothing may be built before it.
    first_actions: list[int] = []
    basic_loop = "it fails in a plain loop of act and update"
    if fault := _fault(basic_loop, lambda: first_actions.extend(play())):
        # Every further trial would fail for the same reason.
        return [_fault("it cannot be built as cls(problem, rng)", partial(play, steps=0)) or fault]
    second_actions: list[int] = []
    _fault(basic_loop, lambda: second_actions.extend(play()))
    faults = [
        _fault("it fails when feedback comes late and in batches", partial(play, batch=7)),
        _fault(
            "it fails on feedback for a decision that it did not make", partial(play, history=5)
        ),
        _fault("it fails when used past the horizon", partial(play, steps=3 * _HORIZON)),
    ]
    if second_actions != first_actions and not task.ignores_seed:
        faults.append(_NOT_REPEATABLE)
    return [fault for fault in faults if fault]


def _fault(what: str, trial: Callable[[], Any]) -> str | None:
    try:
        trial()
    except NotApplicable:
        raise
    except (Exception, SystemExit) as error:
        return f"{what}: {summary_of(error)}\n{traceback_of(error)}".rstrip()
    return None


def _play(
    build: Callable[..., Any],
    task: Task,
    steps: int = _HORIZON,
    batch: int = 1,
    history: int = 0,
) -> list[int]:
    seed_globals(0)
    env = copy.deepcopy(task.env)
    problem, given = task.problem, task.problem.own_copy(0)
    agent = build(given, np.random.default_rng(0))
    require_masks_taken(agent, problem)
    seed_shared_generators(env, 0)
    observation, info = env.reset(seed=0)
    indices, waiting = [], []
    for step in range(history + steps):
        if isinstance(observation, np.ndarray):
            observation.flags.writeable = False
        mask = checked_mask_of(env, observation, info, problem) if problem.masked else None
        if step < history:
            firsts = [] if mask is None else map(np.argmax, by_factor(mask, problem.level_counts))
            index = int(np.ravel_multi_index([*firsts], problem.level_counts)) if firsts else 0
        else:
            index = problem.action_index(act_within(mask, agent, observation, problem))
        upcoming, reward, ended, cut, info = env.step(problem.action_at(index))
        indices.append(index)
        waiting.append((observation, problem.action_at(index), convert_reward(reward)))
        while waiting and (step + 1) % batch == 0:
            agent.update(*waiting.pop(0))
        observation = upcoming
        if ended or cut:
            notify_episode_end(agent, upcoming, ended)
            observation, info = env.reset(seed=step)
    require_unchanged(given, problem)
    return indices
