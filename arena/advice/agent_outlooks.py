"""What an agent believes, put as data would put it."""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np

from bandit_arena.agents.beliefs.averages import Averages
from bandit_arena.agents.engine.requirements import has_bounded_rewards, rate_frame
from bandit_arena.core.aliases import Floats

from ..data.adjusting import quasi_variances
from ..data.evidence import Measure
from .outlooks import Outlook
from .verdicts import Samples

_COUNTLESS = 1e12


def from_agent(
    agent: Any, measure: Measure, draws: int, batch: int, rng: np.random.Generator
) -> Iterator[Outlook]:
    problem, as_measured = agent.problem, measure.opposite_if_minimized
    everything = [np.ones(sum(problem.level_counts), dtype=bool)] * problem.masked
    for context, estimates in enumerate(agent.estimates().clip(*problem.reward_range)):
        observation = problem.observation_at(context)
        plausible, tries = agent.plausible_means(observation, draws, rng), agent.tries(observation)
        samples = _samples_like(agent, plausible, estimates, tries)
        stand_in = copy.deepcopy(agent, {id(problem): problem})
        chosen = [
            problem.action_index(stand_in.act(observation, *everything)) for _ in range(batch)
        ]
        yield Outlook(
            as_measured(plausible),
            as_measured(estimates),
            tries > 0,
            samples._replace(means=as_measured(samples.means)),
            np.bincount(chosen, minlength=problem.action_count) / batch,
        )


def _samples_like(agent: Any, plausible: Floats, means: Floats, tries: Floats) -> Samples:
    """Plain samples that would leave as much doubt about the gaps as the agent has."""
    apart = plausible.var(axis=0) + 1e-300
    leader = int(np.where(tries > 0, means - np.sqrt(apart), -np.inf).argmax())
    doubts = quasi_variances(apart, (plausible - plausible[:, [leader]]).var(axis=0), leader)
    doubts, freedom = doubts + 1e-300, np.full(len(means), np.inf)
    if not has_bounded_rewards(agent.problem):
        tries = tries.clip(1e-9, _COUNTLESS)
        return Samples(tries, means, doubts * tries, freedom)

    low, span = rate_frame(agent.problem)
    variances = (means - low) * (low + span - means)
    if isinstance(agent.belief, Averages):  # Its own doubt pools the variances of all contexts.
        return Samples(tries, means, variances, freedom)
    if not getattr(agent.belief, "logistic", True):  # Ridge regression allows for the most noise.
        variances = np.full(len(means), span**2 / 4)
    return Samples(np.minimum(variances / doubts, tries), means, variances, freedom)
