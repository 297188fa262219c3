"""The workbench's screen, and the keys that work everywhere on it."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from rich.text import Text
from textual.app import App, ComposeResult, SystemCommand
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.screen import Screen
from textual.widgets import ContentSwitcher, Footer, Input, Tab, Tabs, TextArea

from lispllm.image import Image
from lispllm.scheme import LispError
from lispllm.tui.canvas import Canvas
from lispllm.tui.commands import PALETTE, WorkbenchBuiltins, help_text
from lispllm.tui.dialogs import Ask, Confirm, Notice
from lispllm.tui.edits import SourceWatch
from lispllm.tui.embedding_view import EmbeddingView
from lispllm.tui.generation import Generation
from lispllm.tui.heads_view import HeadsView
from lispllm.tui.inspector import Inspector
from lispllm.tui.page_view import PageView
from lispllm.tui.pane import View
from lispllm.tui.repl import Repl
from lispllm.tui.session import Session
from lispllm.tui.state import State, literal
from lispllm.tui.step_view import StepView
from lispllm.tui.themes import DARK, LIGHT
from lispllm.tui.tour_view import TourView
from lispllm.tui.train_view import TrainView
from lispllm.tui.writer import Writer
from lispllm.views import safe

VIEWS = {"page": "f2", "step": "f3", "heads": "f4", "embed": "f5", "train": "f6", "tour": "f7"}


class Workbench(App[LispError]):
    """Exits with the error, if the first model does not open."""

    TITLE = "lispllm"
    CSS_PATH = "workbench.tcss"
    ESCAPE_TO_MINIMIZE = False
    AUTO_FOCUS = "ReplInput, .dialog Input, .dialog Button, .dialog Tree, .dialog"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (150, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-short"), (36, "-tall")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("f1", "help", "Help", priority=True),
        *(
            Binding(key, f"view('{name}')", show=False, priority=True)
            for name, key in VIEWS.items()
        ),
        Binding("escape", "repl", "REPL", priority=True),
        Binding("ctrl+g", "prompt", "Prompt", priority=True),
        Binding("f8", "inspect", "Inspect", show=False),
        Binding("f9", "zoom", "Zoom"),
        Binding("ctrl+o", "open_model", "Model"),
        Binding("ctrl+c", "interrupt", "Stop", priority=True),
        Binding("ctrl+q", "quit", "Quit", priority=True),
    ]

    def __init__(
        self,
        open_image: Callable[[str | None], Image],
        model: str | None = None,
        source: Path | None = None,
        seed: int | None = None,
    ) -> None:
        super().__init__(ansi_color=True if os.environ.get("NO_COLOR") else None)
        self._open_image, self._seed, self.model = open_image, seed, model
        self.session = Session(self, WorkbenchBuiltins(self))
        self.writer = Writer(self.session)
        self.source = source and SourceWatch(self.session, source)
        self.page, self.repl = PageView(), Repl()
        views = [self.page, StepView(), HeadsView(), EmbeddingView(), TrainView(), TourView()]
        self.views = dict(zip(VIEWS, views, strict=True))
        self.unsaved = False
        self._chosen = (0, 0)
        self.register_theme(DARK)
        self.register_theme(LIGHT)
        self.theme = "ansi-dark" if os.environ.get("NO_COLOR") else DARK.name
        self.animation_level = "none"

    @property
    def chosen(self) -> tuple[int, int]:
        """The layer and head that the views look at."""
        config = self.session.state.config if self.session.state else {"layers": 1, "heads": 1}
        return self._chosen[0] % max(1, config["layers"]), self._chosen[1] % config["heads"]

    @chosen.setter
    def chosen(self, place: tuple[int, int]) -> None:
        self._chosen = place

    def compose(self) -> ComposeResult:
        with Vertical(id="panes"):
            yield Generation()
            with Vertical(id="views"):
                with Horizontal(id="bar"):
                    tabs = (
                        Tab(f"[dim]{k.upper()}[/] {n.title()}", id=f"to-{n}")
                        for n, k in VIEWS.items()
                    )
                    yield (bar := Tabs(*tabs))
                    yield Canvas(id="model")
                    bar.can_focus = False
                yield ContentSwitcher(self.page, initial="page")
            yield self.repl
        yield Footer(compact=True)

    def on_mount(self) -> None:
        self.session.changed.subscribe(self, self._follow, immediate=True)
        self.session.told.subscribe(self, self._hear, immediate=True)
        self.session.progressed.subscribe(self, self._hear, immediate=True)
        self.repl.welcome()
        self.open_model(self.model)
        if self.source:
            self.set_interval(0.25, self.source.check)

    def on_unmount(self) -> None:
        self.unsaved = self.session.close()

    async def on_tabs_tab_activated(self, message: Tabs.TabActivated) -> None:
        name = str(message.tab.id).removeprefix("to-")
        if (
            message.tabs.active == message.tab.id
            and self.query_one(ContentSwitcher).current != name
        ):
            await self.action_view(name)

    def get_system_commands(self, screen: Screen[Any]) -> Iterator[SystemCommand]:
        for name, key in VIEWS.items():
            yield SystemCommand(f"View: {name}", key.upper(), partial(self.action_view, name))
        for title, about, action in PALETTE:
            view, _, action = action.rpartition(":")
            yield SystemCommand(title, about, partial(self._command, view, action))
        yield from super().get_system_commands(screen)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return len(self.screen_stack) < 2 or action not in ("view", "help", "repl", "prompt")

    def open_model(self, name: str | None) -> None:
        def opened() -> None:
            self.model = name

        def failed(error: LispError) -> None:
            if self.session.state:
                self.session.told.publish(error)
            else:
                self.exit(error, return_code=1)

        self.query_one("#model", Canvas).show(
            Text(safe(f"opening {name or 'shakespeare'}…"), "bold")
        )
        self.session.open(partial(self._open_image, name), self._seed, opened, failed)

    async def go_to(self, name: str) -> None:
        if self.session.state and name in self.session.state.listing.entries:
            await self.action_view("page")
            self.call_after_refresh(self.page.go_to, name)
        else:
            self.session.evaluate(f"(source {name})")

    def inspect_when_ready(self) -> None:
        self.push_screen(Inspector(self.session, ["$1"]), self.repl.offer)

    async def show_view(self, name: str) -> View:
        view, switcher = self.views[name], self.query_one(ContentSwitcher)
        if not view.is_attached:
            await switcher.add_content(view)
        switcher.current, self.query_one(Tabs).active = name, f"to-{name}"
        return view

    async def action_view(self, name: str) -> None:
        self.screen.minimize()
        (await self.show_view(name)).focus_view()

    def action_evaluate(self, source: str) -> None:
        self.session.evaluate(source)

    def action_repl(self) -> None:
        if self.screen.maximized is not self.repl:
            self.screen.minimize()
        self.screen.set_focus(self.repl.input)

    def action_prompt(self) -> None:
        self.screen.minimize()
        self.screen.set_focus(self.query_one("#prompt Input"))

    def action_help(self) -> None:
        self.push_screen(Notice("Keys", help_text))

    def action_inspect(self) -> None:
        names = self.session.state.names if self.session.state else []
        roots = [name for name in ("$1", "layers", "tok-emb", "pos-emb", "ln-f") if name in names]
        self.push_screen(Inspector(self.session, roots), self.repl.offer)

    def action_zoom(self) -> None:
        if self.screen.maximized:
            self.screen.minimize()
        elif self.focused:
            panes = self.query("Generation, #views, Repl")
            for pane in filter(lambda pane: pane.has_focus_within, panes):
                self.screen.maximize(pane, container=False)

    def action_interrupt(self) -> None:
        focused = self.focused
        selected = focused.selected_text if isinstance(focused, TextArea | Input) else ""
        if self.session.pending:
            self.session.interrupt()
        elif selected := self.screen.get_selected_text() or selected:
            self.copy_to_clipboard(selected)
            self.screen.clear_selection()
        elif not self.session.interrupt() and focused is self.repl.input:
            self.repl.abandon()

    def action_open_model(self) -> None:
        question = "Open a model: shakespeare, gpt2, a Hugging Face id, a folder or an image file."
        self._ask(question, "gpt2", "open-model")

    def action_save_page(self) -> None:
        self._ask("Save the live page as:", "my-model.lisp", "save-page")

    def action_save_image(self) -> None:
        self._ask("Save the weights, definitions and values as:", "mine.image", "save-image")

    def action_toggle_dark(self) -> None:
        if not self.no_color:
            self.theme = LIGHT.name if self.current_theme.dark else DARK.name

    async def action_quit(self) -> None:
        if self.page.dirty and not isinstance(self.screen, Confirm):
            question = Confirm(
                "The page has edits that are not applied. Quit and lose them?", "Quit"
            )
            self.push_screen(question, lambda yes: self.exit() if yes else None)
        else:
            self.exit()

    def _ask(self, question: str, suggestion: str, procedure: str) -> None:
        def answered(answer: str | None) -> None:
            call = f"({procedure} {literal(answer or '')}"
            if answer and procedure == "save-page" and os.path.exists(os.path.expanduser(answer)):
                self.push_screen(
                    Confirm(f"{answer} exists. Replace it?", "Replace"),
                    lambda yes: self.session.evaluate(call + " #t)") if yes else None,
                )
            elif answer:
                self.session.evaluate(call + ")")

        self.push_screen(Ask(question, suggestion), answered)

    async def _command(self, view: str, action: str) -> None:
        await (await self.show_view(view) if view else self).run_action(action)

    def _hear(self, news: object) -> None:
        """Views that are not mounted yet must not miss what concerns them."""
        for view in self.views.values():
            view.hear(news)

    def _follow(self, state: State) -> None:
        self.query_one("#model", Canvas).show(partial(_nameplate, self.model, state))
        self.writer.rewrite(state)


def _nameplate(model: str | None, state: State, width: int, dark: bool) -> Text:
    plate = Text.assemble((safe(Path(model or "shakespeare").name), "bold"), " ")
    size = f" {state.config['layers']}×{state.config['heads']} heads, {state.weights:,} weights "
    plate.append(size * (plate.cell_len + len(size) <= width), "dim")
    plate.align("right", width)
    return plate
