"""A fixed policy's chances in each of a log's rows, over the log's own actions."""

import os
from typing import Any, NamedTuple

import numpy as np

from bandit_arena.agents.engine.saving import is_saved_agent
from bandit_arena.core import checks
from bandit_arena.core.aliases import Floats, Integers
from bandit_arena.core.designs import by_factor
from bandit_arena.core.problem import Problem
lazy from bandit_arena.agents.loading import load_agent

from ..data.sums import codes_of, members_of, ratio
from ..steps import Steps
from .chances import chances_of
from .log import UNIFORM, Log
from .matching import UNKNOWN, actions_among, contexts_among, features_for, positions_of
from .policy_tables import policy_table

MAX_CELLS = 200_000_000
DRAWS_IN_ALL, MOST_DRAWS = 200_000, 10_000


class Policy(NamedTuple):
    table: Floats
    """Situations x actions. What a row lacks of 1 goes to actions that the log does not have."""
    situations: Integers
    """Each of the log's rows'."""
    strangers: list[str]
    """Those actions."""
    may_stray: bool = True

    def shares_elsewhere(self) -> Floats:
        """Per situation."""
        if not self.may_stray:
            return np.zeros(len(self.table))
        return 1 - self.table @ np.ones(self.table.shape[1])


def policy_on(log: Log, given: Any, rng: np.random.Generator) -> Policy:
    """Where the log has offers, the policy keeps to them."""
    if isinstance(given, str) and given.casefold() == UNIFORM:
        given = np.full(log.problem.action_count, 1 / log.problem.action_count)
    elif isinstance(given, str | os.PathLike):
        if not os.path.exists(given):  # noqa: PTH110
            raise ValueError(f'a policy is "{UNIFORM}", a table or a trained agent, not {given!r}')
        if os.fspath(given).lower().endswith(".npz") or is_saved_agent(given):
            given = load_agent(given)
    if isinstance(given, type):
        raise ValueError(f"{given.__name__} has learned nothing yet: evaluate ranks learners")
    is_agent = hasattr(given, "act") or hasattr(given, "probabilities")
    policy = _of_agent(log.steps, given, rng) if is_agent else _of_table(log, given)
    return policy if log.steps.offered is None else _on_offer(policy, log.steps)


def _of_table(log: Log, given: Any) -> Policy:
    chances, contexts, actions, in_order = policy_table(given, log)
    situations = np.arange(len(log))
    if contexts is not None:
        situations = contexts_among(log.problem, contexts, in_order)[log.steps.contexts]
    positions = np.arange(len(actions))
    if actions is not log.problem.action_names:
        positions = positions_of(log.problem.action_names, actions, in_order)
    _require_some_shared(log.problem, positions, actions)
    return _over_the_logs(chances, situations, positions, actions)


def _of_agent(steps: Steps, agent: Any, rng: np.random.Generator) -> Policy:
    problem, theirs = steps.problem, getattr(agent, "problem", None)
    theirs = theirs if isinstance(theirs, Problem) else problem
    positions = actions_among(problem, theirs)
    _require_some_shared(problem, positions, theirs.action_names)
    if theirs.context_count:
        seen = contexts_among(problem, theirs.context_names)[steps.contexts]
    else:
        names = getattr(agent, "training", None)
        features = features_for(
            steps, theirs, names.get("features") if isinstance(names, dict) else None
        )
        seen = steps.contexts if problem.context_count else np.arange(len(features))
    situations = codes_of(seen, *[steps.offered.codes] if steps.offered and theirs.masked else [])
    rows = members_of(situations)
    checks.table_size("the policy", len(rows), theirs.action_count, limit=MAX_CELLS)
    draws = min(max(DRAWS_IN_ALL // len(rows), 1), MOST_DRAWS)
    chances = np.empty((len(rows), theirs.action_count))
    for situation, row in enumerate(rows.tolist()):
        if theirs.context_count:
            observation = theirs.observation_at(int(seen[row]))
        else:
            observation = features[seen[row]].reshape(theirs.observation_space.shape or -1)
        masks = [_mask_for(theirs, positions, steps, row)] if theirs.masked else []
        chances[situation] = chances_of(agent, theirs, (observation, *masks), draws, rng)
    return _over_the_logs(chances, situations, positions, theirs.action_names)


def _require_some_shared(problem: Problem, positions: Integers, names: Any) -> None:
    if positions.max() == UNKNOWN:
        raise ValueError(
            f"the policy's actions ({checks.listing(names[:6], 5)}) are none of the log's "
            f"({checks.listing(problem.action_names[:6], 5)})"
        )


def _mask_for(theirs: Problem, positions: Integers, steps: Steps, row: int) -> np.ndarray:
    offered = positions[steps.actions_on_offer([row])[0] & (positions != UNKNOWN)]
    mask = np.full(sum(theirs.level_counts), not len(offered))
    chosen = np.unravel_index(offered, theirs.level_counts)
    for factor, levels in zip(by_factor(mask, theirs.level_counts), chosen, strict=True):
        factor[levels] = True
    return mask


def _over_the_logs(
    chances: Floats, situations: Integers, positions: Integers, names: Any
) -> Policy:
    if np.array_equal(positions, np.arange(chances.shape[1])):
        return Policy(chances, situations, [], may_stray=False)
    strangers = np.setdiff1d(np.flatnonzero(chances.any(axis=0)), positions)
    table = chances[:, positions] * (positions != UNKNOWN)
    return Policy(table, situations, [names[action] for action in strangers[:6]])


def _on_offer(policy: Policy, steps: Any) -> Policy:
    situations = codes_of(policy.situations, steps.offered.codes)
    rows = members_of(situations)
    checks.table_size("the policy", len(rows), policy.table.shape[1], limit=MAX_CELLS)
    table = policy.table[policy.situations[rows]] * steps.actions_on_offer(rows)
    return Policy(ratio(table, table.sum(axis=1, keepdims=True)), situations, [])
