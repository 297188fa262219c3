"""The live image: one Scheme world, with a model's weights and its page loaded."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from lispllm import paths
from lispllm.checkpoints import Checkpoint, CheckpointError, image_file, open_checkpoint
from lispllm.scheme import (
    NIL,
    Binding,
    Form,
    Interpreter,
    Interrupted,
    LispError,
    Symbol,
    builtin,
    read,
    read_source,
    to_lisp_list,
)
from lispllm.tensor import Array, Engine, Tensor, TensorError

from . import page
from .batches import BatchBuiltins
from .cases import Cases
from .chance import Chance
from .checks import OPTIONS, check_ablated, check_ids, check_option
from .corpus import CorpusBuiltins
from .display import Display
from .history import History
from .hy_bridge import HyBridge
from .journal import Journal
from .listing import ListingBuiltins
from .model import MODEL, Model, place_of
from .model_builtins import ACCESSORS, VARIABLES, ModelBuiltins, accessor, install
from .page import PAGE, Page
from .primitives import ROWWISE, Primitives
from .probes import Probes
from .python import to_lisp, to_python
from .replay import Replay
from .results import Results
from .scratch import Scratch
from .storage import Storage, open_image
from .streaming import Speech, Step, Stream
from .sweeps import Sweeps
from .tensors import OPERATORS, TensorBuiltins, arithmetic
from .tracing import Tracing
from .training import Training
from .watch import Watch

LIBRARY = [
    "model-tools.lisp",
    "experiments/probes.lisp",
    "experiments/metrics.lisp",
    "experiments/ablation.lisp",
    "experiments/inspection.lisp",
    "experiments/patching.lisp",
    "experiments/attribution.lisp",
    "training/weights.lisp",
    "training/optimizers.lisp",
    "training/loop.lisp",
]
FOLLOWED = {*ACCESSORS, "heads", "encode", "decode"}
PAGES = {  # the files of lib/models/ that each architecture loads over model.lisp
    "llama": ["rotary", "llama"],
    "gpt-neox": ["rotary", "gpt-neox"],
}


@cache
def _library() -> list[Form]:
    return [form for name in LIBRARY for form in read(read_source(paths.LIB / name), f"lib/{name}")]


def page_for(architecture: str) -> list[tuple[str, str]]:
    """model.lisp, and then what the architecture does differently."""
    files = [f"models/{name}.lisp" for name in PAGES.get(architecture, [])]
    extras = [(f"lib/{file}", read_source(paths.LIB / file)) for file in files]
    return [("model.lisp", read_source(paths.PAGE)), *extras]


class Image:
    """A model, its definitions and the user's values. Open one with `Image.open`."""

    def __init__(self, checkpoint: Checkpoint, *, plain: bool = False, bos: bool = False) -> None:
        """An image with weights and the library, but no page yet."""
        self.bos = bos
        self.lisp = lisp = Interpreter()
        self.engine = Engine(plain, lisp.check_interrupt)
        self.tensors = TensorBuiltins(self.engine)
        self.chance = Chance(lisp, self.engine)
        self.display = Display(self)
        self.history = History(lisp, self._check)
        self.journal = Journal(self, checkpoint)
        self.watch = Watch(lisp)
        self.hy = HyBridge(self)

        lisp.error_types = (TensorError, CheckpointError)
        lisp.show, lisp.arithmetic = self.display.text, arithmetic
        lisp.force = lambda value: self.compute([value])
        lisp.foreign_equal, lisp.to_number = self._equal, self._to_number
        lisp.present = self.display.present
        lisp.help_texts |= VARIABLES
        lisp.loaders |= {".lisp": self._load, ".scm": self._load}
        lisp.describe_arguments = lambda args: str(place_of(args) or "") or None
        tables = [
            *OPERATORS,
            *ROWWISE,
            *(accessor(lisp.bindings, name) for name in ACCESSORS),
            self,
            self.tensors,
            self.chance,
            self.display,
            self.history,
            BatchBuiltins(self.engine),
            Primitives(self),
            ModelBuiltins(self),
            Speech(self),
            Storage(self),
            self.journal,
            self.hy,
            ListingBuiltins(self),
            Probes(self),
            Sweeps(self),
            Results(self),
            Cases(self),
            Tracing(self),
            CorpusBuiltins(self),
            Training(self),
            Scratch(self),
        ]
        for table in tables:
            lisp.register(table)
        # A softmax rewritten for attention must not change how the library measures, nor a
        # user's own `mean` break it. What stands for the model itself is followed.
        lisp.shelter(lisp.originals.keys() - lisp.standard.keys() - FOLLOWED)
        for form in _library():
            lisp.eval_form(form, library=True)
        self.beneath = lisp.snapshot()  # what a name goes back to when a page lets go of it
        self.install(Model(checkpoint))
        self.load_page([])
        lisp.namespace["replay"] = None if plain else Replay(self)

    @classmethod
    def open(
        cls,
        model: str | PathLike[str] = "shakespeare",
        source: str | PathLike[str] | None = None,
        plain: bool = False,
        trust: bool = False,
        *,
        bos: bool = False,
        seed: int | None = None,
    ) -> Image:
        """Open the bundled model, a Hugging Face id, a checkpoint folder or an image file.

        `source` is a file to load in place of model.lisp. With `plain`, each tensor operation runs
        as written. `trust` lets code stored in an image reach files, Hy and Python. With `bos`,
        prompts begin with the model's start token.
        """
        try:
            if file := image_file(str(model)):
                image = open_image(file, plain=plain, trust=trust)
            else:
                image = cls(open_checkpoint(str(model)), plain=plain)
                if source is None:
                    image.load_page(page_for(image.model.checkpoint.architecture))
        except CheckpointError as error:
            raise LispError(str(error)) from None
        if source is not None:
            if edited := [n for n in page.edited_definitions(image.lisp) if n in image.page.names]:
                image.lisp.error(f"; {source} replaces the image's own {', '.join(edited)}\n")
            image.load_page([(str(source), read_source(Path(source)))])
            image.check_biases(str(source))
        if bos and image.model.tokenizer.bos is None:
            raise LispError("--bos: this model has no start token")
        image.bos = bos
        if seed is not None:
            image.chance.reseed(seed)
        image.history.begin()
        return image

    # For Python programs

    def eval(self, text: str) -> Any:
        """Evaluate any number of forms, and give the last value as a Python value."""
        return to_python(self, self.evaluate(text))

    def __getitem__(self, name: str) -> Any:
        return to_python(self, self.lisp[name])

    def __setitem__(self, name: str, value: Any) -> None:
        with self.history.change():
            if name in OPTIONS:
                self.require_read(name)
            unit = self.lisp.bindings[name].unit if name in self.page.names else None
            self.lisp.bind(name, Binding(to_lisp(self, value), unit, assigned=unit is not None))

    def __contains__(self, name: str) -> bool:
        return name in self.lisp

    def save(self, path: str | PathLike[str]) -> None:
        """Save the weights, tokenizer, definitions and the user's values in one file."""
        self.call(self.lisp.originals["save-image"], str(path))

    # For front ends

    def evaluate(self, text: str, filename: str = "<input>") -> Any:
        """The last form's Lisp value. Each form is a step that `undo` can take back."""
        if not isinstance(text, str):
            raise LispError(f"expected Lisp source as a string, got {type(text).__name__}")
        value = None
        for form in read(text, filename):
            value = self.evaluate_form(form)
        return value

    def evaluate_form(self, form: Form) -> Any:
        name = form.defines
        redefined = name and name in self.lisp and name in self.page.unedited
        unbiased = page.unnamed_biases(self.lisp) if redefined else []
        with self.history.change():
            value = self.lisp.eval_form(form)
        if name and redefined:
            if users := page.users_of(self.lisp, name):
                more = f" and {len(users) - 8} more" if users[8:] else ""
                self.lisp.error(f"; redefining {name} affects {', '.join(users[:8])}{more}\n")
            elif name in ("undo", "reset"):
                self.lisp.error(f"; this hides the builtin {name}; (revert '{name}) restores it\n")
            if lost := [b for b in page.unnamed_biases(self.lisp) if b not in unbiased]:
                self.lisp.error(f"; this model has biases that are now unread: {', '.join(lost)}\n")
        return value

    def call(self, procedure: Callable[..., Any], *args: Any) -> Any:
        """Call a procedure with Lisp values, as one step that `undo` can take back."""
        with self.history.change():
            return self.lisp.call(procedure, *args)

    def stream(
        self,
        prompt: str | list[int],
        count: int,
        on_step: Callable[[Step], object],
        detailed: bool = False,
    ) -> list[int]:
        """Run the live `generate`, reporting each step, and give the new tokens."""
        stream = Stream(self, on_step, detailed)
        return self.call(lambda: stream.run(self.prompt_tokens(prompt), count))  # type: ignore[no-any-return]

    def prompt_tokens(self, prompt: str | list[int]) -> list[int]:
        tokenizer = self.model.tokenizer
        if isinstance(prompt, str):
            tokens = tokenizer.encode(prompt)
            if tokenizer.bos is not None and (self.bos or tokenizer.boundary or not tokens):
                tokens = tokens if tokens[:1] == [tokenizer.bos] else [tokenizer.bos, *tokens]
        else:
            tokens = prompt
            check_ids(tokens, self.model.config["vocab"])
        if not tokens:
            raise LispError("the prompt is empty, and this model has no start token to begin from")
        return tokens

    def compute(self, values: Iterable[Any]) -> None:
        """Compute together whichever of these are lazy tensors."""
        if lazy := [v for v in values if isinstance(v, Tensor) and v.value is None]:
            self.lisp.call(self.engine.force, lazy)

    def numbers(self, t: Tensor) -> Array:
        self.compute([t])
        return np.asarray(t.value)

    # The model and its page

    @property
    def model(self) -> Model:
        return self.lisp.bindings[MODEL].value  # type: ignore[no-any-return]

    @property
    def page(self) -> Page:
        return self.lisp[PAGE]  # type: ignore[no-any-return]

    def install(self, model: Model) -> None:
        """Put another model under the live definitions."""
        install(self.lisp, model, fresh=True)

    def load_page(self, sources: list[tuple[str, str]]) -> None:
        """Replace the page by these files' definitions, which then count as unedited."""
        forms = [form for filename, text in sources for form in read(text, filename)]
        for name in self.page.names if PAGE in self.lisp else ():
            self.lisp.bind(name, self.beneath.get(name))
        for form in forms:
            self.lisp.eval_form(form)
        self.accept(tuple(sources), tuple({f.defines: None for f in forms if f.defines}))

    def accept(self, sources: tuple[tuple[str, str], ...], names: tuple[str, ...]) -> None:
        """Take the present weights and definitions as the unedited model, with every head on."""
        unedited = self.lisp.snapshot()
        unedited.pop(PAGE, None)
        if (ablated := unedited.get("ablated")) and ablated.value is not NIL:
            unedited["ablated"] = Binding(NIL, ablated.unit, assigned=True)
        self.lisp[PAGE] = Page(sources, names, unedited)

    @contextmanager
    def unedited(self) -> Iterator[None]:
        """Within this, no edit, ablation or intervention is in force. Sampling options stay."""
        live = {name: self.lisp.bindings.get(name) for name in page.edits(self.lisp)}
        observers = [watcher for watcher in self.watch.watchers if not watcher.intervention]
        try:
            for name in live:
                self.lisp.bind(name, self.page.unedited[name])
            with self.watch.only(*observers):
                yield
        finally:
            for name, binding in live.items():
                self.lisp.bind(name, binding)

    @builtin()
    def call_unedited(self, thunk: Callable[[], Any]) -> Any:
        """Call the thunk on the model as it was opened: no edit, ablation or probe."""
        with self.unedited():
            return self.lisp.call(thunk)

    @builtin()
    def revert(self, name: Symbol) -> None:
        """Give a name back the definition that it had when the page was loaded."""
        if name.name not in self.page.unedited:
            raise LispError(f"revert: {name} had no definition when the page was loaded")
        self.lisp.bind(name.name, self.page.unedited[name.name])

    def conditions(self) -> list[str]:
        """In words, what makes the live model differ from the unedited one."""
        edited = page.edited_definitions(self.lisp)
        notes = [f"edited: {', '.join(edited)}"] if edited else []
        if "ablated" in self.lisp and self.lisp["ablated"] is not NIL:
            notes.insert(0, "ablated: " + " ".join(f"{a}.{b}" for a, b in self["ablated"]))
        notes += ["weights changed"] * (MODEL in page.edits(self.lisp))
        return notes + [w.intervention for w in self.watch.watchers if w.intervention]

    def reads(self) -> set[Any] | None:
        """The weights that a run of `gpt` reads, or None if it fails. Nothing is left changed."""
        lisp = self.lisp
        saved = lisp.snapshot(), lisp.output, self.chance.state
        try:
            lisp.output = lambda text: None
            logits = lisp.call(lisp["gpt"], to_lisp_list([0, 0]))
            return self.model.reads(logits) if isinstance(logits, Tensor) else None
        except Interrupted:
            raise
        except LispError:
            return None
        finally:
            lisp.restore(saved[0])
            lisp.output, self.chance.state = saved[1:]

    def unread_weights(self) -> list[str]:
        reads = self.reads()
        return [] if reads is None else [name for name in self.model.shapes if name not in reads]

    def check_biases(self, source: str) -> None:
        if missing := page.unread_biases(self.model, self.reads() or set()):
            raise LispError(
                f"{source} reads weights of this model but not their biases, and would give "
                f"nonsense. Unread: {', '.join(missing)}. Add them as `linear` does in model.lisp"
            )

    def require_read(self, name: str) -> None:
        """An error unless the live definitions refer to this option."""
        start = ["gpt"] if name == "ablated" else ["generate", "next-token"]
        if name not in page.reached(self.lisp, start):
            raise LispError(
                f"{name} would have no effect: {start[0]}, as it is now defined, never reads it"
            )

    def _check(self, changed: list[str]) -> None:
        """Refuse a change that leaves an option wrong, or set but unread."""
        lisp = self.lisp
        check_ablated(lisp, self.model)
        if "ablated" in lisp and lisp["ablated"] is not NIL:
            self.require_read("ablated")
        for name in OPTIONS.keys() & changed:
            check_option(lisp, name)
            if name in lisp and lisp.bindings[name] is not self.page.unedited.get(name):
                self.require_read(name)

    def _to_number(self, value: Any) -> float | None:
        scalar = isinstance(value, Tensor) and not value.rank and not value.lead
        return float(self.numbers(value)) if scalar else None

    def _load(self, path: Path) -> Any:
        return self.evaluate(read_source(path), str(path))

    def _equal(self, a: Any, b: Any) -> bool:
        both = isinstance(a, Tensor) and isinstance(b, Tensor)
        return both and bool(np.array_equal(self.numbers(a), self.numbers(b)))
