"""AdDesign-v0: which ad design gets the click."""

import dataclasses
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete, MultiDiscrete

from bandit_arena.core import checks
from bandit_arena.core.aliases import Floats
from bandit_arena.core.designs import by_factor
from bandit_arena.core.problem import Problem

from .ad_options import DEFAULT_FACTORS, Factors, factors_implied_by, read_acceptance, read_factors
from .engine.arrivals import ByTraits
from .engine.base import BanditEnv
from .engine.decision import Decision
from .engine.drift import Drift
from .engine.offers import Turnover
from .engine.week import Week
from .engine.world import TableWorld, World
lazy from .engine import pictures

DEFAULT_ACCEPTANCE = (
    (0.8, 0.1, 0.0, 0.1, 0.9, 0.8, 0.1, 0.9),  # The tutorial visitor.
    (0.2, 0.9, 0.1, 0.2, 0.8, 0.9, 0.2, 0.5),
    (0.3, 0.1, 0.8, 0.9, 0.3, 0.3, 0.2, 0.8),
    (0.9, 0.3, 0.2, 0.3, 0.8, 0.2, 0.8, 0.3),
)
REDRAW_CHANCE = 0.3
MAX_TRAITS = 10_000
_TABULATE_UP_TO = 65_536


class AdEnv(BanditEnv):
    """Renders any problem whose contexts are segments and whose actions are designs."""

    def describe(self, problem: Problem, last: Decision | None) -> str:
        if last is None:
            return "No ad shown yet"
        segment, design = last.seen(problem), problem.action_names[last.action]
        return f"{segment}: shown [ {design} ], {'click' if last.reward else 'no click'}"

    def picture(self, problem: Problem, last: Decision | None) -> np.ndarray:
        return pictures.advert(problem, last, self.describe(problem, last))


class AdDesignEnv(AdEnv):
    """A visitor of some segment arrives, and the action is one level of each design factor.

    The reward is 1 for a click. A segment accepts each level with its own probability and clicks
    only if it accepts them all, so a design's click rate is a product.

    Options:
        horizon: Steps in an episode.
        factors: `{name: [levels]}`, or a list of level counts.
        segments, segment_weights: A count or names, and how often each arrives.
        preferences: Acceptance per segment, factor and level, as nested lists or dicts by name.
        click_rates: Any truth, shaped segments x levels of factor 1 x levels of factor 2 x ...
        floor: A drawn acceptance is uniform on [floor, 1]. Each segment starts from the same draw
            and redraws each level with probability 0.3.
        base_rate: Multiplies every click rate.
        interaction: Each pair of levels from two factors multiplies the rate by a draw from
            [1 - interaction, 1].
        traits: Shows this many traits, uniform on [0, 1], in place of the segment. A hidden tree
            gives the segment: each split is on another trait, at a draw from [0.3, 0.7].
        drift, drift_period: Each factor's levels trade places, "abrupt"ly or "gradual"ly.
        turnover: The chance at each step that a level is retired, for a new one of its factor.
        weekend_lift, day_steps: Every rate is higher by this share on two days in seven. By default
            an episode has 14 days.
    """

    _turnover: Turnover

    def __init__(
        self,
        *,
        horizon: int = 3000,
        factors: Any = None,
        segments: Any = None,
        segment_weights: Any = None,
        preferences: Any = None,
        click_rates: Any = None,
        floor: float = 0.0,
        base_rate: float = 1.0,
        interaction: float = 0.0,
        traits: int | None = None,
        drift: str | None = None,
        drift_period: int | None = None,
        turnover: float = 0.0,
        weekend_lift: float = 0.0,
        day_steps: int | None = None,
        **shared: Any,
    ) -> None:
        self._floor = checks.number("floor", floor, 0, 1)
        self._base_rate = checks.number("base_rate", base_rate, 0, 1)
        self._interaction = checks.number("interaction", interaction, 0, 1)
        self._drift = Drift.from_options(drift, drift_period, horizon)

        implied_segments: Any = 4
        implied_factors: Any = DEFAULT_FACTORS
        if click_rates is not None:
            if preferences is not None:
                raise ValueError("give preferences or click_rates, not both")
            click_rates = checks.array("click_rates", click_rates, low=0, high=1)
            if click_rates.ndim < 2:
                raise ValueError("click_rates must be shaped segments x levels x levels x ...")
            implied_segments, *implied_factors = click_rates.shape
        elif preferences is not None:
            implied_segments = checks.implied("preferences", preferences)
            implied_factors = factors_implied_by(checks.first("preferences", preferences))
        levels = read_factors(implied_factors if factors is None else factors)
        names = checks.names(
            "segments", implied_segments if segments is None else segments, "segment"
        )
        self._turnover = Turnover.from_options(turnover, [*map(len, levels.values())], horizon)
        if turnover and click_rates is not None:
            raise ValueError("click_rates gives the whole truth, so it leaves no room for turnover")
        with_newcomers = {
            name: self._turnover.names(factor, first, "level")
            for factor, (name, first) in enumerate(levels.items())
        }
        self._segments, self._problem = names, design_problem(names, with_newcomers, horizon)
        self._week = Week.from_options(weekend_lift, day_steps, self._problem.horizon)
        if traits is not None:
            if segment_weights is not None:
                raise ValueError("the traits decide who is in which segment: drop segment_weights")
            traits = checks.whole_number(
                f"traits for {len(names)} segments", traits, max(1, len(names) - 1), MAX_TRAITS
            )
            self._problem = dataclasses.replace(
                self._problem, observation_space=Box(0, 1, (traits,)), context_names=()
            )

        counts = self._problem.level_counts
        checks.table_size(
            "a world of segments x levels", self._drift.phases, len(names), sum(counts)
        )
        if interaction or click_rates is not None:
            option = "interaction" if interaction else "click_rates"
            checks.table_size(option, self._drift.phases, len(names), math.prod(counts))
        if click_rates is not None:
            click_rates = checks.array("click_rates", click_rates, (len(names), *counts))
        self._click_rates = click_rates
        self._preferences = (
            None if preferences is None else read_acceptance(preferences, names, levels)
        )
        self._shares = checks.shares("segment_weights", segment_weights, names)
        self._fits_default = (
            counts == (3, 2, 3) and len(names) in (1, 4) and not floor and not interaction
        )
        super().__init__(**shared)

    def draw_world(self, rng: np.random.Generator) -> World:
        means, product = self._draw_means(rng)
        traits = self._problem.feature_count
        return TableWorld(
            self._problem,
            means,
            shares=self._shares,
            drift=self._drift,
            product=product,
            arrivals=ByTraits.drawn(self._segments, traits, rng) if traits else None,
            week=self._week,
        )

    def _draw_means(self, rng: np.random.Generator) -> tuple[Floats, bool]:
        """Per phase and segment: each design's rate or, if the flag is set, each level's part."""
        problem, drift = self._problem, self._drift
        segments, counts = len(self._segments), problem.level_counts
        acceptance = self._draw_acceptance(rng)
        per_factor = by_factor(acceptance, counts)
        per_factor[0] = per_factor[0] * self._base_rate
        orders = [drift.orders(rng, count) for count in counts]

        # A table is quicker to read, but only a product can hold millions of designs.
        large = drift.phases * segments * problem.action_count > _TABULATE_UP_TO
        changes_by_step = (
            drift.gradual or self._week or self._availability < 1 or self._turnover.chance
        )
        if self._click_rates is None and not self._interaction and (large or changes_by_step):
            moved = [factor[:, order] for factor, order in zip(per_factor, orders, strict=True)]
            return np.concatenate(moved, axis=2).swapaxes(0, 1), True

        if self._click_rates is None:
            rates = np.ones(segments)
            for axis, factor in enumerate(per_factor):
                rates = rates[..., None] * factor.reshape(segments, *[1] * axis, -1)
        else:
            rates = self._click_rates * self._base_rate
        if self._interaction:
            for pair in itertools.combinations(range(len(counts)), 2):
                shape = [count if axis in pair else 1 for axis, count in enumerate(counts)]
                rates = rates * rng.uniform(1 - self._interaction, 1, shape)
        moved = [rates[:, *np.ix_(*order)] for order in zip(*orders, strict=True)]
        return np.reshape(moved, (drift.phases, segments, -1)), False

    def _draw_acceptance(self, rng: np.random.Generator) -> Floats:
        """Segments x levels, with the factors' levels side by side."""
        shape = (len(self._segments), sum(self._problem.level_counts))
        common, own = rng.uniform(self._floor, 1, shape[1]), rng.uniform(self._floor, 1, shape)
        drawn = np.where(rng.random(shape) < REDRAW_CHANCE, own, common)
        if self._preferences is not None:
            ranks = np.concatenate([np.arange(count) for count in self._problem.level_counts])
            drawn[:, ranks < np.repeat(self._turnover.slots, self._problem.level_counts)] = (
                self._preferences
            )
            return drawn
        if self._fits_default and not self.world_requested:
            return np.array(DEFAULT_ACCEPTANCE[: shape[0]])
        return drawn


def design_problem(segments: Sequence[str], factors: Factors, horizon: int) -> Problem:
    return Problem(
        Discrete(len(segments)),
        MultiDiscrete([len(levels) for levels in factors.values()]),
        horizon,
        context_names=segments,
        factors=factors,
        context_noun="segment",
        action_noun="design",
    )
