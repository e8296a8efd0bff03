"""Masks and per-action features on the leaderboard, and histories that add names."""

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

from bandit_arena import AdsFromData, evaluate, evaluate_trained, load_agent, recommend, train


class Blind:
    def __init__(self, problem, rng):
        pass

    def act(self, observation):
        return 0

    def update(self, observation, action, reward):
        pass


class First(Blind):
    def act(self, observation, available):
        return int(available.argmax())


class Cheat(Blind):
    def act(self, observation, available):
        available[:] = True
        return 0


class Doors(gym.Env):
    """One of three doors is locked, and the last open one pays."""

    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, self.lock()

    def step(self, action):
        assert self.open[action]
        return 0, float(action == np.flatnonzero(self.open)[-1]), False, False, self.lock()

    def lock(self):
        self.open = np.arange(3) != self.np_random.integers(3)
        return {"action_mask": self.open.astype(np.int8)}


class QuietDoors(Doors):
    def lock(self):
        return super().lock() and {}

    def action_masks(self):
        return self.open.tolist()


def test_a_plug_in_gets_the_mask_or_is_not_applicable(root):
    agents = [First, Blind, Cheat, f"{root}/examples/fast_agent.py:FastAgent"]
    board = evaluate("pewter(availability=0.5)", agents, runs=1, horizon=50).leaderboard
    assert board.status.tolist() == ["ok", "not applicable", "failed", "not applicable"]
    assert "takes no mask" in board.note[1] and "is not on offer" in board.note[2]


def test_a_wrapped_environment_is_scored_over_the_same_offers():
    options = {"means": [0.1, 0.5, 0.9], "availability": 0.5, "horizon": 3000}
    wrapped = gym.wrappers.TimeLimit(gym.make("BernoulliBandit-v0", **options), 3000)
    tasks = {"bare": gym.make("BernoulliBandit-v0", **options), "wrapped": wrapped}
    runs = evaluate(tasks, First, runs=1).runs
    # Of the eight offers, three hold two arms, with gaps of 0.4, 0.4 and 0.8, and one holds all.
    assert runs.regret.tolist() == pytest.approx([3000 * 2.4 / 8] * 2, rel=0.07)
    assert runs.uniform_regret.tolist() == pytest.approx(runs.regret / 2)


@pytest.mark.parametrize("env", [Doors, QuietDoors])
def test_a_foreign_environments_mask_is_honoured(env):
    board = evaluate(env, ["gaussian-thompson", "random"], runs=1, horizon=600).leaderboard
    assert board.reward_rate.tolist() == pytest.approx([1, 0.5], abs=0.07)


def test_a_foreign_mask_can_be_ignored():
    taxi = next(env_id for env_id in gym.registry if env_id.startswith("Taxi"))
    board = evaluate([taxi, f"{taxi}(masked=False)"], Blind, runs=1, horizon=20).leaderboard
    assert board.status.tolist() == ["not applicable", "ok"]


def test_a_saved_agent_is_scored_under_masks(tmp_path):
    train("pewter-seasons", "thompson", save=tmp_path / "a.npz")
    assert evaluate_trained(tmp_path / "a.npz", runs=2).leaderboard.score[0] > 0.6
    assert len(recommend(tmp_path / "a.npz", batch=5).table) == 200


def test_structured_weighs_how_long_an_arm_will_last():
    task = "bernoulli(turnover=0.005, horizon=20000)"
    regret = evaluate(task, ["structured", "thompson"], runs=12).runs.groupby("agent").regret.mean()
    assert regret["structured"] < 0.8 * regret["thompson"]


@pytest.mark.parametrize("agent", ["structured", "linucb", "lin-thompson"])
def test_what_one_action_teaches_holds_for_all(agent):
    training = train("linear-per-action(arms=200, features=3, noise=0.1, horizon=150)", agent)
    assert training.results.leaderboard.score[0] > 0.85
    rows = np.tile([0.6, 0.0, -0.8], (200, 1))
    draws = training.agent.plausible_means(rows, 2000, np.random.default_rng(0))
    assert np.ptp(draws, axis=1).max() < 1e-9
    assert draws.std() == pytest.approx(training.agent.uncertainties([rows])[0, 0], rel=0.1)


def report(day, ads, device="phone"):
    clicks = [20 + len(ad) for ad in ads]
    return pd.DataFrame(
        {"day": day, "device": device, "ad": ads, "impressions": 1000, "clicks": clicks}
    )


@pytest.fixture
def saved(tmp_path, cli):
    report(1, ["Spring sale", "Variant B", "ad 10"]).to_csv(tmp_path / "first.csv")
    words = ("--factors", "ad", "--segment", "device", "--agent", "thompson", "--save", "a.npz")
    assert cli("train", "--history", "first.csv", *words)[0] == 0
    return tmp_path / "a.npz"


def test_a_resumed_agent_grows_with_its_history(saved, cli, tmp_path):
    before = load_agent(saved).estimates()
    report(2, ["Autumn", "Variant C", "ad 11", "ad 10"], "desk").to_csv(tmp_path / "next.csv")
    status, output, _ = cli("train", "--resume", saved, "--history", "next.csv")
    assert status == 0 and "New segment: desk.\nNew ad: ad 11, Autumn, Variant C." in output
    _, output, _ = cli("train", "--resume", saved, "--history", "first.csv", "next.csv")
    assert "Learned 0 outcomes" in output and "New" not in output
    agent = load_agent(saved)
    assert np.array_equal(agent.estimates()[:1, :3], before)
    assert agent.estimates()[1, agent.problem.action_names.index("Autumn")] == 27 / 1002
    with pytest.raises(ValueError, match="another problem"):
        train(resume=saved, steps=10)


@pytest.mark.parametrize(
    "typed", ["Sprign sale", "Spring sales", "spring_sale", "Varient B", "ad10"]
)
def test_a_misspelling_is_refused_unless_vouched_for(saved, typed):
    untouched = saved.read_bytes()
    with pytest.raises(ValueError, match=f"column 'ad': unknown level '{typed}'. Did you mean"):
        train(resume=saved, history=report(2, [typed]))
    assert saved.read_bytes() == untouched
    assert (
        train(resume=saved, history=report(2, [typed]), new=typed).agent.problem.action_count == 4
    )


def test_crossed_segments_grow_and_places_need_coordinates(tmp_path):
    first = report(1, ["A", "B"]).assign(land="UK")
    env = AdsFromData(first, "ad", segment=["device", "land"])
    train(env, "thompson", history=first, save=tmp_path / "a.npz")
    grown = train(env, resume=tmp_path / "a.npz", history=first.assign(land="US")).agent
    assert grown.problem.context_names == ("phone / UK", "phone / US")

    grown = train(env, resume=tmp_path / "a.npz", history=first.assign(land="")).agent
    assert grown.problem.context_names[2] == "phone / (blank)"

    train("pewter", "thompson", steps=5, save=tmp_path / "b.npz")
    history = pd.DataFrame({"region": [0], "target": ["Mew"], "found": [1]})
    with pytest.raises(ValueError, match="Mew: a new place needs coordinates"):
        train(resume=tmp_path / "b.npz", history=history)
