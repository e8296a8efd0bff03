"""A world's rules as data, and the two functions that read them.

`mean_of` and `reward_of` are the only statement of the rules. They run unchanged on Python
scalars (`step`), on NumPy arrays (the vector environment) and inside the compiled loop.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from bandit_arena.core.aliases import Floats, Integers
from bandit_arena.core.designs import by_factor


class Truth(NamedTuple):
    """Flattened tables with one row per situation: a context, or a single step."""

    means: Floats
    anchors: Floats
    """With success-or-failure rewards, where an action's winning stretch of [0, 1] starts.
    Otherwise its reward before noise."""
    sizes: Integers
    """A row has one column per action if there is one size. With several it has one column per
    factor level, and a design's mean is the product of its levels' entries."""
    width: int
    binary: bool
    best: Floats
    """Per row, the mean that regret is measured from."""
    average: Floats
    """Per row, the mean of uniform play."""

    @classmethod
    def of(
        cls,
        means: Floats,
        *,
        sizes: Sequence[int] | None = None,
        payoffs: Floats | None = None,
        exclusive: bool = False,
    ) -> Self:
        """Rewards are `payoffs` plus noise if those are given, and otherwise 1 or 0."""
        width = means.shape[1]
        anchors = np.zeros(means.shape) if payoffs is None else payoffs
        if exclusive:
            anchors[:, 1:] = means.cumsum(axis=1)[:, :-1]
        counts = np.array(sizes or [width], dtype=np.int64)
        if len(counts) == 1:
            best, average = means.max(axis=1), means.sum(axis=1) / width
        else:
            # Multiplied in mean_of's order, so that the best design's regret is exactly 0.
            factors = by_factor(means, counts)[::-1]
            best = np.prod([factor.max(axis=1) for factor in factors], axis=0)
            average = np.prod([factor.mean(axis=1) for factor in factors], axis=0)
        return cls(means.ravel(), anchors.ravel(), counts, width, payoffs is None, best, average)

    @classmethod
    def stacked(cls, truths: Sequence[Self]) -> Self:
        tables: dict[str, Any] = {
            name: np.concatenate([getattr(truth, name) for truth in truths])
            for name in ("means", "anchors", "best", "average")
        }
        return truths[0]._replace(**tables)

    def for_scalars(self) -> tuple[Any, ...]:
        """The same tables in the form that Python reads fastest, one number at a time."""
        return (self.means.data, self.anchors.data, self.sizes.tolist(), *self[3:])

    def best_action(self, row: int) -> int:
        entries = self.means[row * self.width : (row + 1) * self.width]
        levels = [factor.argmax() for factor in by_factor(entries, self.sizes)]
        return int(np.ravel_multi_index(levels, self.sizes.tolist()))


class Block(NamedTuple):
    """Everything about a stretch of steps that does not depend on the actions taken."""

    observations: np.ndarray
    rows: Integers
    noise: Floats
    truth: Truth
    offers: Any = None
    """In a masked world, the levels on offer, shaped steps x slots."""


def mean_of(truth: Any, row: Any, action: Any) -> Any:
    means, _, sizes, width, _, _, _ = truth
    if len(sizes) == 1:
        return means[row * width + action]
    mean, start = 1.0, (row + 1) * width
    for factor in range(len(sizes) - 1, -1, -1):
        start = start - sizes[factor]
        mean = mean * means[start + action % sizes[factor]]
        action = action // sizes[factor]
    return mean


def reward_of(truth: Any, row: Any, action: Any, noise: Any) -> Any:
    means, anchors, sizes, width, binary, _, _ = truth
    if len(sizes) > 1:
        return 1.0 * (noise < mean_of(truth, row, action))
    cell = row * width + action
    anchor = anchors[cell]
    if binary:
        return 1.0 * ((anchor <= noise) & (noise < anchor + means[cell]))
    return anchor + noise
