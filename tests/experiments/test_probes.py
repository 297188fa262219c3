import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

from lispllm import LispError
from lispllm.scheme import Interrupted


def test_a_capture_equals_the_value_worked_out_by_hand(image):
    by_hand = image.eval("""
        (let* ((layer (nth 1 layers)) (h (nth 2 (heads layer)))
               (x (block (embed tokens) (car layers))))
          (linear (layernorm x (ln1 layer)) (wq h) (bq h)))""")
    for selectors, expected in {
        "layer 1 head 2": by_hand,
        "id (1 . 2) position -1": by_hand[-1],
        "id ((1 . 2)) position (3 0) column (2 1)": by_hand[[3, 0]][:, [2, 1]],
        "id (1 . 2) column 3": by_hand[:, 3],
        "id (1 . 2) column 3 position 1": by_hand[1, 3],
    }.items():
        assert_allclose(image.eval(f"(capture '(q {selectors}) (gpt tokens))"), expected, atol=1e-5)


def test_results_of_procedures_builtins_and_closures_can_be_captured(image):
    image.eval("(define mlp (let ((old mlp)) (compose identity old)))")
    neurons = image.eval("(capture-all 'neurons (gpt tokens))")
    assert_allclose(image.eval("(capture-all 'gelu (gpt tokens))"), neurons)
    added = image.eval("""(sub (capture '(resid-post layer 1) (gpt tokens))
                               (capture '(resid-mid layer 1) (gpt tokens)))""")
    assert_allclose(image.eval("(capture '(mlp layer 1) (gpt tokens))"), added, atol=1e-5)
    assert image.eval("(capture '(gelu layer 0) (in-force) (gpt tokens)) (in-force)") == [
        "edited: mlp"
    ]


def test_a_definition_just_written_can_be_probed_even_under_a_builtins_name(image):
    image.eval("(define (twice n) (let ((norm (* n 2))) (+ norm 1)))")
    assert image.eval("(capture 'norm (twice 4))") == 8
    assert image.eval("(with-replaced 'norm 100 (twice 4))") == 101


def test_a_list_of_tensors_can_be_captured(image):
    answers = image.eval("(capture '(answers layer 0) (gpt tokens))")
    assert_allclose(answers, image.eval("(capture-all '(head layer 0) (gpt tokens))"))


def test_steps_count_generated_tokens_from_zero(image):
    seen = image.eval("(capture-all '(embed step (0 2)) (generate tokens 4))")
    assert [len(stream) for stream in seen] == [8, 10]
    forced = image.eval("(with-replaced '(next-token step 1) 65 (generate tokens 3))")
    assert forced[9] == 65 != image.eval("(with-seed 0 (generate tokens 3))")[9]


@pytest.mark.parametrize(
    ("selectors", "region"),
    [
        ("position 2", np.s_[2]),
        ("position (-1 0)", np.s_[[-1, 0]]),
        ("column 5", np.s_[:, 5]),
        ("column (5 1)", np.s_[:, [5, 1]]),
        ("column 5 position (3 1)", np.s_[[3, 1], 5]),
        ("column (5 1) position 3", np.s_[3, [5, 1]]),
        ("column (5 1) position (3 2)", np.ix_([3, 2], [5, 1])),
    ],
)
def test_a_capture_from_one_text_can_replace_just_that_part_of_another(image, selectors, region):
    # 16 tokens and 16 columns, so that rows and columns could be confused.
    image.eval(f"(define a (iota 16)) (define b (iota 16 50)) (define p '(embed {selectors}))")
    expected = image.eval("(embed a)")
    expected[region] = image.eval("(embed b)")[region]
    assert_allclose(image.eval("(with-replaced p (capture p (gpt b)) (embed a))"), expected)
    assert_allclose(image.eval("(with-replaced p (lambda (x) (embed b)) (embed a))"), expected)


def test_replacing_a_name_equals_editing_the_page(image):
    replaced = image.eval("""
        (with-replaced 'scores (lambda (s) (scale s (cdr (probe-place)))) (gpt tokens))""")
    image.eval("""(define (head h x)
                    (let ((q (linear x (wq h) (bq h))) (k (linear x (wk h) (bk h))))
                      (matmul (softmax (causal-mask (scale (matmul q (transpose k))
                                                           (* 0.5 (cdr (id h))))))
                              (linear x (wv h) (bv h)))))""")
    assert_allclose(replaced, image.eval("(gpt tokens)"), atol=1e-4)


@pytest.mark.parametrize("selectors", ["position 2", "position -1", "position 10", "step 1"])
def test_steered_generation_agrees_with_plain(open_tiny, selectors):
    program = f"""(with-steering '(block layer 0 {selectors}) (scale (randn 16) 9)
                    (capture-all '(logits in next-token) (generate tokens 5)))"""
    assert_allclose(open_tiny().eval(program), open_tiny(plain=True).eval(program), atol=1e-4)


def test_a_replacement_at_a_fixed_position_keeps_earlier_rows_reusable(image):
    image.eval("(with-steering '(block layer 0 position 2) 1 (generate tokens 4))")
    assert image.engine.reused == 10


def test_interventions_are_listed_and_unwind_on_error_and_interrupt(image):
    before = image.eval("(gap)")
    assert image.eval("""(with-ablated '((0 . 1)) (with-replaced 'gelu 0 (gap) (in-force)))""") == [
        "ablated: 0.1",
        "replaced: gelu",
    ]
    image["stop"] = image.lisp.interrupt
    with pytest.raises(LispError, match="boom"):
        image.eval('(with-replaced \'gelu (lambda (x) (error "boom")) (gap))')
    with pytest.raises(Interrupted):
        image.eval("(with-replaced 'gelu 0 (stop) (gap))")
    assert image.eval("(in-force)") == []
    assert image.eval("(gap)") == before


@pytest.mark.parametrize(
    ("program", "message"),
    [
        ("(capture 'qq (gpt tokens))", "(?s)matched nothing.*head: h x q k v scores weights"),
        ("(with-replaced 'q 0 (+ 1 2))", "matched nothing"),
        ("(capture 'x (gpt tokens))", r"say which: .*\(x in head\).*\(x in mlp\)"),
        ("(capture 'q (gpt tokens))", "came up 8 times"),
        ("(capture '(q layer 2) (gpt tokens))", "layers 0 to 1"),
        ("(capture '(q id (0 . 4)) (gpt tokens))", "heads 0 to 3"),
        ("(capture '(mlp head 0) (gpt tokens))", "layer 0 to 1, no head"),
        ("(capture '(embed position (1 8)) (gpt tokens))", "some of those.*position 0 to 7"),
        ("(capture '(embed step 5) (generate tokens 2))", "step 0 to 1"),
        ("(capture '(q lair 0) (gpt tokens))", "any of layer, head"),
        ("(capture '(q layer n) (gpt tokens))", r"`\(q layer ,variable\)"),
        ("(capture 5 (gpt tokens))", "needs a quoted name"),
        ("(capture '(tokens in gpt position 0) (gpt tokens))", "selects from a matrix"),
        ("(with-replaced 'embed (zeros 3 16) (gpt tokens))", r"\[3 × 16\] in place of \[8 × 16\]"),
        ("(with-replaced 'embed (lambda (x) #f) (gpt tokens))", "a tensor or a number must"),
        ("(with-ablated '((0 . 0)) (attention-pattern tokens 0 0))", "while ablated: 0.0"),
        ("(probe-place)", "only a procedure given to with-replaced"),
    ],
)
def test_a_probe_that_cannot_be_meant_is_an_error_with_the_choices(image, program, message):
    with pytest.raises(LispError, match=message):
        image.eval(program)


def test_a_name_bound_twice_in_one_definition_is_picked_by_occurrence(open_tiny):
    image = open_tiny("terse")
    with pytest.raises(LispError, match=r"\(x in block occurrence 2\)"):
        image.eval("(capture '(x in block layer 1) (gpt tokens))")
    assert_allclose(
        image.eval("(capture '(x in block occurrence 2 layer 1) (gpt tokens))"),
        image.eval("(capture '(block layer 1) (gpt tokens))"),
    )


def test_a_long_capture_keeps_its_values_and_not_the_passes(image):
    def peak(steps):
        tracemalloc.start()
        image.eval(f"(capture-all '(q id (1 . 0) position -1) (generate (iota 32) {steps}))")
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    peak(45)
    assert peak(45) - peak(5) < 40 * 4000  # the graph of one pass is over 15,000 bytes


def test_trace_shows_each_call_once_with_its_shapes(drawn):
    lines = [" ".join(line.split()) for line in drawn("(trace (gpt tokens))").splitlines()]
    assert "(block) × 2 8×16 layer 0 to 1" in lines
    assert lines.count("scores 8×8") == 1
    assert lines.index("(attention) 8×16") < lines.index("neurons 8×64")


def test_weights_are_counted_for_the_definition_that_fetches_them(any_image):
    counts = dict(any_image.display.picture(any_image.evaluate("(weights-by-definition)")).rows)
    config = any_image.model.config
    tied = config["vocab"] * config["width"] * config["tied"]
    assert sum(counts.values()) - tied == any_image.eval("(param-count)")
    shapes = any_image.model.shapes
    assert counts["head"] == sum(np.prod(shapes[name]) for name in shapes if "qkv" in name)
