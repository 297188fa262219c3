"""The line REPL."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import count

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.filters import is_searching
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.history import FileHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.layout.processors import HighlightMatchingBracketProcessor
from prompt_toolkit.lexers import Lexer

from lispllm import paths
from lispllm.image import Image
from lispllm.scheme import Exit, IncompleteInput, Interpreter, Interrupted, LispError, read
from lispllm.scheme.draft import Syntax
from lispllm.views import safe

from .piped import answer
from .terminal import Terminal

PROMPT = "lisp> "
_STYLES = {
    "comment": "italic ansibrightblack",
    "string": "ansigreen",
    "number": "ansicyan",
    "keyword": "bold ansimagenta",
    "stray": "reverse ansired",
}


class _History(FileHistory):
    """With a read-only home, history lasts until quitting."""

    def __init__(self) -> None:
        super().__init__(paths.state_folder() / "repl-history")

    def load_history_strings(self) -> Iterable[str]:
        with suppress(OSError):
            return list(super().load_history_strings())
        return []

    def store_string(self, string: str) -> None:
        with suppress(OSError):
            paths.state_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
            super().store_string(string)


class Names(Completer):
    def __init__(self, lisp: Interpreter) -> None:
        self.lisp = lisp

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterator[Completion]:
        typed = re.split(r"""[\s()\[\]'`,@"]""", document.text_before_cursor)[-1]
        for name in sorted(self.lisp.names()) if typed else ():
            if name.startswith(typed):
                summary = safe(self.lisp.definition(name).summary)
                yield Completion(name, -len(typed), safe(name), summary)


class _Colours(Lexer):
    def lex_document(self, document: Document) -> Callable[[int], StyleAndTextTuples]:
        styles = [""] * len(document.text)
        for kind, start, end in Syntax(document.text).tokens:
            styles[start:end] = [_STYLES.get(kind, "")] * (end - start)

        def line(number: int) -> StyleAndTextTuples:
            start = document.translate_row_col_to_index(number, 0)
            return [(styles[start + i], letter) for i, letter in enumerate(document.lines[number])]

        return line


def _is_finished(text: str) -> bool:
    """Whether to submit. A comment alone waits for the definition that it belongs to."""
    try:
        return bool(read(text)) or not text.strip()
    except LispError as error:
        return not isinstance(error, IncompleteInput)


def _keys() -> KeyBindings:
    keys = KeyBindings()

    @keys.add("escape", "enter")
    def new_line(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        syntax, at = Syntax(buffer.text), buffer.cursor_position
        in_string = any(t.kind == "string" and t.start < at <= t.end for t in syntax.tokens)
        closed = in_string and buffer.text[:at].endswith('"')
        buffer.insert_text("\n" + " " * (0 if in_string and not closed else syntax.indent(at)))

    @keys.add("enter", filter=~is_searching)
    def submit(event: KeyPressEvent) -> None:
        if _is_finished(event.current_buffer.text):
            event.current_buffer.validate_and_handle()
        else:
            new_line(event)

    return keys


def interact(image: Image, terminal: Terminal) -> None:
    """Reads and answers until Ctrl+D or (exit)."""
    session: PromptSession[str] = PromptSession(
        PROMPT,
        multiline=True,
        prompt_continuation=" " * len(PROMPT),
        history=_History(),
        completer=Names(image.lisp),
        complete_while_typing=False,
        lexer=_Colours(),
        key_bindings=_keys(),
        input_processors=[HighlightMatchingBracketProcessor()],
    )
    name = image.model.checkpoint.name
    terminal.note(f'; {name}. Try (say "the") or (help). Tab completes, and Ctrl+D leaves.\n')
    terminal.note(image.journal.start())
    try:
        for number in count(1):
            try:
                terminal.end_line()
                answer(image, terminal, read(session.prompt(), f"<repl {number}>"))
            except KeyboardInterrupt:
                continue
            except EOFError:
                return
            except Exit:
                raise
            except LispError as error:
                terminal.report("interrupted" if isinstance(error, Interrupted) else error)
    finally:
        if image.journal.close():
            terminal.note("; Your unsaved changes will be offered back at the next start.\n")
