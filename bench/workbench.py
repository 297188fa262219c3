"""How quickly the workbench answers, timed from outside through a pseudo-terminal.

    python bench/workbench.py [SMALL-MODEL [LARGE-MODEL]]

Each time runs from the bytes sent to the bytes that show the result. It needs POSIX.
"""

import io
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pexpect
from inputs import best

from lispllm import Image
from lispllm.checkpoints import read_corpus

PROMPT, LENGTH = "The best way to understand a neural network is to", 200
COMMAND = "import sys; from lispllm.cli import main; sys.exit(main())"


class Terminal:
    def __init__(self, model: str, home: str) -> None:
        environment = os.environ | {"LISPLLM_HOME": home, "TERM": "xterm-256color"}
        # As an installed package does, start from compiled bytecode.
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        environment["PYTHONPYCACHEPREFIX"] = os.path.join(tempfile.gettempdir(), "lispllm-bytecode")
        self.since = time.perf_counter()
        self.child = pexpect.spawn(
            sys.executable,
            ["-c", COMMAND, "--model", model],
            env=environment,
            dimensions=(50, 160),
            encoding="utf-8",
            timeout=40,
            maxread=65536,
        )
        self.child.delaybeforesend = self.child.delayafterread = None

    def see(self, *texts: str) -> float:
        """Seconds from the last thing sent until these have been drawn."""
        for text in texts:
            self.child.expect_exact(text)
        return time.perf_counter() - self.since

    def wait(self, seconds: float) -> None:
        self.child.expect(pexpect.TIMEOUT, timeout=seconds)
        self.child.expect(r"(?s).*")

    def send(self, keys: str) -> None:
        self.since = time.perf_counter()
        self.child.send(keys)

    def submit(self, source: str) -> None:
        self.send(f"\x1b[200~{source}\x1b[201~")
        self.wait(0.5)
        self.send("\r")

    def key_times(self, ending: str) -> list[float]:
        """Type letters that nothing else draws while a job runs. `ending` is drawn if it ends."""
        self.wait(1)
        self.child.logfile_read = drawn = io.StringIO()
        times = []
        for letter in "бвгджзийклмнптфцчшщъыьэюя":
            self.send(letter)
            times.append(self.see(letter))
            self.wait(0.05)
        if ending in drawn.getvalue():
            sys.exit("the job ended before the keys had been timed")
        self.send("\x15\x03")  # clear the line, and interrupt
        self.wait(1)
        return times


@contextmanager
def workbench(model: str) -> Iterator[Terminal]:
    with tempfile.TemporaryDirectory() as home:
        terminal = Terminal(model, home)
        try:
            yield terminal
        finally:
            terminal.child.close(force=True)


def report(job: str, times: list[float], goal: float) -> None:
    middle, worst = 1000 * statistics.median(times), 1000 * max(times)
    print(f"{job:<48} median {middle:5.0f} ms   worst {worst:5.0f} ms   goal {goal:.0f} ms")


def opening(model: str) -> None:
    frames, texts = [], []
    for _ in range(6):
        with workbench(model) as terminal:
            frames.append(terminal.see("REPL"))
            texts.append(terminal.see("unedited model"))
    report(f"{model}: first frame", frames[1:], 1000)
    report(f"{model}: first text", texts[1:], 1000)  # the first run compiled the bytecode


def editing(model: str, goal: float) -> None:
    times = []
    with workbench(model) as terminal:
        terminal.see("unedited model", "loss")
        for head in range(5):
            terminal.submit(f"(define (gelu x) (scale (relu x) 0.{head + 5}))")
            times.append(terminal.see("edited: gelu"))  # the caption changes with the first token
            terminal.see("loss")
            terminal.submit("(undo)")
            terminal.see("unedited model", "loss")
    report(f"{model}: an edit shows new text", times, goal)


def keys(model: str, *more: tuple[str, str, str, str]) -> None:
    sweep = "(do () (#f) (head-sweep sweep-metric))"
    jobs = [  # each with what is drawn when it has begun, and when it has ended
        ("a sweep", sweep, "zero-ablated", "repl:1"),
        *more,
        ("generation", "(set! *length* 10000) (set! temperature 0)", "unedited model", " loss "),
    ]
    with workbench(model) as terminal:
        terminal.see("unedited model", "loss")
        for job, source, beginning, ending in jobs:
            terminal.submit(source)
            terminal.see(beginning)
            report(f"{model}: a key during {job}", terminal.key_times(ending), 50)
            terminal.wait(3)


def streaming(model: str) -> None:
    """Both sides write the same text. The workbench also scores its passage and draws shapes."""
    with workbench(model) as terminal:
        terminal.see("unedited model", "loss")
        times = []
        for length in range(LENGTH - 2, LENGTH + 1):
            terminal.submit(f'(set! *prompt* "{PROMPT}") (set! *length* {length})')
            times.append(terminal.see("unedited model", "loss") / length)
    image = Image.open(model)

    def headless() -> None:
        image.eval("(seed! 1)")
        if len(image.stream(PROMPT, LENGTH, lambda step: None)) < LENGTH:
            sys.exit("the text ended early, so its speed cannot be compared: change PROMPT")

    shown, bare = 1 / min(times), LENGTH / best(headless, 3)
    print(f"{model}: {shown:.1f} tokens/s shown, {bare:.1f} headless: {shown / bare:.0%}, goal 80%")


def main(small: str = "shakespeare", large: str = "gpt2") -> None:
    opening(small)
    editing(small, 100)
    editing(large, 500)
    with tempfile.TemporaryDirectory() as folder:
        corpus = Path(folder, "corpus.txt")
        corpus.write_text(read_corpus("shakespeare"), encoding="utf-8")
        keys(small, ("training", f'(train "{corpus}")', "training", "repl:1"))
    keys(large)
    streaming(large)


if __name__ == "__main__":
    main(*sys.argv[1:])
