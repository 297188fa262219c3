"""Frozen data back to values. No stored code runs, and none of the data is taken on trust."""

from types import CellType, FunctionType
from typing import Any

from .bindings import Binding
from .builtins.procedures import make
from .compiler import find_code
from .core import Lambda, Place, Unit
from .equality import fingerprint
from .errors import ArgumentError, LispError, Source, Span
from .expander import Special
from .freezing import VERSION, Foreign, addresses_in
from .interpreter import Interpreter
from .macros import Macro
from .numerals import parse_number
from .reader import read
from .runtime import fence, unfenced, unit_of
from .syntax import Form
from .values import (
    EOF,
    NIL,
    Char,
    HashTable,
    MutableString,
    Pair,
    Record,
    RecordType,
    Symbol,
    Values,
)


def thaw(
    lisp: Interpreter,
    data: Any,
    *,
    trusted: bool | None = False,
    foreign: Foreign = lambda data: NotImplemented,
) -> dict[str, Binding]:
    """The bindings that `freeze` stored, not yet installed.

    With `trusted=None`, each piece of code is trusted as it was when frozen. That is for data
    that never left the user's hands, such as a journal.
    """
    match data:
        case {"version": int(version)} if version > VERSION:
            raise LispError(
                f"the stored definitions are of version {version}; upgrade to open them"
            )
    try:
        match data:
            case {"version": 1, "bindings": [*rows], "forms": [*forms], "objects": [*objects]}:
                thawer = _Thawer(lisp, forms, objects, trusted, foreign)
                return dict(map(thawer.binding, rows))
        raise ValueError("their outline is wrong")
    except (
        LookupError,
        ValueError,
        TypeError,
        OverflowError,
        RecursionError,
        ArgumentError,
    ) as error:
        raise LispError(f"the stored definitions are damaged: {str(error)[:200]}") from None


class _Thawer:
    def __init__(
        self,
        lisp: Interpreter,
        forms: list[Any],
        objects: list[Any],
        trusted: bool | None,
        foreign: Foreign,
    ) -> None:
        self.lisp, self.trusted, self.foreign = lisp, trusted, foreign
        self.forms, self.objects = dict(enumerate(forms)), dict(enumerate(objects))
        self.units: dict[int, Unit] = {}
        self.compiled: dict[Unit, tuple[FunctionType, dict[tuple[Any, ...], int]]] = {}
        self.built: dict[int, Any] = {}
        # Objects are made empty and filled later, since they may hold one another.
        self.pending: list[tuple[Any, list[Any]]] = []
        self.owner = ""

    def binding(self, row: Any) -> tuple[str, Binding]:
        match row:
            case [str(name), ["original", str(other)], _, _] if name != other and isinstance(
                self.lisp.originals.get(other), (Macro, Special)
            ):
                pass  # no program can rename syntax, and it would get round the fence
            case [str(name), stored, int() | None as form, bool(assigned)]:
                self.owner = name or "a definition"
                value = self.value(stored, syntax=True)
                tables = []
                while self.pending:
                    item, parts = self.pending.pop()
                    values = [self.value(part) for part in parts]
                    if isinstance(item, HashTable):
                        tables.append((item, values))
                    else:
                        _fill(item, values)
                for table, values in tables:  # a key can be hashed only once it is whole
                    _fill(table, values)
                return name, Binding(value, None if form is None else self.unit(form), assigned)
        raise ValueError("a binding is malformed")

    def stranger(self, name: str | None, was: str | None) -> str | None:
        stranger = was if self.trusted is None else None if self.trusted else name or self.owner
        self.lisp.has_strangers |= bool(stranger)
        return stranger

    def guarded(self, value: Any, was: str | None = None) -> Any:
        if not callable(value) or not (stranger := self.stranger(None, was)):
            return value
        span = Span(Source("<image>", stranger), 0, len(stranger))
        unit = Unit(Form(None, span, span), "standard", stranger)  # so errors show no place
        return fence(value, Place(unit, Lambda(span, 0, stranger), span))

    def value(self, stored: Any, syntax: bool = False) -> Any:
        value = self.anything(stored)
        if type(value) is CellType or (isinstance(value, (Macro, Special)) and not syntax):
            raise ValueError("something that is not a value is used as one")
        return value

    def anything(self, stored: Any) -> Any:
        match stored:
            case None | bool() | int() | str():
                return stored
            case ["object", int(index)]:
                if index not in self.built:
                    # Taken out first, so that an object cannot need itself in order to be made.
                    self.built[index] = self.object(self.objects.pop(index))
                return self.built[index]
            case ["nil"]:
                return NIL
            case ["eof"]:
                return EOF
            case ["number", str(text)] if (number := parse_number(text)) is not None:
                return number
            case ["symbol", str(name)]:
                return Symbol(name)
            case ["char", str(text)] if len(text) == 1:
                return Char(text)
            case ["original", str(name)]:
                if name not in self.lisp.originals:
                    raise LispError(f"the stored {self.owner} needs {name}, which does not exist")
                return self.guarded(self.lisp.originals[name])
            case ["macro", int(form), str(name)]:
                return self.unit(form).macros_defined[name]
            case ["fenced", inner, str(was)]:
                return self.guarded(self.value(inner), was)
        raise ValueError("a value is malformed")

    def object(self, stored: Any) -> Any:
        item: Any
        match stored:
            case ["pair", *parts] if len(parts) == 2:
                item = Pair(None, None)
            case ["vector", *parts]:
                item = []
            case ["values", *parts]:
                item = Values(())
            case ["table", *parts]:
                item = HashTable()
            case ["cell", *parts] if len(parts) <= 1:
                item = CellType()
            case ["string", str(text)]:
                return MutableString(list(text))
            case ["record-type", str(name), *fields] if all(type(f) is str for f in fields):
                return RecordType(name, fields)
            case ["record", kind, *parts] if isinstance(kind := self.value(kind), RecordType):
                item = Record(kind, [])
            case ["made", str(kind), str(name), *parts]:
                item = make(kind, name, [])
            case ["closure", int(form), int(offset), int(ordinal), *captured]:
                return self.closure(self.unit(form), (offset, ordinal), captured)
            case ["foreign", data] if (item := self.foreign(data)) is not NotImplemented:
                return self.guarded(item)
            case _:
                raise ValueError("an object is malformed")
        self.pending.append((item, parts))
        return item

    def closure(self, unit: Unit, address: tuple[int, int], captured: list[Any]) -> FunctionType:
        if unit not in self.compiled:
            indices = {address: part.index for part, address in addresses_in(unit).items()}
            self.compiled[unit] = self.lisp.compile(unit), indices
        form, indices = self.compiled[unit]
        assert form.__closure__
        code = find_code(form.__code__, indices[address])
        cells = {"K": form.__closure__[0], code.co_name: CellType()}
        for name, offset, ordinal, cell in captured:
            cells[f"v{indices[name, offset, ordinal]}"] = self.anything(cell)
        closure = tuple(cells.get(name, CellType()) for name in code.co_freevars)
        function = FunctionType(code, self.lisp.namespace, closure=closure)
        cells[code.co_name].cell_contents = function
        if unit.procedure is unit.lambdas[indices[address]]:
            cells["K"].cell_contents[1] = function
        return function

    def unit(self, index: int) -> Unit:
        if index in self.units:
            return self.units[index]
        match self.forms.pop(index):
            case {
                "file": str(filename),
                "line": int(line),
                "text": str(text),
                "kind": "user" | "library" | "standard" as kind,
                "stranger": str() | None as was,
                "macros": dict(stored),
            } if 0 < line < 2**31:
                (form,) = read(text, filename, line)
            case _:
                raise ValueError("a form is malformed")
        macros = {name: self.value(macro, syntax=True) for name, macro in stored.items()}

        def resolve(name: str, kind: str) -> tuple[Any, bool]:
            """The form must mean what it meant, whatever macros have been defined since."""
            value, private = self.lisp.resolve(name, kind)
            if private:
                return value, True
            return macros.get(name, value if kind == "library" else None), False

        unit = Unit(form, kind, self.stranger(form.defines if kind == "user" else None, was))
        self.lisp.expand(unit, resolve)
        self.units[index] = unit
        return unit


def _fill(item: Any, values: list[Any]) -> None:
    match item:
        case Pair():
            item.car, item.cdr = values
        case list():
            item += values
        case Values():
            item.items = tuple(values)
        case HashTable():
            entries = zip(values[::2], values[1::2], strict=True)
            item.entries = {fingerprint(entry[0]): entry for entry in entries}
        case Record() if len(values) == len(item.type.fields):
            item.values = values
        case CellType():
            for value in values:
                item.cell_contents = value
        case FunctionType(__dict__={"recipe": (kind, _, parts)}) if _fits(kind, values):
            parts += values
        case _:
            raise ValueError("an object has the wrong parts")


def _fits(kind: str, parts: list[Any]) -> bool:
    if kind == "cases":
        return len(parts) % 3 == 0 and all(unit_of(unfenced(clause)) for clause in parts[2::3])
    return len(parts) == 2 if kind == "parameter" else type(parts[0]) is RecordType
