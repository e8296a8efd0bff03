"""Moves a policy's weights: into plain arrays and back, or into a larger network."""

from typing import Any

import numpy as np
import torch

from bandit_arena.core.aliases import Integers

from ..engine.state import State, checked


def arrays_of(policy: Any) -> State:
    """Its weights, and its optimiser's state."""
    tensors = {f"network.{name}": value for name, value in policy.state_dict().items()}
    for index, entries in policy.optimizer.state_dict()["state"].items():
        tensors |= {f"optimizer.{index}.{name}": value for name, value in entries.items()}
    return {name: torch.as_tensor(value).cpu().numpy() for name, value in tensors.items()}


def load_into(policy: Any, state: State) -> None:
    fresh = arrays_of(policy)

    def tensor(name: str, like: str | None = None) -> torch.Tensor:
        return torch.as_tensor(checked(state, name, fresh[like or name]))

    policy.load_state_dict({name: tensor(f"network.{name}") for name in policy.state_dict()})
    optimizer, weights = policy.optimizer.state_dict(), list(dict(policy.named_parameters()))
    for key in (key for key in state if key.startswith("optimizer.")):
        _, index, name = key.split(".")
        fresh["step"] = np.zeros((), state[key].dtype)
        like = "step" if name == "step" else f"network.{weights[int(index)]}"
        optimizer["state"].setdefault(int(index), {})[name] = tensor(key, like)
    policy.optimizer.load_state_dict(optimizer)


def carry_over(
    network: list[Any], former: list[Any], inputs: Integers | None, outputs: Integers | None
) -> None:
    """`inputs` and `outputs` say where the old ones lie among the new, if they have grown."""
    layers = list(zip(_linear_layers(network), _linear_layers(former), strict=True))
    with torch.no_grad():
        for depth, (layer, was) in enumerate(layers, 1):
            rows, columns = (np.arange(size) for size in was.weight.shape)
            rows = outputs if depth == len(layers) and outputs is not None else rows
            columns = inputs if depth == 1 and inputs is not None else columns
            layer.weight[np.ix_(rows, columns)], layer.bias[rows] = was.weight, was.bias


def _linear_layers(modules: list[Any]) -> list[Any]:
    return [
        part for each in modules for part in each.modules() if isinstance(part, torch.nn.Linear)
    ]
