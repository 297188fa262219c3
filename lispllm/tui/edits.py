"""Applying an edited page, from the workbench's editor or from a file saved in another."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from lispllm.image import Image
from lispllm.scheme import Form, LispError, read, read_source
from lispllm.tui.session import Echo, Session


def apply_edit(
    session: Session,
    before: str,
    after: str,
    filename: str,
    applied: Callable[[], object],
    failed: Callable[[LispError], object],
) -> None:
    """Evaluate the forms that differ, as one change that holds only if the model still runs."""
    try:
        known = {form.text for form in read(before)}
        forms = [form for form in read(after, filename) if form.text not in known]
    except LispError as error:
        session.told.publish(error)
        failed(error)
        return

    def apply(image: Image) -> None:
        try:
            _try(forms, image)
        except LispError as error:
            session.post(failed, error)
            raise
        session.post(applied)

    for form in forms:
        session.told.publish(Echo(form.span.text, typed=False))
    session.change(apply)


def _try(forms: list[Form], image: Image) -> None:
    with image.history.change():
        keep, chance = image.lisp.snapshot(), image.chance.state
        try:
            for form in forms:
                image.evaluate_form(form)
            edited = image.lisp.snapshot()
            # Three tokens, since a length of one broadcasts over mistakes.
            image.stream([0, 0, 0], 1, lambda step: None)
            keep = edited
        finally:
            image.lisp.restore(keep)
            image.chance.state = chance


class SourceWatch:
    """Follows a --source file. Call `check` now and then."""

    def __init__(self, session: Session, path: Path) -> None:
        self.session, self.path = session, path
        self._applied = self._seen = ""
        with suppress(LispError):  # opening the model reports it
            self._applied = self._seen = read_source(path)

    def check(self) -> None:
        with suppress(LispError):  # an editor may remove the file for a moment as it saves
            text = read_source(self.path)
            if text != self._seen and text.strip() and self.session.state:
                self._seen = text
                self.session.told.publish(f"; {self.path} has changed")
                applied = partial(setattr, self, "_applied", text)
                apply_edit(self.session, self._applied, text, str(self.path), applied, self._failed)

    def _failed(self, error: LispError) -> None:
        self.session.told.publish("; not applied: the last good model is still running")
