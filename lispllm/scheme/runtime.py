"""What compiled code leans on: tail calls, room for deep recursion, and the trust fence."""

import gc
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from types import CodeType, FrameType, FunctionType
from typing import Any, TypeVar

from .compiler import TRUSTED, UNTRUSTED
from .core import Place, Unit
from .values import Procedure

F = TypeVar("F", bound=Procedure)

MAX_FRAMES = 700_000  # a level of Lisp recursion takes from one to six of Python's frames


def run(call: Any, skipped: Procedure | None = None) -> Any:
    """Makes the tail call `(place, procedure, args, *caller's arguments)`, and all that follow.

    The calls are spelled out because Python 3.11 spends C stack on `procedure(*args)`.
    Errors and trust read this frame: `first`, `previous` and `call` say who called, and
    `stranger` remembers that untrusted code had a hand in it.
    If the calls end in `(skipped x)`, the result is x.
    """
    first = previous = call  # noqa: F841
    stranger = None
    while True:
        place = call[0]
        procedure = call[1]
        args = call[2]
        if place is not None and place.unit.stranger:
            stranger = place
        count = len(args)
        if count == 1:
            result = args[0] if procedure is skipped else procedure(args[0])
        elif count == 2:
            result = procedure(args[0], args[1])
        elif count == 3:
            result = procedure(args[0], args[1], args[2])
        elif count == 0:
            result = procedure()
        else:
            result = spread(count)(procedure, args)
        if type(result) is not tuple:
            return fence(result, stranger) if stranger and callable(result) else result
        previous = call  # noqa: F841
        call = result


@lru_cache(maxsize=128)
def spread(count: int) -> Procedure:
    """A function that does `procedure(*args)` for this many arguments, sparing the C stack."""
    if count > 64:
        return _spread_many
    arguments = ", ".join(f"args[{index}]" for index in range(count))
    return eval(f"lambda procedure, args: procedure({arguments})", {})  # type: ignore[no-any-return]


_wide = threading.local()


def _spread_many(procedure: Procedure, args: Any) -> Any:
    depth = getattr(_wide, "depth", 0)
    if depth > 200:
        raise RecursionError
    _wide.depth = depth + 1
    try:
        return procedure(*args)
    finally:
        _wide.depth = depth


def apply(procedure: Procedure, *args: Any) -> Any:
    """Calls a procedure to completion, from a builtin that adds nothing to the C stack."""
    return run((None, procedure, args))


def tail_call(procedure: Procedure, *args: Any) -> Any:
    """What a builtin returns in order to end by calling a procedure."""
    return (None, procedure, args)


CALLERS: dict[CodeType, int] = {}


def calls_directly(count: int) -> Callable[[F], F]:
    """Tells error reports that a hot builtin calls its `procedure` with this many arguments."""

    def mark(function: F) -> F:
        CALLERS[function.__code__] = count
        return function

    return mark


class Headroom:
    """Raises Python's recursion limit while, and only while, some Lisp is in deep recursion.

    The limit is process-wide and also guards the C stack, which Lisp calls do not use.
    """

    _lock = threading.Lock()
    _holders = 0
    _host_limit = 0
    _host_threshold = gc.get_threshold()

    def __init__(self) -> None:
        self.held = False

    def adjust(self) -> None:
        """Makes sure of room for 600 more frames: more than can be pushed between two polls."""
        limit = Headroom._host_limit if Headroom._holders else sys.getrecursionlimit()
        try:
            sys._getframe(max(limit - 700, 0))
        except ValueError:
            if self.held:
                self.release()
        else:
            if not self.held:
                self.acquire()

    @contextmanager
    def ample(self) -> Iterator[None]:
        """For the expander and the compiler, which recurse to a limit of their own."""
        held = self.held
        if not held:
            self.acquire()
        try:
            yield
        finally:
            if not held:
                self.release()

    def acquire(self) -> None:
        with Headroom._lock:
            if not Headroom._holders:
                Headroom._host_limit = sys.getrecursionlimit()
                # Unwinding a deep stack makes an object a frame, and collecting would take longer.
                Headroom._host_threshold = gc.get_threshold()
                gc.set_threshold(MAX_FRAMES)
                sys.setrecursionlimit(max(MAX_FRAMES, Headroom._host_limit))
            Headroom._holders += 1
            self.held = True

    def release(self) -> None:
        with Headroom._lock:
            self.held = False
            Headroom._holders -= 1
            if not Headroom._holders:
                gc.set_threshold(*Headroom._host_threshold)
                sys.setrecursionlimit(Headroom._host_limit)


def unit_of(procedure: Any) -> Unit | None:
    """The form that a Lisp closure was compiled from; None for anything else."""
    if type(procedure) is not FunctionType:
        return None
    code = procedure.__code__
    if code.co_filename not in (TRUSTED, UNTRUSTED):
        return getattr(procedure, "uncompiled", None)
    assert procedure.__closure__
    return procedure.__closure__[code.co_freevars.index("K")].cell_contents[0]  # type: ignore[no-any-return]


# Trust. A privileged builtin refuses to run while untrusted code is on the stack. That leaves
# untrusted code one trick: to plant a procedure where trusted code will call it. So every
# procedure that reaches untrusted code is fenced, and a call through a fence counts as its own.


def fence(procedure: Procedure, place: Place) -> Procedure:
    if type(procedure) is FunctionType and (
        procedure.__code__.co_filename == UNTRUSTED or "fenced" in procedure.__dict__
    ):
        return procedure

    def fenced(*args: Any) -> Any:
        return (place, procedure, args)

    fenced.__dict__.update(fenced=procedure, stranger=place.unit.stranger)
    return fenced


def unfenced(value: Any) -> Any:
    return value.__dict__.get("fenced", value) if type(value) is FunctionType else value


def on_behalf_of_host(callback: Callable[[], object]) -> None:
    """Runs a callback that answers to the host, not to whatever Lisp it has paused."""
    callback()


def calling_stranger() -> str | None:
    """The name of the untrusted definition on whose behalf this thread is running, if any."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code is not on_behalf_of_host.__code__:
        if frame.f_code.co_filename == UNTRUSTED:
            return frame.f_locals["K"][0].stranger  # type: ignore[no-any-return]
        if frame.f_code is run.__code__ and (place := frame.f_locals.get("stranger")):
            return place.unit.stranger  # type: ignore[no-any-return]
        frame = frame.f_back
    return None
