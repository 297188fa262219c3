"""What each architecture's config and tensors are called on the hub, and what our pages refuse."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from lispllm.checkpoints.checkpoint import CheckpointError, Config, Shape

MAX_LAYERS = 1_024


class Options(dict[str, Any]):
    """A hub config.json. The defaults given for absent options are those of transformers."""

    def number(self, option: str, default: float, kind: type = int) -> Any:
        value = default if self.get(option) is None else self[option]
        if type(value) not in (int, kind) or not 0 < value < 2**53:
            what = "whole number" if kind is int else "number"
            raise CheckpointError(f"{option} must be a positive {what}, not {json.dumps(value)}")
        return kind(value)

    def require(self, option: str, *implemented: object) -> Any:
        """The option's value, if it is implemented. The first of those is the default."""
        value = self.get(option, implemented[0])
        if value not in implemented:
            raise CheckpointError(
                f"{option} = {json.dumps(value)} is not implemented "
                f"(only {' or '.join(map(json.dumps, implemented))})"
            )
        return value

    def rope(self) -> "Options":
        """The rotary options, which newer configs gather in a table of their own."""
        option = "rope_scaling" if self.get("rope_scaling") else "rope_parameters"
        table = self.get(option) or {}
        if not isinstance(table, dict) or table.get("rope_type", table.get("type")) not in (
            "default",
            None,
        ):
            raise CheckpointError(f"{option} = {json.dumps(table)} is not implemented")
        return Options(table)


@dataclass(frozen=True)
class Architecture:
    name: str  # by which the image chooses its pages
    config: Callable[[Options], Config]
    prefix: str  # some checkpoints put this before tensor names
    tensors: dict[str, str]  # ours -> theirs; {} is the layer; several are joined side by side
    output: str  # the output matrix, when it is not the embedding
    transposed: bool = True  # matrices are stored [out × in]
    qkv_by_head: bool = False  # w-qkv is stored as q, k, v of head 0, then of head 1...
    optional: tuple[str, ...] = ()  # patterns for groups of tensors that may be wholly absent


def _sizes(
    layers: int, heads: int, width: int, kv_heads: int | None = None, head_width: int | None = None
) -> Config:
    kv_heads = kv_heads or heads
    if layers > MAX_LAYERS:
        raise CheckpointError(f"{layers:,} layers is past the limit of {MAX_LAYERS:,}")
    if width % heads:
        raise CheckpointError(f"a width of {width} does not divide among {heads} heads")
    if heads % kv_heads:
        raise CheckpointError(f"{heads} heads cannot share {kv_heads} key and value heads")
    return {
        "layers": layers,
        "heads": heads,
        "kv-heads": kv_heads,
        "width": width,
        "head-width": head_width or width // heads,
    }


def _rotary(config: Config, base: float, share: float) -> Config:
    width = int(config["head-width"] * share)
    if width % 2 or not 0 < width <= config["head-width"]:
        raise CheckpointError(f"cannot rotate {width} of {config['head-width']} columns in pairs")
    return {"rope-base": base, "rotary-width": width}


def _gpt2(options: Options) -> Config:
    # These four are spellings of the same tanh curve.
    options.require(
        "activation_function", "gelu_new", "gelu_pytorch_tanh", "gelu_fast", "gelu_accurate"
    )
    options.require("scale_attn_weights", True)
    options.require("scale_attn_by_inverse_layer_idx", False)
    options.require("add_cross_attention", False)
    number = options.number
    width = number("hidden_size", number("n_embd", 768))
    layers = number("num_hidden_layers", number("n_layer", 12))
    return _sizes(layers, number("num_attention_heads", number("n_head", 12)), width) | {
        "mlp-width": number("n_inner", 4 * width),
        "context": number("max_position_embeddings", number("n_positions", 1024)),
        "vocab": number("vocab_size", 50257),
        "norm-epsilon": number("layer_norm_epsilon", 1e-5, float),
        "tied": options.require("tie_word_embeddings", True),
    }


def _llama(options: Options) -> Config:
    options.require("hidden_act", "silu", "swish")
    options.require("attention_bias", False)
    options.require("mlp_bias", False)
    options.require("rope_interleaved", False)
    number, rope = options.number, options.rope()
    Options(options | rope).require("partial_rotary_factor", 1, None)
    heads, width = number("num_attention_heads", 32), number("hidden_size", 4096)
    config = _sizes(
        number("num_hidden_layers", 32),
        heads,
        width,
        number("num_key_value_heads", heads),
        number("head_dim", width // heads),
    )
    return config | {
        "mlp-width": number("intermediate_size", 11008),
        "context": number("max_position_embeddings", 2048),
        "vocab": number("vocab_size", 32000),
        "norm-epsilon": number("rms_norm_eps", 1e-6, float),
        "tied": options.require("tie_word_embeddings", False, True),
        **_rotary(config, rope.number("rope_theta", number("rope_theta", 1e4, float), float), 1),
    }


def _gpt_neox(options: Options) -> Config:
    options.require("hidden_act", "gelu", "gelu_python")
    options.require("use_parallel_residual", True)
    options.require("attention_bias", True)
    number, rope = options.number, options.rope()
    config = _sizes(
        number("num_hidden_layers", 44),
        number("num_attention_heads", 64),
        number("hidden_size", 6144),
    )
    base = rope.number("rope_theta", number("rotary_emb_base", 1e4, float), float)
    share = rope.number("partial_rotary_factor", number("rotary_pct", 0.25, float), float)
    return config | {
        "mlp-width": number("intermediate_size", 24576),
        "context": number("max_position_embeddings", 2048),
        "vocab": number("vocab_size", 50432),
        "norm-epsilon": number("layer_norm_eps", 1e-5, float),
        "tied": options.require("tie_word_embeddings", False, True),
        **_rotary(config, base, share),
    }


ARCHITECTURES = {  # by the config's model_type
    "gpt2": Architecture(
        "gpt2",
        _gpt2,
        prefix="transformer.",
        output="lm_head.weight",
        transposed=False,
        optional=(r"\.c_\w+\.bias$", r"ln_\w\.bias$"),
        tensors={
            "tok-emb": "wte.weight",
            "pos-emb": "wpe.weight",
            "{}.ln1": "h.{}.ln_1.weight h.{}.ln_1.bias",
            "{}.w-qkv": "h.{}.attn.c_attn.weight",
            "{}.b-qkv": "h.{}.attn.c_attn.bias",
            "{}.wo": "h.{}.attn.c_proj.weight",
            "{}.bo": "h.{}.attn.c_proj.bias",
            "{}.ln2": "h.{}.ln_2.weight h.{}.ln_2.bias",
            "{}.w-up": "h.{}.mlp.c_fc.weight",
            "{}.b-up": "h.{}.mlp.c_fc.bias",
            "{}.w-down": "h.{}.mlp.c_proj.weight",
            "{}.b-down": "h.{}.mlp.c_proj.bias",
            "ln-f": "ln_f.weight ln_f.bias",
        },
    ),
    "llama": Architecture(
        "llama",
        _llama,
        prefix="model.",
        output="lm_head.weight",
        tensors={
            "tok-emb": "embed_tokens.weight",
            "{}.ln1": "layers.{}.input_layernorm.weight",
            "{}.w-qkv": "layers.{}.self_attn.q_proj.weight layers.{}.self_attn.k_proj.weight "
            "layers.{}.self_attn.v_proj.weight",
            "{}.wo": "layers.{}.self_attn.o_proj.weight",
            "{}.ln2": "layers.{}.post_attention_layernorm.weight",
            "{}.w-gate": "layers.{}.mlp.gate_proj.weight",
            "{}.w-up": "layers.{}.mlp.up_proj.weight",
            "{}.w-down": "layers.{}.mlp.down_proj.weight",
            "ln-f": "norm.weight",
        },
    ),
    "gpt_neox": Architecture(
        "gpt-neox",
        _gpt_neox,
        prefix="gpt_neox.",
        output="embed_out.weight",
        qkv_by_head=True,
        tensors={
            "tok-emb": "embed_in.weight",
            "{}.ln1": "layers.{}.input_layernorm.weight layers.{}.input_layernorm.bias",
            "{}.w-qkv": "layers.{}.attention.query_key_value.weight",
            "{}.b-qkv": "layers.{}.attention.query_key_value.bias",
            "{}.wo": "layers.{}.attention.dense.weight",
            "{}.bo": "layers.{}.attention.dense.bias",
            "{}.ln2": "layers.{}.post_attention_layernorm.weight "
            "layers.{}.post_attention_layernorm.bias",
            "{}.w-up": "layers.{}.mlp.dense_h_to_4h.weight",
            "{}.b-up": "layers.{}.mlp.dense_h_to_4h.bias",
            "{}.w-down": "layers.{}.mlp.dense_4h_to_h.weight",
            "{}.b-down": "layers.{}.mlp.dense_4h_to_h.bias",
            "ln-f": "final_layer_norm.weight final_layer_norm.bias",
        },
    ),
}


def architecture_of(options: Options) -> Architecture:
    kind = options.get("model_type")
    if not isinstance(kind, str) or kind not in ARCHITECTURES:
        raise CheckpointError(
            f"the architecture {json.dumps(kind)} is not implemented "
            f"(only {', '.join(ARCHITECTURES)})"
        )
    options.require("quantization_config", None)
    options.require("auto_map", None)  # the model is defined by the repository's own code
    options.require("pruned_heads", {}, None)
    options.require("is_causal", True)
    return ARCHITECTURES[kind]


def sources(architecture: Architecture, config: Config) -> dict[str, list[str]]:
    """For each of our weights, layer by layer, the names of the tensors that it is made of."""
    found = {}
    for layer in range(config["layers"]):
        for ours, theirs in architecture.tensors.items():
            found[ours.format(layer)] = theirs.replace("{}", str(layer)).split()
    found["ln-f"] = found.pop("ln-f")  # after every layer
    return found if config["tied"] else found | {"w-out": [architecture.output]}


def shape_of(name: str, parts: int, config: Config) -> Shape:
    """The shape of one of our weights. Matrices are [in × out]."""
    width, mlp, vocab = config["width"], config["mlp-width"], config["vocab"]
    qkv = sum(qkv_widths(config))
    norm = (2, width) if parts == 2 else (width,)  # a gain, and perhaps a shift
    shapes: dict[str, Shape] = {
        "tok-emb": (vocab, width),
        "pos-emb": (config["context"], width),
        "ln1": norm,
        "w-qkv": (width, qkv),
        "b-qkv": (qkv,),
        "wo": (qkv_widths(config)[0], width),
        "bo": (width,),
        "ln2": norm,
        "w-gate": (width, mlp),
        "w-up": (width, mlp),
        "b-up": (mlp,),
        "w-down": (mlp, width),
        "b-down": (width,),
        "ln-f": norm,
        "w-out": (width, vocab),
    }
    return shapes[name.rpartition(".")[2]]


def qkv_widths(config: Config) -> list[int]:
    return [config[heads] * config["head-width"] for heads in ("heads", "kv-heads", "kv-heads")]
