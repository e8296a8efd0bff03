"""Turns a log's columns into arrays, and checks them against each other."""

import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Discrete, MultiDiscrete

from bandit_arena.core import checks
from bandit_arena.core.aliases import Floats
from bandit_arena.core.problem import Problem
from bandit_arena.core.tables.column import Column
from bandit_arena.core.tables.reading import read_columns
from bandit_arena.core.tables.sources import Dialect

from ..data.outcomes import tries_and_totals
from ..data.records import CLICK_COLUMNS
from ..steps import Steps
from .actions import read_actions
from .contexts import read_contexts
from .propensities import read_propensities, require_fractions, uniform_propensities


class Layout(NamedTuple):
    """`Log` describes these."""

    action: tuple[str, ...]
    reward: str | None
    propensity: str | None
    context: tuple[str, ...]
    categorical: tuple[str, ...]
    available: tuple[str, ...]
    features: bool
    per_action: bool
    actions: Any
    reward_range: Any
    exact_names: bool
    dialect: Dialect


def read_log(data: Any, layout: Layout) -> tuple[Steps, Floats, list[str]]:
    """The decisions whose reward is known, their propensities, and notes."""
    files = [_read_file(source, layout) for source in _sources(data, layout)]
    rewards = np.concatenate([file.rewards for file in files])
    columns = {role: Column.joined([f.columns[role] for f in files]) for role in files[0].columns}

    def of(kind: str) -> list[Column]:
        return [columns[f"{kind} {name}"] for name in getattr(layout, kind)]

    actions = read_actions(of("action"), of("available"), layout.actions, layout.exact_names)
    contexts = read_contexts(of("context"), len(rewards), layout, actions.count)
    known: dict[str, Any] = {"factors": actions.levels}
    space: Any = MultiDiscrete([len(names) for names in actions.levels.values()])
    if len(actions.levels) == 1:
        ((noun, names),) = actions.levels.items()
        space, known = Discrete(len(names)), {"action_names": names, "action_noun": noun}
    problem = Problem(
        contexts.space,
        space,
        len(rewards),
        _reward_range(files, rewards, layout.reward_range),
        contexts.names,
        context_noun=of("context")[0].header if len(layout.context) == 1 else "context",
        masked=actions.offered is not None,
        per_action=layout.per_action,
        **known,
    )
    seen = contexts.indices, contexts.features
    steps = Steps(problem, *seen, actions.indices, rewards, actions.offered, contexts.feature_names)
    if layout.propensity is None:
        propensities = uniform_propensities(steps)
    else:
        propensities = np.concatenate([file.propensities for file in files])
        require_fractions(columns["propensity"], propensities, steps)
    notes = [note for file in files for note in file.notes]
    return steps, propensities, notes + actions.notes + contexts.notes


class _File(NamedTuple):
    columns: dict[str, Column]
    rewards: Floats
    propensities: Floats
    notes: list[str]


def _sources(data: Any, layout: Layout) -> list[Any]:
    if not layout.action:
        raise ValueError("action must name the column of actions, or those that make up a design")
    if layout.available and len(layout.available) != len(layout.action):
        raise ValueError("available must name one column for each column of action")
    for name in set(layout.categorical) - set(layout.context):
        raise ValueError(f"categorical: {checks.unknown('context column', name, layout.context)}")
    sources = list(data) if checks.is_list(data) else [data]
    paths = [Path(each).resolve() for each in sources if isinstance(each, str | Path)]
    if not sources or len(set(paths)) < len(paths):
        raise ValueError("name one or more tables, and each only once")
    return sources


def _read_file(source: Any, layout: Layout) -> _File:
    wanted: dict[str, Any] = {
        f"{kind} {name}": name
        for kind in ("action", "available", "context")
        for name in getattr(layout, kind)
    }
    wanted["reward"] = str(layout.reward) if layout.reward else ["reward", *CLICK_COLUMNS]
    wanted |= {"propensity": layout.propensity} if layout.propensity else {}
    columns = read_columns(source, wanted, layout.dialect)
    propensities = read_propensities(columns["propensity"]) if layout.propensity else np.zeros(0)
    try:
        tries, rewards, notes = tries_and_totals(columns["reward"], None, "clicks")
    except ValueError:
        tries, rewards, notes = tries_and_totals(columns["reward"], None, "amounts")
    if not (is_known := tries > 0).all():
        columns = {role: column.only(is_known) for role, column in columns.items()}
        rewards, propensities = rewards[is_known], propensities[is_known[: len(propensities)]]
    for name in layout.action:
        columns[f"action {name}"].require(~columns[f"action {name}"].is_blank(), "it is blank")
    return _File(columns, rewards, propensities, notes)


def _reward_range(files: list[_File], rewards: Floats, given: Any) -> tuple[float, float]:
    if given is None:
        return (0, 1) if 0 <= rewards.min() <= rewards.max() <= 1 else (-math.inf, math.inf)
    low, high = checks.array("reward_range", given, (2,)).tolist()
    for file in files:
        fits = (low <= file.rewards) & (file.rewards <= high)
        file.columns["reward"].require(fits, f"{{}} is outside [{low:g}, {high:g}]")
    return low, high
