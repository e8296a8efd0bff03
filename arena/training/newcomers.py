"""The names in a history that a saved agent has not met, and the problem that holds them too."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete, MultiDiscrete

from bandit_arena.core import checks
from bandit_arena.core.problem import Problem
from bandit_arena.core.tables.column import Column
from bandit_arena.core.tables.spelling import name_key

_SERIAL = re.compile(r"\d+|\b[^\W\d]\b")
_SHORTEST_WORD, _LONG_WORD = 4, 9


def new_names(
    columns: Sequence[Column], known: Collection[str], noun: str, vouched: Collection[str]
) -> list[str]:
    """Those of the columns' names that are not known. One that looks misspelled is an error."""
    column = Column.joined(columns)
    keys, sure = {name_key(name): name for name in known}, set(map(name_key, vouched))
    names = column.names(allow_blank=True)[1]
    new = [name for name in names if name_key(name) not in keys]
    for name in (name for name in new if name_key(name) not in sure):
        for meant in (old for key, old in keys.items() if _is_slip(name_key(name), key)):
            for each in columns:
                is_other = [name_key(text) != name_key(name) for text in each.texts()]
                each.require(
                    np.array(is_other)[each.codes],
                    f"unknown {noun} {{}}. Did you mean {meant!r}? If it is new, pass it to --new",
                )
    return new


def with_names(problem: Problem, contexts: list[str], levels: list[list[str]]) -> Problem:
    """The new contexts, and each factor's new levels, come after the old ones."""
    added = [*contexts, *(name for each in levels for name in each)]
    if not added:
        return problem
    if problem.context_coordinates is not None or problem.action_coordinates is not None:
        raise ValueError(
            f"{checks.listing(added, 5)}: a new place needs coordinates. Add it to the table of "
            "places in the agent's problem file"
        )
    names = [[*old, *new] for old, new in zip(problem.level_names, levels, strict=True)]
    changes: dict[str, Any]
    if problem.factors:
        factors = dict(zip(problem.factors, names, strict=True))
        changes = {"action_space": MultiDiscrete([*map(len, names)]), "factors": factors}
    else:
        actions = Discrete(len(names[0]), start=problem.action_at(0))
        changes = {"action_space": actions, "action_names": names[0]}
    count, first = problem.context_count + len(contexts), problem.observation_at(0)
    changes |= {
        "observation_space": Discrete(count, start=first),
        "context_names": [*problem.context_names, *contexts],
    }
    return Problem(**problem.as_dict() | changes)


def growth_note(old: Problem, new: Problem) -> list[str]:
    nouns = [old.context_noun, *(old.factors or [old.action_noun])]
    before, after = ([each.context_names, *each.level_names] for each in (old, new))
    added = {
        noun: [name for name in has if name not in had]
        for noun, had, has in zip(nouns, map(set, before), after, strict=True)
    }
    return [f"New {noun}: {checks.listing(names, 12)}." for noun, names in added.items() if names]


def _is_slip(typed: str, known: str) -> bool:
    """Whether one is a typing slip for the other, and not the next in a series such as Ad 7."""
    if _SERIAL.sub("#", typed) == _SERIAL.sub("#", known):
        return False
    if re.sub(r"[\W_]", "", typed) == re.sub(r"[\W_]", "", known):
        return True
    if _SERIAL.sub("", typed).strip(" _-") == _SERIAL.sub("", known).strip(" _-"):
        return False
    length = max(len(typed), len(known))
    allowed = (length >= _SHORTEST_WORD) + (length >= _LONG_WORD)
    return _within(typed, known, allowed)


def _within(one: str, other: str, slips: int) -> bool:
    """A slip drops, adds or changes a letter, or swaps two."""
    while one and one[:1] == other[:1]:
        one, other = one[1:], other[1:]
    if not (one and other and slips):
        return max(len(one), len(other)) <= slips
    rests = [(one[1:], other), (one, other[1:]), (one[1:], other[1:])]
    rests += [(one[2:], other[2:])] * (one[:2] == other[1::-1])
    return any(_within(*rest, slips - 1) for rest in rests)
