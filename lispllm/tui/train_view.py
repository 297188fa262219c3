"""Training as it happens: the loss, and what the model writes along the way."""

import re
from typing import ClassVar

import numpy as np
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll

from lispllm.image import Progress
from lispllm.tui.canvas import Canvas
from lispllm.tui.pane import Action, Field, View
from lispllm.tui.state import literal
from lispllm.views import Curve, safe

INVITATION = """\
Train the page, as you have edited it, on a text file or on "shakespeare" or "names".

Enter starts from new weights. Ctrl+C stops and keeps what was learned, and (undo) brings \
the present model back.

Recipes: quick, shakespeare, microgpt and compact; fine-tune goes on from the open weights."""


class TrainView(View):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "train", "Train", show=False, priority=True),
        Binding("ctrl+r", "resume", "Resume", show=False),
    ]

    def __init__(self) -> None:
        super().__init__(id="train")
        defaults = {"corpus": "shakespeare", "recipe": "quick", "steps": "200"}
        self.fields = {
            name: Field(name, lambda text: None, name, text) for name, text in defaults.items()
        }
        self.fields["corpus"].input.add_class("main")
        self.chart, self.written = Canvas(Text(INVITATION, "dim"), id="chart"), Canvas()
        self._reported: Curve | None = None
        self._since: list[tuple[int, float]] = []  # each step heard of since, with its loss
        self._samples: list[Text] = []
        self._step = 0

    def compose(self) -> ComposeResult:
        with Horizontal(id="plan"):
            yield from self.fields.values()
        with Horizontal(id="results"):
            yield self.chart
            with VerticalScroll(id="samples"):
                yield self.written
        with Horizontal(classes="actions"):
            yield Action("Enter", "Train", "train")
            yield Action("^C", "Stop", "app.interrupt")
            yield Action("^R", "Resume", "resume")
            yield Action("", "Save the image", "app.save_image")

    def hear(self, news: object) -> None:
        if not (isinstance(news, Progress) and news.job == "training"):
            return
        if news.done < self._step:
            self._reported, self._since, self._samples = None, [], []
        if not 0 < self._step <= news.done and not (self.is_attached and self.display):
            self.app.call_later(self.bench.views.show, "train")
        self._step = news.done
        if isinstance(news.picture, Curve):
            self._reported, self._since = news.picture, []
        elif loss := re.match(r"loss ([\d.]+)", news.status):
            self._since.append((news.done, float(loss[1])))
        if news.sample is not None:
            heading = (f"step {news.done}\n", "bold #e08a3c")
            self._samples.insert(0, Text.assemble(heading, safe(news.sample.strip())))
        self.on_show()

    def on_resize(self) -> None:
        self.set_class(self.size.height >= 36, "-upright")
        self.on_show()

    def update_view(self) -> None:
        if self._reported or self._since:
            series = dict(self._reported.series) if self._reported else {}
            steps, losses = np.array(self._since).reshape(-1, 2).T
            known = series.get("training", ((), ()))
            series["training"] = np.append(known[0], steps), np.append(known[1], losses)
            height = 20 if self.has_class("-upright") else self.size.height - 4
            self.chart.show(Curve(series, height=max(3, height)))
            self.written.show(Text("\n\n").join(self._samples))

    def action_train(self) -> None:
        recipe, steps = (self.fields[name].input.value.strip() for name in ("recipe", "steps"))
        options = " 'weights 'open" if recipe == "fine-tune" else ""
        if recipe:
            options += " 'recipe " + (
                f"'{recipe}" if re.fullmatch(r"[\w-]+", recipe) else literal(recipe)
            )
        self._train(options + (f" 'steps {steps}" if steps else ""))

    def action_resume(self) -> None:
        self._train(" 'resume #t")

    def _train(self, options: str) -> None:
        if not self.session.pending:  # a second Enter must not start over once this run ends
            corpus = literal(self.fields["corpus"].input.value.strip())
            self.session.evaluate(f"(train {corpus}{options})")
