"""A posterior over which target is present in each region.

A region's probabilities are Dirichlet around a gravity model, in which a target's pull is its
popularity times a decay with distance. The records fit that model and how far regions stray.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import chdtrc, digamma, gammaln, softmax

from bandit_arena.core.aliases import Floats

_PRIOR_VARIANCE = 4.0
_LEAST_WEIGHT = 1e-3


class SearchPosterior:
    def __init__(self, found: Floats, distances: Floats) -> None:
        near = distances.mean() / 20 or 1
        decays = np.stack([np.log1p(distances / near), distances / (distances.mean() or 1)], axis=2)
        records, targets = found.sum(axis=1), found.shape[1]

        # Pearson's test of even odds, whose variance holds for regions with few records too.
        even = records[records > 1, None] / targets
        misfit = ((found[records > 1] - even) ** 2 / even).sum()
        self.shows_differences = bool(chdtrc(len(even) * (targets - 1), misfit) < 0.05)

        def pulls(parameters: Floats) -> Floats:
            return softmax(parameters[:targets] + decays @ parameters[targets:-1], axis=1)

        def loss(parameters: Floats) -> tuple[float, Floats]:
            """Minus the log posterior under the Dirichlet-multinomial, and its gradient."""
            shares, strength = pulls(parameters), np.exp(parameters[-1])
            prior = strength * shares + 1e-12
            fit = (gammaln(prior + found) - gammaln(prior)).sum()
            fit += (gammaln(strength) - gammaln(strength + records)).sum()
            slopes = prior * (digamma(prior + found) - digamma(prior))
            by_score = slopes - shares * slopes.sum(axis=1, keepdims=True)
            by_strength = (
                slopes.sum() + strength * (digamma(strength) - digamma(strength + records)).sum()
            )
            gradient = [
                *by_score.sum(axis=0),
                *np.einsum("rt,rtd->d", by_score, decays),
                by_strength,
            ]
            offsets = parameters - start
            penalty = offsets @ offsets / (2 * _PRIOR_VARIANCE)
            return penalty - fit, offsets / _PRIOR_VARIANCE - np.array(gradient)

        start = np.append(np.zeros(targets + 2), np.log(targets))
        # The model is fitted to the same records, so it may not count for more than other regions'.
        strongest = np.log(targets + (records.sum() - records.max()) / 2)
        bounds = [(None, None)] * (targets + 2) + [(0, strongest)]
        fitted = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
        self._weights = np.maximum(np.exp(fitted[-1]) * pulls(fitted), _LEAST_WEIGHT) + found

    def draw_table(self, rng: np.random.Generator) -> Floats:
        return np.array([rng.dirichlet(weights) for weights in self._weights])

    def draw_context(self, context: int, draws: int, rng: np.random.Generator) -> Floats:
        return rng.dirichlet(self._weights[context], draws)
