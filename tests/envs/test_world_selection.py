"""`world_seed` takes effect wherever it is accepted, and copying leaves an environment intact."""

import copy

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bandit_arena

ENV_IDS = ["AdDesign-v0", "PewterRegions-v0", "BernoulliBandit-v0", "WheelBandit-v0"]


def get_means(env, observation):
    problem = env.problem
    return [
        env.expected_reward(observation, problem.action_at(i)) for i in range(problem.action_count)
    ]


def test_world_seed_selects_the_sequence_of_resampled_worlds():
    def sample_worlds(**options):
        env = gym.make("BernoulliBandit-v0", resample_world=True, **options)
        return {tuple(get_means(env, env.reset(seed=seed)[0])) for seed in range(20)}

    training_worlds = sample_worlds(world_seed=0)
    assert len(training_worlds) == 20
    assert training_worlds == sample_worlds(world_seed=0)
    assert training_worlds.isdisjoint(sample_worlds(world_seed=1) | sample_worlds())


@pytest.mark.parametrize("resample_world", [False, True])
@pytest.mark.parametrize("env_id", ENV_IDS)
def test_reset_option_selects_the_world_of_one_episode(env_id, resample_world):
    env = gym.make(env_id, resample_world=resample_world)
    for options, expected_env in [
        ({"world_seed": 5}, gym.make(env_id, world_seed=5)),
        (None, gym.make(env_id, resample_world=resample_world)),
    ]:
        observation, _ = env.reset(seed=1, options=options)
        assert np.array_equal(observation, expected_env.reset(seed=1)[0])
        assert get_means(env, observation) == get_means(expected_env, observation)


@pytest.mark.parametrize("world_seed", [5, [5, None, 6]])
def test_vector_reset_option_matches_single_environments(world_seed):
    envs = gym.make_vec("LinearBandit-v0", 3, horizon=4, autoreset_mode="SameStep")
    envs.reset(seed=0, options={"world_seed": world_seed})
    rewards = np.array([envs.step(np.ones(3, int))[1] for _ in range(8)])
    for index, seed in enumerate(np.broadcast_to(world_seed, 3)):
        env = gym.make("LinearBandit-v0", horizon=4)
        env.reset(seed=index, options={"world_seed": seed})
        expected = [env.step(1)[1] for _ in range(4)]
        env.reset()
        expected += [env.step(1)[1] for _ in range(4)]
        assert rewards[:, index] == pytest.approx(expected)


@pytest.mark.parametrize("make", [gym.make, gym.make_vec])
@pytest.mark.parametrize("options", [{"world_sed": 1}, {"world_seed": -1}, {"world_seed": [1, 2]}])
def test_invalid_reset_option_is_refused(make, options):
    with pytest.raises(ValueError, match="world_seed"):
        make("AdDesign-v0").reset(options=options)


@given(step_count=st.integers(1, 9), availability=st.sampled_from([1.0, 0.5]))
def test_copy_and_original_continue_as_an_uncopied_environment(step_count, availability):
    envs = [bandit_arena.make_env("bernoulli", horizon=10, availability=availability) for _ in "ab"]
    for env in envs:
        env.reset(seed=step_count)
        for _ in range(step_count):
            env.step(env.action_masks().argmax())
    attributes = dict(vars(envs[0]))
    envs.append(copy.deepcopy(envs[0]))
    assert all(value is attributes[name] for name, value in vars(envs[0]).items())
    expected_regrets = envs[1].last_regrets()
    assert [env.last_regrets() for env in envs] == [pytest.approx(expected_regrets)] * 3
    assert len({env.step(env.action_masks().argmax())[:4] for env in envs}) == 1
