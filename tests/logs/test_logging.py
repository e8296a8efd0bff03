"""A run that is written as a log carries the chances that its actions really had."""

import numpy as np
import pytest

import bandit_arena
from bandit_arena import evaluate, log_run


@pytest.mark.parametrize("agent", ["thompson", "epsilon-greedy", "structured"])
def test_without_a_floor_it_is_the_leaderboards_own_run(agent):
    log = log_run("ads(delay=3)", agent, horizon=150, seed=4, run=2)
    results = evaluate("ads(delay=3)", agent, runs=3, seed=4, horizon=150)
    assert log.table.reward.sum() == results.runs.reward[2]


def test_a_floor_is_shared_among_the_actions_on_offer():
    table = log_run("pewter(targets=5, availability=0.6)", "nearest", floor=0.2, horizon=300).table
    own = table.propensity - 0.2 / (table["target on offer"].str.count(r"\|") + 1)
    assert set(own.round(9)) == {0, 0.8}


class Lopsided:
    def __init__(self, problem, rng):
        self.rng = rng

    def act(self, observation):
        return int(self.rng.random() < 0.2)

    def update(self, observation, action, reward):
        pass


def test_a_plug_ins_counted_chances_give_unbiased_weights():
    table = log_run("bernoulli(arms=2)", Lopsided, horizon=600).table
    totals = (1 / table.propensity).groupby(table.arm).sum() / 600
    assert totals.to_numpy() == pytest.approx([1, 1], abs=0.2)
    assert np.median(table.propensity) == pytest.approx(0.8, abs=0.05)


def test_a_learners_log_scores_the_uniform_policy():
    world = bandit_arena.make_env("pewter", world_seed=2)
    log = log_run(world, "thompson", floor=0.3, horizon=3000)
    value = bandit_arena.policy_value(log, "uniform")
    truth = np.mean([world.expected_reward(x, a) for x in log.steps.contexts for a in range(3)])
    assert (value.low < truth).all() and (truth < value.high).all()
    assert (value.high < log.table.reward.mean()).all()
