"""The bridge between the screen and the image.

Public methods are called on the screen's thread, and signals are published there. Whatever is
handed an `Image` runs on the evaluator's.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from textual.app import App
from textual.signal import Signal

from lispllm import paths
from lispllm.image import Image, Progress
from lispllm.scheme import Form, Interrupted, LispError, read, read_source
from lispllm.scheme.errors import Exit
from lispllm.tui.evaluator import Evaluator, Job, Rank
from lispllm.tui.state import State, check_controls
from lispllm.views import Picture

T = TypeVar("T")
MAX_WRITTEN = 4000  # characters of one value


@dataclass
class Echo:
    """Lisp that is about to be evaluated."""

    source: str
    typed: bool  # rather than written by a control


@dataclass
class Printed:
    text: str


class Session:
    def __init__(self, app: App[Any], builtins: object) -> None:
        self.app, self._builtins = app, builtins
        self.evaluator = Evaluator(lambda error: self.tell(_as_lisp_error(error)))
        self.state: State | None = None
        self.pending = 0  # how many of the user's requests are running or waiting
        self.changed: Signal[State] = Signal(app, "changed")
        self.told: Signal[Echo | Printed | Picture | LispError | str] = Signal(app, "told")
        self.progressed: Signal[Progress | None] = Signal(app, "progressed")
        self._image: Image | None = None
        self._printed: list[str] | None = None  # output that is on its way to the screen
        self._printing = threading.Lock()
        self._reported_at = 0.0
        self._tokenizer: object = None  # the one that the screen's tokens belong to

    # For widgets

    def evaluate(self, source: str, typed: bool = False) -> None:
        """Echo Lisp in the REPL, evaluate it and show its value."""

        def work(image: Image) -> None:
            for form in read(source, "repl"):
                self._answer(image, form)

        self.told.publish(Echo(source, typed))
        self.change(work)

    def change(self, work: Callable[[Image], object]) -> None:
        """Do something that may change the image, and then bring the screen up to date."""

        def run() -> None:
            try:
                if self._image:
                    work(self._image)
            except Exception as error:
                if isinstance(error, Exit):
                    self.post(self.app.exit, None, error.status)
                self.tell(_as_lisp_error(error))
            finally:
                self._publish()

        self._request(run)

    def open(
        self,
        make: Callable[[], Image],
        seed: int | None,
        failed: Callable[[LispError], object],
    ) -> None:
        """Put another image on the bench. If it cannot be made, the present one stays."""

        def run() -> None:
            try:
                self._adopt(make(), seed)
            except Exception as error:
                self.post(failed, _as_lisp_error(error))
            finally:
                self._publish()

        self._request(run)

    def ask(
        self,
        topic: str,
        question: Callable[[Image], T],
        then: Callable[[T], object],
        failed: Callable[[LispError], object] | None = None,
        rank: Rank = Rank.VIEW,
    ) -> None:
        """Find something out without leaving a trace in the image."""

        def run() -> None:
            try:
                if self._image:
                    with self._aside(self._image):
                        answer = question(self._image)
                    self.post(then, answer)
            except Interrupted:
                raise
            except LispError as error:
                if failed:
                    self.post(failed, error)

        self.evaluator.submit(Job(run, rank, topic))

    def post(self, callback: Callable[..., object], *args: Any) -> None:
        """From any thread: call back on the screen's."""
        self.app.call_later(callback, *args)

    def tell(self, news: Picture | LispError | str) -> None:
        """From any thread: add to the transcript."""
        with self._printing:
            self._printed = None
        self.post(self.told.publish, news)

    def interrupt(self) -> bool:
        """Stop the evaluation and whatever waits behind it."""
        dropped = self.evaluator.interrupt()
        if dropped is None:
            return False
        self.pending -= dropped
        return True

    def close(self) -> bool:
        """Stop for good, and say whether there are unsaved changes for the next start to offer."""
        return self.evaluator.close() and self._let_go()

    # On the evaluator's thread

    def _request(self, run: Callable[[], None]) -> None:
        self.pending += 1
        self.evaluator.submit(Job(run, Rank.USER))

    def _answer(self, image: Image, form: Form) -> None:
        value = image.evaluate_form(form)
        if value is not None:
            image.lisp.remember(value)
            self.tell(image.display.picture(value) or image.lisp.write(value, limit=MAX_WRITTEN))

    def _adopt(self, image: Image, seed: int | None) -> None:
        lisp, check = image.lisp, image.history.check
        opened = lisp.snapshot()
        lisp.register(self._builtins)
        _define_controls(image)
        if seed is not None:
            lisp.eval(f"(set! *seed* {seed})")
        check_controls(image)
        # They are the workbench's own, so are not for an image or its journal to keep.
        image.beneath |= {name: lisp.bindings[name] for name in lisp.changes(opened)}

        def check_all(changed: list[str]) -> None:
            check(changed)
            check_controls(image)

        image.history.check = check_all
        image.history.begin()
        lisp.output = lisp.error = self._print
        image.display.on_picture, image.display.on_progress = self.tell, self._report
        self._let_go()
        self._image, self.evaluator.lisp, self._tokenizer = image, lisp, image.model.tokenizer
        self._print(image.journal.start())

    def _let_go(self) -> bool:
        return bool(self._image and self._image.journal.close())

    def _publish(self) -> None:
        state = None
        try:
            if self._image:
                self._image.lisp.cancel_interrupt()
                if self._tokenizer is not self._image.model.tokenizer:
                    self._tokenizer = self._image.model.tokenizer
                    _define_controls(self._image)
                state = State.of(self._image)
        finally:
            self._reported_at = 0.0
            self.post(self._settle, state)

    def _settle(self, state: State | None) -> None:
        self.pending -= 1
        self.progressed.publish(None)
        if state:
            self.state = state
            self.changed.publish(state)

    @contextmanager
    def _aside(self, image: Image) -> Iterator[None]:
        """Within this, output is dropped, and nothing done reaches the history or outlasts it."""
        lisp, chance, display, history = image.lisp, image.chance, image.display, image.history
        before, mark, drawing = lisp.snapshot(), history.mark, (chance.state, chance.before_choice)
        showing = lisp.output, lisp.error, display.on_picture, display.on_progress
        try:
            history.mark, chance.before_choice = before, None
            lisp.output = lisp.error = lambda text: None
            display.on_picture, display.on_progress = lambda picture: None, lambda progress: None
            with image.watch.only():  # not the probes of a job that is paused
                yield
        finally:
            lisp.restore(before)
            history.mark, (chance.state, chance.before_choice) = mark, drawing
            lisp.output, lisp.error, display.on_picture, display.on_progress = showing

    def _print(self, text: str) -> None:
        """Join output up while the screen is busy, so that a flood of it cannot bury the keys."""
        with self._printing:
            if self._printed is None:
                self._printed = []
                self.post(self._flush, self._printed)
            self._printed.append(text)

    def _flush(self, printed: list[str]) -> None:
        with self._printing:
            if self._printed is printed:
                self._printed = None
        self.told.publish(Printed("".join(printed)))

    def _report(self, progress: Progress) -> None:
        now = time.monotonic()
        if progress.picture or progress.sample is not None or now - self._reported_at > 0.2:
            self._reported_at = now
            self.post(self.progressed.publish, progress)
        if self._image and self._image.model.tokenizer is self._tokenizer:  # else tokens mislead
            self.evaluator.serve()


def _define_controls(image: Image) -> None:
    """Give the controls values that suit this model, but leave those that the user has set."""
    for form in read(read_source(paths.LIB / "workbench.lisp"), "lib/workbench.lisp"):
        old = image.lisp.bindings.get(form.defines or "")
        if not old or (
            old.unit and old.unit.kind == "library" and not old.assigned and not callable(old.value)
        ):
            image.lisp.eval_form(form, library=True)
            if form.defines:
                image.beneath[form.defines] = image.lisp.bindings[form.defines]


def _as_lisp_error(error: Exception) -> LispError:
    return error if isinstance(error, LispError) else LispError(f"{type(error).__name__}: {error}")
