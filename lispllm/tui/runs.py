"""A generated text, with what is worth keeping of each step."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from lispllm.image import Image, Step
from lispllm.image.watch import Watcher
from lispllm.scheme import Interrupted, LispError, Site
from lispllm.views.scale import Array

CANDIDATES = 12


class Candidate(NamedTuple):
    token: int
    before: float  # its probability by the model's logits
    after: float  # and in what was drawn from


@dataclass(frozen=True)
class Draw:
    """One step. It has no candidates if `next-token` chose without `sample` or `argmax`."""

    token: int
    text: str
    number: int  # of the draw, with which it can be replayed
    fed: Array
    reused: int
    candidates: list[Candidate]
    entropy: tuple[float, float]  # in nats, before and after

    @property
    def probability(self) -> float | None:
        return next((c.before for c in self.candidates if c.token == self.token), None)


@dataclass
class Run:
    """The evaluator adds draws while the screen reads them."""

    prompt: list[int] = field(default_factory=list)
    pieces: list[str] = field(default_factory=list)  # the text of each of the prompt's tokens
    seed: int = 0
    draws: list[Draw] = field(default_factory=list)
    done: bool = False
    loss: float | None = None
    error: LispError | None = None

    def tokens(self, steps: int | None = None) -> list[int]:
        return self.prompt + [draw.token for draw in self.draws[:steps]]

    def parts_from(self, other: "Run") -> int | None:
        """The first step at which the two drew different tokens."""
        pairs = enumerate(zip(self.draws, other.draws, strict=False))
        return next((step for step, (a, b) in pairs if a.token != b.token), None)

    def fail(self, error: LispError) -> None:
        if isinstance(error, Interrupted):
            raise error
        self.error = error

    def write(
        self,
        image: Image,
        prompt: str,
        length: int,
        choices: Mapping[int, int],
        stepped: Callable[[], None],
    ) -> None:
        """Call the live `generate`, from the seed."""

        def keep(step: Step) -> None:
            self.draws.append(_summary(step, sampled=image.chance.draws > step.draw))
            stepped()

        self.prompt = image.lisp.call(image.prompt_tokens, prompt)
        self.pieces = list(map(image.model.tokenizer.stream(), self.prompt))
        image.chance.reseed(self.seed)
        with image.watch.attach(*[_Choices(self, choices)] * bool(choices)):
            tokens = image.stream(self.prompt, length, keep, detailed=True)
        seen = [draw.token for draw in self.draws]
        if seen and seen[-1] in image.model.tokenizer.ends and tokens == seen[:-1]:
            return
        if tokens != seen:  # a search tried some tokens and kept others: show those that it kept
            text = image.model.tokenizer.stream()
            self.draws = [_summary(Step(token, text(token), 0), False) for token in tokens]


class _Choices(Watcher):
    """Lets `next-token` run, and at the chosen steps goes on with another token than it gave."""

    procedures = frozenset({"next-token"})

    def __init__(self, run: Run, choices: Mapping[int, int]) -> None:
        self.run, self.choices = run, choices

    def call(self, site: Site, args: tuple[Any, ...], proceed: Callable[[], Any]) -> Any:
        return self.choices.get(len(self.run.draws), proceed())


def softmax(logits: Array) -> Array:
    odds: Array = np.exp(logits - logits.max(axis=-1, keepdims=True))
    odds /= odds.sum(axis=-1, keepdims=True)
    return odds


def _summary(step: Step, sampled: bool) -> Draw:
    fed = np.array([token for token in step.fed or () if type(token) is int], dtype=np.int32)
    if step.logits is None or step.shaped is None or step.token >= step.logits.size:
        return Draw(step.token, step.text, step.draw, fed, step.reused, [], (0.0, 0.0))
    before, after = softmax(step.logits.ravel()), softmax(step.shaped.ravel())
    if not sampled:
        after = (np.arange(len(after)) == after.argmax()).astype(np.float32)
    best = np.argpartition(before, -min(CANDIDATES, len(before)))[-CANDIDATES:]
    tokens = sorted({*best.tolist(), step.token}, key=lambda token: -before[token])
    candidates = [Candidate(t, float(before[t]), float(after[t])) for t in tokens]
    entropy = _entropy(before), _entropy(after)
    return Draw(step.token, step.text, step.draw, fed, step.reused, candidates, entropy)


def _entropy(probabilities: Array) -> float:
    return abs(float(probabilities @ np.log(np.maximum(probabilities, 1e-30))))
