"""Numbers as text, in both directions."""

import math
import re
from decimal import Decimal
from fractions import Fraction

Number = int | float | Fraction

MAX_BITS = 1_000_000  # of an exact number: about 300,000 digits
MAX_DIGITS = 301_030

_PREFIX = re.compile(r"(?:#([ei]))?(?:#([bodx]))?(?:#([ei]))?")
_DECIMAL = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e([+-]?[0-9]+))?")
_RATIO = re.compile(r"([+-]?[0-9a-f]+)(?:/([0-9a-f]+))?")
_SPECIAL = {"+inf.0": math.inf, "-inf.0": -math.inf, "+nan.0": math.nan, "-nan.0": math.nan}
_RADIXES = {"b": 2, "o": 8, "d": 10, "x": 16}
_DIGITS = "0123456789abcdef"


def parse_number(text: str, radix: int = 10) -> Number | None:
    """The number that the text spells, or None. OverflowError if it is past the size limit."""
    text = text.lower()
    prefix = _PREFIX.match(text)
    assert prefix
    exactness, text = prefix[1] or prefix[3], text[prefix.end() :]
    radix = _RADIXES.get(prefix[2], radix)
    if text in _SPECIAL:
        return None if exactness == "e" else _SPECIAL[text]
    if (ratio := _RATIO.fullmatch(text)) and set(text) <= set(_DIGITS[:radix] + "+-/"):
        top, bottom = _integer(ratio[1], radix), _integer(ratio[2] or "1", radix)
        if bottom == 0:
            return None
        number = top if bottom == 1 else simplest(Fraction(top, bottom))
        return float(number) if exactness == "i" else number
    if radix != 10 or not (decimal := _DECIMAL.fullmatch(text)):
        return None
    if exactness != "e":
        return float(text)
    if len(text) + abs(float(decimal[1] or 0)) > MAX_DIGITS:
        raise OverflowError("the number is too large")
    return simplest(Fraction(Decimal(text)))


def _integer(digits: str, radix: int) -> int:
    if len(digits) > MAX_DIGITS:
        raise OverflowError("the number is too large")
    # Python refuses long decimal strings, but not by way of Decimal.
    return int(Decimal(digits)) if radix == 10 and len(digits) > 600 else int(digits, radix)


def simplest(number: Number) -> Number:
    """A whole fraction as an integer."""
    if type(number) is Fraction and number.denominator == 1:
        return number.numerator
    return number


def format_number(number: Number, radix: int = 10) -> str:
    if isinstance(number, float):
        if math.isfinite(number):
            return re.sub(r"e\+?(-?)0*", r"e\1", float.__repr__(number))
        return "+nan.0" if math.isnan(number) else "+inf.0" if number > 0 else "-inf.0"
    if isinstance(number, Fraction):
        top, bottom = number.as_integer_ratio()
        return f"{format_number(top, radix)}/{format_number(bottom, radix)}"
    if radix == 10:
        return str(number if number.bit_length() < 2000 else Decimal(number))
    return format(number, {2: "b", 8: "o", 16: "x"}[radix])
