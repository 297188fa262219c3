"""transformers, TransformerLens, llama.cpp and Calysto Scheme, each giving seconds for a job."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from inputs import ABLATED, GPT2, SCHEME, best, cases, per_token, timed, tokens

FIRST_TOKEN = f"""
import torch, transformers as t
ids = t.AutoTokenizer.from_pretrained("{GPT2}")("The lighthouse keeper", return_tensors="pt")
model = t.AutoModelForCausalLM.from_pretrained("{GPT2}")
with torch.inference_mode():
    print(model(**ids, logits_to_keep=1).logits.argmax())
"""


def load(name: str, **options: Any) -> tuple[Any, Any]:
    import torch
    from transformers import AutoModelForCausalLM

    torch.set_grad_enabled(False)
    return torch, AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32, **options).eval()


def load_lens() -> tuple[Any, Any]:
    import torch
    from transformer_lens.model_bridge import TransformerBridge

    torch.set_grad_enabled(False)
    return torch, TransformerBridge.boot_transformers(GPT2, device="cpu")


def zero_head(model: Any, layer: int, head: int) -> Any:
    def hook(module: Any, args: Any) -> None:
        args[0][..., 64 * head : 64 * (head + 1)] = 0

    return model.transformer.h[layer].attn.c_proj.register_forward_pre_hook(hook)


def transformers_generation(name: str, context: int, edit: str = "") -> float:
    _, model = load(name, **({"activation_function": "relu"} if edit == "rewritten" else {}))
    for head in ABLATED if edit == "ablated" else ():
        zero_head(model, *head)
    return generation(model, context)


def transformers_bundled() -> float:
    """GPT-2's class at the bundled model's shape."""
    from torch_peers import on_best_threads
    from transformers import GPT2Config, GPT2LMHeadModel

    shape = {"n_layer": 4, "n_head": 4, "n_embd": 128, "n_positions": 128, "vocab_size": 96}
    model = GPT2LMHeadModel(GPT2Config(**shape, bos_token_id=0, eos_token_id=0)).eval()
    return on_best_threads(lambda: generation(model, 8))


def generation(model: Any, context: int) -> float:
    import torch

    def generate(tick: Any) -> None:
        with torch.inference_mode():
            model.generate(
                torch.tensor([tokens(context, min(20000, model.config.vocab_size))]),
                max_new_tokens=64,
                min_new_tokens=64,
                do_sample=True,
                temperature=0.8,
                top_k=0,
                pad_token_id=0,
                stopping_criteria=[lambda *_: bool(tick())],
            )

    return per_token(generate)


def transformers_next_token(context: int) -> float:
    torch, model = load(GPT2)
    with torch.inference_mode():
        return best(
            lambda: model(torch.tensor([tokens(context)]), logits_to_keep=1, use_cache=False)
        )


def first_token() -> float:
    """Offline, so that it is not charged for asking the hub about its files."""
    command, offline = [sys.executable, "-c", FIRST_TOKEN], os.environ | {"HF_HUB_OFFLINE": "1"}
    return best(partial(subprocess.run, command, check=True, capture_output=True, env=offline), 3)


def encoded(torch: Any, examples: list[list[str]]) -> tuple[Any, Any]:
    """The prompts as one batch, and the mean logit difference as a function of last logits."""
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(GPT2)
    prompts, right, wrong = (
        torch.tensor(tokenizer(list(c)).input_ids) for c in zip(*examples, strict=True)
    )
    return prompts, lambda logits: (logits.gather(1, right) - logits.gather(1, wrong)).mean()


def transformers_sweep() -> float:
    torch, model = load(GPT2)
    prompts, metric = encoded(torch, cases())

    def sweep() -> None:
        for layer in range(12):
            for head in range(12):
                with zero_head(model, layer, head):
                    metric(model(prompts, logits_to_keep=1, use_cache=False).logits[:, -1])

    with torch.inference_mode():
        model(prompts)
        return timed(sweep)


def lens_each_head(patched: bool) -> float:
    """Zero each head in turn, or give it the value that it has on the clean prompts."""
    torch, model = load_lens()
    prompts, metric = encoded(torch, cases())
    _, clean = model.run_with_cache(prompts, names_filter=lambda name: name.endswith("hook_z"))
    prompts = encoded(torch, cases(swapped=patched))[0]

    def replace(z: Any, hook: Any, layer: int, head: int) -> Any:
        z[:, :, head] = clean[f"blocks.{layer}.attn.hook_z"][:, :, head] if patched else 0
        return z

    def sweep() -> None:
        for layer in range(12):
            for head in range(12):
                hooks = [(f"blocks.{layer}.attn.hook_z", partial(replace, layer=layer, head=head))]
                metric(model.run_with_hooks(prompts, fwd_hooks=hooks, logits_to_keep=1)[:, -1])

    return timed(sweep)


def lens_patterns(context: int) -> float:
    torch, model = load_lens()

    def capture() -> None:
        model.run_with_cache(
            torch.tensor([tokens(context)]),
            names_filter=lambda name: name.endswith("hook_pattern"),
            logits_to_keep=1,
        )

    return best(capture)


def lens_logit_lens(context: int) -> float:
    torch, model = load_lens()
    names = ["blocks.0.hook_in", *(f"blocks.{layer}.hook_out" for layer in range(12))]

    def lens() -> None:
        prompt = torch.tensor([tokens(context)])
        _, cache = model.run_with_cache(prompt, names_filter=names, logits_to_keep=1)
        model.unembed(model.ln_final(torch.stack([cache[name][0, -1] for name in names])[None]))

    return best(lens)


def llama_cpp_generation(context: int) -> float:
    """llama-bench on GPT-2's float32 weights. It does not sample, which is in its favour."""
    import gguf
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    if not (program := shutil.which("llama-bench")):
        raise SystemExit("llama-bench is not on the PATH")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "gpt2.gguf"
        writer, names = gguf.GGUFWriter(path, "gpt2"), gguf.TensorNameMap(gguf.MODEL_ARCH.GPT2, 12)
        sizes = {"block_count": 12, "context_length": 1024, "embedding_length": 768}
        sizes |= {"feed_forward_length": 3072, "head_count": 12, "vocab_size": 50257}
        for key, value in (sizes | {"layer_norm_eps": 1e-5, "tokenizer_model": "none"}).items():
            getattr(writer, f"add_{key}")(value)
        for name, weight in load_file(hf_hub_download(GPT2, "model.safetensors")).items():
            if not name.endswith((".attn.bias", ".attn.masked_bias")):
                known = names.get_name(f"transformer.{name}", try_suffixes=(".weight", ".bias"))
                writer.add_tensor(known, weight.T.copy() if name.startswith("h.") else weight)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        command = [program, "-m", str(path), "-p", "0", "-n", "64", "-d", str(context), "-r", "3"]
        report = subprocess.run([*command, "-o", "json"], capture_output=True, check=True)
    return 1 / float(max(json.loads(report.stdout)[0]["samples_ts"]))


def calysto_scheme() -> float:
    from calysto_scheme import scheme

    times = []
    for definitions, call, expected in SCHEME.values():
        scheme.execute_string_rm(definitions)
        assert scheme.execute_string_rm(call) == expected
        times.append(best(partial(scheme.execute_string_rm, call), 3))
    return statistics.geometric_mean(times)
