"""The page in an editor, with the shape of each bound name in the margin."""

from collections.abc import Iterable

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.strip import Strip

from lispllm.image.listing import Listing
from lispllm.image.recording import Event
from lispllm.scheme import Span
from lispllm.tui.editor import LispEditor
from lispllm.views.text import clip, show_label, widest


class PageEditor(LispEditor):
    """Places are found by a definition's text, so they hold while other parts are being edited."""

    def __init__(self) -> None:
        self.listing = Listing("", {})
        self.bound: dict[int, Event] = {}  # by the offset of the name
        self._margin: dict[int, tuple[str, int]] = {}  # by line: a name and shape, and its offset
        self._changed: set[int] = set()
        self._events: list[Event] = []
        self._margin_width = 1
        super().__init__(soft_wrap=False, classes="main")

    @property
    def gutter_width(self) -> int:
        return self._margin_width

    def extent(self, name: str) -> tuple[int, int] | None:
        """Where a definition is, with its comment, unless it is being edited."""
        entry = self.listing.entries.get(name)
        start = self.text.find(entry.text) if entry else -1
        return (start, start + len(entry.text)) if entry and start >= 0 else None

    def locate(self, span: Span) -> tuple[int, int] | None:
        """Where an expression of a live definition, or of this very text, is."""
        text = self.text
        if span.source.text == text:
            return span.start, span.end
        for entry in self.listing.entries.values():
            if (form := entry.form and entry.form.span) and form.source is span.source:
                found = text.find(form.text)
                if found >= 0 and form.start <= span.start < form.end:
                    return found + span.start - form.start, found + span.end - form.start
        return None

    def annotate(self, events: Iterable[Event] | None = None) -> None:
        """Put these bindings' shapes in the margin, or find the last ones again after an edit."""
        before = self._margin, self._changed
        self._events = self._events if events is None else list(events)
        places = [(event.site and self.locate(event.site.span), event) for event in self._events]
        self.bound = {place[0]: event for place, event in places if place}
        shaped = sorted((at, event) for at, event in self.bound.items() if event.shape)
        self._margin = {
            self.location_of(at)[0]: (f"{show_label(event.name)} {event.shape}", at)
            for at, event in reversed(shaped)
        }
        self._changed = set()
        for name, entry in self.listing.entries.items():
            if entry.changed and (extent := self.extent(name)):
                first, last = (self.location_of(offset)[0] for offset in extent)
                self._changed |= set(range(first, last + 1))
        for row in range(self.document.line_count):
            if (before[0].get(row, ("",))[0], row in before[1]) != self._note(row):
                self.refresh_line(row)

    def _note(self, row: int) -> tuple[str, bool]:
        return self._margin.get(row, ("", 0))[0], row in self._changed

    def on_resize(self) -> None:
        self._margin_width = 22 if self.size.width >= 100 else 1
        self.notify_style_update()

    def on_click(self, event: events.Click) -> None:
        """A click in the margin goes to the name whose shape stands there."""
        row, column = self.cursor_location
        outside = event.x < self.gutter_width or column == len(self.document.get_line(row))
        if outside and event.chain == 1 and row in self._margin:
            words, offset = self._margin[row]
            if event.x < self.gutter_width or event.x >= self.size.width - len(words) - 2:
                self.move_cursor(self.location_of(offset))

    def render_line(self, y: int) -> Strip:
        """Shapes go in the left margin, or over the ends of the lines where there is no room."""
        strip, margin, row = super().render_line(y), self.gutter_width, y + self.scroll_offset.y
        (words, changed), base = self._note(row), self.visual_style.rich_style
        ink = base + Style(color="#6cc5b8" if self.app.current_theme.dark else "#0b7265")
        if margin == 1 and words:
            width, line = self.scrollable_content_region.width - 3, strip.text.rstrip()
            if len(line.partition(";")[0]) + widest([words]) > width:
                words = words.partition(" ")[2]  # no room to repeat the name
            room = width - widest([words])
            if not (self.has_focus and row == self.cursor_location[0]) and len(line) > room:
                line = line.partition(";")[0]  # the shape takes the place of the comment
            if len(line) <= room:
                kept = strip.crop(0, len(line) + (";" not in strip.text[len(line) :]))
                strip = Strip([*kept.crop_extend(0, room + 2, base), Segment(words, ink)])
        bar = Segment("▎" if changed else " ", base + Style(color="#e08a3c"))
        joined = Strip([Segment(clip(words, margin - 1, right=True), ink), bar, *strip])
        return joined.adjust_cell_length(self.size.width, base)
