"""Estimates with 95% intervals. Runs are independent, and are paired by their number."""

import math

import numpy as np
from scipy.special import stdtr, stdtrit

from bandit_arena.core.aliases import Floats, Integers

ERROR_RATE = 0.05
RANKS = ("rank", "rank_low", "rank_high")
_ROUNDING = 1e-12


def with_ends(name: str) -> tuple[str, str, str]:
    """The columns of an estimate and its interval."""
    return name, f"{name}_low", f"{name}_high"


def half_widths(runs: Floats) -> Floats:
    """Of Student's interval for the mean over the first axis. One run gives no interval."""
    count = len(runs)
    if count < 2:
        return np.full(runs.shape[1:], math.nan)
    return stdtrit(count - 1, 0.975) * runs.std(axis=0, ddof=1) / math.sqrt(count)


def mean_interval(values: Floats) -> tuple[float, float, float]:
    mean, half_width = float(values.mean()), float(half_widths(values))
    return mean, mean - half_width, mean + half_width


def run_scores(regrets: Floats, uniform_regrets: Floats) -> Floats:
    """Values whose mean is 1 - sum(regret) / sum(uniform regret), and whose spread is its error.

    So scores can be averaged and paired like any mean.
    """
    if abs(uniform_regrets.mean()) < 1e-9:  # Every action is as good as any other.
        return np.ones(len(regrets))
    return 1 - ratio_terms(regrets, uniform_regrets)


def ratio_terms(above: Floats, below: Floats) -> Floats:
    """The delta method's linear terms of sum(above) / sum(below)."""
    ratio = above.mean() / below.mean()
    return ratio + (above - ratio * below) / below.mean()


def ranks_and_ranges(losses: Floats) -> tuple[Integers, Integers, Integers]:
    """For agents x runs: each agent's position by mean, and the best and worst that it could be."""
    agents, runs = losses.shape
    errors = np.full((agents, agents), math.inf)
    if runs > 1:
        errors = np.array([(own - losses).std(axis=1, ddof=1) for own in losses]) / math.sqrt(runs)
    return ranks_from(losses.mean(axis=1), errors, max(runs - 1, 1))


def ranks_from(means: Floats, errors: Floats, freedom: int) -> tuple[Integers, Integers, Integers]:
    """`errors` are those of each pair's difference.

    A range leaves out the ranks of rivals that differ in a t-test. Holm's correction over all
    pairs makes every range hold at once, with probability 1 - ERROR_RATE.
    """
    gaps, agents = means[:, None] - means, len(means)
    gaps[np.abs(gaps) <= _ROUNDING * np.maximum.outer(np.abs(means), np.abs(means))] = 0
    behind, pairs = np.zeros((agents, agents), dtype=bool), np.nonzero(gaps > 0)
    with np.errstate(divide="ignore"):
        p_values = 2 * stdtr(freedom, -gaps[pairs] / errors[pairs])
    behind[pairs] = holm(p_values, tests=math.comb(agents, 2))
    return 1 + (gaps > 0).sum(axis=1), 1 + behind.sum(axis=1), agents - behind.sum(axis=0)


def holm(p_values: Floats, tests: int) -> np.ndarray:
    """Which are significant. Tests that are not listed have a p-value of 1."""
    order, significant = p_values.argsort(), np.empty(len(p_values), dtype=bool)
    thresholds = ERROR_RATE / (tests - np.arange(len(order)))
    significant[order] = np.logical_and.accumulate(p_values[order] <= thresholds)
    return significant


def chance_of_beating(losses: Floats, rival_losses: Floats) -> float:
    """The share of runs with the smaller loss. A tie counts half."""
    return float(np.mean((losses < rival_losses) + (losses == rival_losses) / 2))


def worst_tenth(losses: Floats) -> float:
    return float(np.sort(losses)[-math.ceil(len(losses) / 10) :].mean())
