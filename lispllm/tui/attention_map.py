"""One head's attention over the actual tokens, at one cell a weight however many there are."""

from collections.abc import Sequence

from rich.text import Text
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from lispllm.tui.canvas import strip_of
from lispllm.views import show_token
from lispllm.views.scale import Array, Scale
from lispllm.views.text import clip, widest

WEIGHT = Scale(0.0, 1.0)


class AttentionMap(ScrollView, can_focus=True):
    """A row is the token that looks, and a column the token looked at. Labels stay in view."""

    def __init__(self) -> None:
        super().__init__()
        self.weights: Array | None = None
        self._labels: list[str] = []
        self._margin = self._depth = self._cell = 1

    def show(self, tokens: Sequence[bytes], weights: Array | None) -> None:
        self.weights = weights
        self._labels = [] if weights is None else list(map(show_token, tokens))
        self.on_resize()

    def on_resize(self) -> None:
        count, longest = len(self._labels), widest(self._labels)
        self._margin = min(longest, 10) + 1
        least = 2 if self.size.width >= 100 and count <= 128 else 1
        self._cell = max(least, min(4, (self.size.width - self._margin - 1) // max(count, 1)))
        self._depth = max(1, min(longest - 1, 8, self.size.height // 4))  # labels read downwards
        self.virtual_size = Size(self._margin + count * self._cell, count + self._depth)
        self.refresh()

    def render_line(self, y: int) -> Strip:
        left, top = self.scroll_offset
        first = left // self._cell
        columns = slice(first, first + self.size.width // self._cell)
        line, row = Text(end=""), y + top - self._depth
        if y < self._depth:
            line.append(" " * self._margin)
            for label in self._labels[columns]:
                word = (label.lstrip("␣") or label)[: self._depth].rjust(self._depth)
                line.append(clip(word[y], self._cell), "dim")
        elif self.weights is not None and row < len(self._labels):
            dark = self.app.current_theme.dark
            line.append(clip(self._labels[row], self._margin - 1, right=True) + " ")
            for column, weight in enumerate(self.weights[row, columns].tolist(), first):
                if column > row and weight == 0:
                    line.append(" " * self._cell)
                else:  # the square root keeps small weights visible
                    line.append(*WEIGHT.cell(abs(weight) ** 0.5, self._cell, dark))
        return strip_of(line, self)
