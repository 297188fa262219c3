"""The shortcuts for large products give the product."""

import numpy as np
import pytest

from lispllm.tensor import Engine
from lispllm.tensor.graph import size
from lispllm.tensor.leaves import constant
from lispllm.tensor.ops.layout import transpose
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


def test_a_few_rows_by_a_large_transposed_table():
    random = np.random.default_rng(0)
    x, table = random.normal(size=(3, 2, 512)), random.normal(size=(8192, 512))
    product = matmul(constant(x), transpose(constant(table)))
    np.testing.assert_allclose(Engine().value(product), x @ table.T, atol=1e-3)
