"""What a careful user would write in NumPy, with no checks. These are the fastest peers."""

import numpy as np
from scipy.special import ndtr


def vectorised_thompson(arms: int, runs: int = 1000) -> int:
    """Thompson sampling with every run in one array. Returns the number of decisions."""
    rng, every_run = np.random.default_rng(0), np.arange(runs)
    means = rng.random((runs, arms))
    alpha, beta = np.ones((runs, arms)), np.ones((runs, arms))
    steps = 1000
    for _ in range(steps):
        chosen = rng.beta(alpha, beta).argmax(axis=1)
        rewards = rng.random(runs) < means[every_run, chosen]
        alpha[every_run, chosen] += rewards
        beta[every_run, chosen] += ~rewards
    return runs * steps


class NumPyThompson:
    def __init__(self, arms: int) -> None:
        self.rng, self.alpha, self.beta = np.random.default_rng(0), np.ones(arms), np.ones(arms)

    def act(self, observation: int) -> int:
        return self.rng.beta(self.alpha, self.beta).argmax()

    def update(self, observation: int, action: int, reward: float) -> None:
        self.alpha[action] += reward
        self.beta[action] += 1 - reward


class NumPyLinUCB:
    def __init__(self, arms: int, features: int) -> None:
        self.inverses = np.tile(np.eye(features), (arms, 1, 1))
        self.totals = np.zeros((arms, features))

    def act(self, x: np.ndarray) -> int:
        self.directions = self.inverses @ x
        means = np.einsum("af,af->a", self.directions, self.totals)
        return (means + np.sqrt(self.directions @ x)).argmax()

    def update(self, x: np.ndarray, action: int, reward: float) -> None:
        direction = self.directions[action]
        self.inverses[action] -= direction[:, None] * (direction / (1 + direction @ x))
        self.totals[action] += reward * x


def chance_of_highest(locations: np.ndarray, noise: float) -> np.ndarray:
    """The trapezoid rule, with the normal distribution worked out for every target and score."""
    lags = (locations.max(axis=1, keepdims=True) - locations) / noise
    z = np.minimum(lags, 40)[..., None] + np.arange(-6.5, 8, 0.1)
    below = ndtr(z)
    chances = (np.exp(-z * z / 2) / below * below.prod(axis=1, keepdims=True)).sum(axis=2)
    return chances / chances.sum(axis=1, keepdims=True)
