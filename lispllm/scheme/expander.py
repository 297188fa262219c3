"""Syntax to the core language. Each special form is one method, with its shape as a pattern."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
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
    Sequence,
    Site,
    Unit,
    Variable,
)
from .errors import LispError, Span
from .macros import MAX_EXPANSION, Macro, Use, parse_rules
from .syntax import Group, Name, Scope, group, to_datum

MAX_DEPTH = 2_000  # of expressions, once macros are expanded
MAX_STEPS = 10_000  # from one macro use to a form that is not a macro use

# From a global name and a kind of code: what the name holds, and whether it is bound privately.
Resolve = Callable[[str, str], tuple[Any, bool]]


@dataclass(eq=False)
class Special:
    """A form that the expander itself knows. The first line of `doc` is its shape."""

    name: str
    doc: str
    expand: Callable[..., Node | None]  # None means that the form has the wrong shape


SPECIALS: dict[str, Special] = {}


def special(*names: str) -> Callable[[Callable[..., Node | None]], Callable[..., Node | None]]:
    def register(method: Callable[..., Node | None]) -> Callable[..., Node | None]:
        for name in names:
            SPECIALS[name] = Special(name, (method.__doc__ or "").replace("NAME", name), method)
        return method

    return register


class Expander:
    """Expands one top-level form."""

    def __init__(self, unit: Unit, resolve: Resolve) -> None:
        self.unit, self.resolve = unit, resolve
        self.top = Scope({}, None, unit.kind)
        self.definition: str | None = None
        self.procedure = Lambda(unit.form.span, 0, None)
        self.depth = self.size = 0
        self.defined: set[str] = set()

    def run(self) -> None:
        """Fills in the unit."""
        self.unit.lambdas.append(self.procedure)
        self.procedure.body = self.body([self.unit.form.syntax], self.top)
        starts: dict[tuple[str | None, str], dict[int, int]] = {}
        sites = [variable.site for variable in self.unit.variables if variable.site]
        for site in sorted(sites, key=lambda site: site.span.start):
            seen = starts.setdefault((site.definition, site.name), {})
            site.occurrence = seen.setdefault(site.span.start, len(seen))

    # Names

    def lookup(self, name: Name, scope: Scope) -> Variable | Macro | Special | Global:
        written = name
        while True:
            key = name.key
            while scope.parent:
                if key in scope.names:
                    return scope.names[key]  # type: ignore[no-any-return]
                scope = scope.parent
            if name.rename is None:
                break
            scope, name = name.rename.scope, name.rename.name
        value, private = self.resolve(name.name, scope.kind)
        if not private:
            if name.name in self.defined:
                value = self.unit.macros_defined.get(name.name)
            elif isinstance(value, (Macro, Special)):
                self.unit.macros_used[name.name] = value
        if isinstance(value, (Macro, Special)):
            return value
        return Global(name.name, private, written, self.definition)

    def same(self, scope: Scope, other_scope: Scope, name: Name, other: Name) -> bool:
        one, two = self.lookup(name, scope), self.lookup(other, other_scope)
        if isinstance(one, Global) and isinstance(two, Global):
            return one.name == two.name
        return one is two

    def site(self, name: Name) -> Site | None:
        if name.rename or self.unit.kind == "standard":
            return None
        return Site(name.name, self.definition, name, self.unit.kind == "library")

    def declare(self, name: Any, scope: Scope, where: Span) -> Local:
        if not isinstance(name, Name):
            raise LispError("only a name can be bound", name if isinstance(name, Span) else where)
        if name.key in scope.names:
            raise LispError(f"{name.name} is bound twice here", name)
        index = len(self.unit.variables)
        variable = Variable(name.name, name, index, self.procedure, self.site(name))
        self.unit.variables.append(variable)
        scope.names[name.key] = variable
        return Local(variable, name)

    def reference(self, name: Name, scope: Scope) -> Local | Global:
        meaning = self.lookup(name, scope)
        if isinstance(meaning, Variable):
            return Local(meaning, name)
        if not isinstance(meaning, Global):
            raise LispError(f"{name.name} is syntax, not a value", name)
        self.unit.references.append(meaning)
        return meaning

    # Expressions and bodies

    def unwrap(self, syntax: Any, scope: Scope) -> tuple[Any, Special | None]:
        """Expands macros at the head of a form, and says which special form is left, if any."""
        for _ in range(MAX_STEPS):
            self.size += 1
            match syntax:
                case Group(items=[Name() as head, *_], vector=False):
                    meaning = self.lookup(head, scope)
                case _:
                    return syntax, None
            if self.size > MAX_EXPANSION:
                break
            if not isinstance(meaning, Macro):
                return syntax, meaning if isinstance(meaning, Special) else None
            self.unit.stranger = self.unit.stranger or meaning.unit.stranger
            use = Use(meaning, syntax, partial(self.same, scope, meaning.scope))
            syntax = use.expand()
            self.size += use.size
        raise LispError(
            "this form is too large, or a macro expands without end", self.unit.form.span
        )

    def descend(self, where: Span) -> None:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise LispError("this form is nested too deeply, or a macro expands without end", where)

    def expand(self, syntax: Any, scope: Scope) -> Node:
        form, keyword = self.unwrap(syntax, scope)
        if isinstance(form, Name):
            return self.reference(form, scope)
        if not isinstance(form, Group) or form.vector:
            return Literal(self.datum(form))
        if not form.items:
            raise LispError("() is not an expression; the empty list is written '()", form)
        if form.tail is not None:
            raise LispError("a dotted list is not an expression; is a quote missing?", form)
        self.descend(form)
        if keyword:
            node = keyword.expand(self, form, scope)
            if node is None:
                raise self.misshapen(keyword, form)
        else:
            operator, *operands = [self.expand(item, scope) for item in form.items]
            node = Call(operator, operands, form)
        self.depth -= 1
        return node

    def datum(self, syntax: Any) -> Any:
        # Macros can share one piece of syntax many times over, so measure before copying.
        level = [syntax]
        for _ in range(MAX_DEPTH):
            level = [
                x for part in level if isinstance(part, Group) for x in (*part.items, part.tail)
            ]
            self.size += len(level) // 8
            if not level:
                return to_datum(syntax)
            if self.size > MAX_EXPANSION:
                break
        raise LispError("this quoted datum is too large", self.unit.form.span)

    def misshapen(self, keyword: Special, form: Group) -> LispError:
        shape = keyword.doc.partition("\n")[0]
        return LispError(f"{keyword.name}: bad syntax; expected {shape}", form)

    def body(self, forms: list[Any], scope: Scope) -> Node:
        """Definitions are found first and expanded after, so that they can refer to each other."""
        steps: list[Callable[[], Node]] = []
        pending = forms[::-1]
        while pending:
            form, keyword = self.unwrap(pending.pop(), scope)
            if keyword is SPECIALS["begin"] and form.tail is None:
                pending += form.items[:0:-1]
            elif keyword is SPECIALS["define"]:
                steps.append(self.define(form, scope))
            elif keyword is SPECIALS["define-syntax"]:
                steps.append(self.define_syntax(form, scope))
            else:
                steps.append(partial(self.expand, form, scope))
        nodes = [step() for step in steps]
        return nodes[0] if len(nodes) == 1 else Sequence(nodes or [Literal(None)])

    def define(self, form: Group, scope: Scope) -> Callable[[], Node]:
        expand: Callable[[], Node]
        match form.items[1:] if form.tail is None else None:
            case [Name() as name, value]:
                expand = partial(self.expand, value, scope)
            case [Group(items=[Name() as name, *names], vector=False) as head, *body] if body:
                expand = partial(self.function, group(head, names, head.tail), body, scope, form)
            case _:
                raise self.misshapen(SPECIALS["define"], form)
        if scope is not self.top:
            local = self.declare(name, scope, form)
            return lambda: self.bind(local, name, expand())
        self.defined.add(name.name)

        def finish() -> Node:
            self.definition = self.procedure.definition = name.name
            node = self.bind(Global(name.name, False, name), name, expand())
            self.definition = None
            return node

        return finish

    def bind(self, target: Local | Global, name: Name, value: Node) -> Node:
        if isinstance(value, Lambda):
            value.target, value.site = target, self.site(name)
            value.name = None if name.rename else name.name
        return Assign(target, value, True)

    def define_syntax(self, form: Group, scope: Scope) -> Callable[[], Node]:
        match form.items[1:]:
            case [Name() as name, rules]:
                macro = self.macro(name, rules, scope)
            case _:
                raise self.misshapen(SPECIALS["define-syntax"], form)
        if scope is not self.top:
            scope.names[name.key] = macro
            return lambda: Literal(None)
        self.defined.add(name.name)
        self.unit.macros_defined[name.name] = macro
        return lambda: Assign(Global(name.name, False, name), Literal(macro), True)

    def macro(self, name: Name, rules: Any, scope: Scope) -> Macro:
        rules, keyword = self.unwrap(rules, scope)
        if keyword is not SPECIALS["syntax-rules"]:
            raise LispError(f"{name.name}: a macro is defined with syntax-rules", name)
        return parse_rules(name.name, rules, scope, self.unit)

    def function(self, formals: Any, body: list[Any], scope: Scope, where: Span) -> Lambda:
        outer = self.procedure
        outer.makes_closures = True
        self.descend(where)
        node = self.procedure = Lambda(where, len(self.unit.lambdas), self.definition)
        self.unit.lambdas.append(node)
        listed = isinstance(formals, Group) and not formals.vector
        names, rest = (formals.items, formals.tail) if listed else ([], formals)
        node.variadic = rest is not None
        scope = Scope({}, scope)
        for name in [*names, rest] if node.variadic else names:
            node.parameters.append(self.declare(name, scope, where).variable)
        node.body = self.body(body, Scope({}, scope))
        self.procedure = outer
        self.depth -= 1
        return node

    # The special forms

    @special("quote")
    def _quote(self, form: Group, scope: Scope) -> Node | None:
        """(quote datum)
        The datum itself, not evaluated. 'datum is short for it."""
        return Literal(self.datum(form.items[1])) if len(form.items) == 2 else None

    @special("if")
    def _if(self, form: Group, scope: Scope) -> Node | None:
        """(if test then [else])
        Evaluates then, unless test is #f. Every other value counts as true."""
        if len(form.items) not in (3, 4):
            return None
        test, then, *otherwise = [self.expand(item, scope) for item in form.items[1:]]
        return If(test, then, otherwise[0] if otherwise else Literal(None))

    @special("lambda")
    def _lambda(self, form: Group, scope: Scope) -> Node | None:
        """(lambda (parameter ...) body ...)
        A procedure. In (lambda (a . rest) ...), rest is the list of the other arguments."""
        if len(form.items) < 3:
            return None
        return self.function(form.items[1], form.items[2:], scope, form)

    @special("set!")
    def _set(self, form: Group, scope: Scope) -> Node | None:
        """(set! name value)
        Changes what an existing variable holds."""
        match form.items[1:]:
            case [Name() as name, value]:
                target = self.reference(name, scope)
                if isinstance(target, Local):
                    target.variable.assigned = True
                return Assign(target, self.expand(value, scope), False)
        return None

    @special("begin")
    def _begin(self, form: Group, scope: Scope) -> Node | None:
        """(begin form ...)
        Evaluates the forms in order, and gives the value of the last."""
        return Sequence([self.expand(item, scope) for item in form.items[1:]] or [Literal(None)])

    @special("let")
    def _let(self, form: Group, scope: Scope) -> Node | None:
        """(let [loop] ((name value) ...) body ...)
        Names values for the body. With loop, the body can call (loop value ...) to go again."""
        parts = form.items[1:]
        loop = parts.pop(0) if parts and isinstance(parts[0], Name) else None
        if len(parts) < 2 or (pairs := _bindings(parts[0])) is None:
            return None
        names = [name for name, _ in pairs]
        values = [self.expand(value, scope) for _, value in pairs]
        scope = Scope({}, scope)
        if loop:
            target = self.declare(loop, scope, form)
            function = self.function(group(form, names), parts[1:], scope, form)
            return Sequence([self.bind(target, loop, function), Call(target, values, form)])
        nodes = [
            self.bind(self.declare(name, scope, form), name, value)
            for name, value in zip(names, values, strict=True)
        ]
        return Sequence([*nodes, self.body(parts[1:], Scope({}, scope))])

    @special("let-syntax", "letrec-syntax")
    def _let_syntax(self, form: Group, scope: Scope) -> Node | None:
        """(NAME ((name rules) ...) body ...)
        Macros for the body alone. Those of letrec-syntax can use one another."""
        if len(form.items) < 3 or (pairs := _bindings(form.items[1])) is None:
            return None
        inner = Scope({}, scope)
        recursive = self.lookup(form.items[0], scope) is SPECIALS["letrec-syntax"]
        for name, rules in pairs:
            inner.names[name.key] = self.macro(name, rules, inner if recursive else scope)
        return self.body(form.items[2:], Scope({}, inner))

    @special("define")
    def _define(self, form: Group, scope: Scope) -> Node | None:
        """(define name value) or (define (name parameter ...) body ...)
        Names a value or a procedure. A comment directly above it is its help text."""
        raise LispError("a definition belongs at the top level or directly in a body", form)

    @special("define-syntax")
    def _define_syntax(self, form: Group, scope: Scope) -> Node | None:
        """(define-syntax name (syntax-rules (literal ...) (pattern template) ...))
        Defines a macro."""
        return self._define(form, scope)

    @special("syntax-rules")
    def _syntax_rules(self, form: Group, scope: Scope) -> Node | None:
        """(syntax-rules (literal ...) (pattern template) ...)
        A macro's rules: a use is replaced by the template of the first pattern that it fits."""
        raise LispError("syntax-rules belongs in define-syntax", form)

    @special("syntax-error")
    def _syntax_error(self, form: Group, scope: Scope) -> Node | None:
        """(syntax-error message form ...)
        Reports an error as soon as a macro expands to it."""
        words = [item.text if isinstance(item, Span) else str(item) for item in form.items[1:]]
        raise LispError(" ".join(words), form)

    @special("import")
    def _import(self, form: Group, scope: Scope) -> Node | None:
        """(import (scheme base) ...)
        Accepted for the standard libraries, whose names are always there."""
        for library in form.items[1:]:
            match library:
                case Group(items=[Name(name="only" | "except"), library, *_]):
                    pass
            match library:
                case Group(items=[Name(name="scheme" | "srfi"), _, *_]):
                    continue
            raise LispError("import: only (scheme ...) and (srfi ...) exist; use load", form)
        return Literal(None)


def _bindings(syntax: Any) -> list[tuple[Name, Any]] | None:
    """The pairs of ((name value) ...), or None if the syntax has another shape."""
    if not isinstance(syntax, Group) or syntax.tail is not None or syntax.vector:
        return None
    pairs = []
    for binding in syntax.items:
        match binding:
            case Group(items=[Name() as name, value], tail=None, vector=False):
                pairs.append((name, value))
            case _:
                return None
    return pairs
