"""Operations that look along a whole axis: reductions, softmax, norms and the causal mask."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from ..graph import Array, Axes, Dims, Kernel, Op, Size, Tensor, TensorError, show
from ..leaves import length, scalar
from .elementwise import MASKED, div, equal, exp, greater, mul, sub
from .hidden import share
from .layout import broadcast, index, new_axis, resized, spread_like
from .linear import one_hot

_ONES = np.ones((4096, 1), np.float32)


def _row_sums(rows: Array) -> Any:
    """A product with a column is several times quicker than numpy's sum over short rows."""
    count = rows.shape[1]
    return rows.dot(_ONES[:count]) if count <= len(_ONES) else rows.sum(1, keepdims=True)


def _row_max(x: Array) -> Any:
    return np.maximum.reduce(x, -1, keepdims=True)


class Reduce(Op):
    """Reduce one axis to length 1. `neutral` is the entry that changes nothing."""

    def __init__(self, name: str, ufunc: np.ufunc, neutral: float) -> None:
        self.name, self.ufunc, self.neutral = name, ufunc, neutral

    def shape(self, dims: Dims, axis: int) -> Dims:
        if dims[axis] == 0 and self.neutral:
            raise TensorError(f"{self.name}: {show(dims)} is empty")
        return resized(dims, axis, 1)

    def kernel(self, t: Tensor) -> Kernel:
        reduce, axis = self.ufunc.reduce, t.attrs[0]
        return lambda x: reduce(x, axis, keepdims=True)

    def gradient(self, t: Tensor, g: Tensor, i: int) -> Tensor:
        (x,) = t.args
        if self is total:
            return spread_like(g, x)
        winners = equal(x, t)
        return mul(winners, div(g, total(winners, attrs=t.attrs)))

    def follows(self, t: Tensor, axis: int) -> Axes | None:
        return None if axis == t.attrs[0] else (axis,)

    def causal(self, t: Tensor, *known: float | None) -> bool:
        return t.attrs[0] == -1 and known[0] == self.neutral


class Mean(Reduce):
    def kernel(self, t: Tensor) -> Kernel:
        axis = t.attrs[0]
        return lambda x: np.add.reduce(x, axis, keepdims=True) / x.shape[axis]

    def gradient(self, t: Tensor, g: Tensor, i: int) -> Tensor:
        count = t.args[0].dims[t.attrs[0]]
        each = share(g, length(count)) if isinstance(count, Size) else div(g, scalar(count))
        return spread_like(each, t.args[0])


total = Reduce("sum", np.add, 0)
largest = Reduce("max", np.maximum, MASKED)
mean = Mean("mean", np.add, np.nan)  # no entry leaves a mean unchanged


def reduced(op: Op, t: Tensor, axis: int | None = None) -> Tensor:
    """Reduce and drop one axis, or all of them."""
    for each in [-1] * t.rank if axis is None else [axis]:
        t = index(op(t, attrs=(each,)), attrs=(each, 0))
    return t


class RowOp(Op):
    """An operation on each row by itself, shaped like its first argument."""

    def shape(self, dims: Dims, *rest: Any) -> Dims:
        if not dims or dims[-1] == 0:
            raise TensorError(f"{self.name}: needs a row of numbers, not {show(dims)}")
        return dims

    def follows(self, t: Tensor, axis: int) -> Axes | None:
        return None if axis == -1 else (axis,) * len(t.args)


class Softmax(RowOp):
    name = "softmax"
    in_place = True

    def kernel(self, t: Tensor) -> Kernel:
        return _softmax

    def gradient(self, t: Tensor, g: Tensor, i: int) -> Tensor:
        return softmax_slope(g, t)

    def triangle(self, t: Tensor, *known: float | None) -> float | None:
        return 0 if known[0] == MASKED else None

    def causal(self, t: Tensor, *known: float | None) -> bool:
        return known[0] == MASKED


def _softmax(x: Array, spare: Array | None = None) -> Array:
    rows = x.reshape(-1, x.shape[-1])
    out, firsts = None if spare is None else rows, rows[:, 0]
    # Finding each row's maximum costs as much as the exponentials, and is only there to keep them
    # in range. They are in range if no entry is large and each row's first is not tiny.
    if not (x.size and rows.item(rows.argmax()) < 60 and firsts.item(firsts.argmin()) > -20):
        rows = out = np.subtract(rows, _row_max(rows), out)
    e: Array = np.exp(rows, out)
    e /= _row_sums(e)
    return e.reshape(x.shape)


class SoftmaxSlope(RowOp):
    name = "softmax"
    in_place = True

    def kernel(self, t: Tensor) -> Kernel:
        def slope(g: Array, y: Array, out: Array | None = None) -> Array:
            result: Array = np.subtract(g, np.vecdot(g, y)[..., None], None if out is y else out)
            result *= y
            return result

        return slope


class LogSoftmax(RowOp):
    name = "log-softmax"

    def kernel(self, t: Tensor) -> Kernel:
        def log_softmax(x: Array) -> Array:
            shifted: Array = (x - _row_max(x)).reshape(-1, x.shape[-1])
            shifted -= np.log(_row_sums(np.exp(shifted)))
            return shifted.reshape(x.shape)

        return log_softmax

    def gradient(self, t: Tensor, g: Tensor, i: int) -> Tensor:
        return sub(g, mul(exp(t), total(g, attrs=(-1,))))


class CrossEntropy(Op):
    """For each row of logits, minus the log-probability of its target."""

    name = "cross-entropy"

    def shape(self, logits: Dims, targets: Dims) -> Dims:
        if logits[:-1] != targets or isinstance(logits[-1], Size):
            raise TensorError(
                f"cross-entropy: logits {show(logits)} need one target a row, not {targets[0]}"
            )
        return targets

    def kernel(self, t: Tensor) -> Kernel:
        def cross_entropy(logits: Array, targets: Array) -> Any:
            shifted = (logits - _row_max(logits)).reshape(-1, logits.shape[-1])
            starts = np.arange(0, shifted.size, shifted.shape[1]).reshape(logits.shape[:-1])
            chosen = shifted.take(starts + targets)
            return np.log(_row_sums(np.exp(shifted, shifted))).reshape(chosen.shape) - chosen

        return cross_entropy

    def gradient(self, t: Tensor, g: Tensor, i: int) -> Tensor:
        logits, targets = t.args
        error = sub(softmax(logits), one_hot(targets, attrs=logits.shape[-1:]))
        same = g.op is broadcast and g.args[0].dims == (1,)  # for every row, as under a mean
        return mul(error, g.args[0] if same else new_axis(g, attrs=(-1,)))


class Normalize(RowOp):
    """Give each row a mean square of 1, after taking its mean away if `centre`."""

    name = "layernorm"

    def shape(self, dims: Dims, *rest: Any) -> Dims:
        return (*super().shape(dims)[:-1], int(dims[-1]))  # its kernels are made for one width

    def kernel(self, t: Tensor) -> Kernel:
        (centre, epsilon), width, shape = t.attrs, t.shape[-1], t.shape
        each, (means, mean_products) = np.full(width, 1 / width, np.float32), _averagers(t)
        floor = np.array(epsilon, np.float32)

        def one_row(x: Array) -> Any:  # as in generation: Python's floats are quicker
            row = x.ravel()
            if centre:
                row = row - row.dot(each)
            variance = float(row.dot(row)) / width + epsilon
            return (row * (variance**-0.5 if variance > 0 else np.nan)).reshape(shape)

        def normalize(x: Array) -> Any:
            if centre:
                x = x - means(x)
            return np.divide(x, np.sqrt(mean_products(x, x) + floor), x if centre else None)

        return normalize if t.lead or set(t.dims[:-1]) - {1} else one_row

    def gradient(self, t: Tensor, g: Tensor, i: int) -> Tensor:
        return normalize_slope(g, t, t.args[0], attrs=t.attrs)


def _averagers(t: Tensor) -> tuple[Kernel, Kernel]:
    """Functions that give, as a column, each row's mean, and the mean product of two rows."""
    width = t.shape[-1]
    each, part = np.full((width, 1), 1 / width, np.float32), np.array(1 / width, np.float32)
    if t.rank == 2 and not t.lead and width <= 64:  # these start sooner
        return lambda x: x.dot(each), lambda a, b: (a * b).dot(each)
    return lambda x: x @ each, lambda a, b: np.vecdot(a, b)[..., None] * part


class NormalizeSlope(RowOp):
    name = "layernorm"

    def kernel(self, t: Tensor) -> Kernel:
        centre, floor = t.attrs[0], np.array(t.attrs[1], np.float32)
        means, mean_products = _averagers(t)

        def slope(g: Array, y: Array, x: Array) -> Array:
            result: Array = y * mean_products(g, y)
            np.subtract(g, result, result)
            if centre:
                result -= means(g)
                x = x - means(x)
            result /= np.sqrt(mean_products(x, x) + floor)
            return result

        return slope


def _triangle(count: int, below: float, above: float) -> Array:
    return (_kept_triangle if count <= 256 else _new_triangle)(count, below, above)


def _new_triangle(count: int, below: float, above: float) -> Array:
    return np.where(np.tri(count, dtype=bool), np.float32(below), np.float32(above))


_kept_triangle = lru_cache(maxsize=64)(_new_triangle)


class CausalMask(Op):
    """-inf above the diagonal. Given only the last rows of a square, it masks them as the last."""

    name = "causal-mask"
    in_place = True

    def shape(self, dims: Dims, partial: bool = False) -> Dims:
        if not partial and (len(dims) < 2 or dims[-1] != dims[-2]):
            raise TensorError(f"causal-mask: needs square scores, time × time, not {show(dims)}")
        return dims

    def kernel(self, t: Tensor) -> Kernel:
        def mask(x: Array, out: Array | None = None) -> Array:
            out = x.copy() if out is None else out
            count = x.shape[-2]
            corner = out[..., x.shape[-1] - count :]
            np.minimum(corner, _triangle(count, np.inf, MASKED), out=corner)
            return out

        return mask

    def gradient(self, t: Tensor, g: Tensor, i: int) -> Tensor:
        zero_there = g.op is softmax_slope and g.args[1].args[0] is t
        return g if zero_there else lower_triangle(g)

    def follows(self, t: Tensor, axis: int) -> Axes | None:
        return None if axis == -1 else (axis,)

    def narrowed(self, t: Tensor, args: Sequence[Tensor]) -> Tensor:
        return args[0] if args[0].dims[-2] == 1 else self(*args, attrs=(True,))

    def triangle(self, t: Tensor, *known: float | None) -> float:
        return MASKED

    def causal(self, t: Tensor, *known: float | None) -> bool:
        return True


class LowerTriangle(RowOp):
    name = "causal-mask"
    in_place = True

    def kernel(self, t: Tensor) -> Kernel:
        return lambda x, out=None: np.multiply(x, _triangle(x.shape[-1], 1, 0), out)


class KeepTop(RowOp):
    """-inf for all but the likeliest logits: `count` of them, or the fewest that reach `mass`."""

    name = "top-k"

    def kernel(self, t: Tensor) -> Kernel:
        count, mass = t.attrs

        def keep(x: Array) -> Array:
            ranked = -np.sort(-x)
            if count:
                least = ranked[..., :count][..., -1:]
            else:
                short = np.cumsum(_softmax(ranked), -1, np.float64)[..., :-1] < mass
                least = np.take_along_axis(ranked, short.sum(-1, keepdims=True), -1)
            return np.where(x < least, np.float32(MASKED), x)

        return keep

    def gradient(self, t: Tensor, g: Tensor, i: int) -> Tensor:
        return mul(g, greater(t, scalar(MASKED)))


softmax, softmax_slope, log_softmax = Softmax(), SoftmaxSlope(), LogSoftmax()
normalize, normalize_slope, cross_entropy = Normalize(), NormalizeSlope(), CrossEntropy()
causal_mask, lower_triangle, keep_top = CausalMask(), LowerTriangle(), KeepTop()
