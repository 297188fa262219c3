"""`eqv?`, `equal?` and hashing. All three end on circular data."""

import math
from collections.abc import Callable
from fractions import Fraction
from types import FunctionType
from typing import Any

from .errors import ArgumentError
from .runtime import unfenced
from .values import Char, Constant, MutableString, Pair, Symbol

_BY_VALUE = (int, Fraction, str, Char)
_SIMPLE = frozenset((*_BY_VALUE, float, bool, Symbol, Constant, Pair, list, MutableString))
_STRINGS = (str, MutableString)
MAX_KEY = 100_000  # parts of one hash key


def eqv(a: Any, b: Any) -> bool:
    if a is b:
        return True
    kind = type(a)
    if kind is float and type(b) is float:
        return (a == b and math.copysign(1, a) == math.copysign(1, b)) or (a != a and b != b)
    if kind in _BY_VALUE:
        return kind is type(b) and bool(a == b)
    return (kind is FunctionType or type(b) is FunctionType) and unfenced(a) is unfenced(b)


def equal(a: Any, b: Any, foreign: Callable[[Any, Any], bool]) -> bool:
    if type(a) is Pair and type(b) is Pair and type(a.car) is int and type(a.cdr) is int:
        return eqv(a.car, b.car) and eqv(a.cdr, b.cdr)  # a common key, so worth a short cut
    pending = [(a, b)]
    compared: set[tuple[int, int]] = set()
    while pending:
        a, b = pending.pop()
        kind = type(a)
        if a is b:
            continue
        if kind is type(b) and (kind is Pair or kind is list):
            if (id(a), id(b)) in compared:
                continue
            compared.add((id(a), id(b)))
            if kind is Pair:
                pending += ((a.cdr, b.cdr), (a.car, b.car))
            elif len(a) == len(b):
                pending += zip(a, b, strict=True)
            else:
                return False
        elif kind in _STRINGS and type(b) in _STRINGS:
            if str(a) != str(b):
                return False
        elif not eqv(a, b) and (kind in _SIMPLE or type(b) in _SIMPLE or not foreign(a, b)):
            return False
    return True


def fingerprint(key: Any) -> Any:
    """A hashable Python value that is the same for keys that are `equal?`."""
    if type(key) in (int, str, Symbol):
        return key
    if type(key) is MutableString:
        return str(key)
    parts: list[Any] = []
    pending = [key]
    while pending:
        key = pending.pop()
        kind = type(key)
        if kind is Pair:
            parts.append(Pair)
            pending += (key.cdr, key.car)
        elif kind is list:
            parts.append((list, len(key)))
            pending += key
        elif kind in _STRINGS:
            parts.append(str(key))
        elif kind in _BY_VALUE:
            parts.append(key)
        else:
            parts.append((float, repr(key)) if kind is float else (object, id(unfenced(key))))
        if len(parts) > MAX_KEY:
            raise ArgumentError("the key is circular, or too large to hash")
    return tuple(parts)
