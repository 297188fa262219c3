"""One run of the user's definitions, as a tree of calls and of the names that they bound."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from lispllm.scheme import EVERYTHING, PASS, Site, is_list, to_lisp_list
from lispllm.scheme.values import unroll
from lispllm.tensor import Tensor

from .watch import Watcher

if TYPE_CHECKING:
    from .image import Image

MAX_EVENTS = 200_000


@dataclass(eq=False)
class Event:
    """A call or a binding. Its value is lazy, so recording computes nothing more."""

    name: str
    site: Site | None  # None for the choice of the token, which a builtin makes
    layer: int | None = None
    head: int | None = None
    value: Any = None
    inside: list[Event] | None = field(default=None, repr=False)  # None for a binding

    @property
    def shape(self) -> str:
        """A tensor's shape or a list's length, as briefly as can be."""
        if isinstance(self.value, Tensor):
            return "×".join(map(str, self.value.shape))
        return f"{len(unroll(self.value)[0])} long" if is_list(self.value) else ""

    @property
    def place(self) -> str:
        parts = (("layer", self.layer), ("head", self.head))
        return " ".join(f"{word} {number}" for word, number in parts if number is not None)

    def walk(self) -> Iterator[Event]:
        waiting = [self]
        while waiting:
            yield (event := waiting.pop())
            waiting += reversed(event.inside or ())


class Recorder(Watcher):
    names = procedures = EVERYTHING
    needs_place = True

    def __init__(self, image: Image) -> None:
        self.watch = image.watch
        self.open: list[list[Event]] = [[]]
        self.count = 0

    def add(self, name: str, site: Site | None, value: Any = None) -> Event:
        event = Event(name, site, self.watch.layer, self.watch.head, value)
        self.count += 1
        if self.count < MAX_EVENTS:
            self.open[-1].append(event)
        return event

    def bind(self, site: Site, value: Any) -> Any:
        if not site.library and not callable(value):
            self.add(site.name, site, value)
        return value

    def call(self, site: Site, args: tuple[Any, ...], proceed: Callable[[], Any]) -> Any:
        if site.library or site.name != site.definition or len(self.open) > 40:
            return PASS  # a loop or a deep recursion keeps its tail calls
        event = self.add(site.name, site)
        event.inside = []
        self.open.append(event.inside)
        try:
            event.value = proceed()
        finally:
            self.open.pop()
        return event.value


def record(image: Image, name: str, tokens: list[int], *more: Any) -> Event:
    """Call a definition on these tokens, and give all that happened."""
    recorder, chance = Recorder(image), image.chance
    choices: list[tuple[Event, int]] = []
    outer = chance.before_choice
    chance.before_choice = lambda v: choices.append((recorder.add("argmax", None, v), chance.draws))
    try:
        with image.watch.attach(recorder):
            value = image.lisp.call(image.lisp[name], to_lisp_list(tokens), *more)
    finally:
        chance.before_choice = outer
    for event, draws in choices:
        event.name = "sample" if chance.draws > draws else "argmax"
    return Event(name, None, value=value, inside=recorder.open[0])
