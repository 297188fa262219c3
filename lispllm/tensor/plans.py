"""Plans: a program together with where its inputs come from, to run again on new feeds."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import cores
from .graph import INPUT, Array, Feed, Size, Tensor, ancestry, concrete, upward
from .ops.hidden import lane_mean
from .ops.linear import product
from .program import Program

Poll = Callable[[], None]
Feeds = tuple[Feed, ...]

CHUNK_ELEMENTS = 2**23  # a batch runs in chunks whose largest tensor is about 32 MB at most
CHUNK_ROWS = 1024  # enough for matrix products at full speed, and few enough to stay in the cache
THREAD_ELEMENTS = 2**20  # with less work than this in all, a second thread costs more than it saves
LIGHT_PRODUCTS = range(2**18, 2**24)  # multiplications: BLAS would share them, to little gain


class Plan:
    """Computes `outputs` for any tensor of the same form as the one that had these `feeds`."""

    def __init__(self, order: Sequence[Tensor], feeds: Feeds) -> None:
        self.leaves = {t.feeds[0]: t for t in order if t.op is INPUT}
        extra = [feed for feed in self.leaves if feed not in feeds]
        self.constants = [feed.value for feed in extra]
        self.inputs = (*feeds, *extra)
        # Rewriting may have looked at a length. The plan is then good for those lengths alone.
        looked = any(t.form.pinned for t in order)
        self.sizes = [(i, f) for i, f in enumerate(feeds) if looked and isinstance(f, Size)]

    def seal(self) -> None:
        """Let go of the feeds that the plan was made from."""
        self.leaves, self.inputs = {}, ()

    def fits(self, feeds: Feeds) -> bool:
        return not self.sizes or all(feeds[i] is length for i, length in self.sizes)

    def run(self, feeds: Feeds, poll: Poll) -> Sequence[Array]:
        raise NotImplementedError


class WholePlan(Plan):
    """Runs from scratch. A batch whose lanes never meet runs in chunks, side by side."""

    def __init__(
        self, outputs: Sequence[Tensor], feeds: Feeds, separable: bool, thrifty: bool = True
    ) -> None:
        order = ancestry(outputs)
        super().__init__(order, feeds)
        self.program = Program(outputs, self.inputs, thrifty=thrifty)
        products = [t for t in order if t.op is product]
        work = [math.prod(t.shape) * t.args[0].shape[-1] for t in products]
        self.light = max(work, default=0) in LIGHT_PRODUCTS
        batches = {t.lanes for t in self.leaves.values()} - {None}
        self.lanes: int | None = None
        if separable and len(batches) == 1 and (batch := batches.pop()) in feeds:
            self.lanes = feeds.index(batch)
            self.batched = [self.inputs.index(f) for f, t in self.leaves.items() if t.lanes]
            self.joined = [t.lanes is not None for t in outputs]
            # Sizes of one lane's tensors, as of now: near enough for choosing chunks later too.
            each = [math.prod(concrete(t.lead[:-1] + t.dims)) for t in order if t.lanes]
            self.largest, self.work = max(*each, 1), sum(each)
            self.rows = max([t.shape[-2] for t in products if t.lanes] + [1])
        self.seal()

    def run(self, feeds: Feeds, poll: Poll) -> Sequence[Array]:
        values = [feed.value for feed in feeds] + self.constants
        if self.lanes is None and self.light:
            with cores.one_each():
                return self.once(values, poll)
        if self.lanes is None:
            return self.once(values, poll)
        slot, count = self.lanes, values[self.lanes]
        threads = cores.available() if count * self.work > THREAD_ELEMENTS else 1
        threads = max(1, min(threads, count, count * self.rows // cores.ROWS_PER_THREAD))
        each = max(self.largest / CHUNK_ELEMENTS, self.rows / CHUNK_ROWS)
        rounds = math.ceil(count * each / threads)
        chunks = cores.shares(count, rounds * threads)
        if len(chunks) == 1:
            return self.once(values, poll)

        def run_chunk(chunk: slice) -> Sequence[Array]:
            own = list(values)
            own[slot] = chunk.stop - chunk.start
            for i in self.batched:
                own[i] = own[i][chunk]
            results = zip(self.once(own, poll), self.joined, strict=True)
            # What has no lanes is a mean over them, or a gradient of one, or the same for all.
            return [value if joined else value * (own[slot] / count) for value, joined in results]

        totals: list[Any] = [[] if joined else None for joined in self.joined]
        for results in cores.each(run_chunk, chunks, threads):
            for i, value in enumerate(results):
                if self.joined[i]:
                    totals[i].append(value)
                elif totals[i] is None:
                    totals[i] = value
                else:
                    totals[i] += value
        return [np.concatenate(t) if isinstance(t, list) else t for t in totals]

    @np.errstate(all="ignore")  # NaN and infinity are values; `sample` refuses NaN
    def once(self, values: list[Any], poll: Poll) -> Sequence[Array]:
        return self.program.run(self.program.prepare(values, poll), poll)


def lanes_never_meet(roots: Sequence[Tensor]) -> bool:
    """Whether a mean over the batch, if there is one, is the last thing computed."""
    return not any(arg.op is lane_mean for t in ancestry(roots) for arg in t.args)


def batch_means(roots: Sequence[Tensor]) -> list[list[Tensor]]:
    """The last means beneath the roots, batch by batch; none if the roots are just one batch's."""
    if not any(type(feed) is Size and feed.kind == "lanes" for t in roots for feed in t.feeds):
        return []
    order = upward(
        roots, lambda t: t.args if t.value is None and not t.lead and t.op is not lane_mean else ()
    )
    batches: dict[Size | None, list[Tensor]] = {}
    for t in order:
        if t.op is lane_mean and t.value is None:
            batches.setdefault(t.args[0].lanes, []).append(t)
    means = list(batches.values())
    return [] if len(means) == 1 and set(means[0]) <= set(roots) else means
