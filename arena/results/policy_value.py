"""What `policy_value` returns."""

from typing import Self

import pandas as pd

from .. import text


class PolicyValue(pd.DataFrame):
    """A frame with the rows ips, snips and dr, and the columns value, low and high."""

    @classmethod
    def of(
        cls, values: dict[str, tuple[float, float, float]], effective_rows: float, notes: list[str]
    ) -> Self:
        """`values` holds each estimator's value and the ends of its interval."""
        frame = cls(list(values.values()), list(values), ["value", "low", "high"])
        frame.attrs = {"effective_rows": effective_rows, "notes": notes}
        return frame

    @property
    def effective_rows(self) -> float:
        """How many rows of the policy's own would be worth as much: (sum w)^2 / sum w^2."""
        return self.attrs["effective_rows"]

    @property
    def notes(self) -> list[str]:
        """What was found in the log, and why the estimates may not be trusted."""
        return self.attrs["notes"]

    def __repr__(self) -> str:
        return "\n".join([self.to_string(float_format="{:.6g}".format), *self._remarks()])

    def _repr_html_(self) -> str:
        return self.to_html() + "".join(f"<p>{text.for_html(each)}</p>" for each in self._remarks())

    def _remarks(self) -> list[str]:
        return [f"Effective rows: {self.effective_rows:,.1f}", *map(text.printable, self.notes)]
