"""Reads an ad problem's factors and preferences, by name or by position."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bandit_arena.core import checks
from bandit_arena.core.aliases import Floats

Factors = Mapping[str, Sequence[str]]

DEFAULT_FACTORS: Factors = {
    "button": ("red", "green", "blue"),
    "size": ("small", "large"),
    "style": ("bold", "underline", "normal"),
}
MAX_FACTORS = 32


def read_factors(factors: Any) -> Factors:
    checks.first("factors", factors)
    checks.whole_number("the number of factors", len(factors), high=MAX_FACTORS)
    if not isinstance(factors, Mapping):
        if [np.ndim(each) or each for each in factors] == [3, 2, 3]:
            return DEFAULT_FACTORS
        factors = {f"factor {index}": levels for index, levels in enumerate(factors)}
    names = checks.names("factors", factors, "factor")
    return {
        name: checks.names(f"factors[{name!r}]", levels, "level")
        for name, levels in zip(names, factors.values(), strict=True)
    }


def factors_implied_by(one_segment: Any) -> Any:
    names = checks.implied("each segment's preferences", one_segment, usual=list(DEFAULT_FACTORS))
    if isinstance(names, int):
        return [checks.implied("each factor's preferences", levels) for levels in one_segment]
    factors = {}
    for name, entries in zip(
        names, checks.in_order("preferences", one_segment, names), strict=True
    ):
        usual = DEFAULT_FACTORS.get(name, ())
        levels = checks.implied(f"preferences for {name!r}", entries, usual)
        factors[name] = usual if levels == len(usual) else levels
    return factors


def read_acceptance(preferences: Any, segments: Sequence[str], factors: Factors) -> Floats:
    table = []
    by_segment = checks.in_order("preferences", preferences, segments)
    for segment, entries in zip(segments, by_segment, strict=True):
        per_factor = checks.in_order(f"preferences[{segment!r}]", entries, list(factors))
        for (factor, levels), values in zip(factors.items(), per_factor, strict=True):
            where = f"preferences[{segment!r}][{factor!r}]"
            for level, value in zip(levels, checks.in_order(where, values, levels), strict=True):
                table.append(checks.number(f"{where}[{level!r}]", value, 0, 1))
    return np.reshape(table, (len(segments), -1))
