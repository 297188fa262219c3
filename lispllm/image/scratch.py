"""Loads the teaching files of lib/scratch/, wherever the package is installed."""

from __future__ import annotations

from typing import TYPE_CHECKING

from lispllm import paths
from lispllm.scheme import ArgumentError, Symbol, builtin, read, read_source

if TYPE_CHECKING:
    from .image import Image


class Scratch:
    def __init__(self, image: Image) -> None:
        self.lisp = image.lisp

    @builtin()
    def load_scratch(self, name: Symbol | str) -> None:
        """Load 'autograd, gradients of single numbers, or 'primitives, the model's over lists."""
        files = {path.stem: path for path in sorted((paths.LIB / "scratch").glob("*.lisp"))}
        if str(name) not in files:
            raise ArgumentError(f"expected {' or '.join(files)}, got", name)
        for form in read(read_source(files[str(name)]), f"lib/scratch/{name}.lisp"):
            self.lisp.eval_form(form)
