"""Agents that train a network with PyTorch."""

from ..catalog import require_installed

require_installed("neural-linear")
