"""Text to train on: a file, or one of two corpora that download once."""

import os
import sys
import unicodedata
from pathlib import Path

from lispllm import paths
from lispllm.checkpoints.checkpoint import CheckpointError

MAX_CHARACTERS = 200_000_000

_GITHUB = "https://raw.githubusercontent.com/karpathy"
CORPORA = {  # name -> (address, sha256); both were put together by Andrej Karpathy
    "shakespeare": (
        f"{_GITHUB}/char-rnn/6f9487a6fe5b420b7ca9afb0d7c078e37c1d1b4e/data/tinyshakespeare/input.txt",
        "86c4e6aa9db7c042ec79f339dcb96d42b0075e16b8fc2e86bf0ca57e2dc565ed",
    ),
    "names": (
        f"{_GITHUB}/makemore/988aa59e4d8fefa526d06f3b453ad116258398d4/names.txt",
        "0a30b5557f192f32ab962680889aac5f6fda0f4cecf40a6d0b5694f58ea8cc4d",
    ),
}


def read_corpus(corpus: str | Path) -> str:
    """The text, the same however it was saved: accents composed, and each line ending in \\n."""
    path = _download(str(corpus)) if corpus in CORPORA else Path(os.path.expanduser(corpus))
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_CHARACTERS + 1)
    except FileNotFoundError:
        raise CheckpointError(
            f"there is no corpus {corpus}: give a text file, or one of {', '.join(CORPORA)}"
        ) from None
    except OSError as error:
        raise CheckpointError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise CheckpointError(f"{path} is binary, or text that was not saved as UTF-8")
    if len(text) > MAX_CHARACTERS:
        raise CheckpointError(f"{path} is past the limit of {MAX_CHARACTERS:,} characters")
    text = unicodedata.normalize("NFC", text)
    return text if text.endswith("\n") or not text else text + "\n"


def _download(name: str) -> Path:
    import pooch

    address, checksum = CORPORA[name]
    folder = paths.cache_folder() / "corpora"
    try:
        return Path(
            pooch.retrieve(
                address, checksum, f"{name}.txt", folder, progressbar=sys.stderr.isatty()
            )
        )
    except ValueError:
        problem = "what arrived has the wrong checksum"
    except OSError as error:  # the errors of requests are among these
        problem = error.strerror or f"no answer, or a refusal ({type(error).__name__})"
    raise CheckpointError(
        f"cannot download the corpus {name} into {folder}: {problem}. "
        f"Fetch {address} yourself and give its path"
    )
