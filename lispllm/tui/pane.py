"""What the workbench's panes have in common, and the small controls that they are built from."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, cast

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.widget import Widget
from textual.widgets import Input, Label, Static

from lispllm.scheme import LispError, printable
from lispllm.tui.canvas import Shown

if TYPE_CHECKING:
    from lispllm.tui.app import Workbench
    from lispllm.tui.session import Session


class Pane(Widget):
    ALLOW_MAXIMIZE = True

    @property
    def bench(self) -> Workbench:
        return cast("Workbench", self.app)

    @property
    def session(self) -> Session:
        return self.bench.session


class View(Pane):
    """One tab. It is mounted when first shown, and asks the image for nothing while hidden."""

    def on_mount(self) -> None:
        self.session.changed.subscribe(self, lambda _: self.follow_change(), immediate=True)
        self.bench.writer.finished.subscribe(self, lambda _: self.on_show(), immediate=True)

    def follow_change(self) -> None:
        self.on_show()

    def on_show(self) -> None:
        if self.display and self.is_mounted and self.session.state:
            self.update_view()

    def update_view(self) -> None:
        """Catch up with the image and the text."""

    def hear(self, news: object) -> None:
        """Note a result, some progress or a new state, even before being mounted."""

    def focus_view(self) -> None:
        """At once, so that keys typed ahead arrive here."""
        self.screen.set_focus(self.query_one(".main"))


class Action(Static):
    """A button one line high, labelled with the key that does the same."""

    ALLOW_SELECT = False

    def __init__(self, key: str, label: str, action: str, id: str | None = None) -> None:
        super().__init__(id=id)
        self.key, self.action_name = key, action
        self.relabel(label)

    def relabel(self, label: str) -> None:
        if self.content != (content := f"[b $text-accent]{self.key}[/] {label}"):
            self.update(content)

    async def on_click(self) -> None:
        pane = next(node for node in self.ancestors if isinstance(node, Pane))
        await pane.run_action(self.action_name)


class Field(Horizontal):
    """A labelled box. Enter, or leaving it changed, hands its text to `submit`."""

    def __init__(
        self, label: str, submit: Callable[[str], object], id: str, value: str = ""
    ) -> None:
        super().__init__(id=id)
        self.label, self.submit = label, submit
        self.input = _PlainInput(compact=True)
        self.input.cursor_blink = False
        self._shown = self._first = value

    def on_mount(self) -> None:
        self.input.value = self.input.value or self._first

    def compose(self) -> ComposeResult:
        yield Label(self.label)
        yield self.input

    def show(self, value: str) -> None:
        """Follow the image, unless the user is in the middle of typing here."""
        if self.input.value == self._shown:
            self.input.value = value
        self._shown = value

    def on_input_submitted(self) -> None:
        self._shown = self.input.value
        self.submit(self.input.value)

    def on_input_blurred(self) -> None:
        if self.input.value != self._shown:
            self.on_input_submitted()


class _PlainInput(Input):
    def _on_paste(self, event: events.Paste) -> None:
        event.text = printable("\\n".join(event.text.splitlines()))


def trouble(error: LispError) -> Shown:
    """An error, to show in place of a picture."""
    return lambda width, dark: Text(str(error), style="#ff8080" if dark else "#b01818")
