"""A small neural network, trained on a batch of remembered rows after every few new ones."""

import math
from typing import NamedTuple, Self

import numpy as np

from bandit_arena.core.aliases import Floats, Singles

from ...beliefs.levels import level_position
from ...engine.compiling import compiled, entry, kernel
from ...engine.randomness import Random
from ...engine.state import Scratch, Tallies
from .memory import END, IndexScratch, Memory, Query, SingleScratch

HIDDEN, BATCH = 64, 32
TRAIN_EVERY = 3
"""Each batch holds that many of the newest rows."""
LEARNING_RATE, AVERAGING, JITTER = 0.008, 0.03, 0.28
LATEST, AVERAGED, SQUARES = range(3)


@compiled
class Network(NamedTuple):
    """Two layers of rectifiers, then a score for each level and one that all actions share."""

    weights: Singles
    """The latest, their moving average, which predicts, and their gradients' mean squares. Each
    has a row per input, then one per first-layer unit, then one per output."""
    steps: Tallies
    random: Random
    slots: IndexScratch
    scores: Scratch
    inputs: SingleScratch
    hidden: SingleScratch
    outputs: SingleScratch
    """Outputs x batch."""
    errors: SingleScratch
    gradient: SingleScratch
    flipped: SingleScratch

    @classmethod
    def start(cls, memory: Memory, rng: np.random.Generator) -> Self:
        # One more for a bias, and then up to a multiple of four for `multiply`.
        inputs, outputs = (size // 4 * 4 + 4 for size in (len(memory.centres), sum(memory.sizes)))
        layers = [rng.normal(0, rows**-0.5, (rows, HIDDEN)) for rows in (inputs, HIDDEN)]
        start = np.vstack([*layers, np.zeros((outputs, HIDDEN))])
        shapes = [(BATCH, inputs), (2, BATCH, HIDDEN), (outputs, BATCH), (2, BATCH, HIDDEN)]
        shapes += [start.shape, (HIDDEN, max(HIDDEN, BATCH))]
        return cls(
            np.array([start, start, 0 * start], np.float32),
            np.zeros(1, np.int64),
            Random.seeded_from(rng),
            np.zeros(BATCH, np.int64),
            np.zeros(outputs),
            *(np.zeros(shape, np.float32) for shape in shapes),
        )

    def layer(self, number: int) -> slice:
        """Its rows among the weights."""
        inputs = self.inputs.shape[1]
        edges = (0, inputs, inputs + HIDDEN, len(self.gradient))
        return slice(edges[number], edges[number + 1])

    def show(self, memory: Memory, row: int, features: Floats) -> None:
        inputs = self.inputs[row]
        for column in range(len(features)):
            inputs[column] = memory.encode(column, features[column])
        inputs[len(features)] = 1

    def forward(self, version: int, rows: int) -> None:
        for number in range(2):
            given, hidden = self.hidden[0] if number else self.inputs, self.hidden[number, :rows]
            multiply(given, self.weights[version][self.layer(number)], hidden)
            for row in range(rows):
                for unit in range(HIDDEN):
                    hidden[row, unit] = max(hidden[row, unit], np.float32(0))
                hidden[row, 0] = 1  # The next layer's bias.

    def mean(self, memory: Memory, action: int) -> float:
        score = self.scores[-1]
        for factor in range(len(memory.sizes)):
            score += self.scores[level_position(action, memory.sizes, factor)]
        return 1 / (1 + math.exp(-score)) if memory.are_rates[0] else score

    @entry
    def predict(self, memory: Memory, query: Query, means: Floats, variances: Floats) -> None:
        if query.is_new:
            self.show(memory, 0, query.features)
            self.forward(AVERAGED, 1)
            last = self.weights[AVERAGED][self.layer(2)]
            for output in range(len(self.scores)):
                total = 0.0
                for unit in range(HIDDEN):
                    total += last[output, unit] * self.hidden[1, 0, unit]
                self.scores[output] = total
            if memory.one_succeeds[0]:
                softmax(self.scores[: memory.sizes[0]])
        for i, action in enumerate(query.actions):
            means[0, i] = (
                self.scores[action] if memory.one_succeeds[0] else self.mean(memory, action)
            )

    def is_due(self, memory: Memory) -> bool:
        return memory.span[END] % TRAIN_EVERY == 0

    def learn(self, memory: Memory, noise: float) -> None:
        if self.is_due(memory):
            self.train(memory, noise)

    def refit(self, memory: Memory, afresh: bool) -> None:
        """The hidden layers may still be of use when the outputs no longer are."""
        if afresh:
            self.weights[[LATEST, AVERAGED], self.layer(2)] = 0
            self.steps[0] = 0

    @entry
    def train(self, memory: Memory, noise: float) -> None:
        count, latest = memory.kept(), self.weights[LATEST]
        jitter = JITTER * (1000 / (count + 100)) ** 0.25  # Keeps it from learning rows by heart.
        for row in range(BATCH):
            age = row if row < min(TRAIN_EVERY, count) else self.random.below(count)
            self.slots[row] = memory.slot(memory.span[END] - 1 - age)
            self.show(memory, row, memory.features[self.slots[row]])
            for column in range(len(memory.centres)):
                if self.inputs[row, column] != 0:
                    self.inputs[row, column] += jitter * (self.random.uniform() - 0.5)
        self.forward(LATEST, BATCH)
        transpose(self.hidden[1], self.flipped)
        multiply(latest[self.layer(2)], self.flipped, self.outputs)
        for row in range(BATCH):
            self.blame(memory, row)

        multiply(self.outputs, self.hidden[1], self.gradient[self.layer(2)])
        multiply(self.outputs.T, latest[self.layer(2)], self.errors[1])
        for number in range(1, -1, -1):
            errors, hidden = self.errors[number], self.hidden[number]
            for row in range(BATCH):
                for unit in range(HIDDEN):
                    errors[row, unit] *= hidden[row, unit] > 0
                errors[row, 0] = 0
            given = self.hidden[0] if number else self.inputs
            multiply(given.T, errors, self.gradient[self.layer(number)])
            if number:
                transpose(latest[self.layer(number)], self.flipped)
                multiply(errors, self.flipped, self.errors[0])
        # A Gaussian prior on the weights, against a likelihood with this noise.
        self.descend((1.0 if memory.are_rates[0] else min(noise + 0.05, 1.0)) / (count + 30))

    def blame(self, memory: Memory, row: int) -> None:
        """Turns a row's outputs into the gradient of its loss."""
        slot, scores = np.uintp(self.slots[row]), self.scores
        action, outcome = memory.actions[slot], memory.outcome(slot)
        for output in range(len(scores)):
            scores[output], self.outputs[output, row] = self.outputs[output, row], 0
        if memory.one_succeeds[0]:
            softmax(scores[: memory.sizes[0]])
            rest = 0.0
            for other in range(memory.sizes[0]):
                rest += scores[other] * (other != action)
            for other in range(memory.sizes[0]):
                known = outcome if other == action else (1 - outcome) * scores[other] / rest
                self.outputs[other, row] = (scores[other] - known) / BATCH
            return
        error = self.outputs[-1, row] = (self.mean(memory, action) - outcome) / BATCH
        for factor in range(len(memory.sizes)):
            self.outputs[level_position(action, memory.sizes, factor), row] = error

    def descend(self, decay: float) -> None:
        """RMSProp. The floors keep numbers out of the subnormal range, where arithmetic crawls."""
        self.steps[0] += 1
        single, steps = np.float32, self.steps[0]
        pull, step = single(decay), single(LEARNING_RATE)
        fading, following = single(max(0.01, 1 / steps)), single(max(AVERAGING, 8 / (8 + steps)))
        for row in range(len(self.gradient)):
            latest, averaged = self.weights[LATEST, row], self.weights[AVERAGED, row]
            squares, slopes = self.weights[SQUARES, row], self.gradient[row]
            for unit in range(len(latest)):
                slope = slopes[unit] + pull * latest[unit]
                squares[unit] += fading * (slope * slope + single(1e-12) - squares[unit])
                weight = latest[unit] - step * slope / (np.sqrt(squares[unit]) + single(1e-4))
                latest[unit] = weight if abs(weight) > single(1e-8) else single(1e-8)
                averaged[unit] += following * (latest[unit] - averaged[unit])


@kernel
def multiply(left: Singles, right: Singles, product: Singles) -> None:
    """As much of the matrix product as `product` has room for. `right` has 4n rows.

    Unlike BLAS it starts no threads, and rounds alike on every processor.
    """
    for i in range(len(product)):
        row = product[i]
        for j in range(len(row)):
            row[j] = 0
        for n in range(0, len(right), 4):
            a, b, c, d = left[i, n], left[i, n + 1], left[i, n + 2], left[i, n + 3]
            if a != 0 or b != 0 or c != 0 or d != 0:
                w, x, y, z = right[n], right[n + 1], right[n + 2], right[n + 3]
                for j in range(len(row)):
                    row[j] += (a * w[j] + b * x[j]) + (c * y[j] + d * z[j])


@kernel
def transpose(matrix: Singles, flipped: Singles) -> None:
    for i in range(len(flipped)):
        for j in range(len(matrix)):
            flipped[i, j] = matrix[j, i]


@kernel
def softmax(scores: Floats) -> None:
    top, total = -math.inf, 0.0
    for score in scores:
        top = max(top, score)
    for i in range(len(scores)):
        scores[i] = math.exp(max(scores[i] - top, -25.0))
        total += scores[i]
    for i in range(len(scores)):
        scores[i] /= total
