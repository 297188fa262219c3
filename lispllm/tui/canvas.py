"""A widget that shows a picture, drawn again for each width and theme."""

from collections.abc import Callable

from rich.text import Text
from textual.geometry import Size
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


class Canvas(Widget):
    """As tall as what it shows."""

    def __init__(self, shown: Shown = "", id: str | None = None, classes: str = "") -> None:
        super().__init__(id=id, classes=classes)
        self.shown = shown
        self._drawn: tuple[object, Text] = (None, Text())

    def show(self, shown: Shown) -> None:
        self.shown, self._drawn = shown, (None, Text())
        self.refresh(layout=self.styles.is_auto_height or self.styles.is_auto_width)

    def render(self) -> Text:
        return self._text(self.size.width)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        text = self._text(width)
        return len(text.wrap(self.app.console, max(width, 1))) if text else 0

    def _text(self, width: int) -> Text:
        key = (width, self.app.current_theme.dark)
        if self._drawn[0] != key:
            self._drawn = key, draw(self.shown, *key)
        return self._drawn[1]
