"""The prompt, the sampling controls, and the text that the model writes."""

import math
from functools import partial

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical, VerticalScroll

from lispllm.tui.canvas import Canvas
from lispllm.tui.pane import Field, Pane, trouble
from lispllm.tui.runs import Run
from lispllm.tui.state import State, from_field, to_field
from lispllm.views import safe
from lispllm.views.scale import Scale

CONTROLS = {
    "temperature": "temp",
    "sample-k": "top-k",
    "sample-p": "top-p",
    "*seed*": "seed",
    "*length*": "length",
}
SURPRISE = Scale(0.0, 16.0)  # in nats; text is only ever on the pale end, to stay legible
MOST = 6.0
MAX_SHOWN = 2000  # the last tokens of a longer text


class Passage(Vertical):
    """One model's text under a line that says which model it is."""

    def compose(self) -> ComposeResult:
        yield Canvas(classes="caption")
        with VerticalScroll(can_focus=False):
            yield Canvas(classes="text")

    def show(self, title: str, run: Run, context: int, parting: int | None) -> None:
        caption, body = self.query(Canvas)
        caption.show(partial(_caption, title, run, context, parting))
        if run.error:
            body.show(trouble(run.error))
            return
        scroll = self.query_one(VerticalScroll)
        inline = scroll.size.height < 8  # too few lines to spend on line breaks
        body.show(partial(_text, run, len(run.draws), context, parting, inline))
        before = _text(run, parting or 0, context, None, inline, 0, True)
        line = len(before.wrap(self.app.console, max(body.size.width, 1))) - 1
        scroll.scroll_to(y=max(0, line - scroll.size.height // 2), animate=False)


class Generation(Pane):
    def compose(self) -> ComposeResult:
        with Horizontal(id="controls"):
            yield Field("prompt", self._set_prompt, id="prompt")
            with Horizontal(id="numbers"):
                for name, label in CONTROLS.items():
                    yield Field(label, partial(self._set, name), id=label)
        with Horizontal(id="passages"):
            yield Passage(id="live")
            yield Passage(id="unedited")

    def on_mount(self) -> None:
        self.session.changed.subscribe(self, self._follow, immediate=True)
        self.bench.writer.grew.subscribe(self, lambda _: self.on_resize(), immediate=True)

    def on_resize(self) -> None:
        live, unedited, state = (
            self.bench.writer.live,
            self.bench.writer.unedited,
            self.session.state,
        )
        if not state:
            return
        left, right = self.query(Passage)
        parting = live.parts_from(unedited) if unedited else None
        notes = state.conditions + [f"branched at {step}" for step in sorted(state.choices)]
        if right.display != (unedited is not None):
            right.display = unedited is not None
            self.call_after_refresh(self.on_resize)
        left.show(" · ".join(notes) or "unedited model", live, state.config["context"], parting)
        if unedited:
            right.show("unedited model", unedited, state.config["context"], parting)

    def _follow(self, state: State) -> None:
        self.query_one("#prompt", Field).show(to_field(state.prompt))
        for name, label in CONTROLS.items():
            field = self.query_one(f"#{label}", Field)
            field.show(state.written.get(name, "#f").replace("#f", "off"))

    def _set_prompt(self, text: str) -> None:
        self.session.evaluate(f"(set! *prompt* {from_field(text)})")

    def _set(self, name: str, text: str) -> None:
        self.session.evaluate(
            f"(set! {name} {'#f' if text.strip() in ('', 'off') else text.strip()})"
        )


def _caption(
    title: str, run: Run, context: int, parting: int | None, width: int, dark: bool
) -> Text:
    loss = "" if run.loss is None else f"  loss {run.loss:.3f}"
    line = Text(safe(title), style="bold")
    line.truncate(max(1, width - len(loss)), overflow="ellipsis")
    line.append(loss, "not bold")
    keys = [
        Text("▶ first difference" if parting is not None else "", "dim"),
        Text.assemble(
            ("likely ", "dim"),
            *(SURPRISE.cell(x * MOST / 3, 1, dark) for x in range(4)),
            (" unlikely", "dim"),
        ),
        Text("┊ context starts" if len(run.tokens()) > context else "", "dim"),
    ]
    for key in keys:
        if key and line.cell_len + key.cell_len + 2 <= width:
            line += Text.assemble("  ", key, style="not bold")
    return line


def _text(
    run: Run, steps: int, context: int, parting: int | None, inline: bool, width: int, dark: bool
) -> Text:
    """The prompt in bold, each token tinted by its probability, and dim what is out of context."""
    pieces = [(piece, "bold") for piece in run.pieces]
    for draw in run.draws[:steps]:
        surprise = min(
            MOST, -math.log(max(1.0 if draw.probability is None else draw.probability, 1e-9))
        )
        pieces.append((draw.text, SURPRISE.style(surprise, dark) if surprise > 0.7 else ""))
    forgotten = len(run.pieces) + len(run.draws) - context
    text = Text("…" * (len(pieces) > MAX_SHOWN))
    for index, (piece, style) in list(enumerate(pieces))[-MAX_SHOWN:]:
        if index == forgotten > 0:
            text.append("┊", "bold")
        if parting is not None and index == len(run.pieces) + parting:
            text.append("▶", "bold reverse")
        shown = safe(piece).replace("\n", "↵") if inline else safe(piece)
        text.append(shown, "dim italic" if index < forgotten else style)
    return text
