"""The REPL: a transcript, a line of hints, and a multi-line input with history and completion."""

import json
import os
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.message import Message
from textual.widgets import Label

from lispllm import paths
from lispllm.image import Image, Progress
from lispllm.scheme import IncompleteInput, Interrupted, LispError, read
from lispllm.tui.canvas import Canvas
from lispllm.tui.editor import LispEditor, highlight
from lispllm.tui.pane import Pane, trouble
from lispllm.tui.session import Echo, Printed
from lispllm.tui.transcript import Transcript
from lispllm.views import Picture, safe
from lispllm.views.charts import bar

MAX_HISTORY = 1000


class ReplInput(LispEditor):
    """Enter submits once the brackets balance. Up and Down at the edges go through the history."""

    @dataclass
    class Submitted(Message):
        source: str

    def __init__(self) -> None:
        super().__init__(id="input")
        self._file = paths.state_folder() / "workbench-history.jsonl"
        self._earlier: list[str] = []
        with suppress(OSError):
            for line in self._file.read_bytes().splitlines()[-MAX_HISTORY:]:
                with suppress(ValueError):  # a line cut short by a crash
                    self._earlier.append(str(json.loads(line)))
        self._back, self._draft = 0, ""

    def put(self, source: str) -> None:
        self.text = source
        self.move_cursor(self.document.end)

    def action_enter(self) -> None:
        source = self.text.strip()
        try:
            read(source)
        except IncompleteInput:
            self.action_newline()
            return
        except LispError:
            pass  # the evaluator reports it, in its turn
        if source:
            self._remember(source)
            self.put("")
            self.post_message(self.Submitted(source))

    def action_cursor_up(self, select: bool = False) -> None:
        if select or not self.navigator.is_first_wrapped_line(self.cursor_location):
            super().action_cursor_up(select)
        elif self._back < len(self._earlier):
            self._recall(self._back + 1)

    def action_cursor_down(self, select: bool = False) -> None:
        if select or not self.navigator.is_last_wrapped_line(self.cursor_location):
            super().action_cursor_down(select)
        elif self._back:
            self._recall(self._back - 1)

    def _recall(self, back: int) -> None:
        self._draft = self._draft if self._back else self.text
        self._back = back
        self.put(self._earlier[-back] if back else self._draft)

    def _remember(self, source: str) -> None:
        self._back = 0
        if self._earlier[-1:] != [source]:
            self._earlier.append(source)
            with suppress(OSError):  # with a read-only home, history lasts until quitting
                self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                with self._file.open("a", encoding="utf-8") as file:
                    file.write(json.dumps(source) + "\n")


class Repl(Pane):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("tab", "complete", "Complete", priority=True, show=False),
        Binding("ctrl+b", "definition", "Go to definition", show=False),
        Binding("ctrl+l", "clear", "Clear", show=False),
        Binding("ctrl+y", "copy_last", "Copy last answer", priority=True, show=False),
        Binding("pageup", "scroll_transcript(-1)", priority=True, show=False),
        Binding("pagedown", "scroll_transcript(1)", priority=True, show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.transcript, self.input, self.hint = Transcript(), ReplInput(), Canvas(id="hint")
        self._last_answer, self._began = "", (0, 0.0)
        self._progress: Progress | None = None

    def compose(self) -> ComposeResult:
        yield self.transcript
        with Horizontal(id="entry"):
            yield Label("λ ")
            yield self.input
        yield self.hint

    def on_mount(self) -> None:
        self.border_title = "REPL"
        self.begin_capture_print()
        self.session.told.subscribe(self, self._add, immediate=True)
        self.session.progressed.subscribe(self, self._show_progress, immediate=True)

    def welcome(self) -> None:
        self.transcript.add(_welcome)

    def offer(self, source: str | None) -> None:
        """Put Lisp in the input, for the user to change or submit."""
        if source:
            self.input.insert(source)
            self.input.focus()

    def abandon(self) -> None:
        self.input.clear()
        self.call_after_refresh(self._hint, "Ctrl+Q quits")

    def on_print(self, event: events.Print) -> None:
        """Show what Python prints. A download's progress bar redraws itself after a return."""
        if "\r" in event.text:
            self._hint(event.text.rpartition("\r")[2].strip())
        elif not event.stderr or event.text.replace("\x1b[A", "").strip():
            self.transcript.write(event.text)

    def on_click(self) -> None:
        if not self.screen.get_selected_text():
            self.input.focus()

    def on_descendant_blur(self) -> None:
        self.remove_class("-used")

    def on_repl_input_submitted(self, message: ReplInput.Submitted) -> None:
        self.add_class("-used")
        self.session.evaluate(message.source, typed=True)

    def on_text_area_selection_changed(self) -> None:
        if operators := self.input.syntax.operators(self.input.cursor):
            self.session.ask("hint", partial(_usage, operators), self._hint)
        else:
            self._hint("")

    def action_complete(self) -> None:
        """Complete the name before the cursor. With none there, indent or go to the next pane."""
        syntax, cursor, state = self.input.syntax, self.input.cursor, self.session.state
        token = syntax.name_at(cursor)
        if not self.input.text:
            self.screen.focus_next()
        elif not token or not state or token.end != cursor:
            self.input.action_indent()
        else:
            matches = [name for name in state.names if name.startswith(syntax[token])]
            shared = os.path.commonprefix(matches)  # noqa: RUF071
            self.input.insert(shared[len(syntax[token]) :])
            if len(matches) != 1:
                listed = "  ".join(matches) or "no name starts like that"
                self.call_after_refresh(self.session.ask, "hint", lambda _: listed, self._hint)

    async def action_definition(self) -> None:
        if token := self.input.syntax.name_at(self.input.cursor):
            await self.bench.go_to(self.input.syntax[token])

    def action_clear(self) -> None:
        self.transcript.clear()

    def action_copy_last(self) -> None:
        self.app.copy_to_clipboard(self._last_answer)
        self._hint("copied the last answer")

    def action_scroll_transcript(self, pages: int) -> None:
        lines = max(1, self.transcript.size.height - 1)
        self.transcript.scroll_relative(y=pages * lines, animate=False)

    def _add(self, news: Echo | Printed | Picture | LispError | str) -> None:
        if isinstance(news, Echo):
            self._last_answer = ""
            self.transcript.add(partial(_echo, news))
            self.set_timer(0.3, self._show_busy)
        elif isinstance(news, Printed):
            self._last_answer = (self._last_answer + news.text)[-100_000:]
            self.transcript.write(news.text)
        elif isinstance(news, Interrupted):  # asked for, so the place is enough
            place = next((f" at {frame}" for frame in news.frames if not frame.library), "")
            self.transcript.add(f"; {news.message}{place}")
        else:
            self._last_answer = str(news)
            if isinstance(news, LispError) and not self.bench.page.has_focus_within:
                self.add_class("-used")  # the page shows its own errors
            self.transcript.add(trouble(news) if isinstance(news, LispError) else news)

    def _hint(self, words: str) -> None:
        if not self._progress:
            self.hint.show(Text(safe(words), no_wrap=True, overflow="ellipsis"))

    def _show_busy(self) -> None:
        if self.session.pending:
            self._hint("evaluating… Ctrl+C interrupts")

    def _show_progress(self, progress: Progress | None) -> None:
        last, self._progress = self._progress, progress
        if progress:
            if not last or last.job != progress.job or last.done > progress.done:
                self._began = progress.done, time.monotonic()
            filled = bar(10 * min(1, progress.done / max(progress.total, 1))).ljust(10, "·")
            waiting = f" · {self.session.pending - 1} waiting" * (self.session.pending > 1)
            words = progress.line(self._began[0], time.monotonic() - self._began[1])
            self.hint.show(safe(f"{filled} {words}{waiting} · Ctrl+C stops"))
        else:
            self.on_text_area_selection_changed()


def _welcome(width: int, dark: bool) -> Text:
    return highlight(
        ";; The page is the whole model, live. Try one of these, or F7 for a tour:\n"
        "(set! temperature 1.5)        ; wilder text\n"
        "(set! ablated '((0 . 1)))     ; switch off a head\n"
        "(define gelu relu)            ; rewire the MLP, then (undo)",
        dark,
    )


def _echo(echo: Echo, width: int, dark: bool) -> Text:
    source = highlight(echo.source.replace("\n", "\n  "), dark)
    return Text.assemble(("λ " if echo.typed else "» ", "bold #e08a3c"), source)


def _usage(operators: list[str], image: Image) -> str:
    """How to call the innermost of these names that is defined."""
    name = next((name for name in operators if name in image.lisp), None)
    if name is None:
        return ""
    definition = image.lisp.definition(name)
    return f"{definition.signature}  {' '.join(definition.doc.split())}"
