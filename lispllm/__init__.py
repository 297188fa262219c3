"""A whole GPT on one page of Scheme. `Image.open()` gives it to Python."""

from lispllm.image import Image
from lispllm.scheme import LispError

__all__ = ["Image", "LispError"]
