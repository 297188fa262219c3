"""Batches that the page cannot see.

A batch of texts is an ordinary list with one item for each position. The item holds that position's
token in every text, so `length`, `cdr` and `last-n` work unchanged, and `rows` gives a tensor with
a hidden axis. The Lisp then runs once for the whole batch.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from lispllm.scheme import ArgumentError, LispError, builtin, from_lisp_list, to_lisp_list
from lispllm.tensor import Array, Engine, Tensor
from lispllm.tensor.graph import node1, size
from lispllm.tensor.leaves import constant, ids
from lispllm.tensor.ops.hidden import lane_mean

from .checks import check_ids


@dataclass(eq=False, slots=True)
class BatchedToken:
    """One whole number for each example of a batch."""

    numbers: Array

    def __str__(self) -> str:
        return f"a token from each of {len(self.numbers)} texts"


def batch_of(texts: Array) -> Any:
    """The Lisp list that stands for these [texts × positions] tokens."""
    return to_lisp_list([BatchedToken(column) for column in texts.T])


def to_ids(numbers: Any, count: int, what: str, fixed: bool = False) -> Tensor:
    """A Lisp list of whole numbers below `count`, batched or not, as an index."""
    if isinstance(numbers, str):
        raise ArgumentError("expected tokens, which (encode text) gives, got", numbers)
    items = from_lisp_list(numbers)
    kinds = set(map(type, items))
    if not items:
        raise ArgumentError(f"needs at least one {what}; an empty prompt has none. Got", numbers)
    if kinds == {int}:
        return _plain_ids(tuple(items), count, what, fixed)
    if not kinds <= {int, BatchedToken}:
        wrong = next(item for item in items if type(item) not in (int, BatchedToken))
        raise ArgumentError(f"each {what} must be a whole number, got", wrong)
    columns: list[Any] = [item if type(item) is int else item.numbers for item in items]
    if len({len(c) for c in columns if type(c) is not int}) > 1:
        raise LispError("these tokens come from batches of different sizes")
    array = np.array(np.broadcast_arrays(*columns) if int in kinds else columns, np.intp).T
    check_ids([int(array.min()), int(array.max())], count, what)
    return ids(array, fixed=fixed)


@lru_cache(maxsize=32)
def _plain_ids(numbers: tuple[int, ...], count: int, what: str, fixed: bool) -> Tensor:
    check_ids(numbers, count, what)
    return ids(np.array(numbers, np.intp), fixed=fixed)


class BatchBuiltins:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine

    @builtin()
    def batch(self, examples: list[Any]) -> Any:
        """Several examples as one: token lists of one length, tokens, or tensors of one shape."""
        if examples and all(isinstance(t, Tensor) and not t.lead for t in examples):
            if len({t.shape for t in examples}) > 1:
                raise ArgumentError("the tensors differ in shape:", to_lisp_list(examples))
            self.engine.force(examples)
            lead = (size("lanes", len(examples)),)
            return constant([t.value for t in examples], examples[0].dims, lead)
        single = all(type(example) is int for example in examples)
        texts = [[example] if single else from_lisp_list(example) for example in examples]
        if len(set(map(len, texts))) != 1 or {type(t) for text in texts for t in text} != {int}:
            raise ArgumentError("expected token lists of one length, got", to_lisp_list(examples))
        positions = batch_of(np.array(texts, np.intp))
        return positions.car if single else positions

    @builtin()
    def batch_mean(self, t: Tensor) -> Tensor:
        """The mean over the examples of a batch."""
        return node1(lane_mean, t) if t.lead else t

    @builtin()
    def unbatch(self, t: Tensor) -> Tensor:
        """Compute a batch, and give its examples along a new first axis."""
        value = self.engine.value(t)
        return constant(value if t.lead else value[None])
