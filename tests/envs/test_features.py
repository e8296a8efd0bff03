"""The environments that show feature vectors, against their definitions."""

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bandit_arena import evaluate, make_env
from bandit_arena.envs import Luck

DESIGNS = list(np.ndindex(3, 2, 3))


def arrivals(env, steps, seed=0):
    first, _ = env.reset(seed=seed)
    return np.array([first, *(env.step(env.action_space.sample())[0] for _ in range(steps - 1))])


def rates(env, observation, actions):
    return [env.expected_reward(observation, action) for action in actions]


@pytest.mark.parametrize("world_seed", range(4))
def test_a_tree_of_depth_two_on_three_traits_gives_the_ads_worlds_segment(world_seed):
    env, plain = (make_env(task, world_seed=world_seed) for task in ("ads-traits", "ads"))
    assert (env.problem.horizon, env.observation_space) == (10_000, gym.spaces.Box(0, 1, (6,)))
    (root, left, right), cuts = env.world.arrivals.traits, env.world.arrivals.thresholds
    assert len({root, left, right}) == 3 and np.all((cuts >= 0.3) & (cuts <= 0.7))
    seen = arrivals(env, 2000)
    assert all(stats.kstest(trait, "uniform").pvalue > 1e-3 for trait in seen.T)
    for traits in seen[:40]:
        is_high = traits[root] >= cuts[0]
        segment = 2 + (traits[right] >= cuts[2]) if is_high else int(traits[left] >= cuts[1])
        assert rates(env, traits, DESIGNS) == rates(plain, segment, DESIGNS)


def test_coordinates_show_the_same_world_and_the_same_arrivals_as_indices():
    env = make_env("pewter-anywhere", world_seed=3)
    plain = make_env("pewter-large", regions=1000, world_seed=3)
    places, regions = arrivals(env, 30), arrivals(plain, 30)
    assert np.array_equal(places, plain.problem.context_coordinates[regions])
    assert np.array_equal(env.problem.action_coordinates, plain.problem.action_coordinates)
    assert env.problem.context_coordinates is None and env.problem.action_distances is None
    for place, region in zip(places, regions, strict=True):
        assert rates(env, place, range(10)) == rates(plain, region, range(10))
    with pytest.raises(ValueError, match="not the place of any region"):
        env.best_action([0, 0])


def test_nearest_needs_no_index_for_a_region():
    tasks = ["pewter", "pewter(observation='coordinates')"]
    by_index, by_place = (evaluate(task, "nearest", 3, horizon=200).runs.regret for task in tasks)
    assert by_index.tolist() == by_place.tolist()


@pytest.mark.parametrize("task", ["ads-traits", "pewter-anywhere"])
def test_features_are_rendered(task):
    text, picture = (make_env(task, render_mode=mode) for mode in ("ansi", "rgb_array"))
    picture.reset(seed=0)
    before, first = picture.render(), arrivals(text, 2)[0]
    arrivals(picture, 2)
    assert text.render().startswith(f"({first[0]:.4g}, ")
    assert not np.array_equal(before, picture.render())


@pytest.mark.parametrize(
    ("place", "means"),
    [
        ((0.6, 0.6), [1.2, 1, 1, 1, 1]),
        ((0.7, 0.7), [1.2, 50, 1, 1, 1]),
        ((0.9, -0.1), [1.2, 1, 50, 1, 1]),
        ((-0.1, 0.9), [1.2, 1, 1, 50, 1]),
        ((-0.7, -0.7), [1.2, 1, 1, 1, 50]),
    ],
)
def test_the_wheel_pays_its_jackpot_by_quadrant(place, means):
    assert rates(gym.make("WheelBandit-v0").unwrapped, place, range(5)) == means


def test_the_wheels_contexts_fill_the_disc_and_its_noise_is_a_hundredth():
    env = gym.make("WheelBandit-v0", radius=0.5)
    x, y = arrivals(env, 1000).T
    assert stats.kstest(x * x + y * y, "uniform").pvalue > 1e-3
    assert stats.kstest(np.arctan2(y, x), "uniform", (-np.pi, 2 * np.pi)).pvalue > 1e-3
    assert np.std([env.step(0)[1] for _ in range(1000)]) == pytest.approx(0.01, rel=0.1)


@given(st.integers(1, 3000), st.integers(0, 2**64 - 1))
def test_each_pass_deals_every_row_once(count, key):
    passes = Luck(key, np.arange(2 * count)).dealt(count).reshape(2, -1)
    assert np.array_equal(np.sort(passes), [np.arange(count)] * 2)
    assert count < 12 or not np.array_equal(*passes)


@pytest.mark.parametrize("count", [3, 5, 20])
def test_any_two_rows_are_equally_likely_to_come_first(count):
    keys = np.random.default_rng(0).bit_generator.random_raw(40_000)
    first, second = Luck(keys, np.arange(2)[:, None]).dealt(count).reshape(2, -1)
    pairs = np.bincount(first * count + second, minlength=count**2).reshape(count, -1)
    assert stats.chisquare(pairs[~np.eye(count, dtype=bool)]).pvalue > 1e-3


def test_version_1_shows_each_row_once_and_version_0_is_it_with_replacement():
    table = {"data": np.arange(50.0)[:, None], "label": np.arange(50) % 2}
    once, redrawn, old = (
        gym.make(f"ClassificationBandit-v{version}", **table, **options)
        for version, options in [(1, {}), (1, {"replace": True}), (0, {})]
    )
    assert once.unwrapped.problem.horizon == 50
    assert sorted(arrivals(once, 50).ravel()) == list(range(50))
    assert not np.array_equal(arrivals(once, 50), arrivals(once, 50, seed=1))
    assert np.array_equal(arrivals(redrawn, 2000), arrivals(old, 2000))
    with pytest.raises(ValueError, match="more than the 50 rows"):
        evaluate(once, "random", horizon=51)


def test_a_column_far_from_zero_keeps_its_digits():
    seconds = 1.8e9 + np.arange(60.0)
    env = gym.make("ClassificationBandit-v1", data=seconds[:, None], label=seconds > seconds[29])
    assert sorted(arrivals(env, 60).ravel()) == seconds.tolist()
    assert [env.unwrapped.best_action([seconds[row]]) for row in (29, 30)] == [0, 1]
