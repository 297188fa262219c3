"""Operations that work entry by entry, with numpy's broadcasting."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..graph import Array, Axes, Dims, Kernel, Op, Tensor, TensorError, broadcast_dims, show
from ..leaves import scalar

MASKED = -math.inf

# As arrays, constants reach numpy's loops sooner than Python's floats do.
_ZERO, _HALF, _LINEAR, _CUBIC = (
    np.array(x, np.float32) for x in (0, 0.5, math.sqrt(2 / math.pi), 0.0356774081)
)


class Elementwise(Op):
    """`rules[i](g, result, *arguments)` is argument i's gradient; `upper` is the triangle rule."""

    def __init__(
        self,
        name: str,
        function: Kernel,
        *rules: Callable[..., Tensor] | None,
        upper: Callable[..., float | None] | None = None,
    ) -> None:
        self.name, self.function, self.rules, self.upper = name, function, rules, upper
        self.in_place = isinstance(function, np.ufunc)

    def shape(self, *shapes: Any) -> Dims:
        result: Dims | None = ()
        for dims in shapes:
            result = broadcast_dims(result or (), dims)
            if result is None:
                both = " with ".join(map(show, shapes))
                raise TensorError(
                    f"{self.name}: cannot combine {both}: counted from the right, "
                    "each pair of sizes must be equal, or one of them 1"
                )
        return result or ()

    def kernel(self, t: Tensor) -> Kernel:
        function = self.function
        gaps = [(i, gap(a, t.rank)) for i, a in enumerate(t.args) if a.lead and a.rank < t.rank]
        if not gaps:
            return function

        def aligned(*given: Array) -> Any:
            arrays = list(given)
            for i, index in gaps:
                arrays[i] = arrays[i][index]
            return function(*arrays)

        return aligned

    def gradient(self, t: Tensor, g: Tensor, i: int) -> Tensor | None:
        rule = self.rules[i] if self.rules else None
        return rule(g, t, *t.args) if rule else None

    def follows(self, t: Tensor, axis: int) -> Axes:
        return tuple(
            [axis if a.rank >= -axis and a.form.shape[axis] != 1 else None for a in t.args]
        )

    def triangle(self, t: Tensor, *known: float | None) -> float | None:
        return self.upper(*known) if self.upper else None


def gap(t: Tensor, rank: int) -> tuple[Any, ...]:
    """The index that gives `t` this rank, by new axes between its hidden and its visible ones."""
    return (slice(None),) * len(t.form.lead) + (None,) * (rank - t.rank)


def _zero_stays(a: float | None) -> float | None:
    return 0 if a == 0 else None


def _sum_upper(a: float | None, b: float | None) -> float | None:
    return MASKED if MASKED in (a, b) else 0 if a == b == 0 else None


def _product_upper(a: float | None, b: float | None) -> float | None:
    if MASKED in (a, b):
        return MASKED if 1 in (a, b) else None
    return 0 if 0 in (a, b) else None


def _quotient_upper(a: float | None, b: float | None) -> float | None:
    return a if (a == 0 and b != 0) or (a == MASKED and b == 1) else None


add: Op = Elementwise("add", np.add, lambda g, *_: g, lambda g, *_: g, upper=_sum_upper)
sub: Op = Elementwise(
    "sub",
    np.subtract,
    lambda g, *_: g,
    lambda g, *_: neg(g),
    upper=lambda a, b: None if b == MASKED else _sum_upper(a, b),
)
mul: Op = Elementwise(
    "mul",
    np.multiply,
    lambda g, y, a, b: mul(g, b),
    lambda g, y, a, b: mul(g, a),
    upper=_product_upper,
)
div: Op = Elementwise(
    "div",
    np.divide,
    lambda g, y, a, b: div(g, b),
    lambda g, y, a, b: neg(div(mul(g, y), b)),
    upper=_quotient_upper,
)
power: Op = Elementwise(
    "pow",
    np.power,
    lambda g, y, a, b: mul(g, mul(b, power(a, sub(b, scalar(1))))),
    lambda g, y, a, b: mul(g, mul(y, log(a))),
    upper=lambda a, b: 0 if a == 0 and b == 1 else None,
)
maximum: Op = Elementwise(
    "maximum",
    lambda a, b: np.maximum(a, b),
    lambda g, y, a, b: mul(g, greater(a, b)),
    lambda g, y, a, b: where(greater(a, b), scalar(0), g),
)
greater: Op = Elementwise("greater", lambda a, b: np.greater(a, b).astype(np.float32))
equal: Op = Elementwise("equal", lambda a, b: np.equal(a, b).astype(np.float32))
where: Op = Elementwise(
    "where",
    np.where,
    None,
    lambda g, y, test, a, b: where(test, g, scalar(0)),
    lambda g, y, test, a, b: where(test, scalar(0), g),
    upper=lambda test, a, b: a if a == b != 1 else None,
)

neg: Op = Elementwise("neg", np.negative, lambda g, y, x: neg(g), upper=_zero_stays)
sign: Op = Elementwise("sign", np.sign, upper=_zero_stays)
absolute: Op = Elementwise("abs", np.abs, lambda g, y, x: mul(g, sign(x)), upper=_zero_stays)
exp: Op = Elementwise(
    "exp", np.exp, lambda g, y, x: mul(g, y), upper=lambda a: 0 if a == MASKED else None
)
log: Op = Elementwise(
    "log", np.log, lambda g, y, x: div(g, x), upper=lambda a: MASKED if a == 0 else None
)
sqrt: Op = Elementwise("sqrt", np.sqrt, lambda g, y, x: div(g, add(y, y)), upper=_zero_stays)
sin: Op = Elementwise("sin", np.sin, lambda g, y, x: mul(g, cos(x)), upper=_zero_stays)
cos: Op = Elementwise("cos", np.cos, lambda g, y, x: neg(mul(g, sin(x))))
tanh: Op = Elementwise(
    "tanh", np.tanh, lambda g, y, x: mul(g, sub(scalar(1), mul(y, y))), upper=_zero_stays
)
sigmoid: Op = Elementwise(
    "sigmoid",
    lambda x: 1 / (1 + np.exp(-x)),
    lambda g, y, x: mul(g, mul(y, sub(scalar(1), y))),
    upper=lambda a: 0 if a == MASKED else None,
)
where_positive: Op = Elementwise("relu", lambda g, y: g * np.sign(y))
relu: Op = Elementwise(
    "relu",
    lambda x: np.maximum(x, _ZERO),
    lambda g, y, x: where_positive(g, y),
    upper=lambda a: 0 if a in (0, MASKED) else None,
)


def _gate(x: Array) -> Array:
    """GELU is x times this: (1 + tanh(sqrt(2/π) (x + 0.044715 x³))) / 2."""
    u = np.asarray(x * x)
    u *= _CUBIC
    u += _LINEAR
    u *= x
    np.tanh(u, u)
    u *= _HALF
    u += _HALF
    return u


def _gelu_slope(g: Array, gate: Array, x: Array) -> Array:
    u: Array = np.asarray(x * x)
    u *= 6 * _CUBIC
    u += 2 * _LINEAR
    u *= x
    u *= 1 - gate
    u += 1
    u *= gate
    u *= g
    return u


def _erf(x: Array) -> Any:
    """Abramowitz and Stegun's formula 7.1.26, good to 1.5e-7: numpy has no erf."""
    t = 1 / (1 + 0.3275911 * np.abs(x))
    series = ((1.061405429 * t - 1.453152027) * t + 1.421413741) * t - 0.284496736
    return np.copysign(1 - (series * t + 0.254829592) * t * np.exp(-x * x), x)


gelu_slope: Op = Elementwise("gelu", _gelu_slope)
gate: Op = Elementwise("gelu", _gate)
# GELU is (gated (gate x) x). The gate is kept for the gradient, which goes to x all at once.
gated: Op = Elementwise(
    "gelu", np.multiply, None, lambda g, y, gate, x: gelu_slope(g, gate, x), upper=_product_upper
)
erf: Op = Elementwise(
    "erf",
    _erf,
    lambda g, y, x: mul(g, mul(exp(neg(mul(x, x))), scalar(2 / math.sqrt(math.pi)))),
    upper=_zero_stays,
)
