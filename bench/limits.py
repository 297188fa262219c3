"""What the machine can do with no model around it."""

import numpy as np
from inputs import best


def read_weights() -> float:
    """One row times as many weights as a GPT-2 token reads: bound by memory bandwidth."""
    weights, row = np.full((160_850, 768), 0.5, np.float32), np.ones(768, np.float32)
    return best(lambda: weights @ row, 20)


def multiply() -> float:
    square = np.full((2048, 2048), 0.5, np.float32)
    return best(lambda: square @ square) * 100e9 / (2 * 2048**3)
