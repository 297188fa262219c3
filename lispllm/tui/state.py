"""What the screen knows of the image: a copy, taken on the evaluator thread after each change."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lispllm.image import Image
from lispllm.image.listing import Listing, listing
from lispllm.image.model import MODEL
from lispllm.scheme import LispError, Pair, from_lisp_list, is_list
from lispllm.scheme.printer import to_text

NUMBERS = ("temperature", "sample-k", "sample-p", "*seed*", "*length*")
MAX_LENGTH = 10_000


@dataclass(frozen=True)
class State:
    version: int
    name: str
    config: Mapping[str, Any]
    weights: int
    token_bytes: Callable[[int], bytes]
    listing: Listing
    conditions: list[str]  # how the live model differs from the unedited one
    ablated: list[tuple[int, int]]
    prompt: str
    seed: int
    length: int
    choices: dict[int, int]
    written: dict[str, str]  # each of NUMBERS that is defined, as Lisp writes it
    names: list[str]

    @staticmethod
    def of(image: Image) -> "State":
        lisp = image.lisp
        trained = image.page.unedited[MODEL].value is not image.history.opened[MODEL].value
        return State(
            version=image.history.version,
            name=Path(image.model.checkpoint.name).name + " (trained)" * trained,
            config=image.model.config,
            weights=image.model.count(),
            token_bytes=image.model.tokenizer.token_bytes,
            listing=listing(image),
            conditions=image.conditions(),
            ablated=_pairs(lisp["ablated"]) or [] if "ablated" in lisp else [],
            prompt=str(lisp["*prompt*"]),
            seed=lisp["*seed*"],
            length=lisp["*length*"],
            choices=dict(_pairs(lisp["*choices*"]) or []),
            written={name: lisp.write(lisp[name], limit=30) for name in NUMBERS if name in lisp},
            names=sorted(lisp.names()),
        )


def check_controls(image: Image) -> None:
    """Refuse a value that a control cannot take."""
    lisp = image.lisp
    rules: dict[str, tuple[str, Callable[[Any], bool]]] = {
        "*prompt*": ("a string", lambda x: isinstance(x, str)),
        "*seed*": ("a whole number", lambda x: type(x) is int),
        "*length*": (f"from 1 to {MAX_LENGTH:,}", lambda x: type(x) is int and 0 < x <= MAX_LENGTH),
        "*choices*": ("a list of (step . token) pairs", lambda x: _pairs(x) is not None),
    }
    for name, (must, holds) in rules.items():
        if not holds(lisp[name]):
            raise LispError(f"{name} must be {must}, not {lisp.write(lisp[name], limit=60)}")


def literal(text: str) -> str:
    """Text as Lisp source."""
    return to_text(text, repr)


def to_field(text: str) -> str:
    """Text for a box one line high: as in a Lisp string, but with bare quotes."""
    return literal(text)[1:-1].replace('\\"', '"')


def from_field(typed: str) -> str:
    """The Lisp string for what was typed in a box. A backslash that starts no escape is itself."""
    escapes = r'(\\[abntr\\]|\\x[0-9a-f]+;)|["\\]'
    return '"' + re.sub(escapes, lambda match: match[1] or "\\" + match[0], typed) + '"'


def _pairs(value: Any) -> list[tuple[int, int]] | None:
    items: list[Any] = from_lisp_list(value) if is_list(value) else [None]
    if all(type(item) is Pair and type(item.car) is type(item.cdr) is int for item in items):
        return [(item.car, item.cdr) for item in items]
    return None
