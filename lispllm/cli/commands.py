"""What each command does. A docstring here is the command's line in --help."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from lispllm.image import Image
from lispllm.image.image import page_for
from lispllm.image.training import blank, holds_stopped_run
from lispllm.scheme import LispError, Symbol, read_source

from .piped import evaluate_input
from .terminal import Terminal, interruptible


def _open(options: Namespace, model: str | None) -> Image:
    return Image.open(
        "shakespeare" if model is None else model,
        options.source,
        options.plain,
        options.trust,
        bos=options.bos,
        seed=options.seed,
    )


def _image(options: Namespace, terminal: Terminal) -> Image:
    return terminal.attach(_open(options, options.model))


def _call_library(image: Image, name: str, *args: Any) -> Any:
    with interruptible(image, ending=True):
        try:
            return image.call(image.lisp.originals[name], *args)
        except LispError as error:  # a mistake in the user's files has no place in the library
            error.frames = [frame for frame in error.frames if not frame.library]
            raise


def _has_terminal() -> bool:
    return bool(sys.stdin) and sys.stdin.isatty() and sys.stdout.isatty()


def version(options: Namespace, terminal: Terminal) -> None:
    from importlib import metadata

    installed = next(iter(metadata.distributions(name="lispllm")), None)
    terminal.write(f"lispllm {installed.version if installed else '(not installed)'}\n")


def workbench(options: Namespace, terminal: Terminal) -> int:
    if not _has_terminal():
        return evaluate_input(_image(options, terminal), terminal, keep_going=False)
    from lispllm import tui

    source = options.source and Path(options.source)
    tui.run(lambda model: _open(options, model), options.model, source, options.seed)
    return 0


def repl(options: Namespace, terminal: Terminal) -> int:
    """A line REPL, with history, completion and multi-line input."""
    image = _image(options, terminal)
    if options.hy:
        return image.hy.interact()
    if not _has_terminal():
        return evaluate_input(image, terminal, keep_going=True)
    from .repl import interact

    interact(image, terminal)
    return 0


def evaluate(options: Namespace, terminal: Terminal) -> None:
    """Evaluate the forms, and write the last value."""
    image = _image(options, terminal)
    with interruptible(image):
        terminal.show(image, image.evaluate(options.text, "<eval>"))


def run(options: Namespace, terminal: Terminal) -> None:
    """Run a .lisp, .scm or .hy file."""
    text, image = read_source(options.file), _image(options, terminal)
    if Path(options.file).suffix.lower() == ".hy":
        image.hy.run(text, options.file, as_main=True)
        return
    with interruptible(image):
        image.evaluate(text, options.file)


def generate(options: Namespace, terminal: Terminal) -> None:
    """Stream the prompt and its continuation."""
    image = _image(options, terminal)
    if stored := image.conditions():
        terminal.note(f"; {'; '.join(stored)}\n")
    settings = {
        "temperature": options.temperature,
        "sample-k": options.top_k,
        "sample-p": options.top_p,
    }
    if options.ablate:
        image.require_read("ablated")
        settings["ablated"] = list(dict.fromkeys([*image["ablated"], *options.ablate]))
    for name, value in settings.items():
        if value is not None:
            image[name] = value
    with interruptible(image):
        image.call(image.lisp.originals["say"], options.prompt, options.n)


def sweep(options: Namespace, terminal: Terminal) -> None:
    """Rank every head by what ablating it does on the text or the cases in a file."""
    image = _image(options, terminal)
    paths = [options.file] if options.csv is None else [options.file, options.csv]
    terminal.show(image, _call_library(image, "sweep-file", *paths))


def train(options: Namespace, terminal: Terminal) -> None:
    """Train a model on a text file, and save it as an image. With --model, train its weights."""
    settings: dict[str, Any] = {
        "out": options.out,
        "recipe": options.recipe,
        "steps": options.steps,
    }
    settings |= {"seed": options.seed, "keep-ablated": options.keep_ablated or None}
    if options.resume and not holds_stopped_run(options.out):
        raise LispError(f"{options.out} holds no stopped run to resume")
    if options.resume:
        image, settings["resume"] = _open(options, options.out), True
    elif options.model:
        image, settings["weights"] = _open(options, options.model), Symbol("open")
    else:
        image = Image(blank("new", "", False, 1, 1, 1, 1), plain=options.plain)
        own = options.source and [(options.source, read_source(options.source))]
        image.load_page(own or page_for("gpt2"))
    given = [
        x for key, value in settings.items() if value is not None for x in (Symbol(key), value)
    ]
    loss = _call_library(terminal.attach(image), "train", options.corpus, *given)
    terminal.write(f"held-out loss {loss:.4f}\n")


def page(options: Namespace, terminal: Terminal) -> None:
    """Write the model's page into this folder, to edit and load with --source."""
    if Path(options.file).exists():
        raise LispError(f"{options.file} exists already; give another name: lispllm page FILE")
    image = _image(options, terminal)
    image.call(image.lisp.originals["save-page"], options.file)
