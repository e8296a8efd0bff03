"""What an agent needs of a problem and of its options, checked before it is built."""

import math

from bandit_arena.core.checks import MAX_TABLE_CELLS
from bandit_arena.core.problem import Problem

from ..protocol import NotApplicable

LARGEST_OPTION = 1e100
"""Beyond this, a product overflows and scores turn into NaN."""
LARGEST_INPUT = 1e140
"""Beyond this, a sum of the squares of features or rewards can overflow."""


def context_rows(problem: Problem, pooled: bool) -> int:
    """How many contexts a table tells apart."""
    if not isinstance(pooled, bool):
        raise ValueError(f"pooled must be True or False, not {pooled!r}")
    if not (pooled or problem.context_count):
        raise NotApplicable(
            "it keeps a table per context, and the observations are not Discrete "
            "(pooled=True ignores them)"
        )
    return 1 if pooled else problem.context_count


def require_vector(problem: Problem) -> None:
    if not (problem.context_count or problem.feature_count):
        raise NotApplicable(f"it cannot make a feature vector from {problem.observation_space}")


def fits_in_table(*sizes: int) -> bool:
    return math.prod(sizes) <= MAX_TABLE_CELLS


def require_table(*sizes: int, limit: int = MAX_TABLE_CELLS) -> None:
    if math.prod(sizes) > limit:
        shape = " x ".join(f"{size:,}" for size in sizes)
        raise NotApplicable(f"it needs a table of {shape} cells, and the limit is {limit:,}")


def has_bounded_rewards(problem: Problem) -> bool:
    return math.isfinite(problem.reward_range[1] - problem.reward_range[0])


def require_bounded_rewards(problem: Problem) -> None:
    if not has_bounded_rewards(problem):
        raise NotApplicable("it needs bounded rewards, and these are unbounded")


def reward_span(problem: Problem) -> float:
    require_bounded_rewards(problem)
    return problem.reward_range[1] - problem.reward_range[0] or 1.0


def rate_frame(problem: Problem) -> tuple[float, float]:
    """The origin and the unit that map bounded rewards onto [0, 1]."""
    if not has_bounded_rewards(problem):
        return 0.0, 1.0
    return problem.reward_range[0], reward_span(problem)


def largest_deviation(problem: Problem) -> float:
    """The largest standard deviation that bounded rewards can have, or 1 for unbounded ones."""
    span = problem.reward_range[1] - problem.reward_range[0]
    return span / 2 if 0 < span < math.inf else 1.0
