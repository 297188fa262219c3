"""The structure of Lisp text while it is being typed, when the real reader would refuse it."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

_TOKEN = re.compile(
    r"""(?P<comment>;.*|\#\|(?s:.*?)(?:\|\#|\Z))
      | (?P<string>"(?s:[^"\\]|\\.)*+"?|\#\\.[^\s()\[\]]*)
      | (?P<open>[(\[]) | (?P<close>[)\]]) | (?P<quote>['`]|,@?|\#;|\#(?=\())
      | (?P<number>(?:[-+]?\.?\d[\d./e+-]*|\#[tf]\w*)(?![^\s()\[\];"]))
      | (?P<name>[^\s()\[\]";]+)""",
    re.VERBOSE,
)
# Forms whose body is indented by two, as Emacs has it; other calls line up their arguments.
_BODIED = re.compile(
    r"define.*|let.*|lambda|do|case.*|when|unless|begin|guard|parameterize|syntax-rules|with-.*"
)
_SPECIAL = {"if", "cond", "else", "and", "or", "set!", "quote"}


class Token(NamedTuple):
    kind: str
    start: int
    end: int


@dataclass
class Bracket:
    """A list in the text. `end` is just past its closing bracket, or None while it has none."""

    start: int
    end: int | None = None
    items: list[Token] = field(default_factory=list)


class Syntax:
    """Tokens and brackets of one text. Every position is an offset into it."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens: list[Token] = []
        self.brackets: list[Bracket] = []
        self.partner: dict[int, int] = {}
        unclosed: list[Bracket] = []
        for match in _TOKEN.finditer(text):
            kind, (start, end) = match.lastgroup or "", match.span()
            if kind == "name" and unclosed and not unclosed[-1].items:
                special = match[0] in _SPECIAL or _BODIED.fullmatch(match[0])
                kind = "keyword" if special else "call"
            if kind == "close" and unclosed:
                closed = unclosed.pop()
                closed.end = end
                self.partner |= {closed.start: start, start: closed.start}
            elif kind == "close":
                kind = "stray"
            elif unclosed and kind != "comment":
                unclosed[-1].items.append(Token(kind, start, end))
            if kind == "open":
                unclosed.append(Bracket(start))
                self.brackets.append(unclosed[-1])
            self.tokens.append(Token(kind, start, end))

    def enclosing(self, offset: int) -> list[Bracket]:
        """The lists around a position, outermost first."""
        return [b for b in self.brackets if b.start < offset and (b.end is None or offset < b.end)]

    def name_at(self, offset: int) -> Token | None:
        """The name that a position is in or touches."""
        names = (t for t in self.tokens if t.kind in ("name", "call", "keyword"))
        return next((t for t in names if t.start <= offset <= t.end), None)

    def operators(self, offset: int) -> list[str]:
        """What the lists around a position call, innermost first."""
        heads = (b.items[0] for b in reversed(self.enclosing(offset)) if b.items)
        return [self[head] for head in heads if head.kind in ("call", "keyword")]

    def indent(self, offset: int) -> int:
        """The column for a line that starts at this position."""
        around = self.enclosing(offset)
        if not around:
            return 0
        bracket = around[-1]
        items = [item for item in bracket.items if item.start < offset]
        if items and items[0].kind == "keyword" and _BODIED.fullmatch(self[items[0]]):
            return self._column(bracket.start) + 2
        is_call = len(items) > 1 and items[0].kind in ("call", "keyword")
        if is_call and "\n" not in self.text[items[0].end : items[1].start]:
            return self._column(items[1].start)
        return self._column(bracket.start) + 1

    def __getitem__(self, token: Token) -> str:
        return self.text[token.start : token.end]

    def _column(self, offset: int) -> int:
        return offset - self.text.rfind("\n", 0, offset) - 1
