"""Hy and Python from Lisp. Hy is imported on first use, since it patches Python's import system."""

from __future__ import annotations

import pkgutil
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import TYPE_CHECKING, Any

from lispllm.scheme import Exit, LispError, Source, Span, builtin, read_source

from .python import to_lisp

if TYPE_CHECKING:
    from .image import Image

_PRELUDE = "(require lispllm.hy [lisp])"


class HyBridge:
    """An image runs all its Hy in one module, which starts with `image` and the macro `lisp`."""

    def __init__(self, image: Image) -> None:
        self.image = image
        image.lisp.loaders[".hy"] = self.load

    @cached_property
    def module(self) -> ModuleType:
        import hy

        module = ModuleType("lispllm_hy")
        vars(module).update(hy=hy, image=self.image, print=self.print)
        hy.eval(hy.read(_PRELUDE), vars(module), module=module)
        return module

    def print(self, *values: object, file: Any = None, flush: bool = False, **options: Any) -> None:
        """Python's `print`, but to wherever Lisp's output goes."""
        print(*values, file=file or SimpleNamespace(write=self.image.lisp.output), **options)

    def run(self, text: str, filename: str, as_main: bool = False) -> Any:
        """The value of the last Hy form, as Python has it."""
        import hy

        variables = vars(self.module)
        variables.update(__name__="__main__" if as_main else "lispllm_hy", __file__=filename)
        with _as_lisp_errors(Source(filename, text)):
            forms = hy.read_many(text, filename, skip_shebang=True)
            return hy.eval(forms, variables, module=self.module)

    def load(self, path: Path) -> Any:
        return to_lisp(self.image, self.run(read_source(path), str(path)))

    def interact(self) -> int:
        """Hy's own REPL."""
        import hy

        repl = hy.REPL(locals={"image": self.image})
        repl.runsource(_PRELUDE)
        return int(repl.run())

    @builtin("hy", privileged=True)
    def evaluate(self, text: str) -> Any:
        """Evaluate Hy, and give its last value. A Hy function comes back as a procedure."""
        return to_lisp(self.image, self.run(text, "<hy>"))

    @builtin(privileged=True)
    def python(self, name: str) -> Any:
        """A Python function or value by its dotted name: (python "numpy.linalg.norm")."""
        with _as_lisp_errors(Source("<python>", name)):
            return to_lisp(self.image, pkgutil.resolve_name(name))


@contextmanager
def _as_lisp_errors(source: Source) -> Iterator[None]:
    try:
        yield
    except LispError:
        raise
    except SystemExit as leaving:
        if isinstance(leaving.code, int | None):
            raise Exit(leaving.code or 0) from None
        raise LispError(str(leaving.code)) from None
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == source.filename]
        reason: object = error
        if isinstance(error, SyntaxError):
            lines, reason = [*lines, error.lineno], error.msg
        span = _line(source, lines[-1]) if lines and lines[-1] else None
        raise LispError(f"{type(error).__name__}: {reason}", span) from error


def _line(source: Source, number: int) -> Span:
    *before, line = source.text.split("\n")[:number]
    end = len("\n".join([*before, line]))
    return Span(source, end - len(line.lstrip()), end)
