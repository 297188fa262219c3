"""Rewrite a graph so that siblings run as one call, and nothing is computed twice.

The pieces of a `concat` are siblings. They are walked down together, and wherever they apply one
operation it is applied once, along a hidden axis. Where they differ, as an ablated head does, each
kind is computed apart.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from typing import Any

from .graph import INPUT, Array, Dims, Kernel, Op, Tensor, node
from .leaves import detached
from .ops.elementwise import Elementwise, add
from .ops.hidden import head_count, interleave, merge, select, split
from .ops.layout import concat, index, last, opaque
from .ops.linear import product, take

Walk = Generator["Walk", Tensor, Tensor]
Siblings = tuple[Tensor, ...]


class Mark(Op):
    """A target of differentiation, which no rewrite looks through."""

    name = "mark"
    view = True

    def shape(self, dims: Dims, number: int) -> Dims:
        return dims

    def kernel(self, t: Tensor) -> Kernel:
        return lambda x: x

    def gradient(self, t: Tensor, g: Tensor, i: int) -> Tensor:
        return g


mark = Mark()


class Fusion:
    """`known` gives the value of a node that need not be computed again, or None."""

    def __init__(self, known: Callable[[Tensor], Array | None], targets: Sequence[Tensor]) -> None:
        self.known = known
        self.targets = {t: i for i, t in enumerate(targets) if t.op is not INPUT}
        self.differentiating = bool(targets)
        self.done: dict[Siblings, Tensor] = {}
        self.homes: dict[Tensor, tuple[Tensor, int]] = {}  # where a fused sibling went
        self.unique: dict[Any, Tensor] = {}
        self.forks: dict[Tensor, Tensor] = {}  # nodes read more than once, and what they became

    def rewrite(self, roots: Sequence[Tensor]) -> list[Tensor]:
        # Deepest first, so that a captured head is found in the fused call that later layers need.
        deepest_first = sorted(roots, key=lambda t: -t.form.depth)
        results = {t: _run(self.lower((t,))) for t in deepest_first}
        return [results[t] for t in roots]

    def lower(self, siblings: Siblings) -> Walk:
        """One tensor for all the siblings. Without a hidden axis, it stands for each of them."""
        first = siblings[0]
        if siblings.count(first) == len(siblings):
            siblings = (first,)
        result = self.done.get(siblings)
        if result is None:
            walk = self.alone(first) if len(siblings) == 1 else self.together(siblings)
            result = self.done[siblings] = yield from walk
        elif len(siblings) == 1 and first.args and not first.op.view:
            self.forks[first] = result
        return result

    def alone(self, t: Tensor) -> Walk:
        op, args = t.op, tuple(t.args)
        if op is INPUT:
            return self.unique.setdefault(t.key, t)
        if (value := self.known(t)) is not None:
            result = detached(t, value)
        elif t in self.homes:
            fused, i = self.homes[t]
            result = self.make(select, [fused], (i,)) if head_count(fused) else fused
        elif op is opaque and not self.differentiating:
            result = yield self.lower(args[:1])
        elif op is concat and t.attrs == (-1,) and not t.form.pinned and self.alike(args):
            fused = yield self.lower(args)
            if not head_count(fused):
                fused = self.make(interleave, [fused], (tuple(range(len(args))),))
            result = self.make(merge, [fused])
        else:
            lowered = []
            for arg in args:
                lowered.append((yield self.lower((arg,))))
            result = self.make(op, lowered, t.attrs)
        return mark(result, attrs=(self.targets[t],)) if t in self.targets else result

    def together(self, siblings: Siblings) -> Walk:
        kinds = self.kinds(siblings)
        first, lowered = siblings[0], []
        if len(kinds) > 1:
            for places in kinds:
                lowered.append((yield self.lower(tuple([siblings[i] for i in places]))))
            return self.make(interleave, lowered, tuple(map(tuple, kinds)))
        if first.op is split:
            blocks = tuple([t.attrs[1][0] for t in siblings])
            return self.make(
                split, [(yield self.lower((first.args[0],)))], (first.attrs[0], blocks)
            )
        if not first.op.stacks:  # equal nodes, built more than once
            return (yield self.lower((first,)))
        for args in zip(*[t.args for t in siblings], strict=True):
            lowered.append((yield self.lower(args)))
        result = self.make(first.op, lowered, first.attrs)
        self.homes.update({t: (result, i) for i, t in enumerate(siblings)})
        return result

    def kinds(self, siblings: Siblings) -> list[list[int]]:
        """The places of the siblings, grouped by which can run as one call."""
        groups: dict[Any, list[int]] = {}
        for i, t in enumerate(siblings):
            form = t.form
            if t in self.targets or (t.value is not None and t.args):
                kind: Any = t
            elif form.op is split:
                kind = (t.args[0], form.attrs[0])
            elif form.op.stacks and not form.pinned:
                kind = (form.kind, form.depth, t.feeds)
            else:
                kind = t if self.targets or form.pinned else t.key
            groups.setdefault(kind, []).append(i)
        return list(groups.values())

    def alike(self, pieces: Siblings) -> bool:
        return len(self.kinds(pieces)) < len(pieces) and len({t.dims for t in pieces}) == 1

    def make(self, op: Op, args: Sequence[Tensor], attrs: tuple[Any, ...] = ()) -> Tensor:
        """Build a node, or something cheaper that equals it."""
        a, b = args[0], args[-1]
        if b.form.op is split:
            # Blocks of one matrix, and then of its bias, become blocks of one product.
            if op is product and not head_count(a):
                return self.make(split, [self.make(op, [a, *b.args])], b.attrs)
            if op is add and _same_blocks(a, b):
                return self.make(split, [self.make(op, [*a.args, *b.args])], b.attrs)
        if op is take and attrs == (-1,) and (fewer := self.columns(a, b, 8)):
            return fewer
        t = node(op, tuple(args), attrs)
        return self.unique.setdefault((t.form, t.feeds), t)

    def columns(self, t: Tensor, ids: Tensor, patience: int) -> Tensor | None:
        """Some columns of a product, such as two logits, without the others. None if it is none."""
        op, args = t.op, t.args
        if op is product:
            return self.make(op, [args[0], self.make(take, [args[1], ids], (-1,))])
        if not patience or not (op in (last, index) or isinstance(op, Elementwise)):
            return None
        axes = op.follows(t, -1)
        fewer = self.columns(args[0], ids, patience - 1) if axes and axes[0] == -1 else None
        if not axes or not fewer:
            return None
        others = [
            self.make(take, [arg, ids], (-1,)) if axis else arg
            for arg, axis in zip(args[1:], axes[1:], strict=True)
        ]
        return self.make(op, [fewer, *others], t.attrs)


def _same_blocks(a: Tensor, b: Tensor) -> bool:
    return a.op is split and a.attrs == b.attrs and a.args[0].dims[-1] == b.args[0].dims[-1]


def _run(walk: Walk) -> Tensor:
    """Run a recursion written with `yield`, since graphs are deeper than Python's stack."""
    stack, value = [walk], None
    while True:
        try:
            stack.append(stack[-1].send(value))  # type: ignore[arg-type]
            value = None
        except StopIteration as finished:
            stack.pop()
            value = finished.value
            if not stack:
                return value  # type: ignore[no-any-return]
