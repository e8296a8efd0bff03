"""The environments. Importing this package registers them with Gymnasium."""

import gymnasium

from bandit_arena.core.problem import Problem

from .engine.base import BanditEnv
from .engine.luck import Luck
from .engine.vector import vector_entry_point
from .engine.world import FeatureWorld, TableWorld, World

__all__ = ["BanditEnv", "FeatureWorld", "Luck", "Problem", "TableWorld", "World", "register"]

ENTRY_POINTS = {
    "AdDesign-v0": "bandit_arena.envs.ad_design:AdDesignEnv",
    "PewterRegions-v0": "bandit_arena.envs.pewter_regions:PewterRegionsEnv",
    "BernoulliBandit-v0": "bandit_arena.envs.bernoulli:BernoulliBanditEnv",
    "LinearBandit-v0": "bandit_arena.envs.linear:LinearBanditEnv",
    "ClassificationBandit-v0": "bandit_arena.envs.classification:RedrawnClassificationEnv",
    "ClassificationBandit-v1": "bandit_arena.envs.classification:ClassificationBanditEnv",
    "WheelBandit-v0": "bandit_arena.envs.wheel:WheelBanditEnv",
}


def register(env_id: str, entry_point: str | type[BanditEnv]) -> None:
    """Makes a `BanditEnv` available to `gymnasium.make` and `gymnasium.make_vec`."""
    gymnasium.register(
        env_id,
        entry_point,
        vector_entry_point=vector_entry_point(entry_point),
        # BanditEnv checks actions and the order of calls itself, faster than these wrappers do.
        order_enforce=False,
        disable_env_checker=True,
    )


for _env_id, _entry_point in ENTRY_POINTS.items():
    register(_env_id, _entry_point)
