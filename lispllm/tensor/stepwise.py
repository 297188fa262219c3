"""The plan for a sequence that grows: it keeps the causal rows, and computes only the new ones."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from threading import Semaphore
from typing import Any

import numpy as np

from . import cores
from .demand import KEEP, NEW_ROWS, Demand
from .graph import Array, Size, Tensor, ancestry
from .ops.layout import along, last, resized
from .plans import Feeds, Plan, Poll
from .program import Program

CHUNK_ROWS = 256  # a long prompt is read in chunks, which skips most of the masked triangle
MAX_MEMORIES = 4


@dataclass(eq=False)
class Memory:
    """The kept rows of one sequence, with the inputs that they are right for."""

    plan: StepwisePlan
    settings: list[Any]
    sequences: list[Array] = field(default_factory=list)
    rows: int = 0
    buffers: dict[int, Array] = field(default_factory=dict)

    def agreement(self, settings: list[Any], sequences: list[Array], limit: int) -> int:
        """How many of the kept rows hold for these inputs."""
        if not _same(self.settings, settings):
            return 0
        rows = min(self.rows, limit)
        for old, new in zip(self.sequences, sequences, strict=False):
            if old[:rows].tobytes() != new[:rows].tobytes():
                differ = (old[:rows] != new[:rows]).reshape(rows, -1).any(axis=1)
                rows = int(differ.argmax())
        return rows

    def keep(self, number: int, axis: int, new: Array, count: int) -> Any:
        """Write new rows after those in a buffer, making `count` in all, and give all of them."""
        start, buffer = count - new.shape[axis], self.buffers.get(number)
        if buffer is None or buffer.shape[axis] < count:
            room = max(64, 1 << (count - 1).bit_length())
            grown = np.empty(resized(new.shape, axis, room), new.dtype)
            if buffer is not None:
                old = along(axis, slice(start))
                grown[old] = buffer[old]
            buffer = self.buffers[number] = grown
        buffer[along(axis, slice(start, count))] = new
        return buffer[along(axis, slice(count))]


def _same(old: list[Any], new: list[Any]) -> bool:
    """Large arrays, such as the weights, count as equal only if they are one array."""
    for a, b in zip(old, new, strict=True):
        if a is not b and not (np.size(a) < 2**16 and np.array_equal(a, b)):
            return False
    return True


class StepwisePlan(Plan):
    """`memories` is shared by an engine's plans, newest last, so that their total is bounded."""

    def __init__(
        self, roots: Sequence[Tensor], feeds: Feeds, time: Size, memories: list[Memory]
    ) -> None:
        demand = Demand(roots, time)
        super().__init__(demand.order, feeds)
        self.memories, self.reused = memories, 0
        self.time = feeds.index(time)
        self.chunk = None if demand.rereads else CHUNK_ROWS
        timed = {feed for feed, t in self.leaves.items() if time in t.dims}
        read = {feed for t in demand.kept for feed in t.feeds}
        self.timed = [i for i, feed in enumerate(feeds) if feed in timed]
        self.fixed = [i for i, feed in enumerate(feeds) if feed not in timed and feed is not time]
        self.sequences = [i for i in self.timed if feeds[i] in read]
        self.settings = [i for i in self.fixed if feeds[i] in read]

        extra = (NEW_ROWS.feeds[0], KEEP.feeds[0])
        self.programs = []  # for several new rows, and for one
        for one_new_row in (False, True):
            whole = demand.rewrite(one_new_row)
            outputs = [whole[t] for t in roots]
            self.programs.append(Program(outputs, (*self.inputs, *extra), {time, *timed, *extra}))
        self.prepared: list[tuple[list[Any], list[Any]] | None] = [None, None]
        self.kept = len(demand.kept)
        self.seal()

    def run(self, feeds: Feeds, poll: Poll) -> Sequence[Array]:
        values = [feed.value for feed in feeds] + self.constants
        count = values[self.time]
        memory = self.recall(values)
        self.reused = memory.rows if self.kept else 0
        if self.chunk and count - memory.rows > self.chunk:
            results = self.in_chunks(values, memory, self.chunk, poll)
        else:
            results = self.advance(values, count - memory.rows, memory.keep, poll)
            memory.rows = count
        return [np.array(result) for result in results]  # never views of the buffers

    def in_chunks(self, values: list[Any], memory: Memory, most: int, poll: Poll) -> Any:
        """Chunks run side by side, each waiting at every buffer for the one before it."""
        first, threads = memory.rows, cores.available()
        new = values[self.time] - first
        threads = min(threads, new // (most // 2))
        chunks = cores.shares(new, math.ceil(new / most / threads) * threads)
        written = [Semaphore(0) for _ in chunks]

        def read(i: int) -> Sequence[Array]:
            def keep(*what: Any) -> Any:
                if i:
                    written[i - 1].acquire()
                rows = memory.keep(*what)
                written[i].release()
                return rows

            own, stop = list(values), first + chunks[i].stop
            own[self.time] = stop
            for slot in self.timed:
                own[slot] = own[slot][:stop]
            try:
                return self.advance(own, chunks[i].stop - chunks[i].start, keep, poll)
            finally:
                written[i].release(self.kept + 1)  # after an interrupt, the next must not hang

        for i, results in enumerate(cores.each(read, range(len(chunks)), threads)):
            memory.rows, last_results = first + chunks[i].stop, results
        return last_results

    def recall(self, values: list[Any]) -> Memory:
        """The memory that agrees with these inputs for longest, cut back to where it does."""
        count = values[self.time]
        settings, sequences = (
            [values[i] for i in self.settings],
            [values[i] for i in self.sequences],
        )
        rows, best = 0, None
        for memory in reversed(self.memories):
            if memory.plan is self:
                n = memory.agreement(settings, sequences, count - 1)
                if n > rows or best is None:
                    rows, best = n, memory
                if n == count - 1:
                    break
        # A window that has slid takes over its own memory. Another text leaves it for its owner.
        if best is None or (2 * rows < best.rows - 2 and best.rows != count):
            rows, best = 0, Memory(self, settings)
        self.memories[:] = [*[m for m in self.memories if m is not best][1 - MAX_MEMORIES :], best]
        best.rows = rows  # first, so that an interrupt leaves no row claimed that is not right
        best.settings, best.sequences = settings, sequences
        return best

    @np.errstate(all="ignore")
    def advance(
        self, values: list[Any], new: int, keep: Callable[..., Any], poll: Poll
    ) -> Sequence[Array]:
        values, which = [*values, new, keep], int(new == 1)
        program, prepared = self.programs[which], self.prepared[which]
        fixed = [values[i] for i in self.fixed]
        if prepared is None or not _same(prepared[0], fixed):
            registers = program.prepare(values, poll)
            prepared = self.prepared[which] = fixed, registers[len(values) :]
        return program.run([*values, *prepared[1]], poll)


def time_of(roots: Sequence[Tensor]) -> Size | None:
    """The length of the sequence whose last row the roots are about, if they are."""
    order = ancestry(roots)
    tails = [t for t in order if t.op is last]
    if not tails or any(t.lanes for t in order if not t.args):
        return None
    tail = max(tails, key=lambda t: t.form.depth)
    time = tail.args[0].dims[tail.attrs[0]]
    return time if isinstance(time, Size) and not any(time in t.dims for t in roots) else None
