"""A tree that the arrow keys walk into and out of."""

from typing import TypeVar

from textual import events
from textual.widgets import Tree

T = TypeVar("T")


class Branches(Tree[T]):
    def __init__(self) -> None:
        super().__init__("")
        self.show_root, self.guide_depth = False, 2

    def key_right(self, event: events.Key) -> None:
        event.stop()
        if (node := self.cursor_node) and node.allow_expand:
            node.expand()
            self.call_after_refresh(self.action_cursor_down)

    def key_left(self, event: events.Key) -> None:
        event.stop()
        node = self.cursor_node
        closing = node and (node if node.is_expanded else node.parent)
        if closing and not closing.is_root:
            closing.collapse()
            self.move_cursor(closing)
