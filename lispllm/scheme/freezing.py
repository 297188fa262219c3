"""Global values to JSON data; thawing.py turns them back.

Version 1 of the format, which every later release must go on reading:

    {"version": 1, "bindings": [binding ...], "forms": [form ...], "objects": [object ...]}

    binding [name, value, form or null, whether set! has changed it]
    value   true, false, null (no value), a small integer, a string, or one of
            ["nil"] ["eof"] ["number", text] ["symbol", name] ["char", text]
            ["original", name]              what a builtin or the library gave that name
            ["macro", form, name]
            ["fenced", value, stranger]
            ["object", index]
    object  ["pair", car, cdr] ["vector", value ...] ["values", value ...] ["string", text]
            ["table", key, value, ...] ["record-type", name, field ...] ["record", type, value ...]
            ["made", kind, name, value ...] a parameter, a case-lambda or a record's procedure
            ["closure", form, offset, ordinal, [name, offset, ordinal, cell] ...]
            ["cell", value] or ["cell"]     a captured variable, which closures may share
            ["foreign", data]               the host's
    form    {"file", "line", "text", "kind", "stranger", "macros": {name: value}}

Code is kept as its source text. A lambda or a variable is identified by its offset in that text,
and by an ordinal where a macro has put several at one offset.
"""

from collections.abc import Callable, Iterable
from fractions import Fraction
from types import CellType, FunctionType
from typing import Any

from .core import Lambda, Unit, Variable
from .errors import LispError
from .expander import Special
from .interpreter import Interpreter
from .macros import Macro
from .numerals import format_number
from .reader import read
from .runtime import unit_of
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

VERSION = 1

Foreign = Callable[[Any], Any]


def addresses_in(unit: Unit) -> dict[Lambda | Variable, tuple[Any, ...]]:
    addresses: dict[Lambda | Variable, tuple[Any, ...]] = {}
    counts: dict[tuple[Any, ...], int] = {}
    parts: list[Lambda | Variable] = [*unit.lambdas[1:], *unit.variables]
    for part in parts:
        offset = part.span.start - unit.form.extent.start
        key = (part.name, offset) if isinstance(part, Variable) else (offset,)
        counts[key] = counts.get(key, -1) + 1
        addresses[part] = (*key, counts[key])
    return addresses


def freeze(
    lisp: Interpreter, names: Iterable[str], foreign: Foreign = lambda value: NotImplemented
) -> tuple[dict[str, Any], dict[str, str]]:
    """JSON data for these globals, and the names that had to be left out, each with the reason."""
    freezer = _Freezer(lisp, foreign)
    bindings, skipped = [], {}
    for name in names:
        objects, forms = len(freezer.objects), len(freezer.forms)
        try:
            bindings.append(freezer.binding(name))
        except LispError as error:
            skipped[name] = error.message
            freezer.forget(objects, forms)
    data = {"bindings": bindings, "forms": freezer.forms, "objects": freezer.objects}
    return {"version": VERSION, **data}, skipped


class _Freezer:
    def __init__(self, lisp: Interpreter, foreign: Foreign) -> None:
        self.lisp, self.foreign = lisp, foreign
        self.originals = {
            id(value): name
            for name, value in reversed(lisp.originals.items())
            if callable(value) or isinstance(value, (Macro, Special, RecordType))
        }
        self.objects: list[Any] = []
        self.forms: list[Any] = []
        self.object_index: dict[int, int] = {}
        self.form_index: dict[Unit, int] = {}
        self.pending: list[tuple[int, Any]] = []

    def forget(self, objects: int, forms: int) -> None:
        del self.objects[objects:], self.forms[forms:], self.pending[:]
        self.object_index = {key: i for key, i in self.object_index.items() if i < objects}
        self.form_index = {key: i for key, i in self.form_index.items() if i < forms}

    def binding(self, name: str) -> list[Any]:
        value = self.value(self.lisp[name])
        while self.pending:
            index, item = self.pending.pop()
            self.objects[index] = self.object(item)
        binding = self.lisp.bindings[name]
        try:
            form = binding.unit and self.form(binding.unit)
        except LispError:
            form = None
        return [name, value, form, binding.assigned]

    def value(self, value: Any) -> Any:
        kind = type(value)
        if value is None or kind in (bool, str) or (kind is int and abs(value) < 2**53):
            return value
        if value is NIL or value is EOF:
            return ["nil" if value is NIL else "eof"]
        if kind in (int, float, Fraction):
            return ["number", format_number(value)]
        if kind is Symbol or kind is Char:
            return ["symbol", value.name] if kind is Symbol else ["char", value.text]
        if id(value) in self.originals:
            return ["original", self.originals[id(value)]]
        if kind is Macro:
            return ["macro", self.form(value.unit), value.name]
        if kind is FunctionType and hasattr(value, "fenced"):
            return ["fenced", self.value(value.fenced), value.stranger]
        if id(value) not in self.object_index:
            self.object_index[id(value)] = len(self.objects)
            self.pending.append((len(self.objects), value))
            self.objects.append(None)
        return ["object", self.object_index[id(value)]]

    def object(self, item: Any) -> list[Any]:
        match item:
            case Pair():
                return ["pair", self.value(item.car), self.value(item.cdr)]
            case list():
                return ["vector", *map(self.value, item)]
            case Values():
                return ["values", *map(self.value, item.items)]
            case MutableString():
                return ["string", str(item)]
            case HashTable():
                return ["table", *(self.value(x) for entry in item.entries.values() for x in entry)]
            case RecordType():
                return ["record-type", item.name, *item.fields]
            case Record():
                return ["record", *map(self.value, (item.type, *item.values))]
            case CellType():
                return ["cell"] if item == CellType() else ["cell", self.value(item.cell_contents)]
            case FunctionType(__dict__={"recipe": (kind, name, parts)}):
                return ["made", kind, name, *map(self.value, parts)]
        if unit := unit_of(item):
            return self.closure(item, unit)
        data = self.foreign(item)
        if data is NotImplemented:
            raise LispError(f"it holds {self.lisp.write(item, limit=60)}")
        return ["foreign", data]

    def closure(self, function: FunctionType, unit: Unit) -> list[Any]:
        form, node, addresses = self.form(unit), self.lisp.lambda_of(function), addresses_in(unit)
        assert node
        captured = [
            [*addresses[unit.variables[int(name[1:])]], self.value(cell)]
            for name, cell in zip(
                function.__code__.co_freevars, function.__closure__ or (), strict=True
            )
            if name.startswith("v")
        ]
        return ["closure", form, *addresses[node], *captured]

    def form(self, unit: Unit) -> int:
        if unit not in self.form_index:
            self.lisp.expand(unit)
            form = unit.form
            try:
                read(form.text)
            except LispError:
                raise LispError("it was made by eval, from data with no written form") from None
            macros = {name: self.value(macro) for name, macro in unit.macros_used.items()}
            self.form_index[unit] = len(self.forms)
            place = {"file": form.filename, "line": form.line, "text": form.text}
            self.forms.append(
                {**place, "kind": unit.kind, "stranger": unit.stranger, "macros": macros}
            )
        return self.form_index[unit]
