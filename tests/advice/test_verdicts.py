"""Winners, stopping, losses, lifts and shares."""

import numpy as np
import pandas as pd
import pytest
from gymnasium.spaces import Discrete
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bandit_arena import AdsFromData, Problem, evaluate, make_agent, recommend, train
from bandit_arena.advice.shares import with_floors
from bandit_arena.advice.verdicts import Gaps, Samples


def sums(impressions, clicks, **columns):
    ads = list("ABCDEFGH")[: len(clicks)]
    return pd.DataFrame({"ad": ads, "impressions": impressions, "clicks": clicks, **columns})


def advise(impressions, clicks, /, **options):
    return recommend(sums(impressions, clicks), factors="ad", **options)


def taught(agent, impressions, clicks):
    data = sums(impressions, clicks)
    return train(AdsFromData(data, "ad"), agent, history=data).agent


def ever_named(rates, daily, segments, tests):
    """The share of tests in which one of 30 looks names a winner, by the rule alone."""
    clicks = np.random.default_rng(0).binomial(daily, rates, (tests, segments, 30, 2)).cumsum(2)
    tries, named = np.arange(1, 31)[:, None] * np.array(daily), np.zeros(tests, dtype=bool)
    for test, segment in np.ndindex(tests, segments):
        means = clicks[test, segment] / tries
        look = (abs(np.diff(means)[:, 0]) * np.sqrt(tries[:, 0])).argmax()
        for seen in {look, 29}:  # The likeliest look stands for all, to save time.
            samples = Samples(tries[seen], m := means[seen], m * (1 - m), np.full(2, np.inf))
            gaps = Gaps.of(samples, m.argmax(), np.arange(2) != m.argmax(), 1.0)
            named[test] |= gaps.are_proven(segments).all()
    return named.mean()


@pytest.mark.parametrize(
    ("daily", "segments"), [((1000, 1000), 1), ((1000, 1000), 3), ((10, 5000), 1)]
)
def test_equal_designs_rarely_get_a_winner_in_30_looks(daily, segments):
    assert ever_named([0.02, 0.02], daily, segments, tests=600) < 0.04


def test_a_real_gap_is_found():
    assert ever_named([0.02, 0.026], (1000, 1000), 1, tests=200) > 0.9


@pytest.mark.parametrize("segments", [1, 4])
def test_the_bar_is_a_two_proportion_test_at_a_share_of_five_percent(segments):
    def winner(clicks):
        report = pd.concat([sums(50_000, [5000, clicks], who=who) for who in range(segments)])
        return recommend(report, factors="ad", segment="who").winners["0"]

    def p_value(clicks):
        table = [[5000, 45_000], [clicks, 50_000 - clicks]]
        return stats.chi2_contingency(table, correction=False).pvalue

    least = next(c for c in range(5200, 6000) if p_value(c) < 0.05 / 30 / segments)
    assert (winner(least - 1), winner(least)) == (None, "B")


@pytest.mark.parametrize("agent", ["thompson", "structured", "ucb1", "logistic-thompson", "linucb"])
def test_an_agent_is_held_to_the_same_bar(agent):
    assert recommend(taught(agent, 5000, [500, 575])).winners == {"everyone": None}  # z is 2.4.
    assert recommend(taught(agent, [5000, 5000, 0], [500, 800, 0])).winners == {"everyone": "B"}
    for impressions, clicks in [([3000, 7], [1500, 0]), ([3000, 3], [60, 2])]:
        assert recommend(taught(agent, impressions, clicks)).winners == {"everyone": None}


def test_a_winner_has_to_beat_every_rival():
    assert advise(100_000, [2000, 3000, 3050]).winners == {"everyone": None}


@pytest.mark.parametrize(
    ("impressions", "clicks", "options", "stops"),
    [
        (10**6, [20_000, 20_100], {}, True),
        (10**6, [20_000, 20_100, 9000], {}, True),
        (10**6, [20_000, 20_100], {"tolerance": 0.01}, False),
        (10**4, [200, 200], {}, False),
        ([10**6, 10**6, 300], [20_000, 20_100, 5], {}, False),
        (3, [3, 3], {}, False),
        (10**4, [0, 0], {}, False),
    ],
)
def test_it_says_stop_only_when_more_data_would_not_pay(impressions, clicks, options, stops):
    advice = advise(impressions, clicks, **options)
    assert ("practically equal: stop" in str(advice)) == stops
    assert advice.winners == {"everyone": None}


def test_loss_and_lift_match_independent_beta_posteriors():
    a, b = np.random.default_rng(0).beta([20_000, 20_300], [180_000, 179_700], (400_000, 2)).T
    advice = advise(200_000, [20_000, 20_300], control="a")
    leader = advice.table.iloc[0]
    assert leader.expected_loss == pytest.approx(np.maximum(a - b, 0).mean(), rel=0.12)
    lifts = [leader.lift_low, leader.lift, leader.lift_high]
    assert lifts == pytest.approx(np.quantile(b / a - 1, [0.025, 0.5, 0.975]), abs=0.001)
    assert "Its lift over A is +1.5%" in str(advice)


def test_a_paused_design_keeps_its_evidence_and_gets_nothing():
    before, after = (advise(10_000, [500, 300, 900], paused=p) for p in ([], ["C"]))
    assert (before.winners["everyone"], after.winners["everyone"]) == ("C", "A")
    row = after.table.iloc[-1]
    assert (row.action, row.share, row.tries, row.paused) == ("C", 0, 10_000, True)
    assert row.estimate == pytest.approx(0.09, rel=0.01)


def test_pausing_a_level_pauses_its_designs():
    data = sums(1000, [10, 20, 30, 40], colour=["red", "red", "blue", "blue"], size=list("slsl"))
    table = recommend(data, factors=["colour", "size"], paused=["Blue", "red/s"]).table
    assert table.action[~table.paused].tolist() == ["red / l"] and table.share[0] == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"paused": ["Z"]}, "paused: unknown design 'Z'"),
        ({"paused": list("ABC")}, "every design is paused"),
        ({"control": "C"}, "control 'C' was never shown"),
        ({"min_share": 0.4}, "3 designs can each have at most 0.333"),
        ({"min_share": 5}, r"min_share must be in \[0, 1\]"),
        ({"batch": 5}, "batch is for agents"),
        ({"clicks": "clicks", "reward": "clicks"}, "not both"),
        ({"time": "day"}, "unknown column 'day'"),
        ({"adjust": "ad"}, "two purposes"),
        ({"min_shar": 0.1}, "Did you mean 'min_share'"),
    ],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        advise([100, 100, 0], [5, 6, 0], **options)


@given(st.lists(st.integers(0, 1000), min_size=1, max_size=8).filter(any), st.floats(0, 1))
def test_floors_hold_and_the_rest_keep_their_proportions(weights, part):
    shares, floor = np.divide(weights, sum(weights)), part / len(weights)
    floored = with_floors(shares, np.full(len(shares), floor))
    assert floored.sum() == pytest.approx(1) and floored.min() >= floor - 1e-12
    scales = floored[floored > floor + 1e-9] / shares[floored > floor + 1e-9]
    assert scales == pytest.approx(scales[:1].repeat(len(scales)))


def test_min_share_is_a_floor_for_data_and_for_agents():
    options = {"min_share": 0.1, "paused": "A"}
    agent = taught("thompson", 5000, [900, 100, 500])
    for advice in (advise(5000, [900, 100, 500], **options), recommend(agent, **options)):
        assert advice.table.share.tolist() == pytest.approx([0.9, 0.1, 0])


def test_an_open_test_never_gives_everything_to_one_design():
    assert advise(10_000, [200, 262]).table.share.tolist() == pytest.approx([0.95, 0.05])
    advice = recommend(taught("structured", 20_000, [400, 430, 420]))
    assert "cannot yet tell" in str(advice)
    assert advice.table.share.tolist() == advice.table.probability_best.tolist()


@pytest.fixture
def shop():
    """A gets more clicks, and B more money."""
    rng, ads = np.random.default_rng(0), np.arange(60_000) % 2
    clicked = rng.random(len(ads)) < np.array([0.06, 0.04])[ads]
    revenue = clicked * rng.lognormal(np.array([2, 2.8])[ads], 0.7)
    return pd.DataFrame({"ad": np.array(["A", "B"])[ads], "clicked": clicked, "revenue": revenue})


def test_revenue_has_the_intervals_of_its_own_spread(shop):
    assert recommend(shop, factors="ad").winners == {"everyone": "A"}
    advice = recommend(shop, factors="ad", reward="revenue")
    table, plain = advice.table.set_index("action"), shop.groupby("ad").revenue
    assert advice.winners == {"everyone": "B"}
    assert table.estimate.to_dict() == pytest.approx(plain.mean().to_dict(), rel=0.01)
    assert (table.high - table.low).to_dict() == pytest.approx(
        (3.92 * plain.sem()).to_dict(), rel=0.04
    )
    in_cents = recommend(shop.assign(revenue=shop.revenue * 100), factors="ad", reward="revenue")
    assert in_cents.table.estimate.tolist() == pytest.approx(100 * advice.table.estimate)


def test_a_mean_near_zero_may_be_on_either_side_of_it():
    data = pd.DataFrame({"ad": list("AABB") * 1000, "profit": [-1, 1.01, -1, 1.02] * 1000})
    table = recommend(data, factors="ad", reward="profit").table
    assert (table.low < -0.02).all() and (table.high > 0.03).all()


def test_one_huge_order_makes_no_winner(shop):
    shop["revenue"] = np.where(shop.index == 0, 1e6, shop.clicked * 10.0)
    assert recommend(shop, factors="ad", reward="revenue").winners == {"everyone": None}


def test_sums_of_revenue_need_several_rows_for_a_winner(shop):
    shop = shop.assign(impressions=1, day=shop.index // 3000).drop(columns="clicked")
    by_day = shop.groupby(["day", "ad"], as_index=False).sum()
    assert recommend(by_day, factors="ad", reward="revenue").winners == {"everyone": "B"}
    lifetime = by_day.drop(columns="day").groupby("ad", as_index=False).sum()
    advice = recommend(lifetime, factors="ad", reward="revenue")
    assert advice.table.action[0] == "B" and advice.winners == {"everyone": None}
    assert "does not show how much the amounts vary" in str(advice)


@pytest.mark.parametrize(("options", "best"), [({}, "B"), ({"reward": "revenue"}, "A")])
def test_lower_may_be_better_in_advice_worlds_and_histories(shop, options, best):
    env = AdsFromData(shop, "ad", minimize=True, **options)
    lowest = shop.groupby("ad")[options.get("reward", "clicked")].mean().min()
    agent = train(env, "gaussian-thompson", history=shop).agent
    for advice in (recommend(env), recommend(agent)):
        assert advice.winners == {"everyone": best}
        assert advice.table.estimate[0] == pytest.approx(lowest, rel=0.02)
    assert env.problem.action_names[env.best_action(0)[0]] == best
    results = evaluate(env, "gaussian-thompson", runs=4)
    assert results.leaderboard.score[0] > 0.3 and "Lower is better" in results.table()


def test_the_best_of_60_is_covered_when_it_stands_out():
    rng, covered = np.random.default_rng(0), []
    designs = pd.DataFrame(np.indices((5, 4, 3)).reshape(3, -1).T, columns=list("abc"))
    for _ in range(20):
        clicks = rng.binomial(5000, [0.045] + [0.03] * 59)
        env = AdsFromData(designs.assign(impressions=5000, clicks=clicks), list("abc"))
        draws = env.evidence.posterior.draw_context(0, 1000, rng)[:, 0]
        covered.append(0.025 < (draws < 0.045).mean() < 0.975)
    assert np.mean(covered) >= 0.85


def test_structured_does_not_take_a_good_day_for_a_good_design():
    """A gets 90% of the weekends, which are 50% higher, and 10% of the weekdays."""
    gaps = {}
    for steady in (False, True):
        rng = np.random.default_rng(0)
        agent = make_agent("structured", Problem(Discrete(1), Discrete(2), 30_000), steady=steady)
        for day in range(14):
            share, rate = (0.9, 0.3) if day % 7 >= 5 else (0.1, 0.2)
            arms = (rng.random(1500) >= share).astype(int)
            agent.policy.decisions[0] += len(arms)
            agent.policy.unanswered[:] = np.bincount(arms)
            for arm in arms.tolist():
                agent.update(0, arm, float(rng.random() < rate))
        gaps[steady] = abs(np.diff(agent.estimates()[0])[0])
    assert gaps[False] < 0.015 < gaps[True]  # The standard error is about 0.01.


def test_an_agents_intervals_stay_within_its_range_of_rewards():
    agent = make_agent("linucb", Problem(Discrete(1), Discrete(2), 100, reward_range=(0, 5)))
    table = recommend(agent, batch=10).table
    assert (table.low == 0).all() and (table.high <= 5).all()
