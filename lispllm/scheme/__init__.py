"""A Scheme (R7RS-small) that compiles to Python. It knows nothing of tensors.

    reader -> expander (with macros) -> core -> compiler -> Python functions, run by runtime

Evaluating
    lisp = Interpreter(output=print_text, error=print_text)    # both can be reassigned
    lisp.eval(text, filename)               the last value; library=True for code in lib/
    lisp.load(path, filename, library=...)  the same for a file
    read(text, filename) -> [Form]          IncompleteInput if the text stops inside a form
    to_form(datum, filename) -> Form
    lisp.eval_form(form)                    Form: .text (with its comment) .span .datum .defines
    lisp.call(procedure, *args)             the only way to call a Lisp procedure from Python
    lisp.write(value), lisp.display(value)  text; printable(text) disarms control characters
    lisp.remember(value)                    binds $1, $2 and $3
  Every failure is a LispError: .message, .span, .frames, and str() for the whole report.
  Library code sees the standard Scheme names, and those given to lisp.shelter, privately and all
  others late. Its procedures are compiled on first use. User code sees every name late.

Values
    bool, int, Fraction, float and str are themselves; None is "no value"; a Python list is a
    vector. Pair, NIL, Symbol, Char, Record, HashTable, Values, MutableString; any callable is a
    procedure, and anything else is opaque. A plain tuple is never a value: it is a tail call.
    to_lisp_list(items) and from_lisp_list(value) convert lists.

Builtins
    @builtin("top-k")                       with no name, top_k is top-k; several names are aliases
    def top_k(self, v: Tensor, k: int = 5) -> Tensor: "The help text."
    lisp.register(object_or_module_or_function)
  Annotations check arguments: a class or a union of them, `float` (any number, converted),
  `Procedure`, `list[int]` (a Lisp list, handed over as a Python list), bare `list` (a vector).
  Results are not converted. `checked=False` leaves the bare function, for hot builtins
  that call no Lisp.
  `privileged=True` is for whatever reaches files, Hy or Python. Raise
  ArgumentError("expected a tensor, got", value) to have the builtin's name put in front.

Hooks, set as attributes
    show(value) -> str                      an opaque value as text
    foreign_equal(a, b) -> bool             equal? on two opaque values
    force(value)                            finishes lazy work, for `time`
    arithmetic(name, *args)                 + - * / (two at a time; - and / also one), sqrt, exp,
                                            log, abs, expt, min, max... on what is not a number;
                                            NotImplemented declines
    to_number(value) -> float | None        an opaque value where a plain number is needed
    present(value) -> bool                  shows a value its own way, for `display` at the console
    help_texts[name]                        for variables that the host binds
    describe_arguments(args) -> str | None  "layer 0 head 0", for a frame of an error
    error_types = (ShapeError,)             become Lisp errors with their message as it is
    loaders[".hy"] = function(path)         what `load` does with other kinds of file

Globals
    lisp[name], lisp[name] = value, name in lisp, lisp.names(), lisp.bind(name, binding_or_None)
    before = lisp.snapshot(); lisp.changes(before) -> names; lisp.restore(before)
    lisp.definition(name) -> Definition     .form .kind .origin .signature .doc .references .sites
    lisp.definition_of(procedure)

Probes
    lisp.observe(observer or None)          see Observer, Site, PASS and EVERYTHING

Replay
    lisp.namespace["replay"] = f            f(pace, procedure, list) may answer for a top-level
                                            procedure of one list, or give PASS; see core.Pace
    sealed.Sealed(lisp, ...).call(...)      runs code with no effect, and notes what it depends on

Other threads
    lisp.interrupt()                        raises Interrupted at the next safe point; it stays
                                            pending until then, or until cancel_interrupt()
    lisp.request(callback)                  runs the callback at the next safe point
    lisp.check_interrupt()                  honours an interrupt, but serves no request
    lisp.poll()                             a safe point, for long builtins and idle hosts

Saving
    data, skipped = freeze(lisp, names, foreign)    JSON data; skipped maps a name to the reason
    bindings = thaw(lisp, data, trusted=False, foreign=...)     then lisp.bind each of them
  trusted=None keeps each piece of code as trusted as it was when frozen: use it for a journal.
  `foreign(value)` gives JSON data for an opaque value, or NotImplemented; thaw's is its inverse.
"""

from .bindings import Binding, Snapshot
from .core import Site
from .definitions import Definition
from .errors import (
    ArgumentError,
    Exit,
    Frame,
    IncompleteInput,
    Interrupted,
    LispError,
    Source,
    Span,
    printable,
)
from .freezing import freeze
from .interpreter import Interpreter
from .observer import EVERYTHING, PASS, Observer
from .reader import read, read_source
from .reflection import to_form
from .registry import builtin, require_trust
from .syntax import Form
from .thawing import thaw
from .values import (
    NIL,
    Char,
    HashTable,
    MutableString,
    Pair,
    Procedure,
    Record,
    Symbol,
    Values,
    from_lisp_list,
    is_list,
    to_lisp_list,
)

__all__ = [
    "EVERYTHING", "NIL", "PASS", "ArgumentError", "Binding", "Char", "Definition", "Exit", "Form",
    "Frame", "HashTable", "IncompleteInput", "Interpreter", "Interrupted", "LispError",
    "MutableString", "Observer", "Pair", "Procedure", "Record", "Site", "Snapshot", "Source",
    "Span", "Symbol", "Values", "builtin", "freeze", "from_lisp_list", "is_list", "printable",
    "read", "read_source", "require_trust", "thaw", "to_form", "to_lisp_list",
]  # fmt: skip
