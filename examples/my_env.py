"""An environment of your own: python evaluate.py --env examples/my_env.py:SendTime"""

import numpy as np
from gymnasium.spaces import Discrete

from bandit_arena.envs import BanditEnv, Problem, TableWorld, register


class SendTime(BanditEnv):
    """At which hour should a newsletter go out? Each kind of reader has a favourite one."""

    def __init__(self, horizon=2000, **shared):
        self.known = Problem(
            observation_space=Discrete(2),
            action_space=Discrete(24),
            horizon=horizon,
            context_names=["commuter", "night owl"],
            action_names=[f"{hour}:00" for hour in range(24)],
        )
        super().__init__(**shared)

    def draw_world(self, rng):
        favourite_hours = rng.normal([[8], [22]], 1)
        closeness = np.cos((np.arange(24) - favourite_hours) * np.pi / 12)
        return TableWorld(self.known, means=0.4 * np.exp(3 * (closeness - 1)))


register("SendTime-v0", SendTime)
