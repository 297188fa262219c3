"""Mistakes that would spoil an experiment without a word, turned into errors."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from lispllm.scheme import NIL, Interpreter, LispError, Pair, from_lisp_list, is_list
from lispllm.scheme.printer import to_text

from .model import Model

# The page's sampling options: what each must be, and the test of that.
OPTIONS: dict[str, tuple[str, Any]] = {
    "temperature": ("a number, 0 or more", lambda x: _is_real(x) and 0 <= x < math.inf),
    "sample-k": (
        "a whole number from 1, or #f",
        lambda x: x is False or (type(x) is int and x > 0),
    ),
    "sample-p": (
        "above 0 and at most 1, or #f",
        lambda x: x is False or (_is_real(x) and 0 < x <= 1),
    ),
}


def _is_real(value: Any) -> bool:
    return type(value) in (int, float, Fraction)


def _written(value: Any) -> str:
    return to_text(value, lambda opaque: f"#<{type(opaque).__name__.lower()}>", limit=80)


def check_option(lisp: Interpreter, name: str) -> None:
    must, holds = OPTIONS[name]
    if name in lisp and not holds(lisp[name]):
        raise LispError(f"{name} must be {must}, not {_written(lisp[name])}")


def check_ablated(lisp: Interpreter, model: Model) -> None:
    binding = lisp.bindings.get("ablated")
    if binding and binding.value is not NIL:
        check_heads(binding.value, model)


def check_heads(heads: Any, model: Model) -> None:
    example = "(layer . head) pairs, such as '((0 . 1))"
    if not is_list(heads):
        raise LispError(f"ablated must be a list of {example}, not {_written(heads)}")
    layers, each = model.config["layers"], model.config["heads"]
    for entry in from_lisp_list(heads):
        if not (type(entry) is Pair and type(entry.car) is type(entry.cdr) is int):
            raise LispError(f"ablated must hold {example}, with the dot; not {_written(entry)}")
        if not (0 <= entry.car < layers and 0 <= entry.cdr < each):
            raise LispError(
                f"ablated: {_written(entry)} is no head of this model, "
                f"which has layers 0 to {layers - 1} and heads 0 to {each - 1}"
            )


def check_ids(ids: Sequence[int], count: int, what: str = "token id") -> None:
    if ids and not 0 <= min(ids) <= max(ids) < count:
        wrong = next(i for i in ids if not 0 <= i < count)
        raise LispError(f"{what} {wrong} is out of range: it must be from 0 to {count - 1}")
