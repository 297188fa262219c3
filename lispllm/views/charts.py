"""Bars and curves."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np

from lispllm.views.heatmap import flow
from lispllm.views.picture import MAX_ROWS, Cell, Figure, Picture, left_out, require_each
from lispllm.views.scale import Array
from lispllm.views.text import Label, clip, show_label, show_number, widest

if TYPE_CHECKING:
    from rich.text import Text

ORANGE, BLUE, GREEN, PURPLE = "#e08a3c", "#4a90d9", "#3fa876", "#a877d6"  # on light or dark
_BRAILLE = np.array([[1, 8], [2, 16], [4, 32], [64, 128]])  # a character's 4 × 2 dots, as bits


@dataclass(frozen=True, eq=False)
class Bars(Picture):
    """One bar for each label. Negative values reach to the left."""

    labels: Sequence[Label]
    values: Array
    measure: str = "value"
    percent: bool = False  # the values are probabilities, and a full bar is 100%
    marked: Collection[int] = ()  # the bars to point at

    def __post_init__(self) -> None:
        require_each("values, one for each label", self.values, len(self.labels))

    def draw(self, width: int, dark: bool) -> Iterator[Text]:
        from rich.text import Text

        values = self.values[:MAX_ROWS].tolist()
        labels = [show_label(label) for label in self.labels[:MAX_ROWS]]
        finite = [0.0, *filter(math.isfinite, values)]
        low, high = min(finite), 1.0 if self.percent else max(finite)
        numbers = [f"{v:.1%}" if self.percent else show_number(v, low < 0) for v in values]
        margin, digits = min(widest(labels), width // 2 - 2), widest(numbers)
        unit = max(1, min(48, width - margin - digits - 5)) / ((high - low) or 1.0)
        zero = round(-low * unit)
        for index, (label, number, value) in enumerate(zip(labels, numbers, values, strict=True)):
            length = abs(value) * unit if math.isfinite(value) else 0.0
            left = ("█" * round(length) if value < 0 else "").rjust(zero)
            yield Text.assemble(
                ("▶ " if index in self.marked else "  ") if self.marked else "",
                (clip(label, margin), "bold" if index in self.marked else ""),
                (" " + number.rjust(digits) + " ", "dim"),
                (left, BLUE),
                ("│" if low < 0 else "", "dim"),
                (bar(length) if value > 0 else "", ORANGE),
            )
        yield from left_out(len(self.labels))

    def records(self) -> Iterator[Sequence[Cell]]:
        yield ["label", self.measure]
        yield from zip(self.labels, self.values, strict=True)

    def array(self) -> Array:
        return self.values

    def plot(self, figure: Figure) -> None:
        axes, places = figure.subplots(), range(len(self.labels))
        axes.barh(places, self.values, color=[BLUE if v < 0 else ORANGE for v in self.values])
        if len(places) <= MAX_ROWS:
            axes.set_yticks(places, list(map(show_label, self.labels)))
        axes.invert_yaxis()
        axes.set_xlabel(show_label(self.measure))


@dataclass(frozen=True, eq=False)
class Curve(Picture):
    """Named series of (xs, ys), such as a loss over steps.

    The first is a line and the rest are markers, so that they differ without colour.
    """

    series: Mapping[str, tuple[Array, Array]]
    x_axis: str = "step"
    height: int = 10

    def __post_init__(self) -> None:
        for xs, ys in self.series.values():
            require_each("y values, one for each x", ys, len(xs))

    def draw(self, width: int, dark: bool) -> Iterator[Text]:
        from rich.text import Text

        points = self.array()
        points = points[np.isfinite(points).all(axis=1)]
        if not len(points):
            yield Text("no points to draw", style="dim")
            return
        (_, left, low), (_, right, high) = points.min(axis=0), points.max(axis=0)
        ticks = {0: show_number(high), self.height - 1: show_number(low)}
        margin = widest(list(ticks.values()))
        columns = width - margin - 1
        canvas = [[(" ", "")] * columns for _ in range(self.height)]
        keys = []
        inks = zip(cycle("⠒●◆▲"), cycle((ORANGE, BLUE, GREEN, PURPLE)), self.series.items())
        for index, (marker, colour, (name, (_, ys))) in enumerate(inks):
            _, x, y = points[points[:, 0] == index].T
            x = (x - left) / ((right - left) or 1) * (2 * columns - 1)
            y = (high - y) / ((high - low) or 1) * (4 * self.height - 1)
            bits = _dots(x, y, self.height, columns, joined=index == 0)
            for row, column in np.argwhere(bits).tolist():
                canvas[row][column] = marker if index else chr(0x2800 + bits[row, column]), colour
            last = f" {show_number(ys[-1])}" if len(ys) else ""
            keys.append(Text.assemble((marker, colour), f" {show_label(name)}{last}"))
        for row, cells in enumerate(canvas):
            tick = ticks.get(row, "").rjust(margin) + ("┤" if row in ticks else "│")
            yield Text.assemble((tick, "dim"), *cells)
        start, end = show_number(left), f"{show_label(self.x_axis)} {show_number(right)}"
        yield Text(
            " " * margin + "└" + f"{start} ".ljust(columns - len(end) - 1, "─") + " " + end, "dim"
        )
        yield from flow(keys, width)

    def records(self) -> Iterator[Sequence[Cell]]:
        yield ["series", self.x_axis, "value"]
        for name, (xs, ys) in self.series.items():
            yield from ([name, x, y] for x, y in zip(xs, ys, strict=True))

    def array(self) -> Array:
        """A row for each point: the number of its series, x and y."""
        parts = [
            np.column_stack([np.full(len(xs), i), xs, ys])
            for i, (xs, ys) in enumerate(self.series.values())
        ]
        return np.concatenate([np.empty((0, 3)), *parts])

    def plot(self, figure: Figure) -> None:
        axes = figure.subplots()
        for index, (name, (xs, ys)) in enumerate(self.series.items()):
            axes.plot(xs, ys, marker="o" if index else "", label=show_label(name))
        axes.set_xlabel(show_label(self.x_axis))
        axes.legend()


def bar(length: float) -> str:
    """A bar of so many cells, to the nearest eighth."""
    whole, eighths = divmod(round(length * 8), 8)
    return "█" * whole + " ▏▎▍▌▋▊▉"[eighths].strip()


def _dots(x: Array, y: Array, height: int, width: int, joined: bool) -> Array:
    """Points on a grid of dots, as the Braille bits of each character."""
    if joined and len(x) > 1:
        # Points that share a column of dots are averaged, so a noisy loss reads as a line.
        x, owner = np.unique(x.round(), return_inverse=True)
        y = np.bincount(owner, y) / np.bincount(owner)
        between = np.linspace(x[0], x[-1], 8 * width * height)
        x, y = between, np.interp(between, x, y)
    column, row = x.round().astype(int), y.round().astype(int)
    bits = np.zeros((height, width), dtype=int)
    np.bitwise_or.at(bits, (row // 4, column // 2), _BRAILLE[row % 4, column % 2])
    return bits
