"""The built-in agents by name. Each loads on first use, as numba and torch are slow to import."""

import importlib
from importlib.util import find_spec
from typing import Any

BUILT_IN = {
    "random": "simple:RandomAgent",
    "nearest": "simple:NearestAgent",
    "greedy": "greedy:GreedyAgent",
    "epsilon-greedy": "greedy:EpsilonGreedyAgent",
    "ab-test": "ab_test:ABTestAgent",
    "thompson": "thompson:ThompsonAgent",
    "factored-thompson": "thompson:FactoredThompsonAgent",
    "discounted-thompson": "thompson:DiscountedThompsonAgent",
    "gaussian-thompson": "thompson:GaussianThompsonAgent",
    "lin-thompson": "thompson:LinThompsonAgent",
    "logistic-thompson": "thompson:LogisticThompsonAgent",
    "contextual-thompson": "contextual_thompson:ContextualThompsonAgent",
    "proportional": "proportional:ProportionalAgent",
    "ucb1": "ucb:UCB1Agent",
    "linucb": "ucb:LinUCBAgent",
    "squarecb": "squarecb:SquareCBAgent",
    "kl-ucb": "quantile_ucb:KLUCBAgent",
    "bayes-ucb": "quantile_ucb:BayesUCBAgent",
    "ids": "ids:IDSAgent",
    "exp3": "exp3:Exp3Agent",
    "structured": "structured:StructuredAgent",
    "neural-linear": "neural.linear:NeuralLinearAgent",
    "ppo": "sb3.on_policy:PPOAgent",
    "a2c": "sb3.on_policy:A2CAgent",
    "dqn": "sb3.dqn:DQNAgent",
}
SB3_NAMES = tuple(name for name, place in BUILT_IN.items() if place.startswith("sb3."))
EXTRAS = {
    "neural-linear": ("torch", "PyTorch", "torch"),
    **dict.fromkeys(SB3_NAMES, ("stable_baselines3", "Stable-Baselines3", "sb3")),
}
"""The agents that run on torch, each with the module, the product and the extra that it needs."""
COMPILED_NAMES = tuple(name for name in BUILT_IN if name not in EXTRAS)
NAME_OF_CLASS = {place.partition(":")[2]: name for name, place in BUILT_IN.items()}


def why_missing(name: str) -> str | None:
    """What to install before this agent can run, or None if it can."""
    if name not in EXTRAS:
        return None
    module, title, extra = EXTRAS[name]
    advice = f'In the project\'s folder, run pip install ".[{extra}]"'
    return None if find_spec(module) else f"not installed: it needs {title}. {advice}"


def require_installed(name: str) -> None:
    if reason := why_missing(name):
        raise ModuleNotFoundError(f"this agent is {reason}")


def agent_class(name: str) -> Any:
    """The class of the built-in agent with this short name."""
    module, _, attribute = BUILT_IN[name].partition(":")
    return getattr(importlib.import_module(f".{module}", __package__), attribute)


def built_in_name(cls: Any) -> str | None:
    """None for any other class, a subclass included."""
    is_from_here = getattr(cls, "__module__", "").startswith(f"{__package__}.")
    return NAME_OF_CLASS.get(getattr(cls, "__name__", "")) if is_from_here else None
