"""A graph again on other feeds, without building its nodes until something looks at them.

A cached plan needs only a tensor's form and feeds, so most such copies are never looked into.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from .graph import Feed, Tensor, upward

Known = Callable[[], dict[Tensor, Tensor]]


def copy_of(original: Tensor, moved: dict[Feed, Feed], known: Known) -> Tensor:
    """`original` with some feeds replaced. `known` gives the nodes that have a copy already."""
    return Tensor(original.form, _Arguments(original, moved, known), _feeds(original, moved))


def _feeds(t: Tensor, moved: dict[Feed, Feed]) -> tuple[Feed, ...]:
    return tuple(map(moved.get, t.feeds, t.feeds))


class _Arguments(Sequence[Tensor]):
    def __init__(self, original: Tensor, moved: dict[Feed, Feed], known: Known) -> None:
        self.original, self.moved, self.known = original, moved, known
        self.built: list[Tensor] = []

    def __len__(self) -> int:
        return len(self.original.args)

    def __getitem__(self, index: Any) -> Any:
        self.built = self.built or self.build()
        return self.built[index]

    def build(self) -> list[Tensor]:
        copies, still = self.known(), self.moved.keys().isdisjoint
        for t in upward(self.original.args, lambda t: () if still(t.feeds) else t.args):
            if t not in copies and not still(t.feeds):
                args = tuple([copies.get(arg, arg) for arg in t.args])
                copy = copies[t] = Tensor(t.form, args, _feeds(t, self.moved))
                copy.value = None if args else copy.feeds[0].value
        return [copies.get(arg, arg) for arg in self.original.args]
