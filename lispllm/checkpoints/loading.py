"""From a model's name to a Checkpoint: check the config, then the tensors, then read them."""

import json
import os
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lispllm import paths
from lispllm.checkpoints.architectures import (
    Architecture,
    Options,
    architecture_of,
    qkv_widths,
    shape_of,
    sources,
)
from lispllm.checkpoints.checkpoint import (
    Checkpoint,
    CheckpointError,
    Config,
    Layout,
    Shape,
    check_memory,
    lay_out,
)
from lispllm.checkpoints.hub import ALIASES, HUB_ID, Folder, Repository, unknown_model
from lispllm.checkpoints.stored import Stored, stored_tensors
from lispllm.checkpoints.tokenizer import SubwordTokenizer, library_errors

_BUFFERS = re.compile(r"\.(attn|attention)\.(masked_)?bias$|\.inv_freq$")  # masks and constants
_PICKLES = ("pytorch_model.bin", "pytorch_model.bin.index.json")
_MAX_PADDING = 1024  # embeddings are padded to a round number of rows, but not by more than this


def image_file(model: str | Path) -> Path | None:
    """The image file that `model` names, or None if it is for `open_checkpoint`."""
    if model == "shakespeare":
        return paths.BUNDLED
    path = Path(os.path.expanduser(model))
    return path if model not in ALIASES and os.path.isfile(path) else None


def open_checkpoint(model: str | Path) -> Checkpoint:
    """Opens an alias, a folder or a hub id. An alias wins over a folder of the same name."""
    return _open(str(model), model, None)


def open_revision(name: str, repository: str, revision: str) -> Checkpoint:
    """Opens exactly this commit of a hub model, and never a folder."""
    return _open(name, repository, revision)


def _open(name: str, model: str | Path, revision: str | None) -> Checkpoint:
    try:
        return _load(name, Repository(str(model), revision) if revision else _locate(model))
    except MemoryError:
        raise CheckpointError(f"cannot open {name}: it is too large for memory") from None
    except (CheckpointError, OSError, UnicodeError) as error:
        raise CheckpointError(f"cannot open {name}: {error}") from None


def _locate(model: str | Path) -> Folder:
    if model in ALIASES:
        return Repository(ALIASES[str(model)])
    if os.path.isdir(path := os.path.expanduser(model)):
        return Folder(Path(path))
    if isinstance(model, str) and HUB_ID.fullmatch(model) and not model.endswith(".image"):
        return Repository(model)
    raise unknown_model()


def _load(name: str, folder: Folder) -> Checkpoint:
    options = Options(_read_json(_need(folder, "config.json")))
    architecture = architecture_of(options)
    config = architecture.config(options)
    wanted = sources(architecture, config)
    check_memory("it", 4 * _lay_out(wanted, config)[1])

    spec = _tokenizer_spec(folder, architecture)
    stored = {name.removeprefix(architecture.prefix): it for name, it in _tensors(folder).items()}
    output = stored.pop(architecture.output, None) if config["tied"] else None
    wanted = _match(wanted, stored, architecture)
    layout, size = _lay_out(wanted, config)
    weights = np.empty(size, np.float32)
    reads = [
        read
        for ours, (offset, shape) in layout.items()
        for read in _reads(
            ours,
            weights[offset : offset + np.prod(shape)].reshape(shape),
            [stored[theirs] for theirs in wanted[ours]],
            architecture,
            config,
        )
    ]
    # Building the tokenizer holds the interpreter's lock, so the longest reads start before it.
    reads.sort(key=lambda read: -read[1].size)
    pool = ThreadPoolExecutor(4)
    try:
        pending = [pool.submit(tensor.read_into, target) for tensor, target in reads]
        tokenizer = _tokenizer(spec, options, config["vocab"])
        for read in pending:
            read.result()
    finally:
        pool.shutdown(cancel_futures=True)

    checkpoint = Checkpoint(
        name, architecture.name, config, weights, layout, tokenizer, folder.origin
    )
    if output:
        _check_tied(output, checkpoint["tok-emb"])
    return checkpoint


def _lay_out(wanted: dict[str, list[str]], config: Config) -> tuple[Layout, int]:
    return lay_out({ours: shape_of(ours, len(theirs), config) for ours, theirs in wanted.items()})


def _need(folder: Folder, *names: str) -> Path:
    if path := folder.find(*names):
        return path
    raise CheckpointError(f"it has no {' or '.join(names)}")


def _read_json(path: Path) -> dict[str, Any]:
    try:
        table = json.loads(path.read_text(encoding="utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise CheckpointError(f"{path.name} is not valid JSON: {error}") from None
    if not isinstance(table, dict):
        raise CheckpointError(f"{path.name} does not hold a JSON object")
    return table


def _tensors(folder: Folder) -> dict[str, Stored]:
    path = folder.find("model.safetensors", "model.safetensors.index.json")
    if path is None:
        pickled = Folder.find(folder, *_PICKLES)  # not worth a download
        raise CheckpointError(
            f"it has no model.safetensors{f', only {pickled.name}' if pickled else ''}. "
            "Pickled weights can run code, so they are never loaded: convert them to safetensors"
        )
    if path.suffix == ".safetensors":
        return stored_tensors(path)
    shards = _read_json(path).get("weight_map")
    if not isinstance(shards, dict) or not all(
        re.fullmatch(r"[\w.-]+\.safetensors", str(shard)) for shard in shards.values()
    ):
        raise CheckpointError(f"{path.name} must map tensors to safetensors files beside it")
    files = [_need(folder, shard) for shard in sorted(set(shards.values()))]
    return {name: tensor for file in files for name, tensor in stored_tensors(file).items()}


def _match(
    wanted: dict[str, list[str]], stored: dict[str, Stored], architecture: Architecture
) -> dict[str, list[str]]:
    """Drops the optional tensors that this checkpoint does without, and refuses other gaps."""
    needed = {name for names in wanted.values() for name in names}
    for pattern in architecture.optional:
        group = {name for name in needed if re.search(pattern, name)}
        if group.isdisjoint(stored):
            needed -= group
    if missing := needed - stored.keys():
        raise CheckpointError(f"weights are missing: {_some(missing)}")
    if unread := {name for name in stored.keys() - needed if not _BUFFERS.search(name)}:
        raise CheckpointError(f"its config has no place for these weights: {_some(unread)}")
    kept = {ours: [name for name in theirs if name in needed] for ours, theirs in wanted.items()}
    return {ours: theirs for ours, theirs in kept.items() if theirs}


def _some(names: set[str]) -> str:
    return ", ".join(sorted(names)[:4]) + (f" and {len(names) - 4} more" if len(names) > 4 else "")


def _reads(
    name: str,
    weight: NDArray[np.float32],
    tensors: list[Stored],
    architecture: Architecture,
    config: Config,
) -> Iterator[tuple[Stored, NDArray[np.float32]]]:
    """Pairs each stored tensor with a view of our weight that is arranged as the file has it."""
    kind = name.rpartition(".")[2]
    if len(tensors) == 1:
        targets = [weight]
    elif kind.endswith("qkv"):
        targets = np.split(weight, np.cumsum(qkv_widths(config))[:2], axis=-1)
    else:
        targets = list(weight)  # a norm's gain and shift
    for tensor, target in zip(tensors, targets, strict=True):
        if kind.startswith("w") and architecture.transposed:
            target = target.T
        _check_shape(tensor, target.shape)
        if kind.endswith("qkv") and architecture.qkv_by_head:
            target = target.reshape(3, config["heads"], -1, *target.shape[1:]).swapaxes(0, 1)
        yield tensor, target


def _check_shape(tensor: Stored, shape: Shape) -> None:
    if tensor.shape != shape:
        found, expected = (" × ".join(map(str, sizes)) for sizes in (tensor.shape, shape))
        raise CheckpointError(f"{tensor.name} is [{found}], but the config implies [{expected}]")


def _check_tied(output: Stored, embedding: NDArray[np.float32]) -> None:
    _check_shape(output, embedding.shape)
    copy = np.empty_like(embedding)
    output.read_into(copy)
    if not np.array_equal(copy, embedding):
        raise CheckpointError(
            f"tie_word_embeddings is true, but {output.name} differs from the embedding"
        )


def _tokenizer_spec(folder: Folder, architecture: Architecture) -> str:
    # vocab.json does not say how text splits into words, so only GPT-2's rule can be assumed.
    older = ["vocab.json"] if architecture.name == "gpt2" else []
    path = _need(folder, "tokenizer.json", *older)
    if path.name == "tokenizer.json":
        return path.read_text(encoding="utf-8-sig")
    from tokenizers import ByteLevelBPETokenizer

    merges = _need(folder, "merges.txt").read_text(encoding="utf-8-sig").split("\n")
    pairs = [tuple(line.split()) for line in merges if line and not line.startswith("#version")]
    vocabulary = _read_json(path)
    with library_errors("vocab.json and merges.txt cannot be read"):
        tokenizer = ByteLevelBPETokenizer(vocabulary, pairs)
        tokenizer.add_special_tokens(list({"<|endoftext|>"} & vocabulary.keys()))
        spec: str = tokenizer.to_str()
    return spec


def _tokenizer(spec: str, options: Options, vocab: int) -> SubwordTokenizer:
    bos, ends = options.get("bos_token_id"), options.get("eos_token_id")
    tokenizer = SubwordTokenizer(spec, bos, ends if isinstance(ends, list) else [ends])
    padding = vocab - tokenizer.size
    # Another model's tokenizer can pass for a padded one, but its end token is then a plain word.
    foreign = padding and tokenizer.added and not tokenizer.added.issuperset(tokenizer.ends)
    if foreign or not 0 <= padding <= min(_MAX_PADDING, tokenizer.size):
        raise CheckpointError(
            f"the tokenizer does not match the weights: it has {tokenizer.size:,} tokens, "
            f"and the embedding has {vocab:,}"
        )
    return tokenizer
