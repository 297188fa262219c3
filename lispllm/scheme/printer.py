"""Values to text. Loops rather than recursion, and labels for cycles, so anything prints."""

import re
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from .errors import ArgumentError, LispError
from .numerals import format_number
from .reader import ATOM, CHARACTER_NAMES, ESCAPES
from .values import (
    MAX_LENGTH,
    NIL,
    Char,
    Constant,
    HashTable,
    MutableString,
    Pair,
    Port,
    Record,
    RecordType,
    Symbol,
    Values,
)

_CHARACTERS = {letter: name for name, letter in CHARACTER_NAMES.items()}
_ESCAPED = {letter: "\\" + name for name, letter in ESCAPES.items()}
_LIKE_A_NUMBER = re.compile(
    r"#|\.\Z|[+-]?\.?[0-9]|[+-](?:[./]*i\Z|inf\.0|nan\.0)|[+-]?\..*[i@]", re.I
)


class _Punctuation(str):
    """Text on the printer's stack that is output as it stands."""


_SPACE, _DOT, _CLOSE, _ANGLE = map(_Punctuation, (" ", " . ", ")", ">"))


def _parts(value: Any) -> Any:
    kind = type(value)
    if kind is Pair:
        return (value.car, value.cdr)
    if kind is Record:
        return value.values
    return value if kind is list else value.items if kind is Values else None


def _needing_labels(root: Any, shared: bool) -> set[int]:
    """The ids of the containers that contain themselves, or with `shared`, that occur twice."""
    labelled: set[int] = set()
    inside: dict[int, bool] = {}
    stack = [(root, True)]
    while stack:
        value, entering = stack.pop()
        if not entering:
            inside[id(value)] = False
        elif id(value) in inside:
            if shared or inside[id(value)]:
                labelled.add(id(value))
        elif parts := _parts(value):
            inside[id(value)] = True
            stack.append((value, False))
            stack += [(part, True) for part in reversed(parts) if _parts(part)]
    return labelled


def to_text(
    root: Any,
    foreign: Callable[[Any], str],
    *,
    display: bool = False,
    shared: bool = False,
    limit: int | None = None,
) -> str:
    """As `write` or `display` shows the value, cut after `limit` characters."""
    labelled = _needing_labels(root, shared)
    labels: dict[int, int] = {}
    pieces: list[str] = []
    size = 0
    stack = [root]
    while stack:
        value = stack.pop()
        if type(value) is _Punctuation:
            text: str = value
        elif _parts(value) is None:
            text = _atom(value, display, foreign)
        elif id(value) in labels:
            text = f"#{labels[id(value)]}#"
        else:
            text, rest = _open(value, labelled)
            stack += reversed(rest)
            if id(value) in labelled:
                text = f"#{labels.setdefault(id(value), len(labels))}={text}"
        pieces.append(text)
        size += len(text)
        if limit is not None and size > limit:
            return "".join(pieces)[:limit] + " ..."
        if stack and size > MAX_LENGTH:
            raise ArgumentError(f"the value takes more than {MAX_LENGTH:,} characters to print")
    return "".join(pieces)


def _open(value: Any, labelled: set[int]) -> tuple[str, list[Any]]:
    """A container's opening text, and everything that follows it."""
    rest: list[Any] = []
    if type(value) is Record:
        for field, item in zip(value.type.fields, value.values, strict=True):
            rest += (_Punctuation(f" {field}: "), item)
        return f"#<{value.type.name}", [*rest, _ANGLE]
    if type(value) is not Pair:
        for item in _parts(value):
            rest += (_SPACE, item)
        return ("#(", [*rest[1:], _CLOSE]) if type(value) is list else ("", rest[1:])
    rest.append(value.car)
    value = value.cdr
    while type(value) is Pair and id(value) not in labelled:
        rest += (_SPACE, value.car)
        value = value.cdr
    return "(", [*rest, _CLOSE] if value is NIL else [*rest, _DOT, value, _CLOSE]


def _quote(text: str, mark: str) -> str:
    def spell(letter: str) -> str:
        if letter.isprintable() and letter not in (mark, "\\"):
            return letter
        return _ESCAPED.get(letter) or f"\\x{ord(letter):x};"

    return mark + "".join(map(spell, text)) + mark


def _atom(value: Any, display: bool, foreign: Callable[[Any], str]) -> str:
    match value:
        case bool():
            return "#t" if value else "#f"
        case int() | float() | Fraction():
            return format_number(value)
        case str() | MutableString():
            return str(value) if display else _quote(str(value), '"')
        case Symbol(name=name):
            plain = ATOM.fullmatch(name) and name.isprintable() and not _LIKE_A_NUMBER.match(name)
            return name if display or plain else _quote(name, "|")
        case Char(text=text):
            spelled = text if text.isprintable() else f"x{ord(text):x}"
            return text if display else "#\\" + _CHARACTERS.get(text, spelled)
        case None:
            return "#<void>"
        case Constant():
            return value.text
        case HashTable():
            return f"#<hash-table of {len(value.entries)}>"
        case RecordType():
            return f"#<record-type {value.name}>"
        case Port():
            return "#<output-port>" if value.write else "#<input-port>"
        case LispError():
            return f"#<error {value.message}>"
    return foreign(value)
