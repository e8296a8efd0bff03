"""No agent depends on the units of a feature or of the reward."""

from contextlib import suppress

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete, MultiDiscrete
from hypothesis import example, given, settings
from hypothesis import strategies as st

from bandit_arena import NotApplicable, agents, evaluate, load_agent, make_agent, make_env
from bandit_arena.agents.catalog import EXTRAS
from bandit_arena.envs import Problem

UNBOUNDED = (-np.inf, np.inf)
STEPS = 100
sizes = st.integers(-9, 9).map(lambda power: 1.7 * 10.0**power)
units = st.tuples(sizes, st.sampled_from([0, -3.3, 1e6]))
"""A scale, and a shift in units of that scale."""


def regret(name, kind, column_unit=(1, 0), reward_unit=(1, 0)):
    """Of a short run in which the right arm is the one that matches the sign of a feature."""
    (stretch, shift), (gain, offset), rng = column_unit, reward_unit, np.random.default_rng(0)
    rows, noise = rng.normal(size=(STEPS, 2)), rng.random(STEPS)
    rights = (rows[:, 0] > 0).astype(int)
    space, seen = (
        Box(-np.inf, np.inf, (2,), np.float64),
        (rows + np.array([shift, 0])) * [stretch, 1],
    )
    if "contexts" in kind:
        space, seen = Discrete(2), rights
    stated = (offset * gain, (offset + 1) * gain) if "clicks" in kind else UNBOUNDED
    problem = Problem(space, Discrete(2), STEPS, stated)
    agent, mistakes = make_agent(name, problem), 0
    for observation, right, luck in zip(seen, rights, noise, strict=True):
        action = agent.act(observation)
        mean, mistakes = 0.2 + 0.7 * (action == right), mistakes + (action != right)
        reward = float(luck < mean) if "clicks" in kind else mean + luck
        agent.update(observation, action, (reward + offset) * gain)
    asked = [seen[0]]
    return mistakes, agent.estimates(asked) / gain - offset, agent.uncertainties(asked) / gain


@pytest.mark.parametrize("name", sorted(set(agents.BUILT_IN) - {"nearest"}))
def test_rescaling_and_shifting_change_neither_regret_nor_belief(name):
    name, plain = name.replace("neural-linear", "neural-linear(steps=5)"), {}
    for kind in ("features, clicks", "features, amounts", "contexts, clicks", "contexts, amounts"):
        with suppress(NotApplicable):
            plain[kind] = regret(name, kind)
    assert plain

    @settings(max_examples=2 if name.partition("(")[0] in EXTRAS else 4)
    @example((1.0, 1.8e9), (1e-6, 0))
    @given(units, units)
    def check(column_unit, reward_unit):
        for kind, (mistakes, means, deviations) in plain.items():
            changed = regret(name, kind, column_unit, reward_unit)
            assert changed[0] == pytest.approx(mistakes, abs=3)
            assert changed[1] == pytest.approx(means, abs=0.1)
            assert changed[2] == pytest.approx(deviations, rel=0.3)

    check()


def test_as_given_the_same_units_do_harm():
    textbook = regret("linucb(scale=False)", "features, amounts", (1e-4, 0))[0]
    assert textbook > 1.5 * regret("linucb", "features, amounts", (1e-4, 0))[0]


@given(st.integers(0, 999), st.sampled_from([Discrete(2), MultiDiscrete([2, 3])]), sizes)
@settings(max_examples=15)
def test_the_moving_prior_equals_a_fit_from_scratch(seed, actions, jump):
    """One column grows by a large factor midway, and another is constant until then."""
    rng, count = np.random.default_rng(seed), 60
    rows = rng.normal(size=(count, 3)) + np.array([5, 0, 0])
    rows[30:, 1] *= jump
    rows[:30, 2] = 7
    problem = Problem(Box(-np.inf, np.inf, (3,), np.float64), actions, count, UNBOUNDED)
    agent, rewards = make_agent("linucb(ridge=2)", problem), rng.normal(9, 3, count)
    taken = rng.integers(problem.action_count, size=count)
    for row, index, reward in zip(rows, taken, rewards, strict=True):
        agent.update(row, problem.action_at(index), reward)

    prior, counts = agent.belief.prior, problem.level_counts
    spreads = np.maximum(2 * rows.std(axis=0), np.ptp(rows, axis=0) / 4)
    assert np.all(abs(np.log(prior.multipliers * spreads)) <= np.log(1.4))
    last_move = round(prior.next_move[0] / 1.4)
    centred = (rows - rows[:last_move].mean(axis=0)) * prior.multipliers
    origin = rewards[:last_move].mean()

    def design(row, index):
        levels = np.unravel_index(index, counts)
        shown = np.concatenate([np.eye(n)[level] for n, level in zip(counts, levels, strict=True)])
        return np.kron(shown, [1, *row])

    seen = np.array(list(map(design, centred, taken, strict=True)))
    covariance = np.linalg.inv(2 * np.eye(seen.shape[1]) + seen.T @ seen)
    query = np.array([design(centred[-1], index) for index in range(problem.action_count)])
    means = origin + query @ covariance @ seen.T @ (rewards - origin)
    deviations = rewards.std() * np.sqrt((query @ covariance @ query.T).diagonal())
    assert agent.estimates(rows[-1:])[0] == pytest.approx(means, rel=1e-6)
    assert agent.uncertainties(rows[-1:])[0] == pytest.approx(deviations, rel=1e-6)


def test_features_centred_on_zero_keep_their_intercept():
    agent = make_agent("linucb", Problem(Box(-1, 1, (2,)), Discrete(2), 400))
    for row in np.random.default_rng(0).uniform(-1, 1, (400, 2)):
        agent.update(row, 0, 0.7)
        agent.update(row, 1, 0.2)
    assert agent.estimates([[0, 0]])[0] == pytest.approx([0.7, 0.2], abs=0.01)


def test_a_stated_range_is_mapped_in_the_compiled_loop_and_in_a_saved_file(tmp_path):
    tasks = [
        f"ClassificationBandit-v1(payoffs={(gain * np.eye(3) + 5).tolist()})" for gain in (1, 64)
    ]
    plain, scaled = (evaluate(task, "logistic-thompson", 2).runs.regret for task in tasks)
    assert (64 * plain).tolist() == scaled.tolist() and plain.max() < 200

    agent = make_agent("greedy", Problem(Discrete(1), Discrete(2), 9, (10, 20)))
    agent.update(0, 1, 20)
    agent.save(tmp_path / "agent.npz")
    assert load_agent(tmp_path / "agent.npz").estimates()[0] == pytest.approx([15, 10 + 20 / 3])


def test_linucb_never_settles_for_skipping_every_mushroom(real_data):
    task = {"data": real_data / "mushroom" / "agaricus-lepiota.data", "label": 0, "horizon": 1000}
    payoffs = {"e": {"skip": 0, "eat": 5}, "p": {"skip": 0, "eat": [5, -35]}}
    env = make_env("ClassificationBandit-v1", payoffs=payoffs, **task)
    assert evaluate(env, "linucb", 30).runs.regret.max() < 0.7 * 5 * 518  # 51.8% are edible.


@pytest.mark.parametrize("name", ["linucb", "structured", "ppo"])
def test_a_number_whose_square_would_overflow_is_refused(name):
    agent = make_agent(name, "linear(features=1)")
    with pytest.raises(ValueError, match="beyond 1e"):
        agent.update([1e200], 0, 1.0)
    with pytest.raises(ValueError, match="outside the range"):
        agent.update([0.5], 0, 1e200)
