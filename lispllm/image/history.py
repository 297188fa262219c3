"""Changes to the image, one top-level form at a time, and taking them back."""

from __future__ import annotations

import gc
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from lispllm.scheme import Interpreter, LispError, Snapshot, builtin

from .model import MODEL
from .page import PAGE

MAX_UNDO = 200


class History:
    """`check` is told the names that a form changed, and may refuse them by raising."""

    def __init__(self, lisp: Interpreter, check: Callable[[list[str]], None]) -> None:
        self.lisp, self.check = lisp, check
        self.listeners: list[Callable[[list[str]], object]] = []  # told after each top-level form
        self.version = 0  # moves with every change
        self.earlier: deque[Snapshot] = deque(maxlen=MAX_UNDO)
        self.opened: Snapshot = {}
        self.mark: Snapshot | None = None  # the last state recorded, while a form is running

    def begin(self) -> None:
        """Make the present state the one that `reset` returns to."""
        self.opened = self.lisp.snapshot()
        self.earlier.clear()

    @contextmanager
    def change(self) -> Iterator[None]:
        """Whatever happens within is one step to undo."""
        if self.mark is not None:
            yield
            return
        start = self.mark = self.lisp.snapshot()
        # A run of the page makes thousands of short-lived nodes, and no cycles worth looking for.
        thresholds = gc.get_threshold()
        gc.set_threshold(max(thresholds[0], 250_000), *thresholds[1:])
        try:
            yield
        finally:
            gc.set_threshold(*thresholds)
            mark, self.mark = self.mark, None
            try:
                if changed := self.lisp.changes(mark):
                    self.check(changed)
                    self.earlier.append(mark)
            except LispError:
                self.lisp.restore(mark)
                raise
            finally:
                changed = self.lisp.changes(start) if changed or mark is not start else []
                self.version += bool(changed)
                for listener in self.listeners:
                    listener(changed)

    def restore(self, state: Snapshot, verb: str) -> None:
        names = self.lisp.changes(state)
        self.lisp.restore(state)
        shown = ["the weights" if name == MODEL else name for name in names if name != PAGE]
        self.lisp.error(f"; {verb} {', '.join(shown)}\n" if shown else "; nothing has changed\n")

    @builtin()
    def undo(self) -> None:
        """Take back the last change to a definition, a variable or the weights."""
        if self.mark is not None and self.lisp.changes(self.mark):
            self.restore(self.mark, "took back")
        else:
            self.restore(self.earlier.pop() if self.earlier else self.lisp.snapshot(), "took back")
        if self.mark is not None:
            self.mark = self.lisp.snapshot()

    @builtin()
    def reset(self) -> None:
        """Take back every change since the image was opened. (undo) takes this back in turn."""
        self.restore(self.opened, "reset")
