import json

import pytest
import tokenizers
from hypothesis import given
from hypothesis import strategies as st

from lispllm.checkpoints import (
    CharacterTokenizer,
    CheckpointError,
    SubwordTokenizer,
    Tokenizer,
    open_checkpoint,
)


@pytest.fixture(scope="module")
def subword(make_checkpoint):
    return open_checkpoint(make_checkpoint()).tokenizer


@given(st.text())
def test_text_survives_encoding_decoding_and_streaming(subword, text):
    for tokenizer in subword, CharacterTokenizer.of_text(text + "a"):
        tokens, stream = tokenizer.encode(text), tokenizer.stream()
        assert tokenizer.decode(tokens) == text
        assert "".join(map(stream, [*tokens, None])) == text


def test_a_stream_holds_back_a_partial_character(subword):
    tokens, stream = subword.encode("日本"), subword.stream()
    assert subword.token_bytes(tokens[0]) == b"\xe6"
    assert [stream(it) for it in [*tokens[:4], None]] == ["", "", "日", "", "\ufffd"]


def test_the_newline_starts_and_ends_a_document_only_when_it_is_the_boundary():
    names = CharacterTokenizer.of_text("emma", boundary=True)
    assert (names.size, names.bos, names.ends, names.encode("am\n")) == (4, 0, (0,), [1, 3, 0])
    prose = CharacterTokenizer.of_text("emma\n")
    assert (prose.bos, prose.ends) == (None, ())


@pytest.mark.parametrize(("text", "named"), [("a’", "RIGHT SINGLE"), ("\x1bb", r"'\\x1b'")])
def test_a_character_outside_the_vocabulary_is_named(text, named):
    few_bytes = tokenizers.ByteLevelBPETokenizer({"a": 0, "b": 1}, []).to_str()
    for tokenizer in CharacterTokenizer("ab"), SubwordTokenizer(few_bytes, None, []):
        with pytest.raises(CheckpointError, match=named):
            tokenizer.encode(text)


def test_half_a_surrogate_pair_is_named(subword):
    with pytest.raises(CheckpointError, match=r"U\+DC80"):
        subword.encode("a\udc80")


def test_tokenizers_come_back_from_json(subword):
    for before in subword, CharacterTokenizer("ba\n", boundary=True):
        after = Tokenizer.from_json(json.loads(json.dumps(before.to_json())))
        assert after.encode("ab\n") == before.encode("ab\n")
        assert (after.bos, after.ends, after.boundary) == (before.bos, before.ends, before.boundary)


def test_sentencepiece_tokens_keep_their_space_and_their_bytes():
    library = tokenizers.Tokenizer(
        tokenizers.models.BPE(
            {"▁": 0, "a": 1, "▁a": 2, "<0x0A>": 3}, [("▁", "a")], byte_fallback=True
        )
    )
    library.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    library.decoder = tokenizers.decoders.Metaspace()
    library.enable_truncation(2)
    tokenizer = SubwordTokenizer(library.to_str(), None, [])
    assert [tokenizer.token_bytes(it) for it in tokenizer.encode("aa\n")] == [b" a", b"a", b"\n"]


@pytest.mark.hub
@pytest.mark.parametrize("name", ["gpt2", "HuggingFaceTB/SmolLM2-135M", "EleutherAI/pythia-70m"])
def test_a_long_text_encodes_as_the_library_does_in_one_piece(name):
    tokenizer = open_checkpoint(name).tokenizer
    library = tokenizers.Tokenizer.from_str(tokenizer.to_json()["spec"])
    text = "It's   the 日本 keeper\n\n  who climbed 123 stairs.\n<|endoftext|>" * 3000
    tokens = tokenizer.encode(text)
    assert tokens == library.encode(text, add_special_tokens=False).ids
    assert b"".join(map(tokenizer.token_bytes, tokens)) == text.encode()
