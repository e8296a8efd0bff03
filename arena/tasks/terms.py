"""A task's terms: its horizon, its range of rewards and the timing of its feedback."""

import copy
import dataclasses
import math
from typing import Any

from bandit_arena.core import checks
from bandit_arena.core.problem import Problem
from bandit_arena.envs import BanditEnv

from .feedback import Feedback
from .masks import has_masks
from .probing import sample_rewards
from .task import Task
from .wrappers import keeps_its_meaning, without_watchers

_TIMING = ("delay", "random_delay", "batch")
STATED = ("reward_range", "masked", "per_action")
"""What a user may say of an environment that does not say it itself."""
TERMS = ("horizon", *STATED, *_TIMING)
FOREIGN_HORIZON = 1000
MAX_WAITING_CELLS = 200_000_000
MAX_STEPPED_ACTIONS = 100_000
_PROBED_STEPS = 256
_REMEMBERED = "bandit_arena_terms"


def with_terms(task: Task, terms: dict[str, Any]) -> Task:
    """The task with these of its TERMS changed."""
    for name in sorted(terms.keys() - set(TERMS)):
        raise ValueError(checks.unknown("option", name, TERMS))
    problem, timing = task.problem, {name: terms[name] for name in _TIMING if name in terms}
    if terms.get("horizon", problem.horizon) != problem.horizon:
        problem = dataclasses.replace(problem, horizon=terms["horizon"])
        if isinstance(task.env, BanditEnv):
            task.env.world.require_episode(problem.horizon)
    for name in (name for name in STATED if name in terms):
        if not task.is_stepped:
            raise ValueError(f"{name} is only for environments that do not state theirs")
        value: Any = (
            checks.array(name, terms[name], (2,)) if name == "reward_range" else terms[name]
        )
        problem = dataclasses.replace(problem, **{name: value})
    feedback = task.feedback.changed(**timing)

    waiting = min(problem.horizon, math.ceil(feedback.delay) + feedback.batch)
    what = "keeping the features of unanswered decisions"
    checks.table_size(what, waiting, problem.feature_count, limit=MAX_WAITING_CELLS)
    if task.is_stepped and task.truth != "none":
        what = "the number of actions whose true mean is asked for at every step"
        checks.whole_number(what, problem.action_count, high=MAX_STEPPED_ACTIONS)
    return dataclasses.replace(task, problem=problem, feedback=feedback)


def remember_terms(task: Task) -> None:
    """Notes them on the environment, where `problem_of` and `feedback_of` look."""
    setattr(task.env.unwrapped, _REMEMBERED, (task.problem, task.feedback))


def feedback_of(env: Any) -> Feedback:
    return getattr(env.unwrapped, _REMEMBERED, (None, Feedback()))[1]


def problem_of(env: Any) -> Problem:
    """What an environment states, or else what its spaces tell."""
    inner = env.unwrapped
    stated: Any = getattr(inner, "problem", None)
    terms: Any = getattr(inner, _REMEMBERED, [stated])[0]
    horizon = getattr(terms, "horizon", None) or (env.spec and env.spec.max_episode_steps)
    is_known = isinstance(terms, Problem) and keeps_its_meaning(env)
    reward_range = terms.reward_range if is_known else (-math.inf, math.inf)
    if isinstance(inner, BanditEnv) and "step" in inner.overridden_rules and terms is stated:
        low, high = reward_range
        # A subclass's `step` may return rewards that its Problem rules out.
        rewards = sample_rewards(inner, inner.problem, _PROBED_STEPS)
        if not all(low <= reward <= high for reward in rewards):
            reward_range = (-math.inf, math.inf)

    spaces = (env.observation_space, env.action_space)
    is_bare = isinstance(stated, Problem) and without_watchers(env) is inner
    is_stated = isinstance(terms, Problem)
    keeps_shapes = is_stated and all(
        a.shape == b.shape for a, b in zip(spaces, terms.spaces, strict=True)
    )
    known: dict[str, Any] = {
        "horizon": horizon or FOREIGN_HORIZON,
        "reward_range": reward_range,
        "masked": has_masks(env) if terms is stated else terms.masked,
        "per_action": keeps_shapes and terms.per_action,
    }
    if not (is_bare and spaces == stated.spaces):
        return Problem(*copy.deepcopy(spaces), **known)
    is_as_stated = all(getattr(stated, name) == value for name, value in known.items())
    return stated if is_as_stated else dataclasses.replace(stated, **known)
