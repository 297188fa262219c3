import csv

import numpy as np
import pytest
from numpy.testing import assert_allclose

from lispllm import Image, LispError


def test_each_row_of_the_lens_is_the_model_cut_off_at_that_depth(any_image):
    lens = any_image.eval("(logit-lens tokens)")
    for depth in (2, 1, 0):
        any_image.eval(f"(set! layers (take layers {depth}))")
        assert_allclose(lens[depth], any_image.eval("(last-row (gpt tokens))"), atol=1e-4)


def test_the_lens_ends_in_the_live_models_logits_whatever_gpt_has_become(image):
    image.eval("""(define (gpt tokens)
                    (let ((x (fold block (embed tokens) (append layers layers))))
                      (tanh (unembed (add x (mean x 0))))))""")
    lens = image.eval("(with-steering 1 (one-hot '(3) 16) (logit-lens tokens))")
    final = image.eval("(with-steering 1 (one-hot '(3) 16) (last-row (gpt tokens)))")
    assert len(lens) == 5
    assert_allclose(lens[-1], final, atol=1e-4)


def test_an_attention_pattern_is_that_heads_causal_weights(any_image):
    patterns = any_image.eval("(capture-all 'weights (gpt tokens))")
    pattern = any_image.eval("(attention-pattern tokens 1 2)")
    assert_allclose(pattern, patterns[6], atol=1e-5)
    assert_allclose(np.tril(pattern).sum(1), 1, atol=1e-5)
    assert not np.allclose(pattern, patterns[5], atol=1e-2)


def test_heads_built_to_look_back_a_fixed_distance_get_the_scores_of_their_kind(image):
    # In 6 tokens twice over, 1 back is the previous token, 5 follows the copy, and 6 is the copy.
    image.eval("""
        (define text (repeated-tokens 6))
        (define (head h x)
          (let* ((back (sub (positions x) (transpose (positions x))))
                 (weights (equals back (nth (cdr (id h)) '(1 5 6 3)))))
            (matmul weights (linear x (wv h) (bv h)))))""")
    for head, kind in enumerate(["previous-token", "induction", "duplicate-token"]):
        assert_allclose(image.eval(f"({kind}-scores text)"), [np.eye(4)[head]] * 2)
    with pytest.raises(LispError, match="repeats no token"):
        image.eval('(induction-scores "abc")')


def test_neighbours_are_ranked_by_cosine_without_the_token_itself(image):
    table = image.model.array("tok-emb")
    unit = table / np.linalg.norm(table, axis=1, keepdims=True)
    result = image.evaluate("(neighbours 40 3)")
    assert_allclose(result.value, unit @ unit[40], atol=1e-5)
    nearest = np.argsort(-result.value)[1:4].tolist()
    assert result.picture.labels == list(map(image.model.tokenizer.token_bytes, nearest))
    with pytest.raises(LispError, match="must be one token, but is 2"):
        image.eval('(neighbours "ab")')


def test_residual_norms_and_steering_vectors_come_from_the_stream(image):
    after = image.eval("(block (embed tokens) (car layers))")
    assert_allclose(image.eval("(residual-norms tokens)")[1], np.linalg.norm(after, axis=1), 1e-5)
    vector = image.eval("(steering-vector 0 tokens (take tokens 3))")
    assert_allclose(vector, after[-1] - after[2], atol=1e-5)


def test_before_and_after_differ_only_by_the_change(image):
    same = image.evaluate("(before-and-after tokens)")
    assert not same.value.any()
    assert same.picture.pictures[0].tokens == same.picture.pictures[1].tokens
    before = image.eval("(predictions tokens)")
    scoped = image.evaluate("(before-and-after tokens (with-ablated '((0 . 1) (1 . 1))))")
    image.eval("(set! ablated '((0 . 1) (1 . 1)))")
    assert_allclose(scoped.value, image.eval("(predictions tokens)") - before, atol=1e-6)
    assert_allclose(image.eval("(before-and-after tokens)"), scoped.value, atol=1e-6)
    first, second, moved = scoped.picture.pictures
    assert first.tokens != second.tokens
    assert "ablated: 0.1 1.1" in second.notes
    assert abs(moved.values[0]) == abs(scoped.value).max()


def test_tokens_are_shown_with_every_byte_visible(drawn):
    assert drawn('(show-tokens "a é\\n\\x1b;")') == "a│␣│‹c3›│‹a9›│↵│␛│"


def test_a_result_is_an_ordinary_tensor_and_keeps_its_picture_in_an_image(image, tmp_path):
    image.eval("(define swept (head-sweep gap))")
    assert_allclose(image.eval("(sum (scale swept 2))"), 2 * image["swept"].sum(), rtol=1e-5)
    image.save(tmp_path / "kept.image")
    reopened = Image.open(tmp_path / "kept.image")
    assert reopened.lisp["swept"].picture.plain() == image.lisp["swept"].picture.plain()


@pytest.mark.slow
def test_results_export_their_numbers_and_keep_tokens_as_text(image, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    image.eval("""(export (logit-lens tokens) "lens.npy")
                  (export (attention-pattern "=a" 0 0) "map.csv")
                  (export (logit-attribution cases) "parts.png")""")
    assert_allclose(np.load("lens.npy"), image.eval("(logit-lens tokens)"))
    with open("map.csv", encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file))[:2] == [["query \\ key", "'=", "a"], ["'=", "1.0", "0.0"]]
    assert (tmp_path / "parts.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("program", "message"),
    [
        ('(export (zeros 2) "x.txt")', "end it in .csv, .npy or .png"),
        ('(export (zeros 2) "no/such/folder.csv")', "cannot write"),
        ('(export 5 "x.csv")', "expected a tensor or a picture"),
        ("(heat-map (zeros 2))", "expected a matrix"),
        ("(heat-map (zeros 2 2) 'rows '(\"a\"))", "expected 2 row labels"),
        ("(heat-map (zeros 2 2) 'colour 1)", "any of title, rows"),
        ("(predictions tokens 0)", "a whole number from 1"),
    ],
)
def test_mistakes_are_named(image, program, message):
    with pytest.raises(LispError, match=message):
        image.eval(program)


def test_code_stored_in_an_image_may_not_export_or_read_files(image, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "text.txt").write_text("some text")
    image.eval("""(define (write-out) (with-replaced 'export identity (export (zeros 2) "x.csv")))
                  (define (read-in) (sweep-file "text.txt"))""")
    image.save("theirs.image")
    for name in ("write-out", "read-in"):
        with pytest.raises(LispError, match=f"{name} is stored in an image.*--trust"):
            Image.open("theirs.image").eval(f"({name})")
    assert not (tmp_path / "x.csv").exists()
