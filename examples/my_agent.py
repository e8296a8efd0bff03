"""An agent of your own: python evaluate.py --agent thompson examples/my_agent.py:MyAgent"""

import numpy as np


class MyAgent:
    """Tries what has the best average, plus a bonus that shrinks with every try."""

    def __init__(self, problem, rng, bonus=0.5):
        self.problem, self.rng, self.bonus = problem, rng, bonus
        self.tries = np.zeros((problem.context_count, problem.action_count))
        self.totals = np.zeros_like(self.tries)

    def act(self, observation):
        context = self.problem.context_index(observation)
        tries = self.tries[context] + 1
        scores = self.totals[context] / tries + self.bonus / np.sqrt(tries)
        tie_breaks = 1e-9 * self.rng.random(len(scores))
        return self.problem.action_at(int(np.argmax(scores + tie_breaks)))

    def update(self, observation, action, reward):
        cell = self.problem.context_index(observation), self.problem.action_index(action)
        self.tries[cell] += 1
        self.totals[cell] += reward
