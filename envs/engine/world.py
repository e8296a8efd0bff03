"""Hidden worlds: they turn luck into observations and say what each action is worth."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bandit_arena.core import checks
from bandit_arena.core.aliases import Floats, Integers
from bandit_arena.core.problem import Problem

from .arrivals import Arrivals, ByIndex
from .drift import NO_DRIFT, Drift
from .luck import NOISE, Luck
from .truth import Block, Truth
from .week import Week

BLOCK_STEPS = 16_384
BLOCK_CELLS = 262_144
_ROUNDING = 1e-5


class World(ABC):
    """What is hidden from agents. Most are a `TableWorld` or a `FeatureWorld`."""

    problem: Problem
    cells_per_step: int = 1
    """How many numbers a block holds for each step, which sets how long a block may be."""
    hindsight: bool = False
    """Whether regret is measured in hindsight, for want of true means."""
    longest_episode: float = math.inf
    """A world that shows each of its rows once has only so many steps to give."""

    @abstractmethod
    def block(self, luck: Luck) -> Block:
        """The observations, true means and noise of these steps."""

    @abstractmethod
    def truth_at(self, observation: Any, step: int) -> tuple[Truth, int]:
        """A truth and its row for this observation at this step."""

    def best_and_average(self, block: Block) -> tuple[Floats, Floats]:
        """For each step: the mean that regret is measured from, and that of uniform play."""
        return block.truth.best.take(block.rows), block.truth.average.take(block.rows)

    def sample(self, key: int, step: int, most: int) -> tuple[Block, Floats]:
        """Arrivals that stand for all that could come at a step, and the share of each."""
        count = min(most, self.block_steps)
        keys = np.random.default_rng(key).bit_generator.random_raw(count)
        return self.block(Luck(keys, np.array([step]))), np.full(count, 1 / count)

    def require_episode(self, horizon: int) -> None:
        """Raises a ValueError if it cannot give an episode of this length."""
        if horizon > self.longest_episode:
            raise ValueError(
                f"a horizon of {horizon:,} is more than the {self.longest_episode:,} rows, each of "
                "which is shown once: shorten it, or make the environment with replace=True"
            )

    @property
    def block_steps(self) -> int:
        """The most steps that one block should hold."""
        return max(1, min(BLOCK_STEPS, BLOCK_CELLS // self.cells_per_step))

    @property
    def stored_cells(self) -> int:
        """About how many numbers it takes to keep this world."""
        parts = [*vars(self).values(), *vars(self.problem).values()]
        return sum(part.size for part in parts if isinstance(part, np.ndarray))


class TableWorld(World):
    """Discrete contexts, with `means` shaped contexts x actions.

    Rewards are 1 or 0, or normal with standard deviation `noise` if that is given. Contexts arrive
    with probabilities `shares`. Under `drift`, `means` has a leading axis of phases. With
    `product`, its columns are factor levels whose entries multiply. With `arrivals`, the contexts
    are hidden behind other observations. A `week` scales all of them from day to day.
    """

    def __init__(
        self,
        problem: Problem,
        means: ArrayLike,
        *,
        shares: Floats | None = None,
        noise: float | None = None,
        drift: Drift = NO_DRIFT,
        product: bool = False,
        arrivals: Arrivals | None = None,
        week: Week | None = None,
    ) -> None:
        self.problem, self.noise, self.drift = problem, _checked_noise(noise, problem), drift
        if shares is not None:
            shares = checks.some_positive("shares", shares, problem.context_count)
        self.arrivals: Arrivals = arrivals or ByIndex(problem, shares)
        self._names = self.arrivals.names
        self._sizes = problem.level_counts if product else (problem.action_count,)
        shape = (drift.phases, len(self._names), sum(self._sizes))
        table = np.asarray(means, dtype=np.float64, order="C")
        if table.shape not in (shape, shape[1:] if drift.phases == 1 else None):
            raise ValueError(f"means must have shape {shape[1:]}, not {table.shape}")
        self.means = _checked_means(table, problem, noise, self._names).reshape(-1, shape[2])
        self._truth = self._truth_of(self.means)
        self.week, self._highest = week, self._truth.best.max() if week else 1.0
        self.cells_per_step = problem.feature_count + (shape[2] if drift.gradual or week else 1)

    def block(self, luck: Luck) -> Block:
        observations, contexts = self.arrivals.draw(luck)
        truth, rows = self._look_up(contexts, luck.steps)
        return Block(observations, rows, _reward_noise(luck, self.noise), truth)

    def truth_at(self, observation: Any, step: int) -> tuple[Truth, int]:
        context = self.arrivals.context_of(observation)
        truth, rows = self._look_up(np.array([context]), np.array([step]))
        return truth, int(rows[0])

    def sample(self, key: int, step: int, most: int) -> tuple[Block, Floats]:
        """Every context, if they are observed and few."""
        count, arrivals = len(self._names), self.arrivals
        if count > most or not isinstance(arrivals, ByIndex):
            return super().sample(key, step, most)
        contexts = np.arange(count)
        truth, rows = self._look_up(contexts, np.array([step] * count))
        shares = np.ones(count) if arrivals.shares is None else arrivals.shares
        total = count if arrivals.shares is None else shares.sum()
        block = Block(self.problem.observation_at(contexts), rows, np.zeros(count), truth)
        return block, shares / total

    def _look_up(self, contexts: Integers, steps: Integers) -> tuple[Truth, Integers]:
        truth, rows = self._drifted(contexts, steps)
        if self.week is None:
            return truth, rows
        means = truth.means.reshape(-1, truth.width)[rows]
        means[:, : self._sizes[0]] *= self.week.multipliers(steps, self._highest)[:, None]
        return self._truth_of(means), np.arange(len(rows))

    def _drifted(self, contexts: Integers, steps: Integers) -> tuple[Truth, Integers]:
        if self.drift.phases == 1:
            return self._truth, contexts
        phases, into_phase = np.divmod(steps, self.drift.period)
        rows = (phases * len(self._names) + contexts) % len(self.means)
        if not self.drift.gradual:
            return self._truth, rows
        start = self.means[rows]
        end = self.means[(rows + len(self._names)) % len(self.means)]
        means = start + (into_phase / self.drift.period)[:, None] * (end - start)
        return self._truth_of(means), np.arange(len(rows))

    def _truth_of(self, means: Floats) -> Truth:
        payoffs = None if self.noise is None else means
        return Truth.of(means, sizes=self._sizes, payoffs=payoffs, exclusive=self.problem.exclusive)


class FeatureWorld(World):
    """`Box` observations. A subclass says how they arise and what each action is worth in them.

    Rewards are 1 or 0, or normal with standard deviation `noise` if that is given.
    """

    def __init__(self, problem: Problem, *, noise: float | None = None) -> None:
        self.problem, self.noise = problem, _checked_noise(noise, problem)
        self.cells_per_step = problem.feature_count + problem.action_count

    @abstractmethod
    def observe(self, luck: Luck) -> Floats:
        """One observation per step of the block, shaped as the space is or flattened."""

    @abstractmethod
    def means(self, observations: Floats) -> Floats:
        """Mean rewards, shaped steps x actions, for observations as `observe` shapes them."""

    def block(self, luck: Luck) -> Block:
        steps, space = len(luck.steps), self.problem.observation_space
        observations = _checked_observations(self.observe(luck), steps, space)
        noise, truth = _reward_noise(luck, self.noise), self._truth_of(observations)
        return Block(
            observations.reshape(steps, *space.shape or ()), np.arange(steps), noise, truth
        )

    def truth_at(self, observation: Any, step: int) -> tuple[Truth, int]:
        features = checks.array("observation", [observation])
        if features.shape[1:] != (shape := self.problem.observation_space.shape):
            raise ValueError(f"observation must have shape {shape}, not {features.shape[1:]}")
        return self._truth_of(features.reshape(self._shape_of_one)), 0

    @cached_property
    def _shape_of_one(self) -> tuple[int, ...]:
        return np.shape(self.observe(Luck(0, np.zeros(1, dtype=np.int64))))

    def _truth_of(self, observations: np.ndarray) -> Truth:
        means = np.asarray(self.means(observations.astype(np.float64)), dtype=np.float64)
        if means.shape != (len(observations), self.problem.action_count):
            raise ValueError(f"means must be shaped steps x actions, not {means.shape}")
        payoffs = None if self.noise is None else means
        means = _checked_means(means, self.problem, self.noise)
        return Truth.of(means, payoffs=payoffs, exclusive=self.problem.exclusive)


def _reward_noise(luck: Luck, deviation: float | None) -> Floats:
    return luck.uniform(NOISE) if deviation is None else deviation * luck.normal(NOISE)


def _checked_noise(noise: Any, problem: Problem) -> float | None:
    low, high = problem.reward_range
    if noise is None:
        if low > 0 or high < 1:
            raise ValueError(f"rewards of 1 or 0 do not fit reward_range={problem.reward_range}")
        return None
    if checks.number("noise", noise, low=0) and (math.isfinite(low) or math.isfinite(high)):
        raise ValueError("normal noise needs a Problem with reward_range=(-inf, inf)")
    return float(noise)


def _checked_observations(observed: Any, steps: int, space: Any) -> np.ndarray:
    """In the space's type, and still in the shape that `observe` chose."""
    given, features = np.asarray(observed), math.prod(space.shape)
    shapes = [(steps, *space.shape), (steps, features), *[(steps,)] * (features == 1)]
    if given.shape not in shapes:
        raise ValueError(
            f"observe must give shape {shapes[0]} for {steps:,} steps in {space}, not {given.shape}"
        )
    with np.errstate(over="ignore", invalid="ignore"):
        observations = given.astype(space.dtype)
    # A cast to integers hides NaN, and one to float32 can overflow.
    if not np.isfinite(observations if space.dtype.kind == "f" else given).all():
        raise ValueError(f"observe gave NaN, infinity or a number too large for {space.dtype}")
    return observations


def _checked_means(
    means: Floats, problem: Problem, noise: float | None, names: Sequence[str] = ()
) -> Floats:
    low, high = (0, 1) if noise is None else problem.reward_range
    least, most = means.min(), means.max()
    if not (low <= least <= most <= high and math.isfinite(most - least)):
        checks.array("means", means, low=low, high=high)
    if problem.exclusive and (totals := means.sum(axis=-1)).max() > 1 + _ROUNDING:
        context = repr(names[int(totals.argmax()) % len(names)]) if names else "an observation"
        raise ValueError(
            f"at most one {problem.action_noun} can succeed, but the probabilities for "
            f"{context} sum to {totals.max():g}"
        )
    return means
