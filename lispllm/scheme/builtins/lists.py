"""Pairs and lists. Procedures are called from plain loops: a generator would use the C stack."""

from collections.abc import Iterator
from itertools import product
from typing import Any

from ..errors import ArgumentError
from ..numerals import Number, simplest
from ..registry import builtin, made
from ..runtime import apply, calls_directly, run
from ..values import (
    NIL,
    Pair,
    Procedure,
    check_length,
    from_lisp_list,
    is_list,
    to_lisp_list,
    unroll,
)


def checked_pair(value: Any) -> Pair:
    if type(value) is not Pair:
        raise ArgumentError("expected a pair, got", value)
    return value


def checked_procedure(value: Any) -> None:
    if not callable(value):
        raise ArgumentError("expected a procedure, got", value)


def _count(value: Any) -> int:
    if type(value) is not int or value < 0:
        raise ArgumentError("expected a whole number from 0 up, got", value)
    return value


def accessors() -> Iterator[Procedure]:
    def accessor(path: tuple[str, ...]) -> Procedure:
        def access(pair: Any) -> Any:
            for step in reversed(path):
                pair = checked_pair(pair).car if step == "a" else checked_pair(pair).cdr
            return pair

        return access

    def ordinal(index: int) -> Procedure:
        return lambda items: list_ref(items, index)

    for path in (path for depth in (1, 2, 3, 4) for path in product("ad", repeat=depth)):
        parts = " of the ".join("first part" if step == "a" else "rest" for step in path)
        yield made(f"c{''.join(path)}r", f"The {parts} of a pair.", accessor(path), checked=False)
    for index, name in enumerate(("first", "second", "third")):
        yield made(name, f"The {name} item of a list.", ordinal(index), checked=False)


@builtin(checked=False)
def cons(first: Any, rest: Any) -> Pair:
    """A new pair. If rest is a list, this is that list with first in front."""
    return Pair(first, rest)


@builtin("set-car!")
def set_car(pair: Pair, value: Any) -> None:
    """Replaces the first part of a pair."""
    pair.car = value


@builtin("set-cdr!")
def set_cdr(pair: Pair, value: Any) -> None:
    """Replaces the rest of a pair."""
    pair.cdr = value


@builtin("pair?", checked=False)
def is_pair(value: Any) -> bool:
    """Whether the value is a pair."""
    return type(value) is Pair


@builtin("null?", checked=False)
def is_null(value: Any) -> bool:
    """Whether the value is the empty list."""
    return value is NIL


@builtin("list?", checked=False)
def is_proper(value: Any) -> bool:
    """Whether the value is a list: pairs that end in the empty list."""
    return is_list(value)


@builtin("list", checked=False)
def list_of(*item: Any) -> Any:
    """The list of the arguments."""
    return to_lisp_list(item)


@builtin("cons*", checked=False)
def cons_star(first: Any, *item: Any) -> Any:
    """The last argument with the others consed in front."""
    return to_lisp_list([first, *item[:-1]], item[-1]) if item else first


@builtin()
def make_list(length: int, fill: Any = False) -> Any:
    """A list of one value, repeated."""
    return to_lisp_list([fill] * check_length(length))


@builtin(checked=False)
def iota(count: Any, start: Any = 0, step: Any = 1) -> Any:
    """A list of count numbers: (iota 3) is (0 1 2)."""
    check_length(_count(count))
    for number in (start, step):
        if type(number) is bool or not isinstance(number, Number):
            raise ArgumentError("expected a number, got", number)
    if type(start) is int and type(step) is int and step:
        return to_lisp_list(range(start, start + count * step, step))
    return to_lisp_list([simplest(start + index * step) for index in range(count)])


@builtin(checked=False)
def length(items: Any) -> int:
    """The number of items in a list."""
    return len(from_lisp_list(items))


@builtin(checked=False)
def append(*items: Any) -> Any:
    """The lists joined into one."""
    front: list[Any] = []
    for part in items[:-1]:
        front += from_lisp_list(part)
        check_length(len(front))
    return to_lisp_list(front, items[-1] if items else NIL)


@builtin(checked=False)
def snoc(items: Any, item: Any) -> Any:
    """The list with one more item at its end."""
    return to_lisp_list(from_lisp_list(items), Pair(item, NIL))


@builtin(checked=False)
def reverse(items: Any) -> Any:
    """The list, last item first."""
    return to_lisp_list(from_lisp_list(items)[::-1])


@builtin("list-tail", "drop", checked=False)
def list_tail(items: Any, count: Any) -> Any:
    """The list without its first count items."""
    rest = items if items is NIL or count == 0 else checked_pair(items)
    for _ in range(check_length(_count(count))):
        if type(rest) is not Pair:
            raise ArgumentError(f"cannot go past {count} items of", items)
        rest = rest.cdr
    return rest


def _cell(items: Any, index: Any) -> Pair:
    rest = items
    for _ in range(check_length(_count(index))):
        if type(rest) is not Pair:
            break
        rest = rest.cdr
    if type(rest) is not Pair:
        raise ArgumentError(f"there is no item {index} (counting from 0) in", items)
    return rest


@builtin(checked=False)
def list_ref(items: Any, index: Any) -> Any:
    """The item at an index, counting from 0."""
    return _cell(items, index).car


@builtin(checked=False)
def nth(index: Any, items: Any) -> Any:
    """The item at an index, counting from 0."""
    return _cell(items, index).car


@builtin("list-set!")
def list_set(items: Any, index: int, value: Any) -> None:
    """Replaces the item at an index."""
    _cell(items, index).car = value


@builtin("take", "list-head")
def take(items: Any, count: int) -> Any:
    """The first count items."""
    list_tail(items, count)
    taken = []
    for _ in range(count):
        taken.append(items.car)
        items = items.cdr
    return to_lisp_list(taken)


@builtin(checked=False)
def last_n(n: Any, items: Any) -> Any:
    """The last n items, or all of them if there are fewer."""
    extra = len(from_lisp_list(items)) - _count(n)
    return list_tail(items, extra) if extra > 0 else items


@builtin()
def last(items: list[Any]) -> Any:
    """The last item."""
    if not items:
        raise ArgumentError("the list is empty")
    return items[-1]


@builtin()
def list_copy(items: Any) -> Any:
    """A list of new pairs with the same items."""
    cars, end = unroll(items)
    if type(end) is Pair:
        raise ArgumentError("the list is circular")
    return to_lisp_list(cars, end)


def _rows(lists: tuple[Any, ...]) -> list[tuple[Any, ...]]:
    """The lists side by side, as far as the shortest goes. Some may be circular, but not all."""
    unrolled = [unroll(items) for items in lists]
    for items, (_, end) in zip(lists, unrolled, strict=True):
        if end is not NIL and type(end) is not Pair:
            raise ArgumentError("expected a list, got", items)
    lengths = [len(cars) for cars, end in unrolled if end is NIL]
    if not lengths:
        raise ArgumentError("expected a list that ends, got", lists[0])
    count = min(lengths)
    columns = [
        cars if end is NIL else from_lisp_list(take(items, count))
        for items, (cars, end) in zip(lists, unrolled, strict=True)
    ]
    return list(zip(*columns, strict=False))


def _mapped(procedure: Procedure, lists: tuple[Any, ...]) -> list[Any]:
    return [run((None, procedure, row)) for row in _rows(lists)]


@builtin("map", checked=False)
@calls_directly(1)
def map_lists(procedure: Any, items: Any, *more: Any) -> Any:
    """The list of the procedure's results for each item, or for several lists side by side."""
    checked_procedure(procedure)
    if more:
        return to_lisp_list(_mapped(procedure, (items, *more)))
    results = []
    for item in from_lisp_list(items):
        result = procedure(item)
        results.append(run(result) if type(result) is tuple else result)
    return to_lisp_list(results)


@builtin()
def for_each(procedure: Procedure, items: Any, *more: Any) -> None:
    """Calls the procedure on each item in order, for its effect."""
    for row in _rows((items, *more)):
        run((None, procedure, row))


@builtin("fold", "fold-left", checked=False)
@calls_directly(2)
def fold(procedure: Any, total: Any, items: Any, *more: Any) -> Any:
    """Threads a value through a list: (fold f x '(a b)) is (f (f x a) b)."""
    checked_procedure(procedure)
    if more:
        for row in _rows((items, *more)):
            total = run((None, procedure, (total, *row)))
        return total
    for item in from_lisp_list(items):
        total = procedure(total, item)
        if type(total) is tuple:
            total = run(total)
    return total


@builtin()
def fold_right(procedure: Procedure, total: Any, items: Any, *more: Any) -> Any:
    """Folds from the far end: (fold-right f x '(a b)) is (f a (f b x))."""
    for row in reversed(_rows((items, *more))):
        total = run((None, procedure, (*row, total)))
    return total


@builtin()
def reduce(procedure: Procedure, default: Any, items: list[Any]) -> Any:
    """Folds the rest of a list into its first item, or gives the default for an empty list."""
    return fold(procedure, items[0], to_lisp_list(items[1:])) if items else default


@builtin()
def append_map(procedure: Procedure, items: Any, *more: Any) -> Any:
    """Maps, and joins the lists that result."""
    return append(*_mapped(procedure, (items, *more)), NIL)


@builtin()
def filter_map(procedure: Procedure, items: Any, *more: Any) -> Any:
    """Maps, and keeps the results that are not #f."""
    return to_lisp_list([x for x in _mapped(procedure, (items, *more)) if x is not False])


@builtin("filter")
def keep(test: Procedure, items: list[Any]) -> Any:
    """The items that pass the test."""
    return to_lisp_list([item for item in items if apply(test, item) is not False])


@builtin()
def remove(test: Procedure, items: list[Any]) -> Any:
    """The items that fail the test."""
    return to_lisp_list([item for item in items if apply(test, item) is False])


@builtin()
def count(test: Procedure, items: Any, *more: Any) -> int:
    """How many items pass the test."""
    return sum(result is not False for result in _mapped(test, (items, *more)))


@builtin()
def list_index(test: Procedure, items: Any, *more: Any) -> Any:
    """The index of the first item that passes the test, or #f."""
    for index, row in enumerate(_rows((items, *more))):
        if run((None, test, row)) is not False:
            return index
    return False


@builtin()
def find(test: Procedure, items: Any) -> Any:
    """The first item that passes the test, or #f."""
    index = list_index(test, items)
    return False if index is False else list_ref(items, index)


@builtin("any")
def any_passes(test: Procedure, items: Any, *more: Any) -> Any:
    """The first result of the test that is not #f, or else #f."""
    for row in _rows((items, *more)):
        if (result := run((None, test, row))) is not False:
            return result
    return False


@builtin()
def every(test: Procedure, items: Any, *more: Any) -> Any:
    """#f if any item fails the test, or else the test's last result."""
    result = True
    for row in _rows((items, *more)):
        if (result := run((None, test, row))) is False:
            break
    return result


@builtin("zip")
def zip_lists(items: Any, *more: Any) -> Any:
    """The lists side by side: (zip '(1 2) '(a b)) is ((1 a) (2 b))."""
    return to_lisp_list([to_lisp_list(row) for row in _rows((items, *more))])
