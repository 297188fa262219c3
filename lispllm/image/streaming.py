"""Streams text by calling the user's `generate`, and watching `next-token` as it runs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from lispllm.scheme import (
    Interrupted,
    LispError,
    Site,
    builtin,
    from_lisp_list,
    is_list,
    to_lisp_list,
)
from lispllm.tensor import Array, Tensor
from lispllm.tensor.ops.layout import index, last

from .checks import check_ids
from .watch import Watcher

if TYPE_CHECKING:
    from .image import Image


@dataclass
class Step:
    """One generated token. The last four fields are filled in only when asked for."""

    token: int
    text: str  # the whole characters that it completes; none for an end-of-text token
    draw: int  # the number of its draw: with the seed, enough to replay it
    fed: list[int] | None = None  # what `gpt` was given
    logits: Array | None = None  # the model's last row
    shaped: Array | None = None  # what was sampled: after temperature, top-k and top-p
    reused: int = 0  # rows that came from the step before


class _Ended(Interrupted):
    """Leaves `generate` at an end-of-text token."""


class Stream(Watcher):
    def __init__(self, image: Image, on_step: Callable[[Step], object], detailed: bool) -> None:
        self.image, self.on_step, self.detailed = image, on_step, detailed
        self.procedures = {"next-token", "gpt"} if detailed else {"next-token"}
        self.decode = image.model.tokenizer.stream()
        self.written: list[int] = []
        self.step: Step | None = None

    def run(self, prompt: list[int], count: int) -> list[int]:
        image, chance = self.image, self.image.chance
        outer, chance.before_choice = chance.before_choice, self.look if self.detailed else None
        try:
            with image.watch.attach(self):
                result = image.lisp.call(image.lisp["generate"], to_lisp_list(prompt), count)
            if not is_list(result):
                raise LispError(f"generate must give a list of tokens: {image.lisp.write(result)}")
            tokens = from_lisp_list(result)[len(prompt) :]
            if tokens[: len(self.written)] != self.written:
                return [
                    self.checked(token) for token in tokens
                ]  # it tried tokens, and chose others
            for token in tokens[len(self.written) :]:
                self.emit(Step(self.checked(token), "", chance.draws))
        except _Ended:
            pass
        finally:
            chance.before_choice = outer
        return self.written

    def call(self, site: Site, args: tuple[Any, ...], proceed: Callable[[], Any]) -> Any:
        if site.name == "gpt" and self.step and args and is_list(args[0]):
            self.step.fed = from_lisp_list(args[0])
        if site.name == "gpt" or self.step:  # a next-token may call the one that it replaced
            return proceed()
        step = self.step = Step(-1, "", self.image.chance.draws)
        try:
            step.token = self.checked(proceed())
        finally:
            self.step = None
        self.emit(step)
        return step.token

    def look(self, shaped: Tensor) -> None:
        """Compute the model's logits in the same run as what is about to be sampled."""
        logits = shaped
        while logits.args and not (logits.op is index and logits.args[0].op is last):
            logits = max(logits.args, key=lambda t: t.form.depth)
        logits = logits if logits.shape == shaped.shape else shaped
        engine = self.image.engine
        engine.force([shaped, logits], growing=True)
        if step := self.step:
            step.logits, step.shaped, step.reused = logits.value, shaped.value, engine.reused

    def checked(self, token: Any) -> int:
        if type(token) is not int:
            raise LispError(f"next-token must give a token id, not {self.image.lisp.write(token)}")
        check_ids([token], self.image.model.config["vocab"])
        return token

    def emit(self, step: Step) -> None:
        ended = step.token in self.image.model.tokenizer.ends
        step.text = self.decode(None if ended else step.token)
        self.on_step(step)
        if ended:
            raise _Ended
        self.written.append(step.token)


class Speech:
    def __init__(self, image: Image) -> None:
        self.image = image

    @builtin()
    def continuation(self, text: str, count: int = 100) -> str:
        """What say would write after the text, as a string."""
        tokens = self.image.stream(text, count, lambda step: None)
        return self.image.model.tokenizer.decode(tokens)

    @builtin()
    def say(self, text: str, count: int = 100) -> None:
        """Stream the text and up to count more tokens, stopping at the end of a text."""
        image = self.image
        shown: list[int] = []
        prompt, write = image.prompt_tokens(text), image.lisp.output

        def show(step: Step) -> None:
            write(step.text if shown else text + step.text)  # so that an error prints no half line
            shown.append(step.token)

        stream = Stream(image, show, False)
        try:
            tokens = stream.run(prompt, count)
        except BaseException:
            write("\n" * bool(shown))
            raise
        write(("" if shown else text) + stream.decode(None) + "\n")
        if tokens != stream.written:
            write(text + image.model.tokenizer.decode(tokens) + "\n")
