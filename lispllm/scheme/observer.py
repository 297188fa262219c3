"""Watching a program from outside: every named variable and procedure is a probe."""

from collections.abc import Callable, Container
from typing import Any

from .core import Site
from .values import Constant

PASS: Any = Constant("#<pass>")


class _Everything:
    def __contains__(self, name: object) -> bool:
        return True


EVERYTHING: Container[str] = _Everything()


class Observer:
    """Subclass this and pass it to `Interpreter.observe`, which reads the two filters."""

    names: Container[str] = EVERYTHING  # the variables that `bind` hears of
    procedures: Container[str] = EVERYTHING  # the procedures that `call` hears of

    def bind(self, site: Site, value: Any) -> Any:
        """The value that the variable should have."""
        return value

    def call(self, site: Site, args: tuple[Any, ...], proceed: Callable[[], Any]) -> Any:
        """PASS to leave the call alone, or else its result; `proceed()` runs it to completion."""
        return PASS
