"""Memory of decisions that still await feedback."""

from typing import NamedTuple, Self

import numpy as np

from bandit_arena.core.aliases import Integers

from .compiled_agent import CompiledAgent
from .compiling import compiled
from .growth import Growth
from .state import Counts, State, Tallies

NONE = -1
MAX_NOTE_CELLS = 200_000_000


@compiled
class OpenDecisions(NamedTuple):
    """A queue per context and action, as linked lists in one pool of slots."""

    oldest: Integers
    newest: Integers
    following: Integers
    """Per slot, the next in its queue, or the next free slot."""
    notes: Counts
    """Per slot, whatever the policy needs to remember."""
    first_free: Integers
    free_count: Tallies

    @classmethod
    def empty(cls, contexts: int, actions: int, note_size: int) -> Self:
        oldest, newest = np.full((contexts, actions), NONE), np.full((contexts, actions), NONE)
        slots, notes = np.zeros(0, np.int64), np.zeros((0, note_size))
        return cls(oldest, newest, slots, notes, np.zeros(1, np.int64), np.zeros(1, np.int64))

    def open_slot(self, context: int, action: int) -> int:
        slot = self.first_free[0]
        self.first_free[0] = self.following[slot]
        self.free_count[0] -= 1
        self.following[slot] = NONE
        if self.oldest[context, action] == NONE:
            self.oldest[context, action] = slot
        else:
            self.following[self.newest[context, action]] = slot
        self.newest[context, action] = slot
        return slot

    def moved_by_opening(self, context: int) -> list[np.ndarray]:
        queues = [self.oldest[context], self.newest[context], self.following]
        return [*queues, self.notes[self.first_free[0]], self.first_free, self.free_count]

    def close_slot(self, context: int, action: int) -> int:
        """The slot of the oldest such decision, or NONE. Its note lasts until the next opening."""
        slot = self.oldest[context, action]
        if slot != NONE:
            self.oldest[context, action] = self.following[slot]
            self.following[slot] = self.first_free[0]
            self.first_free[0] = slot
            self.free_count[0] += 1
        return slot

    def inherit(self, old: Self, growth: Growth) -> None:
        """Nothing: feedback on an earlier decision then counts as history."""

    def grown(self, extra: int) -> OpenDecisions:
        size, note_size = self.notes.shape
        if (size + extra) * note_size > MAX_NOTE_CELLS:
            raise ValueError(f"it cannot remember {size + extra:,} unanswered decisions")
        links = np.append(np.arange(size + 1, size + extra), self.first_free)
        return self._replace(
            following=np.append(self.following, links),
            notes=np.vstack([self.notes, np.zeros((extra, note_size))]),
            first_free=np.array([size]),
            free_count=self.free_count + extra,
        )

    def is_whole(self) -> bool:
        """Whether the queues and the free list stay in the pool and use each slot once."""
        following, unused = self.following.tolist(), set(range(len(self.following)))
        is_open = self.oldest != NONE
        for slot, end in zip(self.oldest[is_open].tolist(), self.newest[is_open], strict=True):
            while slot in unused and slot != end:
                unused.remove(slot)
                slot = following[slot]
            if slot not in unused or following[slot] != NONE:
                return False
            unused.remove(slot)
        slot = int(self.first_free[0])
        if self.free_count[0] != len(unused):
            return False
        while slot in unused:
            unused.remove(slot)
            slot = following[slot]
        return not unused


class RememberingAgent(CompiledAgent):
    """For policies with a `decisions` field. Compiled code cannot allocate, so this grows it."""

    remembers = True

    def reserve(self, decisions: int) -> None:
        memory = self.policy.decisions
        if memory.free_count[0] < decisions:
            extra = max(decisions, len(memory.following))
            self.policy = self.policy._replace(decisions=memory.grown(extra))

    def restore(self, state: State) -> None:
        self.reserve(len(state["decisions.following"]))
        super().restore(state)
        if not self.policy.decisions.is_whole():
            raise ValueError("its open decisions are inconsistent")
