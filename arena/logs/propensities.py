"""Reads a log's propensities, and refuses those that cannot be right."""

import numpy as np
from scipy.special import chdtrc

from bandit_arena.core.aliases import Floats
from bandit_arena.core.designs import by_factor
from bandit_arena.core.tables.column import Column

from ..data.sums import codes_of, members_of
from ..steps import Steps

_ROUNDING, _SMALLEST = 1e-6, 1e-30
_IMPLAUSIBLE, _LEAST_EXPECTED, _FEWEST_FOR_PERCENT = 1e-9, 5, 80
_IN_PERCENT = "A propensity is a fraction: if these are in percent, divide them by 100"


def read_propensities(column: Column) -> Floats:
    if isinstance(column.values, list):
        has_sign = np.array(["%" in text for text in column.values])
        column.require(~has_sign[column.codes], f"{{}} is in percent. {_IN_PERCENT}")
    values = column.numbers(small=True)
    column.require(~np.isnan(values), "the propensity is missing")
    column.require(
        values >= _SMALLEST,
        "{} is no chance for an action that was taken. If it was rounded, export more digits",
    )
    column.require(values <= 1 + _ROUNDING, f"{{}} is above 1. {_IN_PERCENT}")
    return values.clip(max=1)


def require_fractions(column: Column, propensities: Floats, steps: Steps) -> None:
    """Among 100 actions or more, percentages may all be below 1. Their inverses give them away."""
    if steps.problem.action_count < _FEWEST_FOR_PERCENT:
        return
    shown = np.bincount(steps.contexts[members_of(codes_of(steps.contexts, steps.actions))])
    choices = np.minimum(shown[steps.contexts], steps.offer_sizes()).mean()
    if 0.8 < 100 * np.mean(1 / propensities) / choices < 1.25:
        problem = f"{column.text_at(0)!r} and the rest are 100 times too high for the actions shown"
        raise column.error(0, f"{problem}. {_IN_PERCENT}")


def uniform_propensities(steps: Steps) -> Floats:
    """A declaration that the log itself refutes is an error."""
    problem, rows = steps.problem, len(steps.actions)
    masks, uses = np.ones((1, sum(problem.level_counts))), np.array([rows])
    if steps.offered:
        masks, uses = steps.offered.masks, np.bincount(steps.offered.codes)
    chosen = np.unravel_index(steps.actions, problem.level_counts)
    factors = zip(chosen, by_factor(masks, problem.level_counts), problem.level_names, strict=True)
    for levels, offered, names in factors:
        expected = uses / offered.sum(axis=1) @ offered
        counts = np.bincount(levels, minlength=len(names))
        misfits = (counts - expected) ** 2 / expected.clip(min=_LEAST_EXPECTED)
        if chdtrc(len(names), misfits.sum()) < _IMPLAUSIBLE:
            worst = misfits.argmax()
            raise ValueError(
                f"this log is not uniform: {names[worst]!r} was shown {counts[worst]:,} times, and "
                f"{expected[worst]:,.0f} would be expected. Name the column of propensities"
            )
    return 1 / steps.offer_sizes()
