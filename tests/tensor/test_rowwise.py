"""The shortcuts in softmax and the norms, against their definitions in float64."""

import numpy as np
import pytest

from lispllm.tensor import Engine
from lispllm.tensor.leaves import constant
from lispllm.tensor.ops.rowwise import normalize, softmax


@pytest.mark.parametrize("rows", [1, 3, 3000])
@pytest.mark.parametrize("top", [-500, -59, -19, 0, 59, 100, 1e4])
def test_softmax_keeps_small_probabilities_wherever_the_logits_lie(top, rows):
    logits = np.tile([0.0, -1, -55, -np.inf], (rows, 1))
    expected = np.exp(logits) / np.exp(logits).sum(-1, keepdims=True)
    logits[-1] += top
    np.testing.assert_allclose(Engine().value(softmax(constant(logits))), expected, rtol=1e-5)


@pytest.mark.parametrize("shape", [(1, 16), (9, 16), (300, 16), (2, 3, 16)])
@pytest.mark.parametrize("centre", [False, True])
def test_a_norm_is_the_same_at_every_size(shape, centre):
    x = np.random.default_rng(0).normal(0.01, 0.003, shape)  # small, so that epsilon matters
    centred = x - centre * x.mean(-1, keepdims=True)
    expected = centred / np.sqrt((centred**2).mean(-1, keepdims=True) + 1e-5)
    result = Engine().value(normalize(constant(x), attrs=(centre, 1e-5)))
    np.testing.assert_allclose(result, expected, atol=1e-5)
