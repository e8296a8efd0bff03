"""The context features that linear models use."""

from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from gymnasium.spaces import Box

from bandit_arena.core.aliases import Floats, Integers
from bandit_arena.core.problem import Problem

from ..engine import requirements
from ..engine.compiling import compiled, constant
from ..engine.situation import Situation
from ..engine.state import NOT_SAVED, Scratch
from .local_weights import MOST_JOINT_CONTEXTS

COORDINATE_UNIT_DEGREES = 0.5


def context_features(problem: Problem, with_one_hot: bool = True) -> Floats:
    """Per discrete context: a constant, a one-hot and, with a map, its centred coordinates."""
    count = problem.context_count
    requirements.require_table(count, count * with_one_hot)
    columns = [np.ones(count), _one_hot_value(problem) * np.eye(count, count * with_one_hot)]
    if problem.context_coordinates is not None:
        offsets = (problem.context_coordinates - problem.context_coordinates[0] + 180) % 360
        columns.append((offsets - offsets.mean(axis=0)) / COORDINATE_UNIT_DEGREES)
    return np.column_stack(columns)


def _one_hot_value(problem: Problem) -> float:
    return 1.0 if problem.context_coordinates is None else 0.5


@compiled
class Features(NamedTuple):
    """Gathers a situation's non-zero features, since one-hots make most of them zero."""

    by_context: Floats
    """Features that depend on the context index alone. The observation's own come after them."""
    local_value: float
    """The one-hot's value if its weights are local ones, and 0 if it is among the features."""
    positions: Annotated[Integers, NOT_SAVED]
    values: Scratch

    @classmethod
    def start(cls, problem: Problem, scale: bool) -> Self:
        requirements.require_vector(problem)
        space: Any = problem.observation_space
        are_local = problem.context_count > MOST_JOINT_CONTEXTS
        if problem.context_count:
            table = context_features(problem, with_one_hot=not are_local)
        else:
            # The textbook rule has no intercept, which suits a Box that is centred on zero.
            centred = isinstance(space, Box) and np.array_equal(space.low, -space.high)
            table = np.ones((1, 0 if centred and space.high.all() and not scale else 1))
        size = table.shape[1] + problem.feature_count
        local_value = are_local * _one_hot_value(problem)
        return cls(constant(table), local_value, np.zeros(size, np.int64), np.zeros(size))

    def gather(self, situation: Situation, prior: Any) -> int:
        """Fills the start of `positions` and `values`, and returns how many there are."""
        count, fixed = 0, self.by_context.shape[1]
        for position in range(len(self.values)):
            value = (
                self.by_context[situation.context, position]
                if position < fixed
                else prior.scaled(position - fixed, situation.features[position - fixed])
            )
            if value != 0:
                self.positions[count], self.values[count] = position, value
                count += 1
        return count

    def dense(self, situation: Situation, prior: Any) -> Floats:
        own = [prior.scaled(column, value) for column, value in enumerate(situation.features)]
        return np.concatenate([self.by_context[situation.context], own])
