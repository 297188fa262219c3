"""Sorting lists, and searching them for an item."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ..equality import eqv, fingerprint
from ..registry import builtin
from ..runtime import apply
from ..values import NIL, Procedure, Symbol, from_lisp_list, to_lisp_list
from .lists import checked_pair, checked_procedure

if TYPE_CHECKING:
    from ..interpreter import Interpreter


@builtin()
def delete_duplicates(items: list[Any]) -> Any:
    """The list with only the first of any items that are equal?."""
    firsts: dict[Any, Any] = {}
    for item in items:
        firsts.setdefault(fingerprint(item), item)
    return to_lisp_list(firsts.values())


def _merge_sort(items: list[Any], less: Procedure) -> list[Any]:
    if len(items) < 2:
        return list(items)
    middle = len(items) // 2
    left, right = _merge_sort(items[:middle], less)[::-1], _merge_sort(items[middle:], less)[::-1]
    merged = []
    while left and right:
        merged.append((left if apply(less, right[-1], left[-1]) is False else right).pop())
    return merged + left[::-1] + right[::-1]


@builtin()
def sort(items: Any, less: Procedure) -> Any:
    """A list or vector in the order that less gives: (sort items <). Ties keep their order."""
    if type(items) is list:
        return _merge_sort(items, less)
    return to_lisp_list(_merge_sort(from_lisp_list(items), less))


Same = Callable[[Any, Any], bool]


def _member(item: Any, items: Any, same: Same) -> Any:
    for candidate in from_lisp_list(items):
        if same(item, candidate):
            return items
        items = items.cdr
    return False


def _assoc(key: Any, entries: Any, same: Same) -> Any:
    for entry in from_lisp_list(entries):
        if same(key, checked_pair(entry).car):
            return entry
    return False


@builtin("memv", "memq", checked=False)
def memv(item: Any, items: Any) -> Any:
    """The list from the first item that is eqv? to this one, or #f."""
    return _member(item, items, eqv)


@builtin("assv", "assq", checked=False)
def assv(key: Any, entries: Any) -> Any:
    """The first pair in a list of pairs whose car is eqv? to the key, or #f."""
    return _assoc(key, entries, eqv)


class Searches:
    def __init__(self, lisp: "Interpreter") -> None:
        self.lisp = lisp

    def comparison(self, wanted: Any, same: Any) -> Same:
        if same is None:
            return eqv if type(wanted) in (int, Symbol) else self.lisp.equal
        checked_procedure(same)
        return lambda a, b: apply(same, a, b) is not False

    @builtin(checked=False)
    def member(self, item: Any, items: Any, same: Any = None) -> Any:
        """The list from the first item that is equal? to this one, or #f."""
        return items is not NIL and _member(item, items, self.comparison(item, same))

    @builtin(checked=False)
    def assoc(self, key: Any, entries: Any, same: Any = None) -> Any:
        """The first pair in a list of pairs whose car is equal? to the key, or #f."""
        return _assoc(key, entries, self.comparison(key, same))

    @builtin()
    def delete(self, item: Any, items: list[Any]) -> Any:
        """The list without the items that are equal? to this one."""
        return to_lisp_list([other for other in items if not self.lisp.equal(item, other)])
