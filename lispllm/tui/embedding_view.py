"""A token's nearest neighbours in the embedding, as a list and as a map."""

from dataclasses import dataclass

import numpy as np
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.widgets import OptionList

from lispllm.image import Image
from lispllm.scheme import LispError
from lispllm.tui.canvas import Canvas
from lispllm.tui.pane import Field, View, trouble
from lispllm.tui.scatter import Scatter, flatten
from lispllm.tui.state import from_field, literal, to_field
from lispllm.tui.values import numbers_from
from lispllm.views import show_token
from lispllm.views.charts import ORANGE, bar
from lispllm.views.scale import Array
from lispllm.views.text import clip

NEAREST, MAPPED = 40, 128


@dataclass
class Neighbourhood:
    chosen: str | int
    tokens: list[int]  # nearest first, beginning with the chosen one
    spellings: list[bytes]
    similarities: list[float]
    places: Array


class EmbeddingView(View):
    def __init__(self) -> None:
        super().__init__(id="embed")
        self.field = Field("token", lambda text: self._go(from_field(text)), id="token")
        self.nearest, self.map = OptionList(classes="main", compact=True), Scatter()
        self.caption = Canvas(classes="caption")
        self._near: Neighbourhood | None = None

    def compose(self) -> ComposeResult:
        with Horizontal():
            with Vertical(id="nearest"):
                yield self.field
                yield self.nearest
            with Vertical(id="plane"):
                yield self.caption
                yield self.map
        with Horizontal(classes="actions"):
            yield Canvas(Text(" Enter or a click goes to a token. Shift+Tab to type one.", "dim"))

    def update_view(self) -> None:
        self.session.ask("neighbours", _neighbourhood, self._show, self._fail)

    def on_option_list_option_selected(self, message: OptionList.OptionSelected) -> None:
        if self._near:
            self.on_scatter_chosen(Scatter.Chosen(self._near.tokens[message.option_index + 1]))

    def on_scatter_chosen(self, message: Scatter.Chosen) -> None:
        assert self.session.state
        try:
            self._go(literal(self.session.state.token_bytes(message.token).decode()))
        except UnicodeDecodeError:  # part of a character has only its number
            self._go(str(message.token))

    def _go(self, token: str) -> None:
        self.session.evaluate(f"(set! *token* {token})")

    def _show(self, near: Neighbourhood) -> None:
        same, self._near = self._near and self._near.similarities == near.similarities, near
        self.field.show(to_field(near.chosen) if isinstance(near.chosen, str) else "")
        self.caption.show(Text("Nearer tokens are more alike (flattened by PCA)", "dim"))
        labels = list(map(show_token, near.spellings))
        styles = ["bold reverse"] + [f"bold {ORANGE}"] * 8 + ["dim"] * MAPPED
        self.map.show(list(zip(near.tokens, labels, styles, strict=False)), near.places)
        if not same:
            self.nearest.set_options(
                Text.assemble(
                    clip(label, 12), (f" {near:z5.2f} ", "dim"), (bar(8 * max(0, near)), ORANGE)
                )
                for label, near in zip(labels[1:NEAREST], near.similarities[1:], strict=False)
            )
            self.nearest.highlighted = 0

    def _fail(self, error: LispError) -> None:
        self._near = None
        self.caption.show(trouble(LispError(error.message)))
        self.nearest.clear_options()
        self.map.show([], np.zeros((0, 2)))


def _neighbourhood(image: Image) -> Neighbourhood:
    vocabulary = image.model.config["vocab"]
    similarity = np.nan_to_num(numbers_from(image, (vocabulary,), "neighbours", image["*token*"]))
    tokens = np.argsort(-similarity)[: MAPPED if vocabulary <= MAPPED else NEAREST].tolist()
    vectors = image.eval(f"(rows tok-emb '({' '.join(map(str, tokens))}))")
    spellings = list(map(image.model.tokenizer.token_bytes, tokens))
    return Neighbourhood(
        image["*token*"], tokens, spellings, similarity[tokens].tolist(), flatten(vectors)
    )
