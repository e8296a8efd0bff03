"""The structured agent's posteriors, against computations that share no code with them."""

import itertools

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete, MultiDiscrete
from scipy.special import expit, logit, softmax

from bandit_arena import make_agent, make_env
from bandit_arena.agents import Situation
from bandit_arena.agents.structured.mixture import Mixture, match_moments
from bandit_arena.agents.structured.priors import Prior
from bandit_arena.agents.structured.shared import FORGET_EVERY, TYPICAL_LOG_ODDS
from bandit_arena.envs import Problem

ADS = Problem(Discrete(2), MultiDiscrete([2, 3]), horizon=400)
ADS_CELLS = list(itertools.product(range(2), range(2), range(3)))
DISTANCES = np.array([[1.0, 4.0, 9.0], [7.0, 2.0, 3.0]])
SEARCH = Problem(Discrete(2), Discrete(3), 400, action_distances=DISTANCES, exclusive=True)
NARROW = Prior(1.0, level=0.3, level_in_context=0.1, cell=0.1, base=0.8)
WIDE = Prior(1.0, level=0.2, level_in_context=0.3, cell=1.0, base=0.8)


def by_integration(mean, variance, reward):
    log_odds = mean + np.sqrt(variance) * np.linspace(-10, 10, 2001)
    mass = softmax(-((log_odds - mean) ** 2) / variance / 2)
    mass *= expit(log_odds) ** reward * expit(-log_odds) ** (1 - reward)
    new_mean = np.average(log_odds, weights=mass)
    return mass.sum(), new_mean, np.average((log_odds - new_mean) ** 2, weights=mass)


def ads_covariance(prior, base_and_context=True):
    def between(one, other):
        same_context, same_levels = one[0] == other[0], (one[1] == other[1]) + (one[2] == other[2])
        return (
            base_and_context * (prior.base**2 + same_context * prior.context**2)
            + same_levels * (prior.level**2 + same_context * prior.level_in_context**2)
            + (one == other) * prior.cell**2
        )

    return np.array([[between(one, other) for other in ADS_CELLS] for one in ADS_CELLS])


def taught(problem, priors, rates, count):
    """A mixture after uniform play, which runs here as plain Python, and the feedback it had."""
    rng, mixture = np.random.default_rng(1), Mixture.start(problem, priors)
    cells = rng.integers(len(rates), size=count)
    rewards = (rng.random(count) < rates[cells]).astype(float)
    for cell, reward in zip(cells, rewards, strict=True):
        mixture.learn(*divmod(cell, problem.action_count), reward, is_live=True)
    return mixture, cells, rewards


def log_odds_moments(mixture, problem):
    found = []
    for context, action in np.ndindex(problem.context_count, problem.action_count):
        mixture.focus(context)
        found.append(mixture.predict(context, action, mixture.cells.slot(context, action)))
    return np.array(found).T


def assert_matches_weighted_draws(mixture, rates, cells, rewards):
    """Exact Bayes, by weighting draws from the prior. Returns the weights."""
    tries = np.bincount(cells, minlength=rates.shape[1])
    wins = np.bincount(cells, rewards, minlength=rates.shape[1])
    weights = softmax(np.log(rates) @ wins + np.log1p(-rates) @ (tries - wins))
    means, deviations = np.hstack([mixture.moments(Situation(context)) for context in range(2)])
    assert means == pytest.approx(weights @ rates, abs=0.02)
    assert deviations == pytest.approx(np.sqrt(weights @ (rates - weights @ rates) ** 2), rel=0.15)
    return weights


@pytest.mark.parametrize("reward", [0.0, 0.3, 1.0])
@pytest.mark.parametrize(("mean", "variance"), [(0, 1), (-6, 2), (2, 4), (-1, 1e-6)])
def test_one_update_matches_numerical_integration(mean, variance, reward):
    chance, precision, total = match_moments(mean, variance, reward)
    new_variance = 1 / (1 / variance + precision)
    found = chance, new_variance * (mean / variance + total), new_variance
    assert found == pytest.approx(
        by_integration(mean, variance, reward), rel=0.005, abs=1e-3 * variance
    )


def test_effects_and_cells_equal_a_filter_over_all_cells_at_once():
    mixture, cells, rewards = taught(ADS, [WIDE], np.linspace(0.05, 0.7, 12), 200)
    means, covariance = np.full(12, TYPICAL_LOG_ODDS), ads_covariance(WIDE)
    for cell, reward in zip(cells, rewards, strict=True):
        variance = covariance[cell, cell]
        _, new_mean, new_variance = by_integration(means[cell], variance, reward)
        gain = covariance[cell] / variance
        means += gain * (new_mean - means[cell])
        covariance -= np.outer(gain, gain) * (variance - new_variance)
    assert log_odds_moments(mixture, ADS) == pytest.approx(
        np.array([means, covariance.diagonal()]), abs=1e-3
    )
    draws = logit(mixture.sample(Situation(1), 100_000, np.random.default_rng(0)))
    assert draws.mean(axis=0) == pytest.approx(means[6:], abs=0.01)
    assert np.cov(draws.T) == pytest.approx(covariance[6:, 6:], abs=0.005)


def test_a_tide_is_one_more_weight_that_fades_with_decisions():
    prior = Prior(1.0, level=0.0, level_in_context=0.0, cell=0.0, base=0.8, tide=0.5, arm=0.3)
    mixture = Mixture.start(Problem(Discrete(1), Discrete(2), 100), [prior])
    means, covariance = np.array([TYPICAL_LOG_ODDS] * 2 + [0]), np.diag([0.09, 0.09, 0.25])
    covariance[:2, :2] += 0.64
    for step, (arm, reward) in enumerate(np.random.default_rng(0).integers(2, size=(60, 2)), 1):
        mixture.turn_tide(step)
        mixture.learn(0, arm, float(reward), is_live=True)
        kept = np.array([1, 1, ((step + 99) / (step + 100)) ** 10])
        means, covariance = means * kept, covariance * np.outer(kept, kept)
        covariance[2, 2] += 0.25 * (1 - kept[2] ** 2)
        row = np.array([arm == 0, arm == 1, 1])
        variance = row @ covariance @ row
        _, new_mean, new_variance = by_integration(row @ means, variance, reward)
        gain = covariance @ row / variance
        means += gain * (new_mean - row @ means)
        covariance -= np.outer(gain, gain) * (variance - new_variance)
    found = [mixture.predict(0, arm, arm) for arm in range(2)]
    assert np.transpose(found) == pytest.approx(
        np.array([means, covariance.diagonal()])[:, :2], abs=1e-3
    )


def test_trust_and_estimates_match_exact_model_averaging():
    mixture, *feedback = taught(ADS, [NARROW, WIDE], np.tile([0.1, 0.7, 0.2, 0.1], 3), 60)
    rng, means = np.random.default_rng(0), np.full(12, TYPICAL_LOG_ODDS)
    # Unlike the default decomposition, Cholesky's gives the same draws with any LAPACK.
    draws = [
        rng.multivariate_normal(means, ads_covariance(prior), 200_000, method="cholesky")
        for prior in (NARROW, WIDE)
    ]
    weights = assert_matches_weighted_draws(mixture, expit(np.vstack(draws)), *feedback)
    assert logit(mixture.trust[0]) == pytest.approx(logit(weights[:200_000].sum()), abs=0.25)


def test_the_exclusive_model_matches_exact_softmax_regression():
    prior = Prior(1.0, level=0.5, level_in_context=0, cell=0.1, nearness=0.4, reach=0.2)
    mixture, *feedback = taught(SEARCH, [prior], np.array([0.3, 0.6, 0.1, 0.1, 0.6, 0.3]), 80)
    rng, count = np.random.default_rng(0), 200_000
    slopes = rng.normal(0.4, 0.4, (count, 1, 1)) + rng.normal(0, 0.2, (count, 1, 3))
    scores = rng.normal(0, 0.5, (count, 1, 3)) + slopes * (9 - DISTANCES) / DISTANCES.std()
    rates = expit(rng.normal(logit(softmax(scores, axis=2)), 0.1)).reshape(count, 6)
    assert_matches_weighted_draws(mixture, rates, *feedback)

    draws = logit(mixture.sample(Situation(0), 100_000, rng))
    expected = np.array([draws.mean(axis=0), draws.var(axis=0)])
    assert log_odds_moments(mixture, SEARCH)[:, :3] == pytest.approx(expected, abs=0.01)


def test_forgetting_fades_towards_the_prior_at_the_stated_rate():
    prior = WIDE._replace(base=1e-6, context=0.0, drift=2.0)
    mixture, *_ = taught(ADS, [prior._replace(cell=0.0)], np.linspace(0.05, 0.7, 12), 64)
    means, variances = log_odds_moments(mixture, ADS)
    for _ in range(FORGET_EVERY):
        mixture.tick()
    fresh = np.exp(-2 * FORGET_EVERY / ADS.horizon)
    usual = ads_covariance(prior._replace(cell=0.0), base_and_context=False).diagonal()
    faded = TYPICAL_LOG_ODDS + np.sqrt(fresh) * (means - TYPICAL_LOG_ODDS)
    expected = np.array([faded, fresh * variances + (1 - fresh) * usual])
    assert log_odds_moments(mixture, ADS) == pytest.approx(expected)

    alone = prior._replace(level=0.0, level_in_context=0.0)
    mixture, *_ = taught(ADS, [alone], np.linspace(0.05, 0.7, 12), 64)
    _, variances = log_odds_moments(mixture, ADS)
    for _ in range(FORGET_EVERY):
        mixture.tick()
    expected = fresh * variances + (1 - fresh) * alone.cell**2
    assert log_odds_moments(mixture, ADS)[1] == pytest.approx(expected)
    draws = logit(mixture.sample(Situation(0), 100_000, np.random.default_rng(0)))
    assert draws.var(axis=0) == pytest.approx(expected[:6], rel=0.03)


@pytest.mark.parametrize("task", ["ads", "pewter", "ads-rare", "bernoulli"])
def test_95_percent_intervals_cover_the_truth_after_uniform_play(task):
    rng, covered = np.random.default_rng(0), []
    for world in range(20):
        env = make_env(task, world_seed=world).unwrapped
        agent, problem = make_agent("structured", env), env.problem
        actions = [problem.action_at(index) for index in range(problem.action_count)]
        truth = np.array(
            [[env.expected_reward(c, a) for a in actions] for c in range(problem.context_count)]
        )
        for context, index in rng.integers(truth.shape, size=(2000, 2)).tolist():
            agent.update(context, actions[index], float(rng.random() < truth[context, index]))
        covered.append(np.mean(abs(agent.estimates() - truth) < 1.96 * agent.uncertainties()))
    assert 0.9 < np.mean(covered) < 0.995


def test_noisy_ridge_equals_the_normal_inverse_gamma_formulas():
    rng = np.random.default_rng(0)
    problem = Problem(Box(-9, 9, (3,), np.float64), Discrete(2), 100, (-np.inf, np.inf))
    agent, rows, arms = (
        make_agent("structured(scale=False)", problem),
        rng.normal(size=(80, 3)),
        [0, 1] * 40,
    )
    design = np.array([np.kron(np.eye(2)[arm], row) for arm, row in zip(arms, rows, strict=True)])
    rewards = design @ rng.normal(size=6) + rng.normal(0, 3, 80)
    for feedback in zip(rows, arms, rewards, strict=True):
        agent.update(*feedback)

    covariance = np.linalg.inv(np.eye(6) + design.T @ design)
    weights = covariance @ design.T @ rewards
    noise_variance = (1 + rewards @ (rewards - design @ weights)) / 81
    query = np.kron(np.eye(2), rows[0])
    deviations = np.sqrt(noise_variance * (query @ covariance @ query.T).diagonal())
    assert agent.estimates(rows[:1])[0] == pytest.approx(query @ weights)
    assert agent.uncertainties(rows[:1])[0] == pytest.approx(deviations)
    assert agent.plausible_means(rows[0], 20_000, rng).std(axis=0) == pytest.approx(
        deviations, rel=0.03
    )
