"""The image file: float32 tensors in safetensors, and JSON contents in its metadata."""

import glob
import json
import os
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lispllm.checkpoints.checkpoint import CheckpointError, check_memory
from lispllm.checkpoints.stored import MAX_HEADER, read_header, stored_tensors

FORMAT = "lispllm-image"
VERSION = 1

Tensors = Mapping[str, NDArray[np.float32]]


def read_image(path: str | Path) -> tuple[dict[str, Any], dict[str, NDArray[np.float32]]]:
    """The contents and the tensors that `write_image` was given."""
    path = Path(os.path.expanduser(path))
    try:
        contents = _contents(path)
        stored = stored_tensors(path)
        check_memory(str(path), path.stat().st_size)
        tensors = {}
        for name, tensor in stored.items():
            if tensor.dtype != "F32":
                raise ValueError(f"{name} is not float32")
            tensors[name] = np.empty(tensor.shape, np.float32)
            tensor.read_into(tensors[name].reshape(-1))
    except OSError as error:
        raise CheckpointError(f"cannot open {path}: {error.strerror or error}") from None
    except MemoryError:
        raise CheckpointError(f"{path} is too large for memory") from None
    except (ValueError, RecursionError) as error:
        raise CheckpointError(f"{path} is damaged ({error})") from None
    return contents, tensors


def _contents(path: Path) -> dict[str, Any]:
    metadata = _metadata(path)
    if metadata is None:
        raise CheckpointError(
            f"{path} is not a lispllm image, or is truncated. "
            "To open a Hugging Face checkpoint, name its folder"
        )
    version = int(str(metadata.get("version")))
    if not 1 <= version <= VERSION:
        raise CheckpointError(
            f"{path} is an image of format version {version}, and this lispllm reads up to "
            f"version {VERSION}. Upgrade lispllm to open it"
        )
    contents = json.loads(str(metadata.get("contents")))
    if not isinstance(contents, dict):
        raise ValueError("its contents are not a JSON object")
    return contents


def _metadata(path: Path) -> dict[str, Any] | None:
    metadata = read_header(path)[0].get("__metadata__")
    return metadata if isinstance(metadata, dict) and metadata.get("format") == FORMAT else None


def check_destination(path: str | Path) -> None:
    """Refuses a place where an image cannot go. Call it before work that ends in a save."""
    path = Path(os.path.expanduser(path))
    try:
        if path.exists() and not (path.is_file() and (not path.stat().st_size or _metadata(path))):
            problem = "it exists and is not a lispllm image, so it is left alone"
        elif not path.parent.is_dir():
            problem = f"there is no folder {path.parent}"
        elif not all(os.access(it, os.W_OK) for it in (path, path.parent) if it.exists()):
            problem = "it is read-only"
        else:
            return
    except OSError as error:
        problem = str(error.strerror)
    raise CheckpointError(f"cannot save to {path}: {problem}")


def write_image(path: str | Path, contents: Mapping[str, Any], tensors: Tensors) -> None:
    """Replaces the file in one step: whatever happens, it is the old image or the new one."""
    check_destination(path)
    arrays = {name: np.asarray(tensor, "<f4", order="C") for name, tensor in tensors.items()}
    metadata = {"format": FORMAT, "version": str(VERSION), "contents": json.dumps(contents)}
    table: dict[str, Any] = {"__metadata__": metadata}
    start = 0
    for name, array in arrays.items():
        span = [start, start := start + array.nbytes]
        table[name] = {"dtype": "F32", "shape": array.shape, "data_offsets": span}
    header = json.dumps(table).encode()
    header += b" " * (-len(header) % 8)  # aligns the data
    try:
        if len(header) > MAX_HEADER:
            raise OSError(0, f"definitions and values take over {MAX_HEADER // 10**6} MB")
        header = len(header).to_bytes(8, "little") + header
        _replace(
            Path(os.path.expanduser(path)).resolve(), [header, *(it.data for it in arrays.values())]
        )
    except OSError as error:
        raise CheckpointError(f"cannot save to {path}: {error.strerror}") from None


def _replace(path: Path, parts: Iterable[bytes | memoryview]) -> None:
    import psutil

    for left in path.parent.glob(f".{glob.escape(path.name)}.*.partial"):  # by a killed process
        writer = left.suffixes[-2][1:]
        if writer.isdecimal() and not psutil.pid_exists(int(writer)):
            with suppress(OSError):
                left.unlink()
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            if path.exists():
                shutil.copymode(path, partial)
            file.writelines(parts)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
