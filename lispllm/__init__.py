"""A whole GPT on one page of Scheme. `Image.open()` gives it to Python."""

from lispllm.image import Image
from lispllm.scheme import LispError

__all__ = ["Image", "LispError"]


def load_ipython_extension(shell: object) -> None:
    """`%load_ext lispllm`."""
    from lispllm.notebook import register

    register(shell)
