"""Matrix products and table look-ups."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from .. import cores
from ..graph import Array, Axes, Dims, Kernel, Op, Size, Tensor, TensorError, node, show
from .elementwise import gap
from .layout import index, new_axis, resized, transpose

LARGE = 2**19  # weights in a matrix
FEW_ROWS = 16
TILE = 64, 384  # rows and columns


class Product(Op):
    name = "matmul"

    def shape(self, a: Dims, b: Dims) -> Dims:
        if a[-1] != b[-2]:
            raise mismatch(a, b)
        if len(b) > 2 and a[:-2] != b[:-2]:
            raise TensorError(
                f"matmul: cannot multiply {show(a)} by {show(b)}: their leading sizes differ"
            )
        return (*a[:-1], b[-1])

    def kernel(self, t: Tensor) -> Kernel:
        a, b = t.args
        if b.lead:
            widen = gap(b, a.rank)
            return np.matmul if a.rank == b.rank else lambda x, w: x @ w[widen]
        if b.rank > 2:
            return np.matmul
        matrix, weights = a.rank == 2 and not a.lead, math.prod(b.shape)
        if matrix and weights <= 2**16:
            return np.ndarray.dot  # it starts sooner, but copies a strided matrix
        if matrix and a.dims[0] == 1:
            return np.matmul
        return _distinct_rows if a.lanes and weights >= LARGE else _all_rows_at_once

    def gradient(self, t: Tensor, g: Tensor, i: int) -> Tensor:
        a, b = t.args
        if i == 0:
            return product(g, transpose(b))
        if b.rank == 2 and not b.lead:
            return outer_sum(a, g)
        return product(transpose(a), g)

    def follows(self, t: Tensor, axis: int) -> Axes:
        if axis == -1:
            return None, -1
        return axis, axis if axis < -2 and t.args[1].rank > 2 else None

    def causal(self, t: Tensor, *known: float | None) -> bool:
        return known[0] == 0


def mismatch(a: Dims, b: Dims) -> TensorError:
    return TensorError(
        f"matmul: cannot multiply {show(a)} by {show(b)}: {a[-1]} columns meet {b[-2:][0]} rows"
    )


def _all_rows_at_once(x: Array, w: Array) -> Any:
    rows = x.reshape(-1, x.shape[-1])
    few = 1 < len(rows) <= FEW_ROWS and w.size >= LARGE
    return (_by_tiles(rows, w) if few else rows @ w).reshape(x.shape[:-1] + w.shape[-1:])


def _by_tiles(x: Array, w: Array) -> Any:
    """BLAS first repacks a large matrix, which for a few rows takes longer than the product.

    Small tiles it multiplies where they lie. Each core takes a run of them, in memory's order.
    """
    height, width = TILE
    if w.strides[0] < w.strides[1]:  # a transposed table, such as the embeddings on the way out
        whole, columns = w.shape[1] // height * height, np.ascontiguousarray(x.T)
        tiles: Array = w.T[:whole].reshape(-1, height, len(w))
        parts = cores.divided(lambda run: (tiles[run] @ columns).reshape(-1, len(x)).T, len(tiles))
        out = np.empty((len(x), w.shape[1]), np.float32)
        return np.concatenate([*parts, x @ w[:, whole:]], 1, out)
    if len(w) % height or w.shape[1] % height:
        return x @ w
    width = math.gcd(w.shape[1], width)
    tiles = w.reshape(-1, height, w.shape[1] // width, width).swapaxes(1, 2)
    strips = x.reshape(len(x), -1, 1, height).transpose(1, 2, 0, 3)
    parts = cores.divided(lambda run: np.add.reduce(strips[run] @ tiles[run]), len(tiles))
    return reduce(np.add, parts).swapaxes(0, 1).reshape(len(x), -1)


def _distinct_rows(x: Array, w: Array) -> Any:
    """Prompts that begin alike have equal rows there, and a large product is worth sparing them."""
    rows = x.reshape(-1, x.shape[-1])
    prints = np.vecdot(rows, np.sin(np.arange(rows.shape[1], dtype=np.float32)))
    _, first, places = np.unique(prints, return_index=True, return_inverse=True)
    if len(first) < 0.9 * len(rows):
        distinct = rows[first]
        if (distinct[places] == rows).all():  # two rows may share a fingerprint by chance
            return (distinct @ w)[places.reshape(x.shape[:-1])]
    return _all_rows_at_once(x, w)


class OuterSum(Op):
    """aᵀ·g summed over the whole batch, as one product: the gradient of a shared matrix."""

    name = "outer-sum"

    def infer(self, args: Sequence[Tensor], attrs: tuple[Any, ...]) -> tuple[Dims, Dims]:
        return (), (args[0].dims[-1], args[1].dims[-1])

    def kernel(self, t: Tensor) -> Kernel:
        if t.args[0].rank == 2 and not t.args[0].lead:
            return lambda a, g: a.T.dot(g)
        return lambda a, g: a.reshape(-1, a.shape[-1]).T @ g.reshape(-1, g.shape[-1])


class Take(Op):
    """The rows (axis -2) or columns (axis -1) with the given numbers."""

    name = "rows"

    def shape(self, table: Dims, ids: Dims, axis: int) -> Dims:
        if isinstance(table[axis], Size):
            raise TensorError("which entries these are depends on the length")
        return resized(table, axis, ids[0])

    def kernel(self, t: Tensor) -> Kernel:
        (table, ids), (axis,) = t.args, t.attrs
        if not table.lead and axis == -table.rank:
            # `take` starts sooner, but would first copy the whole of a strided table.
            return lambda x, chosen: x.take(chosen, 0) if x.flags.c_contiguous else x[chosen]
        ndim, count = len(t.lead) + t.rank, len(ids.lead)
        place = (slice(None),) * count + tuple(
            [slice(None) if a == axis else None for a in range(-t.rank, 0)]
        )

        def widened(x: Array) -> Array:
            return x[(None,) * (ndim - x.ndim)]

        return lambda x, chosen: np.take_along_axis(widened(x), widened(chosen[place]), axis)

    def gradient(self, t: Tensor, g: Tensor, i: int) -> Tensor:
        (table, ids), (axis,) = t.args, t.attrs
        choice = one_hot(ids, attrs=(table.shape[axis],))
        if axis == -1:
            return matmul(g, choice)
        return product(transpose(choice), g) if table.lead else outer_sum(choice, g)

    def follows(self, t: Tensor, axis: int) -> Axes:
        return (None, -1) if axis == t.attrs[0] else (axis, None)


class OneHot(Op):
    name = "one-hot"

    def shape(self, ids: Dims, count: int) -> Dims:
        return (*ids, count)

    def kernel(self, t: Tensor) -> Kernel:
        if t.attrs[0] <= 128:
            return partial(np.eye(t.attrs[0], dtype=np.float32).take, axis=0)
        every = np.arange(t.attrs[0])
        return lambda ids: (ids[..., None] == every).astype(np.float32)

    def follows(self, t: Tensor, axis: int) -> Axes | None:
        return (-1,) if axis == -2 else None


product, outer_sum, take, one_hot = Product(), OuterSum(), Take(), OneHot()


def matmul(a: Tensor, b: Tensor) -> Tensor:
    """The matrix product. A vector counts as one row on the left, or one column on the right."""
    if len(a.form.shape) > 1 and len(b.form.shape) > 1:
        return node(product, (a, b))
    if not a.rank or not b.rank:
        raise TensorError(f"matmul: cannot multiply {show(a.dims)} by {show(b.dims)}; try scale")
    if a.shape[-1] != b.shape[-2:][0]:
        raise mismatch(a.shape, b.shape)
    if a.rank == 1:
        result = matmul(new_axis(a, attrs=(-2,)), b)
        return index(result, attrs=(-min(2, result.rank), 0))
    return index(product(a, new_axis(b, attrs=(-1,))), attrs=(-1, 0))
