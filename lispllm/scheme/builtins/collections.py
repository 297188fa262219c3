"""Vectors and hash tables."""

from collections.abc import Sized
from typing import TYPE_CHECKING, Any, TypeVar

from ..equality import fingerprint
from ..errors import ArgumentError
from ..registry import builtin
from ..runtime import apply, run, tail_call
from ..values import HashTable, Pair, Procedure, check_length, to_lisp_list

# To the argument checks, a bare `list` is a vector and `list[...]` is a Lisp list.
if TYPE_CHECKING:
    Vector = list[Any]
else:
    Vector = list

S = TypeVar("S", str, list[Any])


def checked_index(items: Sized, index: int) -> int:
    if not 0 <= index < len(items):
        raise ArgumentError(f"the length is {len(items)}, so there is no index", index)
    return index


def section(items: S, start: int, end: int | None) -> S:
    end = len(items) if end is None else end
    if not 0 <= start <= end <= len(items):
        raise ArgumentError(f"the length is {len(items)}, so there is no range", start, end)
    return items[start:end]


def copy_into(target: list[Any], at: int, items: list[Any]) -> None:
    section(target, at, at + len(items))
    target[at : at + len(items)] = items


@builtin("vector?", checked=False)
def is_vector(value: Any) -> bool:
    """Whether the value is a vector."""
    return type(value) is list


@builtin("vector", checked=False)
def vector_of(*item: Any) -> Vector:
    """The vector of the arguments."""
    return list(item)


@builtin()
def make_vector(length: int, fill: Any = 0) -> Vector:
    """A vector of one value, repeated."""
    return [fill] * check_length(length)


@builtin()
def vector_length(vector: Vector) -> int:
    """The number of items."""
    return len(vector)


def _slot(vector: Any, index: Any) -> int:
    if type(vector) is not list:
        raise ArgumentError("expected a vector, got", vector)
    if type(index) is not int:
        raise ArgumentError("expected an integer, got", index)
    return checked_index(vector, index)


@builtin(checked=False)
def vector_ref(vector: Any, index: Any) -> Any:
    """The item at an index, counting from 0."""
    return vector[_slot(vector, index)]


@builtin("vector-set!", checked=False)
def vector_set(vector: Any, index: Any, value: Any) -> None:
    """Replaces the item at an index."""
    vector[_slot(vector, index)] = value


@builtin("vector->list")
def vector_to_list(vector: Vector, start: int = 0, end: int | None = None) -> Any:
    """The list of a vector's items."""
    return to_lisp_list(section(vector, start, end))


@builtin("list->vector")
def list_to_vector(items: list[Any]) -> Vector:
    """The vector of a list's items."""
    return items


@builtin()
def vector_copy(vector: Vector, start: int = 0, end: int | None = None) -> Vector:
    """A new vector of the items from start up to end."""
    return section(vector, start, end)


@builtin("vector-copy!")
def vector_copy_into(
    target: Vector, at: int, vector: Vector, start: int = 0, end: int | None = None
) -> None:
    """Copies items into the target, from its index at."""
    copy_into(target, at, section(vector, start, end))


@builtin("vector-fill!")
def vector_fill(vector: Vector, fill: Any, start: int = 0, end: int | None = None) -> None:
    """Replaces the items with one value."""
    copy_into(vector, start, [fill] * len(section(vector, start, end)))


@builtin()
def vector_append(*vector: Vector) -> Vector:
    """The vectors joined into one."""
    check_length(sum(map(len, vector)))
    return [item for part in vector for item in part]


@builtin()
def vector_map(procedure: Procedure, vector: Vector, *more: Vector) -> Vector:
    """The vector of the procedure's results for each item."""
    return [run((None, procedure, row)) for row in zip(vector, *more, strict=False)]


@builtin()
def vector_for_each(procedure: Procedure, vector: Vector, *more: Vector) -> None:
    """Calls the procedure on each item in order, for its effect."""
    for row in zip(vector, *more, strict=False):
        run((None, procedure, row))


@builtin()
def make_hash_table() -> HashTable:
    """An empty table. Its keys are compared by equal?, and kept in the order they came."""
    return HashTable()


@builtin("hash-table?", checked=False)
def is_hash_table(value: Any) -> bool:
    """Whether the value is a hash table."""
    return type(value) is HashTable


@builtin("hash-table-set!")
def hash_table_set(table: HashTable, key: Any, value: Any) -> None:
    """Stores a value under a key."""
    table.entries[fingerprint(key)] = (key, value)


@builtin()
def hash_table_ref(table: HashTable, key: Any, otherwise: Procedure | None = None) -> Any:
    """The value under a key. If there is none, what (otherwise) gives, or an error."""
    if entry := table.entries.get(fingerprint(key)):
        return entry[1]
    if otherwise is None:
        raise ArgumentError("the table has no key", key)
    return tail_call(otherwise)


@builtin("hash-table-ref/default")
def hash_table_ref_default(table: HashTable, key: Any, default: Any) -> Any:
    """The value under a key, or the default."""
    return table.entries.get(fingerprint(key), (key, default))[1]


@builtin("hash-table-update!")
def hash_table_update(
    table: HashTable, key: Any, procedure: Procedure, otherwise: Procedure | None = None
) -> None:
    """Passes the value under a key, or else what (otherwise) gives, through the procedure."""
    hash_table_set(table, key, apply(procedure, apply(hash_table_ref, table, key, otherwise)))


@builtin("hash-table-update!/default")
def hash_table_update_default(
    table: HashTable, key: Any, procedure: Procedure, default: Any
) -> None:
    """Passes the value under a key, or else the default, through the procedure."""
    hash_table_set(table, key, apply(procedure, hash_table_ref_default(table, key, default)))


@builtin("hash-table-delete!")
def hash_table_delete(table: HashTable, key: Any) -> None:
    """Removes a key, if it is there."""
    table.entries.pop(fingerprint(key), None)


@builtin("hash-table-contains?", "hash-table-exists?")
def hash_table_contains(table: HashTable, key: Any) -> bool:
    """Whether the table has the key."""
    return fingerprint(key) in table.entries


@builtin("hash-table-size", "hash-table-count")
def hash_table_size(table: HashTable) -> int:
    """The number of keys."""
    return len(table.entries)


@builtin()
def hash_table_keys(table: HashTable) -> Any:
    """The list of the keys."""
    return to_lisp_list([key for key, _ in table.entries.values()])


@builtin()
def hash_table_values(table: HashTable) -> Any:
    """The list of the values."""
    return to_lisp_list([value for _, value in table.entries.values()])


@builtin("hash-table->alist")
def hash_table_to_alist(table: HashTable) -> Any:
    """The list of (key . value) pairs."""
    return to_lisp_list([Pair(key, value) for key, value in table.entries.values()])


@builtin()
def hash_table_walk(table: HashTable, procedure: Procedure) -> None:
    """Calls (procedure key value) for each key."""
    for entry in list(table.entries.values()):
        run((None, procedure, entry))


@builtin()
def hash_table_copy(table: HashTable) -> HashTable:
    """A new table with the same keys and values."""
    return HashTable(table.entries.copy())
