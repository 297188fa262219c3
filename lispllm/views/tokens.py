"""A text as the tokens that it is made of."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from lispllm.views.charts import Bars
from lispllm.views.heatmap import flow
from lispllm.views.picture import Cell, Figure, Picture, left_out, require_each
from lispllm.views.scale import Array, Scale
from lispllm.views.text import Label, clip, show_label, show_token, widest

if TYPE_CHECKING:
    from rich.text import Text

MAX_TOKENS = 2048


@dataclass(frozen=True, eq=False)
class TokenStrip(Picture):
    """Tokens in a row, each tinted by a value. NaN stands for a token that has none."""

    tokens: Sequence[Label]
    values: Array | None = None
    measure: str = "value"  # what the values are: "loss"
    limits: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if self.values is not None:
            require_each("values, one for each token", self.values, len(self.tokens))

    def draw(self, width: int, dark: bool) -> Iterator[Text]:
        from rich.text import Text

        shown = [show_token(token) for token in self.tokens[:MAX_TOKENS]]
        shown = [clip(token, min(widest([token]), width - 1) or 1) for token in shown]
        if self.values is None:
            yield from flow([Text.assemble(t, ("│", "dim")) for t in shown], width, gap="")
        else:
            scale = Scale(*self.limits) if self.limits else Scale.fitting(self.values)
            # The glyph after each token parts it from the next, and is its value without colour.
            tinted = [
                Text.assemble(token, ("│", "dim"))
                if np.isnan(value)
                else Text.assemble((token, scale.style(value, dark)), scale.cell(value, 1, dark))
                for token, value in zip(shown, self.values.tolist(), strict=False)
            ]
            yield from flow(tinted, width, gap="")
            yield Text.assemble((show_label(self.measure) + " ", "dim"), scale.legend(dark))
        yield from left_out(len(self.tokens), MAX_TOKENS)

    def records(self) -> Iterator[Sequence[Cell]]:
        yield ["position", "token", *([] if self.values is None else [self.measure])]
        for position, token in enumerate(self.tokens):
            yield [position, token, *([] if self.values is None else [self.values[position]])]

    def array(self) -> Array:
        if self.values is None:
            raise ValueError("these tokens have no values to make an array of: export to .csv")
        return self.values

    def plot(self, figure: Figure) -> None:
        if self.values is None:
            super().plot(figure)
        else:
            Bars(list(map(show_token, self.tokens)), self.values, self.measure).plot(figure)
