"""The Gymnasium environment that every problem builds on."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np

from bandit_arena.core import checks
from bandit_arena.core.problem import Problem

from .decision import Decision
from .luck import Luck
from .masked import MaskedWorld
from .offers import Offers, Turnover, masks_of
from .truth import Block, mean_of, reward_of
from .world import World
lazy from . import pictures

_RULES = ("reset", "step", "new_episode", "expected_reward", "best_action", "action_masks")


class BanditEnv(gymnasium.Env[Any, Any], ABC):
    """An episode is `horizon` decisions in a hidden world, and ends by truncation.

    A subclass checks its options, calls this constructor last, and implements `draw_world`.

    Options that every environment takes:
        world_seed: Draws the hidden world. `reset(seed=)` seeds only arrivals and noise.
        resample_world: Draws a new world at each reset, from its randomness and any `world_seed`.
        availability: Offers each action, or each level, with this chance at each step.
        render_mode: "ansi" or "rgb_array".
    """

    metadata = {"render_modes": ["ansi", "rgb_array"], "render_fps": 4}  # noqa: RUF012
    notes: Sequence[str] = ()
    """What a reader of its results should know, such as what was found in its data."""
    _turnover: Turnover | None = None
    """Set by a subclass whose actions are retired and replaced."""
    _world_sequence_key: tuple[int, ...] = ()
    """The `world_seed` that was given together with `resample_world`, as a NumPy spawn key."""
    _suspended_world: World | None = None
    """The environment's own world, while a reset option replaces it for one episode."""
    _block: Block | None
    _yardsticks: list[tuple[int, float, float]]
    _countdown: Iterator[bool]
    _masked_steps: Iterator[tuple[Any, int, float, Any, bool, Any]]
    _mask: Any
    _steps: Iterator[tuple[Any, int, float, Any, bool]]
    _truth: tuple[Any, ...]

    def __init__(
        self,
        *,
        world_seed: int | None = None,
        resample_world: bool = False,
        availability: float = 1.0,
        render_mode: str | None = None,
        **unknown: Any,
    ) -> None:
        for name in unknown:
            raise ValueError(checks.unknown("option", name, checks.option_defaults(type(self))))
        if render_mode not in (None, *self.metadata["render_modes"]):
            modes = self.metadata["render_modes"]
            raise ValueError(checks.unknown("render_mode", str(render_mode), modes))
        self.render_mode = render_mode
        self.resample_world = checks.flag("resample_world", resample_world)
        self.world_requested = world_seed is not None or self.resample_world
        seed = 0 if world_seed is None else checks.whole_number("world_seed", world_seed, low=0)
        if self.resample_world and world_seed is not None:
            self._world_sequence_key = (seed,)
        self._availability = checks.number("availability", availability, 0, 1)
        self.world = self._world_from(seed)
        self.observation_space = self.problem.observation_space
        self.action_space = self.problem.action_space
        self.episode_key: int | None = None
        self._last: tuple[Any, int, float] | None = None
        self._forget_block(step=0)

    @abstractmethod
    def draw_world(self, rng: np.random.Generator) -> World:
        """The hidden world, with `rng` drawing whatever the options leave open."""

    @property
    def problem(self) -> Problem:
        """What an agent may know."""
        return self.world.problem

    @property
    def overridden_rules(self) -> set[str]:
        """The methods that a subclass has replaced. With any, its world is not the whole story."""
        in_use = {name: getattr(getattr(self, name), "__func__", None) for name in _RULES}
        return {name for name, method in in_use.items() if method is not vars(BanditEnv)[name]}

    @property
    def steps_taken(self) -> int:
        """In this episode."""
        return self._block_end - operator.length_hint(self._countdown)

    def expected_reward(self, observation: Any, action: Any) -> float:
        """The true mean on the step about to be taken. For scoring only."""
        truth, row = self.world.truth_at(observation, self.steps_taken)
        return float(mean_of(truth, row, self.problem.action_index(action)))

    def best_action(self, observation: Any) -> Any:
        """The action on offer with the highest true mean on the step about to be taken."""
        truth, row = self.world.truth_at(observation, self.steps_taken)
        if isinstance(self.world, MaskedWorld):
            return self.problem.action_at(self.world.best_action(truth, row, self._offer()))
        return self.problem.action_at(truth.best_action(row))

    def last_regrets(self) -> tuple[float, float]:
        """The regret of the step just taken, and that of uniform play. For scoring only."""
        if self._last is None or self.episode_key is None:
            raise gymnasium.error.ResetNeeded("no step has just been taken")
        if self._block is None:  # A copy of an environment has no block until its next step.
            block = self.world.block(Luck(self.episode_key, np.array([self.steps_taken - 1])))
            best_means, average_means = self.world.best_and_average(block)
            chosen_mean = mean_of(block.truth, block.rows[0], self._last[1])
            return float(best_means[0] - chosen_mean), float(best_means[0] - average_means[0])
        if not self._yardsticks:
            parts = self._block.rows, *self.world.best_and_average(self._block)
            self._yardsticks = list(zip(*(part.tolist() for part in parts), strict=True))
        # A block holds one step more than can be taken in it.
        row, best, average = self._yardsticks[self.steps_taken - self._block_end - 2]
        return best - mean_of(self._truth, row, self._last[1]), best - average

    def action_masks(self) -> np.ndarray:
        """Whether each action, or each level of a design, is on offer at the coming step."""
        levels = sum(self.problem.level_counts)
        if not isinstance(self.world, MaskedWorld):
            return np.ones(levels, dtype=np.bool_)
        return masks_of(self._offer(), levels) if self._mask is None else self._mask.copy()

    def world_for(self, seed: int) -> World:
        """A new world from this seed under `resample_world`, and otherwise the fixed one."""
        if not self.resample_world:
            return self._suspended_world or self.world
        if self._world_sequence_key:
            return self._world_from(
                np.random.SeedSequence(seed, spawn_key=self._world_sequence_key)
            )
        return self._world_from(seed)

    def build_world(self, world_seed: int) -> World:
        """Return the world that the constructor builds when it is given `world_seed`."""
        world_seed = checks.whole_number("world_seed", world_seed, low=0)
        was_requested = self.world_requested
        self.world_requested = True
        try:
            return self._world_from(world_seed)
        finally:
            self.world_requested = was_requested

    def fix_world(self, world: World) -> None:
        """Use `world` in every later episode."""
        self.world = world
        self.resample_world = False
        self._suspended_world = None

    def restore_episode(self, world: World, episode_key: int, step_count: int) -> None:
        """Move to the point after `step_count` steps of the episode with this world and key."""
        if world is not self.world and not self.resample_world:
            self._suspended_world = self._suspended_world or self.world
        if world is self._suspended_world:
            self._suspended_world = None
        self.world = world
        self.episode_key = episode_key
        self._last = None
        self._forget_block(step_count)

    def new_episode(self, rng: np.random.Generator) -> tuple[World, int]:
        """An episode's world, and the key that fixes its arrivals and noise."""
        key, world_seed = rng.bit_generator.random_raw(2).tolist()
        return self.world_for(world_seed), key

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Start an episode. `options={"world_seed": n}` selects the world of this episode only."""
        options = options or {}
        if type(self).reset is BanditEnv.reset:  # A subclass may forward options of its own.
            validate_reset_options(options, ["world_seed"])
        world_seed = options.get("world_seed")
        selected_world = None if world_seed is None else self.build_world(world_seed)
        super().reset(seed=None if seed is None else checks.whole_number("seed", seed, low=0))
        world, episode_key = self.new_episode(self.np_random)
        self.restore_episode(selected_world or world, episode_key, step_count=0)
        observation = self._draw_block()
        return observation, {} if self._mask is None else {"action_mask": self._mask.copy()}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        index = self._action_index(action)
        for observation, row, noise, upcoming, truncated in self._steps:
            reward = reward_of(self._truth, row, index, noise)
            self._last = observation, index, reward
            return upcoming, reward, False, truncated, {}
        if self._mask is not None and self.steps_taken < self._block_end:
            return self._masked_step(index)
        self._draw_block()
        return BanditEnv.step(self, action)

    def render(self) -> Any:
        return self.rendered(self.problem, self._last and Decision(*self._last))

    def rendered(self, problem: Problem, last: Decision | None) -> Any:
        """What `render` gives for this last decision, in the render mode."""
        if self.render_mode == "ansi":
            return self.describe(problem, last)
        return self.picture(problem, last) if self.render_mode else None

    def describe(self, problem: Problem, last: Decision | None) -> str:
        """The "ansi" rendering."""
        if last is None:
            return "No decision yet"
        choice = f"{problem.action_names[last.action]}, reward {last.reward:g}"
        if problem.context_count > 1:
            return f"{problem.context_name(last.observation)}: {choice}"
        return choice

    def picture(self, problem: Problem, last: Decision | None) -> np.ndarray:
        """The "rgb_array" rendering."""
        return pictures.row_of_actions(problem, last, BanditEnv.describe(self, problem, last))

    def _world_from(self, seed: int | np.random.SeedSequence) -> World:
        world = self.draw_world(np.random.default_rng(seed))
        if self._availability == 1 and not (self._turnover and self._turnover.chance):
            return world
        turnover = self._turnover or Turnover.from_options(0, world.problem.level_counts, 1)
        return MaskedWorld(world, Offers(self._availability, turnover))

    def _offer(self) -> np.ndarray:
        world: Any = self.world
        if self.episode_key is None:
            raise gymnasium.error.ResetNeeded("call reset() before asking what is on offer")
        return world.offers.draw(Luck(self.episode_key, np.array([self.steps_taken])))[0]

    def _masked_step(self, index: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Apart from `step`, so that other problems pay nothing for masks."""
        self.problem.require_on_offer(index, self._mask)
        observation, row, noise, upcoming, truncated, offer = next(self._masked_steps)
        reward = reward_of(self._truth, row, index, noise)
        self._last, self._mask = (observation, index, reward), masks_of(offer, len(self._mask))
        return upcoming, reward, False, truncated, {"action_mask": self._mask.copy()}

    def _draw_block(self) -> Any:
        """Prepares the coming steps as Python values, and returns the first one's observation."""
        start, horizon = self.steps_taken, self.problem.horizon
        if self.episode_key is None:
            raise gymnasium.error.ResetNeeded("call reset() before step()")
        if start >= horizon:
            raise gymnasium.error.ResetNeeded(
                f"the episode ended at its horizon of {horizon:,} steps: call reset()"
            )
        # Blocks grow with the episode, so that an early reset wastes little.
        stop = min(horizon, start + min(self.world.block_steps, 1024 + 4 * start))
        block = self.world.block(Luck(self.episode_key, np.arange(start, stop + 1)))
        self._block, self._yardsticks, seen = block, [], block.observations
        observations = seen.tolist() if seen.ndim == 1 else list(seen)
        self._block_end = stop
        self._countdown = iter([False] * (stop - start - 1) + [stop == horizon])
        self._truth = block.truth.for_scalars()
        rows, noise = block.rows.tolist(), block.noise.tolist()
        steps = observations, rows, noise, observations[1:], self._countdown
        if block.offers is None:
            self._steps = zip(*steps, strict=False)
        else:
            self._masked_steps = zip(*steps, block.offers[1:], strict=False)
            self._mask = masks_of(block.offers[0], sum(self.problem.level_counts))
        return observations[0]

    def _forget_block(self, step: int) -> None:
        self._block_end = step
        self._countdown = iter(())
        self._steps = self._masked_steps = iter(())
        self._mask = self._block = None
        self._truth, self._yardsticks = (), []
        self._action_index = self.problem.action_index

    def __getstate__(self) -> dict[str, Any]:
        # A block's views cannot be pickled. The episode key and the step count reproduce it.
        snapshot = object.__new__(type(self))
        vars(snapshot).update(vars(self))
        snapshot._forget_block(self.steps_taken)
        return vars(snapshot)


def validate_reset_options(options: Mapping[str, Any], supported_names: Sequence[str]) -> None:
    """Raise a ValueError if `options` has a key that is not in `supported_names`."""
    for name in options:
        if name not in supported_names:
            raise ValueError(checks.unknown("reset option", str(name), supported_names))
