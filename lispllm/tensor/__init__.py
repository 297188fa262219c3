"""Lazy float32 tensors: the graph, its operations, gradients, and the planner that runs them fast.

Read in this order: graph, ops, gradient, fusion, demand, program, plans, stepwise, alike,
engine, copies.
"""

from .engine import Engine
from .graph import Array, Size, Tensor, TensorError

__all__ = ["Array", "Engine", "Size", "Tensor", "TensorError"]
