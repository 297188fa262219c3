"""Matrices as colour: a labelled heat map, and the summary that any tensor prints as."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from lispllm.views.picture import MAX_ROWS, Cell, Figure, Picture, require_each
from lispllm.views.scale import NOT_FINITE, Array, Scale, pool
from lispllm.views.text import Label, clip, show_label, show_number, show_shape, widest

if TYPE_CHECKING:
    from rich.text import Text


@dataclass(frozen=True, eq=False)
class HeatMap(Picture):
    """A matrix with named rows and columns: layers × heads, attention, patching."""

    values: Array
    rows: Sequence[Label] = ()  # numbered from 0 when not given
    columns: Sequence[Label] = ()
    row_axis: str = ""  # what a row is: "layer"
    column_axis: str = ""
    diverging: bool | None = None  # by default, when a value is negative
    limits: tuple[float, float] | None = None  # the ends of the scale, by default the data's
    marked: Collection[tuple[int, int]] = ()
    marked_as: str = "ablated"
    ranked: int = 0  # how many of the cells furthest from zero to list

    def __post_init__(self) -> None:
        if self.values.ndim != 2 or not self.values.size:
            raise ValueError(f"a heat map needs a matrix, not {show_shape(self.values.shape)}")
        require_each("row labels", self._labels(0), self.values.shape[0])
        require_each("column labels", self._labels(1), self.values.shape[1])

    @property
    def scale(self) -> Scale:
        return Scale(*self.limits) if self.limits else Scale.fitting(self.values, self.diverging)

    def ranking(self) -> list[tuple[str, float]]:
        """The `ranked` cells furthest from zero, by name."""
        rows, columns = (list(map(show_label, self._labels(axis))) for axis in (0, 1))
        joint = " " if len(self.rows) or len(self.columns) else "."
        order = np.argsort(-np.abs(self.values), axis=None, kind="stable")[: self.ranked]
        cells = (divmod(index, len(columns)) for index in order.tolist())
        return [(rows[r] + joint + columns[c], float(self.values[r, c])) for r, c in cells]

    def draw(self, width: int, dark: bool) -> Iterator[Text]:
        from rich.text import Text

        scale = self.scale
        rows, columns = (list(map(show_label, self._labels(axis))) for axis in (0, 1))
        margin = min(widest(rows), width // 4) + 1
        shown = pool(self.values, MAX_ROWS, width - margin)
        down = math.ceil(len(rows) / MAX_ROWS)
        across = math.ceil(len(columns) / (width - margin))
        cell = min((width - margin) // shown.shape[1], max(6, min(widest(columns) + 1, 10)))
        marked = {(r // down, c // across) for r, c in self.marked}
        for line in _column_heads(columns[::across], cell, numbered=not len(self.columns)):
            yield Text(" " * margin + line, style="dim")
        for r, (label, row) in enumerate(zip(rows[::down], shown.tolist(), strict=True)):
            yield Text.assemble(
                (clip(label, margin - 1, right=True) + " ", "dim"),
                *(draw_cell(v, cell, scale, dark, (r, c) in marked) for c, v in enumerate(row)),
            )
        keys = [f"↓ {show_label(self.row_axis)}"] if self.row_axis else []
        keys += [f"→ {show_label(self.column_axis)}"] if self.column_axis else []
        keys += [f"× {show_label(self.marked_as)}"] if marked else []
        keys += [f"a cell is the extreme of {down} × {across}"] if down * across > 1 else []
        keys += _not_finite(self.values)
        yield from flow([scale.legend(dark), *(Text(key, style="dim") for key in keys)], width)
        if self.ranked:
            yield from flow(
                [
                    Text.assemble((name, "bold"), " ", show_number(value, scale.diverging))
                    for name, value in self.ranking()
                ],
                width,
            )

    def records(self) -> Iterator[Sequence[Cell]]:
        yield [" \\ ".join(filter(None, (self.row_axis, self.column_axis))), *self._labels(1)]
        for label, row in zip(self._labels(0), self.values, strict=True):
            yield [label, *row]

    def array(self) -> Array:
        return self.values

    def plot(self, figure: Figure) -> None:
        axes, scale = figure.subplots(), self.scale
        colours = "RdBu_r" if scale.diverging else "Oranges"
        figure.colorbar(
            axes.imshow(self.values, colours, vmin=scale.low, vmax=scale.high, aspect="auto")
        )
        for axis, ticks in enumerate((axes.set_yticks, axes.set_xticks)):
            labels = self._labels(axis)
            if len(labels) <= MAX_ROWS:
                turn = 90 if axis and len(self.columns) else 0
                ticks(range(len(labels)), list(map(show_label, labels)), rotation=turn)
        for row, column in self.marked:
            axes.text(column, row, "×", ha="center", va="center")
        axes.set(xlabel=show_label(self.column_axis), ylabel=show_label(self.row_axis))

    def _labels(self, axis: int) -> Sequence[Label]:
        given = self.columns if axis else self.rows
        return given if len(given) else [str(i) for i in range(self.values.shape[axis])]


@dataclass(frozen=True, eq=False)
class TensorSummary(Picture):
    """A tensor as its shape, its statistics and a small heat map."""

    values: Array
    height: int = 6  # the most lines that the heat map takes

    def draw(self, width: int, dark: bool) -> Iterator[Text]:
        from rich.text import Text

        values = self.values
        head = Text("tensor " + show_shape(values.shape), style="bold")
        if values.ndim < 2 and values.size <= 8:
            yield from flow([head, *(Text(f"{v:.6g}") for v in values.ravel().tolist())], width)
            return
        facts = [*_statistics(values), *_not_finite(values)]
        yield from flow([head, *(Text(fact, style="dim") for fact in facts)], width)
        if not values.size:
            return
        shown = pool(self._matrix(), self.height, min(width, 64))
        scale = Scale.fitting(shown)
        cell = min(width // shown.shape[1], 7 if shown.shape == self._matrix().shape else 1)
        for row in shown.tolist():
            size = cell if shown.shape[1] <= 8 else min(cell, 2)
            yield Text.assemble(*(draw_cell(value, size, scale, dark) for value in row))
        yield scale.legend(dark)

    def records(self) -> Iterator[Sequence[Cell]]:
        return (list(row) for row in self._matrix())

    def array(self) -> Array:
        return self.values

    def plot(self, figure: Figure) -> None:
        HeatMap(self._matrix()).plot(figure)

    def _matrix(self) -> Array:
        return np.atleast_2d(self.values).reshape(-1, (self.values.shape or (1,))[-1] or 1)


def draw_cell(
    value: float, width: int, scale: Scale, dark: bool, marked: bool = False
) -> tuple[str, str]:
    """One cell of a map as text and style: its number where there is room, else its shade."""
    if marked:
        return "×".center(width), "bold " + scale.style(value, dark)
    if not math.isfinite(value):
        return scale.glyph(value).center(width), scale.style(value, dark)
    if width < 6:
        return scale.cell(value, width, dark)
    reach = max(-scale.low, scale.high)
    if 0.005 <= reach < 0.1:
        number = f"{value:z.3f}".replace("0.", ".", 1)
    elif not 0.1 <= reach < 999:
        number = f"{value:.0e}".replace("e-0", "e-").replace("e+0", "e") if value else "0"
    else:
        number = f"{value:z.{2 if reach < 9.99 else 1 if reach < 99.9 else 0}f}"
    return clip(number, width, right=True), scale.style(value, dark)


def flow(items: Sequence[Text], width: int, gap: str = "  ") -> Iterator[Text]:
    """Lay items side by side, starting a new line rather than splitting one."""
    from rich.text import Text

    line: list[Text] = []
    used = 0
    for item in items:
        if line and used + item.cell_len > width:
            yield Text(gap).join(line)
            line, used = [], 0
        line.append(item)
        used += item.cell_len + len(gap)
    if line:
        yield Text(gap).join(line)


def _column_heads(labels: Sequence[str], cell: int, numbered: bool) -> Iterator[str]:
    longest = widest(labels)
    if longest < cell or longest == 1 or cell >= 6:
        yield "".join(clip(clip(x, min(cell - 1, widest([x])) or 1), cell, True) for x in labels)
    elif numbered:
        stride = longest // cell + 1
        yield "".join(clip(label, cell * stride) for label in labels[::stride]).rstrip()
    else:  # tokens too wide for their columns read downwards
        depth = min(max(map(len, labels)), 6)
        for index in range(depth):
            yield "".join(clip(label[:depth].rjust(depth)[index], cell) for label in labels)


def _statistics(values: Array) -> list[str]:
    finite = np.isfinite(values)
    numbers = values if finite.all() else values[finite]
    if not numbers.size:
        return []
    with np.errstate(over="ignore", invalid="ignore"):
        facts = {"mean": numbers.mean(), "std": numbers.std()}
    facts |= {"min": numbers.min(), "max": numbers.max()}
    return [f"{name} {show_number(float(value))}" for name, value in facts.items()]


def _not_finite(values: Array) -> list[str]:
    odd = values[~np.isfinite(values)]
    counts = {"nan": np.isnan(odd).sum(), "inf": (odd > 0).sum(), "-inf": (odd < 0).sum()}
    return [f"{n:,} {kind} ({NOT_FINITE[kind]})" for kind, n in counts.items() if n]
