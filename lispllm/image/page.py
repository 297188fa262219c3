"""The page: the definitions that make up the model, and how the live ones differ from them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from lispllm.scheme import Interpreter, Snapshot

from .checks import OPTIONS
from .model import BIASES, MODEL, Head, Model

PAGE = "%page"  # the global that holds it, so that undo covers a change of page


@dataclass(frozen=True, eq=False)
class Page:
    sources: tuple[tuple[str, str], ...]  # each file's name and text, in the order loaded
    names: tuple[str, ...]  # what they define, in reading order
    unedited: Snapshot  # every global as it stood then, the weights included


def edits(lisp: Interpreter) -> list[str]:
    """The globals that the page began with and that have changed, but for sampling options."""
    unedited = lisp[PAGE].unedited
    return [n for n in lisp.changes(unedited) if n in unedited and n not in (PAGE, *OPTIONS)]


def edited_definitions(lisp: Interpreter) -> list[str]:
    """The edits that generation can reach, but for ablation and names that follow the weights."""
    model, used = lisp[MODEL], reached(lisp, ["generate", "next-token", "gpt"])
    following = {n for n in used if n in model and lisp[n] is model.weight(n)}
    return [n for n in edits(lisp) if n in used and n not in following and n != "ablated"]


def reached(lisp: Interpreter, start: Iterable[str]) -> dict[str, set[str]]:
    """The globals that these may come to use, each with the names that it refers to."""
    found: dict[str, set[str]] = {}
    waiting = list(start)
    while waiting:
        name = waiting.pop()
        if name in lisp and name not in found:
            found[name] = lisp.definition(name).references | _captured(lisp, lisp[name])
            waiting += found[name]
    return found


def _captured(lisp: Interpreter, value: Any) -> set[str]:
    """What a closure refers to, with the closures that it holds: an older `attention`, say."""
    names: set[str] = set()
    seen, waiting = set(), [value]
    while waiting:
        procedure = waiting.pop()
        if type(procedure) is FunctionType and procedure not in seen:
            seen.add(procedure)
            names |= lisp.definition_of(procedure).references
            waiting += [cell.cell_contents for cell in procedure.__closure__ or () if _full(cell)]
    return names


def _full(cell: Any) -> bool:
    try:
        cell.cell_contents  # noqa: B018
    except ValueError:
        return False
    return True


def users_of(lisp: Interpreter, name: str) -> list[str]:
    """The definitions of the page, and then of the library, that refer to a name."""
    page = lisp[PAGE].names
    users = [
        user
        for user, binding in lisp.bindings.items()
        if user != name
        and not user.startswith("%")
        and binding.unit
        and (user in page or binding.unit.kind == "library")
        and name in binding.unit.form.text  # quicker than expanding the whole library
        and name in lisp.definition(user).references
    ]
    return sorted(users, key=lambda user: user not in page)


def has_bias(model: Model, accessor: str) -> bool:
    stored = "b-qkv" if accessor in ("bq", "bk", "bv") else accessor
    return any(name.endswith(f".{stored}") and model.array(name).any() for name in model.shapes)


def unnamed_biases(lisp: Interpreter) -> list[str]:
    """The biases that `gpt` never mentions though it mentions their weights. No Lisp runs."""
    used = reached(lisp, ["gpt"])
    return [
        b for w, b in BIASES.items() if w in used and b not in used and has_bias(lisp[MODEL], b)
    ]


def unread_biases(model: Model, reads: set[Any]) -> list[str]:
    """The same, from what one run of `gpt` read."""
    missing = set()
    for key in reads:
        record, name = key if isinstance(key, tuple) else (None, key.partition(".")[2])
        if isinstance(record, Head):
            bias: Any = (record, BIASES.get(name))
        else:
            bias = None if record else key.replace(name, BIASES.get(name, name))
        if name in BIASES and bias and bias not in reads:
            missing.add(BIASES[name])
    return [bias for bias in BIASES.values() if bias in missing and has_bias(model, bias)]
