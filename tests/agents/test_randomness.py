"""The compiled samplers are exact."""

import numpy as np
import pytest
from scipy import integrate, stats

from bandit_arena import make_agent
from bandit_arena.agents import Situation
from bandit_arena.agents.engine.compiling import native
from bandit_arena.agents.engine.offer import EVERYTHING
from bandit_arena.agents.engine.randomness import Random

DRAWS = 1_000_000


def fill_normals(random, out):
    for i in range(len(out)):
        out[i] = random.normal()


def fill_betas(random, alpha, beta, out):
    for i in range(len(out)):
        out[i] = random.beta(alpha, beta)


def fill_choices(policy, out):
    for i in range(len(out)):
        out[i] = policy.choose(Situation(0, out[:0], EVERYTHING))


def filled(function, *arguments):
    out = np.empty(DRAWS)
    native(function, *arguments, out)(*arguments, out)
    return out


def assert_distributed_as(draws, distribution):
    tails = [1e-5, 1e-4, 1e-3]
    levels = np.array([0, *tails, *np.linspace(0.01, 0.99, 99), *(1 - t for t in tails[::-1]), 1])
    counts = np.histogram(distribution.cdf(draws), levels)[0]
    assert stats.chisquare(counts, np.diff(levels) * len(draws)).pvalue > 1e-3


def seeded():
    return Random.seeded_from(np.random.default_rng(0))


def test_the_generator_is_numpys_sfc64():
    theirs = np.random.SFC64(5)
    ours = Random(theirs.state["state"]["state"].copy())
    with np.errstate(over="ignore"):
        assert [ours.bits() for _ in range(100)] == theirs.random_raw(100).tolist()


def test_normals():
    assert_distributed_as(filled(fill_normals, seeded()), stats.norm())


@pytest.mark.parametrize(
    ("alpha", "beta"), [(1.0, 1.0), (0.5, 0.5), (1.0, 40.0), (2.5, 1.2), (3000.0, 200_000.0)]
)
def test_betas(alpha, beta):
    assert_distributed_as(filled(fill_betas, seeded(), alpha, beta), stats.beta(alpha, beta))


@pytest.mark.parametrize(
    "counts",
    [
        [(900, 100), (0, 0), (0, 2), (1, 1), (6, 3), (40, 10), (85, 15)],
        [(30, 970), (0, 100), (2, 200), (10, 600), (0, 400)],
        [(50, 0), (5, 0), (0, 0), (20, 3), (2, 1)],
        [(0, 0)] * 12,
    ],
)
def test_thompson_takes_each_arm_with_its_chance_of_being_best(counts):
    agent = make_agent("thompson", f"bernoulli(arms={len(counts)})")
    for arm, (successes, failures) in enumerate(counts):
        for reward in [1] * successes + [0] * failures:
            agent.update(0, arm, reward)
    alpha, beta = (np.array(counts) + 1).T
    x = np.linspace(1e-9, 1 - 1e-9, 40_001)[:, None]
    below = stats.beta.logcdf(x, alpha, beta).clip(min=-700)
    densities = stats.beta.pdf(x, alpha, beta) * np.exp(below.sum(axis=1, keepdims=True) - below)
    chances = integrate.simpson(densities, x=x[:, 0], axis=0)

    chosen = np.bincount(filled(fill_choices, agent.policy).astype(int), minlength=len(counts))
    assert (agent.policy.tail_masses > 0).any(), "the shortcut under test was never taken"
    assert stats.chisquare(chosen, chances / chances.sum() * DRAWS).pvalue > 1e-3
