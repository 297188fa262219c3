"""Every head at a glance: ablate them, sweep them, and see where the chosen one looks."""

from functools import partial
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical

from lispllm.image import Image
from lispllm.scheme import LispError
from lispllm.tui.attention_map import AttentionMap
from lispllm.tui.canvas import Canvas
from lispllm.tui.head_grid import HeadGrid
from lispllm.tui.pane import Action, View, trouble
from lispllm.tui.state import State
from lispllm.tui.values import numbers_from
from lispllm.views import HeatMap, safe, show_number
from lispllm.views.heatmap import flow
from lispllm.views.scale import Array


class HeadsView(View):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("s", "sweep", "Sweep", show=False),
        Binding("c", 'app.evaluate("(set! ablated \'())")', "Clear", show=False),
    ]

    def __init__(self) -> None:
        super().__init__(id="heads")
        self.grid, self.map = HeadGrid(), AttentionMap()
        self.caption, self.key = Canvas(classes="caption"), Canvas(id="key")
        self.sweep: HeatMap | None = None
        self._swept: State | None = None  # the image as the sweep left it
        self.grid.add_class("main")

    def compose(self) -> ComposeResult:
        with Horizontal(id="panels"):
            with Vertical(id="grid"):
                yield self.grid
            with Vertical(id="pattern"):
                yield self.caption
                yield self.map
        yield self.key
        with Horizontal(classes="actions"):
            yield Action("Space", "Ablate", "ablate")
            yield Action("s", "Sweep", "sweep")
            yield Action("c", "Clear", 'app.evaluate("(set! ablated \'())")')
            yield Canvas(id="legend")

    def on_resize(self) -> None:
        self.set_class(self.size.height >= 40, "-stacked")
        width, height = self.size
        if self.has_class("-stacked"):
            self.grid.fit(width, height * 3 // 5)
        else:
            self.grid.fit(width * 11 // 20, height - (3 if self.screen.has_class("-tall") else 1))

    def update_view(self) -> None:
        state, grid = self.session.state, self.grid
        assert state
        grid.shape = shape = (state.config["layers"], state.config["heads"])
        swept = self._swept or state
        if self.sweep and (self.sweep.values.shape != shape or swept.config is not state.config):
            self.sweep = None
        grid.chosen, grid.ablated = self.bench.chosen, state.ablated
        grid.values = self.sweep.values if self.sweep else None
        self.on_resize()
        self.query_one("#legend", Canvas).show(self._legend)
        self.key.show(self._ranking)
        layer, head = grid.chosen
        tokens = self.bench.writer.live.tokens()[-state.config["context"] :]
        if tokens:
            off = (layer, head) in state.ablated
            title = f"(attention-pattern (shown-tokens) {layer} {head})"
            title = f"{layer}.{head} is ablated. It would look here:" if off else title
            show = partial(self._show, title, [state.token_bytes(token) for token in tokens])
            question = partial(_pattern, tokens, layer, head, off)
            self.session.ask("attention", question, show, self._fail)

    def on_head_grid_chosen(self, message: HeadGrid.Chosen) -> None:
        self.bench.chosen = message.layer, message.head
        self.on_show()

    def on_head_grid_toggled(self, message: HeadGrid.Toggled) -> None:
        self.session.evaluate(f"(toggle-head! {message.layer} {message.head})")

    def action_ablate(self) -> None:
        self.grid.action_toggle_head()

    def action_sweep(self) -> None:
        self.session.evaluate("(head-sweep sweep-metric)")

    def hear(self, news: object) -> None:
        """Any layers × heads result colours the grid, wherever it was asked for."""
        if isinstance(news, HeatMap) and (news.row_axis, news.column_axis) == ("layer", "head"):
            self.sweep, self._swept = news, None
        elif isinstance(news, State):
            self._swept = self._swept or news

    def _show(self, title: str, tokens: list[bytes], weights: Array | None) -> None:
        self.caption.show(Text(title, "dim", no_wrap=True, overflow="ellipsis"))
        self.map.show(tokens, weights)

    def _fail(self, error: LispError) -> None:
        self.caption.show(trouble(LispError(error.message)))
        self.map.show([], None)

    def _legend(self, width: int, dark: bool) -> Text:
        layer, head = self.grid.chosen
        if not self.sweep:
            axis = "→" if self.grid.turned else "↓"
            return Text(f"{axis} layer {layer}, head {head} · ● runs  × ablated", "dim")
        value = show_number(float(self.sweep.values[layer, head]), sign=True)
        key = self.sweep.scale.legend(dark)
        if self._swept and self.session.state and self._swept.version != self.session.state.version:
            key = Text("from before your last change", "#e08a3c")
        return Text.assemble((f"{layer}.{head} {value}  ", "bold"), key)

    def _ranking(self, width: int, dark: bool) -> Text:
        if not self.sweep:
            return Text("Press s to ablate each head in turn and colour it.", "dim")
        about = Text(safe(" · ".join([self.sweep.title, *self.sweep.notes])), "dim")
        ranked = [Text(f"{name} {show_number(v, True)}") for name, v in self.sweep.ranking()]
        return Text("\n").join([about, *list(flow(ranked, width))[:1]])


def _pattern(tokens: list[int], layer: int, head: int, off: bool, image: Image) -> Array:
    if off:  # like all that a view does, this is put back afterwards
        image.evaluate(f"(toggle-head! {layer} {head})")
    return numbers_from(image, (len(tokens),) * 2, "attention-pattern", tokens, layer, head)
