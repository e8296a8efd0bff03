"""Each belief and rule against an independent computation."""

import itertools

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mabwiser.mab import MAB, LearningPolicy
from scipy import optimize, special, stats

from bandit_arena import evaluate, make_agent, make_env
from bandit_arena.running.storage import provenance

histories = st.lists(
    st.tuples(st.integers(0, 3), st.integers(0, 2), st.integers(0, 1)), max_size=60
)
PEWTER = make_env("PewterRegions-v0").problem


def taught(name, problem, history):
    agent = make_agent(name, problem)
    for feedback in history:
        agent.update(*feedback)
    return agent


def shares(agent, observation, draws=20_000):
    chosen = [agent.problem.action_index(agent.act(observation)) for _ in range(draws)]
    return np.bincount(chosen, minlength=agent.problem.action_count) / draws


@given(histories)
def test_beta_counts(history):
    counts = np.tile([3.0, 2.0], (4, 3, 1))
    for region, target, reward in history:
        counts[region, target, reward] += 1
    agent, exact = taught("thompson(prior=(2, 3))", PEWTER, history), stats.beta(*counts.T[::-1])
    assert agent.estimates() == pytest.approx(exact.mean().T)
    assert agent.uncertainties() == pytest.approx(exact.std().T)


@given(histories)
def test_discounted_counts_weigh_by_age(history):
    counts = np.ones((4, 3, 2))
    for age, (region, target, reward) in enumerate(reversed(history)):
        counts[region, target, reward] += 0.9**age
    agent = taught("discounted-thompson(discount=0.9)", PEWTER, history)
    assert agent.estimates() == pytest.approx(counts[..., 1] / counts.sum(axis=2))


def test_pooling_ignores_the_context():
    agent = taught("thompson(pooled=True)", PEWTER, [(0, 1, 1), (3, 1, 1)])
    assert agent.estimates().tolist() == [[0.5, 0.75, 0.5]] * 4


def test_a_design_teaches_each_of_its_levels():
    agent = taught("factored-thompson", "ads-tutorial", [(0, [2, 0, 1], 1), (0, [2, 1, 1], 0)])
    assert agent.policy.belief.alpha[0].tolist() == [1, 1, 2, 2, 1, 1, 2, 1]
    assert agent.policy.belief.beta[0].tolist() == [1, 1, 2, 1, 2, 1, 2, 1]


def test_proportional_keeps_exploring_however_sure_it_is():
    history = [(0, 0, r) for r in [1, 1, 1, 1, 0] * 2000] + [
        (0, 1, r) for r in [1, 1, 0, 0, 0] * 2000
    ]
    agent = taught("proportional", "bernoulli(arms=2)", history)
    assert shares(agent, 0) == pytest.approx([2 / 3, 1 / 3], abs=0.015)


def test_gaussian_thompson_pools_the_variance():
    rewards = {0: [1.0, 3.0, 8.0], 1: [4.0, 6.0]}
    history = [(np.zeros(10), arm, reward) for arm in rewards for reward in rewards[arm]]
    agent = taught("gaussian-thompson(pooled=True)", "linear(arms=2)", history)
    guess = np.var([1, 3, 8, 4, 6])
    variance = (guess + 26 + 2) / (1 + 2 + 1)  # The guess, then each arm's squared errors.
    assert agent.uncertainties([np.zeros(10)])[0] == pytest.approx(
        np.sqrt(variance / np.array([3, 2]))
    )
    second_wins = stats.norm.cdf((5 - 4) / np.sqrt(variance / 3 + variance / 2))
    assert shares(agent, np.zeros(10))[1] == pytest.approx(second_wins, abs=0.015)


def test_epsilon_greedy_explores_that_often():
    agent = taught("epsilon-greedy(epsilon=0.3)", PEWTER, [(0, 0, 0), (0, 1, 1), (0, 2, 0)])
    assert shares(agent, 0) == pytest.approx([0.1, 0.8, 0.1], abs=0.01)


def test_an_ab_test_splits_evenly_and_then_never_changes_its_mind():
    agent, chosen = make_agent("ab-test(test_share=0.3)", "bernoulli(arms=3, horizon=100)"), []
    for step in range(200):
        chosen.append(agent.act(0))
        agent.update(0, chosen[-1], chosen[-1] == 2 and step < 30)
    assert np.bincount(chosen[:30]).tolist() == [10, 10, 10]
    assert set(chosen[30:]) == {2}


def kl_bound(wins, tries, t):
    def excess(q):
        rate = wins / tries
        return tries * (special.rel_entr(rate, q) + special.rel_entr(1 - rate, 1 - q)) - np.log(t)

    if tries == 0 or wins == tries:
        return 1 + (tries == 0)
    return optimize.brentq(excess, wins / tries, 1 - 1e-15, xtol=1e-13)


BOUNDS = {
    "ucb1": lambda w, n, t: w / n + np.sqrt(2 * np.log(t - 1) / n) if n else np.inf,
    "kl-ucb": kl_bound,
    "bayes-ucb": lambda w, n, t: special.betaincinv(w + 1, n - w + 1, 1 - 1 / t),
}


@pytest.mark.parametrize("name", BOUNDS)
def test_optimists_always_take_a_highest_bound(name):
    env = gym.make("BernoulliBandit-v0", means=[0.5, 0.45, 0.45, 0.3, 0.1, 0.0])
    agent, wins, tries = make_agent(name, env), np.zeros(6), np.zeros(6)
    env.reset(seed=0)
    for t in range(1, 1001):
        bounds, arm = list(map(BOUNDS[name], wins, tries, [t] * 6, strict=True)), agent.act(0)
        assert bounds[arm] >= max(bounds) - 1e-9
        agent.update(0, arm, reward := env.step(arm)[1])
        wins[arm], tries[arm] = wins[arm] + reward, tries[arm] + 1


def test_ids_minimises_the_information_ratio():
    history = (
        [(0, 0, r) for r in [1, 0] * 150] + [(0, 1, r) for r in [1, 0, 0] * 3] + [(0, 2, 0)] * 4
    )
    rates = np.random.default_rng(0).beta([151, 4, 1], [151, 7, 5], (400_000, 3))
    best, means = rates.argmax(axis=1), rates.mean(axis=0)
    regrets = rates.max(axis=1).mean() - means
    gains = sum(np.mean(best == k) * (rates[best == k].mean(axis=0) - means) ** 2 for k in range(3))
    mixes = np.random.default_rng(0).dirichlet([0.2] * 3, 50_000)
    ours = shares(taught("ids(draws=20000)", "bernoulli(arms=3)", history), 0, 2000)
    ratio = (ours @ regrets) ** 2 / (ours @ gains)
    assert ratio == pytest.approx(((mixes @ regrets) ** 2 / (mixes @ gains)).min(), rel=0.02)
    assert np.count_nonzero(ours) == 2


def test_exp3_weighs_a_late_loss_by_the_chance_that_its_decision_had():
    agent = make_agent("exp3(learning_rate=0.1)", "bernoulli(arms=4)")
    agent.update(0, 0, 0)  # No decision of its own, so only the estimates move.
    arms, weights = [agent.act(0) for _ in range(6)], np.ones(4)
    for arm in arms:
        agent.update(0, arm, 0.25)
        weights[arm] *= np.exp(-0.1 * 0.75 / 0.25)
    assert agent.probabilities(0) == pytest.approx(weights / weights.sum())
    assert shares(agent, 0) == pytest.approx(agent.probabilities(0), abs=0.015)


@pytest.mark.parametrize(("scale", "expected"), [(-0.9, 0.03386), (0, 0.3386), (0.5, 0.6693)])
def test_contextual_weights_start_from_closeness(scale, expected):
    weights = make_agent("contextual-thompson", PEWTER, context_scale=scale).weights
    assert weights[0, :2] == pytest.approx([1, expected], abs=1e-4)


def test_late_feedback_moves_the_supporters_of_its_own_decision():
    def convince(region, target, times):
        for other, _ in itertools.product(range(3), range(times)):
            agent.update(region, other, other == target)

    agent = make_agent("contextual-thompson(learning_rate=0.5, failure_rate=0.2)", PEWTER)
    for region, target in enumerate([0, 0, 2, 2]):
        convince(region, target, 200)
    start = agent.weights
    assert np.array_equal(start, agent.initial_weights)
    assert agent.act(0) == 0  # Region 1 supports this decision.
    convince(1, 1, 2000)
    convince(2, 0, 2000)
    assert agent.act(0) == 0  # Region 2 supports this one.
    agent.update(0, 0, 1)
    agent.update(0, 0, 0)
    expected = [1, start[0, 1] + 0.5 * (1 - start[0, 1]), 0.8 * start[0, 2], start[0, 3]]
    assert agent.weights[0] == pytest.approx(expected)
    assert np.array_equal(agent.weights, agent.weights.T)


def crossed_features(problem, context, action):
    own = np.eye(problem.context_count)[context]
    if problem.context_coordinates is not None:
        centred = problem.context_coordinates - problem.context_coordinates.mean(axis=0)
        own = np.append(own / 2, centred[context] / 0.5)
    pairs = zip(problem.level_counts, np.atleast_1d(action), strict=True)
    return np.kron(np.concatenate([np.eye(count)[level] for count, level in pairs]), [1, *own])


@pytest.mark.parametrize("task", ["ads", "pewter"])
def test_linear_agents_match_ridge_regression(task):
    problem, rng = make_env(task).problem, np.random.default_rng(0)
    actions = [problem.action_at(index) for index in range(problem.action_count)]
    history = [
        (rng.integers(4), actions[rng.integers(len(actions))], rng.integers(2)) for _ in range(80)
    ]
    x = np.array([crossed_features(problem, context, action) for context, action, _ in history])
    inverse = np.linalg.inv(x.T @ x + 2 * np.eye(x.shape[1]))
    candidates = np.array([crossed_features(problem, 1, action) for action in actions])
    means = candidates @ inverse @ x.T @ [reward for *_, reward in history]
    covariance = candidates @ inverse @ candidates.T

    optimist = taught("linucb(ridge=2, alpha=0.7)", problem, history)
    optimist.act(1)
    assert optimist.policy.scores == pytest.approx(means + 0.7 * np.sqrt(covariance.diagonal()))
    sampler = taught("lin-thompson(ridge=2, noise=0.6)", problem, history)
    assert sampler.estimates()[1] == pytest.approx(means)
    assert sampler.uncertainties()[1] == pytest.approx(0.6 * np.sqrt(covariance.diagonal()))
    assert np.cov(sampler.plausible_means(1, 50_000, rng).T) == pytest.approx(
        0.36 * covariance, abs=0.004
    )
    winners = rng.multivariate_normal(means, 0.36 * covariance, 100_000).argmax(axis=1)
    assert shares(sampler, 1) == pytest.approx(
        np.bincount(winners, minlength=len(means)) / 1e5, abs=0.015
    )


@pytest.mark.parametrize("features", [10, 40])
def test_linucb_agrees_with_mabwiser(features):
    rng = np.random.default_rng(0)
    x, arms, rewards = (
        rng.uniform(-1, 1, (300, features)),
        rng.integers(10, size=300),
        rng.normal(size=300),
    )
    ours = taught(
        "linucb(scale=False)", f"linear(features={features})", zip(x, arms, rewards, strict=True)
    )
    theirs = MAB(list(range(10)), LearningPolicy.LinUCB(alpha=1, l2_lambda=1))
    theirs.fit(arms, rewards, x)
    for context in rng.uniform(-1, 1, (20, features)):
        assert ours.act(context) == theirs.predict([context])
        assert ours.policy.scores == pytest.approx(
            list(theirs.predict_expectations([context]).values())
        )


def test_the_logistic_posterior_is_close_to_the_exact_one():
    rewards = np.random.default_rng(0).random(200) < 0.2
    agent = taught("logistic-thompson", "bernoulli(arms=1)", [(0, 0, r) for r in rewards])
    scores = np.linspace(-6, 6, 2001)  # The constant and the one-hot make a prior variance of 2.
    rates = special.expit(scores)
    weights = stats.norm.pdf(scores, 0, np.sqrt(2)) * stats.binom.pmf(rewards.sum(), 200, rates)
    mean = np.average(rates, weights=weights)
    deviation = np.sqrt(np.average((rates - mean) ** 2, weights=weights))
    assert agent.estimates().item() == pytest.approx(mean, abs=deviation / 2)
    assert agent.uncertainties().item() == pytest.approx(deviation, rel=0.15)


@pytest.mark.parametrize("name", ["linucb", "lin-thompson", "logistic-thompson"])
def test_collinear_updates_leave_choices_finite(name):
    agent = taught(name, "ads", [(0, np.array([0, 1, 2]), 1)] * 100_000)
    agent.act(0)
    assert np.isfinite(agent.policy.scores).all() and agent.policy.scores.any()
    assert agent.estimates()[0, 5] == pytest.approx(1, abs=0.01)


def test_squarecb_plays_each_action_inversely_to_its_gap():
    history = [(0, arm, reward) for arm, reward in [(0, 1), (0, 1), (1, 1), (1, 0), (2, 0)]]
    agent = taught("squarecb(gamma=2)", "bernoulli(arms=3)", history)
    # A constant and a one-hot that are both 1 act as one feature with half the ridge.
    means = np.array([2 / 2.5, 1 / 2.5, 0])
    others = 1 / (3 + 2 * np.sqrt(3 * 5) * (means[0] - means[1:]))
    assert shares(agent, 0) == pytest.approx([1 - others.sum(), *others], abs=0.012)


def test_epsilon_greedy_on_features_follows_ridge_regression():
    rows = np.random.default_rng(0).uniform(-1, 1, (60, 1))
    history = [(row, arm, row[0] * (1 - 2 * arm)) for row in rows for arm in (0, 1)]
    agent = taught("epsilon-greedy(epsilon=0.2)", "linear(arms=2, features=1)", history)
    assert shares(agent, np.array([0.5])) == pytest.approx([0.9, 0.1], abs=0.012)
    assert shares(agent, np.array([-0.5])) == pytest.approx([0.1, 0.9], abs=0.012)


def test_neural_linear_learns_what_no_line_can():
    rows = np.random.default_rng(0).uniform(-1, 1, (500, 2))
    env = make_env("ClassificationBandit-v1", data=rows, label=rows.prod(axis=1) > 0)
    regrets = evaluate(env, ["neural-linear(steps=30)", "lin-thompson"], 1).runs.regret.tolist()
    assert regrets[0] < 100 < 200 < regrets[1]


def test_neural_linear_takes_a_wide_table():
    assert make_agent("neural-linear", "linear(features=784)").act(np.zeros(784)) in range(10)


def test_versions_leave_out_sb3_where_only_torch_is_installed(monkeypatch):
    assert "stable-baselines3" in provenance.versions(with_torch=True)
    monkeypatch.setattr(provenance, "find_spec", lambda module: module == "torch")
    assert {"torch", "stable-baselines3"} & set(provenance.versions(with_torch=True)) == {"torch"}
