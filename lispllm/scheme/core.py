"""The core language: what is left of a program once every macro is expanded."""

from dataclasses import dataclass, field
from typing import Any

from .errors import Span
from .syntax import Form


@dataclass(eq=False, slots=True)
class Site:
    """A place where a name is bound, or where a named procedure is entered."""

    name: str
    definition: str | None  # the top-level definition around it
    span: Span
    library: bool
    occurrence: int = 0  # among that definition's bindings of the name, in reading order


@dataclass(eq=False, slots=True)
class Variable:
    name: str
    span: Span
    index: int  # unique within its top-level form
    owner: "Lambda"
    site: Site | None  # None for a name that a macro made up
    assigned: bool = False


@dataclass(eq=False, slots=True)
class Literal:
    value: Any


@dataclass(eq=False, slots=True)
class Local:
    variable: Variable
    span: Span


@dataclass(eq=False, slots=True)
class Global:
    name: str
    private: bool  # the standard binding, whatever the user has since defined
    span: Span
    definition: str | None = None


@dataclass(eq=False, slots=True)
class Assign:
    """`set!`, or when `fresh`, a `define` or one binding of a `let`."""

    target: Local | Global
    value: "Node"
    fresh: bool


@dataclass(eq=False, slots=True)
class If:
    test: "Node"
    then: "Node"
    otherwise: "Node"


@dataclass(eq=False, slots=True)
class Sequence:
    nodes: list["Node"]


@dataclass(eq=False, slots=True)
class Call:
    operator: "Node"
    operands: list["Node"]
    span: Span


@dataclass(eq=False, slots=True)
class Lambda:
    span: Span
    index: int
    definition: str | None
    name: str | None = None
    site: Site | None = None
    parameters: list[Variable] = field(default_factory=list)
    variadic: bool = False  # the last parameter takes the remaining arguments
    body: "Node" = field(default_factory=lambda: Literal(None))
    target: Local | Global | None = None  # the name that it is defined under
    makes_closures: bool = False


Node = Literal | Local | Global | Assign | If | Sequence | Call | Lambda


@dataclass(eq=False, slots=True)
class Place:
    """What one line of compiled code is doing."""

    unit: "Unit"
    procedure: Lambda
    span: Span
    operator: str | None = None  # for a call, the Python name that holds the procedure
    count: int = 0  # and the number of arguments


@dataclass(eq=False, slots=True)
class Pace:
    """How many calls of a procedure go by before the host is asked whether it can replay one."""

    wait: int = 1
    patience: int = 1  # the latest wait, in full


@dataclass(eq=False)
class Unit:
    """A top-level form, and all that expanding and compiling it found out."""

    form: Form
    kind: str
    stranger: str | None = None  # if it is not trusted, the stored definition that it came from
    lambdas: list[Lambda] = field(default_factory=list)  # the first stands for the form itself
    variables: list[Variable] = field(default_factory=list)
    references: list[Global] = field(default_factory=list)
    macros_used: dict[str, Any] = field(default_factory=dict)
    macros_defined: dict[str, Any] = field(default_factory=dict)
    literals: list[Any] = field(default_factory=list)  # those that compiled code holds in K
    places: list[Place] = field(default_factory=list)  # by line of compiled code

    @property
    def procedure(self) -> Lambda | None:
        """The lambda, if the form is just the definition of a procedure."""
        body = self.lambdas[0].body
        return body.value if isinstance(body, Assign) and isinstance(body.value, Lambda) else None
