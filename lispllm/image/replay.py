"""Not running a procedure of a text again, when it is sure to build the same graph.

Such a procedure is rehearsed once, sealed off, on a model with no weights and a text that it cannot
look into. If that gives a tensor, its graph holds for any text and any weights, for as long as the
definitions and data that were read stay the same. Any other procedure just runs each time.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from operator import is_
from typing import TYPE_CHECKING, Any

from lispllm.scheme import PASS, ArgumentError, Binding, LispError, Pair, Procedure
from lispllm.scheme.compiler import python_name
from lispllm.scheme.core import Pace
from lispllm.scheme.sealed import Sealed, refuse
from lispllm.tensor import Size, Tensor
from lispllm.tensor.copies import copy_of
from lispllm.tensor.graph import MAX_FEEDS, Feed, ancestry
from lispllm.tensor.leaves import places, positions
from lispllm.tensor.ops.layout import filled
from lispllm.tensor.ops.linear import take

from .batches import to_ids
from .model import MODEL, Head, Layer, Model
from .model_builtins import ACCESSORS, accessor, weight_name
from .primitives import ROWWISE
from .tensors import OPERATORS, checked_shape

if TYPE_CHECKING:
    from .image import Image

MAX_RECORDINGS = 8
MAX_PATIENCE = 4096  # calls between rehearsals that come to nothing
WORTHWHILE = 4  # replays

# Builtins with no effect, whose results depend on no variable length and no tensor's numbers.
ELEMENTWISE = [builtin.__dict__["lisp"][0][0] for builtin in (*OPERATORS, *ROWWISE)]
PURE = """layernorm rmsnorm gelu silu transpose concat stack slice row last-row where minimum sum
    mean amax amin norm dot row-sum row-mean row-max zeros-like heads id config has-weight?"""

# What the procedure is given for the text, its length, and iota of that. Looking inside fails.
TOKENS, LENGTH, PLACES = Pair.__new__(Pair), object(), Pair.__new__(Pair)


class Recording:
    """What a procedure builds from a text. Making one fails if there is no telling."""

    def __init__(self, image: Image, procedure: Procedure, text: Tensor) -> None:
        lisp, model = image.lisp, image.model
        self.image, self.text, self.blank = image, text, model.blank()
        self.time: Size = text.dims[0]
        self.vocab = self.context = 2**62  # the fewest rows in a table that either has indexed
        self.numberings: set[Callable[[Any], Tensor]] = set()  # what else the length decides
        self.replays = 0
        self.heard: dict[Any, bool] = {(): False}
        own = {
            python_name(name): name for name, t in model.variables.items() if lisp.get(name) is t
        }
        given = {key: self.blank.weight(name) for key, name in own.items()}
        self.own = own
        self.sealed = Sealed(lisp, self.builtins(), given, (Tensor, Layer, Head))
        self.graph = self.sealed.call(procedure, TOKENS)
        del self.sealed.procedures[0]  # watchers hear of the call itself, even when it is replayed
        self.feeds = self.inputs(text, self.blank)
        if len(set(self.feeds)) < len(self.feeds):  # the text is (0 1 2 …), just like its places
            refuse()
        if text.feeds[0] not in self.graph.feeds or len(self.graph.feeds) >= MAX_FEEDS:
            refuse()
        for t in ancestry([self.graph]):
            foreign = not t.args and t.feeds[0] not in self.feeds
            if t.form.pinned or (foreign and Size in map(type, t.feeds)):
                refuse()

    def builtins(self) -> dict[str, Procedure]:
        real, bindings = self.image.lisp.originals, {MODEL: Binding(self.blank)}
        return {
            **{name: real[name] for name in (*ELEMENTWISE, *PURE.split())},
            **{name: accessor(bindings, name) for name in ACCESSORS},
            "weight": lambda *address: self.blank.weight(weight_name(*address)),
            "length": lambda x: LENGTH if x is TOKENS or x is PLACES else real["length"](x),
            "iota": lambda *args: PLACES if args == (LENGTH,) else real["iota"](*args),
            "n-rows": partial(self.measure, 0),
            "n-cols": partial(self.measure, -1),
            "zeros": partial(self.filled, 0),
            "ones": partial(self.filled, 1),
            "positions": self.positions,
            "rows": self.rows,
        }

    def measure(self, axis: int, t: Tensor) -> Any:
        count = t.dims[axis]
        return count if type(count) is int else LENGTH if count is self.time else refuse()

    def filled(self, number: int, *sizes: Any) -> Tensor:
        dims = tuple([self.time if size is LENGTH else size for size in sizes])
        checked_shape("", tuple([n if type(n) is int else refuse() for n in sizes if n != LENGTH]))
        return filled(dims, number)

    def positions(self, x: Tensor) -> Tensor:
        self.numberings.add(positions)
        return positions(self.time) if x.dims[0] is self.time else refuse()

    def rows(self, table: Tensor, numbers: Any) -> Tensor:
        count, _ = table.shape
        if numbers is TOKENS:
            self.vocab = min(self.vocab, count)
            return take(table, self.text, attrs=(-2,))
        self.context = min(self.context, count) if numbers is PLACES else refuse()
        self.numberings.add(places)
        return take(table, places(self.time), attrs=(-2,))

    def inputs(self, text: Tensor, model: Model) -> list[Feed]:
        """The feeds that differ from one call to the next."""
        time = text.feeds[-1]
        return [*text.feeds, *model.feeds, *[make(time).feeds[0] for make in self.numberings]]

    def holds(self, model: Model) -> bool:
        live = map(self.image.lisp.namespace.get, self.own)
        return (
            model.structure == self.blank.structure
            and all(map(is_, live, map(model.variables.get, self.own.values())))
            and self.sealed.holds()
        )

    def watched(self) -> bool:
        """Whether some watcher would hear of a call or a binding, if the procedure ran."""
        watchers, sealed = self.image.watch.watchers, self.sealed
        if watchers not in self.heard:
            self.heard = {
                watchers: any(
                    name in w.procedures for w in watchers for name in {*sealed.procedures}
                )
                or any(name in w.names for w in watchers for name in {*sealed.names})
            }
        return self.heard[watchers]

    def replay(self, tokens: Pair, model: Model) -> Any:
        text = _text(tokens, self.vocab)
        if text is None or text.form is not self.text.form or text.dims[0].value > self.context:
            return PASS
        moved = dict(zip(self.feeds, self.inputs(text, model), strict=True))
        result = copy_of(self.graph, moved, partial(self.blank.counterparts, model))
        if len(set(result.feeds)) < len(result.feeds):  # the form is of feeds that all differ
            return PASS
        self.replays += 1
        self.image.tensors.time = text.dims[0].value
        return result


def _text(tokens: Pair, vocab: int) -> Tensor | None:
    try:
        return to_ids(tokens, vocab, "token")
    except (
        ArgumentError,
        LispError,
    ):  # the procedure, when it runs, will say what is wrong and where
        return None


class Replay:
    def __init__(self, image: Image) -> None:
        self.image = image
        self.recordings: dict[tuple[Procedure, type], Recording] = {}  # for a text, and for a batch

    def __call__(self, pace: Pace, procedure: Procedure, tokens: Pair) -> Any:
        """The procedure's result, or PASS to have it run."""
        key, model = (procedure, type(tokens.car)), self.image.model
        recording = self.recordings.get(key)
        if recording is None:
            recording = self.rehearse(procedure, tokens)
            if recording is None:
                return _wait(pace, 2 * pace.patience)
            self.recordings = dict([*self.recordings.items(), (key, recording)][-MAX_RECORDINGS:])
        elif not recording.holds(model):
            del self.recordings[key]
            return _wait(pace, 1 if recording.replays >= WORTHWHILE else 2 * pace.patience)
        return PASS if recording.watched() else recording.replay(tokens, model)

    def rehearse(self, procedure: Procedure, tokens: Pair) -> Recording | None:
        text = _text(tokens, self.image.model.config["vocab"])
        if text is None or type(text.dims[0]) is not Size:
            return None
        try:
            return Recording(self.image, procedure, text)
        except Exception:  # whatever it was, a real run will meet it too if it is an error
            return None


def _wait(pace: Pace, calls: int) -> Any:
    pace.wait = pace.patience = min(calls, MAX_PATIENCE)
    return PASS
