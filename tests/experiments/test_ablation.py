import numpy as np
import pytest
from numpy.testing import assert_allclose

from lispllm import Image, LispError
from lispllm.scheme import Interrupted


def log_softmax(logits):
    return logits - np.log(np.exp(logits).sum(-1, keepdims=True))


def test_metrics_agree_with_the_logits(image):
    tokens, logits = image["tokens"], image.eval("(gpt tokens)")
    losses = -log_softmax(logits)[range(7), tokens[1:]]
    assert_allclose(image.eval("(token-losses tokens)"), losses, atol=1e-5)
    assert image.eval("(perplexity tokens)") == pytest.approx(np.exp(losses.mean()), rel=1e-4)
    assert image.eval("(logit-diff tokens 3 9)") == pytest.approx(
        logits[-1, 3] - logits[-1, 9], abs=1e-5
    )
    gaps = []
    for prompt, right, wrong in image["cases"]:
        last = image["gpt"](image["encode"](prompt))[-1]
        gaps += [last[image["encode"](right)] - last[image["encode"](wrong)]]
    assert image.eval("(gap)") == pytest.approx(np.mean(gaps), abs=1e-5)


def test_kl_is_measured_from_the_model_without_edits_ablations_or_probes(image):
    before = log_softmax(image.eval("(gpt tokens)"))
    assert image.eval("(kl-from-unedited (iota 70))") == 0
    image.eval("(define gelu relu) (set! ablated '((0 . 1)))")
    after = log_softmax(image.eval("(with-steering 0 (one-hot '(2) 16) (gpt tokens))"))
    assert image.eval("(with-steering 0 (one-hot '(2) 16) (kl-from-unedited tokens))") == (
        pytest.approx((np.exp(before) * (before - after)).sum(1).mean(), abs=1e-5)
    )


@pytest.mark.parametrize(
    ("kind", "how"),
    [
        ("gpt2", "'zero"),
        ("llama", "'zero"),
        ("gpt-neox", "(mean-over corrupted)"),
        ("terse", "(mean-by-position corrupted)"),
        ("gpt2", "(resampled-from corrupted)"),
    ],
)
def test_a_sweep_equals_ablating_each_head_alone_with_no_reuse(open_tiny, kind, how):
    swept = open_tiny(kind).eval(f"(head-sweep gap {how})")
    alone = open_tiny(kind, plain=True).eval(f"""
        (let ((kind {how}))
          (map (lambda (id) (- (with-ablation kind (list id) (gap)) (gap))) (head-ids)))""")
    assert_allclose(swept, np.reshape(alone, (2, 4)), atol=1e-4)
    assert abs(swept).min() > 1e-4


def test_mean_ablation_uses_the_mean_over_every_token_of_the_references(image):
    rows = image.eval("""(map (lambda (text) (capture '(neurons layer 1) (gpt (encode text))))
                              corrupted)""")
    expected = image.eval("(capture '(neurons layer 1) (gpt tokens))")
    expected[-1, [3, 7]] = np.concatenate(rows).mean(0)[[3, 7]]
    found = image.eval("""
        (with-ablation (mean-over corrupted) '(neurons layer 1 column (3 7) position -1)
          (capture '(neurons layer 1) (gpt tokens)))""")
    assert_allclose(found, expected, atol=1e-5)


def test_aligned_ablations_take_references_of_the_prompts_length_or_else_longer(image):
    image.eval("(define (seen text) (capture '(mlp layer 0) (gpt (encode text))))")
    a, b, long = image.eval("(map seen corrupted)")

    def ablated(kind, text):
        return image.eval(f'(with-ablation ({kind} corrupted) \'(mlp layer 0) (seen "{text}"))')

    assert_allclose(ablated("mean-by-position", "1234"), (a + b) / 2, atol=1e-5)
    assert_allclose(ablated("mean-by-position", "12345"), long[:5], atol=1e-5)
    draws = [ablated("resampled-from", "1234") for _ in range(8)]
    matches = [tuple(np.allclose(draw, x, atol=1e-5) for x in (a, b)) for draw in draws]
    assert set(matches) == {(True, False), (False, True)}
    with pytest.raises(LispError, match="7 tokens, and no reference is that long"):
        ablated("resampled-from", "1234567")


def test_references_are_not_disturbed_by_other_interventions(image):
    inner = "(with-ablation (mean-over corrupted) '(mlp layer 1) (capture '(mlp layer 1) (gap1)))"
    image.eval("(define (gap1) (gpt tokens))")
    assert_allclose(image.eval(f"(with-steering 0 (randn 16) {inner})"), image.eval(inner))


def test_sweeps_take_positions_and_mlps(image):
    last = image.eval("(head-sweep gap 'zero 'position -1)")
    everywhere = image.eval("(head-sweep gap)")
    assert_allclose(last[1], everywhere[1], atol=1e-5)  # only the last row reaches the logits
    assert not np.allclose(last[0], everywhere[0], atol=1e-3)
    swept, before = image.eval("(mlp-sweep gap)"), image.eval("(gap)")
    image.eval("(define mlp (let ((old mlp)) (lambda (x l) (scale (old x l) (id l)))))")
    assert swept[0] == pytest.approx(image.eval("(gap)") - before, abs=1e-5)


def test_every_run_of_a_sweep_starts_from_the_same_seed(image):
    assert not image.eval("(head-sweep (lambda () (+ (random) (sample (zeros 257)))))").any()


def test_heads_already_ablated_are_marked_and_conditions_are_named(image, drawn):
    image.eval("(set! ablated '((1 . 2))) (define gelu relu)")
    result = image.evaluate("(head-sweep gap (mean-over corrupted))")
    assert result.value[1, 2] == 0
    assert result.picture.marked == [(1, 2)]
    assert "ablated: 1.2 · edited: gelu · no start token" in result.picture.plain(200)
    assert "start token fed" in drawn("(head-sweep (lambda () (loss (cons bos tokens))))")


def test_bos_is_put_before_the_prompts_of_cases(open_tiny):
    expected = open_tiny().eval('(logit-diff (cons bos (encode "ab")) 1 2)')
    assert open_tiny(bos=True).eval('(logit-diff "ab" 1 2)') == expected


def test_a_sweep_reports_progress_and_an_interrupt_leaves_nothing_in_force(image):
    reports = []
    image.display.on_progress = lambda report: reports.append(report.done)
    image.eval("(head-sweep gap)")
    assert reports == list(range(9))
    image.display.on_progress = lambda report: report.done == 3 and image.lisp.interrupt()
    with pytest.raises(Interrupted):
        image.eval("(head-sweep gap)")
    assert image.eval("(in-force)") == []
    assert image.engine.shared is None


def test_ordinary_names_of_the_users_do_not_disturb_the_library(image):
    expected = image.eval("(head-sweep gap)")
    names = "prompt text clean result metric logit-diff score patch table group capture first"
    image.eval("".join(f"(define {name} 0)" for name in names.split()))
    assert_allclose(image.eval("(head-sweep gap)"), expected)


@pytest.mark.parametrize(
    ("program", "message"),
    [
        ("(head-sweep (lambda () (gpt tokens)))", "gives one number"),
        ("(head-sweep (gap))", "needs a procedure of no arguments"),
        ("(head-sweep gap 'mean)", r"\(mean-over texts\)"),
        ("(head-sweep gap 'zero 'layer 1)", "every layer and head"),
        ("(mean-over '())", "a list of texts"),
        ("(mean-over tokens)", "a string or a list of tokens"),
        ("(with-ablation (mean-over corrupted) 'linear (gap))", "once in each layer or head"),
        ("(mean-logit-diff '())", "a list of cases"),
        ("(mean-logit-diff (car cases))", "a list of cases"),
        ('(logit-diff "ab" "cd" "e")', '"cd" is 2 tokens: c d'),
        ("(logit-diff (iota 33) 1 2)", "33 tokens; the context is 32"),
        ("(logit-diff tokens 1 257)", "out of range"),
    ],
)
def test_mistakes_are_named(image, program, message):
    with pytest.raises(LispError, match=message):
        image.eval(program)


def test_the_unedited_model_has_every_head_even_if_its_page_ablates_one(make_checkpoint, tmp_path):
    folder, page = make_checkpoint(), tmp_path / "page.lisp"
    image = Image.open(folder)
    whole = image.eval('(loss "to be")')
    without = image.eval(
        f"""(set! ablated '((0 . 1))) (save-page "{page.as_posix()}") (loss "to be")"""
    )
    Image.open(folder, page).save(tmp_path / "saved.image")
    for reopened in Image.open(folder, page), Image.open(tmp_path / "saved.image"):
        assert reopened.eval('(loss "to be")') == without != whole
        assert reopened.eval('(unedited (loss "to be"))') == whole


@pytest.mark.parametrize(
    "measure",
    [
        "(loss tokens)",
        "(gap)",
        "(perplexity tokens)",
        "(with-ablated '((1 . 1)) (gap))",
        "(item (column (last-row (gpt tokens)) 3))",
        "(amax (gpt (generate tokens 2)))",  # each run reads other tokens
        "(amax (gpt (take tokens (+ 2 (apply + (map cdr ablated))))))",  # or another number of them
        "(let ((s (surprises (batch '((1 2) (4 5)))))) (batch-mean (norm (- s (batch-mean s)))))",
        "(length ablated)",
        "(sum tok-emb)",
    ],
)
@pytest.mark.slow
def test_a_sweep_calls_its_thunk_once_a_head_and_batching_changes_no_value(open_tiny, measure):
    source = f"""(define calls 0)
                 (head-sweep (lambda () (set! calls (+ calls 1)) {measure}))"""
    image = open_tiny()
    assert_allclose(image.eval(source), open_tiny(plain=True).eval(source), atol=2e-4, rtol=1e-3)
    assert image["calls"] == 1 + 2 * 4


def test_a_layers_heads_are_swept_in_one_batch(image, monkeypatch):
    lanes, run = [], image.engine.run

    def counting(plan, feeds):
        lanes.extend(feed.value for feed in feeds if getattr(feed, "kind", "") == "lanes")
        return run(plan, feeds)

    monkeypatch.setattr(image.engine, "run", counting)
    image.eval("(head-sweep (lambda () (mean-logit-diff (take cases 2))))")
    assert lanes.count(4 * 2) == 2
