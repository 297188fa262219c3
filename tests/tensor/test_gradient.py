"""Every operation's gradient rule, against central differences."""

import gc
import weakref

import numpy as np
import pytest

from lispllm.tensor import Engine, TensorError
from lispllm.tensor.graph import Op, ancestry, size
from lispllm.tensor.leaves import constant, ids, scalar
from lispllm.tensor.ops import elementwise as each
from lispllm.tensor.ops import hidden, layout, linear, rowwise
from lispllm.tensor.ops.layout import Part

ROWS = size("rows", 3)


def heads_of(x, blocks):
    return [hidden.split(x, attrs=(2, (block,))) for block in blocks]


def joined(pieces):
    return layout.concat(*pieces, attrs=(-1,))


def positive(x):
    return each.add(each.mul(x, x), scalar(0.5))


def along(op, *attrs):
    return lambda x: op(x, attrs=attrs)


MATRIX, ROW, COLUMN, SQUARE = (ROWS, 4), (4,), (ROWS, 1), (ROWS, ROWS)
UNARY = ["neg", "absolute", "exp", "sin", "cos", "tanh", "sigmoid", "relu", "erf", "sign"]
BINARY = ["add", "sub", "mul", "maximum", "greater", "equal"]

CASES = {name: (getattr(each, name), [MATRIX]) for name in UNARY}
CASES |= {
    f"{name} of {other}": (getattr(each, name), [MATRIX, dims])
    for name in BINARY
    for other, dims in {"a matrix": MATRIX, "a row": ROW, "a column": COLUMN, "one": ()}.items()
}
CASES |= {
    "div": (lambda a, b: each.div(a, positive(b)), [ROW, MATRIX]),
    "power": (lambda a, b: each.power(positive(a), b), [MATRIX, ROW]),
    "gelu": (lambda x: each.gated(each.gate(x), x), [MATRIX]),
    "log": (lambda x: each.log(positive(x)), [MATRIX]),
    "sqrt": (lambda x: each.sqrt(positive(x)), [MATRIX]),
    "where": (lambda a, b: each.where(each.greater(a, scalar(0)), a, b), [MATRIX, ROW]),
    "matmul": (linear.matmul, [MATRIX, (4, 5)]),
    "matmul of a vector": (linear.matmul, [ROW, (4, 5)]),
    "matmul by a vector": (linear.matmul, [MATRIX, ROW]),
    "matmul of two vectors": (linear.matmul, [ROW, ROW]),
    "matmul of a stack": (linear.matmul, [(2, 3, 4), (4, 5)]),
    "matmul of two stacks": (linear.matmul, [(2, 3, 4), (2, 4, 5)]),
    "rows": (lambda x: linear.take(x, ids(np.array([2, 0, 2])), attrs=(-2,)), [(5, 4)]),
    "columns": (lambda x: linear.take(x, ids(np.array([3, 3])), attrs=(-1,)), [MATRIX]),
    "columns of a product": (
        lambda x, w: linear.take(linear.matmul(x, w), ids(np.array([1, 0])), attrs=(-1,)),
        [MATRIX, (4, 5)],
    ),
    "slice": (along(layout.cut, -1, 0, 4, 2), [MATRIX]),
    "slice of time": (along(layout.cut, -2, 1, 3, 1), [MATRIX]),
    "index": (along(layout.index, -2, 1), [MATRIX]),
    "last": (along(layout.last, -2), [MATRIX]),
    "stretch": (along(layout.stretch, 1, (2, 3)), [(8,)]),
    **{
        f"stretches from 0 and {start}": (
            lambda x, start=start: each.mul(
                *[layout.stretch(x, attrs=(i, (3,))) for i in (0, start)]
            ),
            [(8,)],
        )
        for start in (0, 2, 3, 4)
    },
    "a block within a slice": (
        lambda x: each.mul(*heads_of(x, [0]), layout.cut(x, attrs=(-1, 1, 3, 1))),
        [MATRIX],
    ),
    "transpose": (layout.transpose, [MATRIX]),
    "new axis": (along(layout.new_axis, -2), [MATRIX]),
    "reshape": (along(layout.reshape, 1, (2, 2)), [MATRIX]),
    "flatten": (along(layout.reshape, 0, (12,)), [MATRIX]),
    "broadcast": (lambda x: layout.sized(layout.broadcast, [x], x.lead, MATRIX), [ROW]),
    "concat": (lambda a, b: joined([a, b, a]), [MATRIX, COLUMN]),
    "concat of rows": (lambda a, b: layout.concat(a, b, attrs=(-2,)), [MATRIX, (2, 4)]),
    "siblings": (lambda x: joined(map(each.tanh, heads_of(x, [0, 1, 2]))), [(ROWS, 6)]),
    "siblings that repeat": (lambda x: joined(map(each.exp, heads_of(x, [1, 1, 0]))), [MATRIX]),
    "siblings of two kinds": (
        lambda x, w, other: joined([*(linear.matmul(x, h) for h in heads_of(w, [0, 2])), other]),
        [MATRIX, (4, 6), (ROWS, 2)],
    ),
    "siblings with a shared part": (
        lambda x, shared: joined([each.mul(h, shared) for h in heads_of(x, [0, 1])]),
        [MATRIX, (2,)],
    ),
    "one sibling read again": (
        lambda x: (lambda hs: each.mul(rowwise.total(joined(hs), attrs=(-1,)), hs[1]))(
            [each.tanh(h) for h in heads_of(x, [0, 1])]
        ),
        [MATRIX],
    ),
    "softmax": (rowwise.softmax, [MATRIX]),
    "log-softmax": (rowwise.log_softmax, [MATRIX]),
    "causal-mask": (lambda x: each.exp(rowwise.causal_mask(x)), [SQUARE]),
    "top-k": (lambda x: each.exp(rowwise.keep_top(x, attrs=(2, None))), [MATRIX]),
    "layernorm": (along(rowwise.normalize, True, 1e-5), [MATRIX]),
    "layernorm of one row": (along(rowwise.normalize, True, 1e-5), [ROW]),
    "rmsnorm": (along(rowwise.normalize, False, 1e-5), [MATRIX]),
    "cross-entropy": (lambda x: rowwise.cross_entropy(x, ids(np.array([1, 3, 0]))), [MATRIX]),
}
CASES |= {
    f"{op.name} along {axis}": (along(op, axis), [MATRIX])
    for op in (rowwise.total, rowwise.mean, rowwise.largest)
    for axis in (-1, -2)
}


def inputs_for(shapes, batched):
    """Entries a tenth or more apart and off zero, so that no step crosses a kink."""
    leads = [(size("lanes", 2),) if i in batched else () for i in range(len(shapes))]
    full = [[getattr(d, "value", d) for d in a + b] for a, b in zip(leads, shapes, strict=True)]
    counts = [int(np.prod(shape)) for shape in full]
    pool = (np.random.default_rng(0).permutation(sum(counts)) - sum(counts) // 2 + 0.5) * 0.05
    parts = np.split(pool, np.cumsum(counts)[:-1])
    return [part.reshape(shape) for part, shape in zip(parts, full, strict=True)], leads


def check(function, shapes, batched=(), plain=False):
    arrays, leads = inputs_for(shapes, batched)

    def build(values):
        leaves = list(map(constant, values, shapes, leads))
        y = function(*leaves)
        mix = constant(np.random.default_rng(1).normal(size=y.shape), y.dims)
        total = rowwise.reduced(rowwise.total, each.mul(y, mix))
        return hidden.lane_mean(total) if total.lead else total, leaves

    gradients = Engine(plain).gradients(*build(arrays))
    oracle, step = Engine(plain=True), 0.004
    for i, array in enumerate(arrays):
        assert np.shape(gradients[i].value) == array.shape
        for seed in range(2):
            direction = np.random.default_rng(seed).uniform(-1, 1, array.shape)
            up, down = (
                oracle.value(build([a + s * direction if a is array else a for a in arrays])[0])
                for s in (step, -step)
            )
            slope = float((gradients[i].value * direction).sum())
            assert slope == pytest.approx((up - down) / (2 * step), rel=5e-3, abs=5e-3)


@pytest.mark.parametrize("name", CASES)
def test_the_rule_agrees_with_finite_differences_alone_and_in_batches(name):
    function, shapes = CASES[name]
    check(function, shapes, plain=True)
    for batched in {(), (0,), (len(shapes) - 1,), tuple(range(len(shapes)))}:
        check(function, shapes, batched)


def test_the_checker_rejects_a_wrong_rule():
    wrong = each.Elementwise("tanh", np.tanh, lambda g, y, x: each.mul(g, y))
    with pytest.raises(AssertionError):
        check(wrong, [MATRIX])


def test_every_operation_with_a_rule_has_a_case():
    built = [f(*map(constant, inputs_for(s, ())[0], s)) for f, s in CASES.values()]
    covered = {t.op for t in ancestry(built)}
    made_by_the_planner = {hidden.merge, hidden.select, hidden.interleave, hidden.lane_mean}
    ruled = {
        op
        for module in (each, hidden, layout, linear, rowwise)
        for op in vars(module).values()
        if isinstance(op, Op)
        and (isinstance(op, Part) or getattr(op, "rules", type(op).gradient is not Op.gradient))
    }
    assert {op.name for op in ruled - covered - made_by_the_planner} == set()


@pytest.mark.parametrize("plain", [False, True])
def test_equal_intermediates_are_separate_targets(plain):
    w = constant([1.0, 2.0])
    a, b = each.mul(w, scalar(2)), each.mul(w, scalar(2))
    y = rowwise.reduced(rowwise.total, each.mul(a, b))
    for_a, for_w, unread = Engine(plain).gradients(y, [a, w, constant([5.0])])
    assert (for_a.value.tolist(), for_w.value.tolist()) == ([2, 4], [8, 16])
    assert unread.value.tolist() == [0]


def test_a_computed_intermediate_still_passes_the_gradient_on():
    engine, w = Engine(), constant(3.0)
    middle = each.mul(w, w)
    top = each.mul(middle, scalar(5))
    engine.force([middle, top])
    assert [float(g.value) for g in engine.gradients(top, [w, middle])] == [30, 5]


def test_a_number_built_from_none_of_the_targets_is_refused():
    with pytest.raises(TensorError, match="not computed from"):
        Engine().gradients(each.exp(constant(1.0)), [constant(1.0)])


def test_only_a_scalar_is_differentiated():
    with pytest.raises(TensorError, match=r"one number.*\[2\]"):
        Engine().gradients(x := constant([1.0, 2.0]), [x])


def test_a_plan_does_not_keep_the_weights_that_it_was_made_for():
    engine, w = Engine(), constant(np.ones(4))
    alive = weakref.ref(w.feeds[0])
    engine.gradients(rowwise.reduced(rowwise.total, each.mul(w, w)), [w])
    del w
    gc.collect()
    assert engine.plans
    assert alive() is None
