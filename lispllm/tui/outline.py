"""The names of the page's definitions, down the side or, when space is short, along one line."""

from dataclasses import dataclass
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.widget import Widget

from lispllm.views import safe


class Outline(Widget, can_focus=True):
    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,left", "move(-1)", show=False),
        Binding("down,right", "move(1)", show=False),
        Binding("enter", "app.focus_next", show=False),
    ]

    @dataclass
    class Chosen(Message):
        name: str

    def __init__(self) -> None:
        super().__init__()
        self.names: dict[str, bool] = {}  # and whether each has changed
        self.current = ""
        self._places: list[tuple[int, str]] = []  # the row or column at which each name ends

    def render(self) -> Text:
        upright = self.size.height > 1
        labels = {n: f"{'●' if changed else ' '}{safe(n)}" for n, changed in self.names.items()}
        sizes = [1 if upright else len(label) for label in labels.values()]
        names, room = list(labels), self.size.height if upright else self.size.width
        first, last = 0, names.index(self.current) + 2 if self.current in names else 0
        while sum(sizes[first:last]) > room:
            first += 1
        text = Text(no_wrap=True, overflow="ellipsis")
        self._places = []
        for index, name in enumerate(names[first:], first):
            style = "#e08a3c" if self.names[name] else ""
            text.append(labels[name][0], style)
            text.append(labels[name][1:], style + " bold reverse" * (name == self.current))
            text.append("\n" * upright)
            self._places.append((sum(sizes[first : index + 1]), name))
        return text

    def action_move(self, by: int) -> None:
        if names := list(self.names):
            index = names.index(self.current) + by if self.current in names else 0
            self.post_message(self.Chosen(names[index % len(names)]))

    def on_click(self, event: events.Click) -> None:
        at = event.y if self.size.height > 1 else event.x
        if name := next((name for end, name in self._places if at < end), None):
            self.post_message(self.Chosen(name))
