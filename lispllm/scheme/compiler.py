"""The core language to Python source, one call to a line.

A Lisp procedure is a Python function, its variables are Python's, and a global is an entry of the
interpreter's namespace. `(define (mlp x) (linear (gelu x)))` becomes, less its probes:

    def p1(v0):
        fuel -= 1
        if fuel < 0: poll()                    # interrupts land here
        t1 = g_gelu(v0)
        if type(t1) is tuple: t1 = run(t1)     # gelu ended in a tail call: finish it
        return (K[3], g_linear, (t1,), v0)     # our own tail call: see runtime.run

K holds the form's constants. K[0] is its Unit, whose `places` say what each line is doing, so an
error is located from Python's traceback at no cost while nothing fails. A top-level procedure that
is given one list first asks the host's `replay` whether it knows the result.
"""

import re
from functools import lru_cache
from types import CodeType
from typing import Any

from .core import (
    Assign,
    Call,
    Global,
    If,
    Lambda,
    Literal,
    Local,
    Node,
    Pace,
    Place,
    Sequence,
    Unit,
    Variable,
)
from .errors import LispError, Span

TRUSTED, UNTRUSTED = "<lisp>", "<stored lisp>"  # the file names that compiled code bears

# Standard procedures done in line while their names are unchanged: (the types, the expression).
INLINE: dict[tuple[str, int], tuple[str | None, str]] = {
    ("+", 2): ("int", "{} + {}"),
    ("-", 2): ("int", "{} - {}"),
    ("=", 2): ("int", "{} == {}"),
    ("<", 2): ("int", "{} < {}"),
    (">", 2): ("int", "{} > {}"),
    ("<=", 2): ("int", "{} <= {}"),
    (">=", 2): ("int", "{} >= {}"),
    ("zero?", 1): ("int", "{} == 0"),
    ("car", 1): ("Pair", "{}.car"),
    ("cdr", 1): ("Pair", "{}.cdr"),
    ("cons", 2): (None, "Pair({}, {})"),
    ("pair?", 1): (None, "type({}) is Pair"),
    ("null?", 1): (None, "{} is NIL"),
    ("not", 1): (None, "{} is False"),
}

RETURN = "return {}"  # a destination is a statement with a hole for the value


@lru_cache(maxsize=4096)
def python_name(name: str, private: bool = False) -> str:
    spelled = re.sub(r"[^a-zA-Z0-9]", lambda letter: f"_{ord(letter[0]):x}_", name)
    return ("s_" if private else "g_") + spelled


def compile_unit(unit: Unit) -> tuple[CodeType, list[Any]]:
    """The code of a function `p0()` that evaluates the form, and the K that it closes over."""
    compiler = Compiler(unit)
    compiler.emit("def unit(K):")
    compiler.indent = 1
    compiler.function(unit.lambdas[0])
    try:
        module = compile("\n".join(compiler.lines), UNTRUSTED if unit.stranger else TRUSTED, "exec")
    except (SyntaxError, RecursionError, MemoryError):
        raise LispError("this form is nested too deeply to compile", unit.form.span) from None
    return find_code(module, 0), compiler.constants


def find_code(code: CodeType, index: int) -> CodeType:
    """The code of the lambda with this index, somewhere within `code`."""
    pending = [code]
    while (code := pending.pop()).co_name != f"p{index}":
        pending += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
    return code


class Compiler:
    def __init__(self, unit: Unit) -> None:
        self.unit = unit
        self.constants: list[Any] = [unit, None]  # K[1] is the procedure that the form defines
        self.lines: list[str] = []
        self.indent = self.temporaries = 0
        self.procedure = unit.lambdas[0]
        self.outer_variables: set[str] = set()  # the ones that this procedure assigns
        self.loops = False
        self.place = Place(unit, self.procedure, unit.form.span)

    def emit(self, *lines: str) -> None:
        for line in lines:
            self.lines.append(" " * self.indent + line)
            self.unit.places.append(self.place)

    def at(self, span: Span, operator: str | None = None, count: int = 0) -> None:
        self.place = Place(self.unit, self.procedure, span, operator, count)

    def constant(self, value: Any) -> str:
        self.constants.append(value)
        return f"K[{len(self.constants) - 1}]"

    def temporary(self, value: str | None = None) -> str:
        self.temporaries += 1
        if value:
            self.emit(f"t{self.temporaries} = {value}")
        return f"t{self.temporaries}"

    def fence(self, name: str) -> None:
        """Untrusted code never holds a bare procedure that it did not make: see runtime.fence."""
        if self.unit.stranger:
            self.emit(f"if callable({name}): {name} = fence({name}, {self.constant(self.place)})")

    def probe(self, variable: Variable) -> None:
        if variable.site:
            name, site = f"v{variable.index}", self.constant(variable.site)
            self.emit(f"if probed and {variable.name!r} in probed: {name} = bound({site}, {name})")

    def itself(self, node: Lambda) -> str:
        return "K[1]" if node is self.unit.procedure else f"p{node.index}"

    def function(self, node: Lambda) -> str:
        outer = self.procedure, self.outer_variables, self.loops, self.place
        self.procedure, self.outer_variables = node, set()
        # A loop reuses its variables, which is only sound if no closure can capture them.
        self.loops = bool(node.target) and not node.makes_closures and not node.variadic
        names = [f"v{variable.index}" for variable in node.parameters]
        formals = "".join(f"{name}, " for name in names[: -1 if node.variadic else None])
        formals += f"*{names[-1]}, " if node.variadic else ""
        self.at(node.span)
        self.emit(f"def p{node.index}({formals}):", " global fuel")
        declarations, indent = len(self.lines) - 1, self.indent
        self.indent += 1
        if self.loops:
            self.emit("while True:")
            self.indent += 1
        self.emit("fuel -= 1", "if fuel < 0: poll(K)")
        if node.site:
            enter = f"enter({self.constant(node.site)}, {self.itself(node)}, ({formals}))"
            watched = f"watched and {node.site.name!r} in watched"
            self.emit(f"if {watched} and (t0 := {enter}) is not PASS: return t0")
        if node.site and node is self.unit.procedure and len(names) == 1 and not node.variadic:
            pace = self.constant(Pace())
            replay = f"(t0 := replay({pace}, K[1], {names[0]})) is not PASS"
            self.emit(f"if type({names[0]}) is Pair:", f" {pace}.wait -= 1")
            self.emit(f" if {pace}.wait < 0 and replay and {replay}: return t0")
        if node.variadic:
            self.emit(f"{names[-1]} = to_lisp_list({names[-1]})")
        for name, variable in zip(names, node.parameters, strict=True):
            self.fence(name)
            self.probe(variable)
        self.deliver(node.body, RETURN)
        self.lines[declarations] += "".join(f"; nonlocal {v}" for v in self.outer_variables)
        self.indent = indent
        self.procedure, self.outer_variables, self.loops, self.place = outer
        if self.itself(node) == "K[1]":
            self.emit(f"K[1] = p{node.index}")
            return "K[1]"
        return f"p{node.index}"

    def value(self, node: Node) -> str:
        """Emits what computes the node, and gives a Python name or literal that then holds it."""
        match node:
            case Literal(value=value):
                small = type(value) is int and abs(value) < 2**60
                if small or value is None or type(value) is bool:
                    return repr(value)
                self.unit.literals.append(value)
                return self.constant(value)
            case Local():
                return f"v{node.variable.index}"
            case Global():
                name = python_name(node.name, node.private)
                if self.unit.stranger:
                    self.at(node.span)
                    self.fence(name := self.temporary(name))
                return name
            case Lambda():
                return self.function(node)
            case Assign():
                self.assign(node)
                return "None"
        result = self.temporary()
        self.deliver(node, result + " = {}")
        return result

    def named(self, node: Node) -> str:
        """Like `value`, for places where Python warns about a literal."""
        value = self.value(node)
        return self.temporary(value) if isinstance(node, (Literal, Assign)) else value

    def deliver(self, node: Node, destination: str) -> None:
        """Emits what computes the node and hands it to the destination."""
        match node:
            case Sequence():
                for step in node.nodes[:-1]:
                    self.deliver(step, "{}")
                self.deliver(node.nodes[-1], destination)
            case If():
                self.branch(node, destination)
            case Call():
                self.call(node, destination)
            case _:
                value = self.value(node)
                if isinstance(node, (Local, Global)):
                    self.at(node.span)
                self.emit(destination.format(value))

    def branch(self, node: If, destination: str) -> None:
        # Python allows 100 levels of indentation, so a long cond must come out flat. It does if
        # each branch ends in a jump: a return, or a break out of a loop that runs once.
        jumps = destination == RETURN or destination.endswith("break")
        if not jumps and _chain(node) > 3:
            self.emit("while True:")
            self.indented(node, destination + "; break")
            return
        test = self.named(node.test)
        if isinstance(node.test, (Local, Global)):
            self.at(node.test.span)
        first, second, condition = node.then, node.otherwise, "is not"
        if _chain(first) > _chain(second):
            first, second, condition = second, first, "is"
        self.emit(f"if {test} {condition} False:")
        self.indented(first, destination)
        if jumps:
            self.deliver(second, destination)
        else:
            self.emit("else:")
            self.indented(second, destination)

    def indented(self, node: Node, destination: str) -> None:
        self.indent += 1
        self.deliver(node, destination)
        self.indent -= 1

    def assign(self, node: Assign) -> None:
        target = node.target
        if isinstance(target, Global):
            value = self.value(node.value)
            self.at(node.value.span if isinstance(node.value, Global) else target.span)
            self.emit(f"{'define' if node.fresh else 'assign'}({target.name!r}, {value}, K[0])")
            return
        name = f"v{target.variable.index}"
        self.deliver(node.value, name + " = {}")
        if node.fresh:
            self.probe(target.variable)
        elif target.variable.owner is not self.procedure:
            self.outer_variables.add(name)

    def operands(self, nodes: list[Node]) -> list[str]:
        """Left to right: a variable is copied if a later operand could change it."""
        simple = (Literal, Local, Global, Lambda)
        last = max((i for i, node in enumerate(nodes) if not isinstance(node, simple)), default=0)
        values = []
        for index, node in enumerate(nodes):
            changeable = isinstance(node, Global) or (
                isinstance(node, Local) and node.variable.assigned
            )
            if changeable and index < last:
                values.append(self.temporary())
                self.deliver(node, values[-1] + " = {}")
            else:
                values.append(self.value(node))
        return values

    def call(self, node: Call, destination: str) -> None:
        head = node.operator
        operator = python_name(head.name, head.private) if isinstance(head, Global) else None
        operator = operator or self.named(head)
        operands = self.operands(node.operands)
        arguments = "".join(f"{operand}, " for operand in operands)
        self.at(node.span, operator, len(operands))

        indent = self.indent
        if shortcut := self.inline(node, operator, operands):
            self.emit(f"if {shortcut[0]}: {destination.format(shortcut[1])}", "else:")
            self.indent += 1
        if destination == RETURN:
            parameters = "".join(f"v{v.index}, " for v in self.procedure.parameters)
            if self.may_loop(node):
                again = f"{parameters} = {arguments}; continue" if operands else "continue"
                self.emit(f"if {operator} is {self.itself(self.procedure)}: {again}")
            if isinstance(head, Global) and not head.private and not self.unit.stranger:
                self.emit(f"if {operator} in leaves: return {operator}({arguments})")
            place = self.constant(self.place)
            self.emit(f"return ({place}, {operator}, ({arguments}), {parameters})")
        else:
            direct = re.fullmatch(r"(t\d+) = \{\}", destination)
            result = direct[1] if direct else "t0"
            self.emit(f"{result} = {operator}({arguments})")
            self.at(node.span)
            self.emit(f"if type({result}) is tuple: {result} = run({result})")
            self.fence(result)
            if not direct and destination != "{}":
                self.emit(destination.format(result))
        self.indent = indent

    def may_loop(self, node: Call) -> bool:
        if not self.loops or len(node.operands) != len(self.procedure.parameters):
            return False
        match node.operator, self.procedure.target:
            case Local(variable=called), Local(variable=defined):
                return called is defined
            case Global(name=called_name), Global(name=defined_name):
                return called_name == defined_name
        return False

    def inline(self, node: Call, operator: str, operands: list[str]) -> tuple[str, str] | None:
        """A condition, and an expression that stands for the call when the condition holds."""
        head = node.operator
        if not isinstance(head, Global) or (head.name, len(operands)) not in INLINE:
            return None
        kind, expression = INLINE[head.name, len(operands)]
        if kind == "Pair" and self.unit.stranger:  # what comes out has to pass the fence
            return None
        conditions = [] if head.private else [f"{operator} is {python_name(head.name, True)}"]
        for operand, text in zip(node.operands, operands, strict=True):
            if isinstance(operand, (Literal, Assign)):
                whole = isinstance(operand, Literal) and type(operand.value) is int
                if head.name != "cons" and not (whole and kind == "int"):
                    return None
            elif kind:
                conditions.append(f"type({text}) is {kind}")
        return " and ".join(conditions) or "True", expression.format(*operands)


def _chain(node: Node, limit: int = 4) -> int:
    """How many `if`s follow one another from here, counted up to a limit."""
    while isinstance(node, Sequence):
        node = node.nodes[-1]
    if not isinstance(node, If) or limit == 0:
        return 0
    return 1 + max(_chain(node.then, limit - 1), _chain(node.otherwise, limit - 1))
