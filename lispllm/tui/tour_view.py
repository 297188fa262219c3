"""The guided tour: lib/tour.lisp, a lesson at a time, beside the definitions that it is about."""

import re
from dataclasses import dataclass
from functools import cache, partial
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.widgets import OptionList

from lispllm import paths
from lispllm.image.listing import Listing
from lispllm.scheme import Form, read, read_source
from lispllm.tui.canvas import Canvas
from lispllm.tui.editor import highlight
from lispllm.tui.pane import Action, View


@dataclass(frozen=True)
class Lesson:
    title: str
    definitions: list[str]
    prose: str
    forms: list[Form]


@cache
def lessons() -> list[Lesson]:
    source = read_source(paths.LIB / "tour.lisp")
    found = re.findall(r"^;;;; (.*) \((.*)\)\n((?:;;; .*\n)+)((?:(?!;;;;).*\n)*)", source, re.M)
    return [
        Lesson(title, names.split(), " ".join(prose.replace(";;;", "").split()), read(code))
        for title, names, prose, code in found
    ]


class TourView(View):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left", "turn(-1)", "Back", show=False, priority=True),
        Binding("right", "turn(1)", "Next lesson", show=False, priority=True),
    ]

    def __init__(self) -> None:
        super().__init__(id="tour")
        self.number = 0
        self.prose, self.source = Canvas(id="prose"), Canvas()
        self.tries = OptionList(classes="main", compact=True)
        self._listed: object = None

    def compose(self) -> ComposeResult:
        with VerticalScroll(id="lesson", can_focus=False):
            yield self.prose
            yield self.tries
        with VerticalScroll(id="lit"):
            yield self.source
        with Horizontal(classes="actions"):
            yield Action("←", "Back", "turn(-1)")
            yield Action("Enter", "Run", "try")
            yield Action("→", "Next lesson", "turn(1)", id="onward")
            yield Action("", "Reset the model", "app.evaluate('(reset)')")

    def update_view(self) -> None:
        assert self.session.state
        lesson, dark = lessons()[self.number], self.app.current_theme.dark
        title = f"{self.number + 1}/{len(lessons())}  {lesson.title}\n"
        self.prose.show(Text.assemble((title, "bold"), lesson.prose))
        if self._listed != (self.number, dark):
            self._listed = self.number, dark
            self.tries.set_options(highlight(form.text, dark) for form in lesson.forms)
            self.tries.highlighted = 0
        listing = self.session.state.listing
        lit = _lines_of(listing, lesson.definitions)
        self.source.show(partial(_lit, listing.text, lit))
        self.call_after_refresh(
            self.query_one("#lit").scroll_to, y=min(lit, default=0), animate=False
        )

    def on_option_list_option_selected(self, message: OptionList.OptionSelected) -> None:
        self.session.evaluate(lessons()[self.number].forms[message.option_index].span.text)
        self.bench.repl.add_class("-used")
        self.tries.highlighted = min(message.option_index + 1, self.tries.option_count - 1)
        self.call_after_refresh(self.query_one("#lesson").scroll_end, animate=False)

    def action_try(self) -> None:
        self.tries.action_select()

    def action_turn(self, by: int) -> None:
        self.number = (self.number + by) % len(lessons())
        self.bench.repl.remove_class("-used")
        self.query_one("#lesson").scroll_home(animate=False)
        self.on_show()


def _lines_of(listing: Listing, names: list[str]) -> list[int]:
    """The lines of the page that these definitions take."""
    lines: list[int] = []
    for entry in filter(None, map(listing.entries.get, names)):
        first = listing.text.count("\n", 0, listing.text.find(entry.text))
        lines += range(first, first + entry.text.count("\n") + 1)
    return lines


def _lit(page: str, lit: list[int], width: int, dark: bool) -> Text:
    """The whole page, faded but for these lines."""
    lines = [
        Text.assemble(("▎", "#e08a3c"), line) if row in lit else Text(" " + line.plain, "dim")
        for row, line in enumerate(highlight(page, dark).split("\n"))
    ]
    return Text("\n", no_wrap=True, overflow="crop").join(lines)
