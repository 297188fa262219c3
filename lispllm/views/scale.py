"""From a number to a colour, and to a glyph that says the same without colour."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from lispllm.views.text import show_number

if TYPE_CHECKING:
    from rich.text import Text

Array = NDArray[Any]

LEVELS = 24  # shades on each side of zero
POSITIVE, NEGATIVE = "·░▒▓█", "·-=≡#"
NOT_FINITE = {"nan": "?", "inf": "∞", "-inf": "x"}

# Blue against orange survives the common kinds of colour blindness. Keyed by (dark, negative).
_STOPS = {
    (True, False): [(38, 42, 52), (158, 82, 40), (255, 184, 92)],
    (True, True): [(38, 42, 52), (44, 96, 170), (128, 200, 255)],
    (False, False): [(236, 237, 240), (248, 172, 96), (178, 62, 10)],
    (False, True): [(236, 237, 240), (128, 180, 236), (20, 72, 160)],
}


@dataclass(frozen=True)
class Scale:
    """The range that colours span. It is diverging if it reaches below zero from above it."""

    low: float
    high: float

    @staticmethod
    def fitting(values: Array, diverging: bool | None = None) -> Scale:
        """The scale from zero that holds every finite value, diverging if one is negative."""
        finite = values[np.isfinite(values)]
        low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
        if diverging or (diverging is None and low < 0):
            reach = max(-low, high) or 1.0
            return Scale(-reach, reach)
        return Scale(low, high) if low < 0 and high <= 0 else Scale(0.0, high or 1.0)

    @property
    def diverging(self) -> bool:
        return self.low < 0 < self.high

    def level(self, value: float) -> int:
        """Where a finite value falls, from -LEVELS to LEVELS."""
        if self.diverging:
            share = value / (self.high if value > 0 else -self.low)
        else:
            share = max(0.0, (value - self.low) / ((self.high - self.low) or 1.0))
        return round(LEVELS * max(-1.0, min(1.0, share)))

    def glyph(self, value: float) -> str:
        """One character whose weight of ink shows the value."""
        if not math.isfinite(value):
            return NOT_FINITE[str(float(value))]
        level = self.level(value)
        return (NEGATIVE if level < 0 else POSITIVE)[math.ceil((abs(level) - 1) * 4 / LEVELS)]

    def style(self, value: float, dark: bool, solid: bool = False) -> str:
        """A rich style for text on this value's colour.

        A solid style hides its glyph in the background, to appear wherever colour is removed.
        """
        if math.isfinite(value):
            return _style(self.level(value), dark, solid)
        return "dim" if value < 0 else "bold #ffffff on #c0208c"

    def cell(self, value: float, width: int, dark: bool) -> tuple[str, str]:
        """A patch of colour, as text and style."""
        return self.glyph(value) * width, self.style(value, dark, solid=True)

    def legend(self, dark: bool) -> Text:
        """The ramp between its two ends."""
        from rich.text import Text

        steps = np.linspace(self.low, self.high, 9 if self.diverging else 5).tolist()
        return Text.assemble(
            (show_number(self.low, self.diverging) + " ", "dim"),
            *(self.cell(step, 1 if self.diverging else 2, dark) for step in steps),
            (" " + show_number(self.high, self.diverging), "dim"),
        )


def pool(values: Array, height: int, width: int) -> Array:
    """Shrink a matrix to fit, keeping each patch's most extreme entry, so a lone NaN stays."""
    high = low = values
    for axis, size in enumerate((height, width)):
        if values.shape[axis] > size:
            starts = np.arange(0, values.shape[axis], math.ceil(values.shape[axis] / size))
            high = np.maximum.reduceat(high, starts, axis)
            low = np.minimum.reduceat(low, starts, axis)
    return np.where(-low > high, low, high)


@cache
def _style(level: int, dark: bool, solid: bool) -> str:
    stops = np.array(_STOPS[dark, level < 0])
    red, green, blue = (round(np.interp(abs(level) / LEVELS, [0, 0.5, 1], c)) for c in stops.T)
    paper = f"#{red:02x}{green:02x}{blue:02x}"
    ink = "#101010" if 0.3 * red + 0.59 * green + 0.11 * blue > 135 else "#f0f0f0"
    return f"{paper if solid else ink} on {paper}"
