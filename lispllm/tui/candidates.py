"""The likeliest tokens of one step, before and after temperature, to choose a branch from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.widget import Widget

from lispllm.tui.runs import Candidate, Draw
from lispllm.views import show_token
from lispllm.views.charts import BLUE, ORANGE, bar
from lispllm.views.text import clip, widest


class Candidates(Widget, can_focus=True):
    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move(-1)", show=False),
        Binding("down", "move(1)", show=False),
        Binding("enter", "choose", "Branch", show=False),
    ]

    @dataclass
    class Chosen(Message):
        token: int

    def __init__(self, classes: str) -> None:
        super().__init__(classes=classes)
        self.rows: list[tuple[str, Candidate]] = []
        self.drawn = self.cursor = 0

    def show(self, draw: Draw | None, spell: Callable[[int], bytes]) -> None:
        self.rows = [(show_token(spell(c.token)), c) for c in draw.candidates] if draw else []
        drawn = (i for i, (_, c) in enumerate(self.rows) if draw and c.token == draw.token)
        self.drawn = self.cursor = next(drawn, 0)
        self.refresh()

    def render(self) -> Text:
        if not self.rows:
            return Text("No candidates: neither sample nor argmax was called.", "dim")
        label = min(14, max(5, widest([name for name, _ in self.rows])))
        room = max(1, (self.size.width - label - 18) // 2)
        after = "after temperature" if room > 9 else "after temp."
        lines = [Text(f"  {'token':<{label}} {'model':>6} {'':{room}} {after}", "dim")]
        for index in self._visible():
            name, candidate = self.rows[index]
            style = "reverse" if index == self.cursor and self.has_focus else ""
            lines.append(
                Text.assemble(
                    ("▶ " if index == self.drawn else "  ", "bold"),
                    (clip(name, label), style),
                    f" {candidate.before:6.1%} ",
                    (bar(candidate.before * room).ljust(room), BLUE),
                    f" {candidate.after:6.1%} ",
                    (bar(candidate.after * room), ORANGE),
                )
            )
        for line in lines:
            line.truncate(self.size.width)
        return Text("\n").join(lines)

    def _visible(self) -> list[int]:
        """The likeliest stay in sight. The last line goes to a cursor that is further down."""
        last = min(len(self.rows), max(1, self.size.height - 1)) - 1
        return [*range(last), max(last, self.cursor)] if self.rows else []

    def action_move(self, by: int) -> None:
        self.cursor = (self.cursor + by) % max(1, len(self.rows))
        self.refresh()

    def action_choose(self) -> None:
        if self.rows:
            self.post_message(self.Chosen(self.rows[self.cursor][1].token))

    def on_click(self, event: events.Click) -> None:
        if 0 < event.y <= len(visible := self._visible()):
            self.cursor = visible[event.y - 1]
            self.action_choose()
