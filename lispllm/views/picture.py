"""What every picture can do, and the two that only arrange things: tables and groups."""

from __future__ import annotations

import csv
import html
import io
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from lispllm.views.scale import Array
from lispllm.views.text import Label, clip, show_label, show_number, spell, widest

if TYPE_CHECKING:
    from rich.console import Console, ConsoleOptions
    from rich.text import Text

Cell = Label | float
Figure = Any  # matplotlib's, which is an optional extra

MAX_ROWS = 64  # of a picture on screen; an export holds everything


@dataclass(frozen=True, kw_only=True, eq=False)
class Picture(ABC):
    """A value drawn. Its notes say under what conditions it was measured."""

    title: str = ""
    notes: Sequence[str] = ()

    @abstractmethod
    def draw(self, width: int, dark: bool) -> Iterator[Text]:
        """The lines between the title and the notes."""

    @abstractmethod
    def records(self) -> Iterator[Sequence[Cell]]:
        """The data as rows of a spreadsheet."""

    @abstractmethod
    def array(self) -> Array:
        """The numbers alone."""

    def plot(self, figure: Figure) -> None:
        """Draw on a matplotlib figure. Pictures made of text keep their text."""
        lines = "\n".join(line.plain for line in self.draw(100, False))
        figure.text(0.02, 0.9, lines, family="monospace", size=8, va="top")

    def text(self, width: int = 80, dark: bool = True) -> Text:
        """The picture as styled terminal text, no line wider than `width`."""
        from rich.text import Text

        width = max(width, 16)
        lines = [*_wrapped(self.title, "bold", width), *self.draw(width, dark)]
        lines += _wrapped(" · ".join(self.notes), "dim italic", width)
        for line in lines:
            line.truncate(width, overflow="ellipsis")
        return Text("\n", no_wrap=True).join(lines)

    def plain(self, width: int = 80) -> str:
        """The picture without colour."""
        return "\n".join(line.rstrip() for line in self.text(width).plain.split("\n"))

    def html(self, width: int = 100) -> str:
        """The picture as an HTML fragment, with all its text escaped."""
        console = _console(width)
        spans = []
        for text, style, _ in self.text(width, dark=False).render(console):
            css = style.get_html_style() if style else ""
            spans.append(
                f'<span style="{css}">{html.escape(text)}</span>' if css else html.escape(text)
            )
        return f'<pre style="line-height:1.2;font-family:monospace">{"".join(spans)}</pre>'

    def csv(self) -> str:
        """The data as CSV in which no label can be taken for a formula."""
        sheet = io.StringIO()
        csv.writer(sheet).writerows(map(_inert, record) for record in self.records())
        return sheet.getvalue()

    def export(self, path: str | PathLike[str]) -> None:
        """Write a .csv, .npy or .png file. Raises ValueError if it cannot be made."""
        target, content = Path(path), io.BytesIO()
        match target.suffix.lower():
            case ".csv":
                content.write(self.csv().encode("utf-8-sig"))  # Excel needs the mark to read UTF-8
            case ".npy":
                np.save(content, self.array(), allow_pickle=False)
            case ".png":
                self._png(content)
            case _:
                raise ValueError(f"cannot export to {target.name}: end it in .csv, .npy or .png")
        if target.suffix.lower() == ".csv" and target.is_file():
            with target.open("rb") as old:
                corner = old.readline(1000).partition(b",")[0]
            if corner and corner != content.getvalue().partition(b",")[0][: len(corner) + 1]:
                raise ValueError(f"{target} holds something else, so it is left alone")
        target.write_bytes(content.getvalue())

    def _png(self, content: io.BytesIO) -> None:
        try:
            from matplotlib import figure, rc_context
        except ImportError:
            raise ValueError("PNG export needs matplotlib: pip install 'lispllm[plot]'") from None
        with rc_context({"text.parse_math": False}):  # a token may hold dollar signs
            page = figure.Figure(figsize=(8, 6), layout="constrained")
            self.plot_titled(page)
            page.savefig(content, format="png", dpi=120)

    def plot_titled(self, figure: Figure) -> None:
        """`plot`, between the title and the notes."""
        self.plot(figure)
        figure.suptitle(show_label(self.title))
        figure.supxlabel(show_label(" · ".join(self.notes)), size="small", color="gray")

    def __str__(self) -> str:
        return self.plain()

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        return {"text/plain": self.plain(), "text/html": self.html()}

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        yield self.text(options.max_width)


@dataclass(frozen=True, eq=False)
class Table(Picture):
    """Rows of labels and numbers under a header."""

    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    def __post_init__(self) -> None:
        for row in self.rows:
            require_each("cells in a row", row, len(self.header))

    def draw(self, width: int, dark: bool) -> Iterator[Text]:
        from rich.text import Text

        rows = [self.header, *self.rows[:MAX_ROWS]]
        cells = [[_show_cell(cell) for cell in row] for row in rows]
        widths = [widest(column) for column in zip(*cells, strict=True)]
        while sum(widths) + 2 * (len(widths) - 1) > width and max(widths) > 4:
            widths[widths.index(max(widths))] -= 1
        numeric = [isinstance(cell, Real) for cell in rows[-1]]
        for index, row in enumerate(cells):
            line = "  ".join(map(clip, row, widths, numeric))
            yield Text(line, style="" if index else "dim underline")
        yield from left_out(len(self.rows))

    def records(self) -> Iterator[Sequence[Cell]]:
        yield self.header
        yield from self.rows

    def array(self) -> Array:
        columns = [c for c in zip(*self.rows, strict=True) if all(isinstance(x, Real) for x in c)]
        return np.array(columns, dtype=float).T


@dataclass(frozen=True, eq=False)
class Group(Picture):
    """Several pictures, one under another."""

    pictures: Sequence[Picture]

    def draw(self, width: int, dark: bool) -> Iterator[Text]:
        from rich.text import Text

        for index, picture in enumerate(self.pictures):
            if index:
                yield Text()
            yield from picture.text(width, dark).split("\n")

    def records(self) -> Iterator[Sequence[Cell]]:
        for picture in self.pictures:
            yield [picture.title]
            yield from picture.records()
            yield []

    def array(self) -> Array:
        arrays = [picture.array() for picture in self.pictures]
        if len({array.shape for array in arrays}) != 1:
            raise ValueError("these pictures differ in shape, so are not one array: export to .csv")
        return np.stack(arrays)

    def plot(self, figure: Figure) -> None:
        count = max(1, len(self.pictures))
        figure.figure.set_figheight(max(6, 3.5 * count))
        parts = figure.subfigures(count, squeeze=False).flat
        for picture, part in zip(self.pictures, parts, strict=False):
            picture.plot_titled(part)


def require_each(what: str, items: Sequence[object] | Array, count: int) -> None:
    """Refuse labels or values that do not pair off with what they describe."""
    if len(items) != count:
        raise ValueError(f"expected {count} {what}, but got {len(items)}")


def left_out(count: int, shown: int = MAX_ROWS) -> Iterator[Text]:
    """A line that owns up to whatever did not fit."""
    from rich.text import Text

    if count > shown:
        yield Text(f"… and {count - shown:,} more", style="dim")


def _console(width: int) -> Console:
    from rich.console import Console

    return Console(width=width, file=io.StringIO(), force_jupyter=False)


def _wrapped(words: str, style: str, width: int) -> list[Text]:
    from rich.text import Text

    line = Text(show_label(words), style=style)
    if line.cell_len > width:
        return list(line.wrap(_console(width), width))
    return [line] if words else []


def _show_cell(cell: Cell) -> str:
    if isinstance(cell, str | bytes):
        return show_label(cell)
    return f"{cell:,}" if isinstance(cell, Integral) else show_number(float(cell))


def _inert(cell: Cell) -> Cell:
    if not isinstance(cell, str | bytes):
        return cell
    text = spell(cell)
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text
