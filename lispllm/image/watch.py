"""Lets several watchers observe the running Lisp at once, and knows the layer and head."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from lispllm.scheme import EVERYTHING, PASS, Interpreter, Observer, Site

from .model import Head, place_of


class Watcher:
    """Hears of the bindings in `names` and the calls in `procedures`: sets, or EVERYTHING."""

    names: Container[str] = frozenset()
    procedures: Container[str] = frozenset()
    needs_place = False  # keep `Watch.layer` and `Watch.head`, which slows every call a little
    intervention: str | None = None  # in words, if it changes what the model computes

    def bind(self, site: Site, value: Any) -> Any:
        return value

    def call(self, site: Site, args: tuple[Any, ...], proceed: Callable[[], Any]) -> Any:
        """The call's result. It may instead give PASS, without calling `proceed`."""
        return proceed()


def _union(filters: Iterable[Any]) -> Container[str]:
    listed = list(filters)
    return EVERYTHING if EVERYTHING in listed else frozenset().union(*listed)


class Watch(Observer):
    def __init__(self, lisp: Interpreter) -> None:
        self.lisp = lisp
        self.watchers: tuple[Watcher, ...] = ()  # outermost first
        self.layer: int | None = None  # from the innermost call that was given such a record
        self.head: int | None = None

    @contextmanager
    def only(self, *watchers: Watcher) -> Iterator[None]:
        outer = self.watchers
        try:
            self._use(watchers)
            yield
        finally:
            self._use(outer)

    def attach(self, *watchers: Watcher) -> Any:
        """A context in which these watch too. Each sees values as the earlier ones left them."""
        return self.only(*self.watchers, *watchers)

    def _use(self, watchers: tuple[Watcher, ...]) -> None:
        self.watchers = watchers
        self.names = _union(w.names for w in watchers)
        self.procedures = _union(EVERYTHING if w.needs_place else w.procedures for w in watchers)
        self.lisp.observe(self if watchers else None)

    def bind(self, site: Site, value: Any) -> Any:
        for watcher in self.watchers:
            if site.name in watcher.names:
                value = watcher.bind(site, value)
        return value

    def call(self, site: Site, args: tuple[Any, ...], proceed: Callable[[], Any]) -> Any:
        outer = inner = self.layer, self.head
        if record := place_of(args):
            if isinstance(record, Head):
                inner = record.layer, record.head
            elif record.layer != self.layer:
                inner = record.layer, None
        hearing = [w for w in self.watchers if site.name in w.procedures]
        if not hearing and inner == outer:
            return PASS
        if len(hearing) == 1 and inner == outer:
            return hearing[0].call(site, args, proceed)
        for watcher in hearing:
            proceed = partial(_heard, watcher, site, args, proceed)
        try:
            self.layer, self.head = inner
            return proceed()
        finally:
            self.layer, self.head = outer


def _heard(watcher: Watcher, site: Site, args: tuple[Any, ...], proceed: Callable[[], Any]) -> Any:
    result = watcher.call(site, args, proceed)
    return proceed() if result is PASS else result
