"""BernoulliBandit-v0: the classic problem with independent arms."""

from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from bandit_arena.core import checks
from bandit_arena.core.problem import Problem

from .engine.base import BanditEnv
from .engine.drift import Drift
from .engine.offers import Turnover
from .engine.world import TableWorld


class BernoulliBanditEnv(BanditEnv):
    """Each arm pays 1 with its own probability, else 0. There is no context.

    Options:
        arms: A count or names. By default one for each of `means`, or 10.
        means: Each arm's probability, as a list or a dict by name. Drawn uniformly if absent.
        horizon: Steps in an episode.
        drift, drift_period: The means trade places, "abrupt"ly or "gradual"ly.
        turnover: The chance at each step that an arm is retired, for a new one with a drawn mean.
    """

    def __init__(
        self,
        arms: Any = None,
        means: Any = None,
        world_seed: int | None = None,
        horizon: int = 1000,
        *,
        drift: str | None = None,
        drift_period: int | None = None,
        turnover: float = 0.0,
        **shared: Any,
    ) -> None:
        if arms is None and means is not None:
            arms = checks.implied("means", means)
        names = checks.names("arms", 10 if arms is None else arms, "arm")
        if means is not None:
            ordered = checks.in_order("means", means, names)
            means = checks.array("means", ordered, (len(names),), 0, 1)
        self._means = [] if means is None else means
        self._turnover = Turnover.from_options(turnover, [len(names)], horizon)
        names = self._turnover.names(0, names, "arm")
        self._drift = Drift.from_options(drift, drift_period, horizon)
        checks.table_size("drift", self._drift.phases, len(names))
        self._problem = Problem(
            Discrete(1), Discrete(len(names)), horizon, action_names=names, action_noun="arm"
        )
        super().__init__(world_seed=world_seed, **shared)

    def draw_world(self, rng: np.random.Generator) -> TableWorld:
        arms = self._problem.action_count
        means = rng.random(arms - len(self._means))
        if len(self._means):
            means = np.append(self._means, means)
        by_phase = means[None] if self._drift.phases == 1 else means[self._drift.orders(rng, arms)]
        return TableWorld(self._problem, by_phase[:, None], drift=self._drift)
