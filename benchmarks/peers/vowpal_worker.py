"""Serves Vowpal Wabbit's SquareCB over standard input and output, in Python 3.14.

The first pickle holds the arguments of `SquareCBModel`. Each later one is a method name with its
arguments, and is answered by a pickle of the result.
"""

import pickle
import sys
import time
from collections import defaultdict, deque
from typing import Any

import numpy as np
from vowpalwabbit import Workspace


class SquareCBModel:
    """Crosses the context's features with the action's. A context is a row index or a vector."""

    def __init__(
        self,
        context_table: np.ndarray,
        action_table: np.ndarray,
        gamma_scale: float,
        learning_rate: float,
    ) -> None:
        self.context_lines = [format_context(row) for row in context_table]
        self.action_lines = [f"|Action {format_features('a', row)}" for row in action_table]
        self.workspace = Workspace(
            "--cb_explore_adf --squarecb --quadratic CA --quiet "
            f"--gamma_scale {gamma_scale} --learning_rate {learning_rate}"
        )
        self.pending_probabilities: dict[tuple[str, int], deque[float]] = defaultdict(deque)
        self.last_features = b""
        self.last_line = ""

    def select_action(self, context: Any, uniform_draw: float) -> int:
        context_line = self.get_context_line(context)
        probabilities = np.array(self.workspace.predict([context_line, *self.action_lines]))
        cumulative = probabilities.cumsum()
        action_index = int(cumulative.searchsorted(uniform_draw * cumulative[-1], side="right"))
        self.pending_probabilities[context_line, action_index].append(probabilities[action_index])
        return action_index

    def update_model(self, context: Any, action_index: int, reward: float) -> None:
        context_line = self.get_context_line(context)
        pending = self.pending_probabilities[context_line, action_index]
        probability = pending.popleft() if pending else 1
        lines = list(self.action_lines)
        lines[action_index] = f"0:{-reward}:{probability} {lines[action_index]}"
        self.workspace.learn([context_line, *lines])

    def get_context_line(self, context: Any) -> str:
        if self.context_lines:
            return self.context_lines[context]
        if context.tobytes() != self.last_features:  # An update repeats its decision's features.
            self.last_features = context.tobytes()
            self.last_line = format_context(context)
        return self.last_line

    def time_calls(self, calls: list[tuple[str, tuple[Any, ...]]]) -> float:
        """Return the CPU seconds of `calls`, with no communication between them."""
        start_time = time.process_time()
        for method_name, arguments in calls:
            getattr(self, method_name)(*arguments)
        return time.process_time() - start_time


def format_context(features: np.ndarray) -> str:
    return f"shared |Context {format_features('c', features)}"


def format_features(prefix: str, features: np.ndarray) -> str:
    return " ".join(
        f"{prefix}{i}:{value:.6g}" for i, value in enumerate(features.tolist()) if value
    )


def serve_requests() -> None:
    model = SquareCBModel(*pickle.load(sys.stdin.buffer))
    while sys.stdin.buffer.peek():
        method_name, arguments = pickle.load(sys.stdin.buffer)
        pickle.dump(getattr(model, method_name)(*arguments), sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    serve_requests()
