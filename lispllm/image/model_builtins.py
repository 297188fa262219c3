"""What Lisp sees of the open model: its weights, layers, heads and tokenizer."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from lispllm.scheme import (
    ArgumentError,
    Binding,
    Interpreter,
    Pair,
    Procedure,
    Snapshot,
    Symbol,
    builtin,
    to_lisp_list,
)
from lispllm.tensor import Tensor
from lispllm.tensor.graph import node1
from lispllm.tensor.ops.layout import stretch

from .checks import check_ablated, check_heads, check_ids
from .model import MODEL, Head, Layer, Model, head_record, layer_record
from .tensors import described, to_tensor

if TYPE_CHECKING:
    from .image import Image

ACCESSORS: dict[str, tuple[type, str]] = {
    "wq": (Head, "A head's query weights, [width × head-width]."),
    "wk": (Head, "A head's key weights, [width × head-width]."),
    "wv": (Head, "A head's value weights, [width × head-width]."),
    "bq": (Head, "A head's query bias, or 0 in a model without one."),
    "bk": (Head, "A head's key bias, or 0 in a model without one."),
    "bv": (Head, "A head's value bias, or 0 in a model without one."),
    "wo": (Layer, "The weights that mix a layer's heads back into the stream."),
    "bo": (Layer, "The bias that goes with wo, or 0 in a model without one."),
    "w-up": (Layer, "The weights into a layer's MLP, [width × neurons]."),
    "b-up": (Layer, "The bias that goes with w-up, or 0 in a model without one."),
    "w-gate": (Layer, "The weights of a gated MLP's gate, [width × neurons]."),
    "w-down": (Layer, "The weights out of a layer's MLP, [neurons × width]."),
    "b-down": (Layer, "The bias that goes with w-down, or 0 in a model without one."),
    "ln1": (Layer, "The norm before attention: a gain, or a row of gains over a row of shifts."),
    "ln2": (Layer, "The norm before the MLP: a gain, or a row of gains over a row of shifts."),
}

VARIABLES = {
    "layers": "The model's layers, as a list of records.",
    "ctx": "The most tokens that the model can see at once.",
    "bos": "The model's start or boundary token, or #f if it has none.",
    "tok-emb": "A learned row for each token, [vocabulary × width].",
    "pos-emb": "A learned row for each position, [ctx × width].",
    "ln-f": "The norm after the last layer.",
    "w-out": "The output weights of a model whose embeddings are not tied, [width × vocabulary].",
}


def accessor(bindings: Snapshot, name: str) -> Procedure:
    kind, doc = ACCESSORS[name]

    def read(record: Any) -> Any:
        if type(record) is not kind:
            source = "(heads layer)" if kind is Head else "layers"
            raise ArgumentError(f"expected a {kind.__name__.lower()} from {source}, got", record)
        return bindings[MODEL].value.part(record, name)

    return described(read, name, doc)


def install(lisp: Interpreter, model: Model, fresh: bool = False) -> None:
    """Make this the open model. Unless `fresh`, a name that the user has rebound is left."""
    old = lisp[MODEL].variables if MODEL in lisp else {}
    new = model.variables
    if fresh:
        records = map(layer_record, range(model.config["layers"]))
        bos = False if model.tokenizer.bos is None else model.tokenizer.bos
        new = new | {"layers": to_lisp_list(records), "ctx": model.config["context"], "bos": bos}
    for name in old.keys() - new.keys():
        lisp.bind(name, None)
    for name, value in new.items():
        if fresh or name not in old or name not in lisp or lisp[name] is old[name]:
            lisp.bind(name, Binding(value))
    lisp[MODEL] = model


def weight_name(name: Symbol | str, layer: Layer | int | None = None) -> str:
    prefix = "" if layer is None else f"{layer.layer if isinstance(layer, Layer) else layer}."
    return f"{prefix}{name}"


class ModelBuiltins:
    def __init__(self, image: Image) -> None:
        self.image, self.lisp = image, image.lisp

    @builtin(checked=False)
    def heads(self, layer: Layer) -> Any:
        """A layer's heads, as a list of records."""
        if type(layer) is not Layer:
            raise ArgumentError("expected a layer, such as (nth 0 layers), got", layer)
        model = self.image.model
        check_ablated(self.lisp, model)
        return to_lisp_list([head_record(layer.layer, h) for h in range(model.config["heads"])])

    @builtin("id", checked=False)
    def identify(self, record: Head | Layer) -> Any:
        """A head's (layer . head) pair, or a layer's number."""
        if type(record) is Head:
            return Pair(record.layer, record.head)
        if type(record) is Layer:
            return record.layer
        raise ArgumentError("expected a head or a layer, got", record)

    @builtin()
    def check_ablation(self, heads: Any) -> None:
        """An error unless these are heads of this model, and the live definitions read ablated."""
        check_heads(heads, self.image.model)
        self.image.require_read("ablated")

    @builtin()
    def config(self, key: Symbol) -> Any:
        """One of the model's sizes or options, such as (config 'width)."""
        config = self.image.model.config
        if key.name not in config:
            raise ArgumentError(f"this model has {', '.join(config)}, but no", key)
        return config[key.name]

    @builtin()
    def encode(self, text: str) -> Any:
        """Text as a list of tokens. Nothing is prepended."""
        return to_lisp_list(self.image.model.tokenizer.encode(text))

    @builtin()
    def decode(self, tokens: list[int]) -> str:
        """A list of tokens as text."""
        check_ids(tokens, self.image.model.config["vocab"])
        return self.image.model.tokenizer.decode(tokens)

    @builtin()
    def prompt_tokens(self, prompt: str | list[int]) -> Any:
        """A text's tokens, after the start token if one is due. Tokens pass unchanged."""
        return to_lisp_list(self.image.prompt_tokens(prompt))

    @builtin()
    def param_count(self) -> int:
        """The number of weights, tied ones counted once."""
        return self.image.model.count()

    @builtin()
    def weight_names(self) -> Any:
        """The names of all the weights. A layer's begin with its number: 0.wo."""
        return to_lisp_list(map(Symbol, self.image.model.shapes))

    @builtin()
    def weight(self, name: Symbol | str, layer: Layer | int | None = None) -> Tensor:
        """A weight by name: (weight 'tok-emb), (weight '0.wo) or (weight 'wo layer)."""
        return self.image.model.weight(weight_name(name, layer))

    @builtin("has-weight?")
    def has_weight(self, name: Symbol | str, layer: Layer | int | None = None) -> bool:
        """Whether the model has a weight of this name."""
        return weight_name(name, layer) in self.image.model

    @builtin("set-weight!")
    def set_weight(self, name: Symbol | str, value: Any, layer: Layer | int | None = None) -> None:
        """Replace a weight, or add one. One outside the layers is also a global of that name."""
        tensor, full = to_tensor(value), weight_name(name, layer)
        if tensor.lead or not full:
            raise ArgumentError("needs a name and one tensor, not a batch; got", name, tensor)
        install(self.lisp, self.image.model.with_weight(full, self.image.engine.value(tensor)))

    @builtin()
    def all_weights(self) -> Tensor:
        """Every weight, end to end in one vector, to differentiate by and to update."""
        if self.image.model.changed:
            install(self.lisp, self.image.model.packed())
        return self.image.model.flat

    @builtin("set-all-weights!")
    def set_all_weights(self, flat: Tensor) -> None:
        """Replace every weight at once, from a vector laid out like (all-weights)."""
        now = self.all_weights()
        if flat.shape != now.shape or flat.lead:
            raise ArgumentError(f"expected a vector of {now.shape[0]:,} numbers, got", flat)
        install(self.lisp, self.image.model.with_flat(self.image.engine.value(flat)))

    @builtin()
    def weight_in(self, flat: Tensor, name: Symbol | str) -> Tensor:
        """One weight's part of a vector laid out like (all-weights), such as a gradient."""
        self.all_weights()
        return node1(stretch, flat, self.image.model.weight(str(name)).attrs)
