"""Drill into a value: a list's items, a layer's heads and weights, a tensor's rows."""

from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Tree
from textual.widgets.tree import TreeNode

from lispllm.image import Image
from lispllm.image.model import Head, Layer
from lispllm.image.model_builtins import ACCESSORS
from lispllm.scheme import Pair, from_lisp_list, is_list
from lispllm.tensor import Tensor
from lispllm.tui.branches import Branches
from lispllm.tui.canvas import Canvas, Shown
from lispllm.tui.dialogs import CLOSE
from lispllm.tui.editor import highlight
from lispllm.tui.pane import trouble
from lispllm.tui.session import MAX_WRITTEN, Session
from lispllm.views import Table, safe

MAX_PARTS = 256
Part = tuple[str, str]  # a label, and the Lisp that gives the part


class Inspector(ModalScreen[str | None]):
    """Every node is a Lisp expression, which can be handed back for the REPL."""

    BINDINGS: ClassVar[list[BindingType]] = CLOSE

    def __init__(self, session: Session, expressions: Sequence[str]) -> None:
        super().__init__()
        self.session, self.branches = session, Branches[str]()
        self.source, self.value = Canvas(classes="caption"), Canvas()
        for expression in expressions:
            self.branches.root.add(Text(expression), expression)

    def compose(self) -> ComposeResult:
        with Horizontal(classes="dialog") as frame:
            frame.border_title = "Inspector"
            frame.border_subtitle = (
                "→ opens · [@click=screen.use]u puts it in the REPL[/] · "
                "[@click=screen.dismiss]Esc closes[/]"
            )
            yield self.branches
            with VerticalScroll():
                yield self.source
                yield self.value

    def on_mount(self) -> None:
        self.branches.cursor_line = 0

    def on_tree_node_highlighted(self, message: Tree.NodeHighlighted[str]) -> None:
        if expression := message.node.data:
            self.source.show(lambda width, dark: highlight(expression, dark))
            show = partial(self._show, message.node)
            self.session.ask(
                "inspect", partial(_look, expression), show, lambda e: show((trouble(e), []))
            )

    def key_u(self) -> None:
        self.action_use()

    def action_use(self) -> None:
        node = self.branches.cursor_node
        self.dismiss(node.data if node else None)

    def _show(self, node: TreeNode[str], found: tuple[Shown, list[Part]]) -> None:
        shown, parts = found
        self.value.show(shown)
        node.allow_expand = bool(parts)
        for label, expression in [] if node.children else parts:
            node.add(Text(safe(label)), expression)


def _look(expression: str, image: Image) -> tuple[Shown, list[Part]]:
    value = image.evaluate(expression)
    shown = image.display.picture(value) or image.lisp.write(value, limit=MAX_WRITTEN)
    if callable(value) and (form := image.lisp.definition_of(value).form):
        shown = form.text
    parts = _parts(expression, value, image)
    if isinstance(value, Layer | Head):
        rows = [[name, image.lisp.write(image.evaluate(part), limit=40)] for name, part in parts]
        shown = Table(["part", "value"], rows, title=str(value))
    return shown, parts


def _parts(of: str, value: Any, image: Image) -> list[Part]:
    if isinstance(value, Layer | Head):
        names = [name for name, (kind, _) in ACCESSORS.items() if kind is type(value)]
        if isinstance(value, Layer):
            names = ["heads", *(name for name in names if f"{value.layer}.{name}" in image.model)]
        return [(name, f"({name} {of})") for name in names]
    if isinstance(value, Tensor) and value.rank > 1:
        return [(f"row {i}", f"(row {of} {i})") for i in range(min(value.shape[0], MAX_PARTS))]
    if isinstance(value, list) or is_list(value):
        vector = isinstance(value, list)
        items = (value if vector else from_lisp_list(value))[:MAX_PARTS]
        return [
            (
                image.lisp.write(item, limit=30),
                f"(vector-ref {of} {i})" if vector else f"(nth {i} {of})",
            )
            for i, item in enumerate(items)
        ]
    return [(side, f"({side} {of})") for side in ("car", "cdr")] if type(value) is Pair else []
