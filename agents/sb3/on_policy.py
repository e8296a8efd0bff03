"""PPO and A2C. They gather a rollout from feedback, and SB3's own `train` learns from it."""

import copy
from collections import defaultdict, deque
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import torch
from gymnasium.spaces import Discrete, MultiDiscrete
from stable_baselines3 import A2C, PPO

from bandit_arena.core.aliases import Floats, Integers
from bandit_arena.core.designs import over_designs
from bandit_arena.core.problem import Problem

from ..engine.growth import Growth
from ..engine.offer import Offer
from ..engine.situation import Situation
from ..engine.state import State, checked
from .base import SB3Agent

# A row is the observation's numbers, each factor's level, any mask, and then these columns.
_ENDS_EPISODE, _FINAL_VALUE, _VALUE, _LOG_PROBABILITY, _REWARD = range(-5, 0)
_EXTRA_COLUMN_COUNT = 5


class PolicyOutput(NamedTuple):
    value: float
    chances: list[torch.Tensor]
    """Per factor."""
    log_chances: list[np.ndarray]


class OnPolicyAgent(SB3Agent):
    """Without delay it takes the very actions that the algorithm's `learn` would."""

    refuses_history = "it is on-policy, and learns only from decisions that it made itself"
    not_saved = ("_open", "_rollout", "_latest_row")

    def __init__(self, problem: Problem, rng: np.random.Generator, **options: Any) -> None:
        counts = problem.level_counts
        actions = Discrete(counts[0]) if problem.factors is None else MultiDiscrete([*counts])
        super().__init__(problem, rng, actions, options)
        self._open: defaultdict[tuple[float, ...], deque[list[float]]] = defaultdict(deque)
        self._rollout: list[list[float]] = []
        self._latest_row: list[float] | None = None
        """The row of the last decision, which `on_episode_end` marks."""

    def on_episode_end(self, final_observation: Any, terminated: bool) -> None:
        """End the discounted return at the last decision. After a truncation, bootstrap it."""
        with self.lock:
            if not self.model.gamma or self._latest_row is None:
                return
            self._latest_row[_ENDS_EPISODE] = 1.0
            if not terminated:
                self._latest_row[_FINAL_VALUE] = self._output(
                    self.situation(final_observation)
                ).value
            if self._is_rollout_full():
                self._train_on_rollout(next_value=0.0)

    def _is_rollout_full(self) -> bool:
        return len(self._rollout) == self.model.n_steps

    def _finish_rollout(self, situation: Situation) -> None:
        """Train on a full rollout that was waiting for the value of its next observation."""
        if self._is_rollout_full():
            self._train_on_rollout(self._output(situation).value)

    def _preview_agent(self, situation: Situation) -> Self:
        """Return the agent as it will be when it chooses in `situation`, without changing it."""
        if not self._is_rollout_full():
            return self
        agent = copy.deepcopy(self)
        agent._finish_rollout(situation)
        return agent

    def _rehearse(self, situation: Situation) -> int:
        return SB3Agent._rehearse(self._preview_agent(situation), situation)

    def _draw(self, situation: Situation) -> int:
        return self._sample(self._output(situation))[0]

    def _chances(self, situation: Situation, draws: int, rng: Any) -> Floats:
        output = self._preview_agent(situation)._output(situation)
        levels = np.exp(np.concatenate(output.log_chances, dtype=np.float64))
        chances = over_designs(levels, self.problem.level_counts, np.multiply)
        return chances / chances.sum()

    def _sample(self, output: PolicyOutput) -> tuple[int, list[int], np.float32]:
        """An action, its levels and the log of its chance."""
        index, levels, log_chance = 0, [], np.float32(0)
        for chances, log_chances in zip(output.chances, output.log_chances, strict=True):
            level = int(torch.multinomial(chances, 1, True, generator=self._generator))
            index, log_chance = index * len(log_chances) + level, log_chance + log_chances[level]
            levels.append(level)
        return index, levels, log_chance

    def _choose(self, situation: Situation) -> int:
        self._finish_rollout(situation)
        output = self._output(situation)
        index, levels, log_chance = self._sample(output)
        decision = (*(situation.features.tolist() or [situation.context]), *levels)
        extra_columns = [0.0, 0.0, output.value, float(log_chance), 0.0]
        self._latest_row = [*decision, *self._mask(situation), *extra_columns]
        self._open[decision].append(self._latest_row)
        return index

    def _learn(self, situation: Situation, action: int, reward: float) -> None:
        levels = np.unravel_index(action, self.problem.level_counts)
        decision = (*(situation.features.tolist() or [situation.context]), *map(int, levels))
        if decision not in self._open:
            return
        row = self._open[decision].popleft()
        row[_REWARD] = reward
        self._rollout.append(row)
        if not self._open[decision]:
            del self._open[decision]
        self.model.num_timesteps += 1
        # A discounted return needs the next observation. With late feedback that has passed, and
        # the last decision's value stands in for it.
        if self._is_rollout_full() and (self._open or not self.model.gamma):
            self._train_on_rollout(next_value=row[_VALUE])

    def _favourite(self, situation: Situation) -> int:
        output = self._output(situation)
        levels = [log_chances.argmax() for log_chances in output.log_chances]
        return int(np.ravel_multi_index(levels, self.problem.level_counts))

    def _favourite_on(self, offer: Offer, situation: Situation) -> int:
        return self._favourite(situation._replace(offer=offer))

    @property
    def _mask_size(self) -> int:
        return sum(self.problem.level_counts) * self.problem.masked

    def _chains(self, growth: Growth) -> list[tuple[list[Any], Integers | None]]:
        policy, hidden = self.model.policy, self.model.policy.mlp_extractor
        return [
            ([hidden.policy_net, policy.action_net], growth.levels),
            ([hidden.value_net, policy.value_net], None),
        ]

    def state(self) -> State:
        unanswered = [row for rows in self._open.values() for row in rows]
        return super().state() | {"open": np.array(unanswered), "rollout": np.array(self._rollout)}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._rollout = self._checked_rows(state, "rollout")
        open_rows = self._checked_rows(state, "open")
        may_be_full = self.model.gamma and not open_rows
        if len(self._rollout) > self.model.n_steps or (self._is_rollout_full() and not may_be_full):
            raise ValueError("its rollout is too long")
        for row in open_rows:
            self._open[tuple(row[: -_EXTRA_COLUMN_COUNT - self._mask_size])].append(row)
        if self._rollout and not open_rows:
            self._latest_row = self._rollout[-1]

    def _checked_rows(self, state: State, name: str) -> list[list[float]]:
        problem = self.problem
        count = len(state[name])
        extras = _EXTRA_COLUMN_COUNT + self._mask_size
        indices = [problem.context_count] * bool(problem.context_count) + [*problem.level_counts]
        like = np.empty((count, problem.feature_count + len(indices) + extras))
        rows = checked(state, name, like) if count else like
        chosen = rows[:, problem.feature_count : -extras]
        if ((chosen < 0) | (chosen >= indices)).any():
            raise ValueError(f"{name} holds a context or an action that the problem lacks")
        return rows.tolist()

    def _forward(self, observations: torch.Tensor) -> list[PolicyOutput]:
        policy = self.model.policy
        factors = policy.get_distribution(observations).distribution
        factors = factors if isinstance(factors, list) else [factors]
        chances = [factor.probs.cpu().split(1) for factor in factors]
        log_chances = [factor.logits.cpu().numpy() for factor in factors]
        values = policy.predict_values(observations).ravel().tolist()
        return [
            PolicyOutput(value, [each[i] for each in chances], [each[i] for each in log_chances])
            for i, value in enumerate(values)
        ]

    def _train_on_rollout(self, next_value: float) -> None:
        """Run SB3's update. `next_value` is the value of the observation after the rollout."""
        rows = np.array(self._rollout)
        self._rollout = []
        buffer = self.model.rollout_buffer
        width = self.problem.feature_count or 1
        rows[:, :width] = self.units.inputs(rows[:, :width])
        observations, actions, masks = np.split(
            rows[:, :-_EXTRA_COLUMN_COUNT], [width, width + len(self.problem.level_counts)], axis=1
        )
        buffer.reset()
        buffer.observations[:, 0] = np.hstack([observations, masks])
        buffer.actions[:, 0] = actions
        buffer.values[:, 0] = rows[:, _VALUE]
        buffer.log_probs[:, 0] = rows[:, _LOG_PROBABILITY]
        buffer.rewards[:, 0] = self.units.outcomes(rows[:, _REWARD])
        buffer.rewards[:, 0] += self.model.gamma * rows[:, _FINAL_VALUE]
        buffer.episode_starts[1:, 0] = rows[:-1, _ENDS_EPISODE]
        buffer.pos = len(rows)
        buffer.full = True
        buffer.compute_returns_and_advantage(
            torch.tensor([next_value]), dones=rows[-1:, _ENDS_EPISODE] > 0
        )
        self._train()
        # It is part of the last gradient's graph, which torch refuses to copy.
        self.model.policy.action_dist.distribution = None


class PPOAgent(OnPolicyAgent):
    """Proximal policy optimisation, with settings tuned for bandits."""

    algorithm = PPO
    tuned: ClassVar[dict[str, Any]] = {
        "gamma": 0.0,
        "n_steps": 32,
        "batch_size": 32,
        "n_epochs": 4,
        "learning_rate": 0.07,
        "clip_range": 0.4,
        "ent_coef": 0.04,
        "net_arch": [],
    }


class A2CAgent(OnPolicyAgent):
    """Advantage actor-critic, with settings tuned for bandits."""

    algorithm = A2C
    tuned: ClassVar[dict[str, Any]] = {
        "gamma": 0.0,
        "n_steps": 32,
        "learning_rate": 0.05,
        "ent_coef": 0.01,
        "normalize_advantage": True,
        "net_arch": [],
    }
