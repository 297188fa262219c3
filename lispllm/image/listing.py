"""The live definitions written out as one page, to read, compare and save."""

from __future__ import annotations

import difflib
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from lispllm import paths
from lispllm.scheme import NIL, Form, Interrupted, LispError, Pair, Symbol, builtin, read

from . import page

if TYPE_CHECKING:
    from .image import Image

EDITOR = "page"  # the filename of definitions that were typed on the page itself


@dataclass(frozen=True)
class Entry:
    """One definition, with its comment."""

    name: str
    text: str
    original: str  # as the page was loaded; empty for one added since
    form: Form | None  # what the spans of its errors and bound names point into

    @property
    def changed(self) -> bool:
        return self.text != self.original


@dataclass(frozen=True)
class Listing:
    text: str
    entries: dict[str, Entry]

    def diff(self) -> str:
        """What has changed since the page was loaded, a definition at a time."""
        lines = []
        for entry in filter(lambda entry: entry.changed, self.entries.values()):
            old, new = entry.original.splitlines(), entry.text.splitlines()
            changes = list(difflib.unified_diff(old, new, lineterm="", n=len(old)))
            lines += [f"@@ {entry.name}", *changes[3:]]
        return "\n".join(lines)


def listing(image: Image) -> Listing:
    """The page's files, with each definition as it now is and new ones before their first use."""
    lisp = image.lisp
    files = [(text, read(text, name)) for name, text in image.page.sources]
    originals = {form.defines: form for _, forms in files for form in forms}
    uses = page.reached(lisp, ["generate", "next-token", "gpt", *image.page.names])
    added = [
        name
        for name, binding in lisp.bindings.items()
        if binding.unit and binding.unit.kind == "user" and binding.unit.form.defines == name
        if name not in originals and (name in uses or binding.unit.form.filename == EDITOR)
    ]
    later = [form.defines for _, forms in files[1:] for form in forms if form.defines]
    first = {form.defines for _, forms in files[:1] for form in forms}
    floating = [name for name in later if name not in first] + added
    entries: dict[str, Entry] = {}
    placed: set[str] = set()

    def written(name: str) -> list[str]:
        if name in placed or name not in lisp:
            return []
        placed.add(name)
        needed = [t for other in floating if other in uses.get(name, ()) for t in written(other)]
        entries[name] = _entry(image, name, originals.get(name))
        return [*needed, entries[name].text]

    pieces = []
    for text, forms in files:
        position = 0
        for form in forms:
            pieces.append(text[position : form.extent.start])
            pieces.append("\n\n".join(written(form.defines)) if form.defines else form.text)
            position = form.extent.end
        pieces.append(text[position:] + "\n")
    pieces += [f"\n{text}\n" for name in added for text in written(name)]
    whole = re.sub(r"\n{3,}(?=[;(]|\Z)", "\n\n", "".join(pieces))
    return Listing(whole.strip() + "\n", entries)


def _entry(image: Image, name: str, original: Form | None) -> Entry:
    lisp = image.lisp
    value, form = lisp[name], lisp.definition(name).form
    text = form.text if form else ""
    if form is None or (lisp.bindings[name].assigned and not callable(value)):
        quote = "'" if value is NIL or isinstance(value, Pair | Symbol) else ""
        code = f"(define {name} {quote}{lisp.write(value, limit=10_000)})"
        text = text.replace(form.span.text, code) if form else code
    if original and not text.startswith(";"):
        text = original.span.source.text[original.extent.start : original.span.start] + text
    return Entry(name, text, original.text if original else "", form)


class ListingBuiltins:
    def __init__(self, image: Image) -> None:
        self.image = image

    @builtin()
    def diff(self) -> None:
        """Print how the live definitions differ from the page as it was loaded."""
        self.image.lisp.output((listing(self.image).diff() or "; the page is unchanged") + "\n")

    @builtin(privileged=True)
    def save_page(self, path: str, replace: bool = False) -> None:
        """Write the live page to a .lisp file, for --source. With #t, replace one that exists."""
        target, text = Path(path).expanduser(), listing(self.image).text
        if target.suffix not in (".lisp", ".scm") or target.resolve() == paths.PAGE:
            raise LispError(f"save-page: choose a .lisp file of your own, not {path}")
        if target.exists() and not replace:
            raise LispError(f"save-page: {path} exists; add #t to replace it")
        self._rehearse(path, text)
        draft = target.with_name(target.name + ".part")
        try:
            draft.write_text(text, encoding="utf-8")
            draft.replace(target)
        except OSError as error:
            raise LispError(f"save-page: cannot write {path}: {error.strerror}") from None
        self.image.lisp.error(f"; saved; open it with --source {path}\n")

    def _rehearse(self, path: str, text: str) -> None:
        """Refuse a page that would not load, such as one that wraps an older definition."""
        lisp = self.image.lisp
        before = lisp.snapshot()
        try:
            self.image.load_page([(path, text)])
        except Interrupted:
            raise
        except LispError as error:
            raise LispError(
                f"save-page: these definitions do not load as one page ({error.message}). "
                "save-image keeps them as they are"
            ) from None
        finally:
            lisp.restore(before)
