"""Weights, tokenizers and corpora from a folder or the hub, and the file that holds an image."""

from lispllm.checkpoints.checkpoint import Checkpoint, CheckpointError, Config, Layout, lay_out
from lispllm.checkpoints.container import check_destination, read_image, write_image
from lispllm.checkpoints.corpora import read_corpus
from lispllm.checkpoints.loading import image_file, open_checkpoint
from lispllm.checkpoints.tokenizer import CharacterTokenizer, SubwordTokenizer, Tokenizer

__all__ = [
    "CharacterTokenizer",
    "Checkpoint",
    "CheckpointError",
    "Config",
    "Layout",
    "SubwordTokenizer",
    "Tokenizer",
    "check_destination",
    "image_file",
    "lay_out",
    "open_checkpoint",
    "read_corpus",
    "read_image",
    "write_image",
]
