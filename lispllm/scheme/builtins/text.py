"""Characters, strings and symbols."""

from collections.abc import Callable, Iterator
from typing import Any

from ..errors import ArgumentError
from ..registry import builtin, made
from ..runtime import run
from ..values import Char, MutableString, Procedure, Symbol, check_length, to_lisp_list
from .collections import Vector, checked_index, copy_into, section
from .numbers import ORDERS

_CLASSES: dict[str, tuple[Callable[[str], bool], str]] = {
    "alphabetic": (str.isalpha, "a letter"),
    "numeric": (str.isdecimal, "a digit"),
    "whitespace": (str.isspace, "white space"),
    "upper-case": (str.isupper, "a capital letter"),
    "lower-case": (str.islower, "a small letter"),
}
_CASES: dict[str, tuple[Callable[[str], str], str]] = {
    "upcase": (str.upper, "in capitals"),
    "downcase": (str.lower, "in small letters"),
    "foldcase": (str.casefold, "in the form used to compare without regard to case"),
}


def families() -> Iterator[Procedure]:
    def orders(holds: Procedure, fold: Callable[[str], str]) -> dict[str, Procedure]:
        def strings(a: str, b: str, *more: str) -> bool:
            keys = [fold(text) for text in (a, b, *more)]
            return all(map(holds, keys, keys[1:]))

        def characters(a: Char, b: Char, *more: Char) -> bool:
            return strings(a.text, b.text, *(char.text for char in more))

        return {"string": strings, "char": characters}

    def cases(convert: Callable[[str], str]) -> dict[str, Procedure]:
        def string(text: str) -> str:
            return convert(text)

        def character(char: Char) -> Char:
            return Char(convert(char.text)) if len(convert(char.text)) == 1 else char

        return {"string": string, "char": character}

    def classify(test: Callable[[str], bool]) -> Procedure:
        def is_in_class(char: Char) -> bool:
            return test(char.text)

        return is_in_class

    for sign, (holds, doc) in ORDERS.items():
        for kind, function in orders(holds, str).items():
            yield made(f"{kind}{sign}?", f"Whether the {kind}s {doc}.", function)
        for kind, function in orders(holds, str.casefold).items():
            yield made(f"{kind}-ci{sign}?", f"Whether the {kind}s {doc}, ignoring case.", function)
    for name, (convert, doc) in _CASES.items():
        for kind, function in cases(convert).items():
            yield made(f"{kind}-{name}", f"The {kind} {doc}.", function)
    for name, (test, doc) in _CLASSES.items():
        yield made(f"char-{name}?", f"Whether the character is {doc}.", classify(test))


@builtin("char?", checked=False)
def is_char(value: Any) -> bool:
    """Whether the value is a character."""
    return type(value) is Char


@builtin("char->integer")
def char_to_integer(char: Char) -> int:
    """The character's Unicode number."""
    return ord(char.text)


@builtin("integer->char")
def integer_to_char(code: int) -> Char:
    """The character with this Unicode number."""
    if not 0 <= code <= 0x10FFFF or 0xD800 <= code <= 0xDFFF:
        raise ArgumentError("no character has the number", code)
    return Char(chr(code))


@builtin()
def digit_value(char: Char) -> Any:
    """The number that a digit stands for, or #f."""
    return char.text.isdecimal() and int(char.text)


@builtin("symbol?", checked=False)
def is_symbol(value: Any) -> bool:
    """Whether the value is a symbol."""
    return type(value) is Symbol


@builtin("symbol=?")
def same_symbols(a: Symbol, b: Symbol, *more: Symbol) -> bool:
    """Whether the symbols are all the same."""
    return all(a is other for other in (b, *more))


@builtin("symbol->string")
def symbol_to_string(symbol: Symbol) -> str:
    """The symbol's name."""
    return symbol.name


@builtin("string->symbol")
def string_to_symbol(name: str) -> Symbol:
    """The symbol with this name."""
    return Symbol(name)


@builtin("string?", checked=False)
def is_string(value: Any) -> bool:
    """Whether the value is a string."""
    return isinstance(value, (str, MutableString))


@builtin()
def string(*char: Char) -> str:
    """The string of these characters."""
    return "".join(each.text for each in char)


@builtin()
def make_string(length: int, fill: Char | None = None) -> MutableString:
    """A mutable string of one character, repeated."""
    return MutableString([fill.text if fill else " "] * check_length(length))


def _letters(text: str | MutableString) -> Any:
    return text.characters if isinstance(text, MutableString) else text


@builtin()
def string_length(text: str | MutableString) -> int:
    """The number of characters."""
    return len(_letters(text))


@builtin()
def string_ref(text: str | MutableString, index: int) -> Char:
    """The character at an index, counting from 0."""
    return Char(_letters(text)[checked_index(_letters(text), index)])


@builtin("string-set!")
def string_set(text: MutableString, index: int, char: Char) -> None:
    """Replaces a character in a string made by make-string or string-copy."""
    text.characters[checked_index(text.characters, index)] = char.text


@builtin("string-fill!")
def string_fill(text: MutableString, char: Char, start: int = 0, end: int | None = None) -> None:
    """Replaces the characters of a mutable string with one character."""
    copy_into(text.characters, start, [char.text] * len(section(text.characters, start, end)))


@builtin("string-copy!")
def string_copy_into(
    target: MutableString, at: int, text: str, start: int = 0, end: int | None = None
) -> None:
    """Copies characters into a mutable string."""
    copy_into(target.characters, at, list(section(text, start, end)))


@builtin()
def substring(text: str, start: int, end: int | None = None) -> str:
    """The characters from start up to end."""
    return section(text, start, end)


@builtin()
def string_copy(text: str, start: int = 0, end: int | None = None) -> MutableString:
    """A mutable copy."""
    return MutableString(list(section(text, start, end)))


@builtin()
def string_append(*text: str) -> str:
    """The strings joined into one."""
    return string_join(list(text), "")


@builtin()
def string_join(texts: list[str], separator: str = " ") -> str:
    """A list of strings joined, with a space or the separator between them."""
    check_length(sum(map(len, texts)) + len(separator) * len(texts))
    return separator.join(texts)


@builtin()
def string_split(text: str, separator: str | Char | None = None) -> Any:
    """The list of the words, or of the pieces between separators."""
    return to_lisp_list(text.split(separator.text if isinstance(separator, Char) else separator))


@builtin()
def string_trim(text: str) -> str:
    """The string without white space at either end."""
    return text.strip()


@builtin()
def string_contains(text: str, part: str) -> Any:
    """The index at which the part first occurs, or #f."""
    return part in text and text.index(part)


@builtin("string-prefix?")
def has_prefix(prefix: str, text: str) -> bool:
    """Whether the text starts with the prefix."""
    return text.startswith(prefix)


@builtin("string-suffix?")
def has_suffix(suffix: str, text: str) -> bool:
    """Whether the text ends with the suffix."""
    return text.endswith(suffix)


@builtin()
def string_pad(text: str, width: int) -> str:
    """The string with spaces in front, or its front cut off, to have this width."""
    return text[max(0, len(text) - check_length(width)) :].rjust(width)


@builtin()
def string_pad_right(text: str, width: int) -> str:
    """The string with spaces behind, or its end cut off, to have this width."""
    return text[: check_length(width)].ljust(width)


@builtin("string->vector")
def string_to_vector(text: str, start: int = 0, end: int | None = None) -> Any:
    """The vector of a string's characters."""
    return [Char(letter) for letter in section(text, start, end)]


@builtin("string->list")
def string_to_list(text: str, start: int = 0, end: int | None = None) -> Any:
    """The list of a string's characters."""
    return to_lisp_list(string_to_vector(text, start, end))


@builtin("list->string")
def list_to_string(chars: list[Char]) -> str:
    """The string of a list of characters."""
    return string(*chars)


@builtin("vector->string")
def vector_to_string(vector: Vector, start: int = 0, end: int | None = None) -> str:
    """The string of a vector of characters."""
    chars = section(vector, start, end)
    for char in chars:
        if type(char) is not Char:
            raise ArgumentError("expected a character, got", char)
    return string(*chars)


def _each(procedure: Procedure, texts: tuple[str, ...]) -> list[Any]:
    rows = zip(*map(string_to_vector, texts), strict=False)
    return [run((None, procedure, row)) for row in rows]


@builtin()
def string_map(procedure: Procedure, text: str, *more: str) -> str:
    """The string of the procedure's results for each character."""
    return vector_to_string(_each(procedure, (text, *more)))


@builtin()
def string_for_each(procedure: Procedure, text: str, *more: str) -> None:
    """Calls the procedure on each character in order, for its effect."""
    _each(procedure, (text, *more))
