"""Saving an image, and opening one. No stored code runs while it opens.

The contents of a file, which every later release must go on reading:

    "model"     {"checkpoint": see checkpoints/description.py,
                 "changed": {weight: tensor}, "edited": whether those count as edits}
    "page"      {"sources": [[file, text] ...], "names": [name ...],
                 "shipped": how many of the sources came with lispllm, "stock": [name they define],
                 "unedited": [name whose value in "values" is also its unedited one]}
    "values"    the globals (see scheme/freezing.py and saved_values.py); an edited one's
                unedited value is there too, as "unedited NAME"
    "left-out"  {name: why it could not be saved}

The journal writes the same, with "model", its "checkpoint" and "page" only if they have changed.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lispllm import paths
from lispllm.checkpoints import Checkpoint, CheckpointError, read_image, write_image
from lispllm.checkpoints.description import describe, from_description
from lispllm.scheme import NIL, Binding, LispError, Snapshot, builtin, freeze, printable, thaw
from lispllm.tensor import Array, Tensor, TensorError

from .checks import check_ablated
from .model import MODEL, Model
from .model_builtins import install
from .page import PAGE
from .saved_values import Fetch, Store, from_data, to_data

if TYPE_CHECKING:
    from .image import Image

Contents = dict[str, Any]

UNEDITED = "unedited "


class Storage:
    def __init__(self, image: Image) -> None:
        self.image = image

    @builtin(privileged=True)
    def save_image(self, path: str) -> None:
        """Save the weights, tokenizer, definitions and your values in one file."""
        image = self.image
        check_ablated(image.lisp, image.model)
        kept: dict[int, tuple[str, Tensor | Array]] = {}
        contents = pack(
            image,
            own_names(image),
            lambda numbers: kept.setdefault(id(numbers), (f"t{len(kept)}", numbers))[0],
        )
        write_image(path, contents, {key: computed(image, it) for key, it in kept.values()})
        image.journal.saved()
        probes = [watcher.intervention for watcher in image.watch.watchers if watcher.intervention]
        _report(image, contents["left-out"] | dict.fromkeys(probes, "it is an intervention"))


def open_image(path: Path, *, plain: bool = False, trust: bool = False) -> Image:
    from .image import Image

    contents, tensors = read_image(path)
    with refusing_damage(str(path)):
        model = contents["model"]
        checkpoint = from_description(model.pop("checkpoint"), tensors.__getitem__)
        _check_names(checkpoint.layout)
        image = Image(checkpoint, plain=plain)
        bundled = path == paths.BUNDLED
        unpack(image, contents, tensors.__getitem__, trust, checkpoint, newest_page=bundled)
    image.journal.model = "shakespeare" if bundled else str(path.resolve())
    return image


@contextmanager
def refusing_damage(what: str) -> Iterator[None]:
    try:
        yield
    except (CheckpointError, TensorError, LispError) as error:
        raise LispError(f"cannot open {what}: {getattr(error, 'message', error)}") from None
    except (LookupError, TypeError, ValueError, AttributeError, EOFError) as error:
        raise LispError(f"cannot open {what}: it is damaged ({repr(error)[:100]})") from None


def own_names(image: Image) -> list[str]:
    """The globals that a bare image would not have as they are."""
    return [name for name in image.lisp.changes(image.beneath) if name in image.lisp]


def computed(image: Image, numbers: Tensor | Array) -> Array:
    return image.numbers(numbers) if isinstance(numbers, Tensor) else numbers


def pack(
    image: Image, names: Collection[str], store: Store, known: Checkpoint | None = None
) -> Contents:
    """These globals as JSON. The `known` checkpoint is one that the reader will have."""
    lisp, model = image.lisp, image.model
    contents: Contents = {}
    bindings = {name: lisp.bindings[name] for name in names if name not in (MODEL, PAGE)}
    if MODEL in names:
        unedited = image.page.unedited[MODEL].value
        contents["model"] = {
            "changed": {name: store(array) for name, array in model.changed.items()},
            "edited": unedited.checkpoint is model.checkpoint and not unedited.changed,
        }
        if model.checkpoint is not known:
            contents["model"]["checkpoint"] = describe(model.checkpoint, store)
    if PAGE in names:
        contents["page"] = _pack_page(image, bindings)
    # One freeze for all of them keeps what they share, shared.
    frozen = copy.copy(lisp)
    frozen.bindings = lisp.bindings | bindings
    values, left_out = freeze(frozen, bindings, lambda value: to_data(value, model, store))
    return contents | {"values": values, "left-out": left_out}


def _pack_page(image: Image, bindings: Snapshot) -> Contents:
    """Also adds to `bindings` the unedited value of each name that has been edited."""
    from .image import page_for

    page = image.page
    shipped = page_for(image.model.checkpoint.architecture)
    while tuple(shipped) != page.sources[: len(shipped)]:
        shipped.pop()
    weights = page.unedited[MODEL].value.variables
    unedited, stock = [], []
    for name in image.lisp.changes(image.beneath, page.unedited):
        binding = page.unedited.get(name)
        if not binding or name == MODEL or (name in weights and binding.value is weights[name]):
            continue
        if binding is bindings.get(name):
            unedited.append(name)
        else:
            bindings[UNEDITED + name] = binding
        form = binding.unit.form if binding.unit and not binding.assigned else None
        if form and (form.filename, form.span.source.text) in shipped:
            stock.append(name)
    described = {"sources": page.sources, "names": page.names, "shipped": len(shipped)}
    return described | {"stock": stock, "unedited": unedited}


def unpack(
    image: Image,
    contents: Contents,
    fetch: Fetch,
    trusted: bool | None,
    known: Checkpoint,
    newest_page: bool = False,
) -> None:
    """Applies what `pack` gave. With `newest_page`, the shipped page replaces the stored one."""
    lisp, model, page = image.lisp, image.model, contents.get("page")
    if saved := contents.get("model"):
        if "checkpoint" in saved:
            known = from_description(saved["checkpoint"], fetch)
        model = Model(known, {name: fetch(key) for name, key in saved["changed"].items()})
        _check_names(model.shapes)

    def thawed(skipping: Collection[str] = ()) -> Snapshot:
        rows = [row for row in contents["values"]["bindings"] if row[0] not in skipping]
        values = contents["values"] | {"bindings": rows}
        found = thaw(lisp, values, trusted=trusted, foreign=lambda it: from_data(it, model, fetch))
        if found.keys() & {MODEL, PAGE, UNEDITED + MODEL, UNEDITED + PAGE}:
            raise ValueError("a value takes the place of the model")
        if trusted is False:
            _check_private(image, [name.removeprefix(UNEDITED) for name in found])
        return found

    if page:
        install(lisp, Model(known) if saved and saved["edited"] and model.changed else model)
        bindings = _unpack_page(image, page, thawed, newest_page)
    else:
        bindings = thawed()
    if model is not image.model:
        install(lisp, model)
    for name, binding in bindings.items():
        lisp.bind(name, binding)
    check_ablated(lisp, model)
    _report(image, contents["left-out"])


def _unpack_page(
    image: Image, page: Contents, thawed: Callable[[Collection[str]], Snapshot], newest: bool
) -> dict[str, Binding]:
    """Installs the unedited page, and gives the live bindings that go over it."""
    from .image import page_for

    sources = [(str(file), str(text)) for file, text in page["sources"]]
    shipped = page_for(image.model.checkpoint.architecture)[: page["shipped"]]
    # Our own page is loaded from our own file, so that it is not a stranger's code.
    ours = newest or shipped == sources[: page["shipped"]]
    image.load_page(shipped if ours else [])
    for name in () if newest else set(image.page.names) - set(page["names"]):
        image.lisp.bind(name, image.beneath.get(name))  # a recipe has let go of it
    stock, unedited = set(page["stock"] if ours else ()), set(page["unedited"])
    bindings = thawed(stock & unedited | {UNEDITED + name for name in stock})
    for name in list(bindings):
        if name in unedited or name.startswith(UNEDITED):
            image.lisp.bind(name.removeprefix(UNEDITED), bindings.pop(name))
    if ours:
        sources[: page["shipped"]] = shipped
    names = dict.fromkeys([*image.page.names, *page["names"]])
    image.accept(tuple(sources), tuple(name for name in names if name in image.lisp))
    return bindings


def _check_private(image: Image, names: list[str]) -> None:
    """The library's %names choose the files that it opens, so a stranger may not replace them.

    Those that start as #f or '() are where the library keeps its state, which images do carry.
    """
    for name in names:
        original = image.beneath.get(name) if name.startswith("%") else None
        if original and original.value is not False and original.value is not NIL:
            raise LispError(
                f"it redefines {name}, a private part of the library; that needs --trust"
            )


def _check_names(weights: Collection[str]) -> None:
    """Weights become globals, so none may pose as one of the image's own."""
    if any(not name or name in (MODEL, PAGE) for name in weights):
        raise ValueError("a weight has a name that none may have")


def _report(image: Image, left_out: dict[str, str]) -> None:
    for name, why in left_out.items():
        image.lisp.error(printable(f"; {name} was not saved: {why}") + "\n")
