"""A whole GPT on one page of Scheme. `Image.open()` gives it to Python."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lispllm.image import Image
    from lispllm.scheme import LispError

__all__ = ["Image", "LispError"]


def __getattr__(name: str) -> object:
    """Import on first use, so that the command is ready for Ctrl+C before numpy loads."""
    if name not in __all__:
        raise AttributeError(f"module 'lispllm' has no attribute {name!r}")
    from lispllm.image import Image
    from lispllm.scheme import LispError

    return Image if name == "Image" else LispError


def load_ipython_extension(shell: object) -> None:
    """`%load_ext lispllm`."""
    from lispllm.notebook import register

    register(shell)
