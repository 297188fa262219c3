"""A model's numbers: one flat buffer of weights, where each one lies in it, and a tokenizer."""

from __future__ import annotations

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from lispllm.checkpoints.tokenizer import Tokenizer

Shape = tuple[int, ...]
Layout = dict[str, tuple[int, Shape]]  # name -> (offset in floats, shape)
Config = dict[str, Any]  # "layers", "heads", "width"...: numbers and booleans


class CheckpointError(Exception):
    """A model, image file or corpus cannot be used. The message is written for the user."""


@dataclass(frozen=True, eq=False)
class Checkpoint:
    name: str
    architecture: str
    config: Config
    weights: NDArray[np.float32] = field(repr=False)
    layout: Layout = field(repr=False)
    tokenizer: Tokenizer
    origin: dict[str, str] = field(default_factory=dict)  # hub and revision, or folder

    def __getitem__(self, name: str) -> NDArray[np.float32]:
        """The named weight, as a view of the buffer."""
        offset, shape = self.layout[name]
        return self.weights[offset : offset + math.prod(shape)].reshape(shape)


def lay_out(shapes: Mapping[str, Shape]) -> tuple[Layout, int]:
    """Places weights end to end, and gives the number of floats that they take."""
    layout, size = {}, 0
    for name, shape in shapes.items():
        layout[name] = (size, tuple(shape))
        size += math.prod(shape)
    return layout, size


def check_memory(name: str, size: int) -> None:
    """Refuses a model of `size` bytes that cannot fit, before the system would kill us for it."""
    if size < 2**30:  # not worth psutil's import time; allocation still fails cleanly
        return
    import psutil

    free = psutil.virtual_memory().available
    with suppress(OSError, ValueError):  # psutil does not see a container's limit
        free = min(free, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    if size > free:
        raise CheckpointError(
            f"{name} is too large for memory: its weights need {size / 1e9:,.1f} GB as float32, "
            f"and {free / 1e9:,.1f} GB is free"
        )
