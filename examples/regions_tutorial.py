"""From one region to twenty: python examples/regions_tutorial.py [folder]

With one region, search is a plain bandit. With several, neighbours know something about each
other. Contextual Thompson listens to them by closeness, which costs it a little on a small map
and pays on a large one. `structured` learns how much the map is worth.
"""

import sys
from pathlib import Path

import gymnasium
import numpy as np
from matplotlib import pyplot

import bandit_arena
from bandit_arena import plots

STAGES = {
    "1 region, 3 targets": "pewter-one-region(horizon=3000)",
    "1 region, 10 targets": "pewter-ten-targets(horizon=3000)",
    "4 regions, 3 targets": "PewterRegions-v0",
    "20 regions, 10 targets": "pewter-large",
}
AGENTS = ["thompson", "contextual-thompson", "nearest", "structured"]


def pull_of(adviser: int) -> float:
    """How often region 0 looks for Pikachu once `adviser` alone has found it there many times."""
    env = gymnasium.make("PewterRegions-v0")
    agent = bandit_arena.make_agent("contextual-thompson(context_scale=0)", env)
    pikachu = agent.problem.action_names.index("Pikachu")
    for target in range(3):
        for _ in range(50):
            agent.update(adviser, target, reward=target == pikachu)
    return float(np.mean([agent.act(0) == pikachu for _ in range(10_000)]))


def main(folder: Path) -> None:
    distances = bandit_arena.make_env("PewterRegions-v0").problem.context_distances[0]
    print("Knowing nothing, region 0 looks for Pikachu a third of the time.")
    for adviser in (1, 2):
        print(f"Advice from {distances[adviser]:.0f} km away makes that {pull_of(adviser):.0%}.")

    results = bandit_arena.evaluate(STAGES, AGENTS, runs=50)
    print(f"\n{results}")

    figure, axes = pyplot.subplots(3, 2, figsize=(13, 12), layout="constrained")
    for stage, ax in zip(STAGES, axes.flat, strict=False):
        plots.regret(results, stage, ax=ax)
    plots.context_weights(bandit_arena.train("pewter-large", "contextual-thompson"), ax=axes[2, 0])
    plots.region_map(bandit_arena.train("pewter-large", "structured"), ax=axes[2, 1])
    folder.mkdir(parents=True, exist_ok=True)
    figure.savefig(folder / "regions_tutorial.png")
    print(f"Wrote {folder / 'regions_tutorial.png'}")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "results"))
