"""Text to syntax. One loop and a stack, so no input can exhaust Python's own stack."""

import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .errors import IncompleteInput, LispError, Source, Span
from .numerals import parse_number
from .syntax import Form, Group, Name, group
from .values import Char

MAX_NESTING = 200

CHARACTER_NAMES = {
    "alarm": "\a", "backspace": "\b", "delete": "\x7f", "escape": "\x1b", "newline": "\n",
    "null": "\0", "return": "\r", "space": " ", "tab": "\t",
}  # fmt: skip
ESCAPES = {"a": "\a", "b": "\b", "t": "\t", "n": "\n", "r": "\r", '"': '"', "\\": "\\", "|": "|"}
PREFIXES = {"'": "quote", "`": "quasiquote", ",": "unquote", ",@": "unquote-splicing"}
_BOOLEANS = {"#t": True, "#true": True, "#f": False, "#false": False}

_LETTER = r"""[^\s()\[\]{}"';`,|“”‘’„\x00-\x1f\x7f-\x9f\ufeff\u200b]"""
ATOM = re.compile(f"{_LETTER}+")
_TOKEN = re.compile(
    rf"""(?:\s+|;[^\n]*|\A\#![/ ][^\n]*)*+
    (?: (?P<open>\(|\[|\#\() | (?P<close>[)\]]) | (?P<prefix>,@|['`,]|\#;) | (?P<block>\#\|)
      | (?P<character>\#\\.{_LETTER}*) | (?P<atom>{_LETTER}+)
      | (?P<quoted>"(?:[^"\\]+|\\.)*+"|\|(?:[^|\\]+|\\.)*+\|) | (?P<other>.) | (?P<end>\Z) )""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"\\(?:[xX]([0-9a-fA-F]+);|[ \t]*\n[ \t]*|(.))", re.DOTALL)
_COMPLEX = re.compile(r"[+-]?[0-9.][0-9./e]*(?:[+-][0-9./e]*i|@[+-]?[0-9./e]+)|[+-][0-9./]*i")
_BLOCK_EDGE = re.compile(r"#\||\|#")
_COMMENT_BESIDE = re.compile(r"[ \t]*;[^\n]*")
_DOT = object()


def read(text: str, filename: str = "<input>", first_line: int = 1) -> list[Form]:
    """Every form in the text. Raises IncompleteInput if the text stops inside one."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    source = Source(filename, text, first_line)
    forms: list[Form] = []
    for syntax, span in read_syntax(source):
        previous_end = forms[-1].extent.end if forms else 0
        beside = _COMMENT_BESIDE.match(text, span.end)
        start = _start_of_comment(text, previous_end, span.start)
        forms.append(Form(syntax, span, Span(source, start, beside.end() if beside else span.end)))
    return forms


def read_source(path: str | Path) -> str:
    """The text of a source file."""
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        error = LispError(f"{path} is not UTF-8 text; is it a binary file?")
    except OSError as failure:
        error = LispError(f"cannot read {path}: {failure.strerror}")
    error.kind = "file"
    raise error


def _start_of_comment(text: str, earliest: int, start: int) -> int:
    *above, indent = text[earliest:start].split("\n")
    if indent.strip():
        return start
    position = start - len(indent)
    while above and above[-1].lstrip().startswith(";"):
        start = position = position - len(above.pop()) - 1
    return start


def read_syntax(source: Source, position: int = 0) -> Iterator[tuple[Any, Span]]:
    """Each datum from `position` on, with its span."""
    text = source.text
    unfinished: list[tuple[str, int, list[Any]]] = []  # opener or prefix, its start, its items
    while True:
        token = _TOKEN.match(text, position)
        assert token and token.lastgroup
        kind = token.lastgroup
        start, position = token.span(kind)
        word = token[kind]
        item: Any
        if kind == "atom":
            if word[0] in "0123456789+-.#":
                item = _atom(Span(source, start, position))
            else:
                item = Name(source, start, position, word)
        elif kind == "open" or kind == "prefix":
            if len(unfinished) >= MAX_NESTING:
                raise _error(f"nested more than {MAX_NESTING} deep", Span(source, start, position))
            unfinished.append((word, start, []))
            continue
        elif kind == "close":
            if not unfinished or unfinished[-1][0][-1] != ("(" if word == ")" else "["):
                raise _error(f"unexpected {word}", Span(source, start, position))
            opener, start, items = unfinished.pop()
            item = _close(Group(source, start, position, items, None, opener == "#("))
        elif kind == "quoted":
            item = _unescape(Span(source, start, position))
            if word[0] == "|":
                item = Name(source, start, position, item)
        elif kind == "character":
            item = _character(Span(source, start, position))
        elif kind == "block":
            position = _end_of_block(Span(source, start, position))
            continue
        elif kind == "other":
            raise _stray(Span(source, start, position))
        elif unfinished:
            opener, start, _ = unfinished[-1]
            problem = "is never closed" if opener[-1] in "([" else "has nothing after it"
            raise _error(f"this {opener} {problem}", Span(source, start, start + 1), True)
        else:
            return

        if item is _DOT and (not unfinished or unfinished[-1][0] not in "(["):
            raise _error("unexpected dot", Span(source, start, position))
        while unfinished and unfinished[-1][0] in PREFIXES:
            prefix, start, _ = unfinished.pop()
            keyword = Name(source, start, start + len(prefix), PREFIXES[prefix])
            item = Group(source, start, position, [keyword, item])
        if not unfinished:
            yield item, Span(source, start, position)
        elif unfinished[-1][0] == "#;":
            unfinished.pop()
        else:
            unfinished[-1][2].append(item)


def _error(message: str, span: Span, incomplete: bool = False) -> LispError:
    error = (IncompleteInput if incomplete else LispError)(f"read: {message}", span)
    error.kind = "read"
    return error


def _close(form: Group) -> Any:
    items = form.items
    if _DOT not in items:
        return form
    if len(items) < 3 or items.index(_DOT) != len(items) - 2 or items[-1] is _DOT:
        raise _error("a dot goes before the last item of a list, as in (a . b)", form)
    return group(form, items[:-2], items[-1])


def _atom(span: Span) -> Any:
    word = span.text
    if word == ".":
        return _DOT
    if word.lower() in _BOOLEANS:
        return _BOOLEANS[word.lower()]
    try:
        number = parse_number(word)
    except OverflowError:
        raise _error("this number is too large", span) from None
    if number is not None:
        return number
    if _COMPLEX.fullmatch(word):
        raise _error("complex numbers are not supported", span)
    if word == "#u8":
        raise _error("bytevectors are not supported", span)
    if re.match(r"#[0-9]+[=#]", word):
        raise _error("datum labels such as #0= are written but not read", span)
    if word[0] == "#" or re.fullmatch(r"[+-]?[0-9]+/0+", word):
        raise _error(f"cannot read {word[:40]}", span)
    return Name(span.source, span.start, span.end, word)


def _code_point(digits: str, span: Span) -> str:
    code = int(digits, 16)
    if code > 0x10FFFF or 0xD800 <= code <= 0xDFFF:
        raise _error(f"x{digits[:40]} is not a Unicode character", span)
    return chr(code)


def _character(span: Span) -> Char:
    name = span.text[2:]
    if len(name) == 1 or name in CHARACTER_NAMES:
        return Char(CHARACTER_NAMES.get(name, name))
    if re.fullmatch(r"x[0-9a-fA-F]+", name):
        return Char(_code_point(name[1:], span))
    raise _error(f"unknown character #\\{name[:40]}", span)


def _unescape(span: Span) -> str:
    def replace(escape: re.Match[str]) -> str:
        if escape[1]:
            return _code_point(escape[1], span)
        if escape[2] and escape[2] not in ESCAPES:
            raise _error(f"unknown escape {escape[0]} (write \\\\ for a backslash)", span)
        return ESCAPES.get(escape[2], "")

    return _ESCAPE.sub(replace, span.text[1:-1])


def _end_of_block(opening: Span) -> int:
    depth = 0
    for edge in _BLOCK_EDGE.finditer(opening.source.text, opening.start):
        depth += 1 if edge[0] == "#|" else -1
        if depth == 0:
            return edge.end()
    raise _error("this #| comment is never closed", opening, True)


def _stray(span: Span) -> LispError:
    letter = span.text
    if letter in '"|':
        return _error(f"this {letter} is never closed", span, True)
    if letter in "“”„‘’":
        plain = "'" if letter in "‘’" else '"'
        return _error(f"{letter} is a curly quote; type a straight {plain} instead", span)
    if unicodedata.category(letter) == "Cc":
        return _error(f"control character U+{ord(letter):04X}; is this a binary file?", span)
    return _error(f"unexpected {unicodedata.name(letter).lower()} (U+{ord(letter):04X})", span)
