"""What the workbench adds to Lisp, to the command palette and to the help screen."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from rich.text import Text

from lispllm.scheme import Symbol, builtin, to_lisp_list

if TYPE_CHECKING:
    from lispllm.tui.app import Workbench

# A title, a line of help, and the action. A view's own action is prefixed by its name.
PALETTE = [
    ("Open a model", "Switch to another model, folder or image", "open_model"),
    ("Undo", "(undo) takes back the last change", "evaluate('(undo)')"),
    ("Reset", "(reset) takes back every change", "evaluate('(reset)')"),
    ("Save the page", "(save-page path) writes the live definitions", "save_page"),
    ("Save the image", "(save-image path) keeps weights, definitions and values", "save_image"),
    ("Diff", "(diff) shows what has changed on the page", "page:diff"),
    ("Apply the edit", "Evaluate what has been typed on the page", "page:apply"),
    ("Sweep the heads", "(head-sweep sweep-metric) colours the grid", "heads:sweep"),
    ("Restore all heads", "(set! ablated '())", 'evaluate("(set! ablated \'())")'),
    ("Another seed", "(set! *seed* (+ *seed* 1))", "evaluate('(set! *seed* (+ *seed* 1))')"),
    ("Inspect", "Drill into the last result, or the model", "inspect"),
    ("Light or dark", "Switch the theme", "toggle_dark"),
    ("Help", "Every key", "help"),
]

KEYS = {
    "Anywhere": [
        ("F2 … F7", "Page, Step, Heads, Embeddings, Train, Tour"),
        ("Esc", "the REPL"),
        ("Ctrl+G", "the prompt; Tab goes on to the other controls"),
        ("Tab, Shift+Tab", "the next or the last pane"),
        ("F8", "inspect the last result, or the model"),
        ("F9", "give this pane the whole screen"),
        ("Ctrl+C", "interrupt; or copy, while text is selected"),
        ("Ctrl+O", "open another model"),
        ("Ctrl+P", "all commands, and themes"),
        ("Ctrl+Q", "quit"),
    ],
    "REPL": [
        ("Enter", "evaluate, once the brackets balance"),
        ("Ctrl+J", "a new line"),
        ("Tab", "complete a name"),
        ("↑ ↓, PgUp PgDn", "earlier input, earlier output"),
        ("Ctrl+B", "go to the definition of the name at the cursor"),
        ("Ctrl+Y, Ctrl+L", "copy the last answer, clear"),
    ],
    "Page": [
        ("Ctrl+S", "apply the edit"),
        ("Tab", "indent the line"),
        ("Ctrl+F", "what differs from the page as it was loaded"),
        ("Ctrl+R", "drop what is not applied, or else revert this definition"),
        ("cursor on a name", "its value; Ctrl+N and Ctrl+T choose the layer and the head"),
    ],
    "Step": [
        ("← →, Space", "back and forward (also b and n), play and pause"),
        ("↑ ↓, Enter, u", "choose a candidate, branch from it, unbranch"),
        ("i", "step into the token; then → opens a call and ← closes it"),
    ],
    "Heads": [
        ("arrows, right click", "choose a head, and see its attention"),
        ("Space, click", "ablate it, or bring it back"),
        ("s, c", "sweep every head, clear all ablations"),
    ],
    "Embed": [("Enter, click", "go to a neighbour; Shift+Tab to type a token")],
    "Train": [("Enter, Ctrl+C, Ctrl+R", "train, stop and keep what was learned, resume")],
    "Tour": [("← →, ↑ ↓, Enter", "turn the page, choose an expression, run it")],
}


def help_text(width: int, dark: bool) -> Text:
    text = Text("Each control evaluates Lisp and echoes it after », so all of this can be typed.\n")
    for section, keys in KEYS.items():
        text.append(f"\n{section}\n", "bold")
        for key, does in keys:
            text.append(f"{key:>21}  ", "#e08a3c").append(does + "\n")
    return text.append("\n(help) in the REPL lists every Lisp name.")


class WorkbenchBuiltins:
    def __init__(self, app: Workbench) -> None:
        self.app = app

    @builtin()
    def shown_tokens(self) -> Any:
        """The prompt and the text after it, as the workbench shows them: the last ctx tokens."""
        state = self.app.session.state
        tokens = self.app.writer.live.tokens()
        return to_lisp_list(tokens[-state.config["context"] :] if state else tokens)

    @builtin()
    def inspect(self, value: Any) -> Any:
        """Open the inspector on a value."""
        self.app.session.post(self.app.inspect_when_ready)
        return value

    @builtin()
    def edit(self, name: Symbol) -> None:
        """Go to a definition: on the page if it is there, and otherwise print it."""
        self.app.session.post(self.app.go_to, name.name)

    @builtin(privileged=True)
    def open_model(self, name: str) -> None:
        """Switch to another model, folder or image. Unsaved changes are offered when you return."""
        self.app.session.post(self.app.open_model, name)
