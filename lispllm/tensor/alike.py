"""Variations of one computation, such as the runs of a sweep, as the lanes of one batch.

The graphs are walked down together from their roots. Where they stop applying the same operations
are the *sources*. Those are computed first and laid end to end, and the rest is built once upon
them, so it is planned once and each weight is read once for all the runs.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from .graph import Array, Feed, Size, Tensor, leaf, node, size, upward
from .ops.hidden import lane_mean

Runs = tuple[Tensor, ...]  # what each run has at one place in the graph
Compute = Callable[[Sequence[Tensor]], Sequence[Array]]

MAX_ELEMENTS = 2**24  # in all the sources of a batch


def force_alike(runs: Runs, compute: Compute) -> None:
    """Give each tensor its value: in one batch if they are alike, and otherwise in smaller ones."""
    if not _batched(runs, compute):
        force_alike(runs[: len(runs) // 2], compute)
        force_alike(runs[len(runs) // 2 :], compute)


def _batched(runs: Runs, compute: Compute) -> bool:
    if _equal(runs):
        [value] = compute(runs[:1])
        for t in runs:
            t.value = value
        return True
    below: dict[Runs, list[Runs]] = {}
    order = upward([runs], lambda place: below.setdefault(place, _arguments(place)))
    sources = [p for p in order if not below[p] and (p[0].lanes or not _equal(p))]
    lanes = runs[0].lanes
    count = lanes.value if lanes else 1
    elements = len(runs) * count * sum(math.prod(place[0].shape) for place in sources)
    if elements > MAX_ELEMENTS or not all(_joinable(place, lanes) for place in sources):
        return False

    for place in sources:
        if all(t.op is lane_mean for t in place):  # beneath a mean is a batch of its own
            force_alike(tuple([t.args[0] for t in place]), compute)
    distinct = {t.key: t for place in sources for t in place}
    values = dict(zip(distinct, compute(list(distinct.values())), strict=True))
    built = {place: place[0] for place in order}
    for place in sources:
        shape = (count, *place[0].shape)
        joined = np.concatenate([np.broadcast_to(values[t.key], shape) for t in place])
        built[place] = leaf(Feed(joined), place[0].dims, (size("lanes", len(joined)),))
    for place in order:
        if args := tuple([built[arg] for arg in below[place]]):
            built[place] = node(place[0].op, args, place[0].attrs)

    [results] = compute([built[runs]])
    for i, t in enumerate(runs):
        t.value = results[i * count : (i + 1) * count] if t.lanes else results[i * count]
    return True


def _equal(runs: Runs) -> bool:
    form, feeds = runs[0].key
    return all(t.form is form and t.feeds == feeds for t in runs)


def _arguments(runs: Runs) -> list[Runs]:
    """Each argument in every run, if the runs apply one operation and do not all give one value."""
    op, attrs, count = runs[0].op, runs[0].attrs, len(runs[0].args)
    for t in runs:
        form = t.form
        if form.op is not op or form.attrs != attrs or len(t.args) != count or t.value is not None:
            return []
    return list(zip(*[t.args for t in runs], strict=True)) if op.stacks and not _equal(runs) else []


def _joinable(runs: Runs, lanes: Size | None) -> bool:
    """Whether they have one shape. Runs on different tokens stay apart, as they may in length."""
    same_tokens = runs[0].attrs != ("ids",) or _equal(runs)
    return same_tokens and all(t.dims == runs[0].dims and t.lanes in (None, lanes) for t in runs)
