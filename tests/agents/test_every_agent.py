"""What every built-in agent promises."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest

import bandit_arena
from bandit_arena import NotApplicable, agents, load_agent, make_agent
from bandit_arena.agents import catalog
from bandit_arena.running.loops.compiled import CompiledLoop
from bandit_arena.running.loops.interface import Run
from bandit_arena.running.loops.plain import PlainLoop
from bandit_arena.running.run import loop_for, play
from bandit_arena.tasks.making import make_task

every_agent = pytest.mark.parametrize("name", agents.BUILT_IN)
TASKS = [
    "ads",
    "pewter",
    "bernoulli(drift='gradual')",
    "linear",
    "ClassificationBandit-v1",
    "pewter-anywhere(regions=50)",
    "ads(traits=3, factors=[5, 5, 5])",
    "ads(factors=[5, 5, 5, 5, 5, 5, 5, 5, 5, 5], floor=0.8)",
]
MASKED = [
    "ads(availability=0.6, turnover=0.02)",
    "pewter(targets=6, availability=0.5)",
    "bernoulli(arms=4, turnover=0.05)",
    "linear(features=3, per_action=True, availability=0.5)",
    "ads(traits=3, factors=[5, 5, 5], availability=0.6)",
    "pewter-anywhere(regions=20, availability=0.4)",
]


def applicable(name, tasks=TASKS, **settings):
    """Each task that the agent applies to, reset, with its first observation."""
    found = 0
    for task in (make_task(spec, **settings) for spec in tasks):
        observation, _ = task.env.reset(seed=1)
        try:
            agent = make_agent(name, task.env.problem)
        except NotApplicable:
            continue
        found += 1
        yield task, agent, observation
    assert found


def step_by_step(agent, env, observation, steps, waiting, delay=0):
    indices = []
    for _ in range(steps):
        action = agent.act(observation, *[env.action_masks()] * env.problem.masked)
        assert env.action_space.contains(action)
        upcoming, reward, *_ = env.step(action)
        waiting.append((observation, action, reward))
        if len(waiting) > delay:
            agent.update(*waiting.pop(0))
        indices.append(env.problem.action_index(action))
        observation = upcoming
    return indices, observation


@pytest.mark.parametrize("name", catalog.COMPILED_NAMES)
@pytest.mark.parametrize("delay", [0, 17])
def test_the_compiled_loop_takes_the_same_actions_as_stepping(name, delay):
    # Each pairing is compiled anew, and on features the other linear agents share linucb's code.
    masked = MASKED if name in ("structured", "linucb", "nearest") else MASKED[:4]
    for task, agent, observation in applicable(name, TASKS + masked, horizon=250, delay=delay):
        twin, env, waiting = copy.deepcopy(agent), task.env, []
        run = Run(task, env.world, env.problem, env.episode_key, [0])
        has_panel = env.problem.feature_count and not env.problem.per_action
        is_stepped = name == "structured" and has_panel
        assert loop_for(twin, run) is (PlainLoop if is_stepped else CompiledLoop)
        played = np.concatenate([each.actions for each in play(twin, run, 0, [10, 90, 250])])
        assert played.tolist() == step_by_step(agent, env, observation, 250, waiting, delay)[0]
        for feedback in waiting:
            agent.update(*feedback)
        assert np.array_equal(agent.best_action(observation), twin.best_action(observation))


@every_agent
def test_saving_and_loading_changes_nothing(name, tmp_path):
    tasks = [
        "ads",
        "pewter",
        "linear(features=3)",
        "ads(availability=0.6)",
        *["pewter-anywhere(regions=50)"] * (name == "structured"),
    ]
    for task, agent, observation in applicable(name, tasks, horizon=300):
        waiting = []
        _, observation = step_by_step(agent, task.env, observation, 150, waiting, delay=5)
        agent.save(tmp_path / "agent.npz")
        loaded, env = load_agent(tmp_path / "agent.npz"), copy.deepcopy(task.env)
        resumed, _ = step_by_step(loaded, env, observation, 150, waiting.copy(), delay=5)
        assert resumed == step_by_step(agent, task.env, observation, 150, waiting, delay=5)[0]
        assert np.array_equal(loaded.estimates([observation]), agent.estimates([observation]))
        assert repr(loaded.problem.as_dict()) == repr(agent.problem.as_dict())


@pytest.mark.parametrize("name", catalog.COMPILED_NAMES)
def test_reading_an_agent_changes_nothing(name):
    for task, agent, observation in applicable(name, ["ads", "pewter"]):
        _, observation = step_by_step(agent, task.env, observation, 100, [])
        untouched = pickle.loads(pickle.dumps(agent))
        problem, rng = agent.problem, np.random.default_rng(0)
        assert agent.estimates().shape == (problem.context_count, problem.action_count)
        assert np.isfinite(agent.plausible_means(0, 10, rng)).all()
        assert (agent.uncertainties() >= 0).all()
        assert [problem.action_index(agent.act(1)) for _ in range(50)] == [
            problem.action_index(untouched.act(1)) for _ in range(50)
        ]


@every_agent
def test_it_follows_the_protocol(name):
    tasks = ["AdDesign-v0", "PewterRegions-v0", "pewter(availability=0.5)", MASKED[0]]
    assert bandit_arena.check_agent(name, tasks) is None


@pytest.mark.parametrize("name", sorted(set(agents.BUILT_IN) - {"nearest", "random"}))
def test_under_masks_it_learns_the_second_best_too(name):
    rates = [[[0.05, 0.05], [0.5, 0.95]]]
    task = f"AdDesign-v0(click_rates={rates}, availability=0.7, horizon=600)"
    agent = bandit_arena.train(task, name).agent
    assert agent.best_action(0, [1, 1, 1, 1]).tolist() == [1, 1]
    assert agent.best_action(0, [1, 1, 1, 0]).tolist() == [1, 0]
    assert np.mean([agent.act(0, [1, 1, 1, 0])[0] for _ in range(100)]) > 0.6


@every_agent
def test_a_bad_mask_is_refused(name):
    agent = make_agent(name, "pewter(availability=0.5)")
    for mask, cause in [
        (None, "pass act the mask"),
        ([1, 0], "3 booleans"),
        ([0] * 3, "no action"),
    ]:
        with pytest.raises(ValueError, match=cause):
            agent.act(0, mask)
    with pytest.raises(ValueError, match="no masks"):
        make_agent(name, "pewter").act(0, [1, 1, 0])


@pytest.mark.parametrize("name", sorted(set(catalog.COMPILED_NAMES) - {"nearest"}))
def test_ties_do_not_go_to_the_first_arm(name):
    problem = gym.make("BernoulliBandit-v0", arms=4).unwrapped.problem
    first_choices = [make_agent(name, problem, seed).act(0) for seed in range(400)]
    assert np.bincount(first_choices, minlength=4) == pytest.approx([100] * 4, abs=35)


@pytest.mark.parametrize("name", sorted(set(agents.BUILT_IN) - {"nearest"}))
def test_it_plays_opposite_winners_in_two_regions_if_it_learns_at_all(name):
    task = "PewterRegions-v0(probabilities=[[0.8, 0.2], [0.2, 0.8]], horizon=600)"
    agent = bandit_arena.train(task, name).agent
    hits, rng = np.zeros(2), np.random.default_rng(0)
    for region in [0, 1] * 300:
        action = agent.act(region)
        agent.update(region, action, rng.random() < (0.8 if action == region else 0.2))
        hits[region] += (action == region) / 300
    assert (hits > 0.65).tolist() == [name != "random"] * 2
    assert [agent.best_action(region) for region in (0, 1)] == [0, 1]
    assert agent.estimates().diagonal() == pytest.approx([0.8, 0.8], abs=0.12)


@every_agent
@pytest.mark.parametrize(
    "feedback", [(4, 0, 1), (0, -1, 1), (0, 0, 2), (0, 0, np.nan), (0.5, 0, 1)]
)
def test_impossible_feedback_is_refused(name, feedback):
    with pytest.raises(ValueError, match=r"not in|outside"):
        make_agent(name, "pewter").update(*feedback)


@pytest.mark.parametrize(
    ("name", "task", "reason"),
    [
        ("thompson", "linear", "bounded rewards"),
        ("thompson", "ClassificationBandit-v1", "not Discrete"),
        ("ucb1", "linear", "bounded"),
        ("nearest", "ads", "distances"),
        *((name, TASKS[-1], "9,765,625") for name in ("greedy", "thompson", "linucb", "dqn")),
    ],
)
def test_an_agent_that_does_not_apply_says_why(name, task, reason):
    with pytest.raises(NotApplicable, match=reason):
        make_agent(name, task)


def test_classes_are_public_under_their_names():
    assert agents.ContextualThompsonAgent is agents.agent_class("contextual-thompson")
    assert all(getattr(agents, name).__doc__ for name in catalog.NAME_OF_CLASS)


@pytest.mark.parametrize("spec", ["linucb(alpha=1e101)", "structured(exploration=1e308)"])
def test_an_option_that_would_overflow_is_refused(spec):
    with pytest.raises(ValueError, match=r"must be in \[0, 1e\+100\]"):
        make_agent(spec, "ads")
