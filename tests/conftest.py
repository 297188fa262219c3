"""Keeps every test out of the user's own folders, and offline unless marked `hub`; makes models."""

import json

import numpy as np
import pytest
from huggingface_hub import constants
from hypothesis import settings
from safetensors.numpy import save_file
from tokenizers import ByteLevelBPETokenizer
from tokenizers.pre_tokenizers import ByteLevel

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def folders_for_shared_fixtures(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LISPLLM_HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture(autouse=True)
def own_folders(request, monkeypatch, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("LISPLLM_HOME", str(home))
    if not request.node.get_closest_marker("hub"):
        # The variables reach subprocesses; this process has read them already.
        monkeypatch.setenv("HF_HUB_OFFLINE", "1")
        monkeypatch.setenv("HF_HUB_CACHE", str(home / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(home / "hub"))


SIZES = {
    "hidden_size": 16,
    "num_attention_heads": 4,
    "num_hidden_layers": 2,
    "max_position_embeddings": 32,
    "vocab_size": 257,
    "bos_token_id": 256,
    "eos_token_id": 256,
}
TINY = {
    "gpt2": SIZES,
    "llama": SIZES | {"intermediate_size": 24, "num_key_value_heads": 2},
    "gpt_neox": SIZES | {"intermediate_size": 24, "rotary_pct": 0.5},
}


def hub_shapes(architecture, config):
    """Each module's weight as transformers shapes it."""
    width, vocab = config["hidden_size"], config["vocab_size"]
    if architecture == "gpt2":
        top = {"wte": (vocab, width), "wpe": (config["max_position_embeddings"], width)}
        top["ln_f"] = (width,)
        stem, layer = "h", {"ln_1": (width,), "ln_2": (width,)}
        layer |= {"attn.c_attn": (width, 3 * width), "attn.c_proj": (width, width)}
        layer |= {"mlp.c_fc": (width, 4 * width), "mlp.c_proj": (4 * width, width)}
    else:
        mlp = config["intermediate_size"]
        layer = {"input_layernorm": (width,), "post_attention_layernorm": (width,)}
    if architecture == "llama":
        kv = width // config["num_attention_heads"] * config["num_key_value_heads"]
        top = {"model.embed_tokens": (vocab, width), "model.norm": (width,)}
        top |= {} if config.get("tie_word_embeddings") else {"lm_head": (vocab, width)}
        stem = "model.layers"
        layer |= {"self_attn.q_proj": (width, width), "self_attn.o_proj": (width, width)}
        layer |= {"self_attn.k_proj": (kv, width), "self_attn.v_proj": (kv, width)}
        layer |= {"mlp.gate_proj": (mlp, width), "mlp.up_proj": (mlp, width)}
        layer |= {"mlp.down_proj": (width, mlp)}
    if architecture == "gpt_neox":
        top = {"gpt_neox.embed_in": (vocab, width), "gpt_neox.final_layer_norm": (width,)}
        top |= {} if config.get("tie_word_embeddings") else {"embed_out": (vocab, width)}
        stem = "gpt_neox.layers"
        layer |= {"attention.query_key_value": (3 * width, width)}
        layer |= {"attention.dense": (width, width), "mlp.dense_h_to_4h": (mlp, width)}
        layer |= {"mlp.dense_4h_to_h": (width, mlp)}
    layers = range(config["num_hidden_layers"])
    return top | {f"{stem}.{n}.{name}": shape for n in layers for name, shape in layer.items()}


@pytest.fixture(scope="session")
def make_checkpoint(tmp_path_factory):
    """Writes a tiny random model as the hub would hold it, with a token for each byte."""

    def make(architecture="gpt2", biases=True, **options):
        architecture = architecture.replace("-", "_")
        config = {"model_type": architecture} | TINY[architecture] | options
        random, tensors = np.random.RandomState(0), {}  # a stream that numpy never changes
        for name, shape in hub_shapes(architecture, config).items():
            norm, per_layer = len(shape) == 1, any(map(str.isdigit, name))
            tensors[f"{name}.weight"] = norm + 0.3 * random.randn(*shape)
            if architecture != "llama" and (norm or (per_layer and biases)):
                tensors[f"{name}.bias"] = 0.3 * random.randn(shape[-(architecture == "gpt2")])
        folder = tmp_path_factory.mktemp(architecture)
        save_file({k: v.astype("f4") for k, v in tensors.items()}, folder / "model.safetensors")
        (folder / "config.json").write_text(json.dumps(config))
        symbols = sorted(ByteLevel.alphabet())
        tokenizer = ByteLevelBPETokenizer({symbol: n for n, symbol in enumerate(symbols)}, [])
        tokenizer.add_special_tokens(["<|endoftext|>"])
        tokenizer.save(str(folder / "tokenizer.json"))
        return folder

    return make
