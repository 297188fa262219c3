"""Running Lisp sealed off: it can change nothing, and all that it depends on is noted.

The code runs in a namespace of its own, which is filled as names are read. Only what is known to be
harmless is let in. Anything else raises Unsealed, and since nothing has happened yet, the caller
can run the same code in the ordinary way.
"""

from collections.abc import Callable
from fractions import Fraction
from operator import is_
from types import CellType, FunctionType, NoneType
from typing import Any, NoReturn

from .compiler import TRUSTED, UNTRUSTED
from .interpreter import Interpreter
from .runtime import run, tail_call
from .values import NIL, Char, Pair, Procedure, Symbol, from_lisp_list

MAX_CALLS = 100_000
MAX_PAIRS = 2_000  # of existing lists, each of which has to be looked at again in `holds`

ATOMS = frozenset((bool, int, float, Fraction, str, Symbol, Char, NoneType))
RUNTIME = "__builtins__ Pair NIL PASS to_lisp_list run fence"
PURE = """+ - * / = < > <= >= abs min max sqrt square exp log expt sin cos zero? positive? negative?
    even? odd? quotient remainder modulo inexact not null? pair? cons car cdr cadr first second
    third list append reverse list-ref nth take drop last length iota map for-each fold fold-right
    filter remove any every"""
COMPARISONS = "eq? eqv? equal? memq memv member assq assv assoc"  # pure on plain data


class Unsealed(Exception):
    """The code did something that may have an effect, or may not come out the same again."""


def refuse(*_: Any) -> NoReturn:
    raise Unsealed


class Asked(list[str]):
    """In place of an observer's filter: it hears of nothing, and notes the names."""

    def __contains__(self, name: Any) -> bool:
        self.append(name)
        return False

    def __bool__(self) -> bool:
        return True


class Sealed(dict[str, Any]):
    """`builtins` gives by name what to call in place of the host's, and `given` what some globals
    hold, by their Python names. Values of the `immutable` types may be read."""

    def __init__(
        self,
        lisp: Interpreter,
        builtins: dict[str, Procedure],
        given: dict[str, Any],
        immutable: tuple[type, ...],
    ) -> None:
        self.lisp, self.immutable = lisp, immutable
        self.read: dict[str, Any] = {}
        self.pairs: dict[Pair, tuple[Any, Any]] = {}
        self.procedures, self.names = Asked(), Asked()  # what an observer could have heard of
        real = lisp.originals
        self.admitted: dict[Any, Any] = {real[name]: real[name] for name in PURE.split()}
        self.admitted |= {real[name]: _on_plain_data(real[name]) for name in COMPARISONS.split()}
        self.admitted |= {real[name]: f for name, f in (builtins | {"apply": self.apply}).items()}
        self.update({name: lisp.namespace[name] for name in RUNTIME.split()} | given)
        self.update(fuel=MAX_CALLS, poll=refuse, define=refuse, assign=refuse, leaves=())
        self.update(watched=self.procedures, probed=self.names, replay=None)

    def call(self, procedure: Procedure, *args: Any) -> Any:
        lisp = self.lisp
        hooks = lisp.to_number, lisp.foreign_equal
        try:
            lisp.to_number = lisp.foreign_equal = refuse  # they look inside the host's values
            return run((None, self.admit(procedure), args))
        finally:
            lisp.to_number, lisp.foreign_equal = hooks

    def apply(self, procedure: Procedure, *args: Any) -> Any:
        """The real one is a safe point, where anything may happen."""
        self["fuel"] = self["fuel"] - 1 if self["fuel"] > 0 else refuse()
        return tail_call(procedure, *args[:-1], *from_lisp_list(args[-1]))

    def holds(self) -> bool:
        """Whether all that the call read is still as it was."""
        if not all(map(is_, map(self.lisp.namespace.get, self.read), self.read.values())):
            return False
        return all(p.car is car and p.cdr is cdr for p, (car, cdr) in self.pairs.items())

    def __missing__(self, name: str) -> Any:
        value = self.read[name] = self.lisp.namespace[name]
        self[name] = self.admit(value)
        return self[name]

    def admit(self, value: Any) -> Any:
        if callable(value):
            return self.admitted.get(value) or self.copy_of(value)
        waiting = [value]
        while waiting:
            part = waiting.pop()
            if type(part) is Pair and len(self.pairs) < MAX_PAIRS:
                if part not in self.pairs:
                    waiting += self.pairs.setdefault(part, (part.car, part.cdr))
            elif not (type(part) in ATOMS or part is NIL or isinstance(part, self.immutable)):
                refuse()
        return value

    def copy_of(self, closure: Any) -> Procedure:
        """The same closure, in this namespace."""
        code = closure.__code__ if type(closure) is FunctionType else refuse()
        if code.co_filename not in (TRUSTED, UNTRUSTED):
            refuse()
        theirs = dict(zip(code.co_freevars, closure.__closure__, strict=True))
        constants = theirs.pop("K")
        unit = constants.cell_contents[0]
        ours = {name: CellType() for name in theirs}
        cells = tuple([ours.get(name, constants) for name in code.co_freevars])
        copy = self.admitted[closure] = FunctionType(code, self, closure=cells)
        if ours.keys() & {f"v{v.index}" for v in unit.variables if v.assigned}:
            refuse()
        for name, cell in ours.items():
            cell.cell_contents = self.admit(theirs[name].cell_contents)
        if any(self.admit(literal) is not literal for literal in unit.literals):
            refuse()
        return copy


def _on_plain_data(compare: Procedure) -> Callable[[Any, Any], Any]:
    def guarded(a: Any, b: Any) -> Any:
        waiting = [a, b]
        for _ in range(2 * MAX_PAIRS):
            if not waiting:
                return compare(a, b)
            if type(part := waiting.pop()) is Pair:
                waiting += part.car, part.cdr
            elif type(part) not in ATOMS and part is not NIL:
                break
        refuse()

    return guarded
