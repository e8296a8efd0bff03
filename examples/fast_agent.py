"""A compiled agent of your own: python evaluate.py --agent ucb1 examples/fast_agent.py:FastAgent"""

from typing import NamedTuple

import numpy as np

from bandit_arena.agents import CompiledAgent, Random, Scratch, compiled


@compiled
class BonusRule(NamedTuple):
    tries: np.ndarray
    totals: np.ndarray
    bonus: float
    random: Random
    scores: Scratch

    def choose(self, situation):
        tries, totals = self.tries[situation.context], self.totals[situation.context]
        for action in range(len(tries)):
            count = tries[action] + 1
            self.scores[action] = totals[action] / count + self.bonus / np.sqrt(count)
        return self.random.highest(self.scores)

    def learn(self, situation, action, reward):
        self.tries[situation.context, action] += 1
        self.totals[situation.context, action] += reward


class FastAgent(CompiledAgent):
    def __init__(self, problem, rng, bonus=0.5):
        tries, totals = np.zeros((2, max(problem.context_count, 1), problem.action_count))
        scores = np.zeros(problem.action_count)
        super().__init__(problem, BonusRule(tries, totals, bonus, Random.seeded_from(rng), scores))
