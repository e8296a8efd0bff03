"""An agent's chances are those of its next `act`, and asking for them changes nothing."""

import copy

import numpy as np
import pytest
from scipy import integrate, stats

import bandit_arena
from bandit_arena import NotApplicable, agents, make_agent


def trained(name, task, steps=40):
    env = bandit_arena.make_env(task, world_seed=1)
    agent, (observation, _) = make_agent(name, env), env.reset(seed=0)
    for _ in range(steps):
        action = agent.act(observation, *[env.action_masks()] * env.problem.masked)
        upcoming, reward, *_ = env.step(action)
        agent.update(observation, action, reward)
        observation = upcoming
    return agent, (observation, *[env.action_masks()] * env.problem.masked)


@pytest.mark.parametrize("name", agents.BUILT_IN)
@pytest.mark.parametrize("task", ["pewter", "ads(availability=0.6, turnover=0.02)", "linear"])
def test_chances_match_what_the_agent_does_and_leave_it_unchanged(name, task):
    try:
        agent, asked = trained(name, task)
    except NotApplicable:
        pytest.skip("the agent does not apply")
    twin, before = copy.deepcopy(agent), copy.deepcopy(agent.state())
    chances = agent.probabilities(*asked, draws=1000)
    for key, array in agent.state().items():
        assert np.array_equal(array[: len(before[key])] if array.ndim else array, before[key]), key
    assert chances.sum() == pytest.approx(1) and chances.min() >= 0

    index, draws = agent.problem.action_index, 200
    chosen = [index(agent.act(*asked)) for _ in range(5)]
    assert chosen == [index(twin.act(*asked)) for _ in range(5)] and chances[chosen[0]] > 0
    # Acting may change the next chances, so each choice is set against its own.
    surprise = np.zeros(len(chances))
    for _ in range(draws):
        surprise -= agent.probabilities(*asked, draws=3, rng=np.random.default_rng(_))
        surprise[index(agent.act(*asked))] += 1
    assert np.abs(surprise).max() < 4 * np.sqrt(draws / 3)


def taught(name, feedback, arms=3):
    agent = make_agent(name, f"bernoulli(arms={arms})")
    for action, reward in feedback:
        agent.update(0, action, reward)
    return agent


def test_closed_forms_are_exact():
    feedback = [(0, 1), (1, 0), (2, 1)]
    assert taught("random", []).probabilities(0) == pytest.approx([1 / 3] * 3)
    assert taught("greedy", feedback).probabilities(0) == pytest.approx([0.5, 0, 0.5])
    chances = taught("epsilon-greedy(epsilon=0.3)", feedback).probabilities(0)
    assert chances == pytest.approx([0.45, 0.1, 0.45])


def test_thompsons_chances_are_the_integral():
    agent = taught("thompson", [(0, 1), (0, 1), (0, 0), (1, 0), (1, 1)], arms=2)
    exact = integrate.quad(lambda x: stats.beta.pdf(x, 3, 2) * stats.beta.cdf(x, 2, 2), 0, 1)[0]
    assert agent.probabilities(0)[0] == pytest.approx(exact, abs=0.015)


def test_an_agent_with_its_own_act_does_not_answer_with_its_parents_chances():
    class Stubborn(agents.ThompsonAgent):
        def act(self, observation, available=None):
            return 0

    with pytest.raises(ValueError, match="own act"):
        make_agent(Stubborn, "bernoulli").probabilities(0)
