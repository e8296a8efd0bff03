"""Lets an actor-critic policy learn under masks, which ride at the end of each observation."""

from typing import Any

import torch
from gymnasium.spaces import Box
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor

_NEVER = -1e8


class MaskAside(BaseFeaturesExtractor):
    """Gives the network what it would get without masks, and keeps the masks for `apply_to`."""

    def __init__(self, observation_space: Box, contexts: int, levels: int) -> None:
        super().__init__(observation_space, contexts or observation_space.shape[0] - levels)
        self._contexts, self._levels = contexts, levels
        self._masks = torch.ones(0)

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        seen, self._masks = observations[:, : -self._levels], observations[:, -self._levels :]
        if not self._contexts:
            return seen
        return torch.nn.functional.one_hot(seen[:, 0].long(), self._contexts).float()

    def apply_to(self, _layer: Any, _inputs: Any, logits: torch.Tensor) -> torch.Tensor:
        """A forward hook for the layer that scores the levels."""
        return logits.masked_fill(self._masks == 0, _NEVER)
