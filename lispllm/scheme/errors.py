"""Places in source text, and the errors that point at them."""

from dataclasses import dataclass
from typing import Any


@dataclass(eq=False, slots=True)
class Source:
    filename: str
    text: str
    first_line: int = 1


@dataclass(eq=False, slots=True)
class Span:
    """The characters of `source.text` from `start` up to `end`. Lines and columns count from 1."""

    source: Source
    start: int
    end: int

    @property
    def filename(self) -> str:
        return self.source.filename

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def line(self) -> int:
        return self.source.first_line + self.source.text.count("\n", 0, self.start)

    @property
    def column(self) -> int:
        return self.start - self.source.text.rfind("\n", 0, self.start)

    def __str__(self) -> str:
        return f"{self.filename}:{self.line}:{self.column}"

    def excerpt(self) -> list[str]:
        """The span's first line, cut to fit a terminal, and a row of carets beneath the span."""
        before = self.source.text[self.start - self.column + 1 : self.start].lstrip()
        if len(before) > 40:
            before = "... " + before[-36:]
        rest = self.source.text[self.start : self.start + 80].partition("\n")[0].rstrip()
        room = 72 - len(before)
        carets = "^" * max(1, min(self.end - self.start, len(rest), room))
        line = before + (rest if len(rest) <= room else rest[:room] + " ...")
        return [line.replace("\t", " "), " " * len(before) + carets]


@dataclass(slots=True)
class Frame:
    """One call in an error's chain: where, in which definition, and the host's word on it."""

    span: Span
    name: str | None = None
    detail: str | None = None
    library: bool = False
    recursive: bool = False

    def __str__(self) -> str:
        text = f"{self.span} in {self.name}" if self.name else str(self.span)
        text += f", {self.detail}" if self.detail else ""
        return text + " (repeatedly)" * self.recursive


class LispError(Exception):
    """Any error in a Lisp program. `str()` gives the message, the place and the call chain."""

    def __init__(self, message: str, span: Span | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.frames = [Frame(span)] if span else []  # innermost first
        self.omitted = False  # whether there were calls beyond the ones in `frames`
        self.examined = 0  # Python frames read so far in making the chain
        self.payload: Any = self  # what `guard` binds
        self.reason = message  # the message without its irritants
        self.irritants: tuple[Any, ...] = ()
        self.beyond: Any = None  # if a handler raised it, the handlers that must let it pass
        self.kind = "error"  # or "read" or "file"

    @property
    def span(self) -> Span | None:
        """The innermost expression that the user wrote, or else the innermost of all."""
        return next((f.span for f in self.frames if not f.library), None) or next(
            (f.span for f in self.frames), None
        )

    def __str__(self) -> str:
        lines = [self.message]
        for index, frame in enumerate(self.frames):
            lines.append(f"  {frame}")
            if index == 0 or frame.span is self.span:
                lines += [f"      {line}" for line in frame.span.excerpt()]
        if self.omitted:
            lines.append("  ... and the calls that led there")
        return printable("\n".join(lines))


class IncompleteInput(LispError):
    """The text ends inside a form, so a REPL should ask for another line."""


class Interrupted(LispError):
    """The user stopped the evaluation. `guard` does not catch this."""

    def __init__(self, message: str = "interrupted") -> None:
        super().__init__(message)


class Exit(Interrupted):
    """The program called `exit`."""

    def __init__(self, status: int) -> None:
        super().__init__(f"exit with status {status}")
        self.status = status


class ArgumentError(Exception):
    """Raised in a builtin as `ArgumentError(message, *values)`.

    It becomes the LispError "builtin-name: message value ...", with the values written as Lisp.
    """


_CONTROLS = {
    code: f"\\x{code:x};"
    for code in (*range(32), *range(127, 160), *range(0x202A, 0x202F), *range(0x2066, 0x206A))
    if chr(code) not in "\n\t"
}


def printable(text: str) -> str:
    """The text with control characters spelled out, so that it cannot drive a terminal."""
    return text.translate(_CONTROLS)
