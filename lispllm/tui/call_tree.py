"""Inside one token: each call that made it, with its source lit up and its value drawn."""

from functools import partial

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical, VerticalScroll
from textual.widgets import Tree
from textual.widgets.tree import TreeNode

from lispllm.image import Image
from lispllm.image.recording import Event, record
from lispllm.scheme import LispError, Site
from lispllm.scheme.draft import Syntax
from lispllm.tui.branches import Branches
from lispllm.tui.canvas import Canvas
from lispllm.tui.editor import highlight
from lispllm.tui.pane import Pane, trouble
from lispllm.tui.values import picture_of
from lispllm.views import safe

LIT = "bold #101010 on #ffc878 underline"


class CallTree(Pane):
    def __init__(self) -> None:
        super().__init__()
        self.branches = Branches[Event]()
        self.source, self.value = Canvas(), Canvas()
        self._tokens: list[int] = []

    def compose(self) -> ComposeResult:
        yield self.branches
        with Vertical():
            with VerticalScroll(id="source", can_focus=False):
                yield self.source
            with VerticalScroll(id="drawn"):
                yield self.value

    def replay(self, tokens: list[int], seed: int, draw: int) -> None:
        """Run `next-token` again as it ran for this draw."""

        def run(image: Image) -> Event:
            image.chance.state = seed, draw, 0
            return record(image, "next-token", tokens)

        self.session.ask("calls", run, partial(self._plant, tokens), self._fail)

    def on_tree_node_expanded(self, message: Tree.NodeExpanded[Event]) -> None:
        _grow(message.node)

    def on_tree_node_highlighted(self, message: Tree.NodeHighlighted[Event]) -> None:
        self._show(message.node)

    def _plant(self, tokens: list[int], event: Event) -> None:
        """Show a new recording, open at the same place as the last."""
        tree, path = self.branches, _path(self.branches.cursor_node)
        self._tokens = tokens
        node = tree.reset("", event).root
        _open(node)
        if not path:  # begin where the numbers do
            node = next((n for n in _opened(node) if n.data and n.data.name == "embed"), node)
        for index in path:
            _grow(node.expand())
            node = node.children[min(index, len(node.children) - 1)] if node.children else node
        tree.call_after_refresh(tree.move_cursor, node)
        self._show(node)

    def _show(self, node: TreeNode[Event]) -> None:
        if not (event := node.data):
            return
        site = event.site or (node.parent and node.parent.data and node.parent.data.site)
        source, start, end = _excerpt(site, event) if site else ("", 0, 0)
        self.source.show(partial(_lit, source, start, end))
        line = source.count("\n", 0, start)
        self.call_after_refresh(self.query_one("#source").scroll_to, y=line - 1, animate=False)
        self.session.ask(
            "value", partial(picture_of, event, self._tokens), self.value.show, self._fail
        )

    def _fail(self, error: LispError) -> None:
        self.value.show(trouble(error))


def _grow(node: TreeNode[Event]) -> None:
    """Give a node its children, which for a large model are too many to make all at once."""
    if node.data and not node.children:
        for event in node.data.inside or ():
            calling = event.inside is not None or not event.site
            within = "" if event.layer == node.data.layer else f" {event.layer}"
            within = within if event.head == node.data.head else f" {event.layer}.{event.head}"
            name = (safe(event.name) + within, "bold" if calling else "")
            if calling or event.shape or isinstance(event.value, int | float):
                node.add(
                    Text.assemble(name, (f" {event.shape}", "dim")),
                    event,
                    allow_expand=bool(event.inside),
                )


def _open(node: TreeNode[Event]) -> None:
    """Open the tree down to the blocks."""
    _grow(node.expand())
    for child in node.children:
        if child.data and child.data.name in ("next-token", "gpt"):
            _open(child)


def _opened(node: TreeNode[Event]) -> list[TreeNode[Event]]:
    return [node, *(inner for child in node.children for inner in _opened(child))]


def _path(node: TreeNode[Event] | None) -> list[int]:
    return [*_path(node.parent), node.parent.children.index(node)] if node and node.parent else []


def _excerpt(site: Site, event: Event) -> tuple[str, int, int]:
    """The top-level form around a site, and where in it the event is."""
    syntax, at = Syntax(site.span.source.text), site.span.start
    around = syntax.enclosing(at + 1)
    if not around:
        return "", 0, 0
    form, start, end = around[0], at, site.span.end
    if event.inside is not None or not event.site:  # a call: its name, where it is defined or used
        names = (t for t in syntax.tokens if t.start > form.start and syntax[t] == event.name)
        _, start, end = next(names, ("", form.start, form.start))
    elif len(around) > 2 and around[-1].items[0].start == at:  # a let binding, with its expression
        start, end = around[-1].start, around[-1].end or end
    return syntax.text[form.start : form.end], start - form.start, end - form.start


def _lit(source: str, start: int, end: int, width: int, dark: bool) -> Text:
    lines = highlight(source, dark, [(start, end, LIT)]).split("\n")
    for line in lines:
        line.truncate(width, overflow="ellipsis")
    return Text("\n").join(lines)
