"""What is on offer, and regret against it."""

import itertools

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bandit_arena import Problem, evaluate, make_env
from bandit_arena.agents import Offer
from bandit_arena.agents.engine.offer import tables_of
from bandit_arena.envs import Luck
from bandit_arena.envs.engine.offers import masks_of


def masks(task, steps):
    world = make_env(task, horizon=steps).world
    return masks_of(world.block(Luck(3, np.arange(steps))).offers, sum(world.problem.level_counts))


def test_each_level_is_on_offer_with_its_chance_and_each_factor_has_one():
    on_offer = masks("ads(availability=0.3)", 20_000)
    assert all(part.any(axis=1).all() for part in np.split(on_offer, [3, 5], axis=1))
    sizes = np.repeat([3, 2, 3], [3, 2, 3])
    assert on_offer.mean(axis=0) == pytest.approx(0.3 + 0.7**sizes / sizes, abs=0.012)


def test_turnover_swaps_one_level_at_a_time_and_none_comes_back():
    on_offer = masks("ads(turnover=0.02)", 20_000).astype(int)
    changes = np.diff(on_offer, axis=0)
    assert (on_offer.sum(axis=1) == 8).all() and abs(changes).sum(axis=1).max() == 2
    assert (changes == 1).sum() == pytest.approx(400, abs=60)
    assert ((changes == 1).sum(axis=0) + on_offer[0]).max() == 1
    lives = on_offer.sum(axis=0)[on_offer.any(axis=0)]
    assert lives.std() == pytest.approx(8 / 0.02, rel=0.2)  # Whoever leaves is drawn at random.


def test_newcomers_are_drawn_like_the_rest_and_given_means_stay():
    world = make_env("BernoulliBandit-v0(means=[0.9, 0.1], turnover=0.5)").world.inner
    assert world.means[0, :2].tolist() == [0.9, 0.1]
    assert np.quantile(world.means, [0.1, 0.5]) == pytest.approx([0.1, 0.5], abs=0.06)


@pytest.mark.parametrize("options", ["interaction=0.5", "turnover=0.1"])
def test_regret_is_over_what_was_on_offer(options):
    env = make_env(f"ads(availability=0.5, horizon=40, {options})")
    observation, info = env.reset(seed=0)
    found = env.world.best_and_average(env.world.block(Luck(env.episode_key, np.arange(40))))
    for best, average in zip(*found, strict=True):
        factors = np.split(info["action_mask"], env.action_space.nvec.cumsum()[:-1])
        designs = itertools.product(*map(np.flatnonzero, factors))
        means = [env.expected_reward(observation, design) for design in designs]
        action = env.best_action(observation)
        assert best == max(means) == env.expected_reward(observation, action)
        assert average == pytest.approx(np.mean(means))
        observation, *_, info = env.step(action)


def test_what_is_not_on_offer_is_refused_and_costs_no_step():
    env, envs = (make("PewterRegions-v0", availability=0.1) for make in (gym.make, gym.make_vec))
    absent = env.reset(seed=0)[1]["action_mask"].argmin()
    env.action_masks()[:] = True
    envs.reset(seed=0)
    for each, action in [(env, absent), (envs, np.array([absent]))]:
        with pytest.raises(ValueError, match=r"target '\w+' is not on offer"):
            each.step(action)
    assert env.steps_taken == 0


def test_a_horizon_beyond_the_newcomers_is_refused():
    with pytest.raises(ValueError, match="newcomers"):
        evaluate(gym.make("BernoulliBandit-v0", turnover=0.01), "random", horizon=5000)


def test_per_action_features_share_one_set_of_weights():
    env = gym.make("LinearBandit-v0", per_action=True, arms=7, features=3)
    rows = env.reset(seed=0)[0].astype(float)
    means = [env.expected_reward(rows, arm) for arm in range(7)]
    weights, misfit, *_ = np.linalg.lstsq(rows, means)
    assert misfit < 1e-20 and np.linalg.norm(weights) == pytest.approx(1)


@given(
    st.lists(st.lists(st.booleans(), min_size=1, max_size=4).filter(any), min_size=1, max_size=3)
)
def test_an_offer_lists_exactly_the_allowed_designs(factors):
    sizes, mask = [len(each) for each in factors], np.concatenate(factors)
    problem = Problem(gym.spaces.Discrete(1), gym.spaces.MultiDiscrete(sizes), 1, masked=True)
    designs = itertools.product(*map(np.flatnonzero, factors))
    allowed = [np.ravel_multi_index(design, sizes) for design in designs]
    row = np.where(mask, np.arange(len(mask)), -1)
    for offer in (Offer.of(problem, mask), Offer(tables_of(problem, row[None])[0])):
        assert [offer.action(rank) for rank in range(offer.action_count(0))] == allowed
        nearest = [offer.nearest(action) for action in range(problem.action_count)]
        assert sorted(set(nearest)) == allowed == [nearest[action] for action in allowed]


def test_maskable_ppo_learns():
    from sb3_contrib import MaskablePPO

    env = gym.make("AdDesign-v0", segments=1, availability=0.7)
    settings = {"n_steps": 64, "gamma": 0, "learning_rate": 0.05, "n_epochs": 2, "seed": 0}
    model = MaskablePPO("MlpPolicy", env, policy_kwargs={"net_arch": []}, **settings).learn(640)
    without_large = np.arange(8) != 4
    assert model.predict(0, action_masks=without_large, deterministic=True)[0][:2].tolist() == [
        0,
        0,
    ]
