"""Evaluating standard input when it is a file or another program."""

import sys
from collections.abc import Iterator

from lispllm.image import Image
from lispllm.scheme import Form, IncompleteInput, Interrupted, LispError, read

from .terminal import Terminal, interruptible

NAME = "<stdin>"


def answer(image: Image, terminal: Terminal, forms: list[Form]) -> None:
    """Evaluates each form as a REPL does: its value is printed, and becomes $1."""
    try:
        with interruptible(image):
            for form in forms:
                value = image.evaluate_form(form)
                terminal.show(image, value)
                image.lisp.remember(value)
    finally:
        terminal.end_progress()


def evaluate_input(image: Image, terminal: Terminal, keep_going: bool) -> int:
    """Answers each form as soon as it has arrived, and gives the exit status."""
    status = 0
    for entry in _entries():
        try:
            if isinstance(entry, LispError):
                raise entry
            answer(image, terminal, entry)
        except LispError as error:
            if isinstance(error, Interrupted) or not keep_going:
                raise
            terminal.report(error)
            status = 1
    return status


def _entries() -> Iterator[list[Form] | LispError]:
    """The forms of each run of lines that ends a form, or why they cannot be read."""
    lines: list[str] = []
    first_line, unclosed = 1, 0
    for raw in sys.stdin.buffer if sys.stdin else ():
        try:
            lines.append(raw.decode("utf-8-sig"))
        except UnicodeDecodeError:
            raise LispError("standard input is not UTF-8 text; is it a binary file?") from None
        unclosed += raw.count(b"(") - raw.count(b")")
        # Reading a long form again at each of its lines would take quadratic time.
        if len(lines) > 50 and (unclosed > 0 or b")" not in raw):
            continue
        entry = _read(lines, first_line)
        if entry and not isinstance(entry, IncompleteInput):  # a comment waits for its definition
            yield entry
            lines, first_line, unclosed = [], first_line + len(lines), 0
    yield _read(lines, first_line)


def _read(lines: list[str], first_line: int) -> list[Form] | LispError:
    try:
        return read("".join(lines), NAME, first_line)
    except LispError as error:
        return error
