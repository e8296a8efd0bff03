"""Which of a history's columns say what."""

import dataclasses
from typing import Any

from bandit_arena.core import checks
from bandit_arena.core.problem import Problem
from bandit_arena.core.tables.sources import Dialect

from ..data.evidence import Evidence
from ..data.records import CLICK_COLUMNS, IMPRESSION_COLUMNS, Schema, several


def schema_for(problem: Problem, named: dict[str, Any], evidence: Evidence | None) -> Schema:
    """The usual names, after those of the problem's own data, unless the user gives others."""
    own = evidence.schema if evidence else Schema({}, {}, [], [])
    own_contexts = [name for names in own.contexts.values() for name in names]
    contexts = {"context": [*own_contexts, problem.context_noun, "context"]}
    if len(own.contexts) > 1 and "context" not in named:
        contexts = {role: list(names) for role, names in own.contexts.items()}
    actions = {f"factor {name}": [named.pop(name, name)] for name in problem.factors or {}}
    if "action" in named or not actions:
        actions = {"action": [*own.actions.get("action", []), problem.action_noun, "action"]}
    outcomes = {
        "reward": [*own.reward, "reward", *CLICK_COLUMNS, "found", "success", "successes"],
        "count": [*own.count, "count", *IMPRESSION_COLUMNS, "tries", "trials"],
    }
    if own.kind == "amounts":  # Clicks are no stand-in for revenue.
        outcomes["reward"] = [*own.reward, "reward"]
    dialect = Dialect(**{key: named.pop(key) for key in Dialect._fields if key in named})
    time, adjust = named.pop("time", own.time), several("adjust", named.pop("adjust", own.adjust))
    for role, name in named.items():
        holder = next((each for each in (contexts, actions, outcomes) if role in each), None)
        if holder is None:
            roles = ["context", "action", *(problem.factors or ()), *outcomes, "time", "adjust"]
            raise ValueError(checks.unknown("role", role, roles))
        holder[role] = [name]
    optional = {"count", "exclude", *(contexts if problem.context_count == 1 else ())}
    return dataclasses.replace(
        own,
        contexts=contexts,
        actions=actions,
        reward=list(dict.fromkeys(outcomes["reward"])),
        count=list(dict.fromkeys(outcomes["count"])),
        kind="fractions" if problem.reward_range == (0, 1) else "amounts",
        optional=frozenset(optional - set(named)),
        adjust=adjust,
        time=time,
        dialect=dialect if dialect != Dialect() else own.dialect,
    )
