"""Running chunks of work side by side: of a batch, of a long prompt, or of one product.

numpy uses one core for everything but matrix products. With a thread for each chunk, and the
products held to one core each, all of the work is shared.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from contextvars import copy_context
from functools import cache
from threading import Lock
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import Executor

Item = TypeVar("Item")
Result = TypeVar("Result")

ROWS_PER_THREAD = 96  # a product with fewer rows than this is bound by reading its weights

_sharing = Lock()  # held while the cores are all in use


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@cache
def available() -> int:
    """As many threads as the BLAS library was told to use."""
    return min([int(library["num_threads"]) for library in _blas().info()] or [1])


@cache
def _pool() -> Executor:
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(available(), "lispllm-lanes")


def one_each() -> AbstractContextManager[Any]:
    """A context in which a product uses one core, if there are threads of ours to leave room for.

    After a product, OpenBLAS's threads spin for a tenth of a second on the cores that ours need.
    """
    return _blas().limit(limits=1) if _pool.cache_info().currsize else nullcontext()


def shares(count: int, pieces: int) -> list[slice]:
    """That many runs of about one length, or fewer if some would be empty."""
    pieces = min(count, pieces)
    return [slice(count * i // pieces, count * (i + 1) // pieces) for i in range(pieces)]


def divided(job: Callable[[slice], Result], count: int) -> list[Result]:
    """The job's result for each core's share of so many things."""
    return list(each(job, shares(count, available()), available()))


def each(job: Callable[[Item], Result], items: Sequence[Item], threads: int) -> Iterator[Result]:
    """The job's results in order, with at most `threads` of them in hand at a time."""
    if threads == 1 or not _sharing.acquire(blocking=False):
        yield from map(job, items)
        return
    from concurrent.futures import wait

    try:
        pool = _pool()
        with one_each():
            for start in range(0, len(items), threads):
                rest = items[start + 1 : start + threads]
                others = [pool.submit(copy_context().run, job, item) for item in rest]  # errstate
                try:
                    yield job(items[start])
                finally:
                    wait(others)  # even after an error, since they may write to what is shared
                yield from (other.result() for other in others)
    finally:
        _sharing.release()
