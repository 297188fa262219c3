"""The live image: editing, undoing, streaming, and the Python API."""

import re
import threading

import numpy as np
import pytest

from lispllm import Image, LispError, paths
from lispllm.scheme import Interrupted
from lispllm.tensor import graph

LOGITS = "(last-row (gpt '(1 2 3)))"


@pytest.fixture(scope="module")
def folder(make_checkpoint):
    return make_checkpoint()


@pytest.fixture
def image(folder):
    image = Image.open(folder, seed=1)
    image.said, image.notes = [], []
    image.lisp.output, image.lisp.error = image.said.append, image.notes.append
    return image


def test_the_page_is_at_most_sixty_lines_of_code():
    lines = paths.PAGE.read_text().splitlines()
    assert len([line for line in lines if line.strip() and not line.startswith(";")]) <= 60


@pytest.mark.parametrize("example", re.findall(r";; Try: (.*)", paths.PAGE.read_text()))
def test_each_try_on_the_page_gives_a_value_or_changes_the_image(image, example):
    assert image.eval(example) is not None or image.history.version


@pytest.mark.parametrize("name", ["mlp", "gelu", "add", "linear", "map"])
def test_the_model_follows_a_redefinition_and_its_undoing(image, name):
    before = image.eval(LOGITS)
    twist = "(reverse (apply old args))" if name == "map" else "(neg (apply old args))"
    image.eval(f"(define {name} (let ((old {name})) (lambda args {twist})))")
    assert abs(image.eval(LOGITS) - before).max() > 0.1
    assert image.conditions() == [f"edited: {name}"]
    np.testing.assert_allclose(image.eval(f"(unedited {LOGITS})"), before, atol=1e-5)
    image.eval("(undo)")
    np.testing.assert_allclose(image.eval(LOGITS), before, atol=1e-5)


def test_undo_goes_back_one_form_at_a_time_and_reset_all_the_way(image):
    image.eval("(define x 1) (set! x 2) (+ x 1) (set! temperature 2) (undo) (undo)")
    assert (image["x"], image["temperature"]) == (1, 0.8)
    image.eval("(set-weight! 'ln-f (ones 16)) (reset)")
    assert "x" not in image
    assert image["ln-f"].shape == (2, 16)
    image.eval("(undo)")
    assert (image["x"], image["ln-f"].shape) == (1, (16,))
    assert image.conditions() == ["weights changed"]


def test_defining_a_name_that_the_page_uses_says_what_it_affects(image):
    image.eval("(define scale 3) (define layers 4) (define mine 5)")
    assert "head" in image.notes[0]
    assert "gpt" in image.notes[1]
    assert len(image.notes) == 2


def test_an_edit_that_drops_a_bias_says_so_and_lists_the_unread_weights(image):
    image.eval("(define (mlp x l) (matmul (matmul x (w-up l)) (w-down l)))")
    assert "b-up, b-down" in image.notes[-1]
    assert {name[2:] for name in image.unread_weights()} == {"ln2", "b-up", "b-down"}


def test_a_source_without_biases_runs_only_on_a_model_without_them(make_checkpoint, tmp_path):
    source = tmp_path / "bare.lisp"
    source.write_text(re.sub(r"\(b[qkvo] \w+\)|\(b-\w+ layer\)", "0", paths.PAGE.read_text()))
    with pytest.raises(LispError, match="bq, bk, bv, bo, b-up, b-down"):
        Image.open(make_checkpoint(), source)
    bare = make_checkpoint(biases=False)
    np.testing.assert_allclose(Image.open(bare, source).eval(LOGITS), Image.open(bare).eval(LOGITS))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("(set! ablated '((0 1)))", "with the dot"),
        ("(set! ablated '(0 . 1))", "must be a list"),
        ("(set! ablated '(0.1))", "pairs"),
        ("(set! ablated '((2 . 0)))", "layers 0 to 1 and heads 0 to 3"),
        ("(with-ablated '((0 . 4)) 1)", "no head of this model"),
        ("(let () (set! ablated '((0 . 9))) (gpt '(1)) (set! ablated '()))", "no head"),
        ("(set! temperature -1)", "0 or more"),
        ("(let () (set! temperature -1) (next-token '(1)) (set! temperature 1))", "0 or more"),
        ("(set! sample-p 2)", "at most 1"),
        ("(define (attention x l) x) (set! ablated '((0 . 0)))", "never reads it"),
        ("(define (attention x l) x) (with-ablated '((0 . 0)) 1)", "never reads it"),
        ("(define (next-token t) 1) (set! sample-k 3)", "never reads it"),
    ],
)
def test_a_setting_that_would_spoil_an_experiment_is_refused_and_not_kept(image, source, message):
    with pytest.raises(LispError, match=message):
        image.eval(source)
    assert image.eval("(list ablated temperature sample-k sample-p)") == [[], 0.8, False, False]


def test_with_ablated_adds_heads_and_restores_them_after_an_error(image):
    image["ablated"] = [(0, 1)]
    assert image.eval("(with-ablated '((1 . 2)) ablated)") == [(1, 2), (0, 1)]
    with pytest.raises(LispError):
        image.eval("(with-ablated '((1 . 2)) (car 1))")
    assert image["ablated"] == [(0, 1)]


def test_a_tensor_keeps_the_ablation_and_the_weights_that_it_was_built_with(image):
    ablated = image.eval(f"(with-ablated '((0 . 0)) (detach {LOGITS}))")
    image.eval(f"(define lazy (with-ablated '((0 . 0)) {LOGITS}))")
    image.eval("(set-all-weights! (scale (all-weights) 2))")
    np.testing.assert_allclose(image["lazy"], ablated, atol=1e-5)


def test_a_shape_error_points_at_the_expression_the_layer_and_the_head(image):
    with pytest.raises(LispError) as caught:
        image.eval("(define (transpose t) t) (gpt '(1 2 3))")
    report = str(caught.value)
    assert re.search(r"model.lisp:\d+:\d+ in head, layer 0 head 0", report)
    assert "[3 × 4] by [3 × 4]" in report


def test_loss_scores_each_token_of_a_long_text_once(image):
    tokens = np.random.default_rng(0).integers(256, size=75).tolist()
    surprises = []
    for start in range(0, 74, 32):
        image["window"] = window = tokens[start : start + 33]
        logits = image.eval("(gpt (take window (- (length window) 1)))").astype(float)
        chosen = logits[range(len(logits)), window[1:]]
        surprises += list(np.log(np.exp(logits).sum(1)) - chosen)
    assert image["loss"](tokens) == pytest.approx(np.mean(surprises), abs=1e-4)


def test_streaming_gives_the_tokens_of_generate_with_the_details_of_each_step(image):
    expected = image.eval("(seed! 5) (generate '(1 2 3) 6)")[3:]
    steps = []
    image.eval("(seed! 5)")
    assert image.stream([1, 2, 3], 6, steps.append, detailed=True) == expected
    assert (steps[2].fed, steps[2].reused, steps[2].draw) == ([1, 2, 3, *expected[:2]], 4, 2)
    np.testing.assert_allclose(steps[0].logits, image.eval(LOGITS), atol=1e-4)
    np.testing.assert_allclose(steps[0].shaped, steps[0].logits / 0.8, rtol=1e-5)


def test_say_keeps_characters_whole_and_stops_at_the_end_of_the_text(image):
    image.eval("""(define script (append (encode "é😀") (list bos 1 2)))
                  (define (next-token tokens) (list-ref script (- (length tokens) 1)))
                  (say "a")""")
    assert [text for text in image.said if text] == ["a", "é", "😀", "\n"]


def test_say_follows_a_generate_that_never_calls_next_token(image):
    image.eval('(define (generate tokens n) (append tokens tokens)) (say "ab")')
    assert "".join(image.said) == "abab\n"


def test_the_start_token_is_fed_only_when_asked_for_or_with_no_prompt(image, folder):
    assert image.prompt_tokens("a") == image.eval('(encode "a")')
    assert image.prompt_tokens("") == [256]
    assert Image.open(folder, bos=True).prompt_tokens("a") == [256, *image.prompt_tokens("a")]


def test_an_interrupt_stops_generation_and_leaves_the_image_right(image):
    expected = image.eval("(seed! 2) (generate '(1 2) 20)")
    timer = threading.Timer(0.05, image.lisp.interrupt)
    timer.start()
    with pytest.raises(Interrupted):
        image.eval("(with-ablated '((0 . 0)) (generate '(1 2) 1000000))")
    timer.join()
    assert image.eval("(seed! 2) (generate '(1 2) 20)") == expected


def test_values_cross_to_python_and_back(image):
    assert image.eval("""(list 1 2.5 #t "s" 'y '(1 . 2) (vector 3) (sum (ones 2)))""") == [
        1, 2.5, True, "s", "y", (1, 2), [3], 2.0,
    ]  # fmt: skip
    assert image.eval("(lambda (f x) (f (f x)))")(lambda x: x * 3, 2) == 18
    with pytest.raises(LispError, match="circular"):
        image.eval("(let ((x (list 1))) (set-cdr! x x) x)")


def test_arrays_handed_in_or_out_are_copies(image):
    mine = np.ones(3, np.float32)
    image["x"] = mine
    mine[:] = image["x"][:] = image["tok-emb"][:] = 7
    assert image["x"].tolist() == [1, 1, 1]
    assert abs(image["tok-emb"]).max() < 7


def test_a_python_function_is_a_primitive_that_refuses_a_gradient(image):
    image.eval("(define (gelu x) (sub x (mean x 0)))")
    batch = "(unbatch (gpt (batch '((1 2 3) (4 5 6)))))"
    expected = image.eval("(seed! 1) (generate '(1 2) 8)"), image.eval(batch)
    image["gelu"] = lambda x: x - x.mean(0)
    assert image.eval("(seed! 1) (generate '(1 2) 8)") == expected[0]
    np.testing.assert_allclose(image.eval(batch), expected[1], atol=1e-4)
    with pytest.raises(LispError, match="cannot differentiate through a Python"):
        image.eval("(gradient (sum (gpt '(1 2))) (all-weights))")


def test_two_images_share_no_state(image, folder):
    other = Image.open(folder)
    before = other.eval(LOGITS)
    image.eval("(define gelu relu) (set! ablated '((0 . 0))) (set-weight! 'ln-f (ones 16))")
    image.eval(LOGITS)
    np.testing.assert_allclose(other.eval(LOGITS), before, atol=1e-5)


def test_an_added_weight_is_counted_and_gets_a_gradient(image):
    count = image.eval("(param-count)")
    image.eval("""(define-weight knob (ones 16))
                  (define (embed tokens) (mul knob (rows tok-emb tokens)))""")
    slope = image.eval("(let ((w (all-weights))) (weight-in (gradient (sum (gpt '(1))) w) 'knob))")
    assert image.eval("(param-count)") == count + 16
    assert slope.all()


@pytest.mark.parametrize("name", ["mean", "sum", "item", "batch", "row", "config", "progress"])
def test_a_users_own_name_does_not_break_the_library(image, name):
    measure = """(list (loss "abc") (mean-logit-diff '(("ab" 1 2))) (sum-of (logit-lens "ab")))"""
    before = image.eval(f"(define sum-of sum) {measure}")
    assert image.eval(f"(define {name} 3) {measure}") == pytest.approx(before)


def test_a_softmax_rewritten_for_attention_does_not_change_how_probabilities_are_measured(image):
    assert image.eval('(define softmax relu) (sum (predictions "ab"))') == pytest.approx(1)


def test_a_definition_that_wraps_itself_for_ever_is_an_error(image, monkeypatch):
    monkeypatch.setattr(graph, "MAX_DEPTH", 2000)
    with pytest.raises(LispError, match="call itself for ever"):
        image.eval('(define (softmax x) (softmax (scale x 2))) (loss "ab")')


def test_export_replaces_only_its_own_kind_of_csv(image, tmp_path):
    image["path"] = str(path := tmp_path / "out.csv")
    image.eval('(export (predictions "a") path) (export (predictions "b") path)')
    path.write_text("prompt,right,wrong\n")
    with pytest.raises(LispError, match="left alone"):
        image.eval('(export (predictions "a") path)')
    assert path.read_text() == "prompt,right,wrong\n"
