"""Mean regrets and their standard errors from an independent simulation."""

import numpy as np
import pytest

from bandit_arena import evaluate

REFERENCES = [
    ("ads-tutorial", "random", 167.4, 0),
    ("ads-tutorial", "proportional", 83.4, 0.2),
    ("ads-tutorial", "thompson", 54.3, 0.1),
    ("ads-tutorial", "factored-thompson", 23.3, 0.2),
    ("ads-tutorial", "greedy", 17.9, 0.2),
    ("PewterRegions-v0", "random", 324.4, 0),
    ("PewterRegions-v0", "greedy", 88.3, 1.8),
    ("PewterRegions-v0", "contextual-thompson", 80.6, 0.5),
    ("PewterRegions-v0", "nearest", 73.7, 0.1),
    ("PewterRegions-v0", "thompson", 61.6, 0.4),
    ("pewter-one-region", "thompson", 13.2, 0.1),
    ("pewter-one-region", "greedy", 54, 15),
    ("pewter-ten-targets", "thompson", 125.5, 1.3),
    ("pewter-ten-targets", "greedy", 169.5, 6.5),
    ("pewter-large", "random", 1809, 32),
    ("pewter-large", "nearest", 1167, 54),
    ("pewter-large", "thompson", 454, 5),
    ("pewter-large", "contextual-thompson", 250, 8),
    ("pewter-large", "contextual-thompson(context_scale=0)", 385, 16),
    ("bernoulli", "ucb1", 129.8, 0.4),
    ("bernoulli", "greedy", 94.1, 2.5),
    ("bernoulli", "thompson", 28.1, 0.3),
    ("bernoulli", "bayes-ucb", 22.9, 0.3),
]


@pytest.mark.parametrize(("task", "agent", "expected", "error"), REFERENCES)
def test_regret(task, agent, expected, error):
    regrets = evaluate(task, agent, runs=150 if task == "pewter-large" else 1000).runs.regret
    assert regrets.mean() == pytest.approx(expected, abs=3 * np.hypot(error, regrets.sem()) + 0.05)


@pytest.mark.parametrize(
    ("task", "agent", "rate"),
    [
        ("pewter-one-region", "thompson", 0.657),
        ("pewter-ten-targets", "thompson", 0.169),
        (
            "PewterRegions-v0(strengths=[0.169111, 0.08834, 0.68536])",
            "contextual-thompson(context_scale=0)",
            0.497,
        ),
    ],
)
def test_success_rate(task, agent, rate):
    assert evaluate(task, agent, 400).leaderboard.reward_rate.item() == pytest.approx(
        rate, abs=0.002
    )


def test_ids_beats_the_other_classics_on_bernoulli_arms():
    assert evaluate("bernoulli", "ids", runs=400).leaderboard.regret.item() <= 20
