"""A replayed procedure against --plain, where every call runs."""

import random

import pytest
from numpy.testing import assert_allclose

from lispllm import Image, LispError

MLP = "(define mlp (let ((old mlp)) (lambda (x layer) (let ((y (old x layer))) {}))))"

# A definition, whether it can be replayed, and then something that changes its answer.
EDITS = [
    ("#t", True, "(define gelu relu)"),
    ("#t", True, "(set! ablated '((0 . 1)))"),
    ("#t", True, "(set! tok-emb (scale tok-emb 2))"),
    ("#t", True, "(set-weight! 'wo (scale (weight 'wo 1) 2) 1)"),
    ("#t", True, "(set-all-weights! (scale (all-weights) 0.9))"),
    ("#t", True, "(set-cdr! layers '())"),
    ("#t", True, "(define (map f l) (reverse (fold (lambda (r x) (cons (f (car l)) r)) '() l)))"),
    ("(set! ablated (list (cons 0 1)))", True, "(set-cdr! (car ablated) 2)"),
    ("(set-weight! 'g (tensor 2))" + MLP.format("(mul y g)"), True, "(set-weight! 'g (tensor 3))"),
    ("(define g (tensor 2))" + MLP.format("(mul y g)"), True, "(set! g (tensor 3))"),
    ("(define g 2)" + MLP.format("(apply * (list y g g))"), True, "(set! g 2.5)"),
    ("(define (g) '(2))" + MLP.format("(scale y (car (g)))"), True, "(set-car! (g) 3)"),
    (MLP.format("(* y (positions y) (ones (n-rows y) 16))"), True, "(define ones zeros)"),
    # A weight that was read earlier stays as it was then.
    (
        "(define w (wo (car layers)))" + MLP.format("(matmul y w)"),
        False,
        "(set-all-weights! (scale (all-weights) 0.9))",
    ),
    (
        "(define g (vector 2))" + MLP.format("(scale y (vector-ref g 0))"),
        False,
        "(vector-fill! g 3)",
    ),
    (
        "(define g (let ((n 2)) (lambda new (unless (null? new) (set! n 3)) n)))"
        + MLP.format("(scale y (g))"),
        False,
        "(g 'more)",
    ),
    ("(define g (make-parameter 2))" + MLP.format("(scale y (g))"), False, "(define (g) 3)"),
    ("(define n 1)" + MLP.format("(set! n (* n 1.01)) (scale y n)"), False, "#t (set! n 3)"),
    (MLP.format("(add y (randn 16))"), False, "(seed! 1)"),
    (
        MLP.format("(if (< (sum (mul (wo layer) (wo layer))) 100) y (neg y))"),
        False,
        "(set-all-weights! (scale (all-weights) 3))",
    ),
]

# Each depends on the text in a way that its graph does not show.
LOOKING = [
    "(if (> (length tokens) 4) (old tokens) (neg (old tokens)))",
    "(if (equal? (length tokens) 4) (old tokens) (neg (old tokens)))",
    "(if (memv (length tokens) '(3 5)) (old tokens) (neg (old tokens)))",
    "(if (member (list (length tokens)) '((3) (5))) (old tokens) (neg (old tokens)))",
    "(if (even? (car tokens)) (old tokens) (neg (old tokens)))",
    "(if (null? (cddr tokens)) (old tokens) (neg (old tokens)))",
    "(let ((y (old tokens))) (if (positive? (sum y)) y (neg y)))",
    "(let ((y (old tokens))) (scale y (n-cols (transpose y))))",
    "(let ((y (old tokens))) (add y (row y -2)))",
    "(let ((y (old tokens))) (add y (sum (concat (list y y) 0))))",
    "(let ((y (old tokens))) (scale y (n-rows (concat (list y y) 0))))",
    "(add (fold add (old tokens) (iota 600 1e-6 1e-6)) (old tokens))",
    "(old (reverse tokens))",
    "(add (old tokens) (mean (old '(1 2 3)) 0))",
]


@pytest.fixture(scope="module")
def folder(make_checkpoint):
    return make_checkpoint()


@pytest.fixture
def images(folder):
    opened = [Image.open(folder, plain=plain, seed=0) for plain in (False, True)]
    for image in opened:
        image.lisp.error = lambda note: None
    return opened


def both(images, source):
    ours, plain = (image.eval(source) for image in images)
    assert_allclose(ours, plain, rtol=1e-4, atol=1e-4)
    return ours


def texts(count):
    chance = random.Random(count)
    lengths = [chance.randint(2, 6) for _ in range(count)]
    return [f"'({' '.join(str(chance.randrange(257)) for _ in range(n))})" for n in lengths]


def replays(image):
    kept = image.lisp.namespace["replay"].kept
    return sum(r.replays for (f, _), r in kept.items() if f is image.lisp["gpt"])


@pytest.mark.parametrize(("setup", "replayed", "change"), EDITS)
def test_a_change_to_anything_that_the_page_reads_is_followed(images, setup, replayed, change):
    for image in images:
        image.eval(setup)
    for text in texts(6):
        before = both(images, f"(gpt {text})")
    assert bool(replays(images[0])) == replayed
    for image in images:
        image.eval(change)
    assert abs(both(images, f"(gpt {text})") - before).max() > 1e-3
    for text in texts(8):
        both(images, f"(last-row (gpt {text}))")


@pytest.mark.parametrize("body", LOOKING)
def test_a_procedure_that_looks_at_its_text_runs_each_time(images, body):
    for image in images:
        image.eval(f"(define old gpt) (define (gpt tokens) {body})")
    for text in texts(12):
        both(images, f"(gpt {text})")
    assert not replays(images[0])


@pytest.mark.parametrize("architecture", ["gpt2", "llama", "gpt-neox"])
def test_every_architecture_is_replayed_while_it_streams(make_checkpoint, architecture):
    folder = make_checkpoint(architecture)
    ours, plain = (Image.open(folder, plain=plain, seed=0) for plain in (False, True))
    written = [image.stream([5, 6], 12, lambda step: None, True) for image in (ours, plain)]
    assert written[0] == written[1]
    assert replays(ours) >= len(written[0]) - 2 > 0


def test_a_first_text_that_equals_its_places_is_not_taken_for_them(images):
    for text in ["'(0 1 2)"] * 3 + texts(6):
        both(images, f"(gpt {text})")
    assert replays(images[0])


@pytest.mark.parametrize("use", ["(scale y (n-rows held))", "(add y (mean held 0))"])
def test_a_held_tensor_keeps_its_length_though_the_first_text_had_it_too(images, use):
    for image in images:
        image.eval("(define held (detach (embed '(1 2 3))))" + MLP.format(use))
    for text in ["'(4 5 6)"] * 3 + texts(6):
        both(images, f"(gpt {text})")
    assert replays(images[0])


@pytest.mark.parametrize("unused", ["(row y 3)", "(+ y (ones 4 1))", "(add y held)"])
def test_an_unused_value_that_fits_only_some_lengths_is_still_an_error(images, unused):
    images[0].eval("(define held (embed '(1 2 3 4)))" + MLP.format(f"{unused} y"))
    images[0].eval("(do ((i 0 (+ i 1))) ((= i 5)) (gpt '(5 6 7 8)))")
    with pytest.raises(LispError, match=r"\[2 × 16\]"):
        images[0].eval("(gpt '(5 6))")


def test_effects_happen_once_for_each_call(images):
    image, printed = images[0], []
    image.lisp.output = printed.append
    image.eval(MLP.format("(display (id layer)) y") + "(generate '(1 2) 10)")
    assert "".join(printed) == "01" * 10


def test_gradients_probes_and_odd_texts_see_through_a_replay(images):
    for text in texts(4):
        both(images, f"(gpt {text})")
    for source in [
        "(gradient (sum (tanh (gpt '(4 2 7)))) (wq (car (heads (car layers)))))",
        "(gradient (sum (tanh (gpt '(4 2 7)))) tok-emb)",
        "(gradient (sum (tanh (gpt '(4 2 7)))) (all-weights))",
        "(capture '(neurons layer 1) (gpt '(4 2 7)))",
        "(with-replaced 'mlp 0 (gpt '(4 2 7)))",
        "(neg (gpt '(0 1 2)))",  # one feed stands for both the tokens and their places
        "(neg (gpt '(2 1 0)))",
        "(gpt '(9))",
        *[f"(unbatch (gpt (batch '({'(1 2 3) ' * n}(4 5 {n})))))" for n in range(4)],
    ]:
        both(images, source)
    assert replays(images[0]) > 6


@pytest.mark.parametrize("text", ["'(1 257)", "(iota 33 1)", "'(1 2.0)", "'(1 2 . 3)"])
def test_a_bad_text_gets_the_error_that_a_run_gives(images, text):
    messages = []
    for image in images:
        image.eval("(generate '(1 2) 4)")
        with pytest.raises(LispError) as caught:
            image.eval(f"(gpt {text})")
        messages.append(str(caught.value))
    assert messages[0] == messages[1]
