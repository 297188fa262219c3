"""The workbench: the page, a REPL and the model's text on one screen.

Widgets never touch the image. They give the `Session` Lisp to evaluate or questions to answer, and
it does so on the one evaluator thread.
"""

import gc
import sys
from collections.abc import Callable
from pathlib import Path

from lispllm.image import Image


def run(
    open_image: Callable[[str | None], Image],
    model: str | None = None,
    source: Path | None = None,
    seed: int | None = None,
) -> None:
    """Run until the user quits. Raises LispError if the first model does not open.

    `open_image` is called with `model`, and again whenever the user switches to another.
    """
    # Drawing makes many short-lived objects, and a full collection holds up a key for 100 ms.
    gc.set_threshold(50_000)
    from lispllm.tui.app import Workbench

    gc.freeze()

    app, interval = Workbench(open_image, model, source, seed), sys.getswitchinterval()
    # Answering one key gives up Python's lock many times, and must win it back from Lisp each time.
    sys.setswitchinterval(0.0005)
    try:
        failure = app.run()
    finally:
        sys.setswitchinterval(interval)
    if app.unsaved:
        print("Your unsaved changes will be offered back at the next start.", file=sys.stderr)
    if failure:
        raise failure
    if app.return_code:
        sys.exit(app.return_code)
