"""The global names of one interpreter, and snapshots of them."""

import difflib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from .compiler import python_name
from .core import Unit
from .errors import LispError, Span
from .expander import Special
from .macros import Macro
from .registry import Builtin, builtins_in

RESULTS = ("$1", "$2", "$3")


@dataclass(eq=False, slots=True)  # never changed, though `frozen` would make it slow to create
class Binding:
    """A global's value, the form that defined it, and whether `set!` has changed it since."""

    value: Any
    unit: Unit | None = None
    assigned: bool = False


Snapshot = dict[str, Binding]


class Globals:
    def __init__(self) -> None:
        self.bindings: Snapshot = {}
        self.standard: Snapshot = {}
        self.sheltered: set[str] = set()  # the host's builtins that library code sees privately
        self.originals: dict[str, Any] = {}  # what builtins and library code gave each name
        self.builtins: dict[Any, Builtin] = {}
        self.to_number: Callable[[Any], float | None] = lambda value: None
        self.namespace: dict[str, Any] = {}  # the same values, as compiled code sees them

    def __contains__(self, name: str) -> bool:
        return name in self.bindings

    def __getitem__(self, name: str) -> Any:
        if name not in self.bindings:
            raise self.unbound(name)
        return self.bindings[name].value

    def get(self, name: str) -> Any:
        return self.bindings[name].value if name in self.bindings else None

    def __setitem__(self, name: str, value: Any) -> None:
        self.bind(name, Binding(value))

    def unbound(self, name: str, span: Span | None = None, nearby: Iterable[str] = ()) -> LispError:
        if name in self.bindings:
            return LispError(f"{name} became a macro after this was defined; define it again", span)
        near = difflib.get_close_matches(name[:100], {*nearby, *self.names()}, 3, 0.7)
        advice = f"; did you mean {' or '.join(near)}?" if near else ""
        return LispError(f"{name} is not defined{advice}", span)

    def names(self) -> list[str]:
        """Every global name, but for the %names that standard macros expand to."""
        return [name for name in self.bindings if not name.startswith("%")]

    def bind(self, name: str, binding: Binding | None) -> None:
        """Installs a binding, or with None removes one."""
        if binding is None or isinstance(binding.value, (Macro, Special)):
            self.namespace.pop(python_name(name), None)
        else:
            self.namespace[python_name(name)] = binding.value
        if binding is None:
            self.bindings.pop(name, None)
        else:
            self.bindings[name] = binding

    def provide(
        self, name: str, value: Any, unit: Unit | None = None, standard: bool = True
    ) -> None:
        """Binds a name that every image has, so that saved values can refer to it."""
        self.bind(name, binding := Binding(value, unit))
        self.originals[name] = binding.value
        if standard:
            self.standard[name] = binding
            self.namespace[python_name(name, private=True)] = binding.value

    def define(self, name: str, value: Any, unit: Unit) -> None:
        if unit.kind == "user" or unit.stranger:
            self.bind(name, Binding(value, unit))
        else:
            self.provide(name, value, unit, unit.kind == "standard")

    def assign(self, name: str, value: Any, unit: Unit) -> None:
        if name not in self.bindings:
            raise self.unbound(name)
        self.bind(name, Binding(value, self.bindings[name].unit, assigned=True))

    def resolve(self, name: str, kind: str) -> tuple[Any, bool]:
        """What a global name holds for this kind of code, and whether that is private to it."""
        if kind == "library" and name in self.sheltered:
            return self.originals[name], True
        private = kind == "standard" or (kind == "library" and name in self.standard)
        binding = (self.standard if private else self.bindings).get(name)
        return binding and binding.value, private

    def register(self, table: object, *, standard: bool = False) -> None:
        """Adds the @builtin functions of a module, the @builtin methods of an object, or one."""
        for entry, procedure in builtins_in(table, lambda value: self.to_number(value)):
            self.builtins.setdefault(procedure, entry)
            if procedure is entry.function and not standard:
                self.namespace["leaves"].add(procedure)  # a tail call to it needs no trampoline
            self.provide(entry.name, procedure, None, standard or entry.name in self.standard)

    def shelter(self, names: Iterable[str]) -> None:
        """From now on, library code keeps these builtins whatever the user makes of their names."""
        for name in names:
            self.sheltered.add(name)
            self.namespace[python_name(name, private=True)] = self.originals[name]

    def snapshot(self) -> Snapshot:
        return self.bindings.copy()

    def changes(self, before: Snapshot, after: Snapshot | None = None) -> list[str]:
        """The names defined, changed or removed since a snapshot, leaving out $1, $2 and $3."""
        after = self.bindings if after is None else after
        names = [name for name in before if name not in after]
        for name, new in after.items():
            old = before.get(name)
            if old is not new and not (old and old.unit is new.unit and _same(old, new)):
                names.append(name)
        return [name for name in names if name not in RESULTS]

    def restore(self, snapshot: Snapshot) -> None:
        for name in self.changes(snapshot):
            self.bind(name, snapshot.get(name))

    def remember(self, value: Any) -> None:
        """Makes a REPL's result $1, and moves the earlier ones to $2 and $3."""
        binding: Binding | None = Binding(value)
        for name in RESULTS if value is not None else ():
            older = self.bindings.get(name)
            self.bind(name, binding)
            binding = older


def _same(old: Binding, new: Binding) -> bool:
    a, b = old.value, new.value
    return a is b or (type(a) is type(b) and type(a) in (int, float, str) and a == b)
