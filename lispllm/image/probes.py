"""Probes: capture or replace a name bound in a definition, or a procedure's result."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from lispllm.scheme import (
    PASS,
    ArgumentError,
    LispError,
    Pair,
    Procedure,
    Site,
    Source,
    Span,
    builtin,
    from_lisp_list,
    is_list,
    to_lisp_list,
)
from lispllm.scheme.compiler import python_name
from lispllm.tensor import Tensor
from lispllm.tensor.graph import node, show
from lispllm.tensor.leaves import constant, detached, ids, positions, scalar
from lispllm.tensor.ops import elementwise as each
from lispllm.tensor.ops.layout import filled
from lispllm.tensor.ops.linear import take

from .points import Point, read_point, spellings, user_sites
from .tensors import to_tensor
from .watch import Watcher

if TYPE_CHECKING:
    from .image import Image

AXES = {"position": -2, "column": -1}


@contextmanager
def announced(image: Image, name: str) -> Iterator[None]:
    """Within this, watchers hear calls of the global `name`, be it a builtin or a bare closure."""
    lisp, key = image.lisp, python_name(name)
    procedure = lisp.namespace.get(key)
    written = callable(procedure) and lisp.lambda_of(procedure)
    heard = written and written.site and written.site.name == name
    if heard or not callable(procedure) or procedure is not lisp[name]:
        yield
        return
    site = Site(name, name, Span(Source(name, ""), 0, 0), False)

    def announcer(*args: Any) -> Any:
        result = image.watch.call(site, args, lambda: lisp.call(procedure, *args))
        return lisp.call(procedure, *args) if result is PASS else result

    try:
        lisp.namespace[key] = announcer  # not a binding, so it is no edit and is never saved
        yield
    finally:
        lisp.bind(name, lisp.bindings.get(name))


class Probe(Watcher):
    """Finds the values at a point, and hands each to `found`."""

    needs_place = True

    def __init__(self, image: Image, point: Point) -> None:
        self.image, self.point = image, point
        self.names = {point.name}
        self.procedures = {point.name, "next-token", "gpt"}
        self.running: set[str] = set()  # of those procedures: only the outermost call counts
        self.steps = 0
        self.matched: Site | None = None
        self.seen: set[tuple[Any, ...]] = set()  # each definition, layer, head and step of the name
        self.sizes: dict[str, int] = {}  # and the most rows and columns that it had
        self.met: dict[str, set[int]] = {selector: set() for selector in (*AXES, "step")}

    def found(self, value: Any, spots: dict[str, list[int]]) -> Any:
        """The value to go on with. `spots` holds the rows and columns selected, if any are."""
        raise NotImplementedError

    def new_pass(self) -> None:
        """`gpt` is about to run."""

    @contextmanager
    def attached(self) -> Iterator[None]:
        with announced(self.image, self.point.name), self.image.watch.attach(self):
            yield
        self.require_match()

    @property
    def place(self) -> Any:
        """Where the model is, as `id` would say: (layer . head), a layer's number, or #f."""
        layer, head = self.image.watch.layer, self.image.watch.head
        return False if layer is None else layer if head is None else Pair(layer, head)

    def bind(self, site: Site, value: Any) -> Any:
        hidden = callable(value) or (site.library and "in" not in self.point.chosen)
        return value if hidden else self.meet(site, value)

    def call(self, site: Site, args: tuple[Any, ...], proceed: Callable[[], Any]) -> Any:
        name = site.name
        if name in self.running or (site.library and name != site.definition):
            return PASS
        if name == "gpt":
            self.new_pass()
        self.running.add(name)
        try:
            return self.meet(site, proceed()) if name == self.point.name else proceed()
        finally:
            self.running.discard(name)
            self.steps += name == "next-token"

    def meet(self, site: Site, value: Any) -> Any:
        watch = self.image.watch
        step = self.steps if "next-token" in self.running else None
        place = watch.layer, watch.head, step
        self.seen.add((site.definition, *place))
        if not self.point.admits(site, *place):
            return value
        first = self.matched = self.matched or site
        if (first.definition, first.occurrence) != (site.definition, site.occurrence):
            written = user_sites(self.image.lisp).values()
            others = [other for sites in written for other in sites if other.name == site.name]
            choices = spellings([*others, first, site])
            raise self.error(f"{site.name} is bound in several places; say which: {choices}")
        if step is not None:
            self.met["step"].add(step)
        spots = {s: self.spots(s, value) for s in AXES if s in self.point.chosen}
        return self.found(value, spots) if all(spots.values()) else value

    def spots(self, selector: str, value: Any) -> list[int]:
        """Those of the selected rows or columns that this value has. A text may yet grow."""
        if not isinstance(value, Tensor) or not -AXES[selector] <= value.rank <= 2:
            written = self.image.lisp.write(value, limit=60)
            raise self.error(f"{selector} selects from a matrix, and this is {written}")
        count = value.shape[AXES[selector]]
        present = [n for n in self.point.chosen[selector] if -count <= n < count]
        self.met[selector].update(present)
        self.sizes[selector] = max(count, self.sizes.get(selector, 0))
        return [n % count for n in present]

    def require_match(self) -> None:
        name, chosen = self.point.name, self.point.chosen
        if self.matched and all(self.met[s] >= set(chosen.get(s, ())) for s in self.met):
            return
        if not self.seen:
            listing = [
                f"  {owner}: {' '.join(dict.fromkeys(site.name for site in sites))}"
                for owner, sites in user_sites(self.image.lisp).items()
            ]
            raise self.error(
                f"matched nothing: no {name} was bound or called in the body. "
                "These procedures can be probed, and so can the names in them:\n"
                + "\n".join(listing[:40])
            )
        definitions, *places = ({*part} - {None} for part in zip(*self.seen, strict=True))
        found = dict(zip(("layer", "head", "step"), places, strict=True))
        found |= {selector: {0, count - 1} for selector, count in self.sizes.items()}
        owners = ", ".join(sorted(definitions))
        ranges = [
            f"{selector} {min(numbers)} to {max(numbers)}" if numbers else f"no {selector}"
            for selector, numbers in found.items()
            if numbers or selector in chosen
        ]
        partly = bool(self.matched) and all(self.met[s] for s in self.met if s in chosen)
        ablated = [note for note in self.image.conditions() if note.startswith("ablated")]
        raise self.error(
            f"matched nothing{' at some of those places' * partly}. "
            f"{name} came up in {', '.join([owners or 'the body', *ranges])}"
            + "".join(f"; heads do not run while {note}" for note in ablated)
        )

    def error(self, message: str) -> LispError:
        return LispError(f"probe {self.point.text}: {message}")


class Capture(Probe):
    """Unless `lazy`, values are computed a pass at a time, so that no pass outlives the next."""

    def __init__(self, image: Image, point: Point, lazy: bool) -> None:
        super().__init__(image, point)
        self.lazy = lazy
        self.entries: list[Pair] = []  # (place . value)
        self.settled = 0

    def found(self, value: Any, spots: dict[str, list[int]]) -> Any:
        part, tensors = value, self.image.tensors
        for selector, numbers in spots.items():
            if selector not in self.point.single:
                part = node(take, (part, ids(np.array(numbers), fixed=True)), (AXES[selector],))
            elif selector == "position":
                part = tensors.row(part, self.point.chosen[selector][0])
            else:
                part = self.image.lisp.originals["column"](part, numbers[0])
        self.entries.append(Pair(self.place, part))
        return value

    def new_pass(self) -> None:
        if self.lazy:
            return
        fresh = self.entries[self.settled :]
        self.image.compute([t for entry in fresh for t in _items(entry.cdr)])
        for entry in fresh:
            items = _items(entry.cdr)
            if any(isinstance(item, Tensor) for item in items):
                kept = list(map(_kept, items))
                entry.cdr = to_lisp_list(kept) if is_list(entry.cdr) else kept[0]
        self.settled = len(self.entries)


def _items(value: Any) -> list[Any]:
    return from_lisp_list(value) if is_list(value) else [value]


def _kept(value: Any) -> Any:
    """A copy, since a head's numbers are a view of those of its whole layer."""
    return detached(value, np.array(value.value)) if isinstance(value, Tensor) else value


class Replace(Probe):
    def __init__(self, probes: Probes, point: Point, replacement: Any, label: str) -> None:
        super().__init__(probes.image, point)
        self.probes, self.replacement = probes, replacement
        self.intervention = f"{label}: {point.text}"
        self.outside = self.image.watch.watchers

    def found(self, value: Any, spots: dict[str, list[int]]) -> Any:
        new = self.made_from(value) if callable(self.replacement) else self.replacement
        if new is value or not isinstance(value, Tensor):
            return new
        if not isinstance(new, Tensor):
            new = self.number(new)
        if spots and not callable(self.replacement):
            new = self.spread(new, value, spots)
        sizes = zip(reversed(new.shape), reversed(value.shape), strict=False)
        if new.rank > value.rank or any(size not in (1, old) for size, old in sizes):
            raise self.error(f"cannot put {show(new.dims)} in place of {show(value.dims)}")
        for selector, numbers in spots.items():
            new = each.where(_mask(value, selector, numbers), new, value)
        return new if new.shape == value.shape else each.add(filled(value.dims, 0), new)

    def number(self, new: Any) -> Tensor:
        try:
            return to_tensor(new)
        except ArgumentError:
            written = self.image.lisp.write(new, limit=60)
            raise self.error(f"a tensor or a number must replace it, not {written}") from None

    def made_from(self, value: Any) -> Any:
        """The procedure runs as it would outside the probe, so it may run the model itself."""
        watch, probes = self.image.watch, self.probes
        before = probes.place, watch.layer, watch.head
        try:
            probes.place, watch.layer, watch.head = self.place, None, None
            with watch.only(*self.outside):
                return self.image.lisp.call(self.replacement, value)
        finally:
            probes.place, watch.layer, watch.head = before

    def spread(self, new: Tensor, old: Tensor, spots: dict[str, list[int]]) -> Tensor:
        """A value shaped like a capture of this point, moved to the selected rows and columns."""
        single, rows = self.point.single, len(spots.get("position", ())) or old.shape[0]
        if single & {*AXES} == {"column"} and old.rank == 2 and new.shape == (rows,):
            new = self.image.tensors.reshape(new, rows, 1)
        for selector in spots.keys() - single:
            axis, numbers = AXES[selector], spots[selector]
            if new.rank >= -axis and new.shape[axis] == len(numbers):
                sources = np.zeros(old.shape[axis], np.intp)
                sources[numbers] = range(len(numbers))
                new = node(take, (new, ids(sources, fixed=axis == -1)), (axis,))
        return new


def _mask(like: Tensor, selector: str, numbers: list[int]) -> Tensor:
    if selector == "column":
        return constant(np.isin(np.arange(like.shape[-1]), numbers))
    rows = positions(like.dims[0])  # made from these, the mask leaves earlier rows reusable
    return reduce(each.add, [each.equal(rows, scalar(float(n))) for n in numbers])


class Probes:
    def __init__(self, image: Image) -> None:
        self.image, self.lisp = image, image.lisp
        self.place: Any = None  # while a replacement is being made

    def point(self, datum: Any) -> Point:
        return read_point(datum, self.lisp, self.image.model)

    @builtin()
    def call_capturing(self, point: Any, thunk: Procedure, lazy: bool = False) -> Any:
        """Call the thunk, and give a (place . value) pair for each time that it passed the point.

        A place is as probe-place gives it. Lazy tensors keep their history, for `gradient`.
        """
        probe = Capture(self.image, self.point(point), lazy)
        with probe.attached():
            self.lisp.call(thunk)
        probe.new_pass()
        return to_lisp_list(probe.entries)

    @builtin()
    def call_replacing(
        self, point: Any, replacement: Any, thunk: Procedure, label: str = "replaced"
    ) -> Any:
        """What with-replaced calls. The label is how (in-force) and pictures name the change."""
        with Replace(self, self.point(point), replacement, label).attached():
            return self.lisp.call(thunk)

    @builtin()
    def call_unprobed(self, thunk: Procedure) -> Any:
        """Call the thunk with no probe in force. Edits and `ablated` stay."""
        with self.image.watch.only():
            return self.lisp.call(thunk)

    @builtin()
    def probe_place(self) -> Any:
        """In a replacement procedure, where it is: (layer . head), a layer's number, or #f."""
        if self.place is None:
            raise LispError("probe-place: only a procedure given to with-replaced has a place")
        return self.place

    @builtin()
    def in_force(self) -> Any:
        """The ablations, edits and replacements in force, as a list of strings."""
        return to_lisp_list(self.image.conditions())

    @builtin()
    def batch_size(self, t: Tensor) -> int:
        """How many examples a tensor stands for: 1 unless it is a batch."""
        return t.lanes.value if t.lanes else 1
