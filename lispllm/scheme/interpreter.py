"""The interpreter: evaluation, safe points, and the hooks that a host program sets."""

import inspect
import sys
from collections import deque
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import CellType, FunctionType
from typing import Any

from ..paths import LIB
from .bindings import RESULTS, Globals
from .builtins import standard_tables
from .compiler import compile_unit, find_code
from .core import Lambda, Site, Unit
from .definitions import Definition, lambda_list
from .diagnosis import explain
from .equality import equal
from .errors import Interrupted
from .expander import SPECIALS, Expander, Resolve
from .observer import PASS, Observer
from .printer import to_text
from .reader import read, read_source
from .registry import Builtin
from .runtime import Headroom, calling_stranger, fence, on_behalf_of_host, run, unfenced, unit_of
from .syntax import Form, Group, Name
from .values import NIL, PROMISE, Pair, Procedure, to_lisp_list

POLL_EVERY = 100  # procedure entries
GRACE = 1000  # polls
MAX_REENTRY = 500  # Python calling Lisp calling Python: this does use the C stack


@cache
def _standard_forms() -> list[Form]:
    paths = sorted((LIB / "scheme").glob("*.lisp"))
    return [f for p in paths for f in read(p.read_text(encoding="utf-8"), f"lib/scheme/{p.name}")]


class Interpreter(Globals):
    """One Scheme world, used by one thread at a time. The package's docstring is its guide."""

    def __init__(
        self,
        output: Callable[[str], object] | None = None,
        error: Callable[[str], object] | None = None,
    ) -> None:
        super().__init__()
        self.output = output or (lambda text: sys.stdout.write(text))
        self.error = error or (lambda text: sys.stderr.write(text))
        self.show: Callable[[Any], str] = lambda value: f"#<{type(value).__name__}>"
        self.foreign_equal: Callable[[Any, Any], bool] = lambda a, b: False
        self.force: Callable[[Any], object] = lambda value: None
        self.arithmetic: Callable[..., Any] = lambda name, *args: NotImplemented
        self.present: Callable[[Any], bool] = lambda value: False
        self.help_texts: dict[str, str] = {}
        self.describe_arguments: Callable[[list[Any]], str | None] = lambda args: None
        self.error_types: tuple[type[BaseException], ...] = ()
        self.loaders: dict[str, Callable[[Path], Any]] = {}

        self.observer: Observer | None = None
        self.handlers: Any = NIL  # of exceptions, innermost first; #f stands for a `guard`
        self.has_strangers = False
        self._grace = 0
        self.interrupt_pending = False
        self._requests: deque[Callable[[], object]] = deque()
        self._reentry = 0
        self._proceeding: Any = None
        self._headroom = Headroom()
        self.namespace |= {
            "__builtins__": {"type": type, "tuple": tuple, "int": int, "callable": callable},
            "Pair": Pair, "NIL": NIL, "PASS": PASS, "to_lisp_list": to_lisp_list,
            "run": run, "leaves": set(), "fence": fence, "fuel": 0, "poll": self.poll,
            "define": self.define, "assign": self.assign,
            "watched": None, "probed": None, "enter": self._enter, "bound": None, "replay": None,
        }  # fmt: skip

        for name, keyword in SPECIALS.items():
            self.provide(name, keyword)
        for table in standard_tables(self):
            self.register(table, standard=True)
        self.provide("%promise", PROMISE)
        for form in _standard_forms():
            self._evaluate(Unit(form, "standard"))

    # Evaluation

    def eval(self, text: str, filename: str = "<input>", *, library: bool = False) -> Any:
        """Reads all the forms, evaluates them in order, and gives the last value."""
        value = None
        for form in read(text, filename):
            value = self.eval_form(form, library=library)
        return value

    def eval_form(self, form: Form, *, library: bool = False) -> Any:
        stranger = calling_stranger() if self.has_strangers else None
        return self.call(self._evaluate, Unit(form, "library" if library else "user", stranger))

    def load(self, path: str | Path, filename: str | None = None, *, library: bool = False) -> Any:
        return self.eval(read_source(path), filename or str(path), library=library)

    def call(self, procedure: Procedure, *args: Any) -> Any:
        """Calls any procedure to completion. Whatever goes wrong is raised as a LispError."""
        depth = self._reentry
        try:
            self._reentry = depth + 1
            if depth > MAX_REENTRY:
                raise RecursionError
            if depth == 0:
                self.namespace["fuel"] = 0
            return run((None, procedure, args))
        except (Exception, KeyboardInterrupt) as exception:
            error = explain(self, exception)
        finally:
            self._reentry = depth
            if depth == 0 and self._headroom.held:
                self._headroom.release()
        raise error

    def _evaluate(self, unit: Unit) -> Any:
        name = unit.form.defines
        if name and unit.kind != "user" and not unit.stranger and _defines_procedure(unit.form):
            return self.define(name, self._lazy_procedure(unit), unit)
        self.expand(unit)
        if name in unit.macros_defined:
            return self.define(name, unit.macros_defined[name], unit)
        return self.compile(unit)()

    def expand(self, unit: Unit, resolve: Resolve | None = None) -> None:
        """Expands a form unless that is done already. No Lisp runs."""
        if not unit.lambdas:
            try:
                with self._headroom.ample():
                    Expander(unit, resolve or self.resolve).run()
            except BaseException:
                unit.__init__(unit.form, unit.kind, unit.stranger)  # type: ignore[misc]
                raise

    def compile(self, unit: Unit) -> FunctionType:
        """The procedure of no arguments that evaluates an expanded form."""
        unit.places.clear()
        unit.literals.clear()
        with self._headroom.ample():
            code, constants = compile_unit(unit)
        return FunctionType(code, self.namespace, closure=(CellType(constants),))

    def _lazy_procedure(self, unit: Unit) -> Procedure:
        """A function that, when first called, compiles the definition and turns into it."""
        K: Any = None

        def compile_now(args: tuple[Any, ...]) -> Any:
            self.expand(unit)
            form = self.compile(unit)
            assert form.__closure__ and procedure.__closure__
            constants = form.__closure__[0].cell_contents
            constants[1] = procedure
            procedure.__closure__[0].cell_contents = constants
            procedure.__code__ = find_code(form.__code__, 1)
            return (None, procedure, args)

        K = compile_now
        template = (lambda *args: K(args)).__code__
        procedure = FunctionType(template, self.namespace, closure=(CellType(K),))
        procedure.__dict__["uncompiled"] = unit
        return procedure

    # Safe points

    def interrupt(self) -> None:
        """Stops the running evaluation, or the next. Safe from any thread or signal handler."""
        self.interrupt_pending = True
        self.namespace["fuel"] = 0

    def cancel_interrupt(self) -> None:
        """Forgets an interrupt that came too late to stop anything."""
        self.interrupt_pending = False

    def check_interrupt(self) -> None:
        if self.interrupt_pending and not self._grace:
            self.interrupt_pending = False
            raise Interrupted

    def request(self, callback: Callable[[], object]) -> None:
        """From any thread: has the evaluating thread run the callback at its next safe point."""
        self._requests.append(callback)
        self.namespace["fuel"] = 0

    def poll(self, _constants: object = None) -> None:
        """A safe point. Compiled code comes here by itself; a long builtin should call it too."""
        self.namespace["fuel"] = POLL_EVERY
        if self._reentry:
            self._headroom.adjust()
        if self._grace:
            self._grace -= 1
            return
        self.check_interrupt()
        while self._requests:
            paused = self.handlers, self._proceeding
            self.handlers, self._proceeding = NIL, None
            try:
                on_behalf_of_host(self._requests.popleft())
            finally:
                self.handlers, self._proceeding = paused

    def shielded(self, thunk: Procedure) -> None:
        """Calls a thunk that sets up or cleans up, making interrupts wait unless it runs long."""
        outermost = not self._grace
        self._grace = self._grace or GRACE
        try:
            run((None, thunk, ()))
        finally:
            if outermost:
                self._grace = 0
                if self.interrupt_pending:
                    self.namespace["fuel"] = 0

    def observe(self, observer: Observer | None) -> Observer | None:
        """Sets the observer, or with None clears it, and gives the one that it replaces."""
        previous, self.observer = self.observer, observer
        self.namespace["watched"] = observer and observer.procedures
        self.namespace["probed"] = observer and observer.names
        self.namespace["bound"] = observer and observer.bind
        return previous

    def _enter(self, site: Site, procedure: Procedure, args: tuple[Any, ...]) -> Any:
        if self._proceeding is procedure or self.observer is None:
            self._proceeding = None
            return PASS

        def proceed() -> Any:
            self._proceeding = procedure
            try:
                return self.call(procedure, *args)
            finally:
                self._proceeding = None

        return self.observer.call(site, args, proceed)

    # Looking at values

    def write(self, value: Any, limit: int | None = None) -> str:
        return to_text(value, self.opaque_text, limit=limit)

    def display(self, value: Any, limit: int | None = None) -> str:
        return to_text(value, self.opaque_text, display=True, limit=limit)

    def opaque_text(self, value: Any) -> str:
        if not callable(value):
            return self.show(value)
        name = self.name_of(value)
        return f"#<procedure {name}>" if name else "#<procedure>"

    def equal(self, a: Any, b: Any) -> bool:
        return equal(a, b, self.foreign_equal)

    def definition(self, name: str) -> Definition:
        """All that is known of a global: its source, help text, and the names in it."""
        value = unfenced(self[name])
        binding = self.bindings[name]
        unit = binding.unit
        if binding.assigned or unit is None:
            unit = unit_of(value) or unit
        return Definition(self, name, value, unit)

    def topics(self) -> dict[str, list[Definition]]:
        """Every global, under the file or the table of builtins that it comes from."""
        topics: dict[str, list[Definition]] = {}
        for name in self.names():
            if name not in RESULTS:
                definition = self.definition(name)
                topics.setdefault(definition.topic, []).append(definition)
        return topics

    def definition_of(self, procedure: Procedure) -> Definition:
        procedure = unfenced(procedure)
        return Definition(self, self.name_of(procedure) or "lambda", procedure, unit_of(procedure))

    def lambda_of(self, procedure: Procedure) -> Lambda | None:
        """The expression that a Lisp closure was made by."""
        if (unit := unit_of(procedure)) is None:
            return None
        self.expand(unit)
        name = procedure.__code__.co_name
        return unit.lambdas[1 if name == "<lambda>" else int(name[1:])]

    def _builtin(self, procedure: Procedure) -> Builtin | None:
        return self.builtins.get(procedure) if inspect.isroutine(procedure) else None

    def name_of(self, procedure: Procedure) -> str | None:
        procedure = unfenced(procedure)
        if entry := self._builtin(procedure):
            return entry.name
        if node := self.lambda_of(procedure):
            return node.name
        return getattr(procedure, "lisp_name", None)

    def arity(self, procedure: Procedure) -> tuple[int, int]:
        """The least and the most arguments that a procedure takes."""
        procedure = unfenced(procedure)
        if node := self.lambda_of(procedure):
            count = len(node.parameters)
            return (count - 1, sys.maxsize) if node.variadic else (count, count)
        try:
            return (self._builtin(procedure) or Builtin("", procedure, False)).arity
        except ValueError:  # a C function that does not say
            return 0, sys.maxsize

    def signature(self, procedure: Procedure, name: str | None = None) -> str:
        """How a procedure is called, such as `(iota count [start] [step])`."""
        procedure = unfenced(procedure)
        name = name or self.name_of(procedure) or "lambda"
        if node := self.lambda_of(procedure):
            return lambda_list(name, node)
        entry = self._builtin(procedure)
        try:
            return Builtin(name, entry.function if entry else procedure, False).signature
        except ValueError:
            return f"({name} argument ...)"


def _defines_procedure(form: Form) -> bool:
    match form.syntax.items:
        case [Name(name="define"), Group(items=[Name(), *_]), _, *_]:
            return True
    return False
