"""The standard procedures, one topic a module."""

from typing import TYPE_CHECKING

from . import collections, control, help, lists, numbers, ports, procedures, searches, text

if TYPE_CHECKING:
    from ..interpreter import Interpreter


def standard_tables(lisp: "Interpreter") -> list[object]:
    io = ports.Ports(lisp)
    for name, parameter in io.parameters.items():
        lisp.provide(name, parameter)
    return [
        numbers,
        numbers.Arithmetic(lisp),
        numbers.families(lisp),
        lists,
        searches,
        searches.Searches(lisp),
        lists.accessors(),
        text,
        text.families(),
        collections,
        procedures,
        control,
        control.Control(lisp),
        ports,
        io,
        help,
        help.Help(lisp, io),
    ]
