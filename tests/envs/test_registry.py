"""What every environment promises, checked over the whole registry."""

import copy
import pickle
import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers import vector as wrappers
from stable_baselines3.common.env_checker import check_env as sb3_check_env

from bandit_arena.envs import ENTRY_POINTS, Luck

CASES = [
    *((env_id, {}) for env_id in ENTRY_POINTS),
    *((env_id, {"resample_world": True}) for env_id in ENTRY_POINTS),
    ("AdDesign-v0", {"drift": "gradual", "segment_weights": [1, 2, 3, 4]}),
    ("AdDesign-v0", {"factors": [5] * 10, "floor": 0.8, "drift": "abrupt"}),
    ("AdDesign-v0", {"interaction": 0.5, "drift": "gradual"}),
    ("PewterRegions-v0", {"drift": "abrupt"}),
    ("PewterRegions-v0", {"regions": 1, "targets": 1}),
    ("BernoulliBandit-v0", {"drift": "gradual", "resample_world": True}),
    ("AdDesign-v0", {"traits": 6, "drift": "gradual", "resample_world": True}),
    ("PewterRegions-v0", {"observation": "coordinates", "regions": 30, "resample_world": True}),
    ("LinearBandit-v0", {"per_action": True, "resample_world": True}),
    ("ClassificationBandit-v0", {"payoffs": [[1, [0, -4]], [0, 2], [[3, 1, -1], 0]]}),
]
MASKED = [
    *((env_id, {"availability": 0.6}) for env_id in ENTRY_POINTS),
    ("BernoulliBandit-v0", {"turnover": 0.05}),
    ("AdDesign-v0", {"turnover": 0.02, "availability": 0.5, "resample_world": True}),
    ("AdDesign-v0", {"availability": 0.3, "interaction": 0.5, "weekend_lift": 0.5}),
    ("LinearBandit-v0", {"per_action": True, "availability": 0.5}),
]
every_case = pytest.mark.parametrize(("env_id", "options"), CASES + MASKED, ids=str)


def any_on_offer(space, mask):
    mask = mask.astype(np.int8)
    is_design = isinstance(space, gym.spaces.MultiDiscrete)
    return space.sample(tuple(np.split(mask, space.nvec.cumsum()[:-1])) if is_design else mask)


def sample(env):
    if env.unwrapped.problem.masked:
        return any_on_offer(env.action_space, env.unwrapped.action_masks())
    return env.action_space.sample()


def play(env, steps, seed=0):
    env.action_space.seed(seed)
    return [env.step(sample(env)) for _ in range(steps)]


@pytest.mark.parametrize(("env_id", "options"), CASES, ids=str)  # They choose actions blindly.
def test_both_checkers_pass(env_id, options):
    env = gym.make(env_id, **options)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.filterwarnings("ignore", ".*unconventional shape")  # Actions x features.
        check_env(env.unwrapped)
        sb3_check_env(env)


@every_case
def test_a_seed_fixes_the_episode(env_id, options):
    first, second = (gym.make(env_id, **options) for _ in range(2))
    assert data_equivalence(first.reset(seed=np.int64(3)), second.reset(seed=3))
    assert data_equivalence(play(first, 200), play(second, 200), exact=True)


@every_case
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_made_mid_episode_carries_on_alike(env_id, options, clone):
    env, untouched = (gym.make(env_id, **options) for _ in range(2))
    for each in (env, untouched):
        each.reset(seed=1)
        play(each, 37)
    twin, expected = clone(env), play(untouched, 100)
    assert data_equivalence(play(twin, 100), expected, exact=True)
    assert data_equivalence(play(env, 100), expected, exact=True)
    assert data_equivalence(twin.reset(), untouched.reset())


@every_case
def test_rewards_agree_with_the_expected_reward(env_id, options):
    env = gym.make(env_id, **options | {"horizon": 1000}).unwrapped
    (observation, _), errors = env.reset(seed=2), []
    env.action_space.seed(2)
    for step in range(1000):
        best = env.best_action(observation)
        action = best if step % 2 else sample(env)
        expected = env.expected_reward(observation, action)
        assert expected <= env.expected_reward(observation, best)
        observation, reward, *_ = env.step(action)
        errors.append(reward - expected)
    assert abs(np.mean(errors)) <= 4 * np.std(errors) / np.sqrt(1000) + 1e-12


@every_case
def test_arrivals_do_not_depend_on_actions(env_id, options):
    seen = []
    for action_seed in (0, 1):
        env = gym.make(env_id, **options)
        env.reset(seed=5)
        seen.append([(step[0], step[4]) for step in play(env, 50, action_seed)])
    assert data_equivalence(*seen, exact=True)


@pytest.mark.parametrize("env_id", ENTRY_POINTS)
def test_an_episode_is_exactly_the_horizon(env_id):
    env = gym.make(env_id, horizon=1500)
    with pytest.raises(gym.error.ResetNeeded, match="reset"):
        play(env, 1)
    env.reset(seed=0)
    steps = play(env, 1500)
    assert [step[2:] for step in steps] == [(False, False, {})] * 1499 + [(False, True, {})]
    with pytest.raises(gym.error.ResetNeeded, match="horizon of 1,500"):
        play(env, 1)


@pytest.mark.parametrize("env_id", ENTRY_POINTS)
def test_the_world_changes_only_when_asked(env_id):
    def truths(**options):
        env, means = gym.make(env_id, **options).unwrapped, []
        for seed in (0, 1):
            env.reset(seed=seed)
            block = env.world.block(Luck(0, np.arange(20)))
            means.append(block.truth.means.tolist())
        return means

    fixed, seeded, resampled = truths(), truths(world_seed=7), truths(resample_world=True)
    assert fixed[0] == fixed[1] != seeded[0] == seeded[1]
    assert resampled[0] != resampled[1]


@every_case
@pytest.mark.parametrize("mode", AutoresetMode)
def test_the_vector_environment_equals_single_ones(env_id, options, mode):
    options = options | {"horizon": 12}
    native = gym.make_vec(env_id, 3, autoreset_mode=mode, **options)
    singles = gym.make_vec(env_id, 3, "sync", {"autoreset_mode": mode}, **options)
    assert not isinstance(native, gym.vector.SyncVectorEnv)
    assert data_equivalence(native.reset(seed=4), singles.reset(seed=4), exact=True)
    native.single_action_space.seed(0)
    for step in range(60):
        masks = native.action_masks()
        assert np.array_equal(masks, singles.call("action_masks"))
        actions = np.array([any_on_offer(native.single_action_space, mask) for mask in masks])
        ours, theirs = native.step(actions), singles.step(actions)
        assert data_equivalence(ours[:4], theirs[:4], exact=True)
        assert ours[4].keys() == theirs[4].keys()
        for key in ours[4].keys() - {"final_obs"}:
            assert data_equivalence(ours[4][key], theirs[4][key], exact=True)
        for final, expected in zip(
            *(each[4].get("final_obs", []) for each in (ours, theirs)), strict=True
        ):
            assert np.array_equal(final, expected)
        mask = np.array([False, step == 4, False]) | (ours[3] & (mode is AutoresetMode.DISABLED))
        if mask.any():
            resets = [each.reset(options={"reset_mask": mask})[0] for each in (native, singles)]
            assert np.array_equal(*resets)


@pytest.mark.parametrize("env_id", ENTRY_POINTS)
def test_a_spec_survives_json(env_id):
    spec = gym.envs.registration.EnvSpec.from_json(gym.make(env_id, horizon=7).spec.to_json())
    assert gym.make_vec(spec, 2).problems[1].horizon == 7


def test_a_vector_environment_takes_a_list_of_seeds_and_spans_blocks():
    envs, env = gym.make_vec("PewterRegions-v0", 600), gym.make("PewterRegions-v0")
    observations, _ = envs.reset(seed=[9, None, *range(598)])
    assert observations[0] == env.reset(seed=9)[0]
    for _ in range(100):
        observations, rewards, *_ = envs.step(np.ones(600, dtype=int))
        assert (observations[0], rewards[0]) == env.step(1)[:2]


@pytest.mark.parametrize(("mode", "horizon"), [("NextStep", 3000), ("SameStep", 5)])
def test_autoreset_does_not_dilute_the_best_design(mode, horizon):
    envs = gym.make_vec("AdDesign-v0", 64, segments=1, horizon=horizon, autoreset_mode=mode)
    observations, _ = envs.reset(seed=0)
    best = envs.best_action(observations)
    assert envs.expected_reward(observations, best) == pytest.approx(0.648)
    assert np.mean([envs.step(best)[1] for _ in range(3100)]) == pytest.approx(0.648, abs=0.004)


def test_vector_wrappers_work_on_top():
    envs = gym.make_vec("LinearBandit-v0", 4, horizon=10)
    envs = wrappers.NormalizeReward(wrappers.NormalizeObservation(envs))
    envs = wrappers.RecordEpisodeStatistics(envs)
    envs.reset(seed=0)
    infos = [envs.step(np.zeros(4, dtype=int))[4] for _ in range(21)]
    assert [each["episode"]["l"][0] for each in infos if each] == [10, 10]


@pytest.mark.parametrize("actions", [[0, -1], [0, 3], [0, 1.5], [0], [[0], [1]]])
def test_a_vector_environment_refuses_bad_actions(actions):
    envs = gym.make_vec("PewterRegions-v0", 2)
    envs.reset(seed=0)
    with pytest.raises(ValueError, match="action"):
        envs.step(np.array(actions))


@pytest.mark.parametrize(
    ("env_id", "action"),
    [
        *(("PewterRegions-v0", action) for action in (-1, 3, 1.5, "1", None, [1], np.nan)),
        *(("AdDesign-v0", a) for a in ([0, 0, -1], np.array([0, 2, 0]), [0, 1.5, 0], [0, 0], 0)),
    ],
)
def test_an_action_outside_the_space_is_refused_and_costs_no_step(env_id, action):
    env = gym.make(env_id)
    env.reset(seed=0)
    with pytest.raises(ValueError, match="not in the action space"):
        env.step(action)
    assert env.unwrapped.steps_taken == 0


@pytest.mark.parametrize("env_id", ENTRY_POINTS)
def test_rendering_shows_the_last_step(env_id):
    for mode in ("ansi", "rgb_array"):
        env, envs = gym.make(env_id, render_mode=mode), gym.make_vec(env_id, 2, render_mode=mode)
        env.reset(seed=0)
        envs.reset(seed=0)
        before, action = env.render(), env.unwrapped.problem.action_at(1)
        env.step(action)
        envs.step(np.array([action, action]))
        assert not np.array_equal(env.render(), before)
        assert np.array_equal(envs.render()[0], env.render())


def test_the_ad_is_drawn_in_its_colour():
    env = gym.make("AdDesign-v0", render_mode="rgb_array")
    env.reset(seed=0)
    areas = []
    for size in (0, 1):
        env.step([2, size, 0])
        areas.append((env.render() == (0, 0, 255)).all(axis=2).sum())
    assert areas[1] > 3 * areas[0] > 0


@pytest.mark.parametrize("env_id", ["AdDesign-v0", "PewterRegions-v0"])
def test_sb3_learns_with_spawned_workers(env_id):
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import SubprocVecEnv

    spawned = {"vec_env_cls": SubprocVecEnv, "vec_env_kwargs": {"start_method": "spawn"}}
    envs = make_vec_env(f"bandit_arena:{env_id}", 1, env_kwargs={"horizon": 20}, **spawned)
    assert PPO("MlpPolicy", envs, n_steps=64, n_epochs=1).learn(64).num_timesteps == 64
    envs.close()


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_a_time_limit_on_a_vector_environment_equals_gymnasiums_own(mode):
    ours = gym.make_vec("PewterRegions-v0", 3, max_episode_steps=4, autoreset_mode=mode)
    theirs = gym.make_vec(
        "PewterRegions-v0",
        3,
        "sync",
        {"autoreset_mode": gym.vector.AutoresetMode(mode)},
        max_episode_steps=4,
    )
    assert np.array_equal(ours.reset(seed=5)[0], theirs.reset(seed=5)[0])
    actions = np.arange(3)
    steps = [(ours.step(actions)[:4], theirs.step(actions)[:4]) for _ in range(14)]
    assert all(np.array_equal(*pair) for pair in steps) and steps[3][0][3].all()
