"""The environment, the terms and the agent that were named are the ones that are scored."""

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium.spaces import Box, Discrete

from bandit_arena import Problem, evaluate, evaluate_trained, make_agent, make_env, train
from bandit_arena.envs import BanditEnv, TableWorld
from bandit_arena.envs.bernoulli import BernoulliBanditEnv
from bandit_arena.envs.pewter_regions import PewterRegionsEnv


class First:
    def __init__(self, problem, rng):
        self.action = problem.action_at(0)

    def act(self, observation):
        return self.action

    def update(self, observation, action, reward):
        pass


class Taxed(BernoulliBanditEnv):
    """The first arm always pays, and is taxed until it is the worse one."""

    def __init__(self, **shared):
        super().__init__(means=[1, 0], horizon=200, **shared)

    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, reward - 3 * (action == 0), *rest


class OpenlyTaxed(Taxed):
    def expected_reward(self, observation, action):
        return super().expected_reward(observation, action) - 3 * (action == 0)


@pytest.fixture
def registered():
    def register(entry_point, **details):
        gym.register("Mine-v0", entry_point, **details)
        return "Mine-v0"

    yield register
    gym.registry.pop("Mine-v0")


@pytest.mark.parametrize("jobs", [1, 2])
def test_an_overridden_step_is_what_pays(jobs):
    board = evaluate(Taxed, [First, "epsilon-greedy", "thompson"], 2, jobs=jobs).leaderboard
    assert board.agent.tolist() == ["epsilon-greedy", "First", "thompson"]
    assert board.reward_rate[1] == -2 and board.regret.isna().all()
    assert board.status[2] == "not applicable"


def test_an_overridden_truth_is_what_regret_is_measured_against():
    assert evaluate(OpenlyTaxed, First, 1).leaderboard.regret.item() == 2 * 200
    assert "reward rate -2.0000" in train(Taxed, First).headline()


def test_an_overridden_reset_is_called_in_the_runs_own_world():
    class FromTheFirstRegion(PewterRegionsEnv):
        def reset(self, **settings):
            return 0 * super().reset(**settings)[0], {}

    def regrets(env):
        return evaluate(env, "nearest", 8, horizon=1).runs.regret.tolist()

    alone = PewterRegionsEnv(resample_world=True, region_weights=[1, 0, 0, 0])
    assert regrets(FromTheFirstRegion(resample_world=True)) == pytest.approx(regrets(alone))


def test_a_vector_environment_keeps_an_overridden_step():
    from bandit_arena.envs import register

    register("Taxed-v0", Taxed)
    envs = gym.make_vec(gym.registry.pop("Taxed-v0"), 2)
    envs.reset(seed=0)
    assert envs.step(np.array([0, 1]))[1].tolist() == [-2, 0]


def test_a_users_wrapper_is_not_taken_for_a_librarys_of_the_same_name():
    class Monitor(gym.RewardWrapper):
        def reward(self, reward):
            return 5 * reward

    env = Monitor(gym.make("BernoulliBandit-v0", means=[1, 0]))
    assert evaluate(env, First, 1).leaderboard.reward_rate.item() == 5


@pytest.mark.parametrize(
    "entry_point", ["bandit_arena.envs.bernoulli:BernoulliBanditEnv", BernoulliBanditEnv]
)
def test_a_registered_id_keeps_its_kwargs(registered, entry_point):
    name = registered(entry_point, kwargs={"means": [0.25, 0.75], "horizon": 40})
    results = evaluate([name, f"{name}(horizon=10)"], First, 1)
    assert results.runs.regret.tolist() == [20, 5]


def test_a_made_environment_keeps_its_tasks_terms():
    def played(task, **settings):
        results = evaluate({"task": task}, "greedy", 2, **settings)
        return results.runs.regret.tolist(), results.table().splitlines()[0]

    assert played(make_env("ads-delayed")) == played("ads-delayed") != played("ads")
    assert played(make_env("ads-delayed"), batch=3) == played("ads-delayed", batch=3)
    lake = make_env("FrozenLake-v1(reward_range=(0, 1), horizon=77)")
    assert make_agent("thompson", lake).problem.horizon == 77
    assert train(lake, "thompson").record["steps"] == 77


def test_a_trained_agent_is_scored_on_the_terms_that_are_asked_for(tmp_path):
    train("bernoulli(arms=50)", "thompson", steps=60, seed=3, save=tmp_path / "agent.npz")
    usual = evaluate_trained(tmp_path / "agent.npz", runs=1)
    short = evaluate_trained(tmp_path / "agent.npz", runs=1, horizon=50, delay=5)
    assert short.runs.regret.item() == pytest.approx(usual.runs.regret.item() / 20)
    assert "50 decisions, delay 5" in short.table()


def test_a_trained_random_agent_is_still_random(tmp_path):
    train("pewter", "random", save=tmp_path / "agent.npz")
    score = evaluate_trained(tmp_path / "agent.npz", runs=10).leaderboard.score.item()
    assert score == pytest.approx(0, abs=0.03)


@pytest.mark.parametrize("name", ["exp3(learning_rate=1)", "ab-test(test_share=0.02)"])
def test_the_best_action_is_the_agents_own_and_not_that_of_averages_it_ignores(name):
    agent = make_agent(name, "bernoulli(arms=2, horizon=1000)")
    for _ in range(100):
        action = agent.act(0)
        agent.update(0, action, 0.6 * (action == 1))
    for _ in range(1000):
        agent.update(0, 0, 1.0)
    assert agent.best_action(0) == 1 == np.median([agent.act(0) for _ in range(9)])


class CountedFromOne(BanditEnv):
    def draw_world(self, rng):
        problem = Problem(Discrete(2, start=1), Discrete(2, start=5), 300)
        return TableWorld(problem, [[1, 0], [0, 1]])


def test_spaces_that_start_elsewhere_are_scored_alike_in_every_loop(root):
    plug_in = f"{root}/examples/my_agent.py:MyAgent"
    board = evaluate(CountedFromOne, ["greedy", plug_in, First], 2).leaderboard
    assert board.score.tolist() == pytest.approx([1, 1, 0], abs=0.15)
    assert train(CountedFromOne, "greedy").record["means"] == [[1, 0], [0, 1]]


@pytest.mark.parametrize("option", ["gamma=0.99", "tau=0.5", "tensorboard_log='logs'"])
def test_an_option_that_would_do_nothing_is_refused(option):
    with pytest.raises(ValueError, match=rf"{option} would have no effect"):
        evaluate("ads", f"dqn({option})", runs=1, horizon=5)


@pytest.mark.parametrize("name", ["exp3", "ppo", "a2c", "random"])
def test_a_history_that_would_teach_nothing_is_refused(name):
    with pytest.raises(ValueError, match="cannot learn from a history"):
        train("bernoulli", name, history=pd.DataFrame({"arm": [0], "reward": [1]}))


def test_settings_for_data_that_is_not_given_are_refused():
    with pytest.raises(ValueError, match="history"):
        train("bernoulli", "greedy", columns={"reward": "won"})
    with pytest.raises(ValueError, match="give that too"):
        make_env("ClassificationBandit-v0", label="class")


def test_a_step_that_changes_the_observations_changes_the_problem():
    class Seen(BernoulliBanditEnv):
        def __init__(self):
            super().__init__(means=[1, 0], horizon=50)
            self.observation_space = Box(0, 1, (3,))

        def reset(self, **settings):
            return np.ones(3, np.float32), super().reset(**settings)[1]

        def step(self, action):
            return np.ones(3, np.float32), *super().step(action)[1:]

    assert evaluate(Seen, "linucb", 2).leaderboard.reward_rate.item() > 0.9
