"""A world in which only some actions are on offer at each step."""

import dataclasses
import math
from typing import Any

import numpy as np

from bandit_arena.core import checks
from bandit_arena.core.aliases import Floats, Integers
from bandit_arena.core.designs import by_factor

from .luck import Luck
from .offers import ABSENT, Offers
from .truth import Block, Truth
from .world import World


class MaskedWorld(World):
    """Its true means are those of the world that it wraps, whether on offer or not."""

    def __init__(self, inner: World, offers: Offers) -> None:
        if inner.hindsight:
            raise ValueError("a replay of records cannot take actions off the offer")
        self.inner, self.offers, self.longest_episode = inner, offers, inner.longest_episode
        self.problem = dataclasses.replace(inner.problem, masked=True)
        self._slots = offers.turnover.slots
        is_product = len(inner.block(Luck(0, np.zeros(1, np.int64))).truth.sizes) > 1
        compared = sum(self._slots) if is_product else math.prod(self._slots)
        self.cells_per_step = inner.cells_per_step + compared

    def block(self, luck: Luck) -> Block:
        return self.inner.block(luck)._replace(offers=self.offers.draw(luck))

    def truth_at(self, observation: Any, step: int) -> tuple[Truth, int]:
        return self.inner.truth_at(observation, step)

    def require_episode(self, horizon: int) -> None:
        self.inner.require_episode(horizon)
        if self.offers.turnover.chance:
            what = "the horizon, for the newcomers that this environment was made with,"
            checks.whole_number(what, horizon, high=self.problem.horizon)

    @property
    def stored_cells(self) -> int:
        return self.inner.stored_cells

    def best_and_average(self, block: Block) -> tuple[Floats, Floats]:
        """Each step's highest mean on offer, and that of uniform play among them."""
        best, average = np.ones((2, len(block.rows)))
        # Multiplied in mean_of's order, so that the best design's regret is exactly 0.
        for means, _, offered in self._choices(block.truth, block.rows, block.offers)[::-1]:
            best *= means.max(axis=1, where=offered, initial=-np.inf)
            average *= means.mean(axis=1, where=offered)
        return best, average

    def best_action(self, truth: Truth, row: int, offer: Integers) -> int:
        choices = self._choices(truth, np.array([row]), offer[None])
        chosen = [columns[is_in][means[is_in].argmax()] for means, columns, is_in in choices]
        return int(np.ravel_multi_index(chosen, truth.sizes.tolist()))

    def _choices(self, truth: Truth, rows: Integers, offers: Any) -> list[tuple[Any, Any, Any]]:
        """For each of the truth's sizes: means, whose they are, and whether each is on offer."""
        counts = self.problem.level_counts
        factors, starts = by_factor(offers, self._slots), np.cumsum([0, *counts[:-1]])
        groups = [(f - start, f != ABSENT, start) for f, start in zip(factors, starts, strict=True)]
        if len(truth.sizes) < len(counts):  # A table has a column for each whole design.
            designs, offered, _ = groups[0]
            for (levels, are_in, _), count in zip(groups[1:], counts[1:], strict=True):
                designs = (designs[:, :, None] * count + levels[:, None]).reshape(len(rows), -1)
                offered = (offered[:, :, None] & are_in[:, None]).reshape(len(rows), -1)
            groups = [(designs, offered, 0)]
        return [
            (truth.means[rows[:, None] * truth.width + start + columns * is_in], columns, is_in)
            for columns, is_in, start in groups
        ]
