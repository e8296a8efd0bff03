"""Reads a `LinearModel` from Python, as `Belief` describes."""

from typing import Any

import numpy as np

from bandit_arena.core.aliases import Floats
from bandit_arena.core.designs import over_designs

from ..engine.situation import Situation
from .levels import best_by_factor
from .logistic import rates_of


def moments(model: Any, situation: Situation) -> tuple[Floats, Floats]:
    means, roots = _level_posterior(model, situation)
    means = over_designs(means, model.sizes, np.add)
    deviations = np.sqrt(sum(over_designs(root, model.sizes, np.add) ** 2 for root in roots))
    if not model.logistic:
        return model.prior.reward_anchor() + means, deviations
    nodes, weights = np.polynomial.hermite_e.hermegauss(21)
    rates = rates_of(means[:, None] + deviations[:, None] * nodes)
    means = np.average(rates, axis=1, weights=weights)
    return means, np.sqrt(np.average((rates - means[:, None]) ** 2, axis=1, weights=weights))


def sample(model: Any, situation: Situation, draws: int, rng: np.random.Generator) -> Floats:
    means, roots = _level_posterior(model, situation)
    normals = rng.normal(size=(draws, len(means)))
    shifts = normals * roots[0] if len(model.sizes) == 1 else normals @ roots
    scores = over_designs(means + shifts, model.sizes, np.add)
    return rates_of(scores) if model.logistic else model.prior.reward_anchor() + scores


def favourite(model: Any, situation: Situation) -> int:
    return best_by_factor(_level_means(model, situation), model.sizes)


def tries(model: Any, situation: Situation) -> Floats:
    """None where a level's weight for this discrete context is still at its prior."""
    if model.features.local_value:
        variances: Any = model.local.parts(situation.context)[2].diagonal(axis1=1, axis2=2)
    else:
        variances = model.covariance.diagonal(axis1=1, axis2=2).reshape(len(model.level_means), -1)
        variances = variances[:, 1 + situation.context]
    is_untried = np.isclose(variances.ravel() * model.prior.ridge, 1, 1e-12, 0)
    return over_designs(np.where(is_untried, 0, np.inf), model.sizes, np.minimum)


def _level_means(model: Any, situation: Situation) -> Floats:
    features = model.features.dense(situation, model.prior)
    means = model.weights.reshape(-1, len(features)) @ features
    if model.features.local_value:
        slopes, offsets, _ = model.local.parts(situation.context)
        own = offsets + np.einsum("gls,gs->gl", slopes, model.weights)
        means += model.features.local_value * own.ravel()
    return means


def _level_posterior(model: Any, situation: Situation) -> tuple[Floats, Floats]:
    """Level means, and the rows of a root of their covariance: one row if independent."""
    values = model.features.dense(situation, model.prior)
    groups, levels, width = len(model.weights), model.level_covariance.shape[1], len(values)
    if value := model.features.local_value:
        slopes, _, own = model.local.parts(situation.context)
        rows = np.kron(np.eye(levels), values) + value * slopes
        covariance = rows @ model.covariance @ rows.swapaxes(1, 2) + value**2 * own
    else:
        used = np.flatnonzero(values)
        blocks = model.covariance.reshape(groups, levels, width, levels, width)[:, :, used]
        covariance = np.einsum("i,glimj,j->glm", values[used], blocks[..., used], values[used])
    spreads, axes = np.linalg.eigh(covariance)
    deviation = model.deviation * model.prior.reward_unit()
    roots = deviation * axes * np.sqrt(spreads.clip(min=0))[:, None]
    return _level_means(model, situation), roots.reshape(-1, levels).T
