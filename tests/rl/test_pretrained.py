"""A model that SB3 saved plays on the leaderboard as it does in its own environment."""

import runpy

import numpy as np
import pytest
import sb3_contrib
import stable_baselines3
from matplotlib import pyplot
from stable_baselines3 import PPO
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.vec_env import VecNormalize

import bandit_arena
from bandit_arena import NotApplicable, make_agent, make_env, plots
from bandit_arena.sb3 import make_vec_env
from bandit_arena.wrappers import ObserveHistory


def saved(folder, algorithm, env, policy="MlpPolicy"):
    """Untrained, with weights large enough for its choices to depend on what it sees."""
    model = algorithm(policy, env, seed=0, **{"buffer_size": 1} if "DQN" in str(algorithm) else {})
    for weights in model.policy.parameters():
        weights.data.normal_()
    model.save(folder / "model.zip")
    return model, f"sb3:{folder / 'model.zip'}"


class PolicyThatReadsItsOptimiser(ActorCriticPolicy):
    def __init__(self, observation_space, action_space, schedule, use_sde):
        super().__init__(observation_space, action_space, schedule)
        self.rate = self.optimizer.defaults["lr"]


@pytest.mark.parametrize(
    ("algorithm", "policy", "task", "wrapper"),
    [
        (PPO, "MlpPolicy", "ads", None),
        (PPO, "MlpPolicy", "ads", ObserveHistory),
        (PPO, PolicyThatReadsItsOptimiser, "linear", None),
        (stable_baselines3.DQN, "MlpPolicy", "linear", None),
        (sb3_contrib.ARS, "LinearPolicy", "linear", None),
        (sb3_contrib.QRDQN, "MlpPolicy", "linear", None),
        (sb3_contrib.TRPO, "MlpPolicy", "linear", None),
        (sb3_contrib.RecurrentPPO, "MlpLstmPolicy", "pewter", None),
        (sb3_contrib.MaskablePPO, "MlpPolicy", "ads(availability=0.5)", ObserveHistory),
    ],
)
def test_it_takes_the_models_own_actions(tmp_path, algorithm, policy, task, wrapper):
    bare, env = make_env(task, horizon=40), make_env(task, horizon=40)
    env = wrapper(env) if wrapper else env
    model, name = saved(tmp_path, algorithm, env, policy)
    agent, state, taken = make_agent(name, bare), None, set()
    (plain, _), (seen, _) = bare.reset(seed=0), env.reset(seed=0)
    for _ in range(40):
        masks = {"action_masks": bare.action_masks()} if bare.problem.masked else {}
        action, state = model.predict(seen, state, deterministic=True, **masks)
        assert np.array_equal(agent.act(plain, *masks.values()), action)
        upcoming, reward, *_ = bare.step(action)
        agent.update(plain, action, reward)
        plain, seen = upcoming, env.step(action)[0]
        taken.add(bare.problem.action_index(action))
    assert len(taken) > 1


def test_it_can_draw_from_its_chances_and_keeps_to_any_offer(tmp_path):
    model = PPO("MlpPolicy", make_env("bernoulli(arms=3)"))
    model.policy.action_net.weight.data *= 0
    model.policy.action_net.bias.data[:] = model.policy.action_net.bias.new([1, 2, 5]).log()
    model.save(tmp_path / "model")
    agent = make_agent(
        f"sb3:{tmp_path}/model(deterministic=False)", "bernoulli(arms=3, availability=0.5)"
    )
    counts = np.bincount([agent.act(0, [1, 1, 0]) for _ in range(600)], minlength=3)
    assert counts / 600 == pytest.approx([1 / 3, 2 / 3, 0], abs=0.06)


def test_a_normalised_model_needs_its_statistics(tmp_path):
    envs = VecNormalize(make_vec_env("linear", 4))
    model = PPO("MlpPolicy", envs, n_steps=16, n_epochs=1, seed=0).learn(64)
    envs.obs_rms.mean += 1
    model.save(tmp_path / "model.zip")
    envs.save(tmp_path / "stats.pkl")
    with pytest.raises(ValueError, match="VecNormalize"):
        make_agent(f"sb3:{tmp_path}/model.zip", "linear")
    agent = make_agent(f"sb3:{tmp_path}/model.zip", "linear", normalize=tmp_path / "stats.pkl")
    seen = envs.get_original_obs()
    expected = model.predict(envs.normalize_obs(seen), deterministic=True)[0]
    assert list(map(agent.act, seen)) == expected.tolist()


def test_it_is_marked_wherever_it_is_ranked_and_never_loaded_in_the_callers_process(
    tmp_path, monkeypatch
):
    _, name = saved(tmp_path, PPO, make_env("pewter"))
    monkeypatch.setattr("bandit_arena.agents.sb3.pretrained.network_in", None)
    bandit_arena.evaluate(["pewter", "ads"], {"mine": name, "ucb": "ucb1"}, 1, out=tmp_path / "out")
    results = bandit_arena.load_results(tmp_path / "out")
    for table in (results.runs, results.leaderboard, results.overall):
        assert (table.pretrained == (table.agent == "mine")).all()
    for text in (results.table("markdown"), results.summary(), str(results)):
        rows = [line for line in text.splitlines() if "mine" in line and "applicable:" not in line]
        assert rows and all("mine (pretrained)" in row for row in rows)
    legend = plots.regret(results).get_legend()
    assert "mine (pretrained)" in [label.get_text() for label in legend.get_texts()]
    assert "its actions are Discrete(3)" in results.leaderboard.note.iloc[-1]
    pyplot.close("all")


def test_a_model_for_other_observations_does_not_apply(tmp_path):
    _, name = saved(tmp_path, PPO, make_env("pewter"))
    with pytest.raises(NotApplicable, match="observes Discrete"):
        make_agent(name, "pewter(regions=5)")


@pytest.mark.parametrize(
    ("name", "cause"),
    [("sb3:none.zip", "no file"), ("sb3:text.zip", "not a model"), ("text.zip", "sb3:text.zip")],
)
def test_a_wrong_file_is_refused_before_any_work(cli, write, name, cause):
    write("text.zip", "words")
    status, _, errors = cli("evaluate", "--agent", name)
    assert status == 2 and cause in errors


@pytest.mark.parametrize(
    ("name", "task"),
    [
        ("ppo", "ads"),
        ("a2c", "pewter-anywhere(regions=30, availability=0.8)"),
        ("dqn", "ads-traits"),
    ],
)
def test_training_writes_a_file_for_both_libraries(cli, tmp_path, name, task):
    words = ["--env", task, "--agent", name, "--steps", 200]
    assert cli("train", *words, "--save", "model.zip")[0] == 0
    ours, env = bandit_arena.load_agent(tmp_path / "model.zip"), make_env(task)
    theirs = getattr(stable_baselines3, name.upper()).load(tmp_path / "model.zip")
    ranked, index = make_agent(f"sb3:{tmp_path}/model.zip", env), env.problem.action_index
    for seen, mask in ((env.reset(seed=seed)[0], env.action_masks()) for seed in range(30)):
        own, asked = theirs.predict(seen, deterministic=True)[0], [mask] * env.problem.masked
        assert (own if name == "dqn" else index(own)) == index(ours.best_action(seen))
        assert index(ranked.act(seen, *asked)) == index(ours.best_action(seen, *asked))
    plain = bandit_arena.train(task, name, 200).agent.state()
    assert all(np.array_equal(plain[key], array) for key, array in ours.state().items())


def test_the_meta_rl_example_learns_to_explore(root, tmp_path):
    results = runpy.run_path(str(root / "examples/meta_rl.py"))["main"](tmp_path, 120_000, 300)
    regrets = results.leaderboard.set_index("agent").regret
    assert regrets["meta-ppo"] < regrets["thompson"]


@pytest.mark.parametrize("algorithm", [stable_baselines3.DQN, sb3_contrib.ARS])
def test_a_model_without_chances_refuses_to_draw(tmp_path, algorithm):
    _, name = saved(tmp_path, algorithm, make_env("linear"))
    with pytest.raises(ValueError, match="no chances"):
        make_agent(f"{name}(deterministic=False)", "linear")
