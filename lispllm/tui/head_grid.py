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

MARGIN = 3  # for the layer's number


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
        self.cell = 3

    def fit(self, width: int) -> None:
        """Take the widest cells that keep the grid within `width`, and redraw."""
        layers, heads = self.shape
        self.cell = max(2, min(7, (width - MARGIN - 1) // max(heads, 1)))
        self.virtual_size = Size(MARGIN + self.cell * heads, layers + 1)
        self.styles.width = min(self.virtual_size.width + 1, width)
        layer, head = self.chosen
        self.scroll_to_region(Region(head * self.cell, layer, MARGIN + self.cell, 2), animate=False)
        self.refresh()

    def render_line(self, y: int) -> Strip:
        (layers, heads), (left, top) = self.shape, self.scroll_offset
        line, layer = Text(end=""), y + top - 1
        if y == 0:
            line.append(" " * MARGIN)
            for head in range(heads):
                line.append(str(head).center(self.cell), self._label_style(head, axis=1))
        elif layer < layers:
            line.append(f"{layer:>2} ", self._label_style(layer, axis=0))
            for head in range(heads):
                line.append(*self._draw(layer, head))
        return strip_of(line, self, left)

    def action_move(self, down: int, across: int) -> None:
        (layer, head), (layers, heads) = self.chosen, self.shape
        if layers and heads:
            self.chosen = (layer + down) % layers, (head + across) % heads
            self.post_message(self.Chosen(*self.chosen))

    def action_toggle_head(self) -> None:
        if all(self.shape):
            self.post_message(self.Toggled(*self.chosen))

    def on_click(self, event: events.Click) -> None:
        left, top = self.scroll_offset
        layer, head = event.y + top - 1, (event.x + left - MARGIN) // self.cell
        if event.y > 0 and layer < self.shape[0] and 0 <= head < self.shape[1]:
            self.chosen = layer, head
            self.post_message(self.Chosen(layer, head))
            if event.button == 1:  # another button only looks
                self.action_toggle_head()

    def _label_style(self, index: int, axis: int) -> str:
        return "bold" if self.chosen[axis] == index else "dim"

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
        inside = text.strip()[: max(1, self.cell - 2)].center(self.cell - 2)
        return f"[{inside}]"[: self.cell], style + " bold" + " reverse" * self.has_focus
