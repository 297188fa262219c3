"""Equivalence, multiple values, escapes, exceptions, promises and `eval`."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from ..diagnosis import explain
from ..equality import eqv
from ..errors import ArgumentError, Exit, Interrupted, LispError
from ..reflection import to_form
from ..registry import builtin
from ..runtime import apply, run, tail_call
from ..values import (
    NIL,
    PROMISE,
    Constant,
    Pair,
    Procedure,
    Record,
    Values,
    from_lisp_list,
    to_lisp_list,
)
from .procedures import make, parameter_parts

if TYPE_CHECKING:
    from ..interpreter import Interpreter

ENVIRONMENT = Constant("#<environment>")


@builtin("eqv?", "eq?", checked=False)
def is_eqv(a: Any, b: Any) -> bool:
    """Whether the two are the same object, or the same number or character."""
    return a is b or eqv(a, b)


@builtin("not", checked=False)
def negate(value: Any) -> bool:
    """#t for #f, and #f for everything else."""
    return value is False


@builtin("boolean?", checked=False)
def is_boolean(value: Any) -> bool:
    """Whether the value is #t or #f."""
    return type(value) is bool


@builtin("boolean=?")
def same_booleans(a: bool, b: bool, *more: bool) -> bool:
    """Whether the booleans are all the same."""
    return all(a is other for other in (b, *more))


@builtin("procedure?", checked=False)
def is_procedure(value: Any) -> bool:
    """Whether the value can be called."""
    return callable(value)


@builtin(checked=False)
def void(*_ignored: Any) -> None:
    """No value: the REPL prints nothing for it."""


@builtin(checked=False)
def values(*value: Any) -> Any:
    """Gives any number of values at once, for let-values or call-with-values to take."""
    return value[0] if len(value) == 1 else Values(value)


@builtin()
def call_with_values(producer: Procedure, consumer: Procedure) -> Any:
    """Calls the consumer with the values that (producer) gives."""
    result = apply(producer)
    return (None, consumer, result.items if type(result) is Values else (result,))


class _Escape(BaseException):
    """Not an Exception, so that it passes through `guard` and through the host's builtins."""


@builtin("call-with-current-continuation", "call/cc")
def call_with_escape(procedure: Procedure) -> Any:
    """Calls the procedure with an escape: calling that returns from here at once."""
    live = True

    def escape(*value: Any) -> NoReturn:
        if not live:
            raise ArgumentError("its call/cc has returned; continuations cannot be re-entered")
        raise _Escape(escape, values(*value))

    escape.__dict__["lisp_name"] = "continuation"
    try:
        return apply(procedure, escape)
    except _Escape as thrown:
        if thrown.args[0] is not escape:
            raise
        return thrown.args[1]
    finally:
        live = False


@builtin("error-object?", "error?", checked=False)
def is_error(value: Any) -> bool:
    """Whether the value was raised by error, or by a builtin."""
    return isinstance(value, LispError)


@builtin()
def error_object_message(error: LispError) -> str:
    """An error's message."""
    return error.reason


@builtin()
def error_object_irritants(error: LispError) -> Any:
    """The list of the values that followed an error's message."""
    return to_lisp_list(error.irritants)


@builtin("read-error?")
def is_read_error(value: Any) -> bool:
    """Whether the value is an error raised by read."""
    return isinstance(value, LispError) and value.kind == "read"


@builtin("file-error?")
def is_file_error(value: Any) -> bool:
    """Whether the value is an error about a file."""
    return isinstance(value, LispError) and value.kind == "file"


@builtin("%promise-of", checked=False)
def promise_of(done: bool, content: Any) -> Record:
    """For delay. Chained promises come to share one state: (done . value or thunk)."""
    return Record(PROMISE, [Pair(done, content)])


@builtin("promise?", checked=False)
def is_promise(value: Any) -> bool:
    """Whether the value is a promise."""
    return type(value) is Record and value.type is PROMISE


@builtin(checked=False)
def make_promise(value: Any) -> Any:
    """A promise that already has its value."""
    return value if is_promise(value) else promise_of(True, value)


@builtin("interaction-environment", "environment", "scheme-report-environment")
def environment(*_library: Any) -> Constant:
    """The one environment that there is, for eval."""
    return ENVIRONMENT


@builtin("exit")
def exit_program(status: bool | int = True) -> NoReturn:
    """Ends the program or the REPL, after running the exits of any dynamic-wind."""
    raise Exit(int(not status) if isinstance(status, bool) else status % 256)


@builtin()
def current_second() -> float:
    """The time, in seconds since 1970."""
    return time.time()


@builtin()
def current_jiffy() -> int:
    """A clock for measuring how long things take: see jiffies-per-second."""
    return time.perf_counter_ns() // 1000


@builtin()
def jiffies_per_second() -> int:
    """The ticks of current-jiffy in a second."""
    return 1_000_000


class Control:
    def __init__(self, lisp: "Interpreter") -> None:
        self.lisp = lisp

    @builtin("equal?", checked=False)
    def is_equal(self, a: Any, b: Any) -> bool:
        """Whether the two have the same contents."""
        return self.lisp.equal(a, b)

    @builtin("apply")
    def apply_to_list(self, procedure: Procedure, first: Any, *more: Any) -> Any:
        """Calls the procedure with any arguments, followed by the items of the last one."""
        self.lisp.poll()  # apply can apply itself for ever
        *leading, items = first, *more
        return (None, procedure, (*leading, *from_lisp_list(items)))

    @builtin(checked=False)
    def force(self, promise: Any) -> Any:
        """The value of a promise, computed the first time it is asked for."""
        if not is_promise(promise):
            return promise
        while not promise.values[0].car:
            self.lisp.poll()
            inner = make_promise(apply(promise.values[0].cdr))
            if not (state := promise.values[0]).car:
                state.car, state.cdr = inner.values[0].car, inner.values[0].cdr
                inner.values[0] = state
        return promise.values[0].cdr

    @builtin()
    def dynamic_wind(self, before: Procedure, thunk: Procedure, after: Procedure) -> Any:
        """Calls the three in order. after runs however thunk ends, even on an error or Ctrl+C."""
        handlers = self.lisp.handlers
        self.lisp.shielded(before)
        try:
            return run((None, thunk, ()))
        finally:
            self.lisp.handlers = handlers
            self.lisp.shielded(after)

    @builtin("%parameterize")
    def parameterize(self, parameters: list[Any], settings: list[Any], thunk: Procedure) -> Any:
        """For parameterize."""
        states = [parameter_parts(parameter) for parameter in parameters]
        pairs = list(zip(states, settings, strict=True))
        pairs = [(state, apply(state[1], new) if state[1] else new) for state, new in pairs]
        saved = [state[0] for state in states]
        try:
            for state, new in pairs:
                state[0] = new
            return run((None, thunk, ()))
        finally:
            for state, old in zip(states, saved, strict=True):
                state[0] = old

    @builtin("%case-lambda")
    def case_lambda(self, *clauses: Procedure) -> Procedure:
        """For case-lambda."""
        parts: list[Any] = []
        for clause in clauses:
            least, most = self.lisp.arity(clause)
            parts += (least, most > least, clause)
        return make("cases", "case-lambda", parts)

    # Exceptions. `raise` and `error` call the handler where they stand. An error inside a builtin
    # is a Python exception, which the handler hears of once it has unwound that far.

    @builtin()
    def error(self, message: Any, *irritant: Any) -> NoReturn:
        """Raises an error whose text is the message followed by the irritants."""
        reason = self.lisp.display(message)
        error = LispError(" ".join([reason, *(self.lisp.write(x, limit=500) for x in irritant)]))
        error.reason, error.irritants = reason, irritant
        self.raise_value(error)

    def carrier(self, value: Any) -> LispError:
        if isinstance(value, LispError):
            return value
        error = LispError(f"uncaught raise: {self.lisp.write(value, limit=500)}")
        error.payload = value
        return error

    @builtin("raise", checked=False)
    def raise_value(self, value: Any) -> NoReturn:
        """Raises any value, for a guard or a handler to catch."""
        handlers = self.lisp.handlers
        self.raise_continuable(value)
        error = LispError(f"the handler of {self.lisp.write(value, limit=500)} returned")
        error.beyond = handlers
        raise error

    @builtin(checked=False)
    def raise_continuable(self, value: Any) -> Any:
        """Raises a value, and gives whatever the handler returns."""
        handlers = self.lisp.handlers
        if handlers is NIL or handlers.car is False:
            raise self.carrier(value)
        try:
            return self.under(handlers.cdr, handlers.car, value)
        except LispError as error:
            error.beyond = error.beyond or handlers
            raise

    def under(self, handlers: Any, procedure: Procedure, *args: Any) -> Any:
        """Calls the procedure with these handlers in force. Whatever goes wrong is a LispError."""
        outer, self.lisp.handlers = self.lisp.handlers, handlers
        try:
            return run((None, procedure, args))
        except Exception as exception:
            error = explain(self.lisp, exception)
        finally:
            self.lisp.handlers = outer
        raise error

    @builtin()
    def with_exception_handler(self, handler: Procedure, thunk: Procedure) -> Any:
        """Calls the thunk, and calls the handler with anything that it raises."""
        handlers = Pair(handler, self.lisp.handlers)
        try:
            return self.under(handlers, thunk)
        except Interrupted:
            raise
        except LispError as error:
            if error.beyond is not None:  # it came out of this handler, or of one further out
                error.beyond = None if error.beyond is handlers else error.beyond
                raise
            apply(handler, error.payload)
            raise

    @builtin("%guard", checked=False)
    def guard(self, thunk: Procedure, clauses: Procedure) -> Any:
        """For guard. The clauses are given the raised value, and a thunk that raises it again."""
        handlers = Pair(False, self.lisp.handlers)
        try:
            return self.under(handlers, thunk)
        except Interrupted:
            raise
        except LispError as caught:
            if caught.beyond is not None:
                raise
            error = caught

        def again() -> Any:
            if self.lisp.handlers is NIL or self.lisp.handlers.car is False:
                raise error
            return self.raise_continuable(error.payload)

        return tail_call(clauses, error.payload, again)

    @builtin("eval")
    def evaluate(self, expression: Any, environment: Constant = ENVIRONMENT) -> Any:
        """Evaluates data as a top-level form."""
        return self.lisp.eval_form(to_form(expression, "<eval>"))

    @builtin(privileged=True)
    def load(self, path: str) -> Any:
        """Evaluates every form in a file."""
        file = Path(path).expanduser()
        loader = self.lisp.loaders.get(file.suffix.lower())
        return loader(file) if loader else self.lisp.load(file)

    @builtin("%time")
    def timed(self, thunk: Procedure) -> Any:
        """For time."""
        start = time.perf_counter()
        result = apply(thunk)
        self.lisp.force(result)
        seconds = time.perf_counter() - start
        self.lisp.error(f"; {seconds:.2f} s\n" if seconds >= 1 else f"; {seconds * 1e3:.2f} ms\n")
        return result
