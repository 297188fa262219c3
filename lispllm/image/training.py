"""What lib/training/ cannot do for itself, such as begin a model and load a recipe."""

from __future__ import annotations

import shutil
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from lispllm import paths
from lispllm.checkpoints import (
    CharacterTokenizer,
    Checkpoint,
    CheckpointError,
    check_destination,
    read_image,
)
from lispllm.scheme import LispError, Procedure, Symbol, builtin, from_lisp_list, read, read_source
from lispllm.views import Curve, Picture

from .model import MODEL, Model
from .page import PAGE, reached

if TYPE_CHECKING:
    from .image import Image


def blank(
    name: str, text: str, lines: bool, layers: int, heads: int, width: int, context: int
) -> Checkpoint:
    """A model of the text's characters, with no weights yet."""
    if min(layers, heads, width, context) < 1 or width % heads or max(layers, heads) > 1024:
        raise LispError(
            "layers, heads, width and context must be 1 or more, with at most 1,024 layers or "
            "heads, and the width must be a multiple of the heads"
        )
    tokenizer = CharacterTokenizer.of_text(text + "\n", lines)
    config: dict[str, Any] = {"layers": layers, "heads": heads, "kv-heads": heads, "width": width}
    config |= {"head-width": width // heads, "context": context, "vocab": tokenizer.size}
    config |= {"norm-epsilon": 1e-5}
    return Checkpoint(name, "gpt2", config, np.zeros(0, np.float32), {}, tokenizer)


def holds_stopped_run(path: str) -> bool:
    try:
        contents, _ = read_image(Path(path).expanduser())
        return any(row[0] == "%stopped" for row in contents["values"]["bindings"])
    except (CheckpointError, LookupError, TypeError):
        return False


class Training:
    def __init__(self, image: Image) -> None:
        self.image, self.lisp = image, image.lisp

    @builtin("new-model!")
    def new_model(
        self, name: str, text: str, lines: bool, layers: int, heads: int, width: int, context: int
    ) -> None:
        """Begin a model of the text's characters. set-weight! then gives it its weights."""
        self.image.install(
            Model(blank(Path(name).stem, text, lines, layers, heads, width, context))
        )

    @builtin("%accept-weights!")
    def accept_weights(self) -> None:
        """Take the present weights as the unedited ones. Edited definitions stay edits."""
        lisp, page = self.lisp, self.image.page
        gone = page.unedited[MODEL].value.variables
        following = [MODEL, "layers", "ctx", "bos", *self.image.model.variables]
        unedited = {name: binding for name, binding in page.unedited.items() if name not in gone}
        unedited |= {name: lisp.bindings[name] for name in following}
        lisp[PAGE] = replace(page, unedited=unedited)

    @builtin("%load-recipe", privileged=True)
    def load_recipe(self, recipe: Symbol | str, with_page: bool) -> Any:
        """A recipe file's last form gives its settings. Those before it go over the page."""
        shipped = {path.stem: path for path in sorted((paths.LIB / "recipes").glob("*.lisp"))}
        name = str(recipe)
        if name not in shipped and not Path(name).is_file():
            raise LispError(
                f"there is no recipe {name}; give a file, or one of {', '.join(shipped)}"
            )
        filename = f"lib/recipes/{name}.lisp" if name in shipped else name
        text = read_source(shipped.get(name, name))
        forms = read(text, filename)
        if not forms:
            raise LispError(f"{filename} is empty; a recipe ends with its list of settings")
        if with_page:
            self._layer([(filename, text[: forms[-2].span.end] + "\n")] if forms[1:] else [])
        return self.lisp.eval_form(forms[-1])

    def _layer(self, extras: list[tuple[str, str]]) -> None:
        """Put these over the page's first file, unless they are there: edits then stay."""
        image, sources = self.image, list(self.image.page.sources)
        if sources[1:] != extras:
            image.load_page(sources[:1] + extras)
            if extras:  # what the recipe has made no use of would only mislead a reader
                used = reached(self.lisp, ["generate", "next-token", "gpt"])
                unused = [n for n in image.page.names if n not in used and n not in image.beneath]
                own = {form.defines for form in read(*extras[0][::-1])}
                for name in set(unused) - own:
                    self.lisp.bind(name, None)
                image.accept(
                    image.page.sources, tuple(n for n in image.page.names if n in self.lisp)
                )

    @builtin("%or-nothing")
    def or_nothing(self, thunk: Procedure) -> Any:
        """Call the thunk, and if it fails, leave the image as it was."""
        before = self.lisp.snapshot()
        try:
            return self.lisp.call(thunk)
        except LispError:
            self.lisp.restore(before)
            raise

    @builtin("%check-image-destination", privileged=True)
    def check_destination(self, path: str, resuming: bool) -> None:
        """An error unless a run can be saved there."""
        check_destination(path)
        if not resuming and holds_stopped_run(path):
            raise LispError(f"{path} holds a stopped run: add --resume, or choose another --out")

    @builtin("%keep-previous-image", privileged=True)
    def keep_previous_image(self, path: str) -> None:
        """Copy a finished image aside, before an unfinished run takes its place."""
        file, copy = Path(path).expanduser(), f"{path}.previous"
        if file.exists() and file.stat().st_size and not holds_stopped_run(path):
            check_destination(copy)
            shutil.copyfile(file, Path(copy).expanduser())
            self.lisp.error(f"; what {path} held is now in {copy}\n")

    @builtin()
    def line_chart(self, title: str, *series: list[Any]) -> Picture:
        """A picture of curves, each a list of a name, its xs and its ys."""
        try:
            curves = {
                str(name): (
                    np.array(from_lisp_list(xs), float),
                    np.array(from_lisp_list(ys), float),
                )
                for name, xs, ys in series
            }
            return Curve(curves, title=title)
        except (ValueError, TypeError):
            raise LispError(
                "line-chart: each curve is a name, a list of xs and as many ys"
            ) from None
