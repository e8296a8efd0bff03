"""`policy_value`: what a fixed policy would have earned where a log was made."""

import warnings
from typing import Any

import numpy as np

from bandit_arena.core import checks

from ..logs.estimates import estimates_of
from ..logs.log import Log
from ..logs.policies import policy_on
from ..results.policy_value import PolicyValue
from ..results.recommendation import Recommendation
from ..tasks.making import make_task


def policy_value(log: Any, policy: Any, *, seed: int = 0) -> PolicyValue:
    """The policy's mean reward per decision by three estimators, with 95% intervals.

    It warns where the log never shows what the policy would do, or is too thin to tell.

    Args:
        log: A `Log`, or a problem file that describes one.
        policy: "uniform", a table of probabilities, a recommendation, or a trained agent, saved or
            not. An agent acts as its `probabilities` say, and learns nothing.
        seed: Fixes the draws from which an agent's chances are counted.
    """
    rng = np.random.default_rng(checks.whole_number("seed", seed, low=0))
    if not isinstance(log, Log) and not isinstance(log := make_task(log).env, Log):
        raise ValueError("policy_value needs a Log, or a problem file that describes one")
    given = policy.table if isinstance(policy, Recommendation) else getattr(policy, "agent", policy)
    values, effective_rows, cautions = estimates_of(log, policy_on(log, given, rng))
    for caution in cautions:
        warnings.warn(caution, stacklevel=2)
    return PolicyValue.of(values, effective_rows, log.notes + cautions)
