"""Sends regret to SB3's logger."""

from stable_baselines3.common.callbacks import BaseCallback


class RegretCallback(BaseCallback):
    """Logs `rollout/regret`, the mean per step since the logger last wrote, and
    `rollout/cumulative_regret`, the sum over all environments since training began.

    The environment must be wrapped in `RecordRegret`.
    """

    cumulative_regret = 0.0

    def _on_training_start(self) -> None:
        if not self.model.num_timesteps:
            self.cumulative_regret = 0.0

    def _on_step(self) -> bool:
        infos = self.locals["infos"]
        try:
            regret = float(sum(info["regret"] for info in infos))
        except KeyError:
            raise ValueError(
                "RegretCallback needs an environment in bandit_arena.wrappers.RecordRegret"
            ) from None
        self.cumulative_regret += regret
        self.logger.record_mean("rollout/regret", regret / len(infos))
        self.logger.record("rollout/cumulative_regret", self.cumulative_regret)
        return True
