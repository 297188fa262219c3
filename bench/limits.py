"""What the machine can do with no model around it."""

import numpy as np
from inputs import best

BLOCK = [(128, 384), (128, 128), (128, 512), (512, 128)]  # the matrices of a layer of width 128


def read_weights() -> float:
    """One row times as many weights as a GPT-2 token reads: bound by memory bandwidth."""
    weights, row = np.full((160_850, 768), 0.5, np.float32), np.ones(768, np.float32)
    return best(lambda: weights @ row, 20)


def multiply() -> float:
    square = np.full((2048, 2048), 0.5, np.float32)
    return best(lambda: square @ square) * 100e9 / (2 * 2048**3)


def products(*shapes: tuple[int, ...]) -> float:
    """Products of these shapes, each (…, rows, inner, columns), and nothing else."""
    arrays = [
        [np.full((*lead, *shape), 0.5, np.float32) for shape in ((m, k), (k, n), (m, n))]
        for *lead, m, k, n in shapes
    ]
    return best(lambda: [np.matmul(*operands) for operands in arrays], 100)


def bundled_token() -> float:
    return products(*[(1, *matrix) for matrix in BLOCK] * 4)


def bundled_window() -> float:
    """Three layers for all 128 rows, and the fourth's queries, keys and values."""
    layer = [(128, *matrix) for matrix in BLOCK] + [(4, 128, 32, 128), (4, 128, 128, 32)]
    return products(*layer * 3, layer[0])


def training_step() -> float:
    """Each product of 12 texts of 64 tokens, and the two that its gradient takes."""
    forward = [(768, *matrix) for matrix in BLOCK] + [(48, 64, 32, 64), (48, 64, 64, 32)]
    backward = [s for *lead, m, k, n in forward for s in ((*lead, m, n, k), (*lead, k, m, n))]
    return products(*(forward + backward) * 4)
