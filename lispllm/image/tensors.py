"""The general tensor builtins: making, measuring, slicing, arithmetic and reductions."""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

from lispllm.scheme import (
    NIL,
    ArgumentError,
    Pair,
    Procedure,
    builtin,
    from_lisp_list,
    to_lisp_list,
)
from lispllm.tensor import Array, Engine, Tensor
from lispllm.tensor.graph import Dims, Op, check_size, node, node1, quick2
from lispllm.tensor.leaves import constant, detached, positions, row_count, scalar
from lispllm.tensor.ops import elementwise as each
from lispllm.tensor.ops import layout, rowwise
from lispllm.tensor.ops.linear import matmul, product

MAX_RANK = 8
MAX_LISTED = 10_000_000


def to_tensor(value: Any) -> Tensor:
    """A tensor as it is, or a number as a scalar."""
    if type(value) in (float, int, Fraction):
        return scalar(float(value))
    if isinstance(value, Tensor):
        return value
    advice = "; (tensor list) makes one of a list; got" if type(value) is Pair else ", got"
    raise ArgumentError(f"expected a tensor or a number{advice}", value)


def axis_of(t: Tensor, axis: int) -> int:
    """Lisp counts axes from 0, or back from -1; the graph counts only back."""
    if not -t.rank <= axis < t.rank:
        raise ArgumentError(f"a tensor of shape {list(t.shape)} has no axis", axis)
    return axis - t.rank if axis >= 0 else axis


def checked_shape(name: str, sizes: tuple[int, ...]) -> tuple[int, ...]:
    if len(sizes) > MAX_RANK or min(sizes, default=0) < 0:
        raise ArgumentError(f"expected up to {MAX_RANK} sizes, none negative, got", *sizes)
    check_size(name, tuple([max(size, 1) for size in sizes]))
    return sizes


def _nested(value: Any, depth: int = 0) -> Any:
    if type(value) in (float, int, Fraction):
        return float(value)
    if depth == MAX_RANK or not (type(value) in (Pair, list) or value is NIL):
        raise ArgumentError(f"expected numbers, in lists at most {MAX_RANK} deep, got", value)
    items = value if type(value) is list else from_lisp_list(value)
    return [_nested(item, depth + 1) for item in items]


def _listed(value: Any) -> Any:
    return to_lisp_list(map(_listed, value)) if type(value) is list else value


def described(function: Procedure, name: str, doc: str) -> Procedure:
    function.__doc__, function.__module__ = doc, __name__  # (help) lists names by module
    return builtin(name, checked=False)(function)


def binary(op: Op) -> Callable[[Any, Any], Tensor]:
    """`op` on two tensors or numbers."""

    def otherwise(a: Any, b: Any) -> Tensor:
        if type(a) is Tensor and type(b) is float:
            return quick(a, scalar(b))
        if op is each.add and type(b) is int and not b and isinstance(a, Tensor):
            return a  # a bias that the model does not have
        return node(op, (to_tensor(a), to_tensor(b)))

    quick = quick2(op, otherwise)
    return quick


def elementwise(op: Op, doc: str, name: str = "", operands: int = 1) -> Procedure:
    def unary(x: Any) -> Tensor:
        return node1(op, x if type(x) is Tensor else to_tensor(x))

    return described(unary if operands == 1 else binary(op), name or op.name, doc)


def _matmul(a: Any, b: Any) -> Tensor:
    if not (isinstance(a, Tensor) and isinstance(b, Tensor)):
        raise ArgumentError("expected a tensor, got", b if isinstance(a, Tensor) else a)
    return matmul(a, b)


OPERATORS = [
    described(
        quick2(product, _matmul), "matmul", "The matrix product: each row of a by each column of b."
    ),
    elementwise(each.add, "a plus b. A row or a number repeats to fit: broadcasting.", operands=2),
    elementwise(each.sub, "a minus b, entry by entry, with broadcasting.", operands=2),
    elementwise(each.mul, "a times b, entry by entry, with broadcasting.", operands=2),
    elementwise(each.mul, "The tensor a times the number b.", "scale", 2),
    elementwise(each.div, "a over b, entry by entry, with broadcasting.", operands=2),
    elementwise(each.power, "a to the power b, entry by entry.", operands=2),
    elementwise(each.maximum, "The larger of a and b, entry by entry.", operands=2),
    elementwise(each.greater, "1 where a is greater than b, and 0 elsewhere.", operands=2),
    elementwise(each.equal, "1 where a equals b, and 0 elsewhere.", "equals", 2),
    elementwise(each.neg, "Minus each entry."),
    elementwise(each.sign, "-1, 0 or 1 for each entry."),
    elementwise(each.relu, "The rectifier: each entry, or 0 if it is negative."),
    elementwise(each.sigmoid, "1 / (1 + exp(-x)) of each entry."),
    elementwise(each.tanh, "The hyperbolic tangent of each entry."),
    elementwise(each.erf, "The error function of each entry."),
]


def _minimum(a: Tensor, b: Tensor) -> Tensor:
    return each.neg(each.maximum(each.neg(a), each.neg(b)))


# What Scheme's own arithmetic does when it meets a tensor, by name and number of arguments.
ARITHMETIC: dict[tuple[str, int], Any] = {
    ("+", 2): binary(each.add), ("-", 2): binary(each.sub), ("*", 2): binary(each.mul),
    ("/", 2): binary(each.div), ("expt", 2): each.power, ("max", 2): each.maximum,
    ("min", 2): _minimum,
    ("-", 1): each.neg, ("/", 1): lambda x: each.div(scalar(1), x), ("abs", 1): each.absolute,
    ("sqrt", 1): each.sqrt, ("exp", 1): each.exp, ("log", 1): each.log,
    ("sin", 1): each.sin, ("cos", 1): each.cos, ("square", 1): lambda x: each.mul(x, x),
}  # fmt: skip


def arithmetic(name: str, *args: Any) -> Any:
    operation = ARITHMETIC.get((name, len(args)))
    if operation and (isinstance(args[0], Tensor) or isinstance(args[-1], Tensor)):
        return operation(*map(to_tensor, args))
    return NotImplemented


class TensorBuiltins:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.time = 0  # the length of the latest sequence that was looked up with `rows`

    def dims(self, sizes: tuple[int, ...]) -> Dims:
        """A first size that equals the sequence's length is taken to grow with it.

        That is a guess for speed alone: either way the numbers are the same.
        """
        return (row_count(sizes[0]), *sizes[1:]) if sizes[:1] == (self.time,) else sizes

    def numbers(self, t: Tensor) -> Array:
        if t.lead:
            raise ArgumentError("this tensor is a whole batch; use batch-mean or unbatch on", t)
        return self.engine.value(t)

    # Making

    @builtin()
    def tensor(self, numbers: Any) -> Tensor:
        """A tensor from a number, a list of numbers, or a list of such rows."""
        if isinstance(numbers, Tensor):
            return numbers
        try:
            with np.errstate(over="ignore"):
                array = np.array(_nested(numbers), np.float32)
        except ValueError:
            raise ArgumentError("the rows differ in length in", numbers) from None
        return constant(array, self.dims(array.shape))

    @builtin()
    def zeros(self, *sizes: int) -> Tensor:
        """A tensor of zeros: (zeros 2 3) has 2 rows of 3."""
        return layout.filled(self.dims(checked_shape("zeros", sizes)), 0)

    @builtin()
    def ones(self, *sizes: int) -> Tensor:
        """A tensor of ones: (ones 2 3) has 2 rows of 3."""
        return layout.filled(self.dims(checked_shape("ones", sizes)), 1)

    @builtin()
    def zeros_like(self, t: Tensor) -> Tensor:
        """Zeros in the shape of a tensor."""
        return layout.filled(t.dims, 0)

    @builtin()
    def eye(self, count: int) -> Tensor:
        """The identity matrix."""
        return constant(np.eye(*checked_shape("eye", (count, count)), dtype=np.float32))

    @builtin()
    def positions(self, x: Tensor) -> Tensor:
        """A column that numbers the rows of x from 0, [time × 1]."""
        return positions(x.dims[axis_of(x, 0)])

    # Measuring

    @builtin("tensor?")
    def is_tensor(self, value: Any) -> bool:
        """Whether the value is a tensor."""
        return isinstance(value, Tensor)

    @builtin()
    def shape(self, t: Tensor) -> Any:
        """A tensor's sizes, as a list."""
        return to_lisp_list(t.shape)

    @builtin()
    def n_rows(self, t: Tensor) -> int:
        """How many rows a tensor has: its first size."""
        return t.shape[axis_of(t, 0)]

    @builtin(checked=False)
    def n_cols(self, t: Tensor) -> int:
        """How many columns a tensor has: its last size."""
        if not isinstance(t, Tensor) or not t.form.shape:
            raise ArgumentError("expected a matrix or a vector, got", t)
        count = t.form.shape[-1]
        return count if count >= 0 else t.shape[-1]

    @builtin()
    def item(self, t: Tensor | float) -> float:
        """The number in a tensor that holds just one."""
        if isinstance(t, Tensor) and math.prod(t.shape) != 1:
            raise ArgumentError("expected a tensor of one number, got", t)
        return float(self.numbers(t).item()) if isinstance(t, Tensor) else t

    @builtin()
    def tensor_ref(self, t: Tensor, *indices: int) -> float:
        """One entry, as a number: (tensor-ref t row column)."""
        if len(indices) != t.rank or not all(map(range.__contains__, map(range, t.shape), indices)):
            raise ArgumentError(f"a tensor of shape {list(t.shape)} has no entry", *indices)
        return float(self.numbers(t)[indices])

    @builtin("tensor->list")
    def tensor_to_list(self, t: Tensor) -> Any:
        """A tensor as a list of numbers, or a list of rows."""
        if math.prod([max(size, 1) for size in t.shape]) > MAX_LISTED:
            raise ArgumentError(f"over {MAX_LISTED:,} numbers are too many to list:", t)
        return _listed(self.numbers(t).tolist())

    @builtin()
    def argsort(self, v: Tensor) -> Any:
        """The indices of a vector's entries, largest entry first."""
        if v.rank != 1:
            raise ArgumentError("expected a vector, got", v)
        return to_lisp_list(np.argsort(-self.numbers(v), kind="stable").tolist())

    @builtin()
    def detach(self, tensors: Tensor | list[Tensor]) -> Any:
        """Compute a tensor now, or a list of them together, and forget where it came from."""
        listed = tensors if isinstance(tensors, list) else [tensors]
        self.engine.force(listed)
        results = [detached(t, t.value) for t in listed]
        return to_lisp_list(results) if listed is tensors else results[0]

    @builtin()
    def gradient(self, y: Tensor, x: Tensor | list[Tensor]) -> Any:
        """How the scalar y changes with x: any tensor that y was built from, or a list of them."""
        targets = x if isinstance(x, list) else [x]
        results = self.engine.gradients(y, targets) if targets else []
        return to_lisp_list(results) if targets is x else results[0]

    # Rearranging

    @builtin(checked=False)
    def transpose(self, t: Tensor, a: int = -2, b: int = -1) -> Tensor:
        """Rows as columns, or any two axes swapped."""
        if not isinstance(t, Tensor) or not type(a) is type(b) is int:
            raise ArgumentError("expected a tensor, and perhaps two axes, got", t, a, b)
        return node1(layout.swap, t, (a, b) if a == -2 == b - 1 else (axis_of(t, a), axis_of(t, b)))

    @builtin()
    def reshape(self, t: Tensor, *sizes: int) -> Tensor:
        """The same numbers in another shape: (reshape t 2 3)."""
        kept = int(checked_shape("reshape", sizes)[:1] == t.shape[:1] != ())
        return node1(layout.reshape, t, (kept, sizes[kept:]))

    @builtin()
    def flatten(self, t: Tensor) -> Tensor:
        """All of a tensor's numbers as one vector."""
        return self.reshape(t, math.prod(t.shape))

    @builtin(checked=False)
    def concat(self, tensors: Any, axis: int = -1) -> Tensor:
        """A list of tensors side by side, or with axis 0 one under another."""
        pieces = from_lisp_list(tensors)
        if not pieces or type(axis) is not int or not all(isinstance(t, Tensor) for t in pieces):
            raise ArgumentError("expected a list of tensors, and perhaps an axis, got", tensors)
        return node(layout.concat, tuple(pieces), (axis_of(pieces[0], axis),))

    @builtin()
    def stack(self, tensors: list[Tensor | float]) -> Tensor:
        """Tensors of one shape along a new first axis: vectors become the rows of a matrix."""
        pieces = [node1(layout.new_axis, t, (-t.rank - 1,)) for t in map(to_tensor, tensors)]
        return self.concat(to_lisp_list(pieces), 0)

    @builtin("slice")
    def cut(self, t: Tensor, axis: int, start: int, stop: int, step: int = 1) -> Tensor:
        """The entries from start up to stop along an axis: 0 for rows, 1 for columns."""
        if step < 1:
            raise ArgumentError("the step must be 1 or more, got", step)
        return node1(layout.cut, t, (axis_of(t, axis), start, stop, step))

    @builtin()
    def row(self, t: Tensor, index: int) -> Tensor:
        """One row, counted from 0, or back from -1."""
        if index == -1:
            return self.last_row(t)
        axis = axis_of(t, 0)
        return node1(
            layout.index, t, (axis, index + t.shape[0] if -t.shape[0] <= index < 0 else index)
        )

    @builtin(checked=False)
    def last_row(self, t: Tensor) -> Tensor:
        """The last row. Only what that row needs is computed."""
        if not isinstance(t, Tensor) or not t.rank:
            raise ArgumentError("expected a tensor with rows, got", t)
        return node1(layout.index, node1(layout.last, t, (-t.rank,)), (-t.rank, 0))

    # Arithmetic

    @builtin()
    def minimum(self, a: Tensor | float, b: Tensor | float) -> Tensor:
        """The smaller of a and b, entry by entry."""
        return _minimum(to_tensor(a), to_tensor(b))

    @builtin()
    def where(self, test: Tensor, a: Tensor | float, b: Tensor | float) -> Tensor:
        """a's entry where the test is not 0, and b's elsewhere."""
        return each.where(test, to_tensor(a), to_tensor(b))

    # Reductions

    def reduction(self, op: Op, t: Any, axis: int | None) -> Tensor:
        return rowwise.reduced(op, t, None if axis is None else axis_of(t, axis))

    @builtin("sum")
    def total(self, t: Tensor | list[float | int | Fraction], axis: int | None = None) -> Any:
        """The sum of all entries, or along one axis. Of a list of numbers, a number."""
        return sum(t) if isinstance(t, list) else self.reduction(rowwise.total, t, axis)

    @builtin()
    def mean(self, t: Tensor | list[float], axis: int | None = None) -> Any:
        """The mean of all entries, or along one axis. Of a list of numbers, a number."""
        if t == []:
            raise ArgumentError("there is no mean of", NIL)
        return sum(t) / len(t) if isinstance(t, list) else self.reduction(rowwise.mean, t, axis)

    @builtin()
    def amax(self, t: Tensor, axis: int | None = None) -> Tensor:
        """The largest of all entries, or along one axis."""
        return self.reduction(rowwise.largest, t, axis)

    @builtin()
    def amin(self, t: Tensor, axis: int | None = None) -> Tensor:
        """The smallest of all entries, or along one axis."""
        return each.neg(self.amax(each.neg(t), axis))

    @builtin()
    def norm(self, t: Tensor, axis: int | None = None) -> Tensor:
        """The square root of the sum of squares, of all entries or along one axis."""
        return each.sqrt(self.reduction(rowwise.total, each.mul(t, t), axis))

    @builtin()
    def dot(self, a: Tensor, b: Tensor) -> Tensor:
        """The sum of products along each row: for two vectors, one number."""
        return self.reduction(rowwise.total, each.mul(a, b), -1)

    @builtin()
    def row_sum(self, t: Tensor) -> Tensor:
        """Each row's sum, as a column that broadcasts against t."""
        return node1(rowwise.total, t, (axis_of(t, -1),))

    @builtin()
    def row_mean(self, t: Tensor) -> Tensor:
        """Each row's mean, as a column that broadcasts against t."""
        return node1(rowwise.mean, t, (axis_of(t, -1),))

    @builtin()
    def row_max(self, t: Tensor) -> Tensor:
        """Each row's largest entry, as a column that broadcasts against t."""
        return node1(rowwise.largest, t, (axis_of(t, -1),))
