"""Any exception to a LispError with its Lisp call chain, read off Python's traceback."""

import re
import sys
from collections import deque
from collections.abc import Iterator
from types import FrameType, TracebackType
from typing import TYPE_CHECKING, Any

from .compiler import TRUSTED, UNTRUSTED, python_name
from .core import Place
from .errors import ArgumentError, Frame, Interrupted, LispError, Span
from .runtime import CALLERS, run

if TYPE_CHECKING:
    from .interpreter import Interpreter

MAX_CHAIN = 12  # distinct calls shown
MAX_EXAMINED = 400  # of Python's frames, from the innermost


def explain(lisp: "Interpreter", exception: BaseException) -> LispError:
    """The exception as a LispError, its chain extended by the frames that it has just left."""
    stack: deque[TracebackType] = deque(maxlen=MAX_EXAMINED + 2)
    entry = exception.__traceback__
    while entry:
        stack.append(entry)
        entry = entry.tb_next
    frames = [(entry.tb_frame, entry.tb_lineno) for entry in reversed(stack)]
    if isinstance(exception, LispError):
        error = exception
    else:
        error = _translate(lisp, exception, frames)
        error.__cause__ = exception
    exception.__traceback__ = None
    for frame, line in frames:
        if len(error.frames) == MAX_CHAIN or error.examined > MAX_EXAMINED:
            error.omitted = len(error.frames) > 1 or any(f.recursive for f in error.frames)
            break
        error.examined += 1
        for place, arguments in _places(frame, line):
            _extend(lisp, error, place, arguments)
    return error


def _place(frame: FrameType, line: int) -> Place | None:
    if frame.f_code.co_filename not in (TRUSTED, UNTRUSTED):
        return None
    return frame.f_locals["K"][0].places[line - 1]  # type: ignore[no-any-return]


def _places(frame: FrameType, line: int) -> Iterator[tuple[Place, list[Any]]]:
    """The Lisp calls that a Python frame stands for, each with its caller's arguments."""
    if place := _place(frame, line):
        variables = frame.f_locals
        yield place, [variables.get(f"v{v.index}") for v in place.procedure.parameters]
    elif frame.f_code is run.__code__:
        calls = [frame.f_locals.get(name) for name in ("call", "previous", "first")]
        for call in {id(call): call for call in calls}.values():
            if call and isinstance(call[0], Place):
                yield call[0], list(call[3:])


def _extend(lisp: "Interpreter", error: LispError, place: Place, arguments: list[Any]) -> None:
    if place.unit.kind == "standard":
        return
    span, last = place.span, error.frames[-1] if error.frames else None
    name = place.procedure.definition
    if last and last.name is None and _within(last.span, span):
        last.name, last.library = name, place.unit.kind == "library"
        last.detail = lisp.describe_arguments(arguments)
    elif last and (last.span.source, last.span.start) == (span.source, span.start):
        # A macro's own calls all lie at its use, and are not the user's recursion.
        last.recursive |= last.span is span
    elif again := next((frame for frame in error.frames if frame.span is span), None):
        again.recursive = True
    elif len(error.frames) < MAX_CHAIN:
        detail = lisp.describe_arguments(arguments)
        error.frames.append(Frame(span, name, detail, place.unit.kind == "library"))


def _within(inner: Span, outer: Span) -> bool:
    return inner.source is outer.source and outer.start <= inner.start <= inner.end <= outer.end


def _translate(
    lisp: "Interpreter", exception: BaseException, frames: list[tuple[FrameType, int]]
) -> LispError:
    if isinstance(exception, KeyboardInterrupt):
        return Interrupted()
    if isinstance(exception, RecursionError):
        return LispError("recursion is too deep; does it ever reach its base case?")
    if isinstance(exception, lisp.error_types):
        return LispError(str(exception))
    if isinstance(exception, NameError) and (place := _place(*frames[0])):
        return _unbound(lisp, exception, place)

    name = None
    if call := _innermost_call(frames):
        procedure, count = call
        if not callable(procedure):
            return LispError(f"{lisp.write(procedure, limit=80)} is not a procedure")
        name = lisp.name_of(procedure) or "lambda"
        least, most = lisp.arity(procedure)
        if isinstance(exception, TypeError) and not least <= count <= most:
            wanted = f"at least {least}" if most == sys.maxsize else f"{least} to {most}"
            wanted = str(least) if least == most else wanted
            plural = "" if wanted.split()[-1] == "1" else "s"
            usage = lisp.signature(procedure)
            return LispError(f"{name}: expected {wanted} argument{plural}, got {count}: {usage}")
    error = LispError(f"{name}: " * bool(name) + _message(lisp, exception))
    error.kind = "file" if isinstance(exception, OSError) else "error"
    return error


def _message(lisp: "Interpreter", exception: BaseException) -> str:
    match exception:
        case ArgumentError(args=(message, *values)):
            return " ".join([message, *(lisp.write(value, limit=120) for value in values)])
        case ZeroDivisionError():
            return "division by zero"
        case OverflowError():
            return "the number is too large"
        case MemoryError():
            return "out of memory"
        case OSError(strerror=str(reason), filename=filename):
            return f"{filename}: {reason}" if filename else reason
        case ValueError() if str(exception):
            return str(exception)
    return f"{type(exception).__name__}: {exception}"


def _innermost_call(frames: list[tuple[FrameType, int]]) -> tuple[Any, int] | None:
    """The procedure that was being called, and with how many arguments."""
    for frame, line in frames:
        if frame.f_code is run.__code__:
            return frame.f_locals.get("procedure"), frame.f_locals.get("count", 0)
        if frame.f_code in CALLERS and "item" in frame.f_locals:
            return frame.f_locals["procedure"], CALLERS[frame.f_code]
        if place := _place(frame, line):
            if place.operator is None:
                return None
            return eval(place.operator, frame.f_globals, frame.f_locals), place.count
    return None


def _unbound(lisp: "Interpreter", exception: NameError, place: Place) -> LispError:
    missing = re.search(r"'(\w+)'", str(exception))
    unit = place.unit
    for variable in unit.variables:
        if missing and missing[1] == f"v{variable.index}":
            return LispError(f"{variable.name} is used before its definition")
    uses = [g for g in unit.references if missing and missing[1] == python_name(g.name, g.private)]
    if not uses:
        return LispError(str(exception))
    use = next((use for use in uses if _within(use.span, place.span)), uses[0])
    nearby = [v.name for v in unit.variables if v.site and v.name != use.name]
    return lisp.unbound(use.name, use.span, nearby)
