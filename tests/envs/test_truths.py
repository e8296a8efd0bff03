"""True means against reference values and independent computations."""

import dataclasses
import itertools
import math

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from bandit_arena import make_env
from bandit_arena.envs import Luck
from bandit_arena.envs.highest_score import chance_of_highest

TUTORIAL = {
    "button": {"red": 0.8, "green": 0.1, "blue": 0.0},
    "size": {"small": 0.1, "large": 0.9},
    "style": {"bold": 0.8, "underline": 0.1, "normal": 0.9},
}


def means_of(env):
    problem = env.unwrapped.problem
    actions = [problem.action_at(index) for index in range(problem.action_count)]
    truth = env.unwrapped.expected_reward
    return np.array([[truth(c, a) for a in actions] for c in range(problem.context_count)])


def test_the_tutorial_visitor():
    env = make_env("ads-tutorial")
    rates = dict(zip(env.problem.action_names, means_of(env)[0], strict=True))
    assert rates["red / large / bold"] == pytest.approx(0.576)
    assert rates["red / small / bold"] == pytest.approx(0.064)
    assert rates["red / large / normal"] == max(rates.values()) == pytest.approx(0.648)
    assert np.mean(list(rates.values())) == pytest.approx(0.09)


def test_context_matters_in_the_default_ad_world():
    means = means_of(gym.make("AdDesign-v0"))
    assert means[0] == pytest.approx(means_of(make_env("ads-tutorial"))[0])
    assert means.mean(axis=0).max() <= 0.75 * means.max(axis=1).mean()


def test_every_way_to_give_an_ad_truth_agrees():
    expected = means_of(make_env("ads-tutorial"))
    shuffled = {name: dict(reversed(levels.items())) for name, levels in reversed(TUTORIAL.items())}
    for options in (
        {"preferences": {"visitor": shuffled}},
        {"preferences": [[list(levels.values()) for levels in TUTORIAL.values()]]},
        {"click_rates": expected.reshape(1, 3, 2, 3)},
    ):
        env = gym.make("AdDesign-v0", base_rate=0.5, **options)
        assert means_of(env) == pytest.approx(expected / 2)


def test_drawn_acceptances_respect_the_floor_and_are_mostly_shared():
    means = means_of(gym.make("AdDesign-v0", factors=[400], segments=20, floor=0.2))
    assert 0.2 <= means.min() < 0.21
    assert np.mean(means[::2] == means[1::2]) == pytest.approx(0.7**2, abs=0.03)


def test_interaction_multiplies_by_one_draw_per_pair_of_levels():
    plain, mixed = (
        means_of(gym.make("AdDesign-v0", world_seed=3, interaction=i)) for i in (0, 0.4)
    )
    logs = np.log(mixed / plain).reshape(4, 3, 2, 3)
    assert (logs < 0).all() and (logs >= 3 * math.log(0.6)).all()
    assert np.abs(np.diff(np.diff(logs, axis=1), axis=2)).min() > 1e-4
    assert np.diff(np.diff(np.diff(logs, axis=1), axis=2), axis=3) == pytest.approx(0, abs=1e-12)


def test_a_space_too_large_to_tabulate_still_has_a_truth():
    acceptance = np.random.default_rng(0).random((1, 10, 5))
    env = gym.make("AdDesign-v0", preferences=acceptance).unwrapped
    assert env.best_action(0).tolist() == acceptance[0].argmax(axis=1).tolist()
    assert env.expected_reward(0, [4] * 10) == pytest.approx(acceptance[0, :, 4].prod())
    assert env.problem.action_names[-1] == " / ".join(["level 4"] * 10)


def test_levels_named_by_numbers_keep_their_names():
    problem = gym.make("AdDesign-v0", factors={"price": [1, 2, 3]}).unwrapped.problem
    assert list(problem.action_names) == ["1", "2", "3"]


def test_the_default_map():
    env = gym.make("PewterRegions-v0")
    expected = [
        [0.548956, 0.205175, 0.245869],
        [0.401811, 0.363090, 0.235099],
        [0.321210, 0.434077, 0.244714],
        [0.380965, 0.336227, 0.282808],
    ]
    assert means_of(env) == pytest.approx(np.array(expected), abs=1e-6)
    distances = env.unwrapped.problem.context_distances
    assert distances[0, 1] == pytest.approx(50.633, abs=1e-3)
    assert 1 - distances[1] / distances.max() == pytest.approx(
        [0.3386, 1, 0.5892, 0.3838], abs=1e-4
    )


def test_the_fixed_search_tasks():
    assert means_of(make_env("pewter-one-region"))[0] == pytest.approx(
        [0.657992, 0.196529, 0.145479]
    )
    assert means_of(make_env("pewter-ten-targets")).max() == pytest.approx(0.181344, abs=1e-6)
    strong_pikachu = gym.make("PewterRegions-v0", strengths=[0.169111, 0.08834, 0.68536])
    assert means_of(strong_pikachu).max(axis=1).mean() == pytest.approx(0.502, abs=5e-4)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=30), st.floats(0.01, 3))
def test_quadrature_matches_adaptive_integration(locations, noise):
    lags = (locations[0] - np.array(locations[1:])) / noise
    exact, _ = integrate.quad(lambda z: stats.norm.pdf(z) * stats.norm.cdf(z + lags).prod(), -9, 9)
    assert chance_of_highest(np.array([locations]), noise)[0, 0] == pytest.approx(exact, abs=1e-7)


def test_exactly_one_target_is_present_or_none_if_the_row_allows():
    envs = gym.make_vec("PewterRegions-v0", 3, probabilities=[[0.5, 0.2, 0.1]])
    envs.reset(seed=[7, 7, 7])
    found = np.array([envs.step(np.arange(3))[1] for _ in range(3000)])
    assert found.sum(axis=1).max() == 1
    assert found.mean(axis=0) == pytest.approx([0.5, 0.2, 0.1], abs=0.03)
    assert envs.problems[0].action_distances is None


def test_places_may_coincide_and_noise_may_be_zero():
    spot = (10, 20)
    env = gym.make(
        "PewterRegions-v0", regions=[spot] * 2, targets=[spot] * 3, strengths=[1, 1, 0], noise=0
    )
    assert means_of(env).tolist() == [[0.5, 0.5, 0]] * 2


def test_drawn_places_fill_the_disc_and_given_parts_leave_the_rest():
    options = {"regions": 1000, "city": "saffron", "world_seed": 1}
    problem = gym.make("PewterRegions-v0", **options).unwrapped.problem
    radii = np.linalg.norm(problem.context_coordinates - (32.7817, -97.3474), axis=1) / 0.5015
    assert stats.kstest(radii**2, "uniform").pvalue > 0.01
    other = gym.make("PewterRegions-v0", strengths=[1, 0, 0], **options).unwrapped.problem
    assert np.array_equal(other.action_distances, problem.action_distances)


def test_weights_set_how_often_each_context_arrives():
    env = gym.make("PewterRegions-v0", region_weights=[6, 3, 0, 1])
    env.reset(seed=0)
    arrivals = np.bincount([env.step(0)[0] for _ in range(3000)]) / 3000
    assert arrivals == pytest.approx([0.6, 0.3, 0, 0.1], abs=0.025)


@pytest.mark.parametrize("env_id", ["AdDesign-v0", "PewterRegions-v0", "BernoulliBandit-v0"])
def test_drift_starts_from_the_plain_world_and_then_moves(env_id):
    def truths(drift):
        env = gym.make(env_id, drift=drift, drift_period=4, horizon=8)
        env.reset(seed=0)
        return [(means_of(env), env.step(env.action_space.sample()))[0] for _ in range(5)]

    abrupt, gradual = truths("abrupt"), truths("gradual")
    assert abrupt[0] == pytest.approx(means_of(gym.make(env_id)))
    assert np.array_equal(abrupt[0], abrupt[3]) and not np.allclose(abrupt[3], abrupt[4])
    assert gradual[4] == pytest.approx(abrupt[4])
    if env_id != "AdDesign-v0":  # There it is each acceptance that moves in a straight line.
        assert gradual[1] == pytest.approx(0.75 * abrupt[0] + 0.25 * abrupt[4])


def test_linear_contexts_and_weights_lie_on_the_unit_sphere():
    env = gym.make("LinearBandit-v0", features=3, noise=2).unwrapped
    env.reset(seed=0)
    points, rewards = map(np.array, zip(*(env.step(0)[:2] for _ in range(3000)), strict=True))
    weights = np.array([env.expected_reward(axis, 0) for axis in np.eye(3)])
    assert np.linalg.norm([weights, *points], axis=1) == pytest.approx(1, abs=1e-6)
    assert stats.kstest(points[:, 0], stats.uniform(-1, 2).cdf).pvalue > 0.01  # Archimedes.
    assert stats.kstest(rewards[1:] - points[:-1] @ weights, stats.norm(0, 2).cdf).pvalue > 0.01


def test_a_labelled_table_in_any_form_is_the_same_bandit(write):
    frame = pd.DataFrame({"size": [1.5, 2, 2, 3], "colour": list("rggr"), "kind": list("abab")})
    path = write("table.csv", "My table;;\n\nSize;Colour;Kind\n1,5;r;a\n2;g;b\n2;G ;a\n3;r;b\n")
    bare = write("bare.csv", frame.to_csv(index=False, header=False))
    arrays = (np.array([[1.5, 0, 1], [2, 1, 0], [2, 1, 0], [3, 0, 1]]), frame.kind.tolist())
    for data, label in [(frame, "kind"), (path, "kind"), (bare, -1), arrays]:
        env = make_env("ClassificationBandit-v0", data=data, label=label)
        assert env.problem.action_names == ("a", "b")
        rows = ([1.5, 0, 1], [2, 1, 0], [3, 0, 1])
        assert [env.expected_reward(row, 0) for row in rows] == [1, 0.5, 0]


@pytest.mark.parametrize("footer", ["Total,3,7", "Exported on Monday"])
def test_a_footer_is_not_taken_for_a_class(write, footer):
    with pytest.raises(ValueError, match=r"row 4.*footer"):
        make_env(
            "ClassificationBandit-v0",
            data=write("t.csv", f"k,x,y\na,1,3\nb,2,4\n{footer}"),
            label="k",
        )


def test_mushrooms(real_data):
    payoffs = {"e": {"skip": 0, "eat": 5}, "p": {"skip": 0, "eat": [5, -35]}}
    path = real_data / "mushroom" / "agaricus-lepiota.data"
    env = gym.make("ClassificationBandit-v0", data=path, label=0, payoffs=payoffs).unwrapped
    truth = env.world.block(Luck(0, np.arange(20_000))).truth
    assert env.observation_space.shape == (117,)
    assert truth.best.mean() == pytest.approx(5 * 4208 / 8124, abs=0.06)
    assert set(truth.anchors) == {0, 5, -35}


def test_luck_is_uniform_and_its_lanes_and_keys_are_independent():
    steps = np.arange(100_000)
    draws = [
        *Luck(0, steps).uniform(0, width=3).T,
        Luck(1, steps).uniform(0),
        Luck(0, steps + 1).uniform(0),
    ]
    for first, second in itertools.combinations(draws, 2):
        counts = np.histogram2d(first, second, 10, [(0, 1)] * 2)[0]
        assert stats.chisquare(counts.ravel()).pvalue > 0.001


def test_a_problem_is_frozen_and_holds_no_truth():
    problems = [
        gym.make("PewterRegions-v0", strengths=s).unwrapped.problem for s in ([1, 0, 0], [0, 0, 1])
    ]
    assert repr(problems[0]) == repr(problems[1])
    with pytest.raises(dataclasses.FrozenInstanceError):
        problems[0].horizon = 1
    with pytest.raises(ValueError, match="read-only"):
        problems[0].action_distances[0, 0] = 0


@given(st.lists(st.integers(1, 6), min_size=1, max_size=6), st.integers(0, 10**6))
def test_flat_indices_and_designs_convert_both_ways(counts, number):
    problem = gym.make("AdDesign-v0", factors=counts).unwrapped.problem
    design = problem.action_at(index := number % math.prod(counts))
    assert np.ravel_multi_index(design, counts) == index
    for form in (design, design, design.tolist(), design.astype(np.uint8)):
        assert problem.action_index(form) == index


@pytest.mark.parametrize(
    ("env_id", "options", "cause"),
    [
        ("AdDesign-v0", {"segmnts": 2}, "Did you mean 'segments'"),
        ("AdDesign-v0", {"horizon": 0}, "horizon must be a whole number"),
        ("AdDesign-v0", {"horizon": 10**12}, "1,000,000,000,000, and the limit"),
        ("AdDesign-v0", {"base_rate": 1.5}, r"base_rate must be in \[0, 1\]"),
        ("AdDesign-v0", {"click_rates": [[0.1, np.nan]]}, r"click_rates\[0, 1\] must be a finite"),
        ("AdDesign-v0", {"click_rates": [[0.1, 0.2]], "segments": 2}, r"shape \(2, 2\)"),
        ("AdDesign-v0", {"preferences": [[[0.5, 2]]]}, "level 1'] must be in"),
        ("AdDesign-v0", {"segment_weights": [1, 1]}, "needs 4 entries"),
        ("AdDesign-v0", {"factors": {"size": ["s", "s"]}}, "'s' more than once"),
        ("AdDesign-v0", {"factors": [5] * 10, "interaction": 0.5}, "9,765,625"),
        ("AdDesign-v0", {"drift": "sudden"}, "unknown drift"),
        (
            "PewterRegions-v0",
            {"regions": [(32, -117), (-117, 32)]},
            "row 1.*latitude -117.*swapped",
        ),
        ("PewterRegions-v0", {"targets": {"A": (0, 200)}}, r"\(A\): longitude"),
        ("PewterRegions-v0", {"probabilities": [[0.7, 0.7]]}, "sum to 1.4"),
        ("PewterRegions-v0", {"probabilities": [[0.1, 0.2], [0.1]]}, "wrong shape"),
        ("PewterRegions-v0", {"noise": -1}, "noise must be in"),
        ("PewterRegions-v0", {"city": "Pewtre"}, "Did you mean 'Pewter'"),
        ("PewterRegions-v0", {"regions": 10**6}, "1,000,000, and the limit"),
        ("AdDesign-v0", {"traits": 2}, "traits for 4 segments"),
        ("AdDesign-v0", {"traits": 6, "segment_weights": [1, 1, 1, 2]}, "drop segment_weights"),
        ("PewterRegions-v0", {"observation": "coordinate"}, "Did you mean 'coordinates'"),
        ("PewterRegions-v0", {"observation": "coordinates", "probabilities": [[1]]}, "needs the"),
        ("PewterRegions-v0", {"observation": "coordinates", "regions": [(1, 2)] * 2}, "its own"),
        ("ClassificationBandit-v1", {"data": [[1], [2]], "label": [0, 1], "horizon": 3}, "replace"),
        ("WheelBandit-v0", {"radius": 1.5}, "radius must be in"),
        ("BernoulliBandit-v0", {"means": [0.5, -0.1]}, r"means\[1\]"),
        ("BernoulliBandit-v0", {"means": [0.5], "arms": 2}, "needs 2 entries"),
        ("LinearBandit-v0", {"features": 2.5}, "features must be a whole number"),
        ("ClassificationBandit-v0", {"data": [[1], [2]], "label": [0]}, "1 labels for 2 rows"),
    ],
)
def test_bad_options_are_named(env_id, options, cause):
    with pytest.raises(ValueError, match=cause):
        gym.make(env_id, **options)


@pytest.mark.parametrize("options", [{}, {"interaction": 0.5}, {"drift": "gradual"}])
@pytest.mark.parametrize("base_rate", [0.5, 1])
def test_weekends_lift_every_design_alike(options, base_rate):
    options = options | {"world_seed": 3, "floor": 0.95, "base_rate": base_rate, "horizon": 42}
    weekly, steady = (
        gym.make("AdDesign-v0", weekend_lift=x, **options).unwrapped for x in (0.5, 0)
    )
    ratios = []
    for env in (weekly, steady):
        env.reset(seed=0)
    for _ in range(42):
        ratios.append(weekly.expected_reward(1, [2, 0, 1]) / steady.expected_reward(1, [2, 0, 1]))
        assert weekly.expected_reward(0, weekly.best_action(0)) <= 1
        for env in (weekly, steady):
            env.step([0, 0, 0])
    assert np.divide(ratios, ratios[0]) == pytest.approx(np.repeat(([1] * 5 + [1.5] * 2) * 2, 3))
    assert base_rate == 1 or ratios[0] == pytest.approx(1)
