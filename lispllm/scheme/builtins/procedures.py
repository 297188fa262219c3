"""Procedures made at run time without a lambda: parameters, and those of records.

Each is made from a list of parts, and keeps the recipe, so that it can be saved and made again.
"""

from collections.abc import Callable
from typing import Any

from ..errors import ArgumentError
from ..registry import builtin
from ..runtime import apply, unfenced
from ..values import Procedure, Record, RecordType, Symbol, from_lisp_list

Maker = Callable[[list[Any]], Procedure]
MAKERS: dict[str, Maker] = {}


def make(kind: str, name: str, parts: list[Any]) -> Procedure:
    procedure = MAKERS[kind](parts)
    procedure.__dict__.update(recipe=(kind, name, parts), lisp_name=name)
    return procedure


def maker(function: Maker) -> Maker:
    MAKERS[function.__name__.strip("_")] = function
    return function


@maker
def _parameter(parts: list[Any]) -> Procedure:
    """The parts are the value and the converter, or #f."""
    return lambda: parts[0]


def parameter_parts(value: Any) -> list[Any]:
    match getattr(unfenced(value), "recipe", None):
        case ("parameter", _, list(parts)):
            return parts
    raise ArgumentError("expected a parameter, got", value)


@builtin()
def make_parameter(value: Any, converter: Procedure | None = None) -> Procedure:
    """A procedure that gives a value, which parameterize can change for a while."""
    return make(
        "parameter",
        "parameter",
        [apply(converter, value) if converter else value, converter or False],
    )


@maker
def _cases(parts: list[Any]) -> Procedure:
    """Three parts a clause: its count of parameters, whether it takes more, and itself."""

    def dispatch(*argument: Any) -> Any:
        for index in range(0, len(parts), 3):
            count, variadic, clause = parts[index : index + 3]
            if len(argument) == count or (variadic and len(argument) > count):
                return (None, clause, argument)
        raise ArgumentError("no clause takes this many arguments:", len(argument))

    return dispatch


def _checked(record: Any, kind: RecordType) -> Record:
    if type(record) is not Record or record.type is not kind:
        raise ArgumentError(f"expected a {kind.name} record, got", record)
    return record


@maker
def _constructor(parts: list[Any]) -> Procedure:
    """The parts are the record type, and the index of the field that each argument fills."""

    def construct(*field: Any) -> Record:
        kind, *indices = parts
        if len(field) != len(indices):
            names = " ".join(kind.fields[index] for index in indices)
            raise ArgumentError(f"expected {len(indices)} arguments ({names}), got", len(field))
        values: list[Any] = [False] * len(kind.fields)
        for index, value in zip(indices, field, strict=True):
            values[index] = value
        return Record(kind, values)

    return construct


@maker
def _predicate(parts: list[Any]) -> Procedure:
    return lambda value: type(value) is Record and value.type is parts[0]


@maker
def _accessor(parts: list[Any]) -> Procedure:
    return lambda record: _checked(record, parts[0]).values[parts[1]]


@maker
def _modifier(parts: list[Any]) -> Procedure:
    def modify(record: Any, value: Any) -> None:
        _checked(record, parts[0]).values[parts[1]] = value

    return modify


@builtin("%record-type")
def record_type(name: Symbol, fields: list[Symbol]) -> RecordType:
    """For define-record-type."""
    return RecordType(name.name.strip("<>"), [field.name for field in fields])


@builtin("%record-procedure")
def record_procedure(role: Symbol, name: Symbol, kind: RecordType, fields: Any) -> Procedure:
    """For define-record-type."""
    indices = []
    for field in from_lisp_list(fields):
        if field.name not in kind.fields:
            raise ArgumentError(f"{kind.name} has no field", field)
        indices.append(kind.fields.index(field.name))
    return make(role.name, name.name, [kind, *indices])
