"""The text, one draw at a time: what was fed, what was likely, and how the guess formed."""

from functools import partial
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll

from lispllm.image import Image
from lispllm.scheme import LispError
from lispllm.tui.call_tree import LIT, CallTree
from lispllm.tui.candidates import Candidates
from lispllm.tui.canvas import Canvas, Shown
from lispllm.tui.pane import Action, View, trouble
from lispllm.tui.runs import Draw, softmax
from lispllm.tui.values import numbers_from
from lispllm.views import show_token
from lispllm.views.charts import ORANGE, bar
from lispllm.views.text import clip, widest

PACE = 0.5  # seconds a step, when playing


class StepView(View):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left,b", "go(-1)", "Back", show=False),
        Binding("right,n", "go(1)", "Forward", show=False),
        Binding("home", "go(-10000)", show=False),
        Binding("end", "go(10000)", show=False),
        Binding("space,p", "play", "Play", show=False),
        Binding("i", "inside", "Step into", show=False),
        Binding("u", "unbranch", "Unbranch", show=False),
    ]

    def __init__(self) -> None:
        super().__init__(id="step")
        self.step, self.playing = 0, False
        self.fed, self.lens = Canvas(id="fed"), Canvas()
        self.lens_head = Canvas(Text("logit lens: best guess │ drawn", "dim"), id="lens-head")
        self.candidates, self.calls = Candidates(classes="main"), CallTree()

    def compose(self) -> ComposeResult:
        yield self.fed
        with Horizontal(id="odds"):
            yield self.candidates
            with VerticalScroll(id="lens"):
                yield self.lens_head
                yield self.lens
        yield self.calls
        with Horizontal(classes="actions"):
            yield Action("←", "Back", "go(-1)", id="back")
            yield Action("Space", "Play", "play", id="play")
            yield Action("→", "Next", "go(1)", id="next")
            yield Action("Enter", "Branch", "branch")
            yield Action("u", "Unbranch", "unbranch")
            yield Action("i", "Step into", "inside", id="inside")

    def on_mount(self) -> None:
        self._clock = self.set_interval(PACE, self._tick, pause=True)

    def on_hide(self) -> None:
        if self.playing:
            self.action_play()

    def on_resize(self) -> None:
        if self.has_class("-roomy") != (roomy := self.size.height >= 36):
            self.set_class(roomy, "-roomy")
            self.on_show()

    def focus_view(self) -> None:
        self.screen.set_focus(self.calls.branches if self.has_class("-inside") else self.candidates)

    def update_view(self) -> None:
        run, state = self.bench.writer.live, self.session.state
        if not state or not (run.done or self.step < len(run.draws)):
            return
        if not run.draws:
            self.fed.show(trouble(run.error) if run.error else "generate wrote no tokens")
            self.candidates.show(None, state.token_bytes)
            self.lens.show("")
            return
        self.step = min(self.step, len(run.draws) - 1)
        draw, tokens = run.draws[self.step], run.tokens(self.step)
        fed = [show_token(state.token_bytes(token)) for token in draw.fed[-400:].tolist()]
        count = f"step {self.step} of {len(run.draws)}"
        chosen = show_token(state.token_bytes(draw.token)), self.step in state.choices
        self.fed.show(
            partial(_fed, count, draw, fed, *chosen, 4 if self.has_class("-roomy") else 1)
        )
        self.candidates.show(draw, state.token_bytes)
        self.session.ask("lens", partial(_lens, draw), self._show_lens, self._no_lens)
        if self.has_class("-inside") or self.has_class("-roomy"):
            self.calls.replay(tokens, run.seed, draw.number)

    def on_candidates_chosen(self, message: Candidates.Chosen) -> None:
        self.session.evaluate(f"(choose! {self.step} {message.token})")

    def action_branch(self) -> None:
        self.candidates.action_choose()

    def action_unbranch(self) -> None:
        self.session.evaluate("(set! *choices* '())")

    def action_go(self, steps: int) -> None:
        self.step = max(0, min(self.step + steps, len(self.bench.writer.live.draws) - 1))
        self.on_show()

    def action_play(self) -> None:
        self.playing = not self.playing
        self.query_one("#play", Action).relabel("Pause" if self.playing else "Play")
        (self._clock.resume if self.playing else self._clock.pause)()

    def action_inside(self) -> None:
        self.toggle_class("-inside")
        self.query_one("#inside", Action).relabel(
            "Step " + ("out" if self.has_class("-inside") else "into")
        )
        self.focus_view()
        self.on_show()

    def _tick(self) -> None:
        run = self.bench.writer.live
        if run.done and self.step >= len(run.draws) - 1:
            self.action_play()
        else:
            self.action_go(1)

    def _show_lens(self, lens: Shown) -> None:
        self.lens.show(lens)
        self.query_one("#lens").scroll_end(animate=False)  # the last layers matter most

    def _no_lens(self, error: LispError) -> None:
        self.lens.show(trouble(LispError(error.message.partition(". ")[0])))


def _fed(
    count: str,
    draw: Draw,
    fed: list[str],
    drawn: str,
    chosen: bool,
    lines: int,
    width: int,
    dark: bool,
) -> Text:
    """The end of what `gpt` was given, with the rows that had to be computed underlined."""
    total, fresh = len(draw.fed), len(draw.fed) - draw.reused
    old, new = "#4a90d9", f"bold underline {ORANGE}"
    head = Text.assemble(
        (count, "bold"),
        f"  fed {total}: ",
        (f"{draw.reused} rows reused", old),
        (" (the KV cache)" * (width > 90), "dim"),
        ", ",
        (f"{fresh} computed", new),
        f"  entropy {draw.entropy[0]:.2f} → {draw.entropy[1]:.2f}" * bool(draw.candidates),
    )
    strip = Text.assemble(" → ", (drawn, LIT), (" chosen" if chosen else " drawn", "dim"))
    for back, token in enumerate(reversed(fed)):
        if strip.cell_len + widest([token]) + 2 > lines * width:
            strip = Text("…") + strip
            break
        strip = (
            Text.assemble((token, new if back < fresh else old), ("│" * bool(back), "dim")) + strip
        )
    rows = strip.divide(range(width, len(strip), width))
    return Text("\n").join([head, *rows])


def _lens(draw: Draw, image: Image) -> partial[Text]:
    shape = None, image.model.config["vocab"]
    chances = softmax(numbers_from(image, shape, "logit-lens", draw.fed.tolist()))
    spell = image.model.tokenizer.token_bytes
    rows = [
        (show_token(spell(int(row.argmax()))), float(row.max()), float(row[draw.token]))
        for row in chances
    ]
    return partial(_draw_lens, rows, show_token(spell(draw.token)))


def _draw_lens(rows: list[tuple[str, float, float]], drawn: str, width: int, dark: bool) -> Text:
    """Each layer's best guess, and the chance that it gives to the token that was drawn."""
    guess, lines = 11, []
    for index, (best, chance, final) in enumerate(rows):
        line = Text.assemble(
            (f"{index - 1 if index else 'embed':>5} ", "dim"),
            (clip(best, guess), "bold" if best == drawn else ""),
            (f"{chance:5.0%} ", "dim"),
            f"│{final:4.0%} ",
            (bar(final * max(0, width - guess - 18)), ORANGE),
        )
        line.truncate(width)
        lines.append(line)
    return Text("\n").join(lines)
