"""How values look, and what a long job tells the front end that is running it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from lispllm.scheme import builtin
from lispllm.tensor import Tensor
from lispllm.tensor.graph import show
from lispllm.views import Picture, TensorSummary

from .batches import BatchedToken
from .model import Head, Layer

if TYPE_CHECKING:
    from .image import Image


class Labelled(Tensor):
    """An ordinary tensor that prints as its own picture. What is computed from it does not."""

    __slots__ = ("picture",)

    def __init__(self, t: Tensor, picture: Picture) -> None:
        super().__init__(t.form, t.args, t.feeds)
        self.value, self.picture = t.value, picture


@dataclass
class Progress:
    """The job is over when `done` reaches `total`, or when its evaluation ends."""

    job: str
    done: int
    total: int
    status: str = ""  # one line: the latest loss, say
    picture: Picture | None = None  # a loss curve, say, when there is a new one
    sample: str | None = None  # text from the model, when there is new text

    def line(self, first: int, seconds: float) -> str:
        """In words, with the time left, given that `first` was done that many seconds ago."""
        parts = [f"{self.job} {self.done:,}/{self.total:,}", self.status]
        if first < self.done < self.total:
            left = seconds * (self.total - self.done) / (self.done - first)
            parts.insert(1, f"{timedelta(seconds=round(left))} left")
        return "  ".join(filter(None, parts))


def in_brief(value: Any) -> str:
    """An opaque value as it is written inside a list or a message. Nothing is computed."""
    if isinstance(value, Tensor):
        batch = f", for each of {value.lanes.value}" if value.lanes else ""
        return f"#<tensor {show(value.dims) if value.rank else '[]'}{batch}>"
    if isinstance(value, (Layer, Head, BatchedToken)):
        return f"#<{value}>"
    return f"#<{type(value).__name__.lower()}>"


class Display:
    """A front end replaces `on_picture` and `on_progress` with its own."""

    def __init__(self, image: Image) -> None:
        self.image = image
        self.on_picture: Callable[[Picture], object] = lambda p: image.lisp.output(f"{p}\n")
        self.on_progress: Callable[[Progress], object] = lambda progress: None

    def picture(self, value: Any) -> Picture | None:
        """The picture that a value prints as, if it has one. This computes a lazy tensor."""
        if isinstance(value, Labelled):
            return value.picture
        if isinstance(value, Tensor) and (value.rank or value.lead):
            notes = ["a batch, along the first axis"] if value.lead else []
            return TensorSummary(self.image.numbers(value), notes=notes)
        return value if isinstance(value, Picture) else None

    def text(self, value: Any) -> str:
        """An opaque value for `write` and `display`: a scalar is its number."""
        if isinstance(value, Tensor) and not value.rank and not value.lead:
            return self.image.lisp.write(float(str(self.image.numbers(value))))
        return in_brief(value)

    def present(self, value: Any) -> bool:
        """Print the value's picture, and say whether it has one."""
        if picture := self.picture(value):
            self.on_picture(picture)
        return picture is not None

    @builtin()
    def show(self, value: Any) -> None:
        """Print a value now as the REPL would, as a picture if it has one."""
        if not self.present(value):
            self.image.lisp.output(self.image.lisp.write(value) + "\n")

    @builtin()
    def progress(
        self,
        job: str,
        done: int,
        total: int,
        status: str = "",
        picture: Any = False,
        sample: Any = False,
    ) -> None:
        """Tell the front end how far a long job is, perhaps with a picture and a sample text."""
        text = None if sample is False else self.image.lisp.display(sample)
        self.on_progress(Progress(job, done, total, status, self.picture(picture), text))
