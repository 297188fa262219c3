"""The prompt, the sampling controls, and the text that the model writes."""

from functools import partial

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from lispllm.tui.canvas import Canvas
from lispllm.tui.pane import Field, Pane, trouble
from lispllm.tui.passage import CONTEXT, MOST, PARTING, SURPRISE, Passage
from lispllm.tui.runs import Run
from lispllm.tui.state import State, from_field, to_field
from lispllm.views import safe

PATIENCE = 0.7  # seconds for which an old text may stand in for a new one
CONTROLS = {
    "temperature": "temp",
    "sample-k": "top-k",
    "sample-p": "top-p",
    "*seed*": "seed",
    "*length*": "length",
}


class Column(Vertical):
    """One model's text under a line that says which model it is."""

    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self.caption, self.failure, self.passage = Canvas(), Canvas(), Passage()

    def compose(self) -> ComposeResult:
        yield from (self.caption, self.failure, self.passage)

    def show(self, title: str, run: Run, context: int, parting: int | None) -> None:
        self.caption.show(partial(_caption, title, run, context, parting))
        self.failure.show(trouble(run.error) if run.error else "")
        self.passage.show(run, context, parting)


class Generation(Pane):
    def compose(self) -> ComposeResult:
        with Horizontal(id="controls"):
            yield Field("prompt", self._set_prompt, id="prompt")
            with Horizontal(id="numbers"):
                for name, label in CONTROLS.items():
                    yield Field(label, partial(self._set, name), id=label)
        with Horizontal(id="passages"):
            yield Column(id="live")
            yield Column(id="unedited")

    def on_mount(self) -> None:
        self.session.changed.subscribe(self, self._follow, immediate=True)
        self.bench.writer.grew.subscribe(self, self._redraw, immediate=True)

    def _redraw(self, _: None) -> None:
        live, unedited, state = (
            self.bench.writer.live,
            self.bench.writer.unedited,
            self.session.state,
        )
        if not state:
            return
        left, right = self.query(Column)
        if self.bench.writer.behind:
            live, unedited = Run(), None
        parting = live.parts_from(unedited) if unedited else None
        notes = state.conditions + [f"branched at {step}" for step in sorted(state.choices)]
        right.display = unedited is not None
        title = (
            "no token yet…" if self.bench.writer.behind else " · ".join(notes) or "unedited model"
        )
        left.show(title, live, state.config["context"], parting)
        if unedited:
            right.show("unedited model", unedited, state.config["context"], parting)

    def _follow(self, state: State) -> None:
        self.set_timer(
            PATIENCE,
            lambda: (
                self._redraw(None)
                if self.bench.writer.behind and state is self.session.state
                else None
            ),
        )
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
        Text(f"{PARTING} first difference" if parting is not None else "", "dim"),
        Text.assemble(
            ("likely ", "dim"),
            *(SURPRISE.cell(x * MOST / 3, 1, dark) for x in range(4)),
            (" unlikely", "dim"),
        ),
        Text(
            f"{CONTEXT} context starts" if len(run.prompt) + len(run.draws) > context else "", "dim"
        ),
    ]
    for key in keys:
        if key and line.cell_len + key.cell_len + 2 <= width:
            line += Text.assemble("  ", key, style="not bold")
    return line
