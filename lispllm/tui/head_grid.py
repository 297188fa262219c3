"""Every head of the model, as a layers × heads grid."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from lispllm.tui.canvas import strip_of
from lispllm.views.heatmap import draw_cell
from lispllm.views.scale import Array, Scale

MARGIN = 3  # for a row's number


class HeadGrid(ScrollView, can_focus=True):
    """Arrows choose a head, and Space or a click on the chosen head toggles its ablation."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move(-1, 0)", show=False),
        Binding("down", "move(1, 0)", show=False),
        Binding("left", "move(0, -1)", show=False),
        Binding("right", "move(0, 1)", show=False),
        Binding("space,enter", "toggle_head", "Ablate", show=False),
    ]

    @dataclass
    class Chosen(Message):
        layer: int
        head: int

    @dataclass
    class Toggled(Message):
        layer: int
        head: int

    def __init__(self) -> None:
        super().__init__()
        self.shape = (0, 0)
        self.chosen = (0, 0)
        self.ablated: Collection[tuple[int, int]] = ()
        self.values: Array | None = None
        self.cell, self.turned = 3, False

    def fit(self, width: int, height: int) -> None:
        """Take the widest cells that fit, with layers running across if they are too many."""
        self.turned = self.shape[1] < height <= self.shape[0]
        rows, columns = self._turn(*self.shape)
        self.cell = max(1, min(7, (width - MARGIN - 1) // max(columns, 1)))
        self.virtual_size = Size(MARGIN + self.cell * columns, rows + 1)
        self.styles.width = min(self.virtual_size.width + 1, width)
        row, column = self._turn(*self.chosen)
        self.scroll_to_region(Region(column * self.cell, row, MARGIN + self.cell, 2), animate=False)
        self.refresh()

    def render_line(self, y: int) -> Strip:
        (rows, columns), (left, top) = self._turn(*self.shape), self.scroll_offset
        line, row, chosen = Text(), y + top - 1, self._turn(*self.chosen)
        if y == 0:
            line.append(" " * MARGIN)
            every = 1 if self.cell > 2 or columns <= 10 else 5
            for column in range(0, columns, every):
                label = str(column).center(self.cell).ljust(self.cell * every)
                line.append(label, "bold" if column == chosen[1] else "dim")
        elif row < rows:
            line.append(f"{row:>2} ", "bold" if row == chosen[0] else "dim")
            for column in range(columns):
                line.append(*self._draw(*self._turn(row, column)))
        return strip_of(line, self, left)

    def action_move(self, down: int, across: int) -> None:
        (layer, head), (layers, heads) = self.chosen, self.shape
        if layers and heads:
            deeper, along = self._turn(down, across)
            self.chosen = (layer + deeper) % layers, (head + along) % heads
            self.post_message(self.Chosen(*self.chosen))

    def action_toggle_head(self) -> None:
        if all(self.shape):
            self.post_message(self.Toggled(*self.chosen))

    def on_click(self, event: events.Click) -> None:
        left, top = self.scroll_offset
        layer, head = self._turn(event.y + top - 1, (event.x + left - MARGIN) // self.cell)
        if event.y > 0 and 0 <= layer < self.shape[0] and 0 <= head < self.shape[1]:
            self.chosen = layer, head
            self.post_message(self.Chosen(layer, head))
            if event.button == 1:  # another button only looks
                self.action_toggle_head()

    def _turn(self, one: int, other: int) -> tuple[int, int]:
        """From a layer and head to a row and column, or back."""
        return (other, one) if self.turned else (one, other)

    def _draw(self, layer: int, head: int) -> tuple[str, str]:
        ablated, dark = (layer, head) in self.ablated, self.app.current_theme.dark
        if self.values is None:
            text = ("×" if ablated else "●").center(self.cell)
            style = "bold #ffffff on #c03030" if ablated else "#4a90d9"
        else:
            scale, value = Scale.fitting(self.values, True), float(self.values[layer, head])
            text, style = draw_cell(value, self.cell, scale, dark, ablated)
            if (layer, head) == self.chosen:
                style = scale.style(value, dark)
        if (layer, head) != self.chosen:
            return text, style
        if self.cell < 3:
            return text, style + " bold reverse"
        inside = text.strip()[: self.cell - 2].center(self.cell - 2)
        return f"[{inside}]", style + " bold" + " reverse" * self.has_focus
