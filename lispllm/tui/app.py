"""The workbench's screen, and the keys that work everywhere on it."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from textual.app import App, ComposeResult, SystemCommand
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import Screen
from textual.widgets import Footer, Input, TextArea

from lispllm.image import Image
from lispllm.scheme import LispError
from lispllm.tui.commands import PALETTE, WorkbenchBuiltins, help_text
from lispllm.tui.dialogs import Ask, Confirm, Notice
from lispllm.tui.edits import SourceWatch
from lispllm.tui.generation import Generation
from lispllm.tui.inspector import Inspector
from lispllm.tui.repl import Repl
from lispllm.tui.session import Session
from lispllm.tui.state import literal
from lispllm.tui.tabs import KEYS, Views
from lispllm.tui.themes import DARK, LIGHT
from lispllm.tui.writer import Writer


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
        *(Binding(key, f"view('{name}')", show=False, priority=True) for name, key in KEYS.items()),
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
        self._open_image, self._seed, self._first = open_image, seed, model
        self.session = Session(self, WorkbenchBuiltins(self))
        self.writer = Writer(self.session)
        self.source = source and SourceWatch(self.session, source)
        self.views, self.repl = Views(), Repl()
        self.page = self.views.page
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
        yield Vertical(Generation(), self.views, self.repl, id="panes")
        yield Footer(compact=True)

    def on_mount(self) -> None:
        self.session.changed.subscribe(self, self.writer.rewrite, immediate=True)
        self.repl.welcome()
        self.open_model(self._first)
        if self.source:
            self.set_interval(0.25, self.source.check)

    def on_unmount(self) -> None:
        self.unsaved = self.session.close()

    def get_system_commands(self, screen: Screen[Any]) -> Iterator[SystemCommand]:
        for name, key in KEYS.items():
            yield SystemCommand(f"View: {name}", key.upper(), partial(self.action_view, name))
        for title, about, action in PALETTE:
            view, _, action = action.rpartition(":")
            yield SystemCommand(title, about, partial(self._command, view, action))
        yield from super().get_system_commands(screen)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return len(self.screen_stack) < 2 or action not in ("view", "help", "repl", "prompt")

    def open_model(self, name: str | None) -> None:
        def failed(error: LispError) -> None:
            if self.session.state:
                self.session.told.publish(error)
            else:
                self.exit(error, return_code=1)

        self.views.name_model(opening=name or "shakespeare")
        self.session.open(partial(self._open_image, name), self._seed, failed)

    async def go_to(self, name: str) -> None:
        if self.session.state and name in self.session.state.listing.entries:
            await self.action_view("page")
            self.call_after_refresh(self.page.go_to, name)
        else:
            self.session.evaluate(f"(source {name})")

    def inspect_when_ready(self) -> None:
        self.push_screen(Inspector(self.session, ["$1"]), self.repl.offer)

    async def action_view(self, name: str) -> None:
        self.screen.minimize()
        self.repl.remove_class("-used")
        (await self.views.show(name)).focus_view()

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
        await (await self.views.show(view) if view else self).run_action(action)
