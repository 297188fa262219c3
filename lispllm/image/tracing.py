"""Two views of the page's structure: its calls with their shapes, and who reads which weights."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import TYPE_CHECKING, Any

from lispllm.scheme import EVERYTHING, PASS, LispError, Procedure, Site, builtin, to_lisp_list
from lispllm.tensor import Tensor
from lispllm.tensor.leaves import constant
from lispllm.views import Picture, Table

from .display import Labelled
from .recording import Event, Recorder
from .watch import Watcher

if TYPE_CHECKING:
    from .image import Image


def _outline(event: Event) -> tuple[Any, ...]:
    return event.name, event.shape, *map(_outline, event.inside or ())


def _lines(events: list[Event], depth: int) -> Iterator[list[str]]:
    """A run of calls that differ only in their numbers is shown once."""
    shown = [e for e in events if e.inside is not None or isinstance(e.value, Tensor)]
    for _, run in groupby(shown, _outline):
        first, *others = alike = list(run)
        name = first.name if first.inside is None else f"({first.name})"
        repeats = f" × {len(alike)}" if others else ""
        place = f"{first.place} to {others[-1].place.split()[-1]}" if first.place and others else ""
        inner = list(_lines(first.inside or [], depth + 1))
        if len(inner) <= 3 and not place and all(e.inside is None for e in first.inside or ()):
            place, inner = ", ".join(f"{line[0].strip()} {line[1]}" for line in inner), []
        yield ["  " * depth + name + repeats, first.shape, place]
        yield from inner


class _Readers(Watcher):
    """Gives each weight to the definitions whose own expressions fetch it."""

    procedures = EVERYTHING

    def __init__(self, image: Image) -> None:
        self.model = image.model
        self.callers: list[tuple[str, tuple[Any, ...]]] = [("gpt", ())]  # each with its arguments
        self.seen: set[Tensor] = set()
        self.read: dict[str, dict[Any, int]] = {}  # sizes by key: heads may share keys and values

    def call(self, site: Site, args: tuple[Any, ...], proceed: Callable[[], Any]) -> Any:
        if site.library or site.name != site.definition or site.name == self.callers[-1][0]:
            return PASS
        self.claim(args)
        self.callers.append((site.name, args))
        try:
            self.claim([result := proceed()])
        finally:
            self.callers.pop()
        return result

    def claim(self, values: Iterable[Any]) -> None:
        """The running definition built whatever is new beneath these values."""
        name, given = self.callers[-1]
        weights = set(self.model.tensors.values())
        waiting = [value for value in values if isinstance(value, Tensor)]
        while waiting:
            t = waiting.pop()
            if t in weights:
                if t not in given:
                    self.read.setdefault(name, {})[t.key] = math.prod(t.shape)
            elif t not in self.seen:
                self.seen.add(t)
                waiting += t.args


class Tracing:
    def __init__(self, image: Image) -> None:
        self.image, self.lisp = image, image.lisp

    @builtin()
    def call_tracing(self, thunk: Procedure) -> Picture:
        """What trace calls: a picture of the thunk's calls and the tensors that they name."""
        recorder = Recorder(self.image)
        with self.image.watch.attach(recorder):
            self.lisp.call(thunk)
        if not (lines := list(_lines(recorder.open[0], 0))):
            raise LispError("trace: the body called none of your definitions, nor the page's")
        return Table(["(call) or name", "shape", ""], lines, notes=self.image.conditions())

    @builtin()
    def weights_by_definition(self) -> Tensor:
        """How many weights each definition reads in a run of gpt. Tied ones count for each."""
        readers = _Readers(self.image)
        with self.image.watch.attach(readers):
            readers.claim([self.lisp.call(self.lisp["gpt"], to_lisp_list([0, 0]))])
        counts = {name: sum(sizes.values()) for name, sizes in readers.read.items()}
        notes = [f"{self.image.model.count():,} in all", *self.image.conditions()]
        table = Table(["definition", "weights"], list(counts.items()), notes=notes)
        return Labelled(constant(list(counts.values())), table)
