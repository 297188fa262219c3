"""Sampling and random tensors. Every draw is keyed by the seed and the draw's number."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from lispllm.scheme import ArgumentError, Interpreter, LispError, builtin, to_lisp_list
from lispllm.scheme.values import check_length
from lispllm.tensor import Array, Engine, Tensor
from lispllm.tensor.leaves import constant

from .checks import check_option
from .tensors import checked_shape


class Chance:
    """Tokens and all other random numbers are two streams, so that one does not shift the other."""

    def __init__(self, lisp: Interpreter, engine: Engine) -> None:
        self.lisp, self.engine = lisp, engine
        self.seed, self.draws, self.others = int.from_bytes(os.urandom(4)), 0, 0
        self.before_choice: Callable[[Tensor], None] | None = None
        self._keyed: tuple[int, Any, Any] | None = None

    @property
    def state(self) -> tuple[int, int, int]:
        return self.seed, self.draws, self.others

    @state.setter
    def state(self, state: tuple[int, int, int]) -> None:
        self.seed, self.draws, self.others = state

    def _generator(self, number: int) -> np.random.Generator:
        if self._keyed is None or self._keyed[0] != self.seed:
            made = np.random.default_rng(self.seed % 2**64)
            self._keyed = self.seed, made, made.bit_generator.state
        generator: Any
        _, generator, start = self._keyed
        generator.bit_generator.state = start
        generator.bit_generator.advance(number * 0x9E3779B97F4A7C15F39CC0605CEDC835 % 2**128)
        return generator  # type: ignore[no-any-return]

    def generator(self) -> np.random.Generator:
        """For one use that is not the choice of a token."""
        self.others += 1
        return self._generator(2 * self.others - 1)

    def fraction(self) -> float:
        """One number from 0 up to 1, much sooner than a generator can be set up."""
        self.others += 1
        digest = hashlib.blake2b(f"{self.seed % 2**64} {self.others}".encode(), digest_size=6)
        return int.from_bytes(digest.digest()) / 2**48

    def _scores(self, v: Tensor) -> Array:
        if v.lead or not v.rank or set(v.shape[:-1]) - {1} or not v.shape[-1]:
            raise ArgumentError("expected one row of numbers, as last-row gives, got", v)
        if self.before_choice:
            self.before_choice(v)
        return self.engine.value(v, growing=True).ravel()

    @builtin()
    def sample(self, logits: Tensor) -> int:
        """Draw an index, each with the probability that softmax gives its logit."""
        check_option(self.lisp, "temperature")
        scores = self._scores(logits)
        if not np.isfinite(np.maximum.reduce(scores)):
            raise LispError(
                "sample: the logits hold NaN or +inf, or are all -inf. "
                "Look for a division by zero or an overflow in what you changed"
            )
        # Gumbel-max: the same noise picks the same token unless the logits differ where it matters.
        noise = self._generator(2 * self.draws).random(len(scores), np.float32)
        self.draws += 1
        noise += np.float32(1e-30)
        return int((scores - np.log(-np.log(noise))).argmax())

    @builtin()
    def argmax(self, v: Tensor) -> int:
        """The index of the largest entry."""
        scores = self._scores(v)
        best = int(scores.argmax())
        if np.isnan(scores[best]):
            raise LispError("argmax: the entries hold NaN, so none is the largest")
        return best

    @builtin("seed!")
    def reseed(self, n: int) -> None:
        """Seed sampling and random numbers: the same seed and definitions give the same text."""
        self.state = n, 0, 0

    @builtin()
    def random_state(self) -> Any:
        """The seed, and how many tokens and other numbers have been drawn since."""
        return to_lisp_list(self.state)

    @builtin("set-random-state!")
    def set_random_state(self, state: list[int]) -> None:
        """Go back to a state that random-state gave."""
        if len(state) != 3:
            raise ArgumentError("expected what (random-state) gives, got", to_lisp_list(state))
        self.state = state[0], state[1], state[2]

    @builtin()
    def random(self, limit: int | float = 1.0) -> int | float:
        """A random number from 0 up to the limit: a whole one, if the limit is."""
        if not 0 < limit < 2**63:
            raise ArgumentError("the limit must be above 0 and below 2^63, got", limit)
        generator = self.generator()
        return int(generator.integers(limit)) if type(limit) is int else generator.random() * limit

    @builtin()
    def shuffle(self, items: list[Any]) -> Any:
        """The list in a random order."""
        return to_lisp_list([items[i] for i in self.generator().permutation(len(items))])

    @builtin()
    def permutation(self, count: int) -> Any:
        """A vector of the numbers below count, in a random order."""
        return self.generator().permutation(check_length(count)).tolist()

    @builtin()
    def randn(self, *sizes: int) -> Tensor:
        """A tensor of normal random numbers, with mean 0 and variance 1."""
        return constant(self.generator().standard_normal(checked_shape("randn", sizes), np.float32))

    @builtin()
    def rand(self, *sizes: int) -> Tensor:
        """A tensor of uniform random numbers from 0 up to 1."""
        return constant(self.generator().random(checked_shape("rand", sizes), np.float32))
