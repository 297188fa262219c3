import gc
import weakref

import numpy as np

from lispllm.tensor import Engine
from lispllm.tensor.engine import COLLECT_BYTES
from lispllm.tensor.leaves import constant
from lispllm.tensor.ops.elementwise import neg


def test_a_cycle_that_outlived_a_collection_is_freed_by_later_work():
    engine, large = Engine(), constant(np.ones(COLLECT_BYTES // 2))
    cycle = [engine.value(neg(large))]
    cycle.append(cycle)
    held = weakref.ref(cycle[0])
    gc.collect()
    del cycle
    engine.collect_all_at = 0  # as if time had passed
    engine.value(neg(large))
    assert held() is None
