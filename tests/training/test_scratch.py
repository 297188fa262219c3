"""The scalar autograd engine and the list primitives, against the tensor versions."""

import numpy as np
import pytest

from lispllm import Image, LispError

RANDOM = np.random.default_rng(0)
MATRIX = RANDOM.normal(size=(3, 5))
ON_TENSORS = "(v+ +) (v- -) (v* *) (v/ /) (vexp exp) (vlog log) (vsqrt sqrt) (vrelu relu)"
PRIMITIVES = ["matmul", "softmax", "layernorm", "gelu", "causal-mask", "transpose"]


def loaded(model=None):
    image = Image.open(model) if model else Image.open()
    image.lisp.error = lambda note: None
    image.eval("(load-scratch 'autograd) (load-scratch 'primitives)")
    return image


@pytest.fixture(scope="module")
def image():
    return loaded()


@pytest.mark.parametrize(
    "body",
    [
        "(v+ x y x 2)",
        "(v- x y)",
        "(v* x (v* y 3))",
        "(v/ x y)",
        "(vexp (v* x y))",
        "(vlog (v+ x y))",
        "(vsqrt (v* x y))",
        "(v+ (vrelu (v- x y)) (vrelu (v- y (v* 2 x))))",
        "(let ((shared (v* x y))) (v* (vexp shared) (v+ shared x)))",
        "(v- 0 (vlog (v/ (vexp x) (v+ (vexp x) (vexp y)))))",
        "(begin (vsqrt (v- y y)) (v* x y))",
    ],
)
@pytest.mark.parametrize("point", ["(0.7 1.9)", "(1.3 0.4)"])
def test_scalar_gradients_match_tensor_gradients(image, body, point):
    ours = image.eval(f"(scalar-gradient (lambda (x y) {body}) '{point})")
    theirs = image.eval(f"""
        (let ({ON_TENSORS} (xs (map tensor '{point})))
          (gradient (apply (lambda (x y) {body}) xs) xs))""")
    np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize(
    "f, slopes",
    [("(v* x (v+ x y))", [10, 3]), ("x", [1, 0]), ("5", [0, 0]), ("(v* x x)", [6, 0])],
)
def test_scalar_gradients_match_calculus(image, f, slopes):
    assert image.eval(f"(scalar-gradient (lambda (x y) {f}) '(3 4))") == slopes


def test_a_long_chain_is_differentiated_and_then_forgotten(image):
    chain = "(lambda (x) (fold (lambda (total i) (v+ total x)) 0 (iota 5000)))"
    assert image.eval(f"(scalar-gradient {chain} '(1))") == [5000]
    assert image.eval("tape") == []


@pytest.mark.parametrize(
    "name, arguments",
    [
        ("matmul", [MATRIX, RANDOM.normal(size=(5, 2))]),
        ("transpose", [MATRIX]),
        ("softmax", [MATRIX]),
        ("softmax", [MATRIX * 1000]),
        ("causal-mask", [MATRIX[:, :3]]),
        ("layernorm", [MATRIX, RANDOM.normal(size=5)]),
        ("layernorm", [MATRIX, RANDOM.normal(size=(2, 5))]),
        ("layernorm", [MATRIX / 1000, np.ones(5)]),
        ("layernorm", [np.ones((2, 5)), np.ones(5)]),
        ("gelu", [MATRIX * 2]),
        ("gelu", [MATRIX * 100]),
    ],
)
def test_a_list_primitive_matches_its_tensor_version(image, name, arguments):
    ours = image.eval(f"(on-lists list-{name})")(*arguments)
    np.testing.assert_allclose(ours, image.eval(name)(*arguments), rtol=1e-5, atol=2e-6)


def test_the_page_gives_the_same_logits_on_list_primitives(make_checkpoint):
    image = loaded(str(make_checkpoint()))
    expected = image.eval("(gpt '(5 9 2 7))")
    for name in PRIMITIVES:
        image.eval(f"(define {name} (on-lists list-{name}))")
    np.testing.assert_allclose(image.eval("(gpt '(5 9 2 7))"), expected, atol=1e-4)
    image.eval("(define (list-dot a b) 0)")  # it is the lists that the page now runs on
    assert not image.eval("(gpt '(5 9 2 7))").any()


def test_an_unknown_file_is_refused_with_the_choices(image):
    with pytest.raises(LispError, match="autograd or primitives"):
        image.eval("(load-scratch 'tensors)")


def test_a_gradient_taken_inside_another_leaves_it_whole(image):
    inner = "(car (scalar-gradient (lambda (y) (v* y y)) '(2)))"
    assert image.eval(f"(scalar-gradient (lambda (x) (v* (v* x x) {inner})) '(3))") == [24]


@pytest.mark.parametrize(
    "call", ["(list-matmul '((1 2)) '((3)))", "(list-layernorm '((1 2)) '(1))"]
)
def test_sizes_that_do_not_meet_are_refused(image, call):
    with pytest.raises(LispError, match="list-"):
        image.eval(call)
