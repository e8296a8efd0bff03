"""How the structured agent behaves, on the problems that it suits and on those that it does not."""

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

from bandit_arena import evaluate, make_agent, make_env
from bandit_arena.envs import Problem

UNBOUNDED = (-np.inf, np.inf)


def regret_ratio(task, rival, runs):
    regrets = evaluate(task, ["structured", rival], runs).runs.groupby("agent").regret.mean()
    return regrets["structured"] / regrets[rival]


def arms(count, horizon=1000, **facts):
    return make_agent("structured", Problem(Discrete(1), Discrete(count), horizon, **facts))


def teach(agent, rates, tries):
    """History for a table of rates, with each cell's successes spread evenly through it."""
    for turn in range(tries):
        for (context, index), rate in np.ndenumerate(rates):
            reward = int((turn + 1) * rate + 0.5) - int(turn * rate + 0.5)
            agent.update(context, agent.problem.action_at(index), reward)


def batch(agent, size):
    return np.bincount([agent.act(0) for _ in range(size)], minlength=agent.problem.action_count)


@pytest.mark.parametrize(
    ("task", "rival", "runs", "cap"),
    [
        ("pewter", "linucb", 40, 0.55),
        ("pewter-large", "linucb", 20, 0.3),
        ("ads", "linucb", 60, 0.95),
        ("bernoulli", "thompson", 100, 0.9),
        ("ads-rare", "thompson", 5, 0.7),
        ("pewter-misleading", "thompson", 10, 0.7),
        ("ads-drift", "linucb", 10, 0.7),
        ("ads-delayed", "linucb", 20, 0.9),
        ("ads(factors=[5,5,5,5,5,5,5,5,5,5], segments=1, floor=0.6)", "lin-thompson", 10, 1.0),
    ],
)
def test_regret_against_a_baseline(task, rival, runs, cap):
    assert regret_ratio(task, rival, runs) < cap


def test_regret_keeps_flattening_in_a_long_run():
    results = evaluate("pewter-large", "structured", runs=10, horizon=30_000)
    steps, regrets, _ = results.curves("pewter-large", "structured")
    early, half, whole = np.interp([3000, 15_000, 30_000], steps, regrets.mean(axis=0))
    assert (whole - half) / 15_000 < 0.1 * early / 3000


def test_it_trusts_factors_only_where_they_explain_the_rates():
    env = make_env("ads", world_seed=0).unwrapped
    rates = np.array([[env.expected_reward(c, a) for a in np.ndindex(3, 2, 3)] for c in range(4)])
    trusts = []
    for table in (rates, np.random.default_rng(0).permuted(rates, axis=1)):
        agent = make_agent("structured", env)
        teach(agent, table, 100)
        trusts.append(agent.trust()["rough"] + agent.trust()["unstructured"])
    assert trusts[0] < 0.01 < 0.99 < trusts[1]


def test_a_region_without_records_borrows_from_its_neighbours():
    places = np.array([0, 1, 2, 3, 50, 51, 52, 53])
    distances = abs(places[:, None] - places)
    problem = Problem(Discrete(8), Discrete(2), 1000, context_distances=distances, exclusive=True)
    agent = make_agent("structured", problem)
    for _ in range(30):
        for region in range(1, 7):
            agent.update(region, 0, float(region < 4))
    assert agent.estimates()[0, 0] > 0.7 > 0.3 > agent.estimates()[7, 0]


def test_finding_one_target_is_evidence_against_the_others():
    untried = []
    for exclusive in (True, False):
        agent = arms(3, exclusive=exclusive)
        teach(agent, np.array([[0.7]]), 200)
        untried.append(agent.estimates()[0, 1])
    assert untried[0] < 0.7 * untried[1]


def test_it_learns_that_often_no_target_is_present():
    agent, rates = arms(3, exclusive=True), np.array([[0.02, 0.05, 0.1]])
    teach(agent, rates, 1000)
    assert agent.estimates() == pytest.approx(rates, abs=0.01)


@pytest.mark.parametrize(("horizon", "made", "explores"), [(1000, 0, 1), (1, 0, 0), (1, 1000, 1)])
def test_it_explores_only_while_there_is_time_to_profit(horizon, made, explores):
    agent = arms(2, horizon)
    teach(agent, np.array([[0.5]]), 400)
    for reward in (0, 1, 0):
        agent.update(0, 1, reward)
    agent.policy.decisions[0] = agent.policy.visits[0] = made
    assert agent.act(0) == explores


def test_a_batch_is_shared_among_the_arms_that_could_be_best():
    assert batch(arms(5), 100).tolist() == [20] * 5
    agent = arms(3, horizon=10_000)
    teach(agent, np.array([[0.32, 0.3, 0.04]]), 100)
    leader, rival, loser = batch(agent, 1000)
    assert leader > rival > 100
    assert loser == 0


def test_a_batch_is_shared_when_rewards_are_unbounded():
    agent = arms(4, reward_range=UNBOUNDED)
    for reward in [-1.0, 1.0] * 20:
        for arm, mean in enumerate([5, 5, 5, 0]):
            agent.update(0, arm, mean + reward)
    *rivals, loser = batch(agent, 300)
    assert min(rivals) > 70 and loser == 0


def test_history_leads_the_search_straight_to_the_best_of_many_designs():
    env, rng = make_env("ads-large", world_seed=0).unwrapped, np.random.default_rng(0)
    agent = make_agent("structured", env, exploration=0)
    for design in rng.integers(4, size=(10_000, 5)):
        agent.update(0, design, float(rng.random() < env.expected_reward(0, design)))
    best = env.expected_reward(0, env.best_action(0))
    assert env.expected_reward(0, agent.act(0)) > 0.9 * best
    assert env.expected_reward(0, agent.best_action(0)) > 0.9 * best


@pytest.mark.parametrize(("offset", "scale"), [(0, 0.01), (1000, 1), (-50, 20)])
def test_it_adapts_to_the_size_of_unbounded_rewards(offset, scale):
    agent, rng = arms(3, reward_range=UNBOUNDED), np.random.default_rng(0)
    best_chosen = 0
    for _ in range(1000):
        action = agent.act(0)
        agent.update(0, action, offset + scale * rng.normal(action))
        best_chosen += action == 2
    assert best_chosen > 850


@pytest.mark.parametrize("facts", [{}, {"exclusive": True}])
def test_100_000_identical_updates_leave_it_finite(facts):
    agent = arms(3, horizon=200_000, **facts)
    for _ in range(100_000):
        agent.update(0, 1, 1.0)
    assert np.isfinite(agent.uncertainties()).all()
    assert agent.estimates()[0, 1] > 0.999


def test_100_000_collinear_observations_leave_ridge_regression_finite():
    agent = make_agent("linucb", Problem(Box(0, 9, (3,)), Discrete(2), 1000, UNBOUNDED))
    observation = np.array([1.0, 2.0, 3.0])
    for turn in range(100_000):
        agent.update(observation, turn % 2, turn % 2)
    assert agent.estimates([observation])[0] == pytest.approx([0, 1], abs=1e-3)
    assert agent.act(observation) == 1


def test_200_regions_and_50_targets_need_little_memory():
    task = "pewter-large(regions=200, targets=50)"
    assert sum(part.nbytes for part in make_agent("structured", task).state().values()) < 20e6
    assert regret_ratio(task, "thompson", runs=2) < 0.3


@pytest.mark.parametrize("task", ["pewter(targets=1)", "pewter(regions=2)", "bernoulli(arms=1)"])
def test_the_smallest_problems_work(task):
    assert np.isfinite(make_agent("structured", task).uncertainties()).all()
    assert evaluate(task, "structured", runs=5, horizon=1000).leaderboard.score.item() > 0.7


@pytest.mark.parametrize("clicks_first", [True, False])
def test_history_that_is_sorted_by_outcome_gives_nearly_the_same_estimates(clicks_first):
    agent, clicks = arms(3), np.array([100, 150, 30])
    for arm in range(3):
        for reward in sorted(np.arange(10_000) < clicks[arm], reverse=clicks_first):
            agent.update(0, arm, float(reward))
    assert np.all(abs(agent.estimates()[0] * 10_000 - clicks) < 2 * np.sqrt(clicks))
