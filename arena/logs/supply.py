"""How many decisions a log can answer without bias, and which rows answer them in one run."""

import math
from typing import NamedTuple

import numpy as np

from bandit_arena.core.aliases import Floats, Integers

from .log import Log
from .support import gaps_in, imbalance_of

USUAL_SHARE, LARGEST_SHARE = 0.5, 0.8
"""Of the rows that one run may read. Runs must differ in their rows to show the log's own error."""
USUAL_HORIZON = 10_000


class Method(NamedTuple):
    """Rows are thinned until those that are left do not depend on the logger's preferences."""

    by_cell: bool
    """Whether an agent's choice is answered by the next row of its context and action. Otherwise
    rows arrive in turn, and one counts if the agent would have taken its action."""
    kept: Floats
    """Each row's chance of surviving."""
    stocks: Floats
    """The decisions that each cell's surviving rows can answer, or that all rows can."""
    demands: Floats
    """The largest share of a run's decisions that each stock may have to answer."""

    def share_for(self, horizon: int) -> float:
        """Of the rows that a run needs, with two deviations to spare."""
        return float(((np.sqrt(horizon * self.demands) + 1) ** 2 / self.stocks).max())

    def horizon_for(self, share: float) -> int:
        return int(((np.sqrt(share * self.stocks) - 1).clip(min=0) ** 2 / self.demands).min())


class Supply:
    block_steps = 16_384

    def __init__(self, log: Log) -> None:
        self.log, self.gaps = log, gaps_in(log)
        steps, least = log.steps, log.propensities.min()
        self._in_turn = Method(
            False, least / log.propensities, np.array([len(log) * least]), np.ones(1)
        )
        self._by_cell = None
        self.cells = steps.contexts * log.problem.action_count + steps.actions
        if log.problem.context_count and steps.offered is None:
            rarest = np.ones(self.gaps.size)
            np.minimum.at(rarest, self.cells, log.propensities)
            kept, is_open = rarest[self.cells] / log.propensities, ~self.gaps.ravel()
            stocks = np.bincount(self.cells, kept, self.gaps.size)[is_open]
            arrivals = np.bincount(steps.contexts, minlength=len(self.gaps)) / len(log)
            demands = arrivals.repeat(log.problem.action_count)[is_open]
            if stocks[demands > 0].all():
                self._by_cell = Method(True, kept, stocks[demands > 0], demands[demands > 0])

    def longest_horizon(self, share: float) -> int:
        """Answering by cell is much the quicker, which is worth up to half of the decisions."""
        in_turn = self._in_turn.horizon_for(share)
        by_cell = self._by_cell.horizon_for(share) if self._by_cell else 0
        return by_cell if 2 * by_cell >= in_turn else in_turn

    def method_for(self, horizon: int) -> tuple[Method, float]:
        """And the share of the rows that a run may read."""
        method = self._in_turn
        if self._by_cell and self._by_cell.share_for(horizon) <= max(
            LARGEST_SHARE if method.share_for(horizon) > LARGEST_SHARE else USUAL_SHARE,
            method.share_for(horizon),
        ):
            method = self._by_cell
        return method, min(method.share_for(horizon), LARGEST_SHARE)

    def rows_for(self, horizon: int, seed: int) -> tuple[bool, Integers, Integers]:
        """Whether they answer by cell, those that arrive, and those that survive, shuffled."""
        (method, share), rng = self.method_for(horizon), np.random.default_rng(seed)
        read = rng.choice(len(self.log), math.ceil(share * len(self.log)), replace=False)
        survivors = read[rng.random(len(read)) < method.kept[read]]
        return method.by_cell, rng.permutation(read)[:horizon], survivors

    def hidden_choices(self) -> float:
        """How many of a row's actions had no chance, on average, beyond the known gaps."""
        steps = self.log.steps
        choices = steps.offer_sizes()
        if steps.offered is None:
            choices -= self.gaps.sum(axis=1)[steps.contexts]
        return max(-imbalance_of(1 / (choices * self.log.propensities)), 0.0) * choices.mean()
