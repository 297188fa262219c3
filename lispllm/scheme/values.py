"""Scheme's data. Numbers, booleans and strings are Python's own, and a vector is a Python list."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, ClassVar

from .errors import ArgumentError

Procedure = Callable[..., Any]

MAX_LENGTH = 10_000_000  # of a list, vector or string made in one step


class Constant:
    """An object that is only ever compared by identity."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __repr__(self) -> str:
        return self.text


NIL = Constant("()")
EOF = Constant("#<eof>")


class Pair:
    __slots__ = ("car", "cdr")

    def __init__(self, car: Any, cdr: Any) -> None:
        self.car = car
        self.cdr = cdr


class Symbol:
    """An interned name: `Symbol("a") is Symbol("a")`."""

    __slots__ = ("name",)
    name: str
    _interned: ClassVar[dict[str, "Symbol"]] = {}

    def __new__(cls, name: str) -> "Symbol":
        symbol = cls._interned.get(name)
        if symbol is None:
            symbol = super().__new__(cls)
            symbol.name = name
            symbol = cls._interned.setdefault(name, symbol)
        return symbol

    def __repr__(self) -> str:
        return self.name


@dataclass(frozen=True, slots=True)
class Char:
    text: str


@dataclass(eq=False, slots=True)
class MutableString:
    """What `make-string` and `string-copy` give. A builtin that asks for `str` is handed one."""

    characters: list[str]

    def __str__(self) -> str:
        return "".join(self.characters)


@dataclass(eq=False, slots=True)
class Values:
    """Zero, two or more results of one expression."""

    items: tuple[Any, ...]


@dataclass(eq=False, slots=True)
class RecordType:
    name: str
    fields: list[str]


@dataclass(eq=False, slots=True)
class Record:
    type: RecordType
    values: list[Any]


PROMISE = RecordType("promise", ["state"])


@dataclass(eq=False, slots=True)
class HashTable:
    """Keys are compared by `equal?`: `entries` maps a key's fingerprint to (key, value)."""

    entries: dict[Any, tuple[Any, Any]] = field(default_factory=dict)


@dataclass(eq=False, slots=True)
class Port:
    """An input port reads `text` from `position`; an output port calls `write`."""

    text: str | None = None
    position: int = 0
    write: Callable[[str], object] | None = None
    written: list[str] | None = None
    open: bool = True


_allocate = object.__new__


def to_lisp_list(items: Iterable[Any], tail: Any = NIL) -> Any:
    """The Lisp list of these items."""
    for item in reversed(items if isinstance(items, (list, tuple, range)) else list(items)):
        pair = _allocate(Pair)  # skipping __init__ halves the cost of a pair
        pair.car = item
        pair.cdr = tail
        tail = pair
    return tail


def unroll(value: Any) -> tuple[list[Any], Any]:
    """The cars of a chain of pairs, and what ends it: a Pair if the chain is circular."""
    items: list[Any] = []
    count = 256
    while True:
        mark = value
        for _ in range(count):
            if type(value) is not Pair:
                return items, value
            items.append(value.car)
            value = value.cdr
            if value is mark:
                return items, value
        count *= 2


def from_lisp_list(value: Any) -> list[Any]:
    """The items of a proper list. Anything else is an ArgumentError."""
    items, end = unroll(value)
    if end is not NIL:
        raise ArgumentError("expected a list, got", value)
    return items


def is_list(value: Any) -> bool:
    return unroll(value)[1] is NIL


def check_length(length: int) -> int:
    if not 0 <= length <= MAX_LENGTH:
        raise ArgumentError(f"the length must be from 0 to {MAX_LENGTH:,}, got", length)
    return length
