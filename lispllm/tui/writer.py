"""Keeps the live model's text, and the unedited model's beside it, up to date."""

from __future__ import annotations

import time
from contextlib import nullcontext
from functools import partial

from textual.signal import Signal

from lispllm.image import Image
from lispllm.scheme import LispError
from lispllm.tui.evaluator import Rank
from lispllm.tui.runs import Run
from lispllm.tui.session import Session
from lispllm.tui.state import State

FRAME = 0.1  # seconds between redraws of a growing text; drawing competes with the model


class Writer:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.live = Run()
        self.unedited: Run | None = None  # None while the live model is the unedited one
        self.grew: Signal[None] = Signal(session.app, "grew")
        self.finished: Signal[Run] = Signal(session.app, "finished")
        self._kept: tuple[object, Run] = (None, Run())  # the unedited text, and what it depends on
        self.shown_for: State | None = None  # what `live` was written from
        self._drawn_at = 0.0

    @property
    def behind(self) -> bool:
        """Whether the image has changed since the text on show was begun."""
        return not _alike(self.shown_for, self.session.state)

    def rewrite(self, state: State) -> None:
        """Start again. Even with no binding changed, a vector or a table may have been."""
        ask = partial(self.session.ask, then=lambda _: self.grew.publish(None))
        ask("text", partial(self._write_live, state), rank=Rank.TEXT)
        ask("comparison", partial(self._compare, state), rank=Rank.SPARE)

    def _write_live(self, state: State, image: Image) -> None:
        run, old = Run(seed=state.seed), self.live
        # A text that is likely to come out the same stays on the screen until it does not.
        patient = _alike(self.shown_for, state)

        def stepped() -> None:
            step = len(run.draws) - 1
            same = step < len(old.draws) and old.draws[step].token == run.draws[step].token
            if self.live is not run and not (patient and same):
                self._show(run, state, image)
                # The screen draws the first token sooner if it has Python to itself.
                time.sleep(FRAME / 2)
            elif self.live is run:
                self._redraw()
            self.session.evaluator.serve()

        try:
            run.write(image, state.prompt, state.length, state.choices, stepped)
        except LispError as error:
            run.fail(error)
        run.done, run.loss = True, old.loss if patient else None
        self._show(run, state, image)
        self.session.post(self.finished.publish, run)

    def _show(self, run: Run, state: State, image: Image) -> None:
        key = (image.page, state.prompt, state.seed, state.written)
        if self._kept[0] != key:
            self._kept = key, Run(seed=state.seed)
        if run.done and not run.error and not (state.conditions or state.choices):
            self._kept = key, run
        self.live, self.shown_for = run, state
        self.unedited = self._kept[1] if state.conditions or state.choices else None
        self._drawn_at = 0.0
        self._redraw()

    def _compare(self, state: State, image: Image) -> None:
        if state is not self.shown_for:
            return
        passage = image.lisp["*passage*"]
        self.live.loss = None if self.live.error else _loss(image, passage)
        if run := self.unedited:
            with image.unedited() if state.conditions else nullcontext():
                try:
                    if not run.done:
                        run.draws = []
                        run.write(image, state.prompt, state.length, {}, self._redraw)
                except LispError as error:
                    run.fail(error)
                run.done, run.loss = True, _loss(image, passage)

    def _redraw(self) -> None:
        if (now := time.monotonic()) - self._drawn_at > FRAME:
            self._drawn_at = now
            self.session.post(self.grew.publish, None)


def _alike(one: State | None, other: State | None) -> bool:
    return bool(one and other and one.version == other.version and one.config is other.config)


def _loss(image: Image, passage: object) -> float | None:
    """None if the definitions as they stand cannot score the passage."""
    loss = image.call(
        image.evaluate("(lambda (text) (guard (failure (#t #f)) (loss text)))"), passage
    )
    return loss if isinstance(loss, float) else None
