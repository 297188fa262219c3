"""A widget that shows a picture, drawn again for each width and theme."""

from collections.abc import Callable
from functools import lru_cache
from itertools import groupby

from rich.segment import Segment
from rich.style import Style, StyleType
from rich.text import Text
from textual.geometry import Size
from textual.strip import Strip
from textual.widget import Widget

from lispllm.views import Picture, safe

Drawing = Callable[[int, bool], Text]  # from a width and whether the theme is dark
Shown = Picture | Drawing | Text | str


def draw(shown: Shown, width: int, dark: bool) -> Text:
    """Anything that the workbench shows, as text that is never read as markup."""
    if isinstance(shown, Picture):
        return shown.text(width, dark)
    if isinstance(shown, str):
        return Text(safe(shown))
    return shown if isinstance(shown, Text) else shown(width, dark)


def strip_of(line: Text, widget: Widget, left: int = 0) -> Strip:
    """One line of text, as wide as the widget and on its background."""
    base, plain = widget.visual_style.rich_style, line.plain
    # rich's own Text.render parses and merges styles anew for each span, which is most of a frame.
    layers: list[tuple[StyleType, ...]] = [(line.style,)] * len(plain)
    for start, end, style in line.spans:
        layers[start:end] = [(*under, style) for under in layers[start:end]]
    segments, start = [], 0
    for styles, same in groupby(layers):
        end = start + len(list(same))
        segments.append(Segment(plain[start:end], _merged(base, styles)))
        start = end
    return Strip(segments).crop_extend(left, left + widget.size.width, base)


@lru_cache(maxsize=4096)
def _merged(base: Style, styles: tuple[StyleType, ...]) -> Style:
    return Style.chain(base, *(Style.parse(s) if isinstance(s, str) else s for s in styles))


class Canvas(Widget):
    """As tall as what it shows. It lays the screen out again only if that height changes."""

    ALLOW_SELECT = False

    def __init__(self, shown: Shown = "", id: str | None = None, classes: str = "") -> None:
        super().__init__(id=id, classes=classes)
        self.shown = shown
        self._drawn: tuple[tuple[int, bool], list[Text]] | None = None

    def show(self, shown: Shown) -> None:
        drawn, self.shown, self._drawn = self._drawn, shown, None
        if drawn is None:
            self.refresh(layout=True)
        elif (lines := self._lines(drawn[0][0])) != drawn[1]:
            self.refresh(layout=len(lines) != len(drawn[1]))

    def render_line(self, y: int) -> Strip:
        lines = self._lines(self.size.width)
        return strip_of(lines[y] if y < len(lines) else Text(), self)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self._lines(width))

    def _lines(self, width: int) -> list[Text]:
        key = max(width, 2), self.app.current_theme.dark
        if not self._drawn or self._drawn[0] != key:
            text = draw(self.shown, *key)
            self._drawn = key, lines_of(text, key[0], self) if text else []
        return self._drawn[1]


def lines_of(text: Text, width: int, widget: Widget) -> list[Text]:
    """The text wrapped, without the cost of wrapping those lines that fit."""
    lines: list[Text] = []
    for line in text.split("\n", allow_blank=True):
        if line.cell_len <= width and "\t" not in line.plain:
            lines.append(line)
        else:
            lines += line.wrap(
                widget.app.console, width, overflow=text.overflow, no_wrap=text.no_wrap
            )
    return lines
