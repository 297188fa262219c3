"""Reverse-mode differentiation, from a graph to a graph."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce
from itertools import pairwise

from .graph import Tensor, TensorError, ancestry
from .leaves import scalar
from .ops.elementwise import add
from .ops.hidden import collapse, head_count
from .ops.layout import Part, assemble, index, new_axis, sized, spread_like
from .ops.rowwise import reduced, total


def backward(output: Tensor, targets: Sequence[Tensor]) -> list[Tensor]:
    """The gradient of a scalar with respect to each target; zeros for one that it never reads."""
    order = ancestry([output])
    live = set(targets)
    for t in order:
        if any(arg in live for arg in t.args):
            live.add(t)

    if output not in live:
        raise TensorError(
            "gradient: the number was not computed from this tensor. Name the tensor first and "
            "build the number from it: (let ((w (all-weights))) (gradient ... w))"
        )

    wholes: dict[Tensor, list[Tensor]] = defaultdict(list, {output: [scalar(1)]})
    parts: dict[Tensor, list[tuple[Part, Tensor, Tensor]]] = defaultdict(list)
    gradients: dict[Tensor, Tensor] = {}
    for t in reversed(order):
        terms = wholes[t]
        if parts[t]:
            spans = sorted(span for op, part, _ in parts[t] for span in op.spans(part))
            apart = all(stop <= start for (_, stop), (start, _) in pairwise(spans))
            places = tuple([op.place(part, apart) for op, part, _ in parts[t]])
            terms.append(sized(assemble, [g for *_, g in parts[t]], t.lead, t.dims, places))
        if not terms:
            continue
        g = gradients[t] = reduce(add, terms)
        for i, arg in enumerate(t.args):
            if arg not in live:
                continue
            if t.op is index and arg.dims[t.attrs[0]] == 1:  # the part is the whole
                wholes[arg].append(new_axis(g, attrs=t.attrs[:1]))
            elif isinstance(t.op, Part):
                parts[arg].append((t.op, t, g))
            elif term := t.op.gradient(t, g, i):
                wholes[arg].append(unbroadcast(term, arg))
    return [gradients.get(t) or spread_like(scalar(0), t) for t in targets]


def unbroadcast(g: Tensor, like: Tensor) -> Tensor:
    """Sum `g` over every axis along which `like` was repeated."""
    heads, lanes = head_count(like) > 0, like.lanes is not None
    if (head_count(g) > 0, g.lanes is not None) != (heads, lanes):
        g = collapse(g, attrs=(heads, lanes))
    while g.rank > like.rank:
        g = reduced(total, g, -g.rank)
    for axis in range(-g.rank, 0):
        if like.dims[axis] == 1 != g.dims[axis]:
            g = total(g, attrs=(axis,))
    return g
