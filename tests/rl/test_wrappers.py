"""Regret in `info`, and a history in the observation, for single and vector environments."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st

import bandit_arena
from bandit_arena.envs.bernoulli import BernoulliBanditEnv
from bandit_arena.wrappers import ObserveHistory, RecordRegret

WORLDS = [
    ("AdDesign-v0", {"drift": "gradual", "weekend_lift": 0.3}),
    ("AdDesign-v0", {"availability": 0.6, "resample_world": True}),
    ("PewterRegions-v0", {"resample_world": True}),
    ("LinearBandit-v0", {"features": 2, "arms": 3, "availability": 0.7}),
]
MODES = ["NextStep", "SameStep"]


def some_action(env, rng):
    problem = env.unwrapped.problem
    masks = np.split(env.unwrapped.action_masks(), np.cumsum(problem.level_counts)[:-1])
    levels = [rng.choice(np.flatnonzero(mask)) for mask in masks]
    return np.array(levels) if problem.factors else levels[0]


@pytest.mark.parametrize(("name", "options"), WORLDS)
def test_regret_is_the_gap_in_true_means_at_every_step(name, options):
    env, rng = RecordRegret(gym.make(name, horizon=1100, **options)), np.random.default_rng(0)
    truth, (seen, _) = env.unwrapped, env.reset(seed=1)
    for _ in range(1100):  # Past the end of the first block.
        action = some_action(env, rng)
        best, own = (truth.expected_reward(seen, a) for a in (truth.best_action(seen), action))
        seen, _, _, cut, info = env.step(action)
        assert info["regret"] == pytest.approx(best - own, abs=1e-6)
    assert cut


class Doubled(BernoulliBanditEnv):
    def expected_reward(self, observation, action):
        return 2 * super().expected_reward(observation, action)


@pytest.mark.parametrize(("kind", "regret"), [(BernoulliBanditEnv, 0.5), (Doubled, 1.0)])
def test_regret_is_measured_beneath_all_other_wrappers(kind, regret):
    env = wrappers.TransformAction(kind(means=[0.25, 0.75]), lambda a: 1 - a, None)
    env = RecordRegret(RecordRegret(wrappers.FlattenObservation(env)))
    env.reset(seed=0)
    assert [env.step(action)[-1]["regret"] for action in (0, 1, 1)] == [0, regret, regret]


def test_an_environment_without_true_means_is_refused():
    with pytest.raises(ValueError, match="no regret"):
        RecordRegret(gym.make("CartPole-v1"))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("kind", ["vector_entry_point", "sync"])
@pytest.mark.parametrize(("name", "options"), WORLDS)
def test_vector_wrappers_equal_single_ones(name, options, kind, mode):
    modes = {"autoreset_mode": mode}
    modes = modes if kind != "sync" else {"vector_kwargs": modes}
    envs = ObserveHistory(RecordRegret(gym.make_vec(name, 3, kind, horizon=5, **options, **modes)))
    singles = [ObserveHistory(RecordRegret(gym.make(name, horizon=5, **options))) for _ in range(3)]
    rng, seen = np.random.default_rng(0), envs.reset(seed=7)[0]
    own = [env.reset(seed=7 + i)[0] for i, env in enumerate(singles)]
    for _ in range(12):
        assert seen == pytest.approx(np.array(own)) and envs.observation_space.contains(seen)
        actions = np.array([some_action(env, rng) for env in singles])
        seen, _, ended, _, info = envs.step(actions)
        own, _, own_ends, _, infos = zip(
            *map(ObserveHistory.step, singles, actions, strict=True), strict=True
        )
        assert info["regret"] == pytest.approx([each["regret"] for each in infos])
        assert ended.tolist() == list(own_ends)
        if ended.any():
            finals = seen if mode == "NextStep" else np.stack(info["final_obs"])
            assert finals == pytest.approx(np.array(own))
            own = [env.reset()[0] for env in singles]
            if mode == "NextStep":
                seen, _, ended, _, info = envs.step(actions)
                assert not (info["regret"].any() or ended.any())


def test_the_history_is_that_worked_by_hand():
    env = ObserveHistory(gym.make("BernoulliBandit-v0", means=[0, 1, 0], horizon=4))
    assert env.reset(seed=0)[0].tolist() == [0] * 10 + [1]
    steps = [env.step(action) for action in (1, 0, 1, 2)]
    last, reward, tries, means, left = [0, 1, 0], 1, [0.25, 0.5, 0], [0, 1, 0], 0.25
    assert steps[2][0].tolist() == [*last, reward, *tries, *means, left]
    assert [step[2] for step in steps] == [False, False, False, True]
    assert env.reset()[0].tolist() == [0] * 10 + [1]


@given(st.lists(st.integers(0, 2), min_size=1, max_size=30), st.integers(0, 100))
def test_counts_are_those_of_the_present_context(actions, seed):
    env = ObserveHistory(gym.make("PewterRegions-v0", horizon=32))
    seen, tries = env.reset(seed=seed)[0], np.zeros((4, 3))
    for action in actions:
        tries[seen[:4].argmax(), action] += 1
        seen = env.step(action)[0]
    assert (32 * seen[8:11]).tolist() == tries[seen[:4].argmax()].tolist()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ["AdDesign-v0", "LinearBandit-v0"])
def test_wrapped_environments_pass_gymnasiums_checks_and_can_be_made_again(name):
    env = ObserveHistory(RecordRegret(gym.make(name)))
    check_env(env, skip_render_check=True)
    assert gym.make(env.spec).observation_space == env.observation_space


def test_a_history_needs_a_horizon():
    with pytest.raises(ValueError, match="no horizon"):
        ObserveHistory(
            gym.make("CliffWalking-v1" if "CliffWalking-v1" in gym.registry else "CliffWalking-v0")
        )
    assert ObserveHistory(gym.make("Blackjack-v1"), horizon=5).reset(seed=0)[0][-1] == 1


class Shifted(gym.ObservationWrapper):
    def observation(self, observation):
        return observation + 100


class First:
    def __init__(self, problem, rng):
        pass

    def act(self, observation):
        return 0

    def update(self, observation, action, reward):
        pass


def test_observation_wrappers_keep_a_tasks_regret_and_reward_wrappers_do_not():
    def regrets(wrapper):
        env = wrapper(gym.make("LinearBandit-v0", horizon=50))
        return bandit_arena.evaluate(env, First, runs=2).runs.regret.tolist()

    plain = regrets(lambda env: wrappers.TimeLimit(env, 50))
    stacked = lambda env: wrappers.FrameStackObservation(env, 2)  # noqa: E731
    for wrapper in (wrappers.NormalizeObservation, Shifted, stacked, ObserveHistory):
        assert regrets(wrapper) == plain and min(plain) > 1
    assert np.isnan(regrets(wrappers.NormalizeReward)).all()
