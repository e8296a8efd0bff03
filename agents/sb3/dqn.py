"""DQN. Feedback goes into its replay buffer, and SB3's own `train` learns from that."""

from typing import Any, ClassVar, Self

import numpy as np
import torch
from gymnasium.spaces import Discrete
from stable_baselines3 import DQN

from bandit_arena.core.aliases import Floats, Integers
from bandit_arena.core.problem import Problem

from ..engine.growth import Growth
from ..engine.rehearsal import evenly
from ..engine.requirements import require_table
from ..engine.situation import Situation
from ..engine.state import State, Within, checked
from .base import SB3Agent

_REPLAYED = ("observations", "next_observations", "actions", "rewards", "dones")


class DQNAgent(SB3Agent):
    """Deep Q-learning over flat actions, with settings tuned for bandits."""

    algorithm = DQN
    tuned: ClassVar[dict[str, Any]] = {
        "gamma": 0.0,
        "learning_rate": 0.03,
        "buffer_size": 10_000,
        "learning_starts": 32,
        "batch_size": 256,
        "train_freq": 16,
        "exploration_fraction": 0.2,
        "exploration_final_eps": 0.02,
        "net_arch": [],
    }
    without_effect: ClassVar[dict[str, str]] = SB3Agent.without_effect | dict.fromkeys(
        ["gamma", "tau", "target_update_interval", "n_steps"],
        "each decision is a whole episode to dqn, so it has no future to value",
    )

    def __init__(self, problem: Problem, rng: np.random.Generator, **options: Any) -> None:
        batch_size = options.get("batch_size", self.tuned["batch_size"])
        require_table(max(problem.context_count, batch_size), problem.action_count)
        super().__init__(problem, rng, Discrete(problem.action_count), options)

    def _draw(self, situation: Situation) -> int:
        offer = situation.offer
        chance, pick = torch.rand(2, generator=self._generator, dtype=torch.float64).tolist()
        if chance < self._epsilon():
            return int(offer.action(int(pick * offer.action_count(self.problem.action_count))))
        return self._greedy(situation)

    def _chances(self, situation: Situation, draws: int, rng: Any) -> Floats:
        chances = self._epsilon() * evenly(situation.offer.action_mask(self.problem.action_count))
        chances[self._greedy(situation)] += 1 - self._epsilon()
        return chances

    def _epsilon(self) -> float:
        remaining = max(0.0, 1 - self.model.num_timesteps / self.problem.horizon)
        return 1.0 if self._warming_up() else self.model.exploration_schedule(remaining)

    def _greedy(self, situation: Situation) -> int:
        if situation.offer.is_partial():
            return self._favourite_on(situation.offer, situation)
        return self._favourite(situation)

    def _learn(self, situation: Situation, action: int, reward: float) -> None:
        model, seen = self.model, self._input(situation)
        # Each decision is a whole episode, since it has no bearing on the next arrival.
        outcome = self.units.outcomes(reward)
        model.replay_buffer.add(seen, seen, np.array([action]), outcome, True, [{}])
        model.num_timesteps += 1
        every = model.train_freq.frequency
        if model.num_timesteps % every == 0 and not self._warming_up():
            steps = model.gradient_steps if model.gradient_steps >= 0 else every
            self._train(steps, model.batch_size)

    def _favourite(self, situation: Situation) -> int:
        return int(self._output(situation).argmax())

    def _merits(self, situation: Situation) -> Floats:
        return self._output(situation)

    def inherit(self, old: Self, growth: Growth) -> None:
        super().inherit(old, growth)
        buffer, former = self.model.replay_buffer, old.model.replay_buffer
        buffer.pos, buffer.full = former.pos, former.full
        for name in _REPLAYED:
            rows = getattr(former, name)
            if "observations" in name and self.problem.context_count:
                rows = growth.contexts[rows]
            getattr(buffer, name)[...] = growth.actions(rows) if name == "actions" else rows

    def _chains(self, growth: Growth) -> list[tuple[list[Any], Integers | None]]:
        return [([net], growth.actions()) for net in (self.model.q_net, self.model.q_net_target)]

    def state(self) -> State:
        buffer = self.model.replay_buffer
        replayed = {f"replay.{name}": getattr(buffer, name)[: buffer.size()] for name in _REPLAYED}
        return super().state() | replayed

    def restore(self, state: State) -> None:
        super().restore(state)
        buffer, steps = self.model.replay_buffer, self.model.num_timesteps
        buffer.pos, buffer.full = steps % buffer.buffer_size, steps >= buffer.buffer_size
        bounds = {"actions": Within(0, self.problem.action_count - 1)}
        if self.problem.context_count:
            bounds |= dict.fromkeys(_REPLAYED[:2], Within(0, self.problem.context_count - 1))
        for name in _REPLAYED:
            rows = getattr(buffer, name)[: buffer.size()]
            rows[...] = checked(state, f"replay.{name}", rows, bounds.get(name))

    def _warming_up(self) -> bool:
        return self.model.num_timesteps < self.model.learning_starts

    def _forward(self, observations: torch.Tensor) -> list[Floats]:
        return list(self.model.q_net(observations).cpu().numpy())
