"""Input and output: string ports, files, and the host's two output streams."""

import re
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import ArgumentError, Source
from ..numerals import Number
from ..printer import to_text
from ..reader import read_source, read_syntax
from ..registry import builtin
from ..runtime import apply
from ..syntax import to_datum
from ..values import EOF, Char, Port, Procedure
from .collections import section
from .procedures import make

if TYPE_CHECKING:
    from ..interpreter import Interpreter

_PIECE = re.compile(r"([^~]*)(~([0-9]{0,3})(?:,([0-9]{1,2}))?(.?)|$)", re.DOTALL)


@lru_cache(maxsize=64)
def _pieces(template: str) -> list[tuple[str, str, int, str, str]]:
    """Each run of plain text, and the directive after it with its width, digits and letter."""
    found = _PIECE.findall(template)
    return [(text, whole, int(width or 0), n, x.lower()) for text, whole, width, n, x in found]


@builtin()
def open_input_string(text: str) -> Port:
    """A port that reads the text."""
    return Port(text)


@builtin()
def open_output_string() -> Port:
    """A port that collects what is written, for get-output-string."""
    written: list[str] = []
    return Port(write=written.append, written=written)


@builtin()
def get_output_string(port: Port) -> str:
    """All that has been written to a string port."""
    if port.written is None:
        raise ArgumentError("expected a port from open-output-string, got", port)
    return "".join(port.written)


@builtin()
def call_with_output_string(procedure: Procedure) -> str:
    """What the procedure writes to the port that it is given."""
    apply(procedure, port := open_output_string())
    return get_output_string(port)


@builtin(privileged=True)
def open_input_file(path: str) -> Port:
    """A port that reads a text file."""
    return Port(read_source(Path(path).expanduser()))


@builtin(privileged=True)
def call_with_output_file(path: str, procedure: Procedure) -> None:
    """Replaces a file with what the procedure writes to its port, once the procedure returns."""
    Path(path).expanduser().write_text(call_with_output_string(procedure), encoding="utf-8")


@builtin("file-exists?", privileged=True)
def file_exists(path: str) -> bool:
    """Whether there is a file or folder at the path."""
    return Path(path).expanduser().exists()


@builtin("close-port", "close-input-port", "close-output-port")
def close_port(port: Port) -> None:
    """Ends the use of a port."""
    port.open = False


@builtin()
def call_with_port(port: Port, procedure: Procedure) -> Any:
    """Calls the procedure with the port, and then closes the port."""
    result = apply(procedure, port)
    close_port(port)
    return result


@builtin("port?", "textual-port?")
def is_port(value: Any) -> bool:
    """Whether the value is a port."""
    return type(value) is Port


@builtin("input-port?")
def is_input_port(value: Any) -> bool:
    """Whether the value is a port that can be read."""
    return type(value) is Port and value.text is not None


@builtin("output-port?")
def is_output_port(value: Any) -> bool:
    """Whether the value is a port that can be written to."""
    return type(value) is Port and value.write is not None


@builtin("input-port-open?", "output-port-open?")
def is_open(port: Port) -> bool:
    """Whether the port has yet to be closed."""
    return port.open


@builtin()
def eof_object() -> Any:
    """What reading gives at the end of a port's text."""
    return EOF


@builtin("eof-object?")
def is_eof(value: Any) -> bool:
    """Whether the value marks the end of a port's text."""
    return value is EOF


class Ports:
    def __init__(self, lisp: "Interpreter") -> None:
        self.lisp = lisp
        self.input: list[Any] = [Port(""), False]
        self.console = Port(write=lambda text: lisp.output(text))
        self.output: list[Any] = [self.console, False]
        errors = [Port(write=lambda text: lisp.error(text)), False]
        self.parameters: dict[str, Procedure] = {}
        for kind, parts in ("input", self.input), ("output", self.output), ("error", errors):
            name = f"current-{kind}-port"
            self.parameters[name] = make("parameter", name, parts)
            self.parameters[name].__doc__ = f"The port for {kind}, which parameterize can change."

    def put(self, text: str, port: Port | None = None) -> None:
        port = port or self.output[0]
        if not (isinstance(port, Port) and port.write and port.open):
            raise ArgumentError("expected an open output port, got", port)
        port.write(text)

    def source(self, port: Port | None) -> tuple[Port, str]:
        port = port or self.input[0]
        if not (isinstance(port, Port) and port.text is not None and port.open):
            raise ArgumentError("expected an open input port, got", port)
        return port, port.text

    @builtin()
    def display(self, value: Any, port: Port | None = None) -> None:
        """Prints a value for people: strings and characters appear without quotes."""
        if not ((port or self.output[0]) is self.console and self.lisp.present(value)):
            self.put(self.lisp.display(value), port)

    @builtin("write", "write-simple")
    def write(self, value: Any, port: Port | None = None) -> None:
        """Prints a value as it would be typed."""
        self.put(self.lisp.write(value), port)

    @builtin()
    def write_shared(self, value: Any, port: Port | None = None) -> None:
        """Like write, with a label on every part that occurs twice."""
        self.put(to_text(value, self.lisp.opaque_text, shared=True), port)

    @builtin("print")
    def print_line(self, *value: Any) -> None:
        """Displays the values with spaces between them, and ends the line."""
        self.put(" ".join([self.lisp.display(each) for each in value]) + "\n")

    @builtin()
    def newline(self, port: Port | None = None) -> None:
        """Ends the line."""
        self.put("\n", port)

    @builtin()
    def write_char(self, char: Char, port: Port | None = None) -> None:
        """Prints a character."""
        self.put(char.text, port)

    @builtin()
    def write_string(
        self, text: str, port: Port | None = None, start: int = 0, end: int | None = None
    ) -> None:
        """Prints a string, without quotes."""
        self.put(section(text, start, end), port)

    @builtin()
    def flush_output_port(self, port: Port | None = None) -> None:
        """Does nothing more than check the port, since output is never held back."""
        self.put("", port)

    @builtin("format")
    def format_text(self, template: str | bool, *value: Any) -> str | None:
        """The template with ~a (display), ~s (write) and ~,2f (two decimals) filled in.

        ~% is a newline, ~~ a tilde, and a width pads: ~8a, ~8,2f. (format #t template ...) prints.
        """
        pending = list(reversed(value))
        text = str(pending.pop()) if isinstance(template, bool) and pending else template
        if not isinstance(text, str):
            raise ArgumentError("expected a template after", template)
        filled = ""
        for literal, directive, width, digits, letter in _pieces(text):
            filled += literal
            if not directive:
                break
            if letter in ("%", "~"):
                filled += "\n" if letter == "%" else "~"
            elif letter not in ("a", "s", "d", "f"):
                raise ArgumentError(f"unknown directive {directive} in", text)
            elif not pending:
                raise ArgumentError("too few values for", text)
            elif letter in ("a", "s"):
                write = self.lisp.display if letter == "a" else self.lisp.write
                filled += write(pending.pop()).ljust(width)
            else:
                filled += self.numeral(pending.pop(), directive, digits).rjust(width)
        if pending:
            raise ArgumentError("too many values for", text)
        if template is not True:
            return filled
        self.put(filled)
        return None

    def numeral(self, item: Any, directive: str, digits: str) -> str:
        number = item if isinstance(item, Number) else self.lisp.to_number(item)
        if number is None:
            raise ArgumentError(f"expected a number for {directive}, got", item)
        return f"{float(number):.{digits}f}" if digits else self.lisp.write(item)

    @builtin()
    def read(self, port: Port | None = None) -> Any:
        """The next datum of a port's text."""
        port, text = self.source(port)
        for syntax, span in read_syntax(Source("<port>", text), port.position):
            port.position = span.end
            return to_datum(syntax)
        port.position = len(text)
        return EOF

    @builtin()
    def read_string(self, count: int, port: Port | None = None) -> Any:
        """The next count characters, or as many as are left."""
        port, text = self.source(port)
        piece = text[port.position : port.position + max(count, 0)]
        port.position += len(piece)
        return piece if piece or count == 0 else EOF

    @builtin()
    def read_line(self, port: Port | None = None) -> Any:
        """The next line, without its newline."""
        port, text = self.source(port)
        end = text.find("\n", port.position) + 1 or len(text) + 1
        line = self.read_string(end - port.position, port)
        return line if line is EOF else line.removesuffix("\n").removesuffix("\r")

    @builtin()
    def peek_char(self, port: Port | None = None) -> Any:
        """The next character, which is left to be read again."""
        port, text = self.source(port)
        return Char(text[port.position]) if port.position < len(text) else EOF

    @builtin()
    def read_char(self, port: Port | None = None) -> Any:
        """The next character."""
        letter = self.read_string(1, port)
        return letter if letter is EOF else Char(letter)

    @builtin("char-ready?")
    def is_ready(self, port: Port | None = None) -> bool:
        """#t, since reading never has to wait."""
        return bool(self.source(port))
