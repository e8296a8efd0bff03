"""Other packages' environments: their seeds, rewards and spaces."""

import random

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete, Tuple

from bandit_arena import check_agent, evaluate, load_agent, load_results, make_agent
from bandit_arena.agents.engine import base
from bandit_arena.report import publish


class TwoArmEnv(gym.Env):
    """Arm 1 is better by `gap`. Subclasses change the source of the noise."""

    observation_space = Discrete(1)
    action_space = Discrete(2)
    gap = 1.0

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return self.sample_observation(), {}

    def step(self, action):
        reward = self.gap * action + self.sample_noise()[action]
        return self.sample_observation(), reward, False, False, {}

    def sample_observation(self):
        return 0

    def sample_noise(self):
        return self.np_random.normal(size=2)


class PrivateGeneratorEnv(TwoArmEnv):
    gap = 0.0

    def __init__(self):
        self.rng = np.random.default_rng(5)

    def sample_noise(self):
        return self.rng.normal(size=2)


class SeededContextsEnv(PrivateGeneratorEnv):
    observation_space = Discrete(5)

    def sample_observation(self):
        return int(self.np_random.integers(5))


class ConstantSeedEnv(TwoArmEnv):
    gap = 0.0

    def reset(self, seed=None, options=None):
        return super().reset(seed=5)


class CongruentialEnv(TwoArmEnv):
    gap = 0.0
    state = 1

    def sample_noise(self):
        self.state = self.state * 48271 % (2**31 - 1)
        return [self.state % 1000 / 1000, self.state // 1000 % 1000 / 1000]


class ModuleGeneratorEnv(TwoArmEnv):
    gap = 0.0
    rng = random.Random(5)

    def sample_noise(self):
        return [self.rng.random(), self.rng.random()]


class DeterministicEnv(TwoArmEnv):
    def sample_noise(self):
        return [0.0, 0.0]


class GlobalGeneratorEnv(TwoArmEnv):
    def sample_noise(self):
        return np.random.normal(size=2)


class SampledSpaceEnv(TwoArmEnv):
    observation_space = Discrete(5)

    def sample_observation(self):
        return self.observation_space.sample()


class DriftingEnv(TwoArmEnv):
    def step(self, action):
        self.gap += 0.01
        return super().step(action)


class ConstantAgent:
    def __init__(self, problem, rng, arm=0):
        self.arm = arm

    def act(self, observation):
        return self.arm

    def update(self, observation, action, reward):
        assert type(reward) is float


CONSTANT_AGENTS = {
    "arm 0": ConstantAgent,
    "arm 1": lambda problem, rng: ConstantAgent(problem, rng, arm=1),
}


@pytest.mark.parametrize(
    "env_class", [PrivateGeneratorEnv, SeededContextsEnv, ConstantSeedEnv, CongruentialEnv]
)
def test_ignored_seed_gives_no_winner(env_class, tmp_path, monkeypatch):
    monkeypatch.setattr(publish, "_publish", lambda *_: None)
    evaluate(env_class, CONSTANT_AGENTS, runs=20, horizon=50, out=tmp_path)
    results = load_results(tmp_path)
    assert results.leaderboard.rank_low.tolist() == [1, 1]
    assert results.leaderboard.reward_rate_high.isna().all()
    assert "ignores its seed" in str(results)
    assert "is best" not in str(results)


def test_generator_outside_the_environment_is_reported(tmp_path):
    results = evaluate(
        ModuleGeneratorEnv, ["random", "gaussian-thompson"], 2, horizon=5, out=tmp_path
    )
    assert "ignores its seed" in (tmp_path / "report.html").read_text()
    assert results.leaderboard.rank_high.tolist() == [2, 2]


@pytest.mark.parametrize(
    "env_class", [TwoArmEnv, DeterministicEnv, GlobalGeneratorEnv, SampledSpaceEnv, DriftingEnv]
)
def test_seeded_or_deterministic_environment_keeps_its_winner(env_class):
    table = str(evaluate(env_class, CONSTANT_AGENTS, runs=5, horizon=50))
    assert "arm 1 is best" in table
    assert "ignores its seed" not in table


def test_one_element_reward_array_is_a_scalar():
    env = gym.wrappers.TransformReward(DeterministicEnv(), lambda reward: np.array([reward]))
    results = evaluate(env, CONSTANT_AGENTS, runs=2, horizon=10)
    assert results.leaderboard.reward_rate.tolist() == [1, 0]
    check_agent(ConstantAgent, env)


def test_reward_vector_is_refused_as_the_environments_error():
    env = gym.wrappers.TransformReward(DeterministicEnv(), lambda reward: np.zeros(2))
    with pytest.raises(ValueError, match=r"environment's step\(\) .* shape \(2,\)"):
        evaluate(env, "random", runs=2)


@pytest.mark.parametrize("agent", ["random", "gaussian-thompson(pooled=True)"])
def test_agent_that_ignores_observations_does_not_encode_them(agent, monkeypatch):
    env = TwoArmEnv()
    env.observation_space = Tuple([Discrete(2000), Box(0, 1)])
    monkeypatch.setattr(base, "flatten", None)
    built_agent = make_agent(agent, env)
    observation = env.observation_space.sample()
    built_agent.update(observation, 1, 2.0)
    assert built_agent.act(observation) in (0, 1)
    assert built_agent.estimates([observation])[0, 1] == 2


def test_saved_agent_keeps_the_dtype_of_discrete_spaces(tmp_path):
    env = TwoArmEnv()
    env.observation_space = Discrete(3, dtype=np.uint8)
    env.action_space = Discrete(2, dtype=np.int32)
    make_agent("random", env).save(tmp_path / "agent.npz")
    spaces = load_agent(tmp_path / "agent.npz").problem.spaces
    assert [space.dtype for space in spaces] == [np.uint8, np.int32]
