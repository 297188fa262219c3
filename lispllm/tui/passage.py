"""A model's text as it grows: the prompt in bold, and each token tinted by its probability."""

import math
from bisect import bisect_left, bisect_right

from rich.cells import chop_cells
from rich.text import Text
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from lispllm.tui.canvas import strip_of
from lispllm.tui.runs import Run
from lispllm.views import safe
from lispllm.views.scale import Scale

SURPRISE = Scale(0.0, 16.0)  # in nats; only the pale end is used, so that the text stays legible
LEAST, MOST = 0.7, 6.0
PARTING, CONTEXT = "▶", "┊"


class Passage(ScrollView, can_focus=True):
    """Only new tokens are laid out and only visible lines drawn, so a frame's cost stays level."""

    def __init__(self) -> None:
        super().__init__()
        self._run, self._window = Run(), 0
        self._parting: int | None = None
        self._laid_for: object = None
        self._text = ""
        self._tokens = [0]  # where each token starts in the text, and where the last one ends
        self._lines = [0]
        self._marks: list[int] = []
        self._drawn: dict[int, object] = {}

    def show(self, run: Run, context: int, parting: int | None) -> None:
        jump = run is not self._run or parting != self._parting
        self._run, self._window, self._parting = run, context, parting
        self.on_resize(jump=jump)

    def on_resize(self, _: object = None, jump: bool = True) -> None:
        run, width, height = self._run, max(2, self.size.width - 1), self.size.height
        if self._laid_for != (key := (id(run.draws), self._parting, run.done, width, height)):
            self._laid_for, self._text, self._tokens, self._lines = key, "", [0], [0]
            self._marks = []
        parted = None if self._parting is None else len(run.pieces) + self._parting
        self._extend(parted, inline=height < 8)  # too few lines to spend on line breaks
        self._wrap(width)
        # A new height lays the whole screen out again, so a growing text takes a page at a time.
        pages = math.ceil(len(self._lines) / max(height, 1))
        self.virtual_size = Size(0, max(height, len(self._lines) if run.done else pages * height))
        if jump:
            line = bisect_right(self._lines, self._tokens[parted]) - 1 if parted else 0
            self.scroll_to(y=max(0, line - height // 2), animate=False, immediate=True, force=True)
        for row in range(self.scroll_offset.y, self.scroll_offset.y + height):
            if jump or self._drawn.get(row) != self._look(row):
                self.refresh_line(row)

    def render_line(self, y: int) -> Strip:
        row, dark = y + self.scroll_offset.y, self.app.current_theme.dark
        self._drawn[row] = self._look(row)
        start, end, tokens = self._extent(row)
        line = Text(self._text[start:end].rstrip("\n"))
        for token in tokens:
            left, right = (max(0, at - start) for at in self._tokens[token : token + 2])
            line.stylize(self._style(token, dark), left, right)
        for mark in self._marks:
            if start <= mark < end:
                line.stylize("bold not dim reverse", mark - start, mark - start + 1)
        return strip_of(line, self)

    def _extent(self, row: int) -> tuple[int, int, range]:
        """Where a line starts and ends in the text, and its tokens."""
        if row >= len(self._lines):
            return 0, 0, range(0)
        start, end = [*self._lines[row : row + 2], len(self._text)][:2]
        last = min(bisect_right(self._tokens, end), len(self._tokens) - 1)
        return start, end, range(bisect_right(self._tokens, start) - 1, last)

    def _look(self, row: int) -> object:
        """While this stays the same, so does the line."""
        start, end, tokens = self._extent(row)
        return tokens and (self._laid_for, start, end, bisect_left(tokens, self._forgotten))

    @property
    def _forgotten(self) -> int:
        return len(self._run.pieces) + len(self._run.draws) - self._window

    def _extend(self, parted: int | None, inline: bool) -> None:
        run, first = self._run, len(self._tokens) - 1
        new = run.pieces[first:] + [d.text for d in run.draws[max(0, first - len(run.pieces)) :]]
        for token, piece in enumerate(new, first):
            marks = CONTEXT * (run.done and token == self._forgotten > 0) + PARTING * (
                token == parted
            )
            self._marks += range(len(self._text), len(self._text) + len(marks))
            shown = safe(piece).replace("\t", "⇥")
            self._text += marks + (shown.replace("\n", "↵") if inline else shown)
            self._tokens.append(len(self._text))

    def _wrap(self, width: int) -> None:
        while True:
            start = self._lines[-1]
            ahead, newline, _ = self._text[start : start + 2 * width].partition("\n")
            fits = (chop_cells(ahead, width) or [""])[0]
            if fits != ahead or len(ahead) == 2 * width:
                self._lines.append(start + (max(map(fits.rfind, " ↵")) + 1 or len(fits) or 1))
            elif newline:
                self._lines.append(start + len(ahead) + 1)
            else:
                return

    def _style(self, token: int, dark: bool) -> str:
        step, draws = token - len(self._run.pieces), self._run.draws
        faded = "dim italic " * (token < self._forgotten)
        if step < 0:
            return faded or "bold"
        probability = draws[step].probability if step < len(draws) else None
        surprise = 0.0 if probability is None else -math.log(max(probability, math.exp(-MOST)))
        return faded + SURPRISE.style(surprise, dark) * (surprise > LEAST)
