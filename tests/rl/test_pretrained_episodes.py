"""A saved model scores what SB3's `evaluate_policy` gives it under its training wrappers."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete
from sb3_contrib import QRDQN, RecurrentPPO
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize

from bandit_arena import NotApplicable, evaluate, make_agent, make_env
from bandit_arena.wrappers import ObserveHistory

EPISODE_LENGTH = 4
VECTOR = Box(-1, 1, (3,))
IMAGE = Box(0, 255, (36, 36, 3), np.uint8)


class ScriptedEnv(gym.Env):
    """Every episode has the same observations, and its return encodes all of its actions."""

    action_space = Discrete(5)

    def __init__(self, space):
        self.observation_space = space
        space.seed(0)
        self.observations = [space.sample() for _ in range(EPISODE_LENGTH + 1)]

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.step_index = 0
        return self.observations[0], {}

    def step(self, action):
        reward = float(action) * 5**self.step_index
        self.step_index += 1
        return (
            self.observations[self.step_index],
            reward,
            self.step_index == EPISODE_LENGTH,
            False,
            {},
        )


def save_random_model(directory, algorithm, policy, envs):
    model = algorithm(policy, envs, seed=0)
    with torch.no_grad():
        for name, weights in model.policy.named_parameters():
            weights.normal_(std=0.01 if "bias" in name else 1)
    model.save(directory / "model.zip")
    return model


def compute_episode_returns(agent, env, episode_count=3):
    returns = []
    for _ in range(episode_count):
        observation, _ = env.reset()
        returns.append(0)
        for _ in range(EPISODE_LENGTH):
            action = agent.act(observation)
            next_observation, reward, terminated, _, _ = env.step(action)
            agent.update(observation, action, reward)
            observation = next_observation
            returns[-1] += reward
        agent.on_episode_end(observation, terminated)
    return returns


@pytest.mark.parametrize(
    ("space", "wrappers"),
    [
        (IMAGE, []),
        (Dict(image=IMAGE, vector=VECTOR), []),
        (VECTOR, ["stack"]),
        (IMAGE, ["stack"]),
        (Box(0, 255, (3, 16, 16), np.uint8), ["stack"]),
        (Box(-1, 1, (2, 3)), ["stack first"]),
        (Dict(image=IMAGE, vector=VECTOR), ["stack"]),
        (VECTOR, ["stack", "normalize"]),
        (VECTOR, ["normalize", "stack"]),
    ],
)
def test_wrapped_model_matches_evaluate_policy(tmp_path, space, wrappers):
    env = ScriptedEnv(space)
    envs = DummyVecEnv([lambda: env])
    options = {}
    for wrapper in wrappers:
        if wrapper == "normalize":
            envs = VecNormalize(envs, training=False, norm_reward=False)
            envs.obs_rms.mean += np.linspace(-1, 1, envs.observation_space.shape[0])
            options["normalize"] = tmp_path / "statistics.pkl"
            envs.save(options["normalize"])
        else:
            envs = VecFrameStack(envs, 3, "first" if wrapper == "stack first" else None)
    policy = "MultiInputPolicy" if isinstance(space, Dict) else "MlpPolicy"
    model = save_random_model(tmp_path, PPO, policy, envs)
    expected, _ = evaluate_policy(model, envs, 3, return_episode_rewards=True, warn=False)
    agent = make_agent(f"sb3:{tmp_path}/model.zip", env, **options)
    assert compute_episode_returns(agent, env) == expected


def test_leaderboard_resets_recurrent_state_and_reports_frame_stacking(tmp_path):
    env = ScriptedEnv(VECTOR)
    envs = VecFrameStack(DummyVecEnv([lambda: env]), 2)
    model = save_random_model(tmp_path, RecurrentPPO, "MlpLstmPolicy", envs)
    expected, _ = evaluate_policy(model, envs, 5, warn=False)
    results = evaluate(env, f"sb3:{tmp_path}/model.zip", runs=1, horizon=5 * EPISODE_LENGTH)
    assert results.leaderboard.episode_return.item() == expected
    assert "the last 2 observations" in str(results)
    with pytest.raises(NotApplicable, match="observes"):
        make_agent(f"sb3:{tmp_path}/model.zip(n_stack=1)", env)


def test_observed_history_restarts_with_each_episode(tmp_path):
    env = gym.wrappers.TimeLimit(ScriptedEnv(VECTOR), EPISODE_LENGTH)
    wrapped_env = ObserveHistory(env, horizon=1000)
    model = save_random_model(tmp_path, PPO, "MlpPolicy", wrapped_env)
    expected, _ = evaluate_policy(model, wrapped_env, 3, return_episode_rewards=True, warn=False)
    assert compute_episode_returns(make_agent(f"sb3:{tmp_path}/model.zip", env), env) == expected


@pytest.mark.parametrize("is_normalized", [False, True])
@pytest.mark.parametrize(("bound", "env_count"), [(1, 1), (np.inf, 4)])
def test_dqn_needs_statistics_only_after_vec_normalize(tmp_path, is_normalized, bound, env_count):
    def make_linear_env():
        return gym.wrappers.TransformObservation(
            make_env("linear"), np.copy, Box(-bound, bound, (10,))
        )

    envs = DummyVecEnv([make_linear_env] * env_count)
    model = DQN("MlpPolicy", VecNormalize(envs) if is_normalized else envs, buffer_size=99, seed=0)
    model.learn(40).save(tmp_path / "model.zip")
    if is_normalized:
        with pytest.raises(ValueError, match="VecNormalize"):
            make_agent(f"sb3:{tmp_path}/model.zip", "linear")
    else:
        observation = envs.reset()[0]
        agent = make_agent(f"sb3:{tmp_path}/model.zip", "linear")
        assert agent.act(observation) == model.predict(observation, deterministic=True)[0]


def test_qr_dqn_takes_the_best_available_action(tmp_path):
    env = make_env("linear(availability=0.4)")
    model = save_random_model(tmp_path, QRDQN, "MlpPolicy", env)
    agent = make_agent(f"sb3:{tmp_path}/model.zip", env)
    for seed in range(20):
        observation, info = env.reset(seed=seed)
        quantiles = model.quantile_net(torch.as_tensor(observation[None])).detach().numpy()
        values = np.where(info["action_mask"], quantiles[0].mean(axis=0), -np.inf)
        assert agent.act(observation, info["action_mask"]) == values.argmax()
