"""Lisp values on their way to a view."""

from dataclasses import replace

import numpy as np

from lispllm.image import Image
from lispllm.image.recording import Event
from lispllm.scheme import LispError, from_lisp_list, is_list
from lispllm.tensor import Tensor
from lispllm.tui.canvas import Shown
from lispllm.tui.runs import softmax
from lispllm.views import Bars, Group, HeatMap, TensorSummary, TokenStrip, show_shape
from lispllm.views.scale import Array


def numbers_from(image: Image, shape: tuple[int | None, ...], name: str, *args: object) -> Array:
    """Call a procedure that the user may have redefined. None in `shape` stands for any size."""
    procedure = image[name]
    result = procedure(*args) if callable(procedure) else None
    found = result.shape if isinstance(result, np.ndarray) else ()
    if len(found) != len(shape) or any(
        a not in (None, b) for a, b in zip(shape, found, strict=True)
    ):
        wanted = " × ".join(str(size or "n") for size in shape)
        raise LispError(f"this view needs {name} to give a tensor of [{wanted}]")
    return np.asarray(result)


def picture_of(event: Event, tokens: list[int], image: Image) -> Shown:
    """A value, labelled with tokens where its axes are as long as the text or the vocabulary."""
    value, config, spell = event.value, image.model.config, image.model.tokenizer.token_bytes
    title = ", ".join(filter(None, (event.name, event.place)))
    fed = [spell(token) for token in tokens[-config["context"] :]]
    drawn = [value] if event.name == "next-token" else []
    items = from_lisp_list(value) if is_list(value) else drawn
    if items and all(type(item) is int and 0 <= item < config["vocab"] for item in items):
        return TokenStrip([spell(item) for item in items], title=f"{title} (as tokens)")
    if not isinstance(value, Tensor) or not value.rank or value.lead:
        return f"{title}\n{image.lisp.write(value, limit=400)}"
    numbers = image.numbers(value)
    summary = TensorSummary(numbers, title=title)
    if numbers.shape == (config["vocab"],):
        chances = softmax(numbers)
        best = (-chances).argsort()[:8].tolist()
        bars = Bars([spell(token) for token in best], chances[best], percent=True)
        return Group([replace(bars, title=f"{title}, through softmax"), replace(summary, title="")])
    if numbers.shape == (len(fed), len(fed)) and len(fed) <= 32:
        return HeatMap(numbers, fed, fed, title=f"{title} {show_shape(numbers.shape)}")
    return replace(summary, height=10)
