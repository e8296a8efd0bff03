"""Stable-Baselines3 on the native vector environments."""

from bandit_arena.agents.catalog import require_installed

require_installed("ppo")

from .callback import RegretCallback  # noqa: E402
from .vec_env import make_vec_env  # noqa: E402

__all__ = ["RegretCallback", "make_vec_env"]
