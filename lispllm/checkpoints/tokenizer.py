"""Text to token ids and back, by characters or by subwords."""

from __future__ import annotations

import codecs
import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lispllm.checkpoints.checkpoint import CheckpointError


class Tokenizer(ABC):
    size: int  # a model may pad its vocabulary past this; such ids decode to nothing
    bos: int | None  # the start or boundary token
    ends: tuple[int, ...]  # generation stops at these
    boundary = False  # one document a line: the newline both starts and ends a text

    def encode(self, text: str) -> list[int]:
        """The ids of the text, with nothing prepended."""
        ids: list[int] = self.encode_array(text).tolist()
        return ids

    @abstractmethod
    def encode_array(self, text: str) -> NDArray[np.int32]:
        """Like `encode`, in the form that suits a whole corpus."""

    @abstractmethod
    def token_bytes(self, token: int) -> bytes:
        """What the token adds to a text, which may be only part of a UTF-8 character."""

    @abstractmethod
    def to_json(self) -> dict[str, Any]: ...

    def decode(self, tokens: Iterable[int]) -> str:
        return b"".join(map(self.token_bytes, tokens)).decode(errors="replace")

    def stream(self) -> Callable[[int | None], str]:
        """A function from each token to the whole characters it completes. None ends the text."""
        decode = codecs.getincrementaldecoder("utf-8")(errors="replace").decode
        return lambda token: decode(b"", True) if token is None else decode(self.token_bytes(token))

    @staticmethod
    def from_json(saved: dict[str, Any]) -> Tokenizer:
        match saved:
            case {"kind": "character", "characters": str(characters), "boundary": bool(boundary)}:
                return CharacterTokenizer(characters, boundary)
            case {"kind": "subword", "spec": str(spec), "bos": int() | None, "ends": list(ends)}:
                return SubwordTokenizer(spec, saved["bos"], ends)
        raise CheckpointError("the tokenizer is of no known kind")


class CharacterTokenizer(Tokenizer):
    """Token n is the nth of `characters`."""

    def __init__(self, characters: str, boundary: bool = False) -> None:
        if not characters or len(set(characters)) < len(characters):
            raise CheckpointError("a vocabulary needs at least one character, and each only once")
        if boundary and "\n" not in characters:
            raise CheckpointError("a one-document-a-line vocabulary needs the newline")
        self.characters, self.boundary, self.size = characters, boundary, len(characters)
        self.bos = characters.index("\n") if boundary else None
        self.ends = () if self.bos is None else (self.bos,)
        points = _code_points(characters)
        self._ids = np.full(points.max() + 2, -1, np.int32)  # the last stands for all higher ones
        self._ids[points] = np.arange(self.size)

    @classmethod
    def of_text(cls, text: str, boundary: bool = False) -> CharacterTokenizer:
        """The tokenizer whose vocabulary is the text's characters, in code point order."""
        return cls("".join(sorted(set(text + "\n" * boundary))), boundary)

    def encode_array(self, text: str) -> NDArray[np.int32]:
        ids = self._ids[np.minimum(_code_points(text), len(self._ids) - 1)]
        if ids.size and ids.min() < 0:
            raise _outside_vocabulary(text[ids.argmin()])
        return ids

    def token_bytes(self, token: int) -> bytes:
        return self.characters[token : token + 1].encode(errors="replace")

    def to_json(self) -> dict[str, Any]:
        return {"kind": "character", "characters": self.characters, "boundary": self.boundary}


class SubwordTokenizer(Tokenizer):
    """A tokenizer of the `tokenizers` library; `spec` is the text of its tokenizer.json."""

    def __init__(self, spec: str, bos: int | None, ends: Sequence[Any]) -> None:
        import tokenizers

        with library_errors("the tokenizer cannot be read"):
            self._inner = tokenizers.Tokenizer.from_str(spec)
        self._inner.no_truncation()
        self._inner.no_padding()
        self._spec = spec
        self._byte_level = isinstance(self._inner.decoder, tokenizers.decoders.ByteLevel)
        self.size = self._inner.get_vocab_size(with_added_tokens=False)
        self.added: set[int] = set(self._inner.get_added_tokens_decoder())
        self.size = max(self.size, max(self.added, default=0) + 1)
        # Configs often keep a default id that their own smaller vocabulary lacks.
        self.bos = bos if self._has(bos) else None
        self.ends = tuple(filter(self._has, ends))

    def _has(self, token: object) -> bool:
        return type(token) is int and 0 <= token < self.size

    def encode_array(self, text: str) -> NDArray[np.int32]:
        for character in set(text):
            if "\ud800" <= character <= "\udfff" or self._lacking & set(character.encode()):
                raise _outside_vocabulary(character)
        with library_errors("the tokenizer cannot encode this text"):
            return np.fromiter(chain.from_iterable(map(self._ids, self._passages(text))), np.int32)

    def _ids(self, text: str) -> list[int]:
        ids: list[int] = self._inner.encode(text, add_special_tokens=False).ids
        return ids

    def _passages(self, text: str) -> Iterator[str]:
        """The library takes 100 bytes for each character, so cut long texts where no token can."""
        start = 0
        while (cut := _WORD_END.search(text, start + _PASSAGE)) and self._byte_level:
            yield text[start : cut.end()]
            start = cut.end()
        yield text[start:]

    @cached_property
    def _lacking(self) -> set[int]:
        """Bytes with no token, which the library would drop without a word."""
        symbols = _BYTES.items() if self._byte_level else ()
        return {byte for symbol, byte in symbols if self._inner.token_to_id(symbol) is None}

    def decode(self, tokens: Iterable[int]) -> str:
        with library_errors("the tokenizer cannot decode these tokens"):
            text: str = self._inner.decode(list(tokens), skip_special_tokens=False)
        return text

    def token_bytes(self, token: int) -> bytes:
        piece: str = self._inner.id_to_token(token) or ""
        if self._byte_level and all(symbol in _BYTES for symbol in piece):
            return bytes(_BYTES[symbol] for symbol in piece)
        if re.fullmatch("<0x[0-9A-F]{2}>", piece):  # SentencePiece's spelling of a lone byte
            return bytes.fromhex(piece[3:5])
        # Decoders drop the space before a text's first token, so look at a second one.
        return self.decode([token, token]).removeprefix(self.decode([token])).encode()

    def to_json(self) -> dict[str, Any]:
        return {"kind": "subword", "spec": self._spec, "bos": self.bos, "ends": list(self.ends)}


_PASSAGE = 20_000
_WORD_END = re.compile(r"[a-z](?=\s)")

# A byte-level vocabulary spells visible bytes as themselves, and the others from U+0100 up.
_VISIBLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_BYTES = {chr(byte): byte for byte in _VISIBLE} | {
    chr(0x100 + n): byte for n, byte in enumerate(sorted(set(range(0x100)) - set(_VISIBLE)))
}


@contextmanager
def library_errors(what: str) -> Iterator[None]:
    """`tokenizers` raises bare Exceptions, and its panics are not even those."""
    try:
        yield
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:
        raise CheckpointError(f"{what}: {error}") from None


def _code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")


def _outside_vocabulary(character: str) -> CheckpointError:
    name = f"U+{ord(character):04X} {unicodedata.name(character, '')}".strip()
    return CheckpointError(f"the character {character!r} ({name}) is not in the model's vocabulary")
