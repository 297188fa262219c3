"""Tensors in a safetensors file, read straight into the memory where they will live.

The library checks the file. Its own readers would hold a second copy of each tensor, and a memory
map will not do: GPT-2's file is misaligned, which makes a matrix product fifty times slower.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from lispllm.checkpoints.checkpoint import CheckpointError, Shape

MAX_HEADER = 100_000_000  # the format's own limit
DTYPES = {"F32": "<f4", "F16": "<f2", "BF16": "<u2", "F64": "<f8"}
_CHUNK = 2**17  # floats converted at a time: few enough to transpose inside the cache


@dataclass(frozen=True)
class Stored:
    path: Path
    name: str
    dtype: str
    shape: Shape
    start: int

    def read_into(self, target: NDArray[np.float32]) -> None:
        """Fills a view of as many entries, of any strides, in row-major order."""
        if self.dtype not in DTYPES:
            raise CheckpointError(
                f"{self.name} is stored as {self.dtype}, which is not implemented"
            )
        with self.path.open("rb") as file:
            file.seek(self.start)

            def fill(array: NDArray[Any]) -> NDArray[Any]:
                if array.size and file.readinto(array.data) != array.nbytes:
                    raise CheckpointError(f"{self.path} was cut short while it was being read")
                return array

            if target.flags.c_contiguous and target.dtype == DTYPES[self.dtype]:
                fill(target)
                return
            step = max(1, _CHUNK * len(target) // target.size)
            for row in range(0, len(target), step):
                chunk = fill(np.empty(target[row : row + step].shape, DTYPES[self.dtype]))
                if self.dtype == "BF16":  # the upper half of a float32
                    chunk = np.left_shift(chunk, 16, dtype=np.uint32).view(np.float32)
                target[row : row + step] = chunk


def read_header(path: Path) -> tuple[dict[str, Any], int]:
    """The file's table of contents, unchecked, and where its data starts. Empty if it has none."""
    with path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        try:
            header = json.loads(file.read(length)) if length <= MAX_HEADER else None
        except (ValueError, RecursionError):
            header = None
    return (header if isinstance(header, dict) else {}), 8 + length


def stored_tensors(path: Path) -> dict[str, Stored]:
    header, start = read_header(path)
    try:
        with safe_open(path, "np", backend="pread") as checked:
            names = checked.keys()
        return {
            name: Stored(
                path,
                name,
                header[name]["dtype"],
                tuple(header[name]["shape"]),
                start + header[name]["data_offsets"][0],
            )
            for name in names
        }
    except (SafetensorError, KeyError, TypeError) as error:
        raise CheckpointError(f"{path} is truncated or damaged ({error})") from None
