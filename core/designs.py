"""Between designs and their levels. Values per level lie side by side, factor after factor."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np


class DesignNames(Sequence[str]):
    """Names such as "red / large / bold", made on demand because there can be billions."""

    def __init__(self, factors: Mapping[str, Sequence[str]]) -> None:
        self._levels = tuple(factors.values())
        self._counts = tuple(map(len, self._levels))

    def __len__(self) -> int:
        return math.prod(self._counts)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        chosen = levels_of(range(len(self))[index], self._counts)
        return " / ".join(names[level] for names, level in zip(self._levels, chosen, strict=True))


def by_factor(values: np.ndarray, level_counts: Any) -> list[np.ndarray]:
    """Splits a last axis on which the factors' levels lie side by side."""
    ends = [0, *itertools.accumulate(level_counts)]
    return [values[..., start:end] for start, end in itertools.pairwise(ends)]


def levels_of(index: int, level_counts: Sequence[int]) -> list[int]:
    return [int(level) for level in np.unravel_index(index, level_counts)]


def over_designs(values: np.ndarray, sizes: Any, combine: np.ufunc) -> np.ndarray:
    """Turns a last axis of levels into one of designs, combining each design's levels."""
    table, *factors = by_factor(values, sizes)
    for factor in factors:
        table = combine(table[..., None], factor[..., None, :]).reshape(*values.shape[:-1], -1)
    return table
