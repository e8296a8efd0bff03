"""Meta-trains PPO to explore five arms in 20 steps, then ranks it: python examples/meta_rl.py"""

from pathlib import Path

import torch
from stable_baselines3 import PPO

import bandit_arena
from bandit_arena.sb3 import RegretCallback, make_vec_env
from bandit_arena.wrappers import ObserveHistory, RecordRegret

TASK = "bernoulli(arms=5, horizon=20)"  # Each episode draws new means.


def main(folder=Path("results"), steps=1_500_000, runs=2000):
    torch.set_num_threads(1)  # More only slow a network this small.
    envs = make_vec_env(TASK, n_envs=256, wrapper_class=[RecordRegret, ObserveHistory])
    model = PPO(
        "MlpPolicy",
        envs,
        n_steps=20,
        batch_size=1280,
        n_epochs=4,
        learning_rate=lambda left: 0.003 * left,
        gamma=0.9,
        gae_lambda=0.3,
        ent_coef=0.01,
        seed=0,
        verbose=1,
    )
    model.learn(steps, callback=RegretCallback(), log_interval=50)
    folder.mkdir(exist_ok=True)
    model.save(folder / "meta.zip")

    agents = {"meta-ppo": f"sb3:{folder / 'meta.zip'}", "thompson": "thompson", "greedy": "greedy"}
    results = bandit_arena.evaluate(TASK, agents, runs)
    print(results)
    return results


if __name__ == "__main__":
    main()
