"""Worlds that users write: whatever is valid works in every loop, and the rest is refused."""

import tracemalloc

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete, MultiDiscrete
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st

from bandit_arena import Problem, evaluate, make_env
from bandit_arena.envs import BanditEnv, FeatureWorld, TableWorld, register


def env_of(world):
    class Env(BanditEnv):
        def draw_world(self, rng):
            return world

    return Env


def vector_of(world, count):
    register("Own-v0", env_of(world))
    return gym.make_vec(gym.registry.pop("Own-v0"), count)


def feature_world(observe, shape=(4,)):
    class World(FeatureWorld):
        def observe(self, luck):
            return observe(luck.uniform(width=4), luck.steps)

        def means(self, observations):
            first = observations.reshape(len(observations), -1)[:, 0]
            return np.column_stack([first > 0.5, first <= 0.5])

    return World(Problem(Box(0, 1, shape), Discrete(2), 20_000))


@given(st.integers(-5, 5), st.integers(-5, 5))
def test_spaces_may_start_anywhere(first_context, first_action):
    problem = Problem(Discrete(2, start=first_context), Discrete(2, start=first_action), 50)
    world = TableWorld(problem, [[1, 0], [0, 1]])
    env, envs = env_of(world)(render_mode="ansi"), vector_of(world, 20)
    check_env(env, skip_render_check=True)
    context, _ = env.reset(seed=0)
    assert env.step(context - first_context + first_action)[1] == 1
    assert env.render().startswith(f"context {context - first_context}")
    contexts, _ = envs.reset(seed=0)
    assert set(contexts.tolist()) == {first_context, first_context + 1}
    assert envs.step(contexts - first_context + first_action)[1].all()
    with pytest.raises(ValueError, match="not in the action space"):
        envs.step(np.full(20, first_action - 1))


def test_designs_may_start_anywhere_in_a_vector_environment():
    problem = Problem(Discrete(1), MultiDiscrete([2, 2], start=[1, -1]), 5)
    envs = vector_of(TableWorld(problem, [[0, 0, 1, 0]]), 2)
    envs.reset(seed=0)
    assert envs.step(np.array([[2, -1], [1, 0]]))[1].tolist() == [1, 0]


@pytest.mark.parametrize("layout", [(-1, 2, 2), (-1, 4)])
def test_a_box_of_two_dimensions_scores_as_its_flat_twin(layout):
    square = env_of(feature_world(lambda x, _: x.reshape(layout), (2, 2)))()
    flat = env_of(feature_world(lambda x, _: x))()
    runs = evaluate({"square": square, "flat": flat}, "linucb", 1, horizon=500).runs
    assert runs.regret[0] == runs.regret[1] < 60
    observation, _ = square.reset(seed=0)
    assert observation in square.observation_space
    assert square.best_action(observation) == (observation[0, 0] <= 0.5)


@pytest.mark.parametrize(
    ("observe", "cause"),
    [
        (lambda x, steps: np.where(steps[:, None] == 70, np.nan, x), "NaN"),
        (lambda x, _: x * 1e300, "too large for float32"),
        (lambda x, _: x[:, :2], r"must give shape \(16384, 4\)"),
        (lambda x, _: np.hstack([x, x]), "must give shape"),
        (lambda x, _: x[1:], "must give shape"),
    ],
)
def test_unusable_observations_are_refused_before_any_run(observe, cause):
    with pytest.raises(ValueError, match=cause):
        evaluate(env_of(feature_world(observe)), "linucb", 1)


def test_a_late_nan_fails_the_run_and_says_why():
    world = feature_world(lambda x, steps: np.where(steps[:, None] == 19_000, np.nan, x))
    (failure,) = evaluate(env_of(world), "linucb", 1).failures
    assert "observe gave NaN" in failure["note"]


@pytest.mark.parametrize("field", ["observations", "rows"])
def test_compiled_code_follows_no_index_that_a_world_makes_up(field):
    class Wayward(TableWorld):
        def block(self, luck):
            return super().block(luck)._replace(**{field: luck.steps * 10**6})

    world = Wayward(Problem(Discrete(2), Discrete(2), 9), [[1, 0], [0, 1]])
    assert "does not have" in evaluate(env_of(world), "greedy", 1).failures[0]["note"]


@pytest.mark.parametrize(
    ("reward_range", "details", "cause"),
    [
        ((0, 1), {"shares": [1, 1, 1]}, "shares must have shape"),
        ((0, 0.5), {}, "1 or 0 do not fit"),
        ((-np.inf, np.inf), {"noise": np.nan}, "noise must be a finite number"),
        ((-np.inf, np.inf), {"noise": 1, "means": [[np.inf], [0]]}, "must be a finite number"),
    ],
)
def test_an_impossible_table_is_refused(reward_range, details, cause):
    problem = Problem(Discrete(2), Discrete(1), 9, reward_range)
    with pytest.raises(ValueError, match=cause):
        TableWorld(problem, **{"means": [[0.1], [0.2]]} | details)


def test_many_classes_cost_no_table_of_rows_x_classes():
    rows = np.arange(40_000)
    tracemalloc.start()
    env = make_env("ClassificationBandit-v0", data=rows[:, None] // 2, label=rows % 1000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6  # The table would take 160 MB, and making it twice as much again.
    names = list(env.problem.action_names)
    assert [env.expected_reward([3], names.index(c)) for c in "678"] == [0.5, 0.5, 0]


@pytest.mark.parametrize(
    "make",
    [
        lambda: gym.make_vec("LinearBandit-v0", 60_000, features=1000),
        lambda: gym.make_vec("BernoulliBandit-v0", 60_000, arms=1000, resample_world=True),
        lambda: make_env("linear(features=1000, horizon=1e6, delay=1e6)"),
    ],
)
def test_what_would_exhaust_memory_is_refused_at_once(make):
    with pytest.raises(ValueError, match=r"cells, and the limit is"):
        make()
