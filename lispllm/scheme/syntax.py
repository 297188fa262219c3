"""Programs as the reader gives them: names and groups that know where they were written."""

from dataclasses import dataclass
from typing import Any

from .errors import Span
from .values import NIL, Symbol, to_lisp_list


@dataclass(eq=False, slots=True)
class Scope:
    """Maps a name's key to a variable or a macro. The outermost scope is empty, and has a kind."""

    names: dict[object, Any]
    parent: "Scope | None"
    kind: str = "user"  # or "library" or "standard": see `Interpreter.resolve`


@dataclass(eq=False, slots=True)
class Rename:
    """Marks a name that a macro put in: unless the expansion binds it, it means `name` there."""

    name: "Name"
    scope: Scope


@dataclass(eq=False, slots=True)
class Name(Span):
    name: str
    rename: Rename | None = None

    @property
    def key(self) -> object:
        return self.rename or self.name


@dataclass(eq=False, slots=True)
class Group(Span):
    """A list, a dotted list (`tail` is not None) or a vector. Literals stand for themselves."""

    items: list[Any]
    tail: Any = None
    vector: bool = False


@dataclass(eq=False, slots=True)
class Form:
    """One top-level form. `extent` adds the comments directly above it and beside its end."""

    syntax: Any
    span: Span
    extent: Span

    @property
    def text(self) -> str:
        return self.extent.text

    @property
    def filename(self) -> str:
        return self.span.filename

    @property
    def line(self) -> int:
        return self.extent.line

    @property
    def comment(self) -> str:
        """The comment above the form, or else the one beside it, without its semicolons."""
        text = self.span.source.text
        above = text[self.extent.start : self.span.start].strip()
        lines = (above or text[self.span.end : self.extent.end]).splitlines()
        return "\n".join(line.strip().lstrip(";").removeprefix(" ") for line in lines)

    @property
    def datum(self) -> Any:
        return to_datum(self.syntax)

    @property
    def defines(self) -> str | None:
        """The name that a `define` or `define-syntax` form defines."""
        match self.syntax:
            case Group(items=[Name(name="define" | "define-syntax"), target, *_], vector=False):
                while isinstance(target, Group) and target.items:
                    target = target.items[0]
                return target.name if isinstance(target, Name) else None
        return None


def group(where: Span, items: list[Any], tail: Any = None) -> Any:
    """The syntax `(items ... . tail)`, flattened when the tail is itself a list."""
    if isinstance(tail, Group) and not tail.vector:
        items, tail = items + tail.items, tail.tail
    if tail is not None and not items:
        return tail
    return Group(where.source, where.start, where.end, items, tail)


def to_datum(syntax: Any) -> Any:
    """What `quote` makes of syntax."""
    if isinstance(syntax, Name):
        return Symbol(syntax.name)
    if not isinstance(syntax, Group):
        return syntax
    items = [to_datum(item) for item in syntax.items]
    if syntax.vector:
        return items
    return to_lisp_list(items, NIL if syntax.tail is None else to_datum(syntax.tail))
