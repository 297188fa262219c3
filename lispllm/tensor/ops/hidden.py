"""Operations on the hidden axes: fused siblings ("heads") and the examples of a batch ("lanes")."""

from __future__ import annotations

from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from ..graph import Array, Axes, Dims, Kernel, Op, Tensor, TensorError, show
from ..leaves import length
from .layout import Part, spread_like

Attrs = tuple[Any, ...]


def head_count(t: Tensor) -> int:
    """How many siblings `t` stands for; 0 if it has no such axis."""
    return t.form.lead[0] if len(t.form.lead) == 2 else 0


def _lead(heads: int, t: Tensor) -> Dims:
    lanes = t.lanes
    return (heads, lanes or 1) if heads > 1 else (lanes,) if lanes else ()


def _selector(indices: Sequence[int]) -> Any:
    """An index for numpy that gives a view where it can."""
    if len(indices) == 1:
        return indices[0]
    step = indices[1] - indices[0]
    if step > 0 and tuple(indices) == tuple(range(indices[0], indices[-1] + 1, step)):
        return slice(indices[0], indices[-1] + 1, step)
    return list(indices)


class Split(Part):
    """Blocks of `width` columns, by number: one is a head's weights, several are siblings."""

    name = "split"
    stacks = False

    def infer(self, args: Sequence[Tensor], attrs: Attrs) -> tuple[Dims, Dims]:
        width, blocks = attrs
        dims = args[0].dims
        if not dims or dims[-1] % width or max(blocks) >= dims[-1] // width:
            raise TensorError(f"{show(dims)} has no block {max(blocks)} of {width} columns")
        return _lead(len(blocks), args[0]), (*dims[:-1], width)

    def _blocks(self, t: Tensor, chosen: Any) -> Kernel:
        """The chosen blocks, on the first axis."""
        width, rank = t.attrs[0], t.rank + 1  # with an axis for the lanes
        tail = (t.args[0].shape[-1] // width, width)
        order, lanes = (rank - 1, *range(rank - 1), rank), () if t.lanes else (1,)
        return lambda x: x.reshape(lanes + x.shape[:-1] + tail).transpose(order)[chosen]

    def kernel(self, t: Tensor) -> Kernel:
        width, blocks = t.attrs
        if len(blocks) == 1:
            return itemgetter((..., slice(blocks[0] * width, (blocks[0] + 1) * width)))
        return self._blocks(t, _selector(blocks))

    def spans(self, t: Tensor) -> list[tuple[float, float]]:
        width, blocks = t.attrs
        return [(block * width, (block + 1) * width) for block in blocks]

    def place(self, t: Tensor, alone: bool) -> Kernel:
        every, chosen = self._blocks(t, ...), _selector(t.attrs[1])
        if not isinstance(chosen, list):
            return super().place(t, alone)

        def add_each(whole: Array, values: Array) -> None:
            for block, value in zip(chosen, values, strict=True):  # a block may repeat
                every(whole)[block] += value

        return add_each

    def follows(self, t: Tensor, axis: int) -> Axes | None:
        return None if axis == -1 else (axis,)


class Merge(Op):
    """Siblings side by side: the fused form of `concat`."""

    name = "merge"
    view = True

    def infer(self, args: Sequence[Tensor], attrs: Attrs) -> tuple[Dims, Dims]:
        *rows, width = args[0].dims
        return _lead(1, args[0]), (*rows, width * head_count(args[0]))

    def kernel(self, t: Tensor) -> Kernel:
        order = (*range(1, t.rank + 1), 0, t.rank + 1)
        first, width = 1 if t.lanes else 2, t.shape[-1:]
        return lambda x: x.transpose(order).reshape(x.shape[first:-1] + width)

    def gradient(self, t: Tensor, g: Tensor, i: int) -> Tensor:
        return split(g, attrs=(t.args[0].shape[-1], tuple(range(head_count(t.args[0])))))

    def follows(self, t: Tensor, axis: int) -> Axes | None:
        return None if axis == -1 else (axis,)


class AcrossHeads(Op):
    """An operation that leaves the visible axes as they are."""

    def follows(self, t: Tensor, axis: int) -> Axes:
        return (axis,) * len(t.args)

    def triangle(self, t: Tensor, *known: float | None) -> float | None:
        return known[0] if len(set(known)) == 1 else None


class Select(AcrossHeads, Part):
    """Some of the siblings."""

    name = "select"

    def infer(self, args: Sequence[Tensor], attrs: Attrs) -> tuple[Dims, Dims]:
        return _lead(len(attrs), args[0]), args[0].dims

    def kernel(self, t: Tensor) -> Kernel:
        chosen = _selector(t.attrs)
        return itemgetter((chosen, ...) if t.lead else (chosen, 0, ...))


class Interleave(AcrossHeads):
    """Siblings computed apart, such as live heads and ablated ones. attrs[i] places argument i."""

    name = "interleave"

    def infer(self, args: Sequence[Tensor], attrs: Attrs) -> tuple[Dims, Dims]:
        widest = max(args, key=lambda arg: arg.lanes is not None)
        return _lead(sum(map(len, attrs)), widest), args[0].dims

    def kernel(self, t: Tensor) -> Kernel:
        heads, places = head_count(t), [_selector(place) for place in t.attrs]
        batched = [i for i, arg in enumerate(t.args) if arg.lanes]
        rank, hidden = t.rank, len(t.args[0].lead)

        def interleave(*parts: Array) -> Array:
            lanes = parts[batched[0]].shape[-rank - 1] if batched else 1
            out = np.empty((heads, lanes, *parts[0].shape[hidden:]), parts[0].dtype)
            for place, part in zip(places, parts, strict=True):
                out[place] = part
            return out

        return interleave

    def gradient(self, t: Tensor, g: Tensor, i: int) -> Tensor:
        return select(g, attrs=t.attrs[i])


class Collapse(Op):
    """Undo the broadcasting of hidden axes: sum the siblings, the lanes or both."""

    name = "collapse"

    def infer(self, args: Sequence[Tensor], attrs: Attrs) -> tuple[Dims, Dims]:
        keep_heads, keep_lanes = attrs
        x = args[0]
        if keep_heads:
            return (head_count(x), 1), x.dims
        return (x.lanes,) if keep_lanes else (), x.dims

    def kernel(self, t: Tensor) -> Kernel:
        keep_heads, keep_lanes = t.attrs
        axes = (1,) if keep_heads else (0,) if keep_lanes else tuple(range(len(t.args[0].lead)))
        return lambda x: np.add.reduce(x, axes, keepdims=keep_heads)


class LaneMean(Op):
    """The mean over the examples of a batch."""

    name = "batch-mean"
    stacks = False

    def infer(self, args: Sequence[Tensor], attrs: Attrs) -> tuple[Dims, Dims]:
        return (), args[0].dims

    def kernel(self, t: Tensor) -> Kernel:
        return lambda x: np.add.reduce(x) / len(x)

    def gradient(self, t: Tensor, g: Tensor, i: int) -> Tensor:
        lanes = t.args[0].lanes
        assert lanes
        return spread_like(share(g, length(lanes)), t.args[0])


class Share(Op):
    """A tensor divided by a variable length."""

    name = "share"

    def shape(self, dims: Dims, count: Dims) -> Dims:
        return dims

    def kernel(self, t: Tensor) -> Kernel:
        return lambda x, count: x / count


split, merge, select, interleave = Split(), Merge(), Select(), Interleave()
collapse, lane_mean, share = Collapse(), LaneMean(), Share()
