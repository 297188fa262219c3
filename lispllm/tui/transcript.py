"""What the REPL has been given and has answered, selectable with the mouse."""

from collections import deque

from rich.text import Text
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.selection import Selection
from textual.strip import Strip

from lispllm.tui.canvas import Shown, draw, lines_of, strip_of
from lispllm.views import safe

MAX_LINES = 2000
MAX_CHARACTERS = 20_000  # of one stretch of printed output


class Transcript(ScrollView):
    """Keeps its entries as values, so that pictures are redrawn on a resize or a new theme."""

    ALLOW_SELECT = True

    def __init__(self) -> None:
        super().__init__()
        self._entries: deque[tuple[Shown, int]] = deque()  # each with the lines that it takes
        self._lines: list[Text] = []
        self._printing = False  # whether the last entry is output that more may join
        self._drawn_for = (80, True)

    @property
    def text(self) -> str:
        return "\n".join(line.plain.rstrip() for line in self._lines)

    def add(self, entry: Shown) -> None:
        self._printing = False
        self._append(entry)
        self._settle()

    def write(self, output: str) -> None:
        """Add printed text, carrying on from the last if its line is unfinished."""
        if self._printing:
            before, count = self._entries.pop()
            del self._lines[-count:]
            output = str(before) + output
        if len(output) > MAX_CHARACTERS:
            output = "…" + output[-MAX_CHARACTERS:]
        done, newline, rest = safe(output).rpartition("\n")
        for part in [done] * bool(newline) + [rest] * bool(rest):
            self._append(part)
        self._printing = bool(rest)
        self._settle()

    def clear(self) -> None:
        self._entries.clear()
        self._lines.clear()
        self._printing = False
        self._settle()

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self.on_resize())

    def on_resize(self) -> None:
        wanted = (max(self.size.width - 1, 16), self.app.current_theme.dark)
        if wanted != self._drawn_for:
            self._drawn_for, entries = wanted, [entry for entry, _ in self._entries]
            self._entries.clear()
            self._lines.clear()
            for entry in entries:
                self._append(entry)
        self._settle()

    def render_line(self, y: int) -> Strip:
        row = y + self.scroll_offset.y
        if row >= len(self._lines):
            return strip_of(Text(), self)
        line = self._lines[row].copy()
        if self.text_selection and (span := self.text_selection.get_span(row)):
            line.stylize("reverse", span[0], None if span[1] < 0 else span[1])
        return strip_of(line, self).apply_offsets(0, row)

    def get_selection(self, selection: Selection) -> tuple[str, str]:
        return selection.extract(self.text), "\n"

    def _append(self, entry: Shown) -> None:
        lines = lines_of(draw(entry, *self._drawn_for), self._drawn_for[0], self)
        self._entries.append((entry, len(lines)))
        self._lines += lines
        while len(self._lines) > MAX_LINES and len(self._entries) > 1:
            del self._lines[: self._entries.popleft()[1]]

    def _settle(self) -> None:
        self.virtual_size = Size(0, max(self.size.height, len(self._lines)))
        # Printed text is read at its end, but a tall picture or error from its top.
        last, lines = self._entries[-1] if self._entries else ("", 0)
        back = self.size.height if isinstance(last, str) else max(self.size.height, lines)
        self.scroll_to(y=max(0, len(self._lines) - back), animate=False, immediate=True, force=True)
        self.refresh()
