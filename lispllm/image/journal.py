"""Unsaved changes, kept on disk after every top-level form, and offered back but never applied.

A session's journal is a folder named for its start and its process. `changes` holds a line of JSON
with everything that the user has made; its numbers lie beside it, each array written once. When
that line is slow to write, it is written less often, and each form's own change follows on a line.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from lispllm import paths
from lispllm.checkpoints import Checkpoint, CheckpointError
from lispllm.scheme import (
    Binding,
    Interrupted,
    LispError,
    Pair,
    Snapshot,
    Symbol,
    builtin,
    printable,
)
from lispllm.tensor import Array, Tensor

from .model import MODEL
from .page import PAGE
from .storage import Contents, computed, own_names, pack, refusing_damage, unpack

if TYPE_CHECKING:
    from .image import Image

VERSION = 1
QUICK = 0.02  # seconds: a whole journal that takes no longer is written after every form
PATIENCE = 20  # a slower one takes at most this fraction of the session's time: 1/20


@dataclass(frozen=True)
class Unsaved:
    """The journal of a session that is over."""

    folder: Path
    model: str

    def records(self) -> list[Contents]:
        lines = (self.folder / "changes").read_bytes().split(b"\n")[:-1]  # a crash may cut the last
        records = [json.loads(line) for line in lines]
        if newer := [record["version"] for record in records if record["version"] != VERSION]:
            raise LispError(f"they are of version {newer[0]}; upgrade lispllm to recover them")
        return records

    def __str__(self) -> str:
        try:
            names = list({name: None for record in self.records() for name in record["names"]})
            when = time.localtime((self.folder / "changes").stat().st_mtime)
        except (OSError, ValueError, LookupError, TypeError, LispError):
            return "changes that cannot be read"
        shown = [{MODEL: "the weights", PAGE: "the page"}.get(name, name) for name in names]
        more = f" and {len(shown) - 8} more" if shown[8:] else ""
        what = ", ".join(shown[:8]) or "values changed in place"
        return printable(f"{what}{more} ({time.strftime('%d %b %H:%M', when)})")


class Journal:
    """Does nothing until a front end calls `start`."""

    def __init__(self, image: Image, checkpoint: Checkpoint) -> None:
        self.image = image
        origin = checkpoint.origin
        self.model = origin.get("hub") or origin.get("folder") or checkpoint.name
        self.folder: Path | None = None
        self.known: Checkpoint | None = None  # what opening this model again will load
        self.last_saved: Snapshot = {}
        self.clean: tuple[str, object] = "", None  # the journal as of then, and its arrays
        self.written = ""
        self.arrays: dict[str, object] = {}  # on disk by id, and held so that no id is reused
        self.next_whole = 0.0
        self.failing = False
        self.recovered: dict[Unsaved, dict[str, Binding | None]] = {}  # and what each one bound

    # For front ends

    def start(self) -> str:
        """Begin keeping changes. Gives what to tell the user about earlier sessions, or ""."""
        self.folder = paths.state_folder() / "journals" / f"{time.time_ns()}-{os.getpid()}"
        self.known = self.image.model.checkpoint
        self.saved()
        self.image.history.listeners.append(self.record)
        lines = []
        if offers := self.offers():
            lines.append(f"Unsaved changes from an earlier session: {offers[0]}.")
            lines.append("(recover) applies them, and (discard-unsaved) throws them away.")
        if offers[1:]:
            lines.append(f"(unsaved) lists these and {len(offers) - 1} more.")
        for model in {it.model: None for it in _left_behind() if it.model != self.model}:
            lines.append(printable(f"There are unsaved changes to --model {model}."))
        return "".join(f"; {line}\n" for line in lines)

    def close(self) -> bool:
        """Stop, and say whether there are unsaved changes for the next start to offer."""
        if not self.folder:
            return False
        self.image.lisp.cancel_interrupt()
        self.next_whole = 0
        self.record([])
        if not self.failing:
            self.drop_taken()
        self.image.history.listeners.remove(self.record)
        folder, self.folder = self.folder, None
        with suppress(OSError):
            folder.rename(folder.with_name(folder.name.partition("-")[0] + "-0"))
        return bool(self.written)

    def offers(self) -> list[Unsaved]:
        """What earlier sessions on this model left unsaved, newest first."""
        taken = self.taken()
        return [it for it in _left_behind() if it.model == self.model and it not in taken]

    # For Lisp

    @builtin(privileged=True)
    def unsaved(self) -> None:
        """List what earlier sessions on this model left unsaved, newest first."""
        lines = [f"{number}: {it}\n" for number, it in enumerate(self.offers(), 1)]
        self.image.lisp.output("".join(lines) or "No earlier session left unsaved changes.\n")

    @builtin(privileged=True)
    def recover(self, number: int = 1) -> None:
        """Apply the changes that an earlier session left unsaved. (undo) takes them back."""
        image, offer = self.image, self.offer("recover", number)
        before, summary = image.lisp.snapshot(), str(offer)

        def fetch(key: str) -> Array:
            return np.load(offer.folder / f"{int(key)}.npy")  # type: ignore[no-any-return]

        try:
            with refusing_damage("the unsaved changes"):
                for record in offer.records():
                    unpack(image, record, fetch, None, image.history.opened[MODEL].value.checkpoint)
                image.history.check([])
        except BaseException:
            image.lisp.restore(before)
            raise
        image.lisp.error(f"; recovered {summary}\n")
        self.recovered[offer] = {n: image.lisp.bindings.get(n) for n in image.lisp.changes(before)}

    @builtin(privileged=True)
    def discard_unsaved(self, which: int | Symbol = 1) -> None:
        """Throw away what an earlier session left unsaved, or with 'all what every one left."""
        everything = which is Symbol("all")
        for offer in self.offers() if everything else [self.offer("discard-unsaved", which)]:
            shutil.rmtree(offer.folder)

    def offer(self, asker: str, number: object) -> Unsaved:
        offers = self.offers()
        if not isinstance(number, int) or not 1 <= number <= len(offers):
            raise LispError(f"{asker}: there are no unsaved changes number {number}; see (unsaved)")
        return offers[number - 1]

    def taken(self) -> list[Unsaved]:
        """The offers that were recovered, and have not been undone since."""
        live = self.image.lisp.bindings
        return [
            offer
            for offer, bound in self.recovered.items()
            if not bound or any(live.get(name) is binding for name, binding in bound.items())
        ]

    def drop_taken(self) -> None:
        for offer in self.taken():
            shutil.rmtree(offer.folder, ignore_errors=True)

    # Writing

    def saved(self) -> None:
        """The image as it stands is safe in a file."""
        self.drop_taken()
        if self.folder:
            if self.image.model.checkpoint is not self.known:
                self.known = None  # the save may have replaced the file that it came from
            self.last_saved = self.image.lisp.snapshot()
            self.clean = self.line(self.made())
            self.erase(self.folder)

    def made(self) -> list[str]:
        """What has changed, and the user's other values, which can change in place."""
        image, lisp = self.image, self.image.lisp
        changed = {*self.changes(image.history.opened), *self.changes(self.last_saved)}
        own = own_names(image)
        if PAGE in changed:
            return own
        given = {MODEL, PAGE, "layers", "ctx", "bos", *image.page.names, *image.model.shapes}
        return sorted({*own} - given | changed & lisp.bindings.keys())

    def changes(self, before: Snapshot) -> list[str]:
        """The names changed since, but for those that have only been given an equal default."""
        lisp = self.image.lisp

        def same(old: Binding | None, new: Binding | None) -> bool:
            if old and new and type(old.value) is Pair and old.assigned and new.assigned:
                return lisp.equal(old.value, new.value)  # as `recover` leaves the image's own lists
            return all(
                b and b.unit and b.unit.kind == "library" and not b.assigned for b in (old, new)
            )

        return [n for n in lisp.changes(before) if not same(before.get(n), lisp.bindings.get(n))]

    def line(self, names: list[str]) -> tuple[str, dict[str, Tensor | Array]]:
        arrays: dict[str, Tensor | Array] = {}

        def store(numbers: Tensor | Array) -> str:
            arrays[str(id(numbers))] = numbers
            return str(id(numbers))

        record: dict[str, Any] = pack(self.image, names, store, self.known)
        weights = self.image.model.shapes
        unsaved = [name for name in self.changes(self.last_saved) if name not in weights]
        record |= {"version": VERSION, "names": sorted({*unsaved} & {*names})}
        return json.dumps(record) + "\n", arrays

    def record(self, changed: list[str]) -> None:
        assert self.folder
        try:
            # A line can add and replace names, but not take them away.
            removes = any(name == PAGE or name not in self.image.lisp for name in changed)
            if removes or not self.written or time.monotonic() >= self.next_whole:
                self.rewrite(self.folder)
            elif changed:
                self.write(self.folder, "changes", *self.line(changed))
            self.failing = False
        except (OSError, LispError, CheckpointError, MemoryError) as error:
            if not self.failing and not isinstance(error, Interrupted):
                self.image.lisp.error(f"; changes are not being kept against a crash: {error}\n")
            self.failing, self.next_whole = True, 0
            with suppress(OSError):
                (self.folder / "next").unlink()

    def rewrite(self, folder: Path) -> None:
        started = time.monotonic()
        line, arrays = self.line(self.made())
        took = time.monotonic() - started
        if line == self.clean[0]:
            self.erase(folder)
        elif line != self.written:
            if not self.written:
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                (folder / "model").write_bytes(os.fsencode(self.model))
            (folder / "next").unlink(missing_ok=True)
            self.write(folder, "next", line, arrays)
            (folder / "next").replace(folder / "changes")
            for key in self.arrays.keys() - arrays.keys():
                (folder / f"{key}.npy").unlink()
                del self.arrays[key]
        self.next_whole = time.monotonic() + PATIENCE * took if took > QUICK else 0

    def write(self, folder: Path, name: str, line: str, arrays: dict[str, Tensor | Array]) -> None:
        for key in arrays.keys() - self.arrays.keys():
            np.save(folder / f"{key}.npy", computed(self.image, arrays[key]))
            self.arrays[key] = arrays[key]
        with (folder / name).open("ab") as file:
            file.write(line.encode())
        self.written = line

    def erase(self, folder: Path) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        self.written, self.arrays = "", {}


def _left_behind() -> list[Unsaved]:
    found = []
    with suppress(OSError):
        for changes in sorted(paths.state_folder().glob("journals/*/changes"), reverse=True):
            named = re.fullmatch(r"(\d+)-(\d+)", changes.parent.name)
            with suppress(OSError):
                if named and not _running(int(named[2]), int(named[1]) / 1e9):
                    model = os.fsdecode(changes.with_name("model").read_bytes())
                    found.append(Unsaved(changes.parent, model))
    return found


def _running(process: int, since: float) -> bool:
    """Whether this is still the process that began a journal then. A closed one has process 0."""
    if not process:
        return False
    import psutil

    try:
        found = psutil.Process(process)
        return found.status() != psutil.STATUS_ZOMBIE and found.create_time() < since + 2
    except psutil.Error:
        return False
