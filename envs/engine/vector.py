"""Many copies of an environment, stepped with a few array operations."""

import copy
from collections.abc import Iterable
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import load_env_creator
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv
from gymnasium.vector.utils import batch_space
from gymnasium.wrappers import TimeLimit

from bandit_arena.core import checks
from bandit_arena.core.aliases import Floats, Integers

from .base import BanditEnv, validate_reset_options
from .decision import Decision
from .luck import Luck
from .masked import MaskedWorld
from .offers import masks_of
from .truth import Block, Truth, mean_of, reward_of
from .world import World

MAX_ENVS, MAX_CELLS = 1_000_000, 50_000_000
Flags = np.ndarray[Any, np.dtype[np.bool_]]


def make_vector(
    entry_point: Any,
    num_envs: int = 1,
    autoreset_mode: str | AutoresetMode = AutoresetMode.NEXT_STEP,
    max_episode_steps: int | None = None,
    **options: Any,
) -> VectorEnv[Any, Any, Any]:
    """What `gymnasium.make_vec` calls. `options` go to the environment."""
    make: Any = load_env_creator(entry_point) if isinstance(entry_point, str) else entry_point
    rules: BanditEnv = make(**options)
    num_envs = checks.whole_number("num_envs", num_envs, high=MAX_ENVS)
    steps = rules.problem.horizon
    if max_episode_steps not in (None, -1):  # Gymnasium takes -1 for no limit.
        steps = min(steps, checks.whole_number("max_episode_steps", max_episode_steps))
    own_worlds = rules.overridden_rules or rules.world_for(0) is not rules.world
    cells = rules.world.cells_per_step + (rules.world.stored_cells if own_worlds else 0)
    checks.table_size("a vector environment", num_envs, cells, limit=MAX_CELLS)
    if not rules.overridden_rules:
        return BanditVectorEnv(rules, num_envs, AutoresetMode(autoreset_mode), steps)
    makers: list[Any] = [lambda: TimeLimit(make(**options), steps)] * num_envs
    return SyncVectorEnv(makers, autoreset_mode=AutoresetMode(autoreset_mode))


class BanditVectorEnv(VectorEnv[Any, Any, Any]):
    """Sub-environment i behaves exactly as the single environment seeded `seed + i`."""

    def __init__(
        self, rules: BanditEnv, num_envs: int, autoreset_mode: AutoresetMode, episode_steps: int
    ) -> None:
        self._rules, self.num_envs = rules, num_envs
        self.autoreset_mode, self._episode_steps = autoreset_mode, episode_steps
        self.metadata = self._rules.metadata | {"autoreset_mode": self.autoreset_mode}
        self.render_mode = self._rules.render_mode
        self.single_observation_space = self._rules.observation_space
        self.single_action_space = self._rules.action_space
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        first_levels = np.reshape(rules.problem.action_space.start, (-1, 1)).astype(np.int64)
        self._first_levels = first_levels if first_levels.any() else None

        self._is_masked = rules.problem.masked
        self._worlds = [self._rules.world] * self.num_envs
        self._sub_envs: dict[int, BanditEnv] = {}
        """Single environments of their own, for the indices that `get_sub_envs` was given."""
        self._stepped: Any = None
        self._generators: dict[int, np.random.Generator] = {}
        self._keys = np.zeros(self.num_envs, dtype=np.uint64)
        self._block_start = np.zeros(self.num_envs, dtype=np.int64)
        self._none = np.zeros(self.num_envs, dtype=np.bool_)
        self._cursor = self._block_length = 0
        self._last: list[Decision | None] = [None] * self.num_envs

    @property
    def episode_steps(self) -> int:
        """The horizon, or `max_episode_steps` if that is less."""
        return self._episode_steps

    @property
    def problems(self) -> list[Any]:
        """What an agent may know about each sub-environment."""
        return [world.problem for world in self._worlds]

    def expected_reward(self, observations: Any, actions: Any) -> Floats:
        """Each sub-environment's true mean at the coming step. For scoring only."""
        pairs = zip(self._truths(observations), self._indices(actions), strict=True)
        return np.array([mean_of(truth, row, action) for (truth, row), action in pairs])

    def best_action(self, observations: Any) -> np.ndarray:
        """Each sub-environment's best on offer at the coming step. For scoring only."""
        world, truths = self._rules.world, self._truths(observations)
        if isinstance(world, MaskedWorld):
            pairs = zip(truths, self._offers(), strict=True)
            best = [world.best_action(*truth, offer) for truth, offer in pairs]
        else:
            best = [truth.best_action(row) for truth, row in truths]
        return np.array([self._rules.problem.action_at(index) for index in best])

    def last_regrets(self) -> Floats:
        """Those of the step just taken, and 0 where it was a reset. For scoring only."""
        (seen, rows, noise, truth, offers), now, indices, restarted = self._stepped
        step = Block(
            seen[now], rows[now], noise[now], truth, None if offers is None else offers[now]
        )
        best = self._rules.world.best_and_average(step)[0]
        return np.where(restarted, 0.0, best - mean_of(truth, step.rows, indices))

    def action_masks(self) -> Flags:
        """What is on offer in each sub-environment at the coming step."""
        levels = sum(self._rules.problem.level_counts)
        if not self._is_masked:
            return np.ones((self.num_envs, levels), dtype=np.bool_)
        return masks_of(self._offers(), levels)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, Any]:
        if not checks.is_list(seed):
            first = None if seed is None else checks.whole_number("seed", seed, low=0)
            super().reset(seed=first)
            seed = [None if first is None else first + i for i in range(self.num_envs)]
        if len(seed) != self.num_envs:
            raise ValueError(f"there are {len(seed)} seeds for {self.num_envs} environments")
        options = options or {}
        validate_reset_options(options, ["reset_mask", "world_seed"])
        chosen = np.asarray(options.get("reset_mask", ~self._none))
        if chosen.shape != self._none.shape or chosen.dtype != np.bool_:
            raise ValueError(f"reset_mask must hold {self.num_envs} booleans")
        if not self._generators and not chosen.all():
            raise gymnasium.error.ResetNeeded("reset every environment before using reset_mask")
        selected_worlds = self._build_selected_worlds(options.get("world_seed"), chosen)
        for i in np.flatnonzero(chosen).tolist():
            if seed[i] is not None or i not in self._generators:
                self._generators[i] = np.random.default_rng(seed[i])
        return self._draw_block(chosen, selected_worlds), self._info(chosen)

    def step(self, actions: Any) -> tuple[Any, Floats, Flags, Flags, dict[str, Any]]:
        now = self._cursor
        if now == self._block_length:
            raise gymnasium.error.ResetNeeded("call reset() first, and after each episode's end")
        observations, rows, noise, truth, offers = self._block
        indices = self._indices(actions)
        if offers is not None:
            self._require_on_offer(indices)
        rewards = reward_of(truth, rows[now], indices, noise[now])
        if self.render_mode:
            self._last = list(map(Decision, observations[now], indices, rewards, strict=True))
        self._cursor, self._stepped = now + 1, (self._block, now, indices, self._none)
        if self._cursor < self._block_length:
            info = {} if offers is None else self._info(~self._none)
            return observations[now + 1].copy(), rewards, self._none.copy(), self._none.copy(), info

        # Episodes end only where blocks do, so the common step above checks nothing.
        restarting = self._block_start == self._episode_steps
        rewards[restarting], self._stepped = 0.0, (*self._stepped[:3], restarting)
        upcoming = self._draw_block(restart=restarting)
        truncated = self._block_start == self._episode_steps
        info = {}
        if self.autoreset_mode is AutoresetMode.SAME_STEP and truncated.any():
            final = np.full(self.num_envs, None)
            for i in np.flatnonzero(truncated):
                final[i] = upcoming[i]
            info = {"final_obs": final, "_final_obs": truncated.copy()}
            info |= {"final_info": self._info(truncated), "_final_info": truncated.copy()}
            upcoming = self._draw_block(restart=truncated)
        return upcoming, rewards, self._none.copy(), truncated, info | self._info(~self._none)

    def render(self) -> Any:
        return tuple(map(self._rules.rendered, self.problems, self._last, strict=True))

    @property
    def base_env(self) -> BanditEnv:
        """The single environment that every sub-environment starts as."""
        return self._rules

    def has_attr(self, name: str) -> bool:
        """Return whether every sub-environment has this attribute, without separating them."""
        return all(hasattr(self._sub_envs.get(i, self._rules), name) for i in range(self.num_envs))

    def get_sub_envs(self, indices: Iterable[int]) -> list[BanditEnv]:
        """Return the sub-environments at `indices` as single environments, at their current step.

        Their attributes persist. Each then samples its own steps, which is slower than sharing a
        world. After changing their worlds or episodes, call `apply_sub_env_changes`.
        """
        return [self._synchronize_sub_env(index) for index in indices]

    def apply_sub_env_changes(self, indices: Iterable[int]) -> None:
        """Continue from the state of the environments that `get_sub_envs` has just returned."""
        for index in indices:
            env = self._sub_envs[index]
            self._worlds[index] = env.world
            if self._generators and env.episode_key is not None:
                self._generators[index] = env.np_random
                self._keys[index] = env.episode_key
                self._block_start[index] = env.steps_taken - self._cursor
        if self._generators:
            self._draw_block(restart=self._none)
            self._info(self._none)  # Refreshes the masks that `step` checks.

    def _synchronize_sub_env(self, index: int) -> BanditEnv:
        if index not in self._sub_envs:
            memo: dict[int, Any] = {}
            self._sub_envs[index] = copy.deepcopy(self._rules, memo)
            self._worlds[index] = copy.deepcopy(self._worlds[index], memo)
        env = self._sub_envs[index]
        if not self._generators:
            return env
        env.np_random = self._generators[index]
        step_count = int(self._block_start[index]) + self._cursor
        is_same_episode = env.episode_key == self._keys[index] and env.world is self._worlds[index]
        if is_same_episode and env.steps_taken == step_count:
            return env
        # Repeating the last step restores what `render` and `last_regrets` read.
        env.restore_episode(self._worlds[index], int(self._keys[index]), max(step_count - 1, 0))
        if step_count:
            last_action_indices = self._stepped[2]
            env.step(env.problem.action_at(int(last_action_indices[index])))
        return env

    def _build_selected_worlds(self, world_seed: Any, reset_mask: Flags) -> dict[int, World]:
        """Return worlds by sub-environment index, for one seed or a list of optional seeds."""
        if world_seed is None:
            return {}
        seeds = list(world_seed) if checks.is_list(world_seed) else [world_seed] * self.num_envs
        if len(seeds) != self.num_envs:
            raise ValueError(f"world_seed has {len(seeds)} entries; expected {self.num_envs}")
        indices = [i for i in np.flatnonzero(reset_mask).tolist() if seeds[i] is not None]
        cell_count = self._rules.world.stored_cells
        checks.table_size("world_seed", len(indices), cell_count, limit=MAX_CELLS)
        return {i: self._sub_envs.get(i, self._rules).build_world(seeds[i]) for i in indices}

    def _offers(self) -> Integers:
        if not self._generators:
            raise gymnasium.error.ResetNeeded("call reset() before asking what is on offer")
        return self._block.offers[self._cursor]

    def _info(self, reported: Flags) -> dict[str, Any]:
        if not self._is_masked:
            return {}
        self._masks = self.action_masks()  # Every reset and step ends here.
        return {"action_mask": self._masks & reported[:, None], "_action_mask": reported.copy()}

    def _require_on_offer(self, indices: Integers) -> None:
        problem, masks, end = self._rules.problem, self._masks, 0
        is_offered, rows = np.ones(self.num_envs, dtype=np.bool_), np.arange(self.num_envs)
        chosen = np.unravel_index(indices, problem.level_counts)
        for levels, count in zip(chosen, problem.level_counts, strict=True):
            is_offered &= masks[rows, end + levels]
            end += count
        # An environment that is about to be reset ignores its action.
        for i in np.flatnonzero(~is_offered & (self._block_start < self._episode_steps)):
            problem.require_on_offer(int(indices[i]), masks[i])

    def _indices(self, actions: Any) -> Integers:
        problem, given = self._rules.problem, np.asarray(actions)
        if given.shape != self.action_space.shape or given.dtype.kind not in "iu":
            raise ValueError(
                f"actions must be integers shaped {self.action_space.shape}, "
                f"not {given.dtype} shaped {given.shape}"
            )
        # Read as unsigned, a negative level is huge, so one comparison checks both ends.
        levels = given.astype(np.int64, copy=False).reshape(self.num_envs, -1).T
        if self._first_levels is not None:
            levels = levels - self._first_levels
        indices: Any = None
        for chosen, count in zip(levels, problem.level_counts, strict=True):
            unsigned = chosen.view(np.uint64)
            worst = unsigned.argmax()
            if unsigned[worst] >= count:
                problem.action_index(given[worst].tolist())
            indices = chosen if indices is None else indices * count + chosen
        return indices

    def _truths(self, observations: Any) -> list[tuple[Truth, int]]:
        situations = zip(self._worlds, observations, self._block_start + self._cursor, strict=True)
        return [world.truth_at(seen, int(step)) for world, seen, step in situations]

    def _draw_block(
        self, restart: Flags, selected_worlds: dict[int, World] | None = None
    ) -> np.ndarray:
        """Starts new episodes where asked, draws the coming steps, and returns what each sees."""
        self._block_start += self._cursor
        self._block_start[restart] = self._cursor = 0
        for i in np.flatnonzero(restart).tolist():
            env = self._sub_envs.get(i, self._rules)
            self._worlds[i], self._keys[i] = env.new_episode(self._generators[i])
            self._last[i] = None
        for i, world in (selected_worlds or {}).items():
            self._worlds[i] = world

        separate = self._worlds.count(self._rules.world) < self.num_envs
        left = self._episode_steps - int(self._block_start.max())
        # Separate worlds cost a call each, which longer blocks spread over more steps.
        affordable = self._rules.world.block_steps * (32 if separate else 1) // self.num_envs
        length = max(1, min(left, affordable))
        steps = self._block_start + np.arange(length)[:, None]
        self._block = self._separate_blocks(steps) if separate else self._shared_block(steps)
        must_reset = left == 0 and self.autoreset_mode is AutoresetMode.DISABLED
        self._block_length = 0 if must_reset else length
        return self._block.observations[0].copy()

    def _shared_block(self, steps: Integers) -> Block:
        seen, rows, noise, truth, offers = self._rules.world.block(Luck(self._keys, steps))
        offers = None if offers is None else offers.reshape(*steps.shape, -1)
        seen = seen.reshape(steps.shape + seen.shape[1:])
        return Block(seen, rows.reshape(steps.shape), noise.reshape(steps.shape), truth, offers)

    def _separate_blocks(self, steps: Integers) -> Block:
        blocks: list[Any] = [
            world.block(Luck(key, own_steps))
            for world, key, own_steps in zip(self._worlds, self._keys, steps.T, strict=True)
        ]
        seen, rows, noise = (np.stack([block[i] for block in blocks], axis=1) for i in range(3))
        first_rows = np.cumsum([0] + [len(block.truth.best) for block in blocks[:-1]])
        offers = np.stack([b.offers for b in blocks], axis=1) if self._is_masked else None
        truth = Truth.stacked([block.truth for block in blocks])
        return Block(seen, rows + first_rows, noise, truth, offers)


def vector_entry_point(entry_point: Any) -> Any:
    """Text for text, so that the spec can be written as JSON. `__getattr__` resolves it."""
    if isinstance(entry_point, str):
        return f"{__name__}:{entry_point.replace(':', '/')}"
    return partial(make_vector, entry_point)


def __getattr__(name: str) -> Any:
    if "/" not in name:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return partial(make_vector, name.replace("/", ":"))
