"""Learns one visitor's taste in 300 impressions: python examples/ad_tutorial.py [folder]

The visitor likes a red, large button in normal or bold type, and clicks on the best design 64.8%
of the time. Thompson sampling shows the level with the highest posterior draw. `proportional`
uses the same draws as weights, so a level that is half as good keeps a third of the traffic
however much evidence there is.
"""

import sys
from pathlib import Path

from matplotlib import pyplot

import bandit_arena
from bandit_arena import plots

AGENTS = ["factored-thompson", "proportional"]


def main(folder: Path) -> None:
    training = bandit_arena.train("ads-tutorial", "factored-thompson")
    print(training, end="\n\n")

    results = bandit_arena.evaluate("ads-tutorial", [*AGENTS, "thompson", "random"], runs=200)
    print(results, end="\n\n")

    longer = bandit_arena.evaluate("ads-tutorial", ["thompson", "proportional"], horizon=30_000)
    for agent in longer.agents:
        short, long = (each.losses("ads-tutorial", agent).mean() for each in (results, longer))
        print(f"With 100 times the impressions, {agent} has {long / short:.1f} times the regret.")

    figure, axes = pyplot.subplots(2, 2, figsize=(13, 9), layout="constrained")
    plots.regret(results, ax=axes[0, 0])
    plots.posteriors(training, ax=axes[0, 1])
    for agent, ax in zip(AGENTS, axes[1], strict=True):
        plots.traffic(results, agent=agent, ax=ax)
    folder.mkdir(parents=True, exist_ok=True)
    figure.savefig(folder / "ad_tutorial.png")
    print(f"Wrote {folder / 'ad_tutorial.png'}")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "results"))
