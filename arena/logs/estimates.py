"""Inverse-propensity, self-normalised and doubly robust estimates of a fixed policy's value."""

import math
from typing import NamedTuple

import numpy as np

from bandit_arena.core import checks
from bandit_arena.core.aliases import Floats

from ..data.sums import codes_of, members_of
from .intervals import interval
from .log import Log
from .policies import Policy
from .reward_model import FOLDS, model_for
from .support import gaps_in, imbalance_of, slices

FEW_ROWS, FEW_EVENTS = 100, 50
_NEGLIGIBLE = 0.001


class Estimates(NamedTuple):
    values: dict[str, tuple[float, float, float]]
    """Each estimator's value, and the ends of its 95% interval."""
    effective_rows: float
    cautions: list[str]


def estimates_of(log: Log, policy: Policy) -> Estimates:
    rewards, (least, most) = log.steps.rewards, log.extremes
    weights = policy.table[policy.situations, log.steps.actions] / log.propensities
    largest, mean_weight = float(weights.max()), float(weights.mean())
    gaps = gaps_in(log)
    known, hidden, cautions = _unseen_shares(log, policy, weights, gaps)
    if not mean_weight:
        unknown = dict.fromkeys(["ips", "snips", "dr"], (math.nan, least, most))
        return Estimates(unknown | {"ips": (0.0, min(least, 0), max(most, 0))}, 0.0, cautions)

    weighted = weights * rewards
    normalised = float(weighted.mean()) / mean_weight
    expected, predicted, guessed = _predictions(log, policy, gaps)
    terms = {
        "ips": weighted,
        "snips": normalised + (weighted - weights * normalised) / mean_weight,
        "dr": expected + weights * (rewards - predicted),
    }
    # One more row of the largest weight, with the lowest reward or the highest.
    extras = [normalised + largest * (end - normalised) for end in (least, most)]
    ends = {
        "ips": interval(weighted, largest * min(least, 0), largest * max(most, 0)),
        "snips": interval(
            terms["snips"], *(normalised + (e - normalised) / mean_weight for e in extras)
        ),
        "dr": interval(terms["dr"], *extras),
    }
    # What the log never shows could earn anything, and not what each estimate credits it with.
    unseen, values = known + hidden, {}
    credits = {
        "ips": (0, 0),
        "snips": (unseen * normalised,) * 2,
        "dr": (guessed + hidden * most, guessed + hidden * least),
    }
    for name, (low, high) in ends.items():
        value = float(terms[name].mean())
        low, high = low + unseen * least - credits[name][0], high + unseen * most - credits[name][1]
        low, high = np.clip([low, high], *log.problem.reward_range).tolist()
        values[name] = value, min(low, value), max(high, value)
    effective = float(weights.sum() ** 2 / np.einsum("i,i", weights, weights))
    return Estimates(values, effective, cautions + thinness(log, effective, normalised))


def thinness(log: Log, effective: float, value: float) -> list[str]:
    rows = f"its {len(log):,} rows are worth {effective:,.0f} decisions"
    events = effective * min(value, 1 - value) if log.extremes == (0, 1) else math.inf
    if events < FEW_EVENTS:
        rows += f", with {events:.1f} {'successes' if value < 0.5 else 'failures'} among them"
    is_thin = bool(effective < FEW_ROWS or events < FEW_EVENTS)
    return [f"The log is too thin to tell most policies apart: {rows}."] * is_thin


def _predictions(log: Log, policy: Policy, gaps: np.ndarray) -> tuple[Floats, Floats, float]:
    """Per row, the model's reward for the policy and for the logged action. Then the part of the
    first one's mean that is earned where the log shows nothing.
    """
    steps, problem, (least, most) = log.steps, log.problem, log.extremes
    model, expected, predicted = model_for(steps), np.empty(len(log)), np.empty(len(log))
    # An action that the log does not have is taken for an average one.
    elsewhere = (policy.shares_elsewhere() * steps.rewards.mean())[policy.situations]
    guessed, has_gaps = elsewhere.sum(), gaps.any()
    for part in slices(len(log), (problem.action_count + problem.feature_count) // FOLDS + 1):
        for fold in range(FOLDS):
            rows = slice(part.start + (fold - part.start) % FOLDS, part.stop, FOLDS)
            means = model.predict(rows, fold)
            chances = policy.table.take(policy.situations[rows], axis=0)
            expected[rows] = np.einsum("ra,ra->r", means.clip(least, most, out=means), chances)
            if has_gaps:
                guessed += np.einsum("ra,ra,ra", means, chances, gaps[steps.contexts[rows]])
            predicted[rows] = means[np.arange(len(means)), steps.actions[rows]]
    return expected + elsewhere, predicted, guessed / len(log)


def _unseen_shares(
    log: Log, policy: Policy, weights: Floats, gaps: np.ndarray
) -> tuple[float, float, list[str]]:
    """The shares of the policy's decisions that the log has no chance of showing: those that can
    be named, and those that only the weights give away. Then cautions.
    """
    problem, contexts = log.problem, log.steps.contexts
    uses = np.bincount(policy.situations, minlength=len(policy.table)) / len(log)
    unseen, names = max(float(uses @ policy.shares_elsewhere()), 0), list(policy.strangers)
    if gaps.any():
        pairs = codes_of(policy.situations, contexts)
        rows, shares = members_of(pairs), np.bincount(pairs) / len(log)
        in_gaps = shares @ (policy.table[policy.situations[rows]] * gaps[contexts[rows]])
        unseen += in_gaps.sum()
        names += [problem.action_names[a] for a in np.argsort(-in_gaps)[:6] if in_gaps[a] > 0]
    imbalance = imbalance_of(weights, 1 - unseen) if weights.any() else unseen - 1
    hidden, cautions = min(max(-imbalance, 0), 1 - unseen), []
    if unseen + hidden > _NEGLIGIBLE:
        cautions.append(
            f"The log never shows {unseen + hidden:.1%} of what this policy would do"
            + (f" ({checks.listing(names, 5)})" if names else "")
            + ". The intervals allow any reward for that share."
        )
    if imbalance > 0:
        cautions.append(
            f"The weights average {weights.mean():.3g}, and should average 1. Either the "
            "propensities are wrong, or this policy was fitted to these rows."
        )
    return float(unseen), float(hidden), cautions
