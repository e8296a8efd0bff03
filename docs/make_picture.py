"""Redraws the README's picture: python docs/make_picture.py"""

from pathlib import Path

from matplotlib import pyplot

import bandit_arena
from bandit_arena import plots

AGENTS = ["structured", "linucb", "contextual-thompson", "thompson", "ppo", "ab-test"]

results = bandit_arena.evaluate(["ads", "pewter-large"], AGENTS, runs=30, jobs=-1)
figure, axes = pyplot.subplots(1, 2, figsize=(11, 2.9), layout="constrained")
for task, ax in zip(results.tasks, axes, strict=True):
    plots.regret(results, task, ax=ax)
plots.one_legend(figure).savefig(Path(__file__).with_name("leaderboard.png"), dpi=110)
