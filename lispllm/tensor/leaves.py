"""The tensors that graphs start from: arrays, scalars, lengths and token ids."""

from __future__ import annotations

import math
from functools import cache, lru_cache
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from .graph import Array, Dims, Feed, Size, Tensor, leaf, size

SMALLEST, LARGEST = float(np.finfo(np.float32).tiny), float(np.finfo(np.float32).max)

_ids: WeakValueDictionary[tuple[Any, ...], Feed] = WeakValueDictionary()


def constant(array: Any, dims: Dims | None = None, lead: Dims = ()) -> Tensor:
    """A tensor with an identity of its own. The caller gives the array up."""
    array = np.asarray(array, np.float32)
    return leaf(Feed(array), array.shape[len(lead) :] if dims is None else dims, lead)


def detached(t: Tensor, value: Array) -> Tensor:
    """The value of `t` with no history behind it."""
    return leaf(Feed(np.asarray(value, np.float32)), t.dims, t.lead)


@lru_cache(maxsize=4096)
def scalar(number: float) -> Tensor:
    """A number as a feed, so that a new rate or temperature needs no new plan."""
    if abs(number) > LARGEST:
        number *= math.inf
    value = np.array(number + 0.0, np.float32)  # the cache cannot tell -0.0 from 0.0
    return leaf(Feed(value), kind="positive" if SMALLEST <= number <= LARGEST else "scalar")


@cache
def length(of: Size) -> Tensor:
    """A Size as an argument to a kernel."""
    return leaf(of, kind=of.kind)


def row_count(count: int) -> int | Size:
    """One row broadcasts against any number of them, so it is never a variable length."""
    return size("rows", count) if count > 1 else count


def ids(array: Array, *, fixed: bool = False) -> Tensor:
    """Numbers to index with: [count], or [lanes × count] for a batch. Equal ids are one feed."""
    feed = _ids.setdefault((array.shape, array.tobytes()), Feed(array))
    *batch, count = array.shape
    lead = (size("lanes", *batch),) if batch else ()
    return leaf(feed, (count if fixed else row_count(count),), lead, "ids")


@lru_cache(maxsize=128)
def places(rows: Size) -> Tensor:
    """The ids 0, 1, 2, … as many as `rows`."""
    return ids(np.arange(rows.value))


@lru_cache(maxsize=16)
def positions(rows: int | Size) -> Tensor:
    """A column of 0, 1, 2, … as long as `rows`."""
    count = rows.value if isinstance(rows, Size) else rows
    return constant(np.arange(count)[:, None], (rows, 1))
