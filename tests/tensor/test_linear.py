"""The shortcuts for large products give the product."""

import numpy as np
import pytest

from lispllm.tensor import Engine
from lispllm.tensor.graph import size
from lispllm.tensor.leaves import constant
from lispllm.tensor.ops.layout import cut, transpose
from lispllm.tensor.ops.linear import matmul


@pytest.mark.parametrize("differ", [None, 0, 5])
def test_rows_that_are_equal_or_only_nearly_so(differ):
    random = np.random.default_rng(0)
    x, w = random.normal(size=(4, 6, 512)), random.normal(size=(512, 1024))
    x[:, :3] = x[0, :3]
    if differ is not None:
        x[2, 1, differ] += 1  # the fingerprint is blind to column 0
    product = matmul(constant(x, lead=(size("lanes", 4),)), constant(w))
    np.testing.assert_allclose(Engine().value(product), x @ w, atol=1e-3)


@pytest.mark.parametrize("shape", [(768, 768), (700, 1001), (1001, 700), (40, 2**14), (2**19, 1)])
@pytest.mark.parametrize("stored", ["as it is", "transposed", "in a wider matrix"])
def test_a_few_rows_by_a_large_matrix(shape, stored):
    random = np.random.default_rng(0)
    x, w = random.normal(size=(3, 2, shape[0])), random.normal(size=shape) / shape[0] ** 0.5
    matrix = {
        "as it is": constant(w),
        "transposed": transpose(constant(w.T.copy())),
        "in a wider matrix": cut(constant(np.hstack([w, w])), attrs=(-1, 0, shape[1], 1)),
    }[stored]
    np.testing.assert_allclose(Engine().value(matmul(constant(x), matrix)), x @ w, atol=1e-4)


@pytest.mark.filterwarnings("error")
def test_overflow_on_another_core_is_a_value_and_no_warning():
    product = matmul(constant(np.full((2, 768), 1e30)), constant(np.full((768, 768), 1e30)))
    assert np.isposinf(Engine().value(product)).all()
