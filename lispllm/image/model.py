"""A model's weights as tensors, and the records that stand for its layers and heads."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from lispllm.checkpoints import Checkpoint, lay_out
from lispllm.tensor import Array, Tensor, TensorError
from lispllm.tensor.graph import ancestry, node1
from lispllm.tensor.leaves import constant
from lispllm.tensor.ops.hidden import split
from lispllm.tensor.ops.layout import stretch

MODEL = "%model"  # the global that holds it, so that undo and the journal cover weights too
BIASES = {"wq": "bq", "wk": "bk", "wv": "bv", "wo": "bo", "w-up": "b-up", "w-down": "b-down"}


@dataclass(frozen=True, eq=False)
class Layer:
    layer: int

    def __str__(self) -> str:
        return f"layer {self.layer}"


@dataclass(frozen=True, eq=False)
class Head:
    layer: int
    head: int

    def __str__(self) -> str:
        return f"layer {self.layer} head {self.head}"


layer_record = cache(Layer)  # one object each, so that eq? and dictionaries work
head_record = cache(Head)


def place_of(args: Any) -> Head | Layer | None:
    """The head, or else the layer, that a call with these arguments is about."""
    layer = None
    for arg in args:
        if type(arg) is Head:
            return arg
        if type(arg) is Layer:
            layer = layer or arg
    return layer


@cache
def _address(
    record: Layer | Head, name: str, heads: int, shared: int
) -> tuple[str, tuple[int, ...]]:
    """The weight that an accessor reads, and for a head, which block of its columns."""
    if isinstance(record, Layer):
        return f"{record.layer}.{name}", ()
    if record.head >= heads:
        raise TensorError(f"this model has no {record}")
    group = record.head * shared // heads
    block = {"q": record.head, "k": heads + group, "v": heads + shared + group}[name[1]]
    return f"{record.layer}.{name[0]}-qkv", (block,)


class Model:
    """Immutable: a checkpoint, and the weights that have since been replaced or added."""

    def __init__(self, checkpoint: Checkpoint, changed: dict[str, Array] | None = None) -> None:
        self.checkpoint, self.changed = checkpoint, changed or {}
        self.config, self.tokenizer = checkpoint.config, checkpoint.tokenizer
        self.flat = constant(checkpoint.weights)
        self.tensors: dict[Any, Any] = {}  # by name, and by (record, accessor)
        # The globals that follow the model: each weight outside the layers has one.
        names = (*checkpoint.layout, *self.changed)
        self.variables = {name: self.weight(name) for name in names if not name[0].isdigit()}

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        stored = {name: shape for name, (_, shape) in self.checkpoint.layout.items()}
        return stored | {name: array.shape for name, array in self.changed.items()}

    def __contains__(self, name: str) -> bool:
        return name in self.checkpoint.layout or name in self.changed

    def array(self, name: str) -> Array:
        return self.changed[name] if name in self.changed else self.checkpoint[name]

    def weight(self, name: str) -> Tensor:
        if name not in self.tensors:
            if name in self.changed:
                self.tensors[name] = constant(self.changed[name])
            elif name in self.checkpoint.layout:
                self.tensors[name] = node1(stretch, self.flat, self.checkpoint.layout[name])
            else:
                raise TensorError(f"this model has no weight {name}; see (weight-names)")
        return self.tensors[name]  # type: ignore[no-any-return]

    def part(self, record: Layer | Head, name: str) -> Any:
        """A layer's weight, or a head's block of w-qkv or b-qkv. An absent bias is 0."""
        found = self.tensors.get((record, name))
        if found is None:
            config = self.config
            stored, block = _address(record, name, config["heads"], config["kv-heads"])
            if name[0] == "b" and stored not in self:
                found = 0
            elif block:
                found = node1(split, self.weight(stored), (config["head-width"], block))
            else:
                found = self.weight(stored)
            self.tensors[record, name] = found
        return found

    def counterparts(self, other: Model) -> dict[Tensor, Tensor]:
        """For each tensor that this model has handed out, the same one of another like it."""
        return {
            t: other.weight(key) if type(key) is str else other.part(*key)
            for key, t in self.tensors.items()
        }

    def with_weight(self, name: str, array: Array) -> Model:
        return Model(self.checkpoint, self.changed | {name: array})

    def with_flat(self, array: Array) -> Model:
        c = self.packed().checkpoint
        return Model(Checkpoint(c.name, c.architecture, c.config, array, c.layout, c.tokenizer))

    def blank(self) -> Model:
        """A model laid out like this one that keeps no numbers alive; if unpacked, this one."""
        nothing = np.broadcast_to(np.float32(0), self.flat.shape)
        return self if self.changed else self.with_flat(nothing)

    def is_like(self, other: Model) -> bool:
        """Whether the two differ in nothing but the numbers in `flat`."""
        same = self.config is other.config and self.checkpoint.layout is other.checkpoint.layout
        return self is other or (same and not self.changed and not other.changed)

    def packed(self) -> Model:
        """The same weights, all in the one flat buffer."""
        if not self.changed:
            return self
        layout, _ = lay_out(self.shapes)
        flat = np.concatenate([self.array(name).ravel() for name in layout])
        return Model(replace(self.checkpoint, weights=flat, layout=layout, origin={}))

    def count(self) -> int:
        return sum(map(math.prod, self.shapes.values()))

    def reads(self, t: Tensor) -> set[Any]:
        """The names, and the (record, accessor) pairs, of the weights that `t` is computed from."""
        nodes = set(ancestry([t]))
        return {key for key, tensor in self.tensors.items() if tensor in nodes}
