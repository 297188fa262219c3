import numpy as np
import pytest
from numpy.testing import assert_allclose

from lispllm import LispError

BY_HAND = """
(define (by-hand point into from)
  (mean (map (lambda (c run source)
               (define (measure) (logit-diff run (second c) (third c)))
               (- (with-replaced point (capture point (gpt (encode source))) (measure)) (measure)))
             cases into from)))
(define clean (map car cases))
"""


def test_patching_heads_equals_one_prompt_and_one_head_at_a_time(any_image):
    any_image.eval(BY_HAND)
    alone = any_image.eval(
        "(map (lambda (id) (by-hand `(head id ,id) corrupted clean)) (head-ids))"
    )
    assert_allclose(any_image.eval("(patch-heads cases corrupted)").ravel(), alone, atol=1e-4)


def test_options_choose_the_name_the_position_the_direction_and_the_metric(image):
    image.eval(BY_HAND)
    patched = image.eval("""
        (patch-heads cases corrupted 'name 'v 'position 1 'into 'clean
                     'metric (lambda (logits right wrong)
                               (sub (column logits wrong) (column logits right))))""")
    expected = image.eval("(by-hand '(v id (1 . 2) position 1) clean corrupted)")
    assert patched[1, 2] == pytest.approx(-expected, abs=1e-5)
    assert abs(expected) > 1e-3


def test_patching_the_one_changed_embedding_restores_the_clean_answer(any_image):
    patched = any_image.eval("(patch-layers (take cases 2) (take corrupted 2))")
    whole = any_image.eval("""
        (- (mean-logit-diff (take cases 2))
           (mean-logit-diff (map cons (take corrupted 2) (map cdr cases))))""")
    assert_allclose(patched[0], [0, whole, 0, 0], atol=1e-4)
    assert patched[1, 0] == pytest.approx(0, abs=1e-5)
    assert abs(patched[1, 1:]).min() > 1e-4


def test_a_path_to_the_logits_passes_through_no_other_head(image):
    image.eval("""
        (define (heads-of text layer) (capture `(answers layer ,layer) (gpt (encode text))))
        (define (measure) (logit-diff "aXcd" "e" "f"))""")
    expected = image.eval("""
        (- (with-replaced '(answers layer 1) (heads-of "aXcd" 1)
             (with-replaced '(head id (0 . 2)) (nth 2 (heads-of "abcd" 0)) (measure)))
           (measure))""")
    paths = image.eval("(patch-paths (car cases) (car corrupted) 'logits)")
    total = image.eval("(patch-heads (car cases) (car corrupted))")
    assert paths[0, 2] == pytest.approx(expected, abs=1e-5)
    assert abs(paths[0, 2] - total[0, 2]) > 1e-3
    assert_allclose(paths[1], total[1], atol=1e-5)


def test_a_path_to_a_receiver_changes_nothing_else(image):
    expected = image.eval("""
        (define (measure) (logit-diff "aXcd" "e" "f"))
        (define sent (capture '(head id (0 . 2)) (gpt (encode "abcd"))))
        (define got (with-replaced '(head id (0 . 2)) sent (capture '(k id (1 . 3)) (measure))))
        (- (with-replaced '(k id (1 . 3)) (batch-mean got) (measure)) (measure))""")
    paths = image.eval("(patch-paths (car cases) (car corrupted) '(k id (1 . 3)))")
    assert paths[0, 2] == pytest.approx(expected, abs=1e-5)
    assert abs(expected) > 1e-4
    assert_allclose(paths[1], 0, atol=1e-5)


@pytest.mark.parametrize("parts", ["heads cases corrupted", "layers (car cases) (car corrupted)"])
@pytest.mark.slow
def test_attribution_patching_is_exact_for_a_small_corruption(any_image, parts):
    # Each corrupted letter's embedding is put close to that of the letter that it replaces.
    any_image.eval("""
        (set! cases '(("abcd" "e" "f") ("wbyz" "g" "h") ("kbmnop" "i" "j")))
        (let ((x (car (encode "X"))) (b (car (encode "b"))))
          (set-weight! 'tok-emb (where (equals (positions tok-emb) x)
                                       (add (row tok-emb b) (scale (randn 16) 0.003))
                                       tok-emb)))""")
    patched = any_image.eval(f"(patch-{parts})")
    estimate = any_image.eval(f"(attribution-patch-{parts})")
    assert abs(patched).max() > 1e-4
    assert_allclose(estimate, patched, atol=0.06 * abs(patched).max())


@pytest.mark.parametrize(
    ("program", "message"),
    [
        ('(patch-heads (car cases) "a c")', "(?s)4 tokens: a│b│c│d.*3 tokens: a│␣│c"),
        ("(patch-heads cases (cdr corrupted))", "3 corrupted prompts, one for each"),
        ("(patch-layers cases corrupted)", r"cases of one length; these have \(4 6\)"),
        ("(patch-heads cases corrupted 'nmae 'q)", "the options here are"),
        ("(patch-heads cases corrupted 'into 'both)", "'corrupted or 'clean"),
    ],
)
def test_mistakes_are_named(image, program, message):
    with pytest.raises(LispError, match=message):
        image.eval(program)


def test_direct_attribution_is_each_part_read_through_the_last_norm_held_still(image):
    model, (right, wrong) = image.model, image.eval('(encode "ef")')
    image.eval("(define (at point) (last-row (capture point (gpt tokens))))")
    gain, shift = model.array("ln-f")
    answer = model.array("tok-emb")[right] - model.array("tok-emb")[wrong]
    spread = np.sqrt(image.eval("(at '(block layer 1))").var() + 1e-5)

    def read(part):
        return (part - part.mean()) / spread * gain @ answer

    parts = [read(image.eval("(at 'embed)"))]
    for layer, head in image.eval("(head-ids)"):
        out = image.eval(f"(at '(head id ({layer} . {head})))")
        parts += [read(out @ model.array(f"{layer}.wo")[4 * head : 4 * head + 4])]
    parts += [read(image.eval(f"(at '(mlp layer {layer}))")) for layer in (0, 1)]
    parts += [read(model.array("0.bo") + model.array("1.bo")) + shift @ answer]
    assert_allclose(image.eval('(logit-attribution (list tokens "e" "f"))'), parts, atol=1e-4)
    assert_allclose(
        image.eval('(head-attribution (list tokens "e" "f"))').flat, parts[1:9], atol=1e-4
    )


def test_without_biases_the_parts_of_an_edited_model_leave_no_rest(open_tiny):
    image = open_tiny("llama")
    image.eval("""
        (set! ablated '((0 . 1)))
        (define (block x layer)
          (add (scale x 0.5) (sub (attention x layer) (scale (mlp x layer) 3))))""")
    parts = image.eval("(logit-attribution cases)")
    assert parts[:-1].sum() == pytest.approx(image.eval("(gap)"), abs=1e-4)
    assert parts[2] == 0
    image.eval("(define (block x layer) (add x (attention x layer)))")
    parts = image.eval("(logit-attribution cases)")
    assert parts[:-3].sum() == pytest.approx(image.eval("(gap)"), abs=1e-4)


@pytest.mark.slow
def test_attribution_agrees_with_plain(open_tiny):
    for program in ("(logit-attribution cases)", "(attribution-patch-heads cases corrupted)"):
        for kind in ("gpt-neox", "terse"):
            plain = open_tiny(kind, plain=True).eval(program)
            assert_allclose(open_tiny(kind).eval(program), plain, atol=1e-4)
