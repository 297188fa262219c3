"""The live definitions: read them, edit them, and look at any value that they bind."""

from functools import partial
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll

from lispllm.image import Image
from lispllm.image.listing import EDITOR
from lispllm.image.recording import Event, record
from lispllm.scheme import LispError
from lispllm.scheme.draft import Syntax
from lispllm.tui.canvas import Canvas, Shown
from lispllm.tui.dialogs import Notice
from lispllm.tui.editor import ERROR
from lispllm.tui.edits import apply_edit
from lispllm.tui.outline import Outline
from lispllm.tui.page_editor import PageEditor
from lispllm.tui.pane import Action, View, trouble
from lispllm.tui.values import picture_of
from lispllm.views import safe


class PageView(View):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+s", "apply", "Apply", show=False),
        Binding("ctrl+r", "revert", "Revert", show=False),
        Binding("ctrl+f", "diff", "Diff", show=False),
        Binding("ctrl+b", "definition", "Go to definition", show=False),
        Binding("ctrl+n", "next(1, 0)", "Next layer", show=False),
        Binding("ctrl+t", "next(0, 1)", "Next head", show=False),
    ]

    def __init__(self) -> None:
        super().__init__(id="page")
        self.editor, self.outline = PageEditor(), Outline()
        self.notice, self.value = Canvas(id="notice"), Canvas()
        self._loaded = ""  # the live page, as it was when it was put in the editor
        self._selected: Event | None = None

    @property
    def dirty(self) -> bool:
        return self.editor.text != self._loaded

    def compose(self) -> ComposeResult:
        yield self.outline
        with Vertical():
            yield self.editor
            yield self.notice
            with VerticalScroll(id="value", can_focus=False):
                yield self.value
            with Horizontal(classes="actions"):
                yield Action("^S", "Apply", "apply", id="apply")
                yield Action("^F", "Diff", "diff")
                yield Action("^R", "Revert", "revert")
                yield Action("", "Undo", "app.evaluate('(undo)')", id="undo")
                yield Action("", "Reset", "app.evaluate('(reset)')")
                yield Action("", "Save", "app.save_page")
                yield Action("^N", "layer 0", "next(1, 0)", id="layer")
                yield Action("^T", "head 0", "next(0, 1)", id="head")

    def follow_change(self) -> None:
        """Redrawing the page takes longer than the first new tokens, so let them go first."""
        if self._loaded:
            self.set_timer(0.1, self.on_show)
        else:
            self.on_show()

    def update_view(self) -> None:
        assert self.session.state
        listing, editor, run = self.session.state.listing, self.editor, self.bench.writer.live
        before, editor.listing = editor.listing.entries, listing
        if not self.dirty and editor.text != listing.text:
            new = [
                n for n, e in listing.entries.items() if n not in before or before[n].text != e.text
            ]
            self._load(listing.text, new)
        self.outline.names = {name: entry.changed for name, entry in listing.entries.items()}
        self.outline.refresh()
        self.on_text_area_changed()
        layer, head = self.bench.chosen
        self.query_one("#layer", Action).relabel(f"layer {layer}")
        self.query_one("#head", Action).relabel(f"head {head}")
        if run.error and not self.dirty:
            self._point_at(run.error)
        elif run.done and run.prompt and not self.session.pending:
            self.session.ask("page", partial(_survey, run.prompt, layer, head), self._annotate)

    def go_to(self, name: str) -> None:
        """Bring a definition to the top of the editor."""
        if extent := self.editor.extent(name):
            place = self.editor.location_of(extent[0])
            self.editor.move_cursor(place)
            top = self.editor.wrapped_document.location_to_offset(place).y
            self.editor.scroll_to(y=top, animate=False)

    def on_outline_chosen(self, message: Outline.Chosen) -> None:
        self.go_to(message.name)

    def on_text_area_changed(self) -> None:
        self.editor.annotate()
        self.query_one("#apply").set_class(self.dirty, "-due")

    def on_text_area_selection_changed(self) -> None:
        editor = self.editor
        self.outline.current = _definition_at(editor.syntax, editor.cursor)
        self.outline.refresh()
        token = editor.syntax.name_at(editor.cursor)
        event = editor.bound.get(token.start) if token else None
        if event and event is not self._selected:
            question = partial(picture_of, event, self.bench.writer.live.prompt)
            self.session.ask(
                "value", question, self.value.show, lambda e: self.value.show(trouble(e))
            )
        self._selected = event
        self.query_one("#value").display = event is not None

    def action_apply(self) -> None:
        text = self.editor.text
        applied = partial(setattr, self, "_loaded", text)
        failed = partial(self._point_at, outcome="Not applied. ")
        self.notice.show("")
        apply_edit(self.session, self._loaded, text, EDITOR, applied, failed)

    def action_revert(self) -> None:
        """Drop what has been typed and not applied; with none, revert the definition."""
        state, name = self.session.state, self.outline.current
        if state and self.dirty:
            self.editor.replace(state.listing.text, (0, 0), self.editor.document.end)  # undoable
            self._loaded = state.listing.text
            self.notice.show("")
            self.go_to(name)
        elif name:
            self.session.evaluate(f"(revert '{name})")

    def action_diff(self) -> None:
        if self.session.state:
            text = Text(safe(self.session.state.listing.diff()) or "The page is unchanged.")
            for pattern, style in (("^@@", "bold"), (r"^\+", "#3fa876"), ("^-", "#e05c5c")):
                text.highlight_regex(f"(?m){pattern}.*", style)
            self.session.evaluate("(diff)")
            self.app.push_screen(Notice("Changes to the page", text))

    async def action_definition(self) -> None:
        if token := self.editor.syntax.name_at(self.editor.cursor):
            await self.bench.go_to(self.editor.syntax[token])

    def action_next(self, layers: int, heads: int) -> None:
        layer, head = self.bench.chosen
        self.bench.chosen = layer + layers, head + heads
        self.on_show()

    def _load(self, text: str, new: list[str]) -> None:
        """Keep the reader's place, unless what is new would then be out of sight."""
        editor = self.editor
        cursor, top = editor.cursor_location, editor.scroll_offset.y
        editor.text = self._loaded = text
        editor.move_cursor(cursor)
        editor.scroll_to(y=top, animate=False)
        if len(new) > 3:  # another page altogether; a short screen skips its opening comment
            if self.size.height < 30:
                self.call_after_refresh(self.go_to, "gpt")
        elif new and not editor.has_focus and (extent := editor.extent(new[0])):
            last_line = editor.location_of(extent[1])[0]
            if not top <= last_line < top + editor.size.height:
                self.go_to(new[0])

    def _annotate(self, survey: tuple[list[Event], list[str]]) -> None:
        events, unread = survey
        self.editor.annotate(events)
        self.on_text_area_selection_changed()
        if not self.dirty:
            self.editor.mark([])
            self.notice.show(_unread(unread))

    def _point_at(self, error: LispError, outcome: str = "") -> None:
        self.notice.show(trouble(LispError(outcome + error.message)))
        places = (self.editor.locate(frame.span) for frame in error.frames)
        if place := next(filter(None, places), None):
            self.editor.mark([(*place, ERROR)])
            self.editor.move_cursor(self.editor.location_of(place[0]), center=True)
            self.editor.scroll_to(x=0, animate=False)


def _survey(
    tokens: list[int], layer: int, head: int, image: Image
) -> tuple[list[Event], list[str]]:
    """The first value of each bound name for this layer and head, and the weights left unread."""
    found: dict[int, Event] = {}
    for event in record(image, "generate", tokens, 1).walk():
        here = event.layer in (None, layer) and event.head in (None, head)
        if here and event.site and event.inside is None:
            found.setdefault(id(event.site), event)
    return list(found.values()), image.unread_weights()


def _unread(weights: list[str]) -> Shown:
    kinds: dict[str, list[str]] = {}
    for name in weights:
        layer, _, kind = name.rpartition(".")
        kinds.setdefault(kind, []).append(layer)
    listed = [
        f"{k} ×{len(at)}" if at[1:] else f"{at[0]}.{k}".lstrip(".") for k, at in kinds.items()
    ]
    return Text(safe("Weights now unread: " + ", ".join(listed)), "#e08a3c") if listed else ""


def _definition_at(syntax: Syntax, offset: int) -> str:
    """The name defined by the top-level form at a position, or by the next one."""
    for bracket in syntax.brackets:
        if (bracket.end is None or offset <= bracket.end) and not syntax.enclosing(bracket.start):
            names = (
                t for t in syntax.tokens if t.start > bracket.start and t.kind in ("name", "call")
            )
            return next(map(syntax.__getitem__, names), "")
    return ""
