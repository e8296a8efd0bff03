"""An extended agent keeps what it learned, by name."""

import copy
import dataclasses
from typing import NamedTuple

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete, MultiDiscrete

from bandit_arena import NotApplicable, Problem, agents, load_agent, make_agent
from bandit_arena.agents import CompiledAgent, Random, compiled

PLACES = {name: (50 + i / 7, 4 + i * i % 5 / 9) for i, name in enumerate("ABCDEFGH")}
UNBOUNDED = (-np.inf, np.inf)


def ads(segments, colours, **options):
    factors = {"colour": list(colours), "size": ["s", "l"]}
    spaces = Discrete(len(segments)), MultiDiscrete([len(colours), 2])
    return Problem(*spaces, 600, context_names=list(segments), factors=factors, **options)


def search(regions, targets):
    regions, targets = ({name: PLACES[name] for name in names} for names in (regions, targets))
    return gym.make("PewterRegions-v0", regions=regions, targets=targets).unwrapped.problem


def arms(names, observations=None, **options):
    spaces = observations or Discrete(1), Discrete(len(names))
    return Problem(*spaces, 600, action_names=list(names), **options)


GROWTHS = {
    "designs": (ads("xz", "rb"), ads("zyx", "bgr")),
    "a first split, and masks": (ads("x", "rb"), ads("wx", "rgb", masked=True)),
    "places": (search("ABC", "FH"), search("DCBAE", "HGF")),
    "amounts": (arms("ac", reward_range=UNBOUNDED), arms("cba", reward_range=UNBOUNDED)),
    "features": (arms("ac", Box(0, 9, (2,))), arms("cba", Box(0, 9, (2,)))),
}


def played(agent, steps, seed=0):
    """The last action is the best by far. Returns the indices taken."""
    problem, rng, indices = agent.problem, np.random.default_rng(seed), []
    problem.observation_space.seed(seed)
    mask = [np.ones(sum(problem.level_counts), dtype=bool)] * problem.masked
    for _ in range(steps):
        action = agent.act(observation := problem.observation_space.sample(), *mask)
        indices.append(problem.action_index(action))
        chance = 0.9 if indices[-1] == problem.action_count - 1 else 0.1
        agent.update(observation, action, float(rng.random() < chance))
    return indices


def by_name(agent, method, like):
    problem, read = agent.problem, getattr(agent, method)
    rows = [problem.context_names.index(name) for name in like.context_names] or [0]
    table = read() if problem.context_count else read([np.array([2.0, 7.0])])
    return table[np.ix_(rows, [problem.action_names.index(name) for name in like.action_names])]


@pytest.mark.parametrize("name", agents.BUILT_IN)
def test_estimates_for_the_old_names_are_unchanged(name, tmp_path):
    grown = 0
    for kind, (small, large) in GROWTHS.items():
        try:
            agent = make_agent(name, small)
        except NotApplicable:
            continue
        played(agent, 130)
        untouched, bigger, grown = copy.deepcopy(agent), agent.extended(large), grown + 1
        bigger.save(tmp_path / "bigger.npz")
        loaded, expected = load_agent(tmp_path / "bigger.npz"), by_name(agent, "estimates", small)
        is_relearned = name == "structured" and kind == "features"
        for each in (bigger, loaded):
            found = by_name(each, "estimates", small)
            assert found == pytest.approx(expected, abs=0.15 if is_relearned else 1e-6), kind
        assert played(bigger, 40) == played(loaded, 40), kind
        assert played(agent, 10) == played(untouched, 10), kind
    assert grown


@pytest.mark.parametrize("name", ["structured(steady=True)", "linucb", "thompson", "kl-ucb"])
def test_it_knows_what_one_that_was_large_from_the_start_would(name):
    (small, large), rng = GROWTHS["designs"], np.random.default_rng(0)
    agent, whole = make_agent(name, small), make_agent(name, large)

    def teach(learners, like):
        for _ in range(300):
            segment, design = rng.choice(like.context_names), rng.choice(like.action_names[:])
            reward = float(rng.random() < 0.2 + 0.5 * design.startswith("r"))
            for each in learners:
                problem = each.problem
                action = problem.action_at(problem.action_names.index(design))
                each.update(problem.context_names.index(segment), action, reward)

    teach([agent, whole], small)
    agent = agent.extended(large)
    teach([agent, whole], large)
    assert agent.estimates() == pytest.approx(whole.estimates(), abs=1e-6)
    assert agent.uncertainties() == pytest.approx(whole.uncertainties(), abs=1e-6)


@pytest.mark.parametrize("name", ["ppo", "dqn", "exp3", "ab-test"])
def test_a_policy_keeps_its_favourite(name):
    small, large = arms("ac"), arms("cba")
    agent = make_agent(name, small)
    played(agent, 200)
    assert large.action_names[agent.extended(large).best_action(0)] == "c"


def test_a_new_action_starts_from_its_features():
    small, large = (
        arms(names, Box(-1, 1, (len(names), 2)), per_action=True) for names in ("ab", "abc")
    )
    agent, rng = make_agent("linucb", small), np.random.default_rng(0)
    for rows in rng.uniform(-1, 1, (300, 2, 2)):
        agent.update(rows, 0, 0.5 + 0.4 * rows[0, 1])
    estimates = agent.extended(large).estimates([np.array([[0, 0], [0, -1], [0, 1]])])
    assert estimates[0] == pytest.approx([0.5, 0.1, 0.9], abs=0.01)


@pytest.mark.parametrize(
    ("problem", "cause"),
    [
        (ads("xz", "rg"), "keeps every name: unknown level 'b'"),
        (ads("x", "rb"), "keeps every name: unknown context 'z'"),
        (dataclasses.replace(ads("xz", "rb"), reward_range=(0, 2)), "keeps its reward_range"),
        (arms("ab"), "keeps its factors"),
    ],
)
def test_a_problem_that_is_not_larger_is_refused(problem, cause):
    with pytest.raises(ValueError, match=cause):
        make_agent("thompson", ads("xz", "rb")).extended(problem)


def test_a_model_that_failed_for_want_of_a_target_gets_another_chance():
    small, large = GROWTHS["places"]
    agent = make_agent("structured", small)
    for step in range(2000):  # Nothing is ever found, though one target should always be there.
        agent.update(step % 3, step % 2, 0.0)
    assert agent.trust()["strong"] < 1e-100 and agent.extended(large).trust()["strong"] > 1e-9


@compiled
class MostWins(NamedTuple):
    wins: np.ndarray
    random: Random

    def choose(self, situation):
        return self.random.highest_on(situation.offer, self.wins[situation.context])

    def learn(self, situation, action, reward):
        self.wins[situation.context, action] += reward

    def places(self, growth):
        return {"wins": (growth.contexts, growth.actions())}


class OwnAgent(CompiledAgent):
    takes_masks = True

    def __init__(self, problem, rng):
        wins = np.zeros((problem.context_count, problem.action_count))
        super().__init__(problem, MostWins(wins, Random.seeded_from(rng)))


def test_a_compiled_agent_of_your_own_grows_and_takes_masks():
    agent = make_agent(OwnAgent, arms("ac", masked=True))
    for action, reward in [(0, 0.5), (1, 1.0)]:
        agent.update(0, action, reward)
    bigger = agent.extended(arms("cba", masked=True))
    assert [bigger.act(0, mask) for mask in ([1, 1, 1], [0, 1, 1])] == [0, 2]
