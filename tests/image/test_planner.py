"""The tuned path against --plain, over edits that keep causality and edits that break it."""

import itertools
import random
import re

import numpy as np
import pytest

from lispllm import Image
from lispllm.scheme import Interrupted
from lispllm.tensor import alike, cores, plans, program, stepwise

HEAD = """(define (head h x)
  (let* ((q (linear x (wq h) (bq h))) (k (linear x (wk h) (bk h))) (v (linear x (wv h) (bv h)))
         (scores (matmul q (transpose k))))
    {}))"""
MLP = """(define (mlp x layer)
  (let ((y (linear (relu (linear x (w-up layer) (b-up layer))) (w-down layer) (b-down layer))))
    (tanh {})))"""

CAUSAL = [
    "(define gelu relu)",
    "(set! ablated '((0 . 1) (1 . 0) (1 . 3)))",
    "(set! ablated '((1 . 0) (1 . 1) (1 . 2) (1 . 3)))",
    "(define (softmax s) (let ((e (exp (sub s (row-max s))))) (div e (row-sum e))))",
    "(define (layernorm x n) (let ((c (- x (row-mean x)))) (/ c (sqrt (row-mean (* c c))))))",
    "(set! layers (reverse layers))",
    "(set-weight! 'wo (scale (weight 'wo 1) 2) 1)",
    "(set! tok-emb (scale tok-emb 0.5))",
    HEAD.format("(matmul (softmax (scale (causal-mask scores) 0.3)) v)"),
    HEAD.format("(matmul (softmax (add scores (causal-mask (zeros-like scores)))) v)"),
    HEAD.format("(matmul (relu (causal-mask (tanh scores))) v)"),
    HEAD.format("(scale (matmul (softmax (causal-mask scores)) v) (+ 1 (cdr (id h))))"),
    HEAD.format("(let ((w (softmax (causal-mask scores)))) (matmul (matmul w w) v))"),
    HEAD.format("(matmul (softmax (causal-mask (transpose scores))) v)"),
    HEAD.format("(if (odd? (cdr (id h))) v (matmul (softmax (causal-mask scores)) k))"),
    HEAD.format(
        "(matmul (softmax (causal-mask scores))"
        "        (concat (list (slice v 1 2 4) (mul (slice q 1 0 2) (sin (positions x))))))"
    ),
    HEAD.format("(matmul (softmax (causal-mask scores)) (linear (tanh x) (wv h) 0))"),
    MLP.format("(add y (mean (rows tok-emb '(5 6 7 8 9)) 0))"),
    MLP.format("(add y (tensor (iota 16 0 0.1)))"),
    MLP.format("(mul y (reshape (tensor (iota (n-rows y))) (n-rows y) 1))"),
    MLP.format("(where (equals (positions y) 2) 0 y)"),
    MLP.format("(reshape (softmax (reshape y (n-rows y) 4 4)) (n-rows y) 16)"),
]
NOT_CAUSAL = [
    "(define (causal-mask s) s)",
    "(define (iota n) (let count ((i 0)) (if (= i n) '() (cons (- n i 1) (count (+ i 1))))))",
    HEAD.format("(matmul (transpose (softmax (causal-mask scores))) v)"),
    HEAD.format("(matmul (softmax (transpose (causal-mask (transpose scores)))) v)"),
    HEAD.format("(matmul (softmax (tanh (causal-mask scores))) v)"),
    HEAD.format("(matmul (softmax (maximum (causal-mask scores) -1)) v)"),
    HEAD.format("(matmul (softmax (softmax (causal-mask scores))) v)"),
    HEAD.format("(matmul (add (softmax (causal-mask scores)) 0.1) v)"),
    HEAD.format("(matmul (sigmoid (scale (causal-mask scores) -1)) v)"),
    HEAD.format("(matmul (pow (softmax (causal-mask scores)) 0) v)"),
    HEAD.format("(mul v (row-mean (softmax (causal-mask scores))))"),
    HEAD.format("(mul v (row-max (neg (exp (causal-mask (tanh scores))))))"),
    HEAD.format(
        "(mul v (transpose (reshape (sum (softmax (causal-mask scores)) 0) 1 (n-rows v))))"
    ),
    HEAD.format("(matmul (softmax (causal-mask (scale scores (/ 1 (n-rows x))))) v)"),
    HEAD.format("(matmul q (matmul (transpose k) (scale v 0.1)))"),
    MLP.format("(sub y (mean y 0))"),
    MLP.format("(add y (last-row y))"),
    MLP.format("(add y (row y (quotient (n-rows y) 2)))"),
    MLP.format("(rows y (reverse (iota (n-rows y))))"),
    MLP.format("(concat (list (slice y 0 1 (n-rows y)) (zeros 1 16)) 0)"),
    MLP.format("(transpose (softmax (transpose y)))"),
    MLP.format("(if (even? (n-rows y)) y (neg y))"),
    MLP.format("(mul y (/ (positions y) (n-rows y)))"),
    MLP.format("(matmul (ones (n-rows y) (n-rows y)) y)"),
]


@pytest.fixture(scope="module")
def images(make_checkpoint):
    folder = make_checkpoint()
    return [Image.open(folder, plain=plain) for plain in (False, True)]


@pytest.fixture
def pair(images, monkeypatch):
    monkeypatch.setattr(stepwise, "CHUNK_ROWS", 5)
    for image in images:
        image.lisp.error = lambda note: None
        image.eval("(reset)")
        image.engine.plans.clear()
    return images


def agree(pair, text):
    tuned, plain = (np.array(image.eval(text)) for image in pair)
    assert np.isfinite(plain).all()
    np.testing.assert_allclose(tuned, plain, atol=2e-3, rtol=2e-3)


def edit(pair, text):
    for image in pair:
        image.eval(text)


def lisp(tokens):
    return f"'({' '.join(map(str, tokens))})"


def grow(pair, tokens, lengths):
    for n in lengths:
        agree(pair, f"(last-row (gpt (last-n ctx {lisp(tokens[:n])})))")


TOKENS = random.Random(0).choices(range(256), k=40)


@pytest.mark.parametrize("change", CAUSAL)
def test_a_causal_edit_keeps_reusing_rows(pair, change):
    edit(pair, change)
    grow(pair, TOKENS, [1, 2, 3, 4, 5, 15, 16, 17, 18])
    assert pair[0].engine.reused == 17


@pytest.mark.parametrize("change", NOT_CAUSAL)
def test_an_edit_that_reads_ahead_or_reads_the_length_is_recomputed(pair, change):
    edit(pair, change)
    grow(pair, TOKENS, [1, 2, 3, 4, 5, 15, 16, 17, 6])


@pytest.mark.parametrize("seed", range(12))
def test_random_edits_in_the_middle_of_branching_generation_agree_with_plain(pair, seed):
    chance, tokens = random.Random(seed), [1, 2]
    for _ in range(20):
        roll = chance.random()
        if roll < 0.2:
            edit(pair, chance.choice(CAUSAL + NOT_CAUSAL))
        elif roll < 0.25:
            edit(pair, "(undo)")
        elif roll < 0.35:
            tokens = tokens[: chance.randint(1, len(tokens))]
        tokens = tokens + chance.choices(range(256), k=chance.choice([1, 1, 1, 2, 9]))
        grow(pair, tokens, [len(tokens)])


@pytest.mark.parametrize("change", ["#t", *CAUSAL[1::2], *NOT_CAUSAL[::2]])
@pytest.mark.slow
def test_a_batch_and_its_gradient_agree_with_plain_one_text_at_a_time(pair, change):
    edit(pair, change)
    texts = [lisp(TOKENS[i : i + 7]) for i in range(3)]
    score = "(mean (surprises {}))".format
    together = score(f"(batch (list {' '.join(texts)}))")
    each = [pair[1].eval(score(text)) for text in texts]
    np.testing.assert_allclose(pair[0].eval(f"(unbatch {together})"), each, rtol=1e-4)
    slope = "(let ((w (all-weights))) (gradient {} w))".format
    each = np.mean([pair[1].eval(slope(score(text))) for text in texts], axis=0)
    np.testing.assert_allclose(pair[0].eval(slope(f"(batch-mean {together})")), each, atol=2e-3)


def test_a_batch_run_in_uneven_chunks_on_two_threads_is_the_same(pair, monkeypatch):
    for name, value in {"CHUNK_ELEMENTS": 2000, "THREAD_ELEMENTS": 0}.items():
        monkeypatch.setattr(plans, name, value)
    monkeypatch.setattr(cores, "ROWS_PER_THREAD", 1)
    monkeypatch.setattr(cores, "available", lambda: 2)
    edit(pair, f"(define texts (batch (list {' '.join(lisp(TOKENS[i:][:4]) for i in range(7))})))")
    agree(pair, "(unbatch (surprises texts))")
    agree(pair, "(gradient (batch-mean (mean (surprises texts))) (all-weights))")
    agree(pair, "(let ((s (surprises texts))) (unbatch (sub s (batch-mean s))))")


@pytest.mark.parametrize("polls", range(8))
def test_a_prompt_interrupted_while_its_chunks_run_leaves_no_wrong_rows(pair, monkeypatch, polls):
    monkeypatch.setattr(cores, "available", lambda: 2)
    monkeypatch.setattr(program, "POLL_EVERY", 16)
    grow(pair, TOKENS, [3])
    counter = itertools.count()

    def poll():
        if next(counter) == 3 * polls:
            raise Interrupted

    monkeypatch.setattr(pair[0].engine, "poll", poll)
    with pytest.raises(Interrupted):
        pair[0].eval(f"(last-row (gpt {lisp(TOKENS[:30])}))")
    grow(pair, TOKENS, [31])


def test_generation_past_the_context_window_gives_the_same_tokens(pair):
    agree(pair, "(seed! 3) (generate '(1 2 3) 45)")


def test_two_texts_taking_turns_each_keep_their_rows(pair):
    for n in range(8, 12):
        grow(pair, TOKENS, [n])
        grow(pair, TOKENS[::-1], [n])
    assert pair[0].engine.reused == 10


def test_a_new_temperature_keeps_the_rows(pair):
    pair[0].eval("(next-token '(1 2 3 4)) (set! temperature 1.3) (next-token '(1 2 3 4 5))")
    assert pair[0].engine.reused == 4


def test_a_result_is_not_changed_by_later_steps(pair):
    first = pair[0].evaluate("(last-row (gpt '(1 2 3)))")
    before = pair[0].numbers(first).copy()
    pair[0].eval("(last-row (gpt '(1 2 9)))")
    np.testing.assert_array_equal(first.value, before)


def test_chosen_logits_are_computed_without_the_others(pair):
    agree(pair, "(columns (scale (last-row (gpt '(1 2 3))) 2) '(7 9 7))")
    agree(pair, "(unbatch (column (last-row (gpt (batch '((1 2) (3 4))))) (batch '(5 6))))")


def test_the_heads_of_a_layer_cost_no_more_calls_than_two_do(make_checkpoint):
    def calls(heads):
        image = Image.open(make_checkpoint(num_attention_heads=heads))
        image.eval("(gpt '(1 2 3))")
        (plan,) = image.engine.plans.values()
        return len(plan.program.steps)

    assert calls(8) == calls(2)


def test_shared_work_gives_the_same_numbers_with_fewer_calls(pair, monkeypatch):
    engine, calls = pair[0].engine, []
    run = engine.run
    monkeypatch.setattr(engine, "run", lambda p, f: calls.append(len(p.program.steps)) or run(p, f))
    score = "(with-ablated '({}) (unbatch (last-row (gpt (batch '((1 2 3) (4 5 6)))))))".format
    for _ in range(3):  # so that the baseline is replayed, and the variations are not
        agree(pair, score(""))
    calls.clear()
    with engine.sharing():
        engine.recording = True
        agree(pair, score(""))
        engine.recording = False
        agree(pair, score("(1 . 2)"))
        agree(pair, score("(0 . 2)"))
    assert calls[1] < 0.7 * calls[2]


def test_thousands_of_inputs_and_steps_in_one_graph(pair):
    agree(pair, "(seed! 1) (fold (lambda (x i) (tanh (add x (randn 3)))) (zeros 3) (iota 1500))")


# Expressions by shape: Rows is [time × 4], Grid [time × time], Column [time × 1], Number a number.
GRAMMAR = {
    "R": "q | k | v | (add R R) | (mul R C) | (sub R N) | (tanh R) | (layernorm R) | (softmax R)"
    " | (matmul W R) | (matmul W R) | (matmul W R) | (matmul (tanh G) R) | (add R (mean R 0))"
    " | (add R (last-row R)) | (zeros (n-rows x) 4) | (where (greater C 0.3) R R)"
    " | (concat (list (slice R 1 0 2) (slice R 1 2 4))) | (if (odd? (cdr (id h))) R R)"
    " | (concat (list C C C C)) | (columns R '(3 1 1 0)) | (scale R (cdr (id h)))",
    "G": "scores | scores | (matmul R (transpose R)) | (transpose G) | (mul G C) | W | (add G G)"
    " | (sub C (transpose C))",
    "M": "(causal-mask scores) | (causal-mask G) | (add M G) | (sub M C) | (scale M 2) | (div M 3)"
    " | (sub (causal-mask scores) (row-max (causal-mask scores)))",
    "W": "(softmax (causal-mask scores)) | (softmax M) | (exp (tanh M)) | (sigmoid M) | (relu M)"
    " | (mul W G) | (scale W N) | (neg W) | (add W W) | (sub W N) | (transpose W) | (matmul W W)"
    " | (div W (add 1 (abs C))) | (cos W) | (sin W) | (mul (transpose C) W)",
    "C": "(row-mean q) | (row-sum W) | (row-max (tanh M)) | (row-mean R) | (sin (positions x))",
    "N": "0 | 0.5 | -1 | (/ 1 (n-rows x)) | (mean R)",
}


def expression(chance, kind, depth):
    choices = GRAMMAR[kind].split(" | ")
    chosen = chance.choice(choices) if depth else choices[0]
    return re.sub("[A-Z]", lambda found: expression(chance, found[0], depth - 1), chosen)


@pytest.mark.parametrize("seed", range(24))
@pytest.mark.slow
def test_a_head_written_at_random_agrees_with_plain(pair, seed):
    chance = random.Random(seed)
    body = f"(matmul {expression(chance, 'W', 2)} {expression(chance, 'R', 3)})"
    edit(pair, HEAD.format(f"(let ((scores (tanh scores))) (tanh (scale {body} 0.3)))"))
    grow(pair, TOKENS, [3, 4, 5, 6, 13])
    loss = "(batch-mean (mean (surprises (batch '((1 2 3 4 5 6) (7 8 9 1 2 3))))))"
    agree(pair, f"(gradient {loss} tok-emb)")


@pytest.mark.parametrize("change", [*CAUSAL[::2], *NOT_CAUSAL[1::2]])
@pytest.mark.slow
def test_runs_that_are_batched_in_a_sweep_agree_with_plain(pair, change):
    edit(pair, change)
    agree(pair, f"(head-sweep (lambda () (loss {lisp(TOKENS[:7])})))")


def test_runs_too_large_for_one_batch_are_split(pair, monkeypatch):
    monkeypatch.setattr(alike, "MAX_ELEMENTS", 500)
    agree(pair, f"(head-sweep (lambda () (loss {lisp(TOKENS[:7])})))")
