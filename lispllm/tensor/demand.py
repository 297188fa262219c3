"""Compute only the rows that are needed, and prove which rows cannot have changed.

`last-row` asks for one row, and each operation says what that needs of its arguments. Some need an
argument whole, as attention does its keys and values. If that argument is *causal*, its earlier
rows are those of the previous run, so only the new ones are computed. That is the KV cache.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .graph import INPUT, Dims, Feed, Kernel, Op, Size, Tensor, ancestry, leaf, size
from .leaves import length
from .ops.layout import along, broadcast, last, resized, swap

LAST, NEW = 1, 2  # how much of an axis: its last entry, or those that the previous run lacked
Window = tuple[int, int] | None  # an axis and how much of it; None is the whole tensor

NEW_ROWS = length(size("new", 2))  # these two are given their values at each run
KEEP = leaf(Feed(None), kind="keep")  # a function like Memory.keep


def causal_nodes(order: Sequence[Tensor], time: Size) -> set[Tensor]:
    """The nodes whose entries would stay the same if more tokens were appended."""
    causal: set[Tensor] = set()
    known: dict[Tensor, float | None] = {}
    for t in order:
        if t.op is INPUT:
            known[t] = 1 if t.attrs == ("positive",) else None
            if time not in t.dims[1:]:
                causal.add(t)
            continue
        triangles = [known[arg] for arg in t.args]
        square = t.dims == (time, time)
        triangle = t.op.triangle(t, *triangles) if square or not t.rank else None
        known[t] = triangle
        if all(arg in causal for arg in t.args) and (
            not _mixes(t, time) or (not t.form.pinned and t.op.causal(t, *triangles))
        ):
            causal.add(t)
    return causal


def _mixes(t: Tensor, time: Size) -> bool:
    """Whether an entry of `t` reads along the time axis of an argument."""
    followed = [t.op.follows(t, axis) for axis in _time_axes(t, time)]
    return any(
        not any(axes and axes[i] == axis for axes in followed)
        for i, arg in enumerate(t.args)
        for axis in _time_axes(arg, time)
    )


def _time_axes(t: Tensor, time: Size | None) -> list[int]:
    return [axis - t.rank for axis, dim in enumerate(t.dims) if dim is time]


class Demand:
    """How much of each node the roots need. With `time`, causal nodes keep their earlier rows."""

    def __init__(self, roots: Sequence[Tensor], time: Size | None = None) -> None:
        self.roots, self.time = roots, time
        self.order = ancestry(roots)
        self.kept: dict[Tensor, int] = {}  # nodes whose rows are kept, each with its buffer number
        self.windows: dict[Tensor, Window] = {}  # how much of each node is computed
        self.asks: dict[Tensor, list[Window]] = {}  # and what that takes of its arguments
        self.rereads = False  # some node is computed for every position at every run
        causal = causal_nodes(self.order, time) if time else set()
        wanted: dict[Tensor, Window] = dict.fromkeys(roots)
        for t in reversed(self.order):
            window = wanted[t]
            timed = _time_axes(t, time) if time else []
            given = t.op in (INPUT, broadcast, swap)  # these cost nothing, at any length
            keepable = len(timed) == 1 and t in causal and not given
            if not window and keepable and t.op.follows(t, timed[0]):
                self.kept[t] = len(self.kept)
                window = (timed[0], NEW)
            axes = t.op.follows(t, window[0]) if window else None
            if window and axes:
                asks = [(axis, window[1]) if axis else None for axis in axes]
            else:
                window, asks = None, [(t.attrs[0], LAST) if t.op is last else None] * len(t.args)
                self.rereads |= bool(timed) and not (given and t in causal)
            self.rereads |= bool(time) and t.form.pinned
            self.windows[t], self.asks[t] = window, asks
            for arg, ask in zip(t.args, asks, strict=True):
                wanted[arg] = _wider(wanted[arg], ask) if arg in wanted else ask

    def rewrite(self, one_new_row: bool = False) -> dict[Tensor, Tensor]:
        """What stands for each node that is available whole, the roots among them."""
        built: dict[tuple[Tensor, Window], Tensor] = {}

        def part(t: Tensor, ask: Window) -> Tensor:
            if (t, ask) not in built:
                assert ask
                window = self.windows[t]
                source = built[t, window if window and window[0] == ask[0] else None]
                if source.dims[ask[0]] == 1:
                    built[t, ask] = source
                elif ask[1] == LAST or one_new_row:
                    built[t, ask] = last(source, attrs=ask[:1])
                else:
                    built[t, ask] = newest(source, NEW_ROWS, attrs=ask[:1])
            return built[t, ask]

        for t in self.order:
            window = self.windows[t]
            args = tuple(map(part, t.args, self.asks[t]))
            if t.op is last and not window:
                built[t, None] = args[0]
            else:
                built[t, window] = t if args == t.args else t.op.narrowed(t, args)
            if t in self.kept:
                assert window and self.time
                place = (window[0], self.kept[t])
                built[t, None] = extend(built[t, window], length(self.time), KEEP, attrs=place)
        return {t: result for (t, window), result in built.items() if not window}


def _wider(a: Window, b: Window) -> Window:
    return max(a, b) if a and b and a[0] == b[0] else None


class Newest(Op):
    """The last so many entries along an axis."""

    name = "newest"
    view = True

    def infer(self, args: Sequence[Tensor], attrs: tuple[Any, ...]) -> tuple[Dims, Dims]:
        return args[0].lead, resized(args[0].dims, attrs[0], args[1].feeds[0])

    def kernel(self, t: Tensor) -> Kernel:
        axis = t.attrs[0]
        return lambda x, count, *_: x[along(axis, slice(-count, None))]


class Extend(Newest):
    """Write new rows after the kept ones, and give all of them."""

    name = "extend"

    def kernel(self, t: Tensor) -> Kernel:
        axis, number = t.attrs
        return lambda new, count, keep: keep(number, axis, new, count)


newest, extend = Newest(), Extend()
