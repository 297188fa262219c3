"""The graph that a procedure builds from a text, if it is the same for every text.

The procedure runs once, sealed off, on a text that it cannot look into. Should it look, or measure
a length, or have an effect, the rehearsal fails. Otherwise its graph holds for any text and any
weights, for as long as the definitions and data that it read stay as they are.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from lispllm.scheme import Binding, Interpreter, Pair, Procedure
from lispllm.scheme.compiler import python_name
from lispllm.scheme.sealed import Sealed, refuse
from lispllm.tensor import Size, Tensor
from lispllm.tensor.copies import copy_of
from lispllm.tensor.graph import Feed
from lispllm.tensor.leaves import places, positions
from lispllm.tensor.ops.layout import filled
from lispllm.tensor.ops.linear import take

from .model import MODEL, Head, Layer, Model
from .model_builtins import ACCESSORS, accessor, weight_name
from .primitives import ROWWISE
from .tensors import OPERATORS, checked_shape

# Builtins with no effect, whose results depend on no variable length and no tensor's numbers.
OPERATOR_NAMES = [builtin.__dict__["lisp"][0][0] for builtin in (*OPERATORS, *ROWWISE)]
PURE = """layernorm rmsnorm gelu silu transpose concat stack slice row last-row where minimum sum
    mean amax amin norm dot row-sum row-mean row-max zeros-like heads id config has-weight?"""

# What the procedure is given for the text, its length, and iota of that. Looking inside fails.
TOKENS, LENGTH, PLACES = Pair.__new__(Pair), object(), Pair.__new__(Pair)


class Rehearsal:
    """`text` is the ids of two or more tokens. If the rehearsal fails, this raises an exception."""

    def __init__(self, lisp: Interpreter, procedure: Procedure, text: Tensor) -> None:
        model: Model = lisp[MODEL]
        self.lisp, self.model, self.length = lisp, model.blank(), text.dims[0]
        # With feeds of its own, the text is not confused with any tensor that the procedure holds.
        feeds = [Size(f.kind, f.value) if type(f) is Size else Feed(None) for f in text.feeds]
        self.text = Tensor(text.form, (), tuple(feeds))
        self.time: Size = self.text.dims[0]
        self.vocab = self.context = 2**62  # the fewest rows in a table that each has indexed
        self.numberings: dict[Callable[[Any], Tensor], Tensor] = {}  # what else the length decides
        self.weights = [name for name, t in model.variables.items() if lisp.get(name) is t]
        given = {python_name(name): self.model.weight(name) for name in self.weights}
        self.sealed = Sealed(lisp, self.builtins(), given, (Tensor, Layer, Head))
        self.graph: Tensor = self.sealed.call(procedure, TOKENS)
        numbered = [t.feeds[0] for t in self.numberings.values()]
        self.feeds = [*feeds, *self.model.flat.feeds, *numbered]
        # A node with too many feeds has an empty one in their place, which hides the text's.
        hidden = any(feed.value is None for feed in set(self.graph.feeds) - set(self.feeds))
        if self.time.pinned or hidden or feeds[0] not in self.graph.feeds:
            refuse()

    def holds(self, model: Model) -> bool:
        """Whether the procedure would still build this graph."""
        followed = all(self.lisp.get(name) is model.variables.get(name) for name in self.weights)
        return followed and model.is_like(self.model) and self.sealed.holds()

    def applied(self, text: Tensor, model: Model) -> Tensor | None:
        """The graph for another text and other weights, if it fits them."""
        if text.form is not self.text.form or text.feeds[-1].value > self.context:
            return None
        numbered = [make(text.feeds[-1]).feeds[0] for make in self.numberings]
        moved = dict(zip(self.feeds, (*text.feeds, *model.flat.feeds, *numbered), strict=True))
        result = copy_of(self.graph, moved, partial(self.model.counterparts, model))
        return result if len(set(result.feeds)) == len(result.feeds) else None  # as a form assumes

    # The builtins that the procedure sees

    def builtins(self) -> dict[str, Procedure]:
        real, bindings = self.lisp.originals, {MODEL: Binding(self.model)}
        return {
            **{name: real[name] for name in (*OPERATOR_NAMES, *PURE.split())},
            **{name: accessor(bindings, name) for name in ACCESSORS},
            "weight": self.weight,
            "length": lambda x: LENGTH if x is TOKENS or x is PLACES else real["length"](x),
            "iota": lambda *args: PLACES if args == (LENGTH,) else real["iota"](*args),
            "n-rows": partial(self.measure, 0),
            "n-cols": partial(self.measure, -1),
            "zeros": partial(self.filled, 0),
            "ones": partial(self.filled, 1),
            "positions": self.positions,
            "rows": self.rows,
        }

    def weight(self, *address: Any) -> Tensor:
        return self.model.weight(weight_name(*address))

    def measure(self, axis: int, t: Tensor) -> Any:
        return LENGTH if t.dims[axis] is self.time else t.shape[axis]

    def filled(self, number: int, *sizes: Any) -> Tensor:
        checked_shape("", tuple([n if type(n) is int else refuse() for n in sizes if n != LENGTH]))
        return filled(tuple([self.time if n is LENGTH else n for n in sizes]), number)

    def numbering(self, make: Callable[[Any], Tensor]) -> Tensor:
        blank = Tensor(make(self.length).form, (), (Feed(None), self.time))
        return self.numberings.setdefault(make, blank)

    def positions(self, x: Tensor) -> Tensor:
        return self.numbering(positions) if x.dims[0] is self.time else refuse()

    def rows(self, table: Tensor, numbers: Any) -> Tensor:
        count, _ = table.shape
        if numbers is TOKENS:
            self.vocab = min(self.vocab, count)
            return take(table, self.text, attrs=(-2,))
        self.context = min(self.context, count) if numbers is PLACES else refuse()
        return take(table, self.numbering(places), attrs=(-2,))
