"""Turns whatever names a task into a Task."""

import copy
import dataclasses
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import load_env_creator

from bandit_arena.core import checks
from bandit_arena.envs import ENTRY_POINTS, BanditEnv, Luck

from ..brackets import as_recipe, split_options
from ..logs.log import Log
from ..usercode.reference import Reference, import_user_module
from .catalog import TASKS
from .log_task import LogTask
from .problem_file import (
    FROM_DATA,
    from_data,
    is_table_file,
    kind_of_table,
    read_problem_file,
    with_full_paths,
)
from .task import Task
from .terms import STATED, TERMS, feedback_of, problem_of, remember_terms, with_terms
from .wrappers import without_watchers


def make_env(task: Any, **options: Any) -> Any:
    """The environment of a named task, an id or a problem file.

    It remembers what belongs to the task and not to it, such as a delay, for `evaluate`, `train`
    and `make_agent`.
    """
    made = make_task(task, **options)
    if made.is_replayed:
        raise ValueError(f"{made.label} is a log, which only evaluate, train and policy_value take")
    remember_terms(made)
    return made.env


def make_task(spec: Any, label: str | None = None, /, **settings: Any) -> Task:
    """`spec` is text, a problem file's path, an environment, or a class or factory of them.

    Options in brackets win over `settings`, and those over the task's own.
    """
    settings = {name: value for name, value in settings.items() if value is not None}
    if isinstance(spec, Task):
        return with_terms(dataclasses.replace(spec, label=label or spec.label), settings)
    label, recipe, source, options = label or label_of(spec), None, spec, settings
    if isinstance(spec, str | os.PathLike):
        name, typed = split_options(os.fspath(spec))
        given = settings | typed
        if is_table_file(name):
            name, given = kind_of_table(given), {"data": name} | given
        given = with_full_paths(given, Path.cwd()) if name in FROM_DATA else given
        source, options, name = _look_up(name, given)
        recipe = _recipe(name, given)
    elif isinstance(spec, gymnasium.Env):
        if spec.spec and spec.spec.id in ENTRY_POINTS and without_watchers(spec) is spec.unwrapped:
            recipe = _recipe(spec.spec.id, spec.spec.kwargs | settings)
    elif isinstance(spec, Log):
        return with_terms(LogTask.of(label, spec, None), settings)
    elif not callable(spec):
        raise ValueError(f"a task is a name, a problem file or an environment, not {spec!r}")

    try:
        env, terms = _build(source, options)
        if isinstance(env, Log):
            return with_terms(LogTask.of(label, env, recipe), terms)
        problem = _running("stepping it", lambda: problem_of(env))
        return with_terms(Task(label, env, problem, feedback_of(env), recipe), terms)
    except ValueError as error:
        is_named = str(error).startswith(Path(label).name) and is_table_file(label)
        raise ValueError(error if is_named else f"{label}: {error}") from None


def label_of(spec: Any) -> str:
    if isinstance(spec, str | os.PathLike):
        return os.fspath(spec)
    if isinstance(spec, gymnasium.Env):
        return spec.spec.id if spec.spec else type(spec.unwrapped).__name__
    if isinstance(spec, Task | Log):
        return getattr(spec, "label", "log")
    return getattr(spec, "__name__", "task")


def task_from_recipe(recipe: dict[str, Any]) -> Task:
    """Recipes come from saved files, so only names that run no user code are followed."""
    name = recipe["name"]
    if _recipe(name, {}) is None:
        raise ValueError(f"{name!r} is not built in: name the environment with --env")
    label = Path(name).name if _is_problem_file(name) else name
    if name in FROM_DATA and (data := recipe["options"].get("data")):
        label = " + ".join(Path(str(each)).name for each in np.ravel(data))
    return with_terms(make_task(name, label, **recipe["options"]), recipe.get("terms", {}))


def _look_up(name: str, given: dict[str, Any]) -> tuple[Any, dict[str, Any], str]:
    """What makes the environment, all of its options, and its name in full."""
    name = name.removeprefix("bandit_arena:")
    if name in TASKS:
        return TASKS[name].env_id, TASKS[name].with_options(given), name
    if name in FROM_DATA:
        return from_data(name), given, name
    if _is_problem_file(name):
        return *read_problem_file(Path(name), given), str(Path(name).resolve())
    module, _, env_id = name.rpartition(":")
    if module.endswith(".py") or (module and env_id.isidentifier()):
        return _running(name, Reference.parse(name).load), given, name
    if module:
        _running(name, lambda: import_user_module(module, Path.cwd()))
    if env_id not in gymnasium.registry:
        known = [*TASKS, *ENTRY_POINTS, *gymnasium.registry]
        raise ValueError(
            f"{checks.unknown('task', name, known, most=len(TASKS) + len(ENTRY_POINTS))}\n"
            "For an id from another package, write package:Id. A problem file ends in .toml."
        )
    return env_id, given, name


def _build(source: Any, options: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The environment, and those of the options that are terms of the task."""
    creator = source
    if isinstance(source, str):
        creator = gymnasium.spec(source).entry_point
        creator = load_env_creator(creator) if isinstance(creator, str) else creator
    takes = checks.option_defaults(creator) if callable(creator) else {}
    terms = {name: options[name] for name in TERMS if name in options}
    passed_on = {"horizon", *STATED} & takes.keys()
    options = {name: v for name, v in options.items() if name not in terms or name in passed_on}
    terms = {name: v for name, v in terms.items() if name == "horizon" or name not in passed_on}

    if isinstance(source, gymnasium.Env):
        if options:
            raise ValueError(f"an environment that is already made takes no {', '.join(options)}")
        env = _running("copying it", lambda: copy.deepcopy(without_watchers(source)))
    else:
        make = partial(gymnasium.make, source) if isinstance(source, str) else source
        env = _running("making it", lambda: make(**options))
    if isinstance(env, Log):
        return env, terms
    if not isinstance(env, gymnasium.Env):
        raise ValueError(f"this is not a Gymnasium environment: {env!r}")

    env = without_watchers(env)
    if isinstance(env, BanditEnv):
        env.spec = None  # It holds the options a second time, data and all.
        first_steps = np.arange(min(env.problem.horizon, env.world.block_steps))
        _running("its world", lambda: env.world.block(Luck(0, first_steps)))
    else:  # Settles whatever the constructor left to chance and a reset redraws.
        _running("resetting it", lambda: env.reset(seed=0))
    return env, terms


def _running(what: str, user_code: Callable[[], Any]) -> Any:
    try:
        return user_code()
    except ValueError, OSError, MemoryError:
        raise
    except Exception as error:
        raise ValueError(f"{what} failed with {type(error).__name__}: {error}") from None


def _recipe(name: str, options: dict[str, Any]) -> dict[str, Any] | None:
    if not (name in (*TASKS, *ENTRY_POINTS, *FROM_DATA) or _is_problem_file(name)):
        return None
    return as_recipe(name, options)


def _is_problem_file(name: str) -> bool:
    return name.lower().endswith(".toml")
