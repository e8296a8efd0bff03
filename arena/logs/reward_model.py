"""Predicts every action's reward for the doubly robust estimate, never from the row's own fold."""

import numpy as np

from bandit_arena.core.aliases import Floats, Integers
from bandit_arena.core.checks import MAX_TABLE_CELLS

from ..data.sums import ratio
from ..steps import Steps

FOLDS = 7
"""Rows take turns. Few logs have a cycle of this length, which would blind a model."""
MOST_FEATURES, _SWEEPS = 500, 3


def model_for(steps: Steps) -> CellModel | FeatureModel:
    folds = np.resize(np.arange(FOLDS), len(steps.actions))
    return (CellModel if steps.problem.context_count else FeatureModel)(steps, folds)


class CellModel:
    """Adds effects of the context, each level, each level in the context, and the cell."""

    def __init__(self, steps: Steps, folds: Integers) -> None:
        problem, self._contexts = steps.problem, steps.contexts
        shape = (FOLDS, problem.context_count, *problem.level_counts)
        cells = (folds * shape[1] + steps.contexts) * problem.action_count + steps.actions
        tries, totals = (
            _without_own_fold(np.bincount(cells, each, np.prod(shape)).reshape(shape))
            for each in (None, steps.rewards)
        )
        factors = list(range(1, len(shape) - 1))
        terms = [{0}, *({f} for f in factors), *({0, f} for f in factors if len(factors) > 1)]
        noise = steps.rewards.var()
        fits = [self._fit(*fold, terms, noise) for fold in zip(tries, totals, strict=True)]
        self._means = np.reshape(fits, (*shape[:2], -1))

    def predict(self, rows: slice, fold: int) -> Floats:
        return self._means[fold].take(self._contexts[rows], axis=0)

    @staticmethod
    def _fit(tries: Floats, totals: Floats, terms: list[set[int]], noise: float) -> Floats:
        means = np.full(tries.shape, totals.sum() / max(tries.sum(), 1))
        effects: list = [0.0] * (len(terms) + 1)
        for term in [*range(len(terms))] * _SWEEPS + [-1]:
            others = tuple(set(range(tries.ndim)) - terms[term]) if term >= 0 else ()
            means -= effects[term]
            counts, scores = (x.sum(others, keepdims=True) for x in (tries, totals - tries * means))
            fit = _shrunk(counts.reshape(-1, 1, 1), scores.reshape(-1, 1), noise)
            effects[term] = fit.reshape(counts.shape)
            means += effects[term]
        return means


class FeatureModel:
    """Ridge regression with shared slopes, and each action's own intercept and slopes on top."""

    def __init__(self, steps: Steps, folds: Integers) -> None:
        problem, self._features = steps.problem, steps.features
        self._per_action, actions = problem.per_action, problem.action_count
        own = steps.features
        if problem.per_action:
            own = own.reshape(len(own), actions, -1)[np.arange(len(own)), steps.actions]
        sample = own[:: len(own) // 10_000 + 1].astype(float)
        room = min(MOST_FEATURES, int(np.sqrt(MAX_TABLE_CELLS / FOLDS / actions)) - 1)
        used = _most_telling(sample, steps.rewards[:: len(own) // 10_000 + 1], room)
        self._used = slice(None) if len(used) == own.shape[1] else used
        centre, unit = sample.mean(axis=0)[used], sample.std(axis=0)[used]

        groups = (folds * actions + steps.actions).astype(np.min_scalar_type(FOLDS * actions))
        order, sizes = groups.argsort(kind="stable"), np.bincount(groups, None, FOLDS * actions)
        products, scales = [], np.concatenate([[1], unit, [1]])
        for rows in np.split(order, sizes.cumsum()[:-1]):
            both = np.ones((len(scales), len(rows)))
            np.subtract(own.take(rows, axis=0)[:, self._used].T, centre[:, None], out=both[1:-1])
            both[-1] = steps.rewards.take(rows)
            products.append(both @ both.T / np.outer(scales, scales))
        moments = _without_own_fold(np.reshape(products, (FOLDS, actions, *products[0].shape)))
        noise = steps.rewards.var()
        weights = np.array([self._fit(m[:, :-1, :-1], m[:, :-1, -1], noise) for m in moments])
        self._slopes = weights[..., 1:] / unit
        self._intercepts = weights[..., 0] - self._slopes @ centre

    def predict(self, rows: slice, fold: int) -> Floats:
        features, slopes = self._features[rows], self._slopes[fold]
        if not self._per_action:
            return features[:, self._used].astype(float) @ slopes.T + self._intercepts[fold]
        features = features.reshape(len(features), len(slopes), features.shape[1] // len(slopes))
        return np.einsum("raf,af->ra", features[..., self._used], slopes) + self._intercepts[fold]

    @staticmethod
    def _fit(grams: Floats, totals: Floats, noise: float) -> Floats:
        parts = np.zeros((3, *totals.shape))
        for part in [0, 1, 2] * _SWEEPS:
            parts[part] = 0
            scores = totals - np.einsum("aij,aj->ai", grams, parts.sum(axis=0))
            if part == 0:
                ridge = np.diag([1e-9] + [len(grams[0])] * (len(grams[0]) - 1))
                parts[0] = np.linalg.solve(grams.sum(axis=0) + ridge, scores.sum(axis=0))
            else:
                own = slice(1) if part == 1 else slice(1, None)
                parts[part, :, own] = _shrunk(grams[:, own, own], scores[:, own], noise)
        return parts.sum(axis=0)


def _without_own_fold(sums: np.ndarray) -> Floats:
    return sums.sum(axis=0, dtype=float) - sums


def _shrunk(grams: Floats, scores: Floats, noise: float) -> np.ndarray:
    """Each group's weights, under the prior variance that explains the size of all their scores."""
    sizes, excesses = (grams**2).sum(axis=(1, 2)), (scores**2).sum(axis=1)
    by_chance = noise * np.einsum("gii->g", grams)
    variance, weights = 0.0, 1.0 * (by_chance > 0)
    for _ in range(5):  # A group counts for as much as it can tell about that variance.
        variance = max(weights @ (excesses - by_chance) / (weights @ sizes or 1), 0)
        weights = ratio(sizes, (by_chance + variance * sizes) ** 2)
    if not variance:
        return np.zeros(scores.shape)
    ridge = max(noise / variance, 1e-3) * np.eye(scores.shape[1])
    return np.linalg.solve(grams + ridge, scores[..., None])[..., 0]


def _most_telling(features: Floats, rewards: Floats, most: int) -> Integers:
    """The columns that vary or, if those are too many, that go most with the reward."""
    varying = np.flatnonzero(np.ptp(features, axis=0) > 0)
    strengths = np.abs((rewards - rewards.mean()) @ features[:, varying])
    return np.sort(varying[np.argsort(-strengths / features[:, varying].std(axis=0))[:most]])
