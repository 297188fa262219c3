"""What can be said about a global name: its source, its help, and the names inside it."""

import inspect
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .core import Lambda, Site, Unit
from .expander import Special
from .macros import Macro
from .syntax import Form

if TYPE_CHECKING:
    from .interpreter import Interpreter


def lambda_list(name: str, node: Lambda) -> str:
    words = [name, *(variable.name for variable in node.parameters)]
    return f"({' '.join(words)}{' ...' * node.variadic})"


@dataclass(eq=False)
class Definition:
    lisp: "Interpreter"
    name: str
    value: Any
    unit: Unit | None

    @property
    def form(self) -> Form | None:
        """The top-level form that made it, with `.text`, `.filename`, `.line` and `.span`."""
        return self.unit.form if self.unit else None

    @property
    def kind(self) -> str:
        """One of "syntax", "procedure" and "variable"."""
        if isinstance(self.value, (Macro, Special)):
            return "syntax"
        return "procedure" if callable(self.value) else "variable"

    @property
    def origin(self) -> str:
        """One of "user", "library", "standard" and, for what has no Lisp source, "builtin"."""
        return self.unit.kind if self.unit else "builtin"

    @property
    def signature(self) -> str:
        """How it is used. A macro's comment may open with its shape, in brackets."""
        if self.kind == "procedure":
            return self.lisp.signature(self.value, self.name)
        first = self._text.partition("\n")[0]
        if self.kind == "syntax" and first.startswith(f"({self.name}") and first.endswith(")"):
            return first
        if isinstance(self.value, Macro) and self.value.rules:
            pattern = " ".join(self.value.rules[0].items[0].text.split())
            return pattern.replace("(_", f"({self.name}", 1)
        return self.name

    @property
    def doc(self) -> str:
        """The help text: a builtin's docstring, or the comment above a definition."""
        return self._text.removeprefix(self.signature + "\n")

    @property
    def _text(self) -> str:
        if isinstance(self.value, Special):
            return inspect.cleandoc(self.value.doc)
        if self.form and self.form.comment:
            return self.form.comment
        if self._function:
            return inspect.getdoc(self._function) or ""
        return self.lisp.help_texts.get(self.name, "")

    @property
    def _function(self) -> Any:
        if not inspect.isroutine(self.value):
            return None
        entry = self.lisp.builtins.get(self.value)
        return entry.function if entry else self.value

    @property
    def summary(self) -> str:
        """The first paragraph of the help text, on one line."""
        return " ".join(self.doc.partition("\n\n")[0].split())

    @property
    def topic(self) -> str:
        if self.form:
            return self.form.filename
        if isinstance(self.value, Special):
            return "special forms"
        module = str(self._function.__module__) if self._function else "values"
        return module.rpartition(".")[2].replace("_", " ")

    @property
    def references(self) -> set[str]:
        """The global names, macros included, whose redefinition would reach this definition."""
        if self.unit is None:
            return set()
        self.lisp.expand(self.unit)
        return {g.name for g in self.unit.references if not g.private} | set(self.unit.macros_used)

    @property
    def sites(self) -> list[Site]:
        """The names that it binds, in reading order. An observer is given these same objects."""
        if self.unit is None:
            return []
        self.lisp.expand(self.unit)
        sites = [variable.site for variable in self.unit.variables if variable.site]
        return sorted(sites, key=lambda site: site.span.start)
