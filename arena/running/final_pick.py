"""Scores the action that an agent would settle on, for those who only want to find the winner."""

import math
from typing import Any

import numpy as np

from bandit_arena.agents.protocol import has_belief
from bandit_arena.envs import World
from bandit_arena.envs.engine.offers import masks_of
from bandit_arena.envs.engine.truth import mean_of

from .loops.interface import Run

ARRIVALS = 32


def final_regret(agent: Any, run: Run) -> float:
    """Per decision, of `best_action` in the world as it is at the last step. NaN without either."""
    world, problem = run.world, run.problem
    if not (isinstance(world, World) and has_belief(agent, "best_action")):
        return math.nan
    block, shares = world.sample(run.luck_seed, problem.horizon - 1, ARRIVALS)
    seen = block.observations
    asked = [seen.tolist() if seen.ndim == 1 else seen]
    if block.offers is not None:
        asked.append(masks_of(block.offers, sum(problem.level_counts)))
    try:
        picks = list(map(problem.action_index, map(agent.best_action, *asked, strict=True)))
        for pick, mask in zip(picks, asked[1], strict=True) if asked[1:] else ():
            problem.require_on_offer(pick, mask)
    except Exception:
        if hasattr(type(agent), "is_its_policy"):
            raise
        return math.nan  # A plug-in may mean something else by that name.
    means = mean_of(block.truth, block.rows, np.array(picks))
    return float(shares @ (world.best_and_average(block)[0] - means))
