"""Results to standard output; notes, progress and errors to standard error."""

import io
import os
import shutil
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, TextIO

from lispllm.image import Image, Progress
from lispllm.scheme import Exit, LispError, Values
from lispllm.views import Picture, safe

LOG_EVERY = 5.0  # seconds between lines of progress, when they go to a file
DRAW_EVERY = 0.1


class Terminal:
    def __init__(self) -> None:
        sys.stdout = sys.stdout or io.StringIO()  # None if the stream was closed before we began
        sys.stderr = sys.stderr or io.StringIO()
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                encoding = None if stream.isatty() else "utf-8"
                stream.reconfigure(encoding=encoding, errors="backslashreplace")
        self.mid_line = False  # of standard output
        self.meter_width = 0  # of the line of progress on screen, if there is one
        self.first: tuple[Progress, float] | None = None  # the running job's first report, and when
        self.last_drawn = 0.0

    def attach(self, image: Image) -> Image:
        image.lisp.output, image.lisp.error = self.write, self.note
        image.display.on_picture, image.display.on_progress = self.draw, self.progress
        return image

    def write(self, text: str) -> None:
        """Escape sequences are disarmed for a terminal. A file or a pipe gets the exact text."""
        self.send(safe(text) if sys.stdout.isatty() else text)

    def send(self, text: str) -> None:
        self.erase_meter()
        try:
            sys.stdout.write(text)
            sys.stdout.flush()
        except OSError as error:
            # Python flushes once more as it exits, and would complain again.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            if isinstance(error, BrokenPipeError):  # the reader has all that it wanted
                raise Exit(0) from None
            self.report(f"cannot write the output: {error.strerror}")
            raise Exit(1) from None
        self.mid_line = not text.endswith("\n") if text else self.mid_line

    def end_line(self) -> None:
        if self.mid_line:
            self.send("\n")

    def note(self, text: str) -> None:
        self.erase_meter()
        _aside("\n" * (self.mid_line and sys.stdout.isatty()) + safe(text))
        self.mid_line &= not sys.stdout.isatty()

    def report(self, error: LispError | str) -> None:
        self.note(f"{error}\n")

    def show(self, image: Image, value: Any) -> None:
        """Prints a result: as a picture if it has one, and not at all if there is no value."""
        for item in value.items if isinstance(value, Values) else [value]:
            if item is not None:
                self.end_line()
                image.lisp.call(image.lisp.originals["show"], item)

    def draw(self, picture: Picture) -> None:
        self.end_line()
        self.send(_rendered(picture, sys.stdout))

    def progress(self, report: Progress) -> None:
        now, live = time.monotonic(), sys.stderr.isatty()
        if not self.first or self.first[0].job != report.job or report.done < self.first[0].done:
            self.first, self.last_drawn = (report, now), now
        (first, started), over = self.first, report.done >= report.total
        if report.sample is not None:
            self.note(report.sample + "\n")
        if report.picture and (live or over):
            self.erase_meter()
            _aside(_rendered(report.picture, sys.stderr))
        due = now - self.last_drawn >= (DRAW_EVERY if live else LOG_EVERY)
        if due or report.sample is not None or (over and (report.status or now - started > 1)):
            self.last_drawn = now
            line = safe(report.line(first.done, now - started)).replace("\n", " ")
            if live and not over:
                line = line[: shutil.get_terminal_size().columns - 1]
                self.note(line)
                self.meter_width = len(line)
            else:
                self.note(line + "\n")
        if over:
            self.end_progress()

    def erase_meter(self) -> None:
        if self.meter_width:
            _aside(f"\r{' ' * self.meter_width}\r")
            self.meter_width = 0

    def end_progress(self) -> None:
        self.erase_meter()
        self.first = None


def _aside(text: str) -> None:
    with suppress(OSError):  # losing the commentary is no reason to lose the work
        sys.stderr.write(text)
        sys.stderr.flush()


def _rendered(picture: Picture, stream: TextIO) -> str:
    if not stream.isatty():
        return picture.plain(100) + "\n"
    from rich.console import Console

    console = Console(file=stream)
    with console.capture() as capture:
        console.print(picture)
    return capture.get()


@contextmanager
def interruptible(image: Image, ending: bool = False) -> Iterator[None]:
    """Ctrl+C stops Lisp at its next safe point. A second one stops Python code that has none."""

    def stop(number: int, frame: object) -> None:
        if image.lisp.interrupt_pending:
            raise KeyboardInterrupt
        image.lisp.interrupt()

    # With `ending`, so do a request to end and a closed terminal: training then saves its work.
    numbers = [getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, n)]
    previous = {
        n: signal.signal(n, stop)
        for n in numbers
        if n == signal.SIGINT or (ending and signal.getsignal(n) is signal.SIG_DFL)
    }
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
        image.lisp.cancel_interrupt()
