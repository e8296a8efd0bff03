import random

import gymnasium as gym
import numpy as np
import pytest
import torch

from bandit_arena import evaluate, load_agent, make_agent


class Recorded(gym.Wrapper):
    def __init__(self, env):
        super().__init__(env)
        self.actions = []

    def step(self, action):
        self.actions.append(np.ravel(action).tolist())
        return super().step(action)


@pytest.mark.parametrize("name", ["ppo", "a2c"])
@pytest.mark.parametrize("env_id", ["AdDesign-v0", "PewterRegions-v0", "LinearBandit-v0"])
def test_it_takes_the_very_actions_that_learn_does(name, env_id):
    ours, theirs = Recorded(gym.make(env_id)), Recorded(gym.make(env_id))
    agent = make_agent(name, env_id, scale=env_id != "LinearBandit-v0")
    observation, _ = ours.reset(seed=agent.seed)
    for _ in range(320):
        action = agent.act(observation)
        upcoming, reward, *_ = ours.step(action)
        agent.update(observation, action, reward)
        observation = upcoming

    settings = dict(agent.tuned)
    network = {"net_arch": settings.pop("net_arch")}
    agent.algorithm("MlpPolicy", theirs, seed=agent.seed, policy_kwargs=network, **settings).learn(
        320
    )
    assert ours.actions == theirs.actions[:320]


@pytest.mark.parametrize(("task", "least"), [("AdDesign-v0", 0.7), ("ads", 0.7), ("pewter", 0.8)])
def test_ppo_is_no_straw_man(task, least):
    assert evaluate(task, "ppo", runs=4).leaderboard.score.item() >= least


def test_options_reach_sb3():
    model = make_agent("ppo(clip_range=0.3, net_arch=[7])", "ads").model
    assert model.clip_range(1) == 0.3
    assert model.policy.mlp_extractor.latent_dim_pi == 7
    with pytest.raises(ValueError, match="Did you mean 'n_steps'"):
        make_agent("ppo(nsteps=8)", "ads")
    with pytest.raises(ValueError, match="batch_size"):
        make_agent("ppo(batch_size=1)", "ads")


def test_late_feedback_carries_what_its_own_decision_knew():
    agent = make_agent("ppo(n_steps=4, batch_size=4)", "bernoulli(arms=2)")
    early = [agent.act(0) for _ in range(8)]
    for action in early:  # The first four train the policy, which must not rewrite the last four.
        agent.update(0, action, action)
    buffer = agent.model.rollout_buffer
    assert buffer.actions.ravel().tolist() == buffer.rewards.ravel().tolist() == early[4:]
    assert buffer.log_probs == pytest.approx(np.log(0.5), abs=0.02)
    assert agent.model.num_timesteps == 8


@pytest.mark.parametrize("name", ["ppo", "a2c", "dqn"])
def test_it_neither_disturbs_nor_feels_the_global_generators(name):
    def play(global_seed):
        for module in (random.seed, np.random.seed, torch.manual_seed):
            module(global_seed)
        agent, actions = make_agent(name, "bernoulli"), []
        for _ in range(150):
            actions.append(agent.act(0))
            agent.update(0, actions[-1], actions[-1] % 2)
        return actions, (random.random(), np.random.random(), torch.rand(1).item())

    (first, draws), (second, _) = play(1), play(2)
    assert first == second
    untouched = torch.rand(1, generator=torch.Generator().manual_seed(1)).item()
    assert draws == (random.Random(1).random(), np.random.RandomState(1).random(), untouched)


@pytest.mark.parametrize("name", ["ppo", "a2c"])
@pytest.mark.parametrize(
    ("env_id", "env_options"),
    [("PewterRegions-v0", {}), ("PewterRegions-v0", {"horizon": 16}), ("CartPole-v1", {})],
    ids=["one episode", "truncation", "termination"],
)
def test_discounted_agent_matches_learn(name, env_id, env_options, tmp_path):
    ours = Recorded(gym.make(env_id, **env_options))
    theirs = Recorded(gym.make(env_id, **env_options))
    agent = make_agent(name, ours, gamma=0.9, scale=False)
    seed = agent.seed
    observation, _ = ours.reset(seed=seed)
    for step in range(321):
        if step == 64:  # A full rollout may be waiting for this observation.
            agent.save(tmp_path / "agent.npz")
            agent = load_agent(tmp_path / "agent.npz")
        previewed_action = agent.rehearse(observation)
        action = agent.act(observation)
        assert action == previewed_action
        next_observation, reward, terminated, truncated, _ = ours.step(action)
        agent.update(observation, action, reward)
        observation = next_observation
        if terminated or truncated:
            agent.on_episode_end(observation, terminated)
            observation, _ = ours.reset()

    settings = agent.tuned | {"gamma": 0.9}
    network = {"net_arch": settings.pop("net_arch")}
    model = agent.algorithm("MlpPolicy", theirs, seed=seed, policy_kwargs=network, **settings)
    model.learn(320)
    assert ours.actions[:320] == theirs.actions
    assert agent.model.policy.parameters_to_vector() == pytest.approx(
        model.policy.parameters_to_vector(), abs=1e-3
    )
