"""Tokens written where their embeddings fall on a plane."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from rich.cells import cell_len
from rich.text import Text
from textual import events
from textual.message import Message
from textual.widget import Widget

from lispllm.views.scale import Array

Point = tuple[int, str, str]  # a token, its label and a rich style


class Scatter(Widget):
    ALLOW_SELECT = False

    @dataclass
    class Chosen(Message):
        token: int

    def __init__(self) -> None:
        super().__init__()
        self.points: Sequence[Point] = ()
        self.places = np.zeros((0, 2))
        self._cells: dict[tuple[int, int], Point] = {}

    def show(self, points: Sequence[Point], places: Array) -> None:
        """Earlier points have first claim on their places."""
        self.points, self.places = points, places
        self.refresh()

    def render(self) -> Text:
        width, height = self.size
        self._cells = {}
        rows: list[list[tuple[int, Point]]] = [[] for _ in range(height)]
        for point, (x, y) in zip(self.points, self.places.tolist(), strict=True):
            size = cell_len(point[1])
            left, top = round(x * (width - size)), round(y * (height - 1))
            for row in (top, top + 1, top - 1):  # one that finds no room is left out
                cells = [(column, row) for column in range(left - 1, left + size + 1)]
                if left >= 0 and 0 <= row < height and not self._cells.keys() & cells:
                    self._cells |= dict.fromkeys(cells[1:-1], point)
                    rows[row].append((left, point))
                    break
        lines = [Text() for _ in rows]
        for line, placed in zip(lines, rows, strict=True):
            for left, (_, label, style) in sorted(placed):
                line.append(" " * (left - line.cell_len)).append(label, style)
        return Text("\n", no_wrap=True).join(lines)

    def on_click(self, event: events.Click) -> None:
        if point := self._cells.get((event.x, event.y)):
            self.post_message(self.Chosen(point[0]))


def flatten(vectors: Array) -> Array:
    """The directions of these rows on their two principal components, each from 0 to 1."""
    vectors = np.nan_to_num(vectors / np.maximum(np.linalg.norm(vectors, axis=1)[:, None], 1e-9))
    centred = vectors - vectors.mean(axis=0)
    plane = np.linalg.eigh(centred @ centred.T)[1][:, [-1, -min(2, len(vectors))]]
    plane *= np.sign(plane[0]) + (plane[0] == 0)  # an eigenvector's sign is arbitrary
    return (plane - plane.min(axis=0)) / np.maximum(np.ptp(plane, axis=0), 1e-9)  # type: ignore[no-any-return]
