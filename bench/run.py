"""Times each job beside its peers, and prints a table. Run nothing else meanwhile.

python bench/run.py [WORD ...]      only the jobs whose names hold one of the words
"""

import json
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from inputs import GPT2, PYTHIA, SMOLLM

HF, LENS = "transformers", "TransformerLens"


def generation(model: str, context: int, edit: str = "") -> tuple[str, dict[str, str]]:
    given = f"({model!r}, {context}, {edit!r})"
    return f"ours.generation{given}", {HF: f"hub_peers.transformers_generation{given}"}


def with_llama_cpp(context: int) -> tuple[str, dict[str, str]]:
    ours, peers = generation(GPT2, context)
    return ours, peers | {"llama.cpp": f"hub_peers.llama_cpp_generation({context})"}


def same_name(call: str) -> tuple[str, dict[str, str]]:
    return f"ours.{call}", {"PyTorch": f"torch_peers.{call}"}


# Each job: our call, and each peer's. A call gives seconds, or seconds and a remark.
JOBS = {
    "GPT-2, a token, from 14": with_llama_cpp(14),
    "GPT-2, a token, from 900": with_llama_cpp(900),
    "GPT-2, a token, 4 heads ablated": generation(GPT2, 14, "ablated"),
    "GPT-2, a token, ReLU and a softmax in Lisp": generation(GPT2, 14, "rewritten"),
    "GPT-2, a token, through the CLI": ("ours.command_generation()", generation(GPT2, 14)[1]),
    "SmolLM2, a token": generation(SMOLLM, 14),
    "Pythia, a token": generation(PYTHIA, 14),
    **{
        f"Next token after {n:,}": (
            f"ours.on_new_tokens('(next-token tokens)', {n})",
            {HF: f"hub_peers.transformers_next_token({n})"},
        )
        for n in (128, 1024)
    },
    "Start to first GPT-2 token": ("ours.first_token()", {HF: "hub_peers.first_token()"}),
    "144-head sweep, 8 prompts": (
        "ours.sweep()",
        {HF: "hub_peers.transformers_sweep()", LENS: "hub_peers.lens_each_head(False)"},
    ),
    "144-head sweep, 8 prompts that begin unalike": (
        "ours.sweep(alike=False)",
        {HF: "hub_peers.transformers_sweep()"},
    ),
    "144-head sweep, 80 prompts": ("ours.sweep(10)", {}),
    "Bundled model, a sweep": ("ours.bundled_sweep()", {}),
    "Head patching, 8 prompts": ("ours.head_patching()", {LENS: "hub_peers.lens_each_head(True)"}),
    **{
        f"{name}, {n} tokens": (
            f"ours.on_new_tokens({source!r}, {n})", {LENS: f"hub_peers.{peer}({n})"}
        )
        for name, source, peer in [
            ("All attention patterns", "(capture-all 'weights (gpt tokens))", "lens_patterns"),
            ("Logit lens", "(logit-lens tokens)", "lens_logit_lens"),
        ]
        for n in (14, 256)
    },
    "Bundled model, a token, inside its context": (
        "ours.bundled_generation(8)",
        {
            "PyTorch, as in nanoGPT": "torch_peers.bundled_generation(8, False)",
            "transformers, with its KV cache": "hub_peers.transformers_bundled()",
            "PyTorch, with a KV cache by hand": "torch_peers.bundled_generation(8)",
        },
    ),
    "Bundled model, a token, past its context": same_name("bundled_generation(300)"),
    "A training step at nanoGPT's CPU shape": same_name("training_step()"),
    "Time to loss 1.88": same_name("time_to_loss()"),
    "microGPT, 1,000 steps": same_name("microgpt()"),
    "The compact GPT, 1,000 steps": same_name("microgpt('compact')"),
    "Five Scheme programs": ("ours.scheme()", {"Calysto": "hub_peers.calysto_scheme()"}),
    "Limit: reading GPT-2's weights once": ("limits.read_weights()", {}),
    "Limit: 100 GFLOP of matrix products": ("limits.multiply()", {}),
    "Limit: the products of a bundled token": ("limits.bundled_token()", {}),
    "Limit: the products of a bundled window": ("limits.bundled_window()", {}),
    "Limit: the products of a training step": ("limits.training_step()", {}),
}  # fmt: skip

MEASURE = """
import json, resource, sys, {module}
result = {call}
everyone = resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN
peak = max(resource.getrusage(who).ru_maxrss for who in everyone)
print(json.dumps([*(result if type(result) is tuple else (result, "")), peak]))
"""

MAX_ROUNDS = 8
PATIENCE = 45  # seconds, after which a job starts no more rounds


class Result(NamedTuple):
    seconds: float
    megabytes: float
    remark: str

    def __str__(self) -> str:
        took = f"{self.seconds:.3g} s" if self.seconds >= 1 else f"{self.seconds * 1000:.3g} ms"
        return ", ".join(filter(None, [took, f"{self.megabytes:,.0f} MB", self.remark]))


def measure(call: str) -> Result:
    """Each call has a process of its own, for its peak memory."""
    program = MEASURE.format(module=call.partition(".")[0], call=call)
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=Path(__file__).parent, capture_output=True, text=True
    )
    if done.returncode:
        raise SystemExit(f"{call} failed:\n{done.stderr}")
    seconds, remark, peak = json.loads(done.stdout.splitlines()[-1])
    return Result(seconds, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024), remark)


def in_turns(calls: list[str]) -> list[Result]:
    """Each call's best round. They take turns, since a shared machine's speed drifts."""
    start, rounds = time.monotonic(), []
    while len(rounds) < MAX_ROUNDS and time.monotonic() - start < PATIENCE:
        rounds.append(list(map(measure, calls)))
    return [min(results) for results in zip(*rounds, strict=True)]


def main(words: list[str]) -> None:
    print("| Job | lispllm | Peer | Ratio |\n| --- | --- | --- | --- |")
    for name, (call, peers) in JOBS.items():
        if words and not any(word.lower() in name.lower() for word in words):
            continue
        ours, *others = in_turns([call, *peers.values()])
        start = f"| {name} | {ours} |"
        if not peers:
            print(start, "| |", flush=True)
        for peer, theirs in zip(peers, others, strict=True):
            print(start, f"{peer}: {theirs} | {theirs.seconds / ours.seconds:.1f}× |", flush=True)
            start = "| | |"


if __name__ == "__main__":
    main(sys.argv[1:])
