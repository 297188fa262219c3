"""A text area that knows Lisp: highlighting, bracket matching and indentation."""

from collections.abc import Sequence
from typing import Any, ClassVar

from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.widgets import TextArea
from textual.widgets.text_area import Location

from lispllm.scheme.draft import Syntax
from lispllm.views import safe

Mark = tuple[int, int, str]  # start, end and a rich style

ERROR = "bold underline #ffffff on #c03030"
_INKS = {  # on dark, on light
    "keyword": ("bold #c79bf2", "bold #7a35b8"),
    "call": ("#7db8f5", "#1a5fb0"),
    "string": ("#94d19a", "#26762f"),
    "number": ("#f5b06e", "#a84a08"),
    "quote": ("#f5b06e", "#a84a08"),
    "comment": ("italic #8d96a8", "italic #667085"),
    "open": ("#8d96a8", "#7b8494"),
    "close": ("#8d96a8", "#7b8494"),
    "stray": (ERROR, ERROR),
}


def highlight(source: str, dark: bool, marks: Sequence[Mark] = ()) -> Text:
    """Lisp in colour. A character that is unsafe to print is replaced by exactly one that is."""
    shown = safe(source)
    if len(shown) != len(source):
        shown = "".join(s if len(s := safe(c)) == 1 else "\ufffd" for c in source)
    text = Text(shown)
    for kind, start, end in Syntax(source).tokens:
        if kind in _INKS:
            text.stylize(_INKS[kind][not dark], start, end)
    for start, end, style in marks:
        text.stylize(style, start, end)
    return text


class LispEditor(TextArea):
    """Enter indents the new line, and Tab the current one."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+j,shift+enter", "newline", "New line", show=False),
        Binding("tab", "indent", "Indent", show=False),
    ]

    def __init__(self, **options: Any) -> None:
        self._syntax = Syntax("")
        self._marks: tuple[str, Sequence[Mark]] = ("", ())  # they last until the text changes
        self._painted: tuple[object, list[Text]] = (None, [])
        super().__init__(highlight_cursor_line=False, compact=True, **options)
        self.cursor_blink = False

    @property
    def syntax(self) -> Syntax:
        if self._syntax.text != (text := self.text):
            self._syntax = Syntax(text)
        return self._syntax

    @property
    def cursor(self) -> int:
        return self.offset_of(self.cursor_location)

    def offset_of(self, location: Location) -> int:
        row, column = location
        return sum(len(line) + 1 for line in self.document.lines[:row]) + column

    def location_of(self, offset: int) -> Location:
        before = self.text[:offset]
        return before.count("\n"), len(before) - before.rfind("\n") - 1

    def mark(self, marks: Sequence[Mark]) -> None:
        """Style stretches of the text, until it is next edited."""
        if marks or self._marks[1]:
            self._marks = self.text, marks
            self.notify_style_update()
            self.refresh()

    def get_line(self, line_index: int) -> Text:
        text, dark = self.text, self.app.current_theme.dark
        marks = self._marks[1] if self._marks[0] == text else ()
        if self._painted[0] != (text, dark, marks):
            lines = highlight(text, dark, marks).split("\n", allow_blank=True)
            self._painted = (text, dark, marks), list(lines)
        line = self._painted[1][line_index].copy()
        line.end, line.no_wrap = "", True
        return line

    def find_matching_bracket(self, bracket: str, search_from: Location) -> Location | None:
        """The partner of the bracket under the cursor, or of the one just closed."""
        offset, partners = self.offset_of(search_from), self.syntax.partner
        if offset not in partners and partners.get(offset - 1, offset) < offset:
            offset -= 1
        return self.location_of(partners[offset]) if offset in partners else None

    async def _on_key(self, event: events.Key) -> None:
        if event.key == "enter":
            event.stop()
            event.prevent_default()
            self.action_enter()

    async def _on_paste(self, event: events.Paste) -> None:
        event.text = "\n".join(event.text.splitlines())  # terminals paste a line break as CR

    def action_enter(self) -> None:
        self.action_newline()

    def action_newline(self) -> None:
        self.replace("\n", *self.selection, maintain_selection_offset=False)
        self.action_indent()

    def action_indent(self) -> None:
        row, column = self.cursor_location
        line = self.document.get_line(row)
        blanks = len(line) - len(line.lstrip())
        wanted = self.syntax.indent(self.offset_of((row, 0)))
        self.replace(" " * wanted, (row, 0), (row, blanks))
        self.move_cursor((row, max(wanted, column + wanted - blanks)))
