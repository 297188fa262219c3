"""Finding one's way from inside the language: help, apropos and source."""

import textwrap
from typing import TYPE_CHECKING, Any

from ..definitions import Definition
from ..errors import ArgumentError, LispError
from ..registry import builtin
from ..values import Symbol
from .ports import Ports

if TYPE_CHECKING:
    from ..interpreter import Interpreter

_WELCOME = """\
(help name) explains a name, (source name) shows its definition, and (apropos "word") searches.
$1, $2 and $3 are the last results. Every name, by where it comes from:
"""


class Help:
    def __init__(self, lisp: "Interpreter", ports: Ports) -> None:
        self.lisp, self.put = lisp, ports.put

    def find(self, name: Any) -> Definition:
        if isinstance(name, (Symbol, str)):
            return self.lisp.definition(str(name))
        if not callable(name):
            raise LispError(f"help: expected a name, got {self.lisp.write(name, limit=80)}")
        return self.lisp.definition_of(name)

    @builtin("%help")
    def help(self, name: Any = None) -> None:
        """For help."""
        if name is None:
            self.put(_WELCOME)
            for topic, definitions in self.lisp.topics().items():
                names = " ".join(definition.name for definition in definitions)
                wrapped = textwrap.wrap(names, 76, break_on_hyphens=False)
                self.put(f"\n{topic}\n" + "".join(f"  {line}\n" for line in wrapped))
            return
        found = self.find(name)
        lines = [found.signature, textwrap.indent(found.doc, "  ")]
        if found.kind == "variable":
            lines.append(f"  Its value is {self.lisp.write(found.value, limit=200)}")
        if found.form:
            lines.append(f"  Defined at {found.form.filename}:{found.form.span.line}")
        self.put("".join(f"{line}\n" for line in lines if line))

    @builtin("%source")
    def source(self, name: Any) -> None:
        """For source."""
        found = self.find(name)
        if found.form:
            self.put(f"; {found.form.filename}:{found.form.line}\n{found.form.text}\n")
        else:
            self.put(f"; {found.name} is built in, so it has no Lisp source\n")
            self.help(name)

    @builtin()
    def apropos(self, word: str | Symbol) -> None:
        """Lists the names whose spelling or help text has the word in it."""
        wanted = str(word).casefold()
        definitions = [self.lisp.definition(name) for name in sorted(self.lisp.names())]
        found = [d for d in definitions if wanted in d.name.casefold() + " " + d.doc.casefold()]
        for definition in sorted(found, key=lambda d: wanted not in d.name.casefold()):
            self.put(f"{definition.signature:32} {definition.summary}".rstrip() + "\n")
        if not found:
            self.put(f"Nothing mentions {word}.\n")


@builtin(
    "bytevector", "make-bytevector", "bytevector-u8-ref", "bytevector-u8-set!",
    "bytevector-length", "bytevector-copy", "bytevector-append", "utf8->string", "string->utf8",
)  # fmt: skip
def bytevectors(*_argument: Any) -> None:
    """An error: bytevectors are not supported."""
    raise ArgumentError("bytevectors are not supported; use a vector or a string")


@builtin("make-rectangular", "make-polar", "real-part", "imag-part")
def complex_numbers(*_argument: Any) -> None:
    """An error: complex numbers are not supported."""
    raise ArgumentError("complex numbers are not supported")
