"""A checkpoint as an image stores it: a reference to the hub, or JSON beside the flat weights."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lispllm.checkpoints.architectures import MAX_LAYERS
from lispllm.checkpoints.checkpoint import Checkpoint, CheckpointError, Config
from lispllm.checkpoints.loading import open_revision
from lispllm.checkpoints.tokenizer import Tokenizer

Weights = NDArray[np.float32]

_SIZES = {  # what every config gives, and the most that each may be
    "layers": MAX_LAYERS,
    "heads": 1_024,
    "kv-heads": 1_024,
    "width": 10**6,
    "head-width": 10**6,
    "vocab": 10**7,
    "context": 10**8,
}


def describe(checkpoint: Checkpoint, store: Callable[[Weights], str]) -> dict[str, Any]:
    """`store` keeps an array, and gives the name that it is kept under."""
    if "hub" in checkpoint.origin:
        return {"name": checkpoint.name, **checkpoint.origin}
    _check_config(checkpoint.config)  # never write what cannot be read
    return {
        "name": checkpoint.name,
        "architecture": checkpoint.architecture,
        "config": checkpoint.config,
        "tokenizer": checkpoint.tokenizer.to_json(),
        "layout": [[name, offset, shape] for name, (offset, shape) in checkpoint.layout.items()],
        "weights": store(checkpoint.weights),
    }


def from_description(description: Any, fetch: Callable[[str], Weights]) -> Checkpoint:
    match description:
        case {"name": str(name), "hub": str(repository), "revision": str(revision)} if revision:
            return open_revision(name, repository, revision)
        case {
            "name": str(name),
            "architecture": str(architecture),
            "config": dict(config),
            "tokenizer": dict(tokenizer),
            "layout": list(rows),
            "weights": str(key),
        }:
            _check_config(config)
            weights = fetch(key)
            layout = dict(_place(row, weights) for row in rows)
            tokens = Tokenizer.from_json(tokenizer)
            if tokens.size > config["vocab"]:
                raise CheckpointError("the tokenizer does not match the weights")
            return Checkpoint(name, architecture, config, weights, layout, tokens)
    raise CheckpointError("the model is not described")


def _place(row: Any, weights: Weights) -> tuple[str, tuple[int, tuple[int, ...]]]:
    match row:
        case [str(name), int(offset), [*shape]] if (
            weights.ndim == 1
            and len(shape) <= 8
            and all(type(n) is int and 0 <= n <= weights.size for n in (offset, *shape))
            and offset + math.prod(shape) <= weights.size
        ):
            return name, (offset, tuple(shape))
    raise CheckpointError(f"a weight is missing or misshapen: {str(row)[:80]}")


def _check_config(config: Config) -> None:
    for key, most in _SIZES.items():
        least = 0 if key == "layers" else 1
        if type(config.get(key)) is not int or not least <= config[key] <= most:
            raise CheckpointError(f"the model's {key} must be a number from {least} to {most:,}")
    if type(config.get("norm-epsilon")) not in (int, float) or not all(
        isinstance(value, (int, float, str)) for value in config.values()
    ):
        raise CheckpointError("the model's config must give norm-epsilon, and only plain values")
