"""Neural-linear (Riquelme et al., 2018): Thompson sampling on a network's last hidden layer."""

import copy
from typing import NamedTuple, Self

import numpy as np
import torch
from gymnasium.spaces import Box

from bandit_arena.core import checks
from bandit_arena.core.aliases import Floats, Integers, Singles
from bandit_arena.core.problem import Problem

from ..beliefs.levels import levels_shown
from ..beliefs.noisy_ridge import NoisyRidge
from ..beliefs.scales import Standardiser
from ..engine import requirements
from ..engine.compiled_agent import CompiledAgent
from ..engine.compiling import entry
from ..engine.growth import Growth
from ..engine.offer import EVERYTHING
from ..engine.randomness import Random
from ..engine.situation import Situation
from ..engine.state import Scratch, State, Tallies, require_indices, restore_into, state_of
from ..engine.torch_threads import one_thread

MOST_ROWS, MAX_HIDDEN = 16_384, 1024
BATCH, LEAST_WAIT, GROWTH = 128, 25, 0.1
"""It trains again when the rows have grown by GROWTH, and by at least LEAST_WAIT or twofold."""


class Layers(NamedTuple):
    """Each has a row per input, and a last one of biases. The output has a score per level."""

    first: Singles
    second: Singles
    output: Singles


class NeuralLinear(NamedTuple):
    layers: Layers
    head: NoisyRidge
    units: Standardiser
    frozen: Standardiser
    """The units at the last training, in which the head's rows were seen."""
    rows: Floats
    """A ring of the latest features, or of contexts' indices."""
    actions: Integers
    rewards: Floats
    updates: Tallies
    next_training: Tallies
    context_count: int

    @classmethod
    def start(cls, problem: Problem, rng: np.random.Generator, hidden: int, scale: bool) -> Self:
        inputs, columns = problem.feature_count or problem.context_count, problem.feature_count or 1
        shapes = (inputs + 1, hidden), (hidden + 1, hidden), (hidden + 1, sum(problem.level_counts))
        room = max(BATCH, min(MOST_ROWS, checks.MAX_TABLE_CELLS // inputs))
        requirements.require_table(max(room, hidden), inputs)
        return cls(
            Layers(
                *(rng.normal(0, shape[0] ** -0.5, shape).astype(np.float32) for shape in shapes)
            ),
            NoisyRidge.start(_latent(problem, hidden), scale=False),
            Standardiser.start(problem, scale),
            Standardiser.start(problem, scale),
            np.zeros((room, columns)),
            np.zeros(room, np.int64),
            np.zeros(room),
            np.zeros(1, np.int64),
            np.array([2]),
            problem.context_count,
        )

    def inputs(self, rows: Floats) -> Singles:
        if self.context_count:
            return (rows == np.arange(self.context_count)).astype(np.float32)
        return self.frozen.inputs(rows)

    def latents(self, rows: Floats) -> Floats:
        values = self.inputs(rows)
        for layer in self.layers[:2]:
            # Unlike BLAS, einsum starts no threads.
            values = np.maximum(np.einsum("ri,io->ro", values, layer[:-1]) + layer[-1], 0)
        return values.astype(np.float64, order="C")

    def row_of(self, situation: Situation) -> Floats:
        return (
            np.array([[situation.context]], float)
            if self.context_count
            else situation.features[None]
        )

    def seen(self, situation: Situation) -> Situation:
        """As the head sees it."""
        return Situation(0, self.latents(self.row_of(situation))[0], situation.offer)

    def remember(self, situation: Situation, action: int, reward: float) -> None:
        slot = self.updates[0] % len(self.actions)
        self.rows[slot], self.actions[slot] = self.row_of(situation)[0], action
        self.rewards[slot] = reward
        self.updates[0] += 1
        self.units.learn(situation.features, reward)
        self.fit_head(slice(slot, slot + 1))

    def fit_head(self, slots: slice) -> None:
        outcomes = self.frozen.outcomes(self.rewards[slots])
        _learn_rows(self.head, self.latents(self.rows[slots]), self.actions[slots], outcomes)

    def train(self, rng: np.random.Generator, steps: int, learning_rate: float) -> None:
        """Fits the network to the remembered rewards, and then the head to the new network."""
        kept, sizes = slice(min(self.updates[0], len(self.actions))), self.head.model.sizes
        self.next_training[0] = self.updates[0] + max(
            min(kept.stop, LEAST_WAIT), int(GROWTH * kept.stop)
        )
        restore_into(self.frozen, state_of(self.units))
        levels = levels_shown(self.actions[kept], sizes)
        outcomes = self.frozen.outcomes(self.rewards[kept]).astype(np.float32)
        arrays = self.inputs(self.rows[kept]), levels, outcomes
        with one_thread(), torch.enable_grad():
            inputs, chosen, targets = map(torch.from_numpy, arrays)
            layers = [torch.from_numpy(layer).requires_grad_() for layer in self.layers]
            optimizer = torch.optim.Adam(layers, learning_rate)
            for batch in torch.from_numpy(
                rng.integers(kept.stop, size=(min(steps, kept.stop), BATCH))
            ):
                values = inputs[batch]
                for layer in layers:
                    scores = torch.addmm(layer[-1], values, layer[:-1])
                    values = scores.relu()
                errors = scores.gather(1, chosen[batch]).sum(dim=1) - targets[batch]
                optimizer.zero_grad()
                errors.square().mean().backward()
                optimizer.step()
        self.head.forget()
        self.fit_head(kept)

    def inherit(self, old: Self, growth: Growth) -> None:
        growth.require_same_inputs()
        inputs = np.append(growth.contexts, -1) if self.context_count else slice(None)
        self.layers.first[inputs], self.layers.second[:] = old.layers[:2]
        self.layers.output[:, growth.levels] = old.layers.output
        growth._replace(old=_latent(growth.old, 1), new=_latent(growth.new, 1)).carry(
            self.head, old.head
        )
        growth.carry(self.units, old.units)
        growth.carry(self.frozen, old.frozen)
        kept = min(len(self.actions), len(old.actions))
        rows = old.rows[:kept]
        self.rows[:kept] = growth.contexts[rows.astype(int)] if self.context_count else rows
        self.actions[:kept], self.rewards[:kept] = (
            growth.actions(old.actions[:kept]),
            old.rewards[:kept],
        )
        self.updates[:], self.next_training[:] = old.updates, old.next_training

    def moments(self, situation: Situation) -> tuple[Floats, Floats]:
        means, deviations = self.head.moments(self.seen(situation))
        return self.frozen.rewards_of(means), self.frozen.rewards.unit() * deviations

    def sample(self, situation: Situation, draws: int, rng: np.random.Generator) -> Floats:
        return self.frozen.rewards_of(self.head.sample(self.seen(situation), draws, rng))

    def favourite(self, situation: Situation) -> int:
        return self.head.favourite(self.seen(situation))


class NeuralSampling(NamedTuple):
    belief: NeuralLinear
    random: Random
    steps: int
    learning_rate: float
    scores: Scratch

    def choose(self, situation: Situation) -> int:
        return _draw(self.belief.head, self.belief.seen(situation), self.random, self.scores)

    def learn(self, situation: Situation, action: int, reward: float) -> None:
        self.belief.remember(situation, action, reward)
        if self.belief.updates[0] >= self.belief.next_training[0]:
            self.belief.train(
                np.random.default_rng(self.random.state), self.steps, self.learning_rate
            )

    def warm_up(self) -> None:
        head = copy.deepcopy(self.belief.head)
        latents = np.zeros((1, self.belief.layers.second.shape[1]))
        _learn_rows(head, latents, np.zeros(1, np.int64), np.zeros(1))
        _draw(head, Situation(0, latents[0]), copy.deepcopy(self.random), self.scores)


def _latent(problem: Problem, hidden: int) -> Problem:
    """As the head sees it."""
    return Problem(Box(0, np.inf, (hidden,)), problem.action_space, problem.horizon)


@entry
def _learn_rows(head: NoisyRidge, latents: Floats, actions: Integers, outcomes: Floats) -> None:
    for row in range(len(actions)):
        head.learn(Situation(0, latents[row], EVERYTHING), actions[row], outcomes[row])


@entry
def _draw(head: NoisyRidge, situation: Situation, random: Random, scores: Floats) -> int:
    head.draw(situation, random, head.noise(), scores)
    return random.best_design(situation.offer, scores, head.model.sizes)


class NeuralLinearAgent(CompiledAgent):
    """Draws from ridge regression's posterior on the last hidden layer of a network.

    The network has two layers of `hidden` rectifiers. Whenever the rows have grown by a tenth it
    takes `steps` of Adam on up to 16,384 of the latest, and the regression is refitted.
    """

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        *,
        hidden: int = 50,
        steps: int = 100,
        learning_rate: float = 0.003,
        scale: bool = True,
    ) -> None:
        hidden = checks.whole_number("hidden", hidden, high=MAX_HIDDEN)
        steps = checks.whole_number("steps", steps, high=MOST_ROWS)
        learning_rate = checks.number("learning_rate", learning_rate, 0, 1)
        self.takes_rates = checks.flag("scale", scale)
        requirements.require_vector(problem)
        belief = NeuralLinear.start(problem, rng, hidden, scale)
        scores = np.zeros(sum(problem.level_counts))
        policy = NeuralSampling(belief, Random.seeded_from(rng), steps, learning_rate, scores)
        super().__init__(problem, policy)

    def restore(self, state: State) -> None:
        super().restore(state)
        require_indices("actions", self.policy.belief.actions, self.problem.action_count)
