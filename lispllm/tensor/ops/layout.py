"""Operations that rearrange entries and compute nothing."""

from __future__ import annotations

import math
from collections.abc import Sequence
from operator import attrgetter, itemgetter, methodcaller
from typing import Any

import numpy as np

from ..graph import Array, Axes, Dims, Kernel, Op, Size, Tensor, TensorError, node, show
from ..leaves import length, scalar
from .elementwise import gap


def along(axis: int, index: Any) -> tuple[Any, ...]:
    return (..., index) + (slice(None),) * (-axis - 1)


def resized(dims: Dims, axis: int, *new: Any) -> Dims:
    at = len(dims) + axis
    return dims[:at] + new + dims[at + 1 :]


class Part(Op):
    """A part of the argument. The gradients of all parts of one tensor fill one array."""

    view = True

    def spans(self, t: Tensor) -> list[tuple[float, float]]:
        """Runs of the argument's last axis that this part lies within."""
        return [(0, math.inf)]

    def place(self, t: Tensor, alone: bool) -> Kernel:
        """A function (whole, values) that adds values where this part lies, perhaps `alone`."""
        part = self.kernel(t)

        def write_into(whole: Array, values: Array) -> None:
            part(whole)[...] = values

        def add_into(whole: Array, values: Array) -> None:
            target = part(whole)
            target += values

        return write_into if alone else add_into


class Slice(Part):
    name = "slice"

    def shape(self, dims: Dims, axis: int, start: int, stop: int, step: int) -> Dims:
        if not 0 <= start <= stop <= dims[axis]:
            raise TensorError(
                f"slice: {start} to {stop} is not within the {dims[axis]} entries "
                f"on axis {len(dims) + axis} of {show(dims)}"
            )
        return resized(dims, axis, len(range(start, stop, step)))

    def kernel(self, t: Tensor) -> Kernel:
        return itemgetter(along(t.attrs[0], slice(*t.attrs[1:])))

    def follows(self, t: Tensor, axis: int) -> Axes | None:
        return None if axis == t.attrs[0] else (axis,)


class Index(Part):
    """One entry along an axis, which goes."""

    name = "row"

    def shape(self, dims: Dims, axis: int, at: int) -> Dims:
        if not 0 <= at < dims[axis]:
            raise TensorError(f"index {at} is out of range for {show(dims)}; indices count from 0")
        return resized(dims, axis)

    def kernel(self, t: Tensor) -> Kernel:
        return itemgetter(along(*t.attrs))

    def follows(self, t: Tensor, axis: int) -> Axes:
        return (axis if axis > t.attrs[0] else axis - 1,)


class Last(Part):
    """The last entry along an axis, which stays. The planner computes no more than this needs."""

    name = "last-row"

    def shape(self, dims: Dims, axis: int) -> Dims:
        if dims[axis] == 0:
            raise TensorError(f"last-row: {show(dims)} has no rows")
        return resized(dims, axis, 1)

    def kernel(self, t: Tensor) -> Kernel:
        return itemgetter(along(t.attrs[0], slice(-1, None)))

    def follows(self, t: Tensor, axis: int) -> Axes | None:
        return None if axis == t.attrs[0] else (axis,)


class Stretch(Part):
    """The run of a flat buffer that holds one weight."""

    name = "weight"

    def shape(self, flat: Dims, offset: int, dims: Dims) -> Dims:
        if len(flat) != 1 or offset + math.prod(dims) > flat[0]:
            raise TensorError(f"weight: {show(flat)} is not laid out like the model's weights")
        return dims

    def kernel(self, t: Tensor) -> Kernel:
        offset, dims = t.attrs
        run = slice(offset, offset + math.prod(dims))
        if t.lead:
            return lambda flat: flat[..., run].reshape(flat.shape[:-1] + dims)
        return lambda flat: flat[run].reshape(dims)

    def spans(self, t: Tensor) -> list[tuple[float, float]]:
        offset, dims = t.attrs
        return [(offset, offset + math.prod(dims))]


class Sized(Op):
    """An operation told its result's hidden and visible dimensions. See `sized`."""

    stacks = False

    def infer(self, args: Sequence[Tensor], attrs: tuple[Any, ...]) -> tuple[Dims, Dims]:
        lead, dims = (tuple([d if d >= 0 else args[d].feeds[0] for d in p]) for p in attrs[:2])
        return lead, dims

    @staticmethod
    def extent(pattern: Dims, args: Sequence[Any]) -> list[int]:
        return [d if d >= 0 else args[d] for d in pattern]


def sized(op: Sized, args: Sequence[Tensor], lead: Dims, dims: Dims, *attrs: Any) -> Tensor:
    """Variable lengths go last among the arguments, and their negative indices into the attrs."""
    sizes = list(dict.fromkeys([d for d in lead + dims if isinstance(d, Size)]))
    patterns = [
        tuple([sizes.index(d) - len(sizes) if isinstance(d, Size) else d for d in part])
        for part in (lead, dims)
    ]
    return node(op, (*args, *map(length, sizes)), (*patterns, *attrs))


class Broadcast(Sized):
    name = "broadcast"
    view = True

    def kernel(self, t: Tensor) -> Kernel:
        pattern, index, extent = t.attrs[0] + t.attrs[1], gap(t.args[0], t.rank), self.extent

        def spread(a: Array, *sizes: int) -> Array:
            shape = extent(pattern, sizes)
            if math.prod(shape) > 4096:
                return np.broadcast_to(a[index], shape)
            out = np.empty(shape, np.float32)  # writing a few out is quicker than making a view
            out[...] = a[index]
            return out

        return spread

    def gradient(self, t: Tensor, g: Tensor, i: int) -> Tensor:
        return g


class Assemble(Sized):
    """The gradient of a tensor, from the gradients of its parts."""

    name = "assemble"

    def kernel(self, t: Tensor) -> Kernel:
        pattern, places, extent = t.attrs[0] + t.attrs[1], t.attrs[2], self.extent

        def assemble(*args: Any) -> Array:
            whole = np.zeros(extent(pattern, args), np.float32)
            for place, values in zip(places, args, strict=False):
                place(whole, values)
            return whole

        return assemble


class Transpose(Op):
    name = "transpose"
    view = True

    def shape(self, dims: Dims, a: int, b: int) -> Dims:
        if len(dims) < 2:
            raise TensorError(f"transpose: needs a matrix, not {show(dims)}")
        return resized(resized(dims, a, dims[b]), b, dims[a])

    def kernel(self, t: Tensor) -> Kernel:
        a, b = t.attrs
        return attrgetter("mT") if {a, b} == {-2, -1} else methodcaller("swapaxes", a, b)

    def gradient(self, t: Tensor, g: Tensor, i: int) -> Tensor:
        return self(g, attrs=t.attrs)

    def follows(self, t: Tensor, axis: int) -> Axes:
        a, b = t.attrs
        return (b if axis == a else a if axis == b else axis,)


class NewAxis(Op):
    name = "reshape"
    view = True

    def shape(self, dims: Dims, axis: int) -> Dims:
        at = len(dims) + axis + 1
        return (*dims[:at], 1, *dims[at:])

    def kernel(self, t: Tensor) -> Kernel:
        return itemgetter(along(t.attrs[0], None))

    def gradient(self, t: Tensor, g: Tensor, i: int) -> Tensor:
        return index(g, attrs=(t.attrs[0], 0))

    def follows(self, t: Tensor, axis: int) -> Axes | None:
        return None if axis == t.attrs[0] else (axis if axis > t.attrs[0] else axis + 1,)


class Reshape(Op):
    """Reshape all but the first `kept` axes."""

    name = "reshape"
    view = True

    def shape(self, dims: Dims, kept: int, new: Dims) -> Dims:
        if any(isinstance(d, Size) for d in dims[kept:]) or math.prod(dims[kept:]) != math.prod(
            new
        ):
            raise TensorError(
                f"reshape: {show(dims)} and {show(dims[:kept] + new)} differ in how many "
                "numbers they hold"
            )
        return dims[:kept] + new

    def kernel(self, t: Tensor) -> Kernel:
        kept, new = len(t.lead) + t.attrs[0], t.attrs[1]
        return lambda x: x.reshape(x.shape[:kept] + new)

    def gradient(self, t: Tensor, g: Tensor, i: int) -> Tensor:
        kept = t.attrs[0]
        return self(g, attrs=(kept, t.args[0].shape[kept:]))

    def follows(self, t: Tensor, axis: int) -> Axes | None:
        return (axis + t.rank - t.args[0].rank,) if axis + t.rank < t.attrs[0] else None


class Concat(Op):
    name = "concat"

    def shape(self, *given: Any) -> Dims:
        *shapes, axis = given
        first = shapes[0]
        for dims in shapes:
            if len(dims) < -axis or resized(dims, axis, 0) != resized(first, axis, 0):
                raise TensorError(
                    f"concat: cannot join {show(first)} and {show(dims)}: "
                    "all their other sizes must be equal"
                )
        return resized(first, axis, sum(dims[axis] for dims in shapes))

    def kernel(self, t: Tensor) -> Kernel:
        axis, rank = t.attrs[0], t.rank
        if all(arg.lead == t.lead for arg in t.args):
            return lambda *parts: np.concatenate(parts, axis)

        def join(*parts: Array) -> Array:
            lead = np.broadcast_shapes(*[part.shape[:-rank] for part in parts])
            return np.concatenate([np.broadcast_to(p, lead + p.shape[-rank:]) for p in parts], axis)

        return join

    def gradient(self, t: Tensor, g: Tensor, i: int) -> Tensor:
        axis = t.attrs[0]
        start = sum(arg.shape[axis] for arg in t.args[:i])
        return cut(g, attrs=(axis, start, start + t.args[i].shape[axis], 1))

    def follows(self, t: Tensor, axis: int) -> Axes | None:
        return None if axis == t.attrs[0] else (axis,) * len(t.args)


class Opaque(Op):
    """A result that Python has already computed, the first argument, from the other arguments."""

    name = "a Python or Hy function"
    view = True
    stacks = False

    def shape(self, result: Dims, *sources: Dims) -> Dims:
        return result

    def kernel(self, t: Tensor) -> Kernel:
        return lambda result, *sources: result


cut, index, last, stretch = Slice(), Index(), Last(), Stretch()
broadcast, assemble = Broadcast(), Assemble()
swap, new_axis, reshape, concat, opaque = Transpose(), NewAxis(), Reshape(), Concat(), Opaque()


def transpose(t: Tensor) -> Tensor:
    return swap(t, attrs=(-2, -1))


def filled(dims: Dims, number: float) -> Tensor:
    return sized(broadcast, [scalar(number)], (), dims)


def spread_like(t: Tensor, like: Tensor) -> Tensor:
    if t.lead == like.lead and t.dims == like.dims:
        return t
    return sized(broadcast, [t], like.lead, like.dims)
