"""Builtins: one decorator names a Python function, and its annotations check its arguments."""

import inspect
import sys
import typing
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from operator import is_
from types import ModuleType, NoneType, UnionType
from typing import Any, TypeVar

from .errors import ArgumentError, LispError
from .runtime import calling_stranger, spread
from .values import Char, MutableString, Procedure, from_lisp_list

F = TypeVar("F", bound=Procedure)
Check = Callable[[Any], Any]  # gives the argument to pass, or raises ArgumentError

_NOUNS: dict[Any, str] = {
    int: "an integer",
    float: "a number",
    Fraction: "a number",
    bool: "#t or #f",
    str: "a string",
    list: "a vector",
    Char: "a character",
    MutableString: "a mutable string, as made by string-copy or make-string",
    LispError: "an error object",
}


def builtin(*names: str, checked: bool = True, privileged: bool = False) -> Callable[[F], F]:
    """Marks a function or method as the builtin with these Lisp names; see the package's doc."""

    def mark(function: F) -> F:
        function.__dict__["lisp"] = (names, checked, privileged)
        return function

    return mark


def made(name: str, doc: str, function: Procedure, checked: bool = True) -> Procedure:
    """`builtin`, for a family of functions made in a loop."""
    function.__doc__ = doc
    return builtin(name, checked=checked)(function)


@dataclass(eq=False)
class Builtin:
    name: str
    function: Procedure
    privileged: bool
    to_number: Check = lambda value: None

    @cached_property
    def parameters(self) -> list[inspect.Parameter]:
        found = inspect.signature(self.function).parameters.values()
        return [p for p in found if p.kind not in (p.KEYWORD_ONLY, p.VAR_KEYWORD)]

    @cached_property
    def arity(self) -> tuple[int, int]:
        fixed = [p for p in self.parameters if p.kind is not p.VAR_POSITIONAL]
        most = len(fixed) if len(fixed) == len(self.parameters) else sys.maxsize
        return sum(p.default is p.empty for p in fixed), most

    @cached_property
    def checks(self) -> list[Check | None]:
        hints = typing.get_type_hints(self.function)
        return [
            _check(hints.get(parameter.name, Any), self.to_number) for parameter in self.parameters
        ]

    @property
    def signature(self) -> str:
        words = [self.name]
        for p in self.parameters:
            word = p.name.strip("_").replace("_", "-")
            optional = word if p.default is p.empty else f"[{word}]"
            words.append(f"{word} ..." if p.kind is p.VAR_POSITIONAL else optional)
        return f"({' '.join(words)})"

    def guarded(self, checked: bool) -> Procedure:
        """The function behind its trust and argument checks."""

        function = self.function
        passing: dict[tuple[type, ...], Procedure] = {}  # types that the checks leave as they are

        def procedure(*args: Any) -> Any:
            if self.privileged:
                require_trust(self.name)
            if len(args) == 1 and (type(args[0]),) in passing:
                return function(args[0])
            if len(args) == 2 and (type(args[0]), type(args[1])) in passing:
                return function(args[0], args[1])
            if call := passing.get(types := tuple(map(type, args))):
                return call(function, args)
            least, most = self.arity
            if not least <= len(args) <= most:
                raise TypeError  # reported with the name and the counts, as for any procedure
            passed = list(args)
            if checked:
                checks = self.checks
                for index, value in enumerate(args):
                    if check := checks[index if index < len(checks) else -1]:
                        passed[index] = check(value)
            if len(args) <= 6 and all(map(is_, args, passed)):
                passing[types] = spread(len(args))
            return spread(len(passed))(function, passed)

        return procedure


def require_trust(name: str) -> None:
    """An error if untrusted code is behind this call."""
    if stranger := calling_stranger():
        raise LispError(
            f"{name}: refused, because {stranger} is stored in an image and may not reach files, "
            "Hy or Python. If you trust the image, open it with --trust"
        )


def builtins_in(table: Any, to_number: Check) -> Iterator[tuple[Builtin, Procedure]]:
    """The marked functions of a module or an iterator, the marked methods of an object, or one."""
    if hasattr(table, "lisp") and callable(table):
        functions = [table]
    elif isinstance(table, Iterator):
        functions = list(table)
    elif isinstance(table, ModuleType):
        functions = [
            f for f in vars(table).values() if _is_marked(f) and f.__module__ == table.__name__
        ]
    else:
        names = {n: None for c in type(table).__mro__ for n, f in vars(c).items() if _is_marked(f)}
        functions = [getattr(table, name) for name in names]
    for function in functions:
        lisp_names, checked, privileged = function.__dict__["lisp"]
        for name in lisp_names or [function.__name__.strip("_").replace("_", "-")]:
            entry = Builtin(name, function, privileged, to_number)
            yield entry, entry.guarded(checked) if checked or privileged else function


def _is_marked(value: Any) -> bool:
    return inspect.isfunction(value) and "lisp" in value.__dict__


def _noun(hint: Any) -> str:
    origin = typing.get_origin(hint)
    if origin in (UnionType, typing.Union):
        options = [h for h in typing.get_args(hint) if h is not NoneType]
        options = [h for h in options if h is not int or float not in options]
        return " or ".join(dict.fromkeys(map(_noun, options)))
    if origin or hint is Callable:
        return "a procedure" if Callable in (origin, hint) else "a list"
    words = "".join(f" {c.lower()}" if c.isupper() else c for c in hint.__name__).strip()
    return _NOUNS.get(hint) or f"{'an' if words[0] in 'aeiou' else 'a'} {words}"


def _check(hint: Any, to_number: Check) -> Check | None:
    if hint is Any or hint is object:
        return None
    union = typing.get_origin(hint) in (UnionType, typing.Union)
    options = [h for h in typing.get_args(hint) if h is not NoneType] if union else [hint]
    if Any in options:
        return None
    classes = tuple(h for h in options if isinstance(h, type) and not typing.get_origin(h))
    procedures = any(Callable in (h, typing.get_origin(h)) for h in options)
    lists = [h for h in options if typing.get_origin(h) not in (None, Callable)]
    check_item = _check(typing.get_args(lists[0])[0], to_number) if lists else None
    exact = set(classes)

    def check(value: Any) -> Any:
        kind = type(value)
        if kind in exact or (procedures and callable(value)):
            return value
        if float in exact and kind in (int, Fraction):
            return float(value)
        if str in exact and kind is MutableString:
            return str(value)
        if kind is not bool and isinstance(value, classes):
            return value
        if lists:
            try:
                items = from_lisp_list(value)
            except ArgumentError:
                pass
            else:
                return [check_item(item) for item in items] if check_item else items
        if float in exact and (number := to_number(value)) is not None:
            return number
        raise ArgumentError(f"expected {_noun(hint)}, got", value)

    return check
