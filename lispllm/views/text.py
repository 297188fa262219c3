"""Text from a user or a model, made fit to show."""

import re
from collections.abc import Sequence

Label = str | bytes  # bytes are a token's own, which need not be whole characters

# Controls start escape sequences, direction marks reorder the screen, and surrogates cannot print.
_UNSAFE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)
_BLANKS = str.maketrans({" ": "␣", "\n": "↵", "\t": "⇥"})


def safe(text: str) -> str:
    """The text with everything that a terminal would obey made visible. Lines and tabs stay."""
    return _UNSAFE.sub(lambda match: _stand_in(match[0]), text)


def show_token(token: Label) -> str:
    """A token on one line, with every byte of it visible."""
    shown = spell(token).translate(_BLANKS)
    return "".join(c if c.isprintable() else _stand_in(c) for c in shown) or "∅"


def show_label(label: Label) -> str:
    """A token as `show_token` has it, and any other label as one safe line."""
    if isinstance(label, bytes):
        return show_token(label)
    return safe(label).replace("\n", "↵").replace("\t", "⇥")


def spell(label: Label) -> str:
    """A label as safe text, with the bytes of a partial character in hexadecimal."""
    return safe(label.decode("utf-8", "surrogateescape") if isinstance(label, bytes) else label)


def show_number(value: float, sign: bool = False) -> str:
    """Three significant digits, or a whole number from 1,000 to a million."""
    plus = "+" if sign else ""
    return f"{value:{plus}.0f}" if 999.5 <= abs(value) < 1e6 else f"{value + 0.0:{plus}.3g}"


def show_shape(shape: Sequence[int]) -> str:
    """A shape as it is written everywhere: [6 × 128]."""
    return "[" + " × ".join(map(str, shape)) + "]"


def clip(text: str, width: int, right: bool = False) -> str:
    """The text cut or padded to exactly `width` terminal cells."""
    from rich.cells import cell_len, set_cell_size

    if cell_len(text) > width:
        return set_cell_size(text, width - 1) + "…" if width > 1 else set_cell_size(text, width)
    padding = " " * (width - cell_len(text))
    return padding + text if right else text + padding


def widest(texts: Sequence[str]) -> int:
    """The terminal cells that the longest of the texts takes."""
    from rich.cells import cell_len

    return max(map(cell_len, texts), default=0)


def _stand_in(character: str) -> str:
    code = ord(character)
    if code < 0x20:
        return chr(0x2400 + code)  # Unicode's control pictures: ␛ for escape
    if 0xDC80 <= code <= 0xDCFF:
        return f"‹{code - 0xDC00:02x}›"  # a byte that surrogateescape carried
    return f"‹U+{code:04X}›"
