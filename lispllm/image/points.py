"""A point says what to probe: a name, and perhaps where. `q`, or `(q layer 1 head 2)`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from lispllm.scheme import (
    Interpreter,
    LispError,
    Pair,
    Site,
    Symbol,
    from_lisp_list,
    is_list,
    to_lisp_list,
)

from .checks import check_heads
from .model import Model

SELECTORS = ("layer", "head", "id", "position", "column", "step", "in", "occurrence")


@dataclass(frozen=True)
class Point:
    name: str
    text: str  # as the user wrote it
    chosen: dict[str, list[Any]]  # what each selector allows
    single: set[str]  # the selectors that were given one value rather than a list

    def allows(self, selector: str, value: Any) -> bool:
        return selector not in self.chosen or value in self.chosen[selector]

    def admits(self, site: Site, layer: int | None, head: int | None, step: int | None) -> bool:
        return (
            self.allows("layer", layer)
            and self.allows("head", head)
            and self.allows("id", (layer, head))
            and self.allows("step", step)
            and self.allows("in", site.definition)
            and self.allows("occurrence", site.occurrence)
        )


def properties(items: list[Any], known: tuple[str, ...], what: str) -> dict[str, Any]:
    """Alternating symbols and values, as a dictionary."""
    names = [item.name if type(item) is Symbol else None for item in items[::2]]
    if len(items) % 2 or not set(names) <= set(known) or len(set(names)) < len(names):
        raise LispError(f"{what} expects any of {', '.join(known)}, each once and with a value")
    return dict(zip(map(str, names), items[1::2], strict=True))


def read_point(datum: Any, lisp: Interpreter, model: Model) -> Point:
    text = lisp.write(datum, limit=120)
    name, *rest = from_lisp_list(datum) if type(datum) is Pair and is_list(datum) else [datum]
    if type(name) is not Symbol:
        raise LispError(f"a probe needs a quoted name, as in 'q or '(q layer 0 head 1); got {text}")
    chosen: dict[str, list[Any]] = {}
    single: set[str] = set()
    for selector, value in properties(rest, SELECTORS, f"probe {text}: after the name it").items():
        listed = from_lisp_list(value) if is_list(value) else [value]
        single |= set() if is_list(value) else {selector}
        if not listed:
            raise LispError(f"probe {text}: an empty list selects no {selector}")
        if selector == "id":
            check_heads(to_lisp_list(listed), model)
            chosen[selector] = [(pair.car, pair.cdr) for pair in listed]
        elif selector == "in":
            chosen[selector] = [lisp.display(item) for item in listed]
        elif all(type(item) is int for item in listed):
            chosen[selector] = listed
        else:
            raise LispError(
                f"probe {text}: {selector} must be a whole number or a list of them. "
                f"To use a variable, write `({name} {selector} ,variable)"
            )
    for selector in ("layer", "head"):
        count = model.config[selector + "s"]
        if not all(0 <= number < count for number in chosen.get(selector, ())):
            raise LispError(f"probe {text}: this model has {selector}s 0 to {count - 1}")
    return Point(name.name, text, chosen, single)


def user_sites(lisp: Interpreter) -> dict[str, list[Site]]:
    """The names bound inside each definition of the page or the user."""
    definitions = (lisp.definition(n) for n, binding in lisp.bindings.items() if binding.unit)
    return {d.name: d.sites for d in definitions if d.origin == "user" and d.kind == "procedure"}


def spellings(sites: list[Site]) -> str:
    """For each of these bindings of one name, the point that picks it out."""
    places = list(dict.fromkeys((s.name, s.definition, s.occurrence) for s in sites))
    owners = [definition for _, definition, _ in places]
    return " ".join(
        f"({name}"
        + f" in {definition}" * bool(definition)
        + f" occurrence {occurrence}" * (owners.count(definition) > 1)
        + ")"
        for name, definition, occurrence in places
    )
