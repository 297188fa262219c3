import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from safetensors import TensorSpec, serialize_file
from safetensors.numpy import load_file, save_file

from lispllm import paths
from lispllm.checkpoints import CheckpointError, image_file, open_checkpoint


def tensors_of(folder):
    return {name: it.copy() for name, it in load_file(folder / "model.safetensors").items()}


def rewrite(folder, change):
    save_file(change(tensors_of(folder)), folder / "model.safetensors")


def configure(folder, **options):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | options))


def test_gpt2_weights_arrive_under_our_names_and_fill_the_buffer(make_checkpoint):
    folder = make_checkpoint()
    model, stored = open_checkpoint(folder), tensors_of(folder)
    assert np.array_equal(model["1.w-qkv"], stored["h.1.attn.c_attn.weight"])
    assert np.array_equal(model["0.ln2"], [stored["h.0.ln_2.weight"], stored["h.0.ln_2.bias"]])
    everything = np.concatenate([it.ravel() for it in stored.values()])
    assert np.array_equal(np.sort(model.weights), np.sort(everything))
    assert model.origin == {"folder": str(folder)}


def test_llama_matrices_are_transposed_and_q_k_v_joined(make_checkpoint):
    folder = make_checkpoint("llama")
    model, stored = open_checkpoint(folder), tensors_of(folder)
    qkv = [stored[f"model.layers.1.self_attn.{it}_proj.weight"] for it in "qkv"]
    assert np.array_equal(model["1.w-qkv"], np.concatenate(qkv).T)
    assert np.array_equal(model["w-out"], stored["lm_head.weight"].T)
    assert np.array_equal(model["ln-f"], stored["model.norm.weight"])


def test_neox_heads_are_regrouped_into_queries_keys_and_values(make_checkpoint):
    folder = make_checkpoint("gpt-neox")
    model, stored = open_checkpoint(folder), tensors_of(folder)
    order = [12 * head + 4 * part + n for part in range(3) for head in range(4) for n in range(4)]
    name = "gpt_neox.layers.0.attention.query_key_value"
    assert np.array_equal(model["0.w-qkv"], stored[f"{name}.weight"][order].T)
    assert np.array_equal(model["0.b-qkv"], stored[f"{name}.bias"][order])
    assert model.config["rotary-width"] == 2


def test_gpt2_may_do_without_linear_biases_and_without_shifts(make_checkpoint):
    folder = make_checkpoint(biases=False)
    model = open_checkpoint(folder)
    assert not [name for name in model.layout if ".b" in name]
    assert model["ln-f"].shape == (2, 16)
    rewrite(folder, lambda stored: {k: v for k, v in stored.items() if "bias" not in k})
    assert open_checkpoint(folder)["ln-f"].shape == (16,)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("architecture", ["gpt2", "llama", "gpt-neox"])
def test_half_precision_shards_load_exactly(make_checkpoint, monkeypatch, architecture, dtype):
    monkeypatch.setattr("lispllm.checkpoints.stored._CHUNK", 50)
    folder = make_checkpoint(architecture)
    rewrite(folder, lambda stored: {k: np.round(v * 32) / 32 for k, v in stored.items()})
    expected, shards = open_checkpoint(folder).weights, {}
    for n, (name, tensor) in enumerate(tensors_of(folder).items()):
        half = tensor.astype("<f2") if dtype == "float16" else tensor.view("<u2")[..., 1::2].copy()
        spec = TensorSpec(
            dtype=dtype, shape=half.shape, data_ptr=half.ctypes.data, data_len=half.nbytes
        )
        shards[name] = f"part-{n}.safetensors"
        serialize_file({name: spec}, folder / shards[name])
    (folder / "model.safetensors").unlink()
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shards}))
    assert np.array_equal(open_checkpoint(folder).weights, expected)


def test_a_prefix_masks_and_a_copy_of_the_tied_output_change_nothing(make_checkpoint):
    folder = make_checkpoint()
    expected = open_checkpoint(folder)
    extra = {"lm_head.weight": expected["tok-emb"], "transformer.h.0.attn.bias": np.ones(4, bool)}
    rewrite(folder, lambda stored: {f"transformer.{k}": v for k, v in stored.items()} | extra)
    assert np.array_equal(open_checkpoint(folder).weights, expected.weights)


@pytest.mark.parametrize(
    ("architecture", "option", "value"),
    [
        ("gpt2", "activation_function", "relu"),
        ("gpt2", "activation_function", "gelu"),
        ("gpt2", "scale_attn_weights", False),
        ("gpt2", "scale_attn_by_inverse_layer_idx", True),
        ("gpt2", "add_cross_attention", True),
        ("gpt2", "tie_word_embeddings", False),
        ("gpt2", "pruned_heads", {"0": [1]}),
        ("gpt2", "auto_map", {"AutoModel": "modeling.Mine"}),
        ("gpt2", "quantization_config", {"bits": 4}),
        ("gpt2", "hidden_size", "wide"),
        ("gpt2", "num_attention_heads", 0),
        ("llama", "rope_scaling", {"type": "linear", "factor": 2}),
        ("llama", "rope_parameters", {"rope_type": "llama3"}),
        ("llama", "hidden_act", "gelu"),
        ("llama", "attention_bias", True),
        ("llama", "mlp_bias", True),
        ("llama", "partial_rotary_factor", 0.5),
        ("gpt-neox", "use_parallel_residual", False),
        ("gpt-neox", "hidden_act", "gelu_fast"),
        ("gpt-neox", "rope_scaling", {"rope_type": "dynamic"}),
    ],
)
def test_an_unimplemented_option_is_refused_by_name(make_checkpoint, architecture, option, value):
    folder = make_checkpoint(architecture)
    configure(folder, **{option: value})
    with pytest.raises(CheckpointError, match=option):
        open_checkpoint(folder)


def test_rotary_options_are_read_in_their_newer_spelling(make_checkpoint):
    rope = {"rope_type": "default", "rope_theta": 500, "partial_rotary_factor": 1.0}
    config = open_checkpoint(make_checkpoint("gpt-neox", rope_parameters=rope)).config
    assert (config["rope-base"], config["rotary-width"]) == (500, 4)


def put(name, value):
    return lambda folder: rewrite(folder, lambda stored: stored | {name: value})


def drop(name):
    return lambda folder: rewrite(folder, lambda it: {k: it[k] for k in it.keys() - {name}})


def halve(name):
    return lambda folder: (folder / name).write_bytes((folder / name).read_bytes()[:-100])


def shard_elsewhere(folder):
    (folder / "model.safetensors").unlink()
    index = {"weight_map": {"wte.weight": "../model.safetensors"}}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (drop("h.1.mlp.c_fc.weight"), "missing: h.1.mlp.c_fc.weight"),
        (drop("h.1.mlp.c_fc.bias"), "missing: h.1.mlp.c_fc.bias"),
        (put("wpe.weight", np.ones((16, 32), "f4")), r"wpe.weight is \[16 × 32\].*\[32 × 16\]"),
        (put("wpe.weight", np.ones((32, 16), "i1")), "wpe.weight is stored as I8"),
        (put("lm_head.weight", np.ones((257, 16), "f4")), "differs from the embedding"),
        (lambda it: configure(it, num_hidden_layers=1), "no place for these weights: h.1"),
        (lambda it: configure(it, num_hidden_layers=10**9), "past the limit"),
        (lambda it: configure(it, hidden_size=2**22), "too large for memory"),
        (lambda it: configure(it, model_type="bert"), '"bert" is not implemented'),
        (halve("model.safetensors"), "truncated"),
        (halve("config.json"), "config.json is not valid JSON"),
        (halve("tokenizer.json"), "tokenizer cannot be read"),
        (lambda it: (it / "config.json").unlink(), "no config.json"),
        (lambda it: (it / "tokenizer.json").unlink(), "no tokenizer.json"),
        (lambda it: (it / "model.safetensors").rename(it / "pytorch_model.bin"), "Pickled"),
        (shard_elsewhere, "beside it"),
    ],
)
def test_a_damaged_folder_is_refused_with_the_cause(make_checkpoint, damage, message):
    folder = make_checkpoint()
    damage(folder)
    with pytest.raises(CheckpointError, match=message):
        open_checkpoint(folder)


@pytest.mark.parametrize(
    "options", [{"vocab_size": 200}, {"vocab_size": 5000}, {"vocab_size": 264, "eos_token_id": 0}]
)
def test_another_models_tokenizer_is_refused(make_checkpoint, options):
    with pytest.raises(CheckpointError, match="tokenizer does not match"):
        open_checkpoint(make_checkpoint(**options))


def test_padding_past_the_tokenizer_decodes_to_nothing(make_checkpoint):
    tokenizer = open_checkpoint(make_checkpoint(vocab_size=264)).tokenizer
    assert (tokenizer.decode([260]), tokenizer.token_bytes(260)) == ("", b"")


def test_vocab_and_merges_files_stand_in_for_tokenizer_json(make_checkpoint):
    folder = make_checkpoint(vocab_size=4, bos_token_id=3, eos_token_id=3)
    (folder / "tokenizer.json").unlink()
    (folder / "vocab.json").write_text('{"a": 0, "b": 1, "ab": 2, "<|endoftext|>": 3}', "utf-8-sig")
    (folder / "merges.txt").write_bytes(b"#version: 0.2\r\na b\r\n")
    tokenizer = open_checkpoint(folder).tokenizer
    assert (tokenizer.encode("bab"), tokenizer.added) == ([1, 2], {3})


def test_model_names_win_over_files_in_the_working_folder(make_checkpoint, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(make_checkpoint(), "gpt2")
    (tmp_path / "shakespeare").touch()
    assert image_file("shakespeare") == paths.BUNDLED
    assert image_file("./shakespeare").samefile("shakespeare")
    assert open_checkpoint("./gpt2").config["width"] == 16
    with pytest.raises(CheckpointError, match="Check the name and the network"):
        open_checkpoint("gpt2")


@pytest.mark.parametrize(
    "name", ["", "./nowhere", "mine.image", "two words", "a/b/c", "~nobody-/x", "a\0"]
)
def test_an_unknown_name_lists_what_a_model_can_be(name):
    assert image_file(name) is None
    with pytest.raises(CheckpointError, match=r"no such model.*gpt2"):
        open_checkpoint(name)


@pytest.mark.hub
@pytest.mark.parametrize(
    ("name", "weights"),
    [
        ("gpt2", 124_439_808),
        ("distilgpt2", 81_912_576),
        ("HuggingFaceTB/SmolLM2-135M", 134_515_008),
        ("EleutherAI/pythia-70m", 70_426_624),
    ],
)
def test_hub_models_have_their_published_number_of_weights(name, weights):
    assert open_checkpoint(name).weights.size == weights


@pytest.mark.hub
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_loading_gpt2_never_holds_a_second_copy_of_the_weights():
    script = """from lispllm.checkpoints import open_checkpoint
size = open_checkpoint("gpt2").weights.nbytes
print(1024 * int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) / size)"""
    open_checkpoint("gpt2")
    assert 1 < float(subprocess.check_output([sys.executable, "-c", script])) < 1.25
