"""Numbers: exact integers and fractions, and floats. Other values go to the host's `arithmetic`."""

import math
import operator
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import TYPE_CHECKING, Any

from ..errors import ArgumentError
from ..numerals import MAX_BITS, Number, format_number, parse_number, simplest
from ..registry import builtin, made
from ..values import Procedure, Values

if TYPE_CHECKING:
    from ..interpreter import Interpreter

_NUMBERS = frozenset((int, float, Fraction))
_COMPLEX = "complex numbers are not supported, so there is no result for"


def _number(lisp: "Interpreter", value: Any) -> Any:
    number = value if type(value) in _NUMBERS else lisp.to_number(value)
    if number is None:
        raise ArgumentError("expected a number, got", value)
    return number


def _whole(value: Any) -> int:
    if not is_integer(value):
        raise ArgumentError("expected an integer, got", value)
    return int(value)


def _bits(number: int | Fraction) -> int:
    return max(number.numerator.bit_length(), number.denominator.bit_length())


def _bounded(number: Number) -> Number:
    if type(number) is int and number.bit_length() <= MAX_BITS:
        return number
    if not isinstance(number, float) and _bits(number) > MAX_BITS:
        raise OverflowError
    return simplest(number)


def _divide(a: Number, b: Number) -> Number:
    if isinstance(a, float) or isinstance(b, float):
        if b == 0 and isinstance(b, float):
            return a * math.copysign(math.inf, b)
        return a / b
    return Fraction(a, b)


def _power(base: Number, exponent: Number) -> Number:
    if isinstance(exponent, int) and not isinstance(base, float):
        if (_bits(base) - 1) * abs(exponent) > MAX_BITS:
            raise OverflowError
        return Fraction(base) ** exponent
    if base < 0 and math.isfinite(exponent) and exponent != int(exponent):
        raise ArgumentError(_COMPLEX, base, exponent)
    try:
        return math.pow(base, exponent)
    except (OverflowError, ValueError):  # too large, or zero to a negative power
        return -math.inf if base < 0 and exponent % 2 == 1 else math.inf


def _extreme(choose: Procedure) -> Procedure:
    def extreme(a: Number, b: Number) -> Number:
        if isinstance(a, float) or isinstance(b, float):
            return math.nan if a != a or b != b else float(choose(a, b))
        return choose(a, b)  # type: ignore[no-any-return]

    return extreme


_BINARY: dict[str, Procedure] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _divide,
    "expt": _power,
    "min": _extreme(min),
    "max": _extreme(max),
}


def _foreign(lisp: "Interpreter", name: str, *args: Any) -> Any:
    result = lisp.arithmetic(name, *args)
    if result is NotImplemented:
        return lisp.standard[name].value(*[_number(lisp, value) for value in args])
    return result


class Arithmetic:
    def __init__(self, lisp: "Interpreter") -> None:
        self.lisp = lisp

    def combine(self, name: str, total: Any, others: tuple[Any, ...]) -> Any:
        operate = _BINARY[name]
        for other in others:
            if type(total) in _NUMBERS and type(other) in _NUMBERS:
                total = operate(total, other)
                if type(total) is not float:
                    total = _bounded(total)
            else:
                total = _foreign(self.lisp, name, total, other)
        return total

    def fold(self, name: str, identity: int, values: tuple[Any, ...]) -> Any:
        if len(values) == 1:
            return self.combine("*", 1, values)
        return self.combine(name, values[0], values[1:]) if values else identity

    @builtin("+", checked=False)
    def add(self, *number: Any) -> Any:
        """The sum."""
        return self.fold("+", 0, number)

    @builtin("*", checked=False)
    def multiply(self, *number: Any) -> Any:
        """The product."""
        if len(number) == 2 and type(number[0]) is float and type(number[1]) in _NUMBERS:
            return number[0] * number[1]
        return self.fold("*", 1, number)

    @builtin("-", checked=False)
    def subtract(self, first: Any, *number: Any) -> Any:
        """The first minus the others, or with one argument its negative."""
        if len(number) == 1 and type(number[0]) is float and type(first) in _NUMBERS:
            return first - number[0]
        if number:
            return self.combine("-", first, number)
        return -first if type(first) in _NUMBERS else _foreign(self.lisp, "-", first)

    @builtin("/", checked=False)
    def divide(self, first: Any, *number: Any) -> Any:
        """The first divided by the others, or with one argument its reciprocal."""
        if len(number) == 1 and type(first) is float and type(number[0]) in _NUMBERS and number[0]:
            return first / number[0]
        return self.combine("/", first, number) if number else self.combine("/", 1, (first,))

    @builtin("min", checked=False)
    def minimum(self, first: Any, *number: Any) -> Any:
        """The smallest."""
        return self.combine("min", first, number or (first,))

    @builtin("max", checked=False)
    def maximum(self, first: Any, *number: Any) -> Any:
        """The largest."""
        return self.combine("max", first, number or (first,))

    @builtin(checked=False)
    def expt(self, base: Any, exponent: Any) -> Any:
        """The base raised to a power."""
        return self.combine("expt", base, (exponent,))

    @builtin(checked=False)
    def square(self, x: Any) -> Any:
        """x times itself."""
        return self.combine("*", x, (x,))

    @builtin(checked=False)
    def sqrt(self, x: Any) -> Any:
        """The square root, exact when it can be."""
        if type(x) not in _NUMBERS:
            return _foreign(self.lisp, "sqrt", x)
        if x < 0:
            raise ArgumentError(_COMPLEX, x)
        if type(x) is float:
            return math.sqrt(x)
        top, bottom = math.isqrt(x.numerator), math.isqrt(x.denominator)
        if top * top == x.numerator and bottom * bottom == x.denominator:
            return top if bottom == 1 else Fraction(top, bottom)
        return math.sqrt(x) if top.bit_length() < 500 else top / bottom

    @builtin(checked=False)
    def log(self, x: Any, base: Any = None) -> Any:
        """The natural logarithm, or the logarithm to a base."""
        if base is not None:
            return self.divide(self.log(x), self.log(base))
        if type(x) not in _NUMBERS:
            return _foreign(self.lisp, "log", x)
        if x < 0:
            raise ArgumentError(_COMPLEX, x)
        return math.log(x) if x else -math.inf


def _rounding(function: Procedure) -> Procedure:
    def rounded(x: Number) -> Any:
        if not isinstance(x, float):
            return function(x)
        return math.copysign(function(x), x) if math.isfinite(x) else x

    return rounded


def _exp(x: Number) -> float:
    try:
        return math.exp(x)
    except OverflowError:
        return math.inf if x > 0 else 0.0


def _truncated(a: int, b: int) -> tuple[int, int]:
    quotient = abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)
    return quotient, a - b * quotient


_UNARY: dict[str, tuple[Procedure, str]] = {
    "abs": (abs, "The absolute value."),
    "exp": (_exp, "e to the power x."),
    "sin": (math.sin, "The sine of x radians."),
    "cos": (math.cos, "The cosine of x radians."),
    "tan": (math.tan, "The tangent of x radians."),
    "asin": (math.asin, "The angle whose sine is x."),
    "acos": (math.acos, "The angle whose cosine is x."),
    "tanh": (math.tanh, "The hyperbolic tangent."),
    "floor": (_rounding(math.floor), "The nearest whole number at or below x."),
    "ceiling": (_rounding(math.ceil), "The nearest whole number at or above x."),
    "round": (_rounding(round), "The nearest whole number; halves go to the even one."),
    "truncate": (_rounding(math.trunc), "x without its fractional part."),
}
_TESTS: dict[str, tuple[Procedure, str]] = {
    "zero?": (lambda x: x == 0, "is 0"),
    "positive?": (lambda x: x > 0, "is above 0"),
    "negative?": (lambda x: x < 0, "is below 0"),
    "odd?": (lambda x: _whole(x) % 2 == 1, "is odd"),
    "even?": (lambda x: _whole(x) % 2 == 0, "is even"),
    "exact?": (lambda x: not isinstance(x, float), "is an integer or a fraction, not a float"),
    "inexact?": (lambda x: isinstance(x, float), "is a float"),
    "nan?": (lambda x: x != x, "is not-a-number"),
    "finite?": (lambda x: abs(x) < math.inf, "is neither infinite nor not-a-number"),
    "infinite?": (lambda x: abs(x) == math.inf, "is infinite"),
}
ORDERS: dict[str, tuple[Callable[[Any, Any], bool], str]] = {
    "=": (operator.eq, "are all equal"),
    "<": (operator.lt, "increase"),
    ">": (operator.gt, "decrease"),
    "<=": (operator.le, "never decrease"),
    ">=": (operator.ge, "never increase"),
}
_DIVISIONS: dict[str, tuple[Procedure, str]] = {
    "quotient truncate-quotient": (lambda a, b: _truncated(a, b)[:1], "a / b, rounded towards 0."),
    "remainder truncate-remainder": (
        lambda a, b: _truncated(a, b)[1:],
        "What quotient leaves over.",
    ),
    "floor-quotient": (lambda a, b: (a // b,), "a / b, rounded down."),
    "modulo floor-remainder": (lambda a, b: (a % b,), "The remainder that has the sign of b."),
    "floor/": (divmod, "Two values: floor-quotient and floor-remainder."),
    "truncate/": (_truncated, "Two values: quotient and remainder."),
}


def families(lisp: "Interpreter") -> Iterator[Procedure]:
    def unary(name: str, function: Procedure) -> Procedure:
        return lambda x: function(x) if type(x) in _NUMBERS else _foreign(lisp, name, x)

    def test(function: Procedure) -> Procedure:
        return lambda x: bool(function(_number(lisp, x)))

    def order(holds: Callable[[Any, Any], bool]) -> Procedure:
        def compare(a: Any, b: Any, *more: Any) -> bool:
            if not more and type(a) in _NUMBERS and type(b) in _NUMBERS:
                return holds(a, b)
            numbers = [_number(lisp, x) for x in (a, b, *more)]
            return all(map(holds, numbers, numbers[1:]))

        return compare

    def division(function: Procedure) -> Procedure:
        def divide(a: Any, b: Any) -> Any:
            if type(a) is int and type(b) is int:
                results = function(a, b)
            else:
                results = tuple(map(float, function(_whole(a), _whole(b))))
            return results[0] if len(results) == 1 else Values(results)

        return divide

    for name, (function, doc) in _UNARY.items():
        yield made(name, doc, unary(name, function), checked=False)
    for name, (function, doc) in _TESTS.items():
        yield made(name, f"Whether the number {doc}.", test(function), checked=False)
    for name, (function, doc) in ORDERS.items():
        yield made(name, f"Whether the numbers {doc}.", order(function), checked=False)
    for names, (function, doc) in _DIVISIONS.items():
        for name in names.split():
            yield made(name, doc, division(function), checked=False)


@builtin("number?", "real?", "complex?", checked=False)
def is_number(value: Any) -> bool:
    """Whether the value is a number."""
    return type(value) in _NUMBERS


@builtin("rational?", checked=False)
def is_rational(value: Any) -> bool:
    """Whether the value is a finite number."""
    return type(value) in _NUMBERS and abs(value) < math.inf


@builtin("integer?", checked=False)
def is_integer(value: Any) -> bool:
    """Whether the value is a whole number, such as 3 or 3.0."""
    return type(value) is int or (type(value) is float and value.is_integer())


@builtin("exact-integer?", checked=False)
def is_exact_integer(value: Any) -> bool:
    """Whether the value is an integer, and not a float."""
    return type(value) is int


@builtin("exact", "inexact->exact")
def exact(x: Number) -> Number:
    """The integer or fraction equal to x."""
    if not is_rational(x):
        raise ArgumentError("no exact number equals", x)
    return simplest(Fraction(x))


@builtin("inexact", "exact->inexact")
def inexact(x: Number) -> float:
    """The float nearest to x."""
    return float(x)


def _like(result: Number, *numbers: Number) -> Number:
    return float(result) if float in map(type, numbers) else _bounded(result)


@builtin()
def numerator(x: Number) -> Number:
    """The top of x as a fraction in lowest terms."""
    return _like(Fraction(exact(x)).numerator, x)


@builtin()
def denominator(x: Number) -> Number:
    """The bottom of x as a fraction in lowest terms."""
    return _like(Fraction(exact(x)).denominator, x)


@builtin()
def gcd(*integer: Number) -> Number:
    """The greatest common divisor."""
    return _like(math.gcd(*map(_whole, integer)), *integer)


@builtin()
def lcm(*integer: Number) -> Number:
    """The least common multiple."""
    return _like(math.lcm(*map(_whole, integer)), *integer)


@builtin()
def rationalize(x: Number, tolerance: Number) -> Number:
    """The simplest fraction within the tolerance of x."""
    middle, slack = Fraction(exact(x)), abs(Fraction(exact(tolerance)))
    low, high, terms = max(abs(middle) - slack, Fraction(0)), abs(middle) + slack, []
    while math.ceil(low) > high:  # the continued fraction that both ends share
        terms.append(math.floor(low))
        low, high = 1 / (high - terms[-1]), 1 / (low - terms[-1])
    result = Fraction(math.ceil(low))
    for term in reversed(terms):
        result = term + 1 / result
    return _like(result if middle >= 0 else -result, x, tolerance)


@builtin()
def exact_integer_sqrt(n: int) -> Values:
    """Two values: the whole square root, and what is left over."""
    root = math.isqrt(n)
    return Values((root, n - root * root))


@builtin()
def atan(y: float, x: float = 1.0) -> float:
    """The angle of the point (x, y), or the angle whose tangent is y."""
    return math.atan2(y, x)


def _radix(radix: int) -> int:
    if radix not in (2, 8, 10, 16):
        raise ArgumentError("the radix must be 2, 8, 10 or 16, got", radix)
    return radix


@builtin("number->string")
def number_to_string(number: Number, radix: int = 10) -> str:
    """The number as text."""
    if isinstance(number, float) and radix != 10:
        raise ArgumentError("a float can only be written in radix 10, not", radix)
    return format_number(number, _radix(radix))


@builtin("string->number")
def string_to_number(text: str, radix: int = 10) -> Any:
    """The number that the text spells, or #f."""
    number = parse_number(text, _radix(radix))
    return False if number is None else number
