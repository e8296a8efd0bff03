"""Turns a problem's structure into effects: weights that several actions or contexts share."""

import itertools
from collections.abc import Iterator
from typing import Annotated, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bandit_arena.core.aliases import Floats, Integers
from bandit_arena.core.problem import Problem

from ..beliefs.levels import level_position
from ..beliefs.local_weights import MOST_CELLS, MOST_JOINT_CONTEXTS
from ..engine import requirements
from ..engine.compiling import compiled, constant
from ..engine.state import NOT_SAVED, Scratch

MAX_WEIGHTS = 512
"""Shared ones. An update costs the square of their number."""
MAX_LOCAL_WEIGHTS = 128
"""Each context's. A choice costs the cube of their number."""
_MODELS = 8
BAND_QUANTILES = np.linspace(0, 1, 13)[1:-1] ** 2.5
"""The bands are narrower at short distances."""
AREA_PATTERNS = 3
MAX_WEIGHTED_ARMS = 128
"""Over all contexts together."""
MAX_LOCAL_ARMS = 16

_OF_EACH_CONTEXT = ("level_in_context", "context", "arm")


class Term(NamedTuple):
    """A group of weights. Each context and level uses one of them, times a value."""

    kind: str
    """The field of `Prior` that gives the weights' size."""
    which: Integers
    values: Floats
    is_local: bool = False
    """Whether each context has weights of its own, which `which` counts within it."""

    @property
    def size(self) -> int:
        return int(self.which.max()) + 1


def terms_of(problem: Problem, with_tide: bool, joint: bool) -> list[Term]:
    """Those that the problem supports and that there is room for, with the local ones last.

    `joint` makes each context's own weights shared ones.
    """
    shape = contexts, levels = problem.context_count, sum(problem.level_counts)
    requirements.require_table(*shape)
    terms: list[Term] = []

    def term_for(kind: str, which: ArrayLike, values: Floats) -> Term:
        which, is_own = np.asarray(which), kind in _OF_EACH_CONTEXT
        if is_own and joint:
            which = np.arange(contexts)[:, None] * (which.max() + 1) + which
        spread = np.broadcast_to(which, shape), np.broadcast_to(values, shape)
        return Term(kind, *spread, is_own and not joint)

    for term in itertools.starmap(term_for, _possible_terms(problem)):
        local, shared = (
            sum(t.size for t in [*terms, term] if t.is_local is x) for x in (True, False)
        )
        cells = _MODELS * contexts * local * (shared + local + 2)
        if shared <= MAX_WEIGHTS and local <= MAX_LOCAL_WEIGHTS and cells <= MOST_CELLS:
            terms.append(term)
    if with_tide:
        if len(problem.level_counts) == 1:
            terms.append(term_for("arm", np.arange(levels), np.ones(levels)))
        # The last shared weight. It is no part of an action's worth: only feedback is told of it.
        terms.append(term_for("tide", 0, np.zeros(levels)))
    return sorted(terms, key=lambda term: term.is_local)


def suits_one_matrix(problem: Problem) -> bool:
    """Whether the contexts are few, and there is room for their weights among the shared ones."""
    few = problem.context_count <= MOST_JOINT_CONTEXTS
    return few and (len(problem.level_counts) == 1 or _fits_in_one_matrix(problem))


def _fits_in_one_matrix(problem: Problem) -> bool:
    return (problem.context_count + 1) * (sum(problem.level_counts) + 1) <= MAX_WEIGHTS


def can_follow_a_tide(problem: Problem, joint: bool) -> bool:
    """Whether weights alone can tell the actions apart. Rival targets have no base rate to move."""
    contexts, levels = problem.context_count, sum(problem.level_counts)
    if problem.exclusive:
        return False
    if len(problem.level_counts) == 1:
        return contexts * levels <= MAX_WEIGHTED_ARMS or (levels <= MAX_LOCAL_ARMS and not joint)
    if joint:
        return _fits_in_one_matrix(problem)
    return levels < MAX_LOCAL_WEIGHTS and _MODELS * contexts * 2 * (levels + 2) ** 2 <= MOST_CELLS


def _possible_terms(problem: Problem) -> Iterator[tuple[str, ArrayLike, Floats]]:
    """The most useful first."""
    sizes, several_contexts = problem.level_counts, problem.context_count > 1
    levels = np.arange(sum(sizes))
    always = np.ones(len(levels))
    once_per_action = always * (levels < sizes[0])

    yield "base", 0, once_per_action
    # Independent arms in a single context share nothing, so their cells say it all.
    if several_contexts or len(sizes) > 1 or problem.exclusive:
        yield "level", levels, always
    if several_contexts and len(sizes) > 1:
        yield "level_in_context", levels, always
    if several_contexts and not problem.exclusive:
        yield "context", 0, once_per_action

    distances = problem.action_distances
    if distances is not None and len(sizes) == 1 and np.ptp(distances) > 0:
        nearness = (distances.max() - distances) / distances.std()
        yield "nearness", 0, nearness
        yield "reach", levels, nearness
        yield "band", np.searchsorted(np.quantile(distances, BAND_QUANTILES), distances), always
    if problem.context_distances is not None and problem.context_distances.any():
        for pattern in _smooth_patterns(problem.context_distances):
            yield "area", levels, pattern[:, None]


def _smooth_patterns(distances: Floats) -> Floats:
    """The main ways in which a smooth function can vary over the map, with unit total variance."""
    similarity = np.exp(-distances / np.median(distances[distances > 0]))
    similarity -= similarity.mean(axis=0)
    similarity -= similarity.mean(axis=1, keepdims=True)
    variances, axes = np.linalg.eigh(similarity)
    patterns = (axes * np.sqrt(variances.clip(min=0))).T[:0:-1][:AREA_PATTERNS]
    # An eigenvector's sign is arbitrary, and a saved agent must meet the same one elsewhere.
    patterns *= np.sign(patterns @ np.sqrt(np.arange(len(distances))))[:, None]
    return patterns / np.sqrt((patterns**2).sum(axis=0).mean())


@compiled
class Effects(NamedTuple):
    """The terms as a sparse matrix, with a row per context and level and a column per weight."""

    row_starts: NDArray[np.uintp]
    columns: NDArray[np.uintp]
    entries: Floats
    sizes: Integers
    level_count: int
    positions: Annotated[NDArray[np.uintp], NOT_SAVED]
    values: Scratch

    @classmethod
    def start(cls, terms: list[Term], sizes: tuple[int, ...]) -> Self:
        offsets = np.cumsum([0, *(term.size for term in terms[:-1])])
        columns = np.stack([term.which.ravel() for term in terms], axis=1) + offsets
        entries = np.stack([term.values.ravel() for term in terms], axis=1)
        present, most = entries != 0, len(terms) * len(sizes)
        return cls(
            constant(np.append(0, present.sum(axis=1).cumsum()), np.uintp),
            constant(columns[present], np.uintp),
            constant(entries[present]),
            constant(sizes, np.int64),
            sum(sizes),
            np.zeros(most, np.uintp),
            np.zeros(most),
        )

    def span(self, context: int, level: int) -> range:
        row = context * self.level_count + level
        return range(self.row_starts[row], self.row_starts[row + 1])

    def gather(self, context: int, action: int) -> int:
        """Fills `positions` and `values` with an action's features, and returns their number."""
        count = 0
        for factor in range(len(self.sizes)):
            for entry in self.span(context, level_position(action, self.sizes, factor)):
                self.positions[count], self.values[count] = self.columns[entry], self.entries[entry]
                count += 1
        return count

    def dense(self, context: int, weight_count: int) -> Floats:
        """One context's rows."""
        starts = self.row_starts[context * self.level_count :][: self.level_count + 1].astype(int)
        levels = np.repeat(np.arange(self.level_count), np.diff(starts))
        rows, span = np.zeros((self.level_count, weight_count)), slice(starts[0], starts[-1])
        rows[levels, self.columns[span]] = self.entries[span]
        return rows
