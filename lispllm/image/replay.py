"""Not running a procedure of a text again, when a rehearsal has shown what it would build.

Compiled code asks here as it enters any procedure of one list. A rehearsal costs as much as a run,
so a procedure waits twice as long after each that comes to nothing.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from lispllm.scheme import PASS, ArgumentError, LispError, Pair, Procedure
from lispllm.scheme.core import Pace
from lispllm.tensor import Size, Tensor

from .batches import to_ids
from .rehearsal import Rehearsal
from .watch import Watcher

if TYPE_CHECKING:
    from .image import Image

MAX_KEPT = 8
MAX_PATIENCE = 4096  # calls
WORTHWHILE = 4  # replays


@dataclass(slots=True)
class Kept:
    rehearsal: Rehearsal
    replays: int = 0
    watchers: tuple[Watcher, ...] = ()  # the latest, which would hear nothing of a run

    def hides_from(self, watchers: tuple[Watcher, ...]) -> bool:
        """Whether one of these would miss a call or a binding, if the procedure did not run."""
        if watchers is not self.watchers:
            sealed = self.rehearsal.sealed
            inside = sealed.procedures[1:]  # the first is the call itself, which they have heard of
            for watcher in watchers:
                if any(name in watcher.procedures for name in inside):
                    return True
                if any(name in watcher.names for name in sealed.names):
                    return True
            self.watchers = watchers
        return False


class Replay:
    def __init__(self, image: Image) -> None:
        self.image = image
        self.kept: dict[tuple[Procedure, type], Kept] = {}  # for a text, and for a batch

    def __call__(self, pace: Pace, procedure: Procedure, tokens: Pair) -> Any:
        """The procedure's result, or PASS to have it run."""
        image, key = self.image, (procedure, type(tokens.car))
        model, kept = image.model, self.kept.get(key)
        if kept is None:
            if (rehearsal := self.rehearse(procedure, tokens)) is None:
                return _wait(pace, 2 * pace.patience)
            kept = Kept(rehearsal)
            self.kept = dict([*self.kept.items(), (key, kept)][-MAX_KEPT:])
        elif not kept.rehearsal.holds(model):
            del self.kept[key]
            return _wait(pace, 1 if kept.replays >= WORTHWHILE else 2 * pace.patience)
        if kept.hides_from(image.watch.watchers):
            return PASS
        text = _ids(tokens, kept.rehearsal.vocab)
        if text is None or (result := kept.rehearsal.applied(text, model)) is None:
            return PASS
        kept.replays += 1
        image.tensors.time = text.feeds[-1].value
        return result

    def rehearse(self, procedure: Procedure, tokens: Pair) -> Rehearsal | None:
        text = _ids(tokens, self.image.model.config["vocab"])
        if text is None or type(text.dims[0]) is not Size:
            return None
        try:
            return Rehearsal(self.image.lisp, procedure, text)
        except Exception:  # if it is an error in the procedure, the run will report it
            return None


def _ids(tokens: Pair, vocab: int) -> Tensor | None:
    try:
        return to_ids(tokens, vocab, "token")
    except (ArgumentError, LispError):
        return None


def _wait(pace: Pace, calls: int) -> Any:
    pace.wait = pace.patience = min(calls, MAX_PATIENCE)
    return PASS
