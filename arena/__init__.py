"""Bandit environments, agents and a fair leaderboard.

Importing the package registers the environments. Everything else loads on first use.
"""

from bandit_arena import agents, envs
from bandit_arena.agents import NotApplicable
from bandit_arena.core import __version__
from bandit_arena.core.problem import Problem
lazy from bandit_arena.agents.loading import load_agent

lazy from . import plots as plots
lazy from . import sb3 as sb3
lazy from . import wrappers as wrappers
lazy from .api.check_agent import check_agent
lazy from .api.evaluate import evaluate
lazy from .api.evaluate_trained import evaluate_trained
lazy from .api.log_run import log_run
lazy from .api.make_agent import make_agent
lazy from .api.policy_value import policy_value
lazy from .api.recommend import recommend
lazy from .api.train import train
lazy from .api.tune import tune
lazy from .data.ads import AdsFromData
lazy from .data.regions import RegionsFromData
lazy from .logs.log import Log
lazy from .results.results import Results, load_results
lazy from .tasks.making import make_env

__all__ = [
    "AdsFromData",
    "Log",
    "NotApplicable",
    "Problem",
    "RegionsFromData",
    "Results",
    "__version__",
    "agents",
    "check_agent",
    "envs",
    "evaluate",
    "evaluate_trained",
    "load_agent",
    "load_results",
    "log_run",
    "make_agent",
    "make_env",
    "policy_value",
    "recommend",
    "train",
    "tune",
]


def __dir__() -> list[str]:
    """List only `__all__`, so that tools which read every name do not import torch."""
    return __all__
