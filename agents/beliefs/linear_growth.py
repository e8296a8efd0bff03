"""Moves a linear model's posterior into one with more levels or contexts."""

from typing import Any

import numpy as np

from bandit_arena.core.aliases import Floats

from ..engine.conditioning import by_context
from ..engine.growth import Growth
from .features import Features, context_features
from .linear_prior import MovingPrior


def grow(new: Any, old: Any, growth: Growth) -> None:
    """Old scores keep their joint distribution, and whatever is new starts at the prior."""
    growth.carry(new.prior, old.prior)
    width, levels = len(new.features.values), len(new.level_means)
    weights, spread, table = old.weights, old.covariance, old.local.table
    features = old.features.by_context
    if new.features.local_value and not old.features.local_value:
        weights, spread, table = by_context(weights, spread, len(features), features.shape[1])
        features = context_features(growth.old, with_one_hot=False)
    carried = _carried_features(new.features, features, growth)
    mean, covariance = _prior_of_a_level(new.prior, width)
    # An old level meets only the new contexts at the prior.
    added = np.diag(~carried.any(axis=1) / new.prior.ridge)
    if len(new.sizes) == 1:
        new.weights[:], new.covariance[:] = mean, covariance
        new.weights[growth.levels] = weights @ carried.T
        new.covariance[growth.levels] = carried @ spread @ carried.T + added
        whole, groups, own = carried, growth.levels, np.zeros(1, int)
    else:
        is_old = np.isin(np.arange(levels), growth.levels)
        whole = np.kron(np.eye(levels)[:, growth.levels], carried).astype(float)
        new.weights[0] = whole @ weights[0] + np.kron(~is_old, mean)
        new.covariance[0] = whole @ spread[0] @ whole.T
        new.covariance[0] += np.kron(np.diag(is_old), added) + np.kron(np.diag(~is_old), covariance)
        groups, own = np.zeros(1, int), growth.levels
    if new.features.local_value:
        slopes, rest = np.split(table, [whole.shape[1]], axis=3)
        columns = np.concatenate([np.arange(len(whole) + 1), len(whole) + 1 + own])
        moved = np.concatenate([slopes @ np.linalg.pinv(whole), rest], axis=3)
        new.local.table[np.ix_(groups, growth.contexts, own, columns)] = moved


def _carried_features(new: Features, old: Floats, growth: Growth) -> Floats:
    """New features x old ones: the weights that give the old contexts their old scores."""
    carried = np.eye(width := len(new.values))
    if not growth.old.context_count:
        return carried
    if not new.local_value:
        coordinates = np.arange(1 + growth.new.context_count, width)
        carried = carried[:, np.concatenate([[0], 1 + growth.contexts, coordinates])]
    # Coordinates are measured from the contexts' centre, which has moved.
    carried[0] += old[0] - new.by_context[growth.contexts[0]] @ carried
    return carried


def _prior_of_a_level(prior: Any, width: int) -> tuple[Floats, Floats]:
    mean, covariance = np.zeros(width), np.eye(width) / prior.ridge
    if not isinstance(prior, MovingPrior):
        return mean, covariance
    # It speaks of the score at the features' centre, and not of the constant's weight.
    mean[0], covariance[0, 0] = prior.origin[0], 1 / (prior.ridge + prior.origin[1])
    to_weights = np.eye(width)
    to_weights[0, 1 : 1 + len(prior.centre)] = -prior.centre
    return mean, to_weights @ covariance @ to_weights.T
