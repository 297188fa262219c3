"""Data as code, for `eval`."""

from typing import Any

from .errors import ArgumentError, LispError, Source, Span
from .printer import to_text
from .reader import MAX_NESTING, read
from .syntax import Form, Group, Name
from .values import NIL, Pair, Symbol, unroll


def to_form(datum: Any, filename: str) -> Form:
    """The datum, written out and read back if it can be, so that it has source like any other."""
    source = Source(filename, to_text(datum, lambda value: "#<object>"))
    try:
        (form,) = read(source.text, filename)
    except (LispError, ValueError):  # it holds something that has no written form
        span = Span(source, 0, len(source.text))
        form = Form(_to_syntax(datum, span), span, span)
    return form


def _to_syntax(datum: Any, at: Span, depth: int = 0) -> Any:
    if depth > MAX_NESTING:
        raise ArgumentError(f"the expression is circular, or nested more than {MAX_NESTING} deep")
    if type(datum) is Symbol:
        return Name(at.source, at.start, at.end, datum.name)
    if type(datum) is not Pair and datum is not NIL:
        return datum
    items, end = unroll(datum)
    tail = None if end is NIL else _to_syntax(end, at, depth + 1)
    return Group(at.source, at.start, at.end, [_to_syntax(x, at, depth + 1) for x in items], tail)
