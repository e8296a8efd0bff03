"""Writes an agent's network as a model that SB3's own `load` opens, for the raw observations."""

import io
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box
from stable_baselines3.common.torch_layers import FlattenExtractor

from ..beliefs.scales import FARTHEST


class InLearnedUnits(FlattenExtractor):
    """Does inside the network what a `Standardiser` did in front of it."""

    def __init__(self, observation_space: Box, centres: list[float], factors: list[float]) -> None:
        super().__init__(observation_space)
        self._centres, self._factors = torch.tensor([centres, factors], dtype=torch.float64)

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        offsets = super().forward(observations).double() - self._centres.to(observations.device)
        return (offsets * self._factors.to(offsets.device)).clamp(-FARTHEST, FARTHEST).float()


def model_file(model: Any, weights: dict[str, Any]) -> bytes:
    model.policy.load_state_dict(weights)
    model.save(file := io.BytesIO())
    return file.getvalue()


def extractor_for(units: Any) -> dict[str, Any]:
    """The `policy_kwargs` that stand for an agent's `Standardiser`."""
    if not len(units.features.counts):
        return {}
    centres, factors = map(np.ndarray.tolist, units.centres_and_factors())
    return {
        "features_extractor_class": InLearnedUnits,
        "features_extractor_kwargs": {"centres": centres, "factors": factors},
    }
