import pytest

from lispllm.checkpoints import CheckpointError, corpora, read_corpus


@pytest.mark.parametrize(
    "saved",
    ["zoé\n\tava\n", "\ufeffzoé\r\n\tava\r\n", "zoé\r\tava\r", "zoé\n\tava", "zoe\u0301\n\tava\n"],
)
def test_a_corpus_reads_the_same_however_it_was_saved(tmp_path, saved):
    (tmp_path / "corpus").write_bytes(saved.encode())
    assert read_corpus(tmp_path / "corpus") == "zoé\n\tava\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"\x89PNG\r\n", "binary"), (b"a\0b\0", "binary"), (b"a" * 11, "limit of 10 characters")],
)
def test_a_binary_or_huge_file_is_refused(tmp_path, monkeypatch, content, message):
    monkeypatch.setattr(corpora, "MAX_CHARACTERS", 10)
    (tmp_path / "corpus").write_bytes(content)
    with pytest.raises(CheckpointError, match=message):
        read_corpus(tmp_path / "corpus")


def test_a_missing_corpus_lists_the_names_and_a_folder_is_refused(tmp_path):
    with pytest.raises(CheckpointError, match="shakespeare, names"):
        read_corpus("shakespear")
    with pytest.raises(CheckpointError, match="cannot read"):
        read_corpus(tmp_path)
