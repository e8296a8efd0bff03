"""With many contexts each keeps its own weights, and the posterior is still the joint one."""

import json

import numpy as np
import pytest
from gymnasium.spaces import Discrete, MultiDiscrete
from hypothesis import given
from hypothesis import strategies as st

from bandit_arena import Problem, evaluate, load_agent, make_agent, make_env
from bandit_arena.agents.beliefs import features

CONTEXTS = 10
PLACES = np.random.default_rng(0).normal([40, -3], 0.3, (CONTEXTS + 3, 2))


def problem_with(sizes, contexts=CONTEXTS, has_map=False, **facts):
    actions = MultiDiscrete(sizes) if len(sizes) > 1 else Discrete(sizes[0])
    places = PLACES[:contexts] if has_map else None
    return Problem(Discrete(contexts), actions, 1000, context_coordinates=places, **facts)


def taught(name, problem, seed=0, rows=150):
    agent, rng = make_agent(name, problem), np.random.default_rng(seed)
    feedback = rng.integers([problem.context_count, problem.action_count, 2], size=(rows, 3))
    for context, action, reward in feedback.tolist():
        agent.update(context, problem.action_at(action), reward)
    return agent, feedback


def beliefs(agent):
    return np.array([agent.estimates(), agent.uncertainties()])


@given(st.sampled_from([(3,), (2, 3)]), st.booleans(), st.integers(0, 99))
def test_ridge_regression_equals_the_normal_equations(sizes, has_map, seed):
    problem = problem_with(sizes, has_map=has_map)
    agent, feedback = taught("linucb(ridge=2, alpha=0.7)", problem, seed, rows=60)
    seen = np.column_stack([np.ones(CONTEXTS), np.eye(CONTEXTS) / (1 + has_map)])
    if has_map:
        seen = np.column_stack([seen, 2 * (PLACES[:CONTEXTS] - PLACES[:CONTEXTS].mean(axis=0))])
    levels = np.unravel_index(np.arange(problem.action_count), sizes)
    shown = np.hstack([np.eye(size)[own] for size, own in zip(sizes, levels, strict=True)])
    cells = np.einsum("cf,al->calf", seen, shown).reshape(CONTEXTS, len(shown), -1)
    rows = cells[feedback[:, 0], feedback[:, 1]]
    inverse = np.linalg.inv(2 * np.eye(rows.shape[1]) + rows.T @ rows)
    means = cells @ inverse @ rows.T @ feedback[:, 2]
    widths = np.sqrt(np.einsum("cai,ij,caj->ca", cells, inverse, cells))
    assert beliefs(agent) == pytest.approx(np.array([means, widths / 2]))
    agent.act(4)
    assert agent.policy.scores == pytest.approx((means + 0.7 * widths)[4])


@pytest.mark.parametrize("sizes", [(3,), (2, 3)])
@pytest.mark.parametrize(
    ("name", "facts"),
    [
        ("lin-thompson", {"reward_range": (-np.inf, np.inf)}),
        ("logistic-thompson", {"has_map": True}),
        ("structured", {"reward_range": (-np.inf, np.inf)}),
    ],
)
def test_draws_and_saved_files_are_those_of_one_matrix(name, facts, sizes, monkeypatch, tmp_path):
    problem = problem_with(sizes, **facts)
    apart = taught(name, problem)[0]
    with monkeypatch.context() as patch:
        patch.setattr(features, "MOST_JOINT_CONTEXTS", CONTEXTS)
        joint = taught(name, problem)[0]
        joint.save(tmp_path / "old.npz")
    migrated = load_agent(as_version_4(tmp_path / "old.npz"))
    choices = [
        [problem.action_index(a.act(c)) for c in range(CONTEXTS)] for a in (joint, apart, migrated)
    ]
    assert choices[0] == choices[1] == choices[2]
    for agent in (apart, migrated):
        assert beliefs(agent) == pytest.approx(beliefs(joint))
        assert (agent.tries(3) == joint.tries(3)).all()


def as_version_4(path):
    arrays = dict(np.load(path))
    header = json.loads(arrays["header"].tobytes()) | {"version": 4}
    header["options"].pop("joint", None)
    np.savez(path, **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})
    return path


@pytest.mark.parametrize("sizes", [(3,), (2, 3)])
def test_structured_has_the_joint_posterior(sizes, tmp_path):
    problem = problem_with(sizes)
    apart, joint = (taught(f"structured(joint={j})", problem)[0] for j in (False, True))
    assert beliefs(apart) == pytest.approx(beliefs(joint)) and "moving" in apart.trust()
    assert apart.trust() == pytest.approx(joint.trust())
    draws = [a.plausible_means(2, 40_000, np.random.default_rng(0)).T for a in (apart, joint)]
    assert np.cov(draws[0]) == pytest.approx(np.cov(draws[1]), abs=4e-4)
    joint.save(tmp_path / "old.npz")
    assert (beliefs(load_agent(as_version_4(tmp_path / "old.npz"))) == beliefs(joint)).all()


@pytest.mark.parametrize(("task", "model"), [("ads-drift", "drifting"), ("ads-weekly", "moving")])
def test_contexts_that_age_alone_stay_near_the_joint_posterior(task, model):
    env = make_env(task, segments=CONTEXTS, world_seed=1, horizon=3000)
    pair = [make_agent(f"structured(joint={joint})", env) for joint in (False, True)]
    (context, _), rng = env.reset(seed=0), np.random.default_rng(0)
    for design in rng.integers([3, 2, 3], size=(3000, 3)):
        upcoming, reward, *_ = env.step(design)
        for agent in pair:  # As if it had chosen this, so that time passes.
            slot = agent.policy.belief.cells.slot(context, env.problem.action_index(design))
            agent.policy.decisions[0] += 1
            agent.policy.unanswered[slot] += 1
            agent.update(context, design, reward)
        context = upcoming
    row = list(pair[0].trust()).index(model)
    apart, joint = (np.array(a.policy.belief.log_odds(0))[:, row] for a in pair)
    assert apart[0] == pytest.approx(joint[0], abs=joint[1].mean() / 3)
    assert apart[1] == pytest.approx(joint[1], rel=0.1)


def test_among_400_segments_a_taste_for_a_level_still_carries_over_to_other_designs():
    agent = make_agent("structured", problem_with((2, 3), contexts=400))
    for _ in range(30):
        for context, level, other in np.ndindex(6, 2, 2):
            agent.update(context, [level, other], float(level == context % 2))
    untried = agent.estimates(range(6)).reshape(6, 2, 3)[:, :, 2]
    assert ((untried[:, 1] - untried[:, 0]) * np.tile([-1, 1], 3) > 0.5).all()


@pytest.mark.parametrize("name", ["linucb", "structured(steady=True)"])
@pytest.mark.parametrize("contexts", [3, CONTEXTS])
@pytest.mark.parametrize("sizes", [(3,), (2, 3)])
def test_an_agent_grows_into_many_contexts(name, contexts, sizes):
    small = problem_with(sizes, contexts, has_map=name == "linucb")
    large = problem_with((*sizes[:-1], 4), CONTEXTS + 3, has_map=name == "linucb")
    agent = taught(name, small)[0]
    kept = [large.action_names[:].index(action) for action in small.action_names]
    grown = beliefs(agent.extended(large))[:, :contexts][..., kept]
    assert grown[0] == pytest.approx(beliefs(agent)[0], abs=1e-6)
    assert grown[1] == pytest.approx(beliefs(agent)[1], rel=1e-6 if name == "linucb" else 0.15)


def test_regret_among_many_segments():
    board = evaluate("ads(segments=100)", ["structured", "linucb"], runs=10).leaderboard
    assert board.agent[0] == "structured" and board.regret[0] < 0.6 * board.regret[1]
