"""The views, under a bar of their names and the model's."""

from functools import partial
from typing import Any

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.widgets import ContentSwitcher, Tab, Tabs

from lispllm.tui.canvas import Canvas
from lispllm.tui.embedding_view import EmbeddingView
from lispllm.tui.heads_view import HeadsView
from lispllm.tui.page_view import PageView
from lispllm.tui.pane import Pane, View
from lispllm.tui.step_view import StepView
from lispllm.tui.tour_view import TourView
from lispllm.tui.train_view import TrainView
from lispllm.views import safe

KEYS = {"page": "f2", "step": "f3", "heads": "f4", "embed": "f5", "train": "f6", "tour": "f7"}


class Views(Pane):
    def __init__(self) -> None:
        super().__init__(id="views")
        self.page = PageView()
        views = [self.page, StepView(), HeadsView(), EmbeddingView(), TrainView(), TourView()]
        self.views = {view.id: view for view in views}
        self.switcher, self.plate = ContentSwitcher(self.page, initial="page"), Canvas(id="model")
        self.tabs = Tabs(
            *(Tab(f"[dim]{k.upper()}[/] {n.title()}", id=f"to-{n}") for n, k in KEYS.items())
        )
        self.tabs.can_focus = False

    def compose(self) -> ComposeResult:
        yield Horizontal(self.tabs, self.plate, id="bar")
        yield self.switcher

    def on_mount(self) -> None:
        signals: list[Any] = [self.session.told, self.session.progressed, self.session.changed]
        for signal in signals:
            signal.subscribe(self, self._pass_on, immediate=True)
        self.session.changed.subscribe(self, lambda _: self.name_model(), immediate=True)

    async def on_tabs_tab_activated(self, message: Tabs.TabActivated) -> None:
        name = str(message.tab.id).removeprefix("to-")
        if self.tabs.active == message.tab.id and self.switcher.current != name:
            await self.bench.action_view(name)

    async def show(self, name: str) -> View:
        view = self.views[name]
        if not view.is_attached:
            await self.switcher.add_content(view)
        self.switcher.current, self.tabs.active = name, f"to-{name}"
        return view

    def name_model(self, opening: str | None = None) -> None:
        if opening:
            self.plate.show(partial(_plate, f"opening {opening}…", ""))
        elif state := self.session.state:
            heads = f"{state.config['layers']}×{state.config['heads']} heads"
            self.plate.show(partial(_plate, state.name, f" {heads}, {state.weights:,} weights "))

    def _pass_on(self, news: object) -> None:
        for view in self.views.values():
            view.hear(news)


def _plate(name: str, size: str, width: int, dark: bool) -> Text:
    plate = Text.assemble((safe(name), "bold"), " ")
    plate.append(size * (plate.cell_len + len(size) <= width), "dim")
    plate.align("right", width)
    return plate
