"""Finds a log's contexts, actions and features among a policy's, by name."""

import re
from collections.abc import Sequence

import numpy as np

from bandit_arena.core import checks
from bandit_arena.core.aliases import Integers
from bandit_arena.core.designs import over_designs
from bandit_arena.core.problem import Problem
from bandit_arena.core.tables.spelling import name_key

from ..steps import Steps

UNKNOWN = -1


def positions_of(names: Sequence[str], known: Sequence[str], in_order: bool = True) -> Integers:
    """If no name is known and all are numbers, they may be indices into a list that is in order."""
    exact = {name: position for position, name in enumerate(known)}
    loose = {name_key(name): position for name, position in exact.items()}
    found = [exact.get(name, loose.get(name_key(name), UNKNOWN)) for name in names]
    if max(found) == UNKNOWN and all(map(_is_index, names)) and not any(map(_is_index, known)):
        indices = list(map(int, names))
        found = indices if in_order and max(indices) < len(known) else found
    elif max(found) == UNKNOWN and list(known) == [str(i) for i in range(len(known))]:
        numbered = [re.fullmatch(r".* ([0-9]{1,9})", name) for name in names]
        found = [exact.get(each[1], UNKNOWN) if each else UNKNOWN for each in numbered]
    return np.array(found, dtype=np.int64)


def contexts_among(problem: Problem, known: Sequence[str], in_order: bool = True) -> Integers:
    """Where each of the log's contexts lies among the policy's."""
    if len(known) == 1:
        return np.zeros(problem.context_count or 1, np.int64)
    if not problem.context_count:
        raise ValueError(
            "the policy needs discrete contexts, and the log's are features: name only the "
            "context columns that the policy sees"
        )
    if problem.context_names == ("everyone",):
        raise ValueError("the policy depends on the context: name the log's context columns")
    positions = positions_of(problem.context_names, known, in_order)
    if positions.min() == UNKNOWN:
        name = problem.context_names[int(positions.argmin())]
        raise ValueError(f"the policy has an {checks.unknown('context', name, known, 8)}")
    return positions


def actions_among(problem: Problem, theirs: Problem) -> Integers:
    """Where each of the log's actions lies among the policy's."""
    if len(problem.level_counts) != len(theirs.level_counts):
        positions = positions_of(problem.action_names, theirs.action_names)
    else:
        order = _factor_order(problem, theirs)
        pairs = zip(order, theirs.level_names, strict=True)
        levels = [positions_of(problem.level_names[factor], known) for factor, known in pairs]
        strides = np.cumprod([1, *theirs.level_counts[:0:-1]])[::-1]
        parts = [
            np.where(p == UNKNOWN, -np.inf, p * s) for p, s in zip(levels, strides, strict=True)
        ]
        in_order = np.concatenate([parts[i] for i in np.argsort(order)])
        positions = over_designs(in_order, problem.level_counts, np.add).clip(min=UNKNOWN)
    return positions.astype(np.int64)


def features_for(steps: Steps, theirs: Problem, names: Sequence[str] | None) -> np.ndarray:
    """Per row or, if the log's contexts are discrete, per context. `names` are the policy's own."""
    features = steps.features
    if steps.problem.context_count:
        try:
            features = np.array([name.split(" / ") for name in steps.problem.context_names], float)
        except ValueError:
            raise ValueError("the policy needs features: read the log with features=True") from None
    elif names and tuple(names) != steps.feature_names:
        own = {name_key(name): column for column, name in enumerate(steps.feature_names)}
        sources = {name.partition("=")[0] for name in own}
        for name in (n for n in names if name_key(n.partition("=")[0]) not in sources):
            raise ValueError(f"the policy needs the context column {name.partition('=')[0]!r}")
        # A category that this log lacks gets a column of zeros.
        features = np.pad(features, ((0, 0), (0, 1)))[:, [own.get(name_key(n), -1) for n in names]]
    if features.shape[1] != theirs.feature_count:
        raise ValueError(
            f"the policy takes {theirs.feature_count:,} features, "
            f"and the log has {features.shape[1]:,}"
        )
    return features


def _factor_order(problem: Problem, theirs: Problem) -> list[int]:
    """The log's factor for each of the policy's: by name if all are known, else by position."""
    order = positions_of([*(theirs.factors or [""])], [*(problem.factors or [""])]).tolist()
    return order if sorted(order) == [*range(len(order))] else [*range(len(order))]


def _is_index(name: str) -> bool:
    return bool(re.fullmatch("[0-9]{1,9}", name))
