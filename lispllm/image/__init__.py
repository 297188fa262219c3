"""The live image: Scheme, tensors and a model, joined. Every front end is a thin layer over it."""

from .display import Labelled, Progress
from .image import Image
from .streaming import Step

__all__ = ["Image", "Labelled", "Progress", "Step"]
