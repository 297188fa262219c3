"""`%load_ext lispllm`: Lisp cells that share an image with the Python cells around them."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from IPython.core.error import UsageError
from IPython.display import display

from lispllm.image import Image, Progress
from lispllm.image.python import to_python
from lispllm.scheme import LispError, Values
from lispllm.views import Picture, safe

UPDATE_EVERY = 0.25  # seconds


def register(shell: Any) -> None:
    def lisp(line: str, cell: str | None = None) -> Any:
        """%%lisp [name] runs a cell in the image of that name, by default `image`.

        %lisp forms gives their value as Python's. If there is no `image`, the bundled model opens.
        """
        name = "image" if cell is None else line.strip() or "image"
        with _without_python_frames():
            if name == "image" and name not in shell.user_ns:
                shell.user_ns[name] = Image.open()
            image = shell.user_ns.get(name)
            if not isinstance(image, Image):
                raise UsageError(f"{name} is not an image; try {name} = lispllm.Image.open()")
            image.lisp.output = lambda text: sys.stdout.write(safe(text))
            image.lisp.error = lambda text: sys.stderr.write(safe(text))
            image.display.on_picture, image.display.on_progress = display, _Meter().update
            if cell is None:
                return to_python(image, image.evaluate(line, "<line>"))
            value = image.evaluate(cell, f"<cell {shell.execution_count}>")
            for item in value.items if isinstance(value, Values) else [value]:
                if item is not None:
                    image.lisp.call(image.lisp.originals["show"], item)
            image.lisp.remember(value)
        return None

    shell.register_magic_function(lisp, "line_cell")


@contextmanager
def _without_python_frames() -> Iterator[None]:
    try:
        yield
    except LispError as error:
        vars(error)["_render_traceback_"] = str(error).splitlines  # IPython's hook
        raise


class _Meter:
    """A job's line, picture and sample, each redrawn in place, so a saved notebook stays small."""

    def __init__(self) -> None:
        self.handles: dict[str, Any] = {}
        self.started = self.updated = time.monotonic()
        self.first: int | None = None

    def update(self, report: Progress) -> None:
        now, over = time.monotonic(), report.done >= report.total
        if self.first is None:
            self.first, self.started, self.updated = report.done, now, now
        if now - self.updated > UPDATE_EVERY or (over and (self.handles or report.status)):
            self.updated = now
            self.put("line", report.line(self.first, now - self.started))
        self.put("picture", report.picture)
        self.put("sample", report.sample)
        if over:
            self.handles, self.first = {}, None

    def put(self, slot: str, content: Picture | str | None) -> None:
        if content is None:
            return
        raw = isinstance(content, str)
        shown = {"text/plain": safe(content)} if isinstance(content, str) else content
        if self.handles.get(slot):
            self.handles[slot].update(shown, raw=raw)
        else:
            self.handles[slot] = display(shown, raw=raw, display_id=True)  # type: ignore[no-untyped-call]
