"""`syntax-rules`: match a use against patterns, and fill in a template with renamed names."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .errors import LispError, Span
from .syntax import Group, Name, Rename, Scope, group

if TYPE_CHECKING:
    from .core import Unit

MAX_EXPANSION = 500_000  # pieces of syntax that macros may produce for one top-level form

# A pattern variable's key gives the syntax it matched, or under an ellipsis a list of matches.
Matches = dict[object, Any]


@dataclass(eq=False)
class Macro:
    name: str
    ellipsis: str
    literals: set[object]
    rules: list[Group]
    scope: Scope
    unit: "Unit"

    def is_ellipsis(self, syntax: Any) -> bool:
        return (
            isinstance(syntax, Name)
            and syntax.name == self.ellipsis
            and syntax.key not in self.literals
        )


def parse_rules(name: str, form: Group, scope: Scope, unit: "Unit") -> Macro:
    parts = form.items[1:]
    ellipsis = parts.pop(0).name if parts and isinstance(parts[0], Name) else "..."
    match parts:
        case [Group(items=literals), *rules] if all(isinstance(x, Name) for x in literals):
            for rule in rules:
                match rule:
                    case Group(items=[Group(items=[_, *_]), _]):
                        continue
                raise LispError("syntax-rules: each rule is ((_ pattern ...) template)", form)
            return Macro(name, ellipsis, {x.key for x in literals}, rules, scope, unit)
    raise LispError("syntax-rules: expected (syntax-rules (literal ...) rule ...)", form)


class Use:
    """One use of a macro. `same(a, b)` is whether the user's name a means the macro's b."""

    def __init__(self, macro: Macro, form: Group, same: Callable[[Name, Name], bool]) -> None:
        self.macro, self.form, self.same = macro, form, same
        self.renames: dict[object, Rename] = {}
        self.size = 0

    def expand(self) -> Any:
        arguments = group(self.form, self.form.items[1:], self.form.tail)
        for rule in self.macro.rules:
            pattern, template = rule.items
            matches: Matches = {}
            if self.match(group(pattern, pattern.items[1:], pattern.tail), arguments, matches):
                return self.fill(template, matches)
        shapes = [" ".join(rule.items[0].text.split()) for rule in self.macro.rules]
        usage = " or ".join(shapes[:3]).replace("(_", f"({self.macro.name}")
        raise self.error(f"bad syntax; expected {usage}")

    def error(self, message: str) -> LispError:
        return LispError(f"{self.macro.name}: {message}", self.form)

    def match(self, pattern: Any, syntax: Any, matches: Matches) -> bool:
        self.size += 1
        if isinstance(pattern, Name):
            if pattern.key in self.macro.literals:
                return isinstance(syntax, Name) and self.same(syntax, pattern)
            if pattern.name != "_":
                matches[pattern.key] = syntax
            return True
        if not isinstance(pattern, Group):
            return type(pattern) is type(syntax) and bool(pattern == syntax)
        if not isinstance(syntax, Group) or syntax.vector != pattern.vector:
            return False

        patterns, items = pattern.items, syntax.items
        dots = next((i for i, p in enumerate(patterns) if i and self.macro.is_ellipsis(p)), 0)
        if dots:
            repeated, patterns = patterns[dots - 1], patterns[: dots - 1] + patterns[dots + 1 :]
            end = dots - 1 + len(items) - len(patterns)
            if end < dots - 1:
                return False
            if not self.match_each(repeated, items[dots - 1 : end], matches):
                return False
            items = items[: dots - 1] + items[end:]

        if pattern.tail is None:
            if len(items) != len(patterns) or syntax.tail is not None:
                return False
        elif len(items) < len(patterns) or not self.match(
            pattern.tail, group(syntax, items[len(patterns) :], syntax.tail), matches
        ):
            return False
        for inner, item in zip(patterns, items, strict=False):  # all() would recurse through C
            if not self.match(inner, item, matches):
                return False
        return True

    def match_each(self, pattern: Any, items: list[Any], matches: Matches) -> bool:
        keys = self.names_in(pattern)
        if isinstance(pattern, Name) and keys:  # recursive macros pass long lists along like this
            matches[pattern.key] = items
            return True
        rounds: list[Matches] = [{} for _ in items]
        for item, found in zip(items, rounds, strict=True):
            if not self.match(pattern, item, found):
                return False
        matches.update({key: [found[key] for found in rounds] for key in keys})
        return True

    def names_in(self, syntax: Any) -> list[object]:
        """The keys of the names that could be pattern variables."""
        if isinstance(syntax, Group):
            return [key for item in [*syntax.items, syntax.tail] for key in self.names_in(item)]
        if not isinstance(syntax, Name) or syntax.name == "_" or self.macro.is_ellipsis(syntax):
            return []
        return [] if syntax.key in self.macro.literals else [syntax.key]

    def fill(self, template: Any, matches: Matches, escaped: bool = False) -> Any:
        # What the template adds is placed at the use, so errors point at the user's own text.
        at: Span = self.form
        self.size += 1
        if self.size > MAX_EXPANSION:
            raise self.error("the expansion is too large")
        if isinstance(template, Name):
            if template.key not in matches:
                rename = self.renames.setdefault(template.key, Rename(template, self.macro.scope))
                return Name(at.source, at.start, at.end, template.name, rename)
            if isinstance(matches[template.key], list):
                raise self.error(f"{template.name} needs ... after it in the template")
            return matches[template.key]
        if not isinstance(template, Group):
            return template
        parts = template.items
        if not escaped and len(parts) == 2 and self.macro.is_ellipsis(parts[0]):
            return self.fill(parts[1], matches, escaped=True)

        items: list[Any] = []
        index = 0
        while index < len(parts):
            part, dots = parts[index], 0
            index += 1
            while not escaped and index < len(parts) and self.macro.is_ellipsis(parts[index]):
                index, dots = index + 1, dots + 1
            items += (
                self.repeat(part, matches, dots) if dots else [self.fill(part, matches, escaped)]
            )
        if template.vector:
            return Group(at.source, at.start, at.end, items, None, True)
        tail = None if template.tail is None else self.fill(template.tail, matches, escaped)
        self.size += len(tail.items) // 8 if isinstance(tail, Group) else 0
        return group(at, items, tail)

    def repeat(self, template: Any, matches: Matches, dots: int) -> list[Any]:
        """What a template followed by this many ellipses stands for."""
        if dots == 0:
            return [self.fill(template, matches)]
        keys = [key for key in self.names_in(template) if isinstance(matches.get(key), list)]
        if len({len(matches[key]) for key in keys}) != 1:
            raise self.error("... must follow pattern variables that repeat equally often")
        first: list[Any] = matches[keys[0]]
        if isinstance(template, Name) and dots == 1 and list not in map(type, first):
            self.size += len(first) // 8
            return first
        rounds = [matches | {key: matches[key][i] for key in keys} for i in range(len(first))]
        return [item for found in rounds for item in self.repeat(template, found, dots - 1)]
