"""Plots on matplotlib. Each takes an optional axis, draws on it and returns it.

Functions that take `results` also take what `train` returns, as do those that take an `agent`.
"""

from .advice import advice
from .beliefs import learned_and_true, narrowing, posteriors
from .comparisons import challenge_scores, regret_spread, win_chances
from .curves import first_steps, regret, success, traffic
from .places import context_weights, region_map
from .style import one_legend
from .sweeps import sweep

__all__ = [
    "advice",
    "challenge_scores",
    "context_weights",
    "first_steps",
    "learned_and_true",
    "narrowing",
    "one_legend",
    "posteriors",
    "region_map",
    "regret",
    "regret_spread",
    "success",
    "sweep",
    "traffic",
    "win_chances",
]
