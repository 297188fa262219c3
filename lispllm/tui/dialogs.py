"""Small windows over the workbench."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Button, Input

from lispllm.tui.canvas import Canvas, Shown

CLOSE: list[BindingType] = [Binding("escape", "dismiss", "Close")]


class Notice(ModalScreen[None]):
    """Something to read."""

    BINDINGS: ClassVar[list[BindingType]] = CLOSE

    def __init__(self, title: str, body: Shown) -> None:
        super().__init__()
        self.heading, self.body = title, body

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="dialog") as frame:
            frame.border_title = self.heading
            frame.border_subtitle = "[@click=screen.dismiss]Esc closes[/]"
            yield Canvas(self.body)


class Ask(ModalScreen[str | None]):
    """One line of text from the user."""

    BINDINGS: ClassVar[list[BindingType]] = CLOSE

    def __init__(self, question: str, suggestion: str) -> None:
        super().__init__()
        self.question, self.suggestion = question, suggestion

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog"):
            yield Canvas(self.question)
            yield Input(self.suggestion)
            with Horizontal():
                yield Button("OK", "primary", id="yes", compact=True)
                yield Button("Cancel", compact=True)

    def on_input_submitted(self, message: Input.Submitted) -> None:
        self.dismiss(message.value.strip())

    def on_button_pressed(self, message: Button.Pressed) -> None:
        self.dismiss(self.query_one(Input).value.strip() if message.button.id else None)


class Confirm(ModalScreen[bool]):
    """Yes or no. Enter alone says no."""

    BINDINGS: ClassVar[list[BindingType]] = [*CLOSE, Binding("left,right", "app.focus_next")]

    def __init__(self, question: str, yes: str, no: str = "Cancel") -> None:
        super().__init__()
        self.question, self.yes, self.no = question, yes, no

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog"):
            yield Canvas(self.question)
            with Horizontal():
                yield Button(self.no, compact=True)
                yield Button(self.yes, "primary", id="yes", compact=True)

    def on_button_pressed(self, message: Button.Pressed) -> None:
        self.dismiss(message.button.id == "yes")
