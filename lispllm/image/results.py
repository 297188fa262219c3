"""Results as pictures: tensors that print with labels, their conditions, and exporting them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from lispllm.scheme import (
    NIL,
    PASS,
    ArgumentError,
    LispError,
    Pair,
    Procedure,
    Site,
    builtin,
    from_lisp_list,
)
from lispllm.tensor import Array, Tensor
from lispllm.tensor.leaves import constant
from lispllm.views import (
    Bars,
    Group,
    HeatMap,
    Label,
    Picture,
    Table,
    TensorSummary,
    TokenStrip,
    show_token,
)

from .batches import BatchedToken
from .checks import check_ids
from .display import Labelled
from .points import properties
from .probes import announced
from .watch import Watcher

if TYPE_CHECKING:
    from .image import Image


class _Openings(Watcher):
    """Notes the first token of everything that `gpt` is given."""

    procedures = frozenset({"gpt"})

    def __init__(self) -> None:
        self.tokens: set[int] = set()

    def call(self, site: Site, args: tuple[Any, ...], proceed: Callable[[], Any]) -> Any:
        first = args[0].car if args and type(args[0]) is Pair else None
        if isinstance(first, BatchedToken):
            self.tokens.update(first.numbers.tolist())
        elif type(first) is int:
            self.tokens.add(first)
        return PASS


class Results:
    def __init__(self, image: Image) -> None:
        self.image, self.lisp = image, image.lisp

    def label(self, label: Any) -> Label:
        """A whole number is a token, and anything else is displayed."""
        if type(label) is not int:
            return self.lisp.display(label, limit=200)
        check_ids([label], self.image.model.config["vocab"])
        return self.image.model.tokenizer.token_bytes(label)

    def options(self, given: tuple[Any, ...], builtin: str, *known: str) -> dict[str, Any]:
        """A builtin's options, as the fields of its picture."""
        fields: dict[str, Any] = {}
        for name, value in properties(list(given), ("title", *known), f"{builtin}: it").items():
            if name in ("rows", "columns"):
                value = [self.label(label) for label in from_lisp_list(value)]
            elif name == "marked":
                pairs = from_lisp_list(value)
                if not all(type(p) is Pair and type(p.car) is type(p.cdr) is int for p in pairs):
                    raise ArgumentError("marked must be (row . column) pairs, got", value)
                value = [(pair.car, pair.cdr) for pair in pairs]
            elif name == "ranked":
                if type(value) is not int or value < 0:
                    raise ArgumentError("ranked must be a whole number, got", value)
            elif name in ("percent", "diverging"):
                value = value is not False
            else:
                value = self.lisp.display(value, limit=400)
            fields[name.replace("-", "_")] = value
        return fields

    def numbers(self, t: Tensor, rank: int) -> Array:
        if t.rank != rank:
            raise ArgumentError(f"expected a {'vector' if rank == 1 else 'matrix'}, got", t)
        return self.image.tensors.numbers(t)

    def drawn(self, kind: type[Picture], *parts: Any, **fields: Any) -> Picture:
        try:
            return kind(*parts, **fields)
        except ValueError as error:
            raise ArgumentError(str(error)) from None

    def picture_of(self, result: Any) -> Picture:
        if picture := self.image.display.picture(result):
            return picture
        raise ArgumentError("expected a tensor or a picture, got", result)

    @builtin()
    def heat_map(self, matrix: Tensor, *options: Any) -> Tensor:
        """The matrix, printing as a labelled map: (heat-map m 'title "..." 'rows '("a" "b")).

        Options: title, rows, columns, row-axis, column-axis, diverging, ranked (how many cells to
        list) and marked ((row . column) pairs). A label that is a whole number is a token.
        """
        known = "rows", "columns", "row-axis", "column-axis", "diverging", "ranked", "marked"
        fields = self.options(options, "heat-map", *known)
        return self.pictured(matrix, self.drawn(HeatMap, self.numbers(matrix, 2), **fields))

    @builtin()
    def bar_chart(self, values: Tensor, labels: list[Any], *options: Any) -> Tensor:
        """The vector, printing as a bar for each label. Options: title, measure, percent."""
        fields = self.options(options, "bar-chart", "measure", "percent")
        named = [self.label(label) for label in labels]
        return self.pictured(values, self.drawn(Bars, named, self.numbers(values, 1), **fields))

    @builtin()
    def token_strip(self, tokens: list[int], values: Tensor | bool = False, *options: Any) -> Any:
        """The tokens in a row, or a vector that prints as those tokens, each tinted by its entry.

        With fewer entries than tokens, the first tokens have none. Options: title, measure.
        """
        fields = self.options(options, "token-strip", "measure")
        named = [self.label(token) for token in tokens]
        if not isinstance(values, Tensor):
            return self.drawn(TokenStrip, named, **fields)
        numbers = self.numbers(values, 1)
        padded = np.concatenate([np.full(max(0, len(named) - len(numbers)), np.nan), numbers])
        return self.pictured(values, self.drawn(TokenStrip, named, padded, **fields))

    @builtin()
    def text_table(self, header: list[str], rows: list[list[Any]], *options: Any) -> Picture:
        """A picture of rows of text and numbers, under a header. Option: title."""
        cells = [[c if type(c) in (int, float) else self.label(c) for c in row] for row in rows]
        if not header:
            raise ArgumentError("needs at least one column, got", NIL)
        return self.drawn(Table, header, cells, **self.options(options, "text-table"))

    @builtin()
    def picture_group(self, title: str, *results: Any) -> Picture:
        """The pictures of several results, one under another."""
        return Group([self.picture_of(result) for result in results], title=title)

    @builtin()
    def pictured(self, t: Tensor, result: Any) -> Tensor:
        """The tensor, printing as the picture of another result."""
        return Labelled(constant(self.image.tensors.numbers(t)), self.picture_of(result))

    @builtin()
    def annotated(self, result: Any, *notes: str) -> Any:
        """The result, with these notes under its picture too."""
        picture = self.picture_of(result)
        picture = replace(picture, notes=list(dict.fromkeys([*picture.notes, *notes])))
        return self.pictured(result, picture) if isinstance(result, Tensor) else picture

    @builtin()
    def call_noting_conditions(self, thunk: Procedure) -> Any:
        """The thunk's result, noting what was in force and whether a start token was fed."""
        openings = _Openings()
        with announced(self.image, "gpt"), self.image.watch.attach(openings):
            result = self.lisp.call(thunk)
        notes = self.image.conditions() or ["no ablations or edits"]
        if openings.tokens:
            fed = self.image.model.tokenizer.bos in openings.tokens
            notes.append("start token fed" if fed else "no start token")
        return self.annotated(result, *notes)

    @builtin()
    def token_name(self, token: int) -> str:
        """A token as text, with its spaces, newlines and partial characters made visible."""
        return show_token(self.label(token))

    @builtin(privileged=True)
    def export(self, result: Any, path: str) -> None:
        """Write a result to a file: its numbers to .npy, or its picture to .csv or .png."""
        picture = self.picture_of(result)
        if isinstance(result, Tensor) and Path(path).suffix.lower() == ".npy":
            picture = TensorSummary(self.image.numbers(result))
        try:
            picture.export(path)
        except ValueError as error:
            raise LispError(f"export: {error}") from None
        except OSError as error:
            raise LispError(f"export: cannot write {path}: {error.strerror}") from None
