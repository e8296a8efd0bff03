"""SB3 on the native vector environment, against SB3's own loop over single ones."""

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from sb3_contrib import MaskablePPO
from stable_baselines3 import DQN, PPO
from stable_baselines3.common import env_util
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.logger import configure
from stable_baselines3.common.vec_env import VecNormalize

from bandit_arena.envs import BanditEnv, Problem, TableWorld
from bandit_arena.sb3 import RegretCallback, make_vec_env
from bandit_arena.wrappers import ObserveHistory, RecordRegret


@pytest.mark.parametrize("wrapper", [None, RecordRegret, ObserveHistory])
@pytest.mark.parametrize(
    ("name", "options"),
    [("AdDesign-v0", {"availability": 0.7}), ("LinearBandit-v0", {"resample_world": True})],
)
def test_every_step_equals_that_of_sb3s_own_loop(name, options, wrapper):
    settings = {"env_kwargs": {"horizon": 6, **options}, "wrapper_class": wrapper}
    both = [make(name, 3, 5, **settings) for make in (make_vec_env, env_util.make_vec_env)]
    assert np.array_equal(*(envs.reset() for envs in both))
    for step in range(1, 15):
        masks = [np.stack(envs.env_method("action_masks")) for envs in both]
        assert np.array_equal(*masks)
        factors = np.split(masks[0], [3, 5] if name == "AdDesign-v0" else [], axis=1)
        actions = np.column_stack([factor.argmax(axis=1) for factor in factors]).squeeze()
        ours, theirs = (envs.step(actions) for envs in both)
        assert all(map(np.array_equal, ours[:3], theirs[:3], strict=True)) and ours[2].all() == (
            step % 6 == 0
        )
        for own, other in zip(ours[3], theirs[3], strict=True):
            for info in (own, other):
                episode = info.pop("episode", {})
                info |= {key: episode[key] for key in "rl" if episode}
            assert own.keys() == other.keys()
            assert all(np.allclose(own[key], other[key], atol=1e-5) for key in own)


def test_ppo_learns_under_vec_normalize_with_evaluation_and_logged_regret(tmp_path):
    def normalised(count, **settings):
        envs = make_vec_env(
            "linear(arms=2, features=2, horizon=32, world_seed=1)", count, **settings
        )
        return VecNormalize(envs)

    envs = normalised(32, wrapper_class=RecordRegret, monitor_dir=tmp_path / "monitor")
    model = PPO("MlpPolicy", envs, 0.01, n_steps=16, batch_size=256, n_epochs=4, gamma=0, seed=0)
    model.set_logger(configure(str(tmp_path), ["csv"]))
    evaluation = EvalCallback(normalised(8), eval_freq=80, verbose=0)
    model.learn(5120, [regret := RegretCallback(), evaluation])
    log = pd.read_csv(tmp_path / "progress.csv").dropna(subset="rollout/regret")
    assert log["rollout/regret"].iloc[-1] < log["rollout/regret"].iloc[0] / 3
    assert log["rollout/cumulative_regret"].iloc[0] == pytest.approx(512 * log["rollout/regret"][0])
    assert regret.cumulative_regret > 0 and evaluation.best_mean_reward > 0
    assert log["rollout/ep_len_mean"].max() == 32
    assert len((tmp_path / "monitor/monitor.csv").read_text().splitlines()) == 2 + 160


def test_maskable_ppo_and_dqn_train_on_it():
    masked = make_vec_env("ads", 8, availability=0.5, horizon=20)
    assert MaskablePPO("MlpPolicy", masked, n_steps=32, n_epochs=1).learn(256).ep_info_buffer
    made = make_vec_env(gym.make_vec("PewterRegions-v0", 8, horizon=10))
    assert DQN("MlpPolicy", made, buffer_size=500).learn(160).replay_buffer.timeouts.sum() == 16


def test_another_packages_vector_environment_ends_episodes_one_by_one():
    both = make_vec_env(gym.make_vec("CartPole-v1", 4, "sync"), seed=0)
    both = [both, env_util.make_vec_env("CartPole-v1", 4, 0)]
    assert np.array_equal(*(envs.reset() for envs in both))
    for actions in np.random.default_rng(0).integers(2, size=(60, 4)):
        assert all(map(np.array_equal, *(envs.step(actions)[:3] for envs in both), strict=True))


@pytest.mark.parametrize(
    ("name", "settings", "cause"),
    [
        ("ads-delayed", {}, "at once"),
        ("CartPole-v1", {}, "no native vector"),
        ("ads", {"segmnts": 2}, "segments"),
        ("ads", {"n_envs": 0}, "n_envs"),
        ("ads", {"wrapper_class": gym.wrappers.FlattenObservation}, "no vector wrapper"),
    ],
)
def test_what_it_cannot_do_is_refused(name, settings, cause):
    with pytest.raises(ValueError, match=cause):
        make_vec_env(name, **settings)


def test_the_callback_says_what_it_needs():
    with pytest.raises(ValueError, match="RecordRegret"):
        PPO("MlpPolicy", make_vec_env("ads")).learn(1, RegretCallback())


class CurriculumEnv(BanditEnv):
    def __init__(self, **options):
        self.base_problem = Problem(gym.spaces.Discrete(1), gym.spaces.Discrete(2), 3)
        self.success_rate = 0.0
        self.call_count = 0
        super().__init__(**options)

    def set_success_rate(self, success_rate, *, immediately=False):
        self.success_rate = success_rate
        self.call_count += 1
        if immediately:
            self.fix_world(self.draw_world(self.np_random))
            self.restore_episode(self.world, self.episode_key, self.steps_taken)
        return self.call_count

    def draw_world(self, rng):
        self.second_mean = rng.random()
        return TableWorld(self.base_problem, np.array([[self.success_rate, self.second_mean]]))


class InfoEnv(CurriculumEnv):
    def step(self, action):
        return *super().step(action)[:4], {"bonus": 0.5 if action else 0}


def make_both_vec_envs(env, **options):
    return [make(env, 3, 5, env_kwargs=options) for make in (make_vec_env, env_util.make_vec_env)]


@pytest.mark.parametrize("resample_world", [False, True])
@pytest.mark.parametrize("env_class", [CurriculumEnv, InfoEnv])
def test_methods_and_attributes_match_sb3(env_class, resample_world):
    def record_calls(envs):
        record = [envs.env_method("set_success_rate", 1.0, indices=[2, 0]), envs.reset().tolist()]
        record += [envs.has_attr("set_success_rate"), envs.has_attr("missing")]
        for step in range(8):
            if step == 1:
                record.append(envs.env_method("set_success_rate", 1.0, indices=1, immediately=True))
            if step == 4:
                record.append(envs.env_method("reset", seed=9, indices=-1))
            _, rewards, dones, infos = envs.step(np.array([0, 0, step % 2]))
            record += [rewards.tolist(), dones.tolist(), [info.get("bonus") for info in infos]]
            record += [envs.get_attr(name) for name in ("second_mean", "steps_taken", "call_count")]
            record.append(envs.env_method("expected_reward", 0, 0, indices=[1]))
        return record

    ours, theirs = make_both_vec_envs(env_class, resample_world=resample_world)
    assert record_calls(ours) == record_calls(theirs)
    assert ours.get_attr("call_count") == [1, 1, 1]
    with pytest.raises(AttributeError):
        ours.get_attr("missing")


def test_set_attr_changes_only_the_given_environments():
    envs = make_vec_env(CurriculumEnv(resample_world=True), 3)
    envs.set_attr("success_rate", 1.0, indices=[1])
    envs.reset()
    assert envs.step(np.zeros(3, int))[1].tolist() == [0, 1, 0]


def test_reset_options_and_last_step_match_sb3():
    def record_calls(envs):
        envs.set_options([{"world_seed": 3}, {}, {"world_seed": 4}])
        envs.reset()
        rewards = envs.step(np.arange(3))[1]
        return np.append(rewards, envs.env_method("last_regrets"))

    ours, theirs = make_both_vec_envs("LinearBandit-v0")
    assert record_calls(ours) == pytest.approx(record_calls(theirs))


def test_env_is_wrapped_sees_vector_wrappers():
    envs = make_vec_env("ads", 2, wrapper_class=RecordRegret)
    assert envs.env_is_wrapped(RecordRegret) == [True, True]
    assert envs.env_is_wrapped(ObserveHistory, indices=0) == [False]
