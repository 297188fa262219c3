"""The tensor operations that transformers are made of."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from lispllm.scheme import NIL, ArgumentError, Pair, builtin
from lispllm.tensor import Tensor
from lispllm.tensor.graph import node, node1
from lispllm.tensor.ops import rowwise
from lispllm.tensor.ops.elementwise import add, gate, gated, mul, sigmoid
from lispllm.tensor.ops.layout import index
from lispllm.tensor.ops.linear import one_hot, take

from .batches import BatchedToken, to_ids
from .checks import OPTIONS
from .tensors import axis_of, binary, elementwise, to_tensor

if TYPE_CHECKING:
    from .image import Image

plus, times = binary(add), binary(mul)

ROWWISE = [
    elementwise(rowwise.softmax, "Each row as probabilities: exp of each entry over their sum."),
    elementwise(rowwise.log_softmax, "The logarithm of softmax, without losing small values."),
    elementwise(rowwise.causal_mask, "Square scores with -inf wherever a token would see ahead."),
]


class Primitives:
    def __init__(self, image: Image) -> None:
        self.image = image

    @builtin(checked=False)
    def rows(self, table: Tensor, numbers: Any) -> Tensor:
        """The rows with these numbers, in this order: how tokens are looked up."""
        if not isinstance(table, Tensor) or table.rank != 2:
            raise ArgumentError("expected a matrix, got", table)
        count = table.shape[0]
        what = "token id" if count == self.image.model.config["vocab"] else "row or position"
        chosen = to_ids(numbers, count, what)
        self.image.tensors.time = chosen.shape[0]
        return node(take, (table, chosen), (-2,))

    @builtin()
    def columns(self, t: Tensor, numbers: Any) -> Tensor:
        """The columns with these numbers. Of a product such as the logits, no other is computed."""
        return node(take, (t, to_ids(numbers, t.shape[axis_of(t, -1)], "column", True)), (-1,))

    @builtin()
    def column(self, t: Tensor, number: int | BatchedToken) -> Tensor:
        """One column of a matrix, or one entry of a vector."""
        return node1(index, self.columns(t, Pair(number, NIL)), (-1, 0))

    @builtin()
    def one_hot(self, numbers: Any, count: int) -> Tensor:
        """A row of count zeros for each number, with a 1 in that place."""
        return node1(one_hot, to_ids(numbers, count, "number"), (count,))

    @builtin(checked=False)
    def layernorm(self, x: Tensor, norm: Tensor | None = None) -> Tensor:
        """Each row moved to mean 0 and variance 1, then times the norm's gain, plus its shift."""
        return self.normalized(x, norm, True)

    @builtin(checked=False)
    def rmsnorm(self, x: Tensor, gain: Tensor | None = None) -> Tensor:
        """Each row scaled to a mean square of 1, then times the gain."""
        return self.normalized(x, gain, False)

    def normalized(self, x: Any, norm: Any, centre: bool) -> Tensor:
        epsilon = self.image.model.config["norm-epsilon"]
        y = node1(rowwise.normalize, to_tensor(x), (centre, epsilon))
        if norm is None:
            return y
        norm = to_tensor(norm)
        if len(norm.form.shape) < 2:
            return times(y, norm)
        if norm.rank > 2 or norm.shape[0] != 2:
            raise ArgumentError("expected a gain, or a row of gains over one of shifts, got", norm)
        return plus(times(y, node1(index, norm, (-2, 0))), node1(index, norm, (-2, 1)))

    @builtin(checked=False)
    def gelu(self, x: Tensor) -> Tensor:
        """A smooth rectifier, in GPT-2's tanh form."""
        x = to_tensor(x)
        return node(gated, (node1(gate, x), x))

    @builtin(checked=False)
    def silu(self, x: Tensor) -> Tensor:
        """A smooth rectifier: x times its sigmoid."""
        x = to_tensor(x)
        return times(node1(sigmoid, x), x)

    @builtin()
    def cross_entropy(self, logits: Tensor, targets: Any) -> Tensor:
        """For each row of logits, minus the log-probability of the token that is its target."""
        if logits.rank != 2:
            raise ArgumentError("expected [time × vocabulary] logits, got", logits)
        chosen = to_ids(targets, logits.shape[1], "token id")
        if chosen.lead and not logits.lead:
            raise ArgumentError("the targets are a batch, but not the logits", logits)
        return rowwise.cross_entropy(logits, chosen)

    @builtin(checked=False)
    def top_k(self, logits: Tensor, k: int | bool) -> Tensor:
        """The k largest logits of each row, and -inf for the rest. #f keeps all."""
        return self.kept(logits, "sample-k", k, (k, None))

    @builtin(checked=False)
    def top_p(self, logits: Tensor, p: float | bool) -> Tensor:
        """The fewest logits whose probabilities reach p, and -inf for the rest. #f keeps all."""
        return self.kept(logits, "sample-p", p, (None, p))

    def kept(self, logits: Any, option: str, limit: Any, attrs: tuple[Any, Any]) -> Tensor:
        must, holds = OPTIONS[option]
        if not isinstance(logits, Tensor):
            raise ArgumentError("expected logits, got", logits)
        if not holds(limit):
            raise ArgumentError(f"the limit must be {must}, got", limit)
        return logits if limit is False else node1(rowwise.keep_top, logits, attrs)
