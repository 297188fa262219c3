"""Training: the optimizers against numpy, the loop's promises, and the recipes."""

import random
import signal
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

from lispllm import Image, LispError, paths
from lispllm.cli import main
from lispllm.scheme import Interrupted
from lispllm.tensor import engine

TINY = "'layers 1 'width 16 'context 8 'batch 4 'seed 1 'reports 1"
WORDS = ["the", "quick", "brown", "fox", "jumps", "over", "lazy", "dogs", "five", "wizards"]


@pytest.fixture
def corpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "words.txt").write_text("\n".join(random.Random(0).choices(WORDS, k=300)) + "\n")
    return tmp_path / "words.txt"


@pytest.fixture
def image(corpus):
    image = Image.open()
    image.lisp.error = lambda note: None
    return image


def train(image, options=""):
    return image.eval(f"""(train "words.txt" {options} 'steps 30 {TINY})""")


def test_adam_matches_its_definition(image):
    w, gradients = np.ones(5), np.random.default_rng(0).normal(size=(4, 5))
    step, result = image.eval("(adam 0.1 0.85 0.99)"), [w]
    m = v = 0
    for t, g in enumerate(gradients, 1):
        m, v = 0.85 * m + 0.15 * g, 0.99 * v + 0.01 * g * g
        w = w - 0.05 * (m / (1 - 0.85**t)) / (np.sqrt(v / (1 - 0.99**t)) + 1e-8)
        result = step(result[0], g, result[1:], t, 0.5)
    np.testing.assert_allclose(result[0], w, atol=1e-5)


def test_adamw_shrinks_matrices_and_leaves_norms(image):
    image.eval("""(define w (all-weights))
                  (define new (car ((adamw 0.1 0.9 0.99 2) w (zeros-like w) '() 1 1)))""")
    for name, kept in [("0.wo", 0.8), ("ln-f", 1)]:
        old, new = image.eval(f"(list (weight '{name}) (weight-in new '{name}))")
        np.testing.assert_allclose(new, old * kept, rtol=1e-5)


@pytest.mark.parametrize("shape", [(8, 20), (20, 8)])
def test_orthogonalize_keeps_directions_and_evens_their_strengths(image, shape):
    m = np.random.default_rng(0).normal(size=shape)
    u, _, vt = np.linalg.svd(m, full_matrices=False)
    np.testing.assert_allclose(u.T @ image["orthogonalize"](m) @ vt.T, np.eye(8), atol=0.33)


def test_clipping_and_schedules(image):
    step = "(car ((clipped 1 (sgd 1)) (zeros 2) (tensor '({})) '() 1 1))".format
    np.testing.assert_allclose(image.eval(step("3 4")), [-0.6, -0.8], rtol=1e-6)
    np.testing.assert_allclose(image.eval(step("0.3 0.4")), [-0.3, -0.4], rtol=1e-6)
    rates = "(list (linear-decay 1 4) (cosine-decay 2 4) ((with-warmup 4 linear-decay) 0 10))"
    assert image.eval(rates) == pytest.approx([0.75, 0.5, 0.25])


def test_training_learns_and_reports_the_loss_on_the_whole_last_tenth(image, corpus):
    reports = []
    image.display.on_progress = reports.append
    loss, text = train(image), corpus.read_text()
    assert loss < 0.7 * image["training-losses"][0]
    assert loss == pytest.approx(image["loss"](text[len(text) * 9 // 10 :]), abs=1e-4)
    assert [report.done for report in reports] == list(range(1, 31))
    assert reports[-1].picture
    assert reports[-1].sample
    assert image.conditions() == []


@pytest.mark.parametrize("options", ["", "'recipe 'microgpt"])
def test_the_last_tenth_is_never_trained_on(image, corpus, options):
    train(image, options)
    weights, text = image.eval("(all-weights)"), corpus.read_text()
    cut = len(text) * 9 // 10
    corpus.write_text(text[:cut] + text[cut:-1][::-1] + "\n")
    train(image, options)
    np.testing.assert_array_equal(image.eval("(all-weights)"), weights)


def test_an_edit_and_an_added_weight_are_trained_and_undo_brings_the_old_model_back(image):
    count, stock = image.eval("(param-count)"), train(image)
    image.eval("""(undo) (define-weight knob (ones (config 'width)))
                  (define (gelu x) (relu x))
                  (define (embed tokens) (mul knob (rows tok-emb tokens)))""")
    assert abs(train(image) - stock) > 1e-3
    assert image["knob"].shape == (16,)
    assert image["knob"].std() > 0
    assert image.conditions() == ["edited: gelu, embed"]
    assert image.eval("(undo) (param-count)") == count + 128


def test_a_weight_added_to_each_layer_is_trained_by_a_recipe_that_gives_only_sizes(image, corpus):
    (corpus.parent / "own.lisp").write_text("(list 'heads 2)")
    image.eval("""(define-layer-weight gain (ones (config 'width)))
                  (define (mlp x layer) (mul (tanh x) (weight 'gain layer)))""")
    train(image, """'recipe "own.lisp" 'layers 2""")
    assert image.eval("(weight 'gain 1)").std() > 0
    assert image.eval("(config 'heads)") == 2


def test_the_open_weights_are_trained_gently(image, corpus):
    count, before = image.eval("(param-count)"), image["loss"](corpus.read_text()[-100:])
    image.eval("""(train "words.txt" 'weights 'open 'steps 12 'context 16 'reports 0)""")
    assert image["loss"](corpus.read_text()[-100:]) < before
    assert image.eval("(param-count)") == count


@pytest.mark.parametrize("options", ["", "'recipe 'microgpt"])
def test_a_stopped_run_resumes_from_its_file_to_the_same_weights(image, corpus, options):
    loss, weights = train(image, options), image.eval("(all-weights)")
    image.display.on_progress = lambda report: report.done == 11 and image.lisp.interrupt()
    with pytest.raises(Interrupted):
        train(image, options + """ 'out "run.image" """)
    resumed = Image.open("run.image")
    assert len(resumed["training-losses"]) == 11
    (corpus.parent / "other.txt").write_text(corpus.read_text()[1:])
    with pytest.raises(LispError, match="another corpus"):
        resumed.eval("""(train "other.txt" 'resume #t)""")
    assert resumed.eval("""(train "words.txt" 'resume #t)""") == loss
    np.testing.assert_array_equal(resumed.eval("(all-weights)"), weights)
    with pytest.raises(LispError, match="no run to resume"):
        resumed.eval("""(train "words.txt" 'resume #t)""")


@pytest.mark.parametrize("step", [5, 30])
def test_a_nan_loss_stops_with_the_last_good_weights(image, step):
    ruin = f"(lambda (w g memory step fraction) (list (if (= step {step}) (div w 0) (sub w g))))"
    with pytest.raises(LispError, match=f"step {step - 1} are kept"):
        train(image, f"'optimizer (clipped 0.1 {ruin})")
    assert np.isfinite(image["loss"]("quick"))


@pytest.mark.parametrize(
    ("before", "call", "message"),
    [
        ("(set! ablated '((0 . 1)))", '"words.txt"', "heads are ablated"),
        ("", '"empty.txt"', "has 0 tokens, and needs at least 74"),
        ("", "\"empty.txt\" 'recipe 'microgpt", "too short"),
        ("", '"words.txt" \'out "words.txt"', "words.txt"),
        ("", "\"words.txt\" 'recipe 'fast", "compact, fine-tune, microgpt, quick, shakespeare"),
        ("", '"words.txt" \'step 3', "steps"),
        ("", '"words.txt" \'steps 0', "1 or more"),
        ("", '"words.txt" \'width 30', "multiple of the heads"),
        ("(define gelu sqrt)", '"words.txt"', "NaN before the first step"),
        ('(define gelu (python "numpy.tanh"))', '"words.txt"', "cannot differentiate"),
        ("", "\"words.txt\" 'weights 'open 'width 32", "only new weights"),
        ("(define (mlp x l) (matmul x (eye 128)))", '"words.txt"', "cannot multiply"),
    ],
)
@pytest.mark.slow
def test_a_refused_run_leaves_the_image_as_it_was(image, corpus, before, call, message):
    (corpus.parent / "empty.txt").touch()
    image.eval(before)
    state, text = image.lisp.snapshot(), corpus.read_text()
    with pytest.raises(LispError, match=message):
        image.eval(f"(train {call})")
    assert image.lisp.changes(state) == []
    assert corpus.read_text() == text


def test_heads_stay_ablated_in_training_when_asked(image):
    image.eval("(set! ablated '((0 . 1)))")
    first = "(wv (nth 1 (heads (car layers))))"
    train(image, "'keep-ablated #t 'optimizer (sgd 0)")
    untrained = image.eval(first)
    train(image, "'keep-ablated #t 'optimizer (sgd 0.1)")
    np.testing.assert_array_equal(image.eval(first), untrained)


@pytest.mark.parametrize(("recipe", "count"), [("microgpt", 4192), ("compact", 4043)])
def test_the_small_recipes_have_their_weights_and_their_heads_ablate(corpus, capsys, recipe, count):
    assert main(["train", "words.txt", "--recipe", recipe, "--steps", "150", "--out", "m"]) == 0
    assert float(capsys.readouterr().out.split()[-1]) < 1.5
    image = Image.open("m")
    assert image.eval("(param-count)") == count
    assert image.eval('(head-sweep (lambda () (loss "quick")))').all()
    assert image.eval('(attention-pattern (encode "fox") 0 1)').shape == (3, 3)
    assert "\n" not in image.eval('(continuation "")')
    with pytest.raises(LispError, match="'!'"):
        image.eval('(say "!")')


def test_the_compact_recipe_is_at_most_thirty_lines():
    assert len((paths.LIB / "recipes" / "compact.lisp").read_text().strip().splitlines()) <= 30


def test_the_bundled_model_is_as_promised():
    image = Image.open()
    assert paths.BUNDLED.stat().st_size <= 4_000_000
    assert len(image["encode"]("\n" + "".join(map(chr, range(32, 127))))) == 96
    assert not [name for name in image.eval("(weight-names)") if ".b" in name or name == "w-out"]
    assert image["loss"]("KING RICHARD III:\nWhat say you, my good lord?") < 1.6


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_stopping_the_command_keeps_what_it_has_learned(corpus, stop):
    command = ["train", "words.txt", "--recipe", "own.lisp", "--out", "m"]
    (corpus.parent / "own.lisp").write_text(
        f"(list {TINY.replace('reports 1', 'reports 40')} 'steps 400 'optimizer (sgd 0.1)"
        " 'init (lambda () (init-gpt! 0.1)) 'schedule linear-decay)"
    )
    with subprocess.Popen(
        [sys.executable, "-m", "lispllm", *command], stderr=subprocess.PIPE
    ) as run:
        run.stderr.readline()
        run.send_signal(stop)
        assert b"--resume" in run.stderr.read()
    assert run.returncode == 130
    assert 0 < len(Image.open("m")["training-losses"]) < 400
    assert main(command) == 1
    assert main([*command, "--resume"]) == 0
    assert len(Image.open("m")["training-losses"]) == 400


def test_memory_stays_level_over_the_steps(image, monkeypatch):
    monkeypatch.setattr(engine, "COLLECT_BYTES", 2**21)
    sizes = []
    image.display.on_progress = lambda report: sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.start()
    try:
        train(image, "'width 64 'steps 16")
    finally:
        tracemalloc.stop()
    assert max(sizes[8:]) - max(sizes[:8]) < 2**21


@pytest.mark.slow
def test_a_corpus_may_be_longer_than_any_string_that_lisp_makes(tmp_path):
    (corpus := tmp_path / "long.txt").write_text("abcdefg\n" * 1_300_000)
    image = Image.open()
    image.eval(f"""(train "{corpus.as_posix()}" 'steps 1 'width 8 'reports 0 'characters "z")""")
    assert image.eval("(config 'vocab)") == 9


def test_a_stopped_run_loses_no_finished_model_and_is_not_lost_itself(image, corpus):
    train(image, """'out "run.image" """)
    finished = (corpus.parent / "run.image").read_bytes()
    image.display.on_progress = lambda report: report.done == 11 and image.lisp.interrupt()
    with pytest.raises(Interrupted):
        train(image, """'out "run.image" """)
    assert (corpus.parent / "run.image.previous").read_bytes() == finished
    with pytest.raises(LispError, match="holds a stopped run"):
        train(image, """'out "run.image" """)
    assert len(Image.open("run.image")["training-losses"]) == 11


def test_fine_tuning_from_the_command_asks_for_a_model(corpus, capsys):
    assert main(["train", "words.txt", "--recipe", "fine-tune", "--out", "m"]) == 1
    assert "give --model" in capsys.readouterr().err
