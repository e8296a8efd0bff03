"""What to do about one context, in a sentence."""

from typing import Literal, NamedTuple

Outcome = Literal["winner", "level", "open", "alone", "untried"]


class Verdict(NamedTuple):
    context: str
    outcome: Outcome
    leader: str
    chance: float
    """That the leader is the best of those that were shown and are not paused."""
    is_partial: bool
    """Whether those are not all."""
    tolerance: float

    def __str__(self) -> str:
        chance = "over 99%" if self.chance > 0.99 else f"{self.chance:.1%}"
        among = " of those shown and running" * self.is_partial
        sentences = {
            "winner": f"{self.leader} is best{among}, with probability {chance}.",
            "level": (
                f"practically equal: stop. Keep {self.leader}. A rival is within "
                f"{self.tolerance * 100:g}% of it, and none{among} is likely that much better."
            ),
            "open": (
                f"{self.leader} leads, and is likely best{among}. A lead like this can still be "
                "luck when you look every day: keep testing."
                if self.chance >= 0.95
                else f"the data cannot yet tell the options apart. {self.leader} leads, and its "
                f"chance of being best{among} is {chance}."
            ),
            "alone": f"only {self.leader} is shown and running, so there is nothing to compare.",
            "untried": f"{self.leader} looks best, but the data holds no try of it here.",
        }
        return f"{self.context}: {sentences[self.outcome]}"
