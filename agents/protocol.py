"""What the arena asks of any agent, built in or not."""

from typing import Any, Protocol

from bandit_arena.core.checks import get_signature


class Agent(Protocol):
    """Built as `cls(problem, rng, **options)`. No base class is needed."""

    def act(self, observation: Any) -> Any:
        """An element of `problem.action_space`. Where `problem.masked`, it gets a mask too."""

    def update(self, observation: Any, action: Any, reward: float) -> None:
        """Feedback on one decision. It may come late, or in a batch."""


def is_its_policy(agent: Any) -> bool:
    """Whether it declares that a compiled loop may call its `policy` in place of its methods."""
    return hasattr(type(agent), "is_its_policy") and agent.is_its_policy


def can_rehearse(agent: Any) -> bool:
    """Whether it declares that `rehearse` and `probabilities` tell what its `act` would do."""
    return hasattr(type(agent), "can_rehearse") and agent.can_rehearse


def warm_up(agent: Any) -> None:
    """Compiles what a built-in or compiled agent needs, so that no clock counts it."""
    if is_its_policy(agent) or (hasattr(type(agent), "is_its_policy") and agent.is_stepped):
        agent.warm_up()


def notify_episode_end(agent: Any, final_observation: Any, terminated: bool) -> None:
    """Call the agent's optional `on_episode_end`, after the last `update` that is due."""
    if hasattr(agent, "on_episode_end"):
        agent.on_episode_end(final_observation, bool(terminated))


def require_masks_taken(agent: Any, problem: Any) -> None:
    if not problem.masked:
        return
    try:
        get_signature(agent.act).bind("observation", "available")
    except TypeError:
        raise NotApplicable("it takes no mask: give it act(observation, available)") from None
    if not getattr(agent, "takes_masks", True):
        raise NotApplicable("its policy takes no mask: heed situation.offer, and set takes_masks")


def has_belief(agent: Any, method: str) -> bool:
    """Whether it can answer this method, such as `best_action` or `estimates`."""
    return hasattr(agent, method) and getattr(agent, "has_belief", True)


class NotApplicable(ValueError):
    """Raised by a constructor that cannot handle the problem. The leaderboard shows the reason."""
