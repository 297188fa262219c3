"""A corpus as tokens in an array, and the batches that training cuts from it."""

from __future__ import annotations

import hashlib
import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lispllm.checkpoints import read_corpus
from lispllm.scheme import ArgumentError, LispError, builtin, to_lisp_list
from lispllm.tensor import Array
from lispllm.tensor.graph import check_size

from .batches import batch_of

if TYPE_CHECKING:
    from .image import Image


@dataclass(eq=False)
class Corpus:
    tokens: Array
    boundary: int | None  # in a one-document-a-line corpus, the token that it begins and ends with

    @cached_property
    def edges(self) -> Array:
        if self.boundary is None:
            raise LispError("this model has no boundary token, so a corpus has no documents")
        return np.flatnonzero(self.tokens == self.boundary)


class CorpusBuiltins:
    def __init__(self, image: Image) -> None:
        self.image = image

    @builtin("read-corpus", privileged=True)
    def read(self, name: str) -> str:
        """The text of a file, or of "shakespeare" or "names", which download once."""
        return read_corpus(name)

    @builtin("%checksum")
    def checksum(self, text: str) -> str:
        """Enough to tell whether a text is the same as before."""
        return hashlib.sha256(text.encode()).hexdigest()

    @builtin("%alphabet")
    def alphabet(self, text: str) -> str:
        """Each of the text's characters once. A corpus may be longer than strings made in Lisp."""
        return "".join(sorted(set(text)))

    @builtin()
    def split_corpus(self, text: str, window: int) -> Any:
        """Two corpora: the text's first nine tenths to train on, and its last tenth to hold out."""
        tokenizer = self.image.model.tokenizer
        cut, boundary = len(text) * 9 // 10, tokenizer.bos if tokenizer.boundary else None
        if boundary is not None:
            cut = text.rfind("\n", 0, cut) + 1
        parts = ["\n" * (boundary is not None) + part for part in (text[:cut], text[cut:])]
        seen, held_out = map(tokenizer.encode_array, parts)
        if len(seen) <= window or len(held_out) < 2:
            count, needed = len(tokenizer.encode(text)), max(20, math.ceil((window + 2) / 0.9))
            raise LispError(
                f"the corpus is too short: it has {count:,} tokens, and "
                f"needs at least {needed:,}{' in several lines' * (boundary is not None)}, "
                f"so that its first nine tenths fill a window of {window}"
            )
        return to_lisp_list([Corpus(seen, boundary), Corpus(held_out, boundary)])

    @builtin()
    def random_windows(self, corpus: Corpus, count: int, window: int) -> Any:
        """A batch of stretches from random places, each of window tokens and the one after."""
        if count < 1 or not 0 < window < len(corpus.tokens):
            raise ArgumentError("the corpus has no such batch of windows:", count, window)
        check_size("random-windows", (count, window))
        chance, places = self.image.chance, len(corpus.tokens) - window
        if count == 1:  # one text needs no hidden axis
            start = int(chance.fraction() * places)
            return to_lisp_list(corpus.tokens[start : start + window + 1].tolist())
        starts = chance.generator().integers(places, size=count)
        return batch_of(corpus.tokens[starts[:, None] + np.arange(window + 1)])

    @builtin()
    def all_windows(self, corpus: Corpus, window: int, most: int | bool = False) -> Any:
        """A list of batches that predict each token after the first, or about `most` of them."""
        tokens = corpus.tokens
        if window < 1:
            raise ArgumentError("the window must be 1 or more, got", window)
        whole = (len(tokens) - 1) // window
        rest = tokens[None, whole * window :]
        parts = [rest] if rest.size > 1 and not (most and whole) else []
        if whole:
            parts.append(sliding_window_view(tokens, window + 1)[:: window * _stride(corpus, most)])
        return to_lisp_list(map(batch_of, parts))

    @builtin()
    def document_count(self, corpus: Corpus) -> int:
        """How many lines a one-document-a-line corpus has."""
        return len(corpus.edges) - 1

    @builtin()
    def document(self, corpus: Corpus, number: int, window: int) -> Any:
        """One line's tokens between its two boundary tokens, cut to fit the window."""
        if not 0 <= number < len(corpus.edges) - 1:
            raise ArgumentError("the corpus has no document", number)
        start, stop = corpus.edges[number : number + 2].tolist()
        return to_lisp_list(corpus.tokens[start : min(stop, start + window) + 1].tolist())

    @builtin()
    def all_documents(self, corpus: Corpus, window: int, most: int | bool = False) -> Any:
        """A list of batches, one for each length, of every document or about `most` tokens."""
        step = _stride(corpus, most)
        starts, lengths = corpus.edges[:-1:step], np.minimum(np.diff(corpus.edges), window)[::step]
        return to_lisp_list(
            batch_of(corpus.tokens[starts[lengths == n, None] + np.arange(n + 1)])
            for n in sorted(set(lengths.tolist()))
        )


def _stride(corpus: Corpus, most: int | bool) -> int:
    return max(1, len(corpus.tokens) // most) if most else 1
