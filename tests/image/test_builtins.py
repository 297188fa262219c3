"""The tensor builtins against numpy, and what they say to bad input."""

import itertools
import math

import numpy as np
import pytest

from lispllm import Image, LispError
from lispllm.scheme import from_lisp_list

A = np.array([[1, -2, 3], [0.5, 4, -1]], np.float32)
V = np.array([2, 1, 3], np.float32)


@pytest.fixture(scope="module")
def image(make_checkpoint):
    image = Image.open(make_checkpoint())
    image.lisp.output = image.lisp.error = lambda text: None
    image["a"], image["v"] = A, V
    return image


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


STANDARD = (A - A.mean(1, keepdims=True)) / np.sqrt(A.var(1, keepdims=True) + 1e-5)
INF = math.inf

VALUES = {
    "(add a v)": A + V,
    "(sub 1 a)": 1 - A,
    "(mul a (row-sum a))": A * A.sum(1, keepdims=True),
    "(div a v)": A / V,
    "(scale a 1/2)": A / 2,
    "(+ a v 1)": A + V + 1,
    "(- (* a a))": -A * A,
    "(sqrt (abs a))": np.sqrt(abs(A)),
    "(expt v 2)": V**2,
    "(minimum a 1)": np.minimum(A, 1),
    "(where (greater a 0) a v)": np.where(A > 0, A, V),
    "(relu a)": np.maximum(A, 0),
    "(gelu a)": 0.5 * A * (1 + np.tanh(math.sqrt(2 / math.pi) * (A + 0.044715 * A**3))),
    "(silu a)": A / (1 + np.exp(-A)),
    "(erf a)": np.vectorize(math.erf)(A),
    "(matmul a (transpose a))": A @ A.T,
    "(matmul a v)": A @ V,
    "(matmul v (transpose a))": V @ A.T,
    "(dot v v)": 14,
    "(softmax a)": softmax(A),
    "(softmax (scale a 1000))": [[0, 0, 1], [0, 1, 0]],
    "(row (softmax (add (zeros 3000 3) (scale v 100))) 7)": [0, 0, 1],
    "(row (softmax (add (zeros 3000 3) (sub v 200))) 7)": softmax(V),
    "(row (softmax (add (zeros 3000 3) v)) 7)": softmax(V),
    "(log-softmax a)": np.log(softmax(A)),
    "(cross-entropy a '(2 0))": -np.log(softmax(A))[[0, 1], [2, 0]],
    "(causal-mask (ones 2 2))": [[1, -INF], [1, 1]],
    "(layernorm a)": STANDARD,
    "(layernorm a (stack (list v (neg v))))": STANDARD * V - V,
    "(rmsnorm a v)": A / np.sqrt((A * A).mean(1, keepdims=True) + 1e-5) * V,
    "(top-k v 2)": [2, -INF, 3],
    "(top-k v 9)": V,
    "(top-p v 0.6)": [-INF, -INF, 3],
    "(top-p v 0.7)": [2, -INF, 3],
    "(top-p v 1)": V,
    "(sum a)": A.sum(),
    "(sum a 0)": A.sum(0),
    "(mean a -1)": A.mean(1),
    "(mean '(1 2))": 1.5,
    "(amax a 1)": A.max(1),
    "(amin a)": -2,
    "(norm a 1)": np.linalg.norm(A, axis=1),
    "(argmax v)": 2,
    "(argsort v)": [2, 0, 1],
    "(rows a '(1 1 0))": A[[1, 1, 0]],
    "(columns a '(2 0))": A[:, [2, 0]],
    "(column a 1)": A[:, 1],
    "(row a -2)": A[0],
    "(last-row a)": A[1],
    "(slice a 1 0 3 2)": A[:, ::2],
    "(reshape a 3 2)": A.reshape(3, 2),
    "(transpose (reshape a 1 2 3) 0 2)": A.reshape(1, 2, 3).T,
    "(flatten a)": A.ravel(),
    "(concat (list a a))": np.hstack([A, A]),
    "(concat (list a a) 0)": np.vstack([A, A]),
    "(concat (list v v))": np.hstack([V, V]),
    "(one-hot '(1 0) 3)": [[0, 1, 0], [1, 0, 0]],
    "(eye 2)": np.eye(2),
    "(positions a)": [[0], [1]],
    "(tensor->list (tensor '((1 2) (3 4))))": [[1, 2], [3, 4]],
    "(tensor-ref a 1 2)": -1,
    "(list (n-rows a) (n-cols a) (length (shape v)))": [2, 3, 1],
    "(unbatch (add (batch (list v (neg v))) a))": [A + V, A - V],
    "(gradient (sum (mul v v)) v)": 2 * V,
}


@pytest.mark.parametrize("source", VALUES)
def test_the_value_is_numpys(image, source):
    result = image.eval(source)
    assert np.shape(result) == np.shape(VALUES[source])
    np.testing.assert_allclose(result, VALUES[source], rtol=1e-4, atol=1e-5)


ERRORS = {
    "(matmul a a)": r"cannot multiply \[2 × 3\] by \[2 × 3\]: 3 columns meet 2 rows",
    "(add a (transpose a))": r"\[2 × 3\] with \[3 × 2\]",
    "(concat (list a (transpose a)))": r"\[2 × 3\] and \[3 × 2\]",
    "(reshape a 4 2)": r"\[2 × 3\] and \[4 × 2\]",
    "(causal-mask a)": "square",
    "(row a 2)": "out of range",
    "(slice a 0 1 3)": "not within",
    "(sum a 2)": "no axis 2",
    "(tensor '((1 2) (3)))": "differ in length",
    "(zeros 1000000 1000000)": "over the limit",
    "(randn 1000000 1000000)": "over the limit",
    "(matmul (ones 100000 1) (ones 1 100000))": "over the limit",
    "(gpt '(1 257))": "token id 257 is out of range",
    "(gpt '(-1))": "token id -1 is out of range",
    "(gpt '())": "at least one token",
    "(gpt (iota 33))": "position 32 is out of range",
    "(decode '(300))": "token id 300",
    "(sample (div (zeros 3) 0))": "NaN",
    "(argmax (div (zeros 3) 0))": "NaN",
    "(sample a)": "one row",
    "(top-k v 0)": "from 1",
    "(item (sum (gpt (batch '((1 2) (3 4))))))": "batch",
    "(batch '((1 2) (3)))": "one length",
    "(guard (e (#t (error 'caught))) (matmul a a))": "caught",
}


@pytest.mark.parametrize("source", ERRORS)
def test_the_error_names_the_cause(image, source):
    with pytest.raises(LispError, match=ERRORS[source]):
        image.eval(source)


def test_random_tensors_are_drawn_anew_and_follow_the_seed(image):
    first, second = image.eval("(seed! 1) (list (randn 4000) (randn 4000))")
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.06
    assert abs(first.mean()) < 0.06
    assert first.std() == pytest.approx(1, abs=0.05)
    np.testing.assert_array_equal(image.eval("(seed! 1) (randn 4000)"), first)


def test_samples_follow_the_softmax(image):
    draws = image.eval("(seed! 2) (map (lambda (i) (sample v)) (iota 4000))")
    np.testing.assert_allclose(np.bincount(draws) / 4000, softmax(V), atol=0.02)


def test_a_tensor_prints_as_a_summary_and_not_as_its_numbers(image):
    text = str(image.display.picture(image.evaluate("(randn 300 200)")))
    assert "300 × 200" in text
    assert "mean" in text
    assert len(text.splitlines()) < 12


def test_every_builtin_meets_any_arguments_with_a_value_or_an_error_of_ours(make_checkpoint):
    image = Image.open(make_checkpoint())
    lisp = image.lisp
    lisp.output = lisp.error = lambda text: None
    values = from_lisp_list(
        image.evaluate("""(list -1 2 0.5 'x "s" #f '() '(1 2) (ones 2 2) (ones 0) (ones 2 0)
                                (tensor 1) (list (ones 2) (tensor 1)) (car layers))""")
    )
    ours = {"tensors", "primitives", "batches", "chance", "model_builtins", "graph"}
    entries = [
        (procedure, entry)
        for procedure, entry in lisp.builtins.items()
        if entry.function.__module__.rpartition(".")[2] in ours
    ]
    assert len(entries) > 80
    start, leaks = lisp.snapshot(), set()
    for procedure, entry in entries:
        least, most = entry.arity
        with pytest.raises(LispError, match=f"^{entry.name.replace('?', '.')}: expected"):
            lisp.call(procedure, *[1] * (most + 1) if most < 9 else [object()] * (least + 1))
        for args in itertools.product(values, repeat=min(max(least, 1), most, 2)):
            try:
                image.compute([lisp.call(procedure, *args, *[1] * (least - len(args)))])
            except LispError as error:
                if type(error.__cause__) in (TypeError, ValueError, IndexError, AttributeError):
                    leaks.add(f"{entry.name}: {error.message}")
            lisp.restore(start)
    assert leaks == set()
