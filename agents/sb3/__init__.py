"""Stable-Baselines3's algorithms behind `act` and `update`, learning while they are scored."""

from ..catalog import require_installed

require_installed("ppo")
