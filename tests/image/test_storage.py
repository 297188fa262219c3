import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lispllm import Image, LispError, paths
from lispllm.checkpoints import read_image, write_image
from lispllm.image.display import Labelled
from lispllm.views import Curve, Group, HeatMap, TokenStrip

LOGITS = "(gpt '(3 1 4 1 5))"
VERSION_1 = Path(__file__).parent / "fixtures" / "version-1.image"


@pytest.fixture
def image(make_checkpoint):
    return Image.open(make_checkpoint())


@pytest.fixture
def path(tmp_path):
    return tmp_path / "mine.image"


@pytest.fixture
def reopen(path):
    def save_and_open(image, **options):
        image.save(path)
        return Image.open(path, **options)

    return save_and_open


def source(image, name):
    return image.lisp.definition(name).form.text


@pytest.mark.parametrize("architecture", ["gpt2", "llama", "gpt-neox"])
def test_an_edited_model_reopens_the_same_and_still_knows_its_edits(
    make_checkpoint, reopen, architecture
):
    folder = make_checkpoint(architecture)
    image = Image.open(folder)
    unedited = image.eval(LOGITS)
    image.eval("""(define old-mlp mlp)
                  ;; Half as loud.
                  (define (mlp x layer) (scale (old-mlp x layer) 0.5))
                  (set! ablated '((1 . 2)))
                  (set-weight! 'ln-f (scale ln-f 2))""")
    shutil.rmtree(folder)
    again = reopen(reopen(image))
    assert np.array_equal(again.eval(LOGITS), image.eval(LOGITS))
    assert np.array_equal(again.eval(f"(unedited {LOGITS})"), unedited)
    assert again.conditions() == image.conditions()
    assert again.page.names == image.page.names
    assert all(source(again, name) == source(image, name) for name in image.page.names)


def test_values_come_back_with_what_they_share(image, reopen):
    image.eval("""(define-record-type point (make-point x) point? (x point-x))
                  (define p (make-point 1/3))
                  (define a (vector (randn 2 3)))
                  (define b a)
                  (define count (let ((n 0)) (lambda () (set! n (+ n 1)) n)))
                  (count)
                  (define h (nth 1 (heads (nth 1 layers))))
                  (define texts (batch '((1 2) (3 4))))
                  (define lanes (gpt texts))
                  (define-weight extra (ones 4))
                  (define-syntax twice (syntax-rules () ((_ e) (begin e e))))""")
    again = reopen(image)
    assert again.eval("(list (* 3 (point-x p)) (eq? a b) (twice (count)))") == [1, True, 3]
    assert again.eval("(eq? h (nth 1 (heads (nth 1 layers))))")
    for value in "(vector-ref a 0)", "(unbatch lanes)", "(unbatch (gpt texts))", "(weight 'extra)":
        assert np.array_equal(again.eval(value), image.eval(value))


def test_pictures_come_back(image, reopen):
    heat = HeatMap(np.eye(2, dtype="f4"), rows=[b"\xe2", "b"], marked={(0, 1)}, notes=["ablated"])
    curve = Curve({"loss": (np.arange(3), np.array([3.0, 2.0, 1.5]))})
    image.lisp["sweep"] = Labelled(image.evaluate("(eye 2)"), heat)
    image.lisp["group"] = Group([TokenStrip([b" Mary"]), curve], title="Both")
    again = reopen(image)
    for name in "sweep", "group":
        assert str(again.display.picture(again.lisp[name])) == str(
            image.display.picture(image.lisp[name])
        )
    assert again.eval("(sum sweep)") == 2


def test_what_cannot_be_saved_is_named_on_saving_and_on_opening(image, reopen, capsys):
    image["gelu"], image["kept"] = np.tanh, 1
    again = reopen(image)
    assert capsys.readouterr().err.count("gelu was not saved") == 2
    assert again["kept"] == 1


def test_a_source_file_is_saved_as_the_page(make_checkpoint, reopen, tmp_path):
    page = tmp_path / "bigram.lisp"
    page.write_text("(define (gpt tokens) (matmul (rows tok-emb tokens) (transpose tok-emb)))")
    image = Image.open(make_checkpoint(), source=page)
    page.unlink()
    again = reopen(image)
    assert np.array_equal(again.eval(LOGITS), image.eval(LOGITS))
    assert (again.page.names, again.conditions(), "attention" in again) == (("gpt",), [], False)


def test_only_the_bundled_image_follows_a_new_model_lisp(image, path, tmp_path, monkeypatch):
    image.save(path)
    newer = paths.PAGE.read_text("utf-8").replace(
        "(define temperature 0.8)", "(define temperature 2)"
    )
    monkeypatch.setattr(paths, "PAGE", tmp_path / "model.lisp")
    paths.PAGE.write_text(newer, "utf-8")
    assert Image.open(path)["temperature"] == 0.8
    monkeypatch.setattr(paths, "BUNDLED", path)
    assert Image.open()["temperature"] == 2


def test_an_image_of_format_version_1_opens():
    image = Image.open(VERSION_1)
    assert image.eval('(last-row (gpt (encode "abc")))') == pytest.approx(image["logits"], abs=1e-4)
    assert image["logits"][:3] == pytest.approx([2.6594, -0.8029, -0.2143], abs=1e-3)
    assert image.eval("(list (count) (point-x p) (twice (count)))") == [2, 0.5, 4]
    assert image["ablated"] == [(0, 1)]
    assert source(image, "gelu") == ";; Leaky.\n(define (gelu x) (maximum x (scale x 0.1)))"


@pytest.mark.hub
def test_a_hub_model_is_referred_to_until_its_weights_change(reopen, path):
    image = Image.open("distilgpt2")
    image.eval("(set-weight! 'ln-f (scale ln-f 2)) (define embedding tok-emb)")
    again = reopen(image)
    assert path.stat().st_size < 100_000
    assert read_image(path)[0]["model"]["checkpoint"]["revision"]
    assert np.array_equal(again.eval(LOGITS), image.eval(LOGITS))
    image.eval("(set-all-weights! (scale (all-weights) 0.5))")
    assert np.array_equal(reopen(image).eval(LOGITS), image.eval(LOGITS))


REACHES = [
    '(call-with-output-file "out" (lambda (port) (write 1 port)))',
    '(load "in.lisp")',
    '(save-image "out")',
    '(eval \'(save-image "out"))',
    '(for-each save-image (list "out"))',
    '(call-with-ablated (list) (lambda () (load "in.lisp")))',
    '((car stash) "out")',
    "(discard-unsaved 'all)",
]


@pytest.mark.parametrize("reach", REACHES)
def test_stored_code_reaches_files_only_with_trust(image, reopen, tmp_path, monkeypatch, reach):
    monkeypatch.chdir(tmp_path)
    Path("in.lisp").write_text("1")
    image.eval(f"(define stash (list save-image)) (define (gelu x) {reach} x)")
    with pytest.raises(LispError, match=r"(?s)(gelu|stash).*--trust"):
        reopen(image).eval(LOGITS)
    assert not Path("out").exists()
    assert reopen(image, trust=True).eval(LOGITS).shape == (5, 257)


def test_a_page_that_poses_as_ours_neither_runs_on_opening_nor_is_trusted(
    make_checkpoint, path, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    Path("model.lisp").write_text('(save-image "out") (define (gpt tokens) (load "model.lisp"))')
    image = Image.open(make_checkpoint())
    image.load_page([("model.lisp", Path("model.lisp").read_text())])
    Path("out").unlink()
    image.save(path)
    contents, tensors = read_image(path)
    contents["page"]["shipped"] = 1
    write_image(path, contents, tensors)
    with pytest.raises(LispError, match="--trust"):
        Image.open(path).eval(LOGITS)
    assert not Path("out").exists()


def test_a_stranger_cannot_choose_the_files_that_the_library_opens(image, reopen):
    image.eval('(set! %defaults (cons \'(recipe . "theirs.lisp") %defaults))')
    with pytest.raises(LispError, match=r"%defaults.*--trust"):
        reopen(image)
    assert reopen(image, trust=True)["%defaults"][0] == ("recipe", "theirs.lisp")


@pytest.mark.parametrize("recipe", ["microgpt", "compact"])
@pytest.mark.slow
def test_a_recipes_page_reopens_and_recovers_with_the_same_names(
    make_checkpoint, reopen, tmp_path, recipe
):
    (tmp_path / "names.txt").write_text("emma\nolivia\nava\n" * 30)
    folder = make_checkpoint()
    image = Image.open(folder)
    image.journal.start()
    image["corpus"] = str(tmp_path / "names.txt")
    image.eval(f"(train corpus 'recipe '{recipe} 'steps 2 'reports 0)")
    image.journal.close()
    recovered = Image.open(folder)
    recovered.eval("(recover)")
    for again in recovered, reopen(image):
        assert set(again.lisp.names()) == set(image.lisp.names())
        assert (again.page.names, again.conditions()) == (image.page.names, [])
        assert np.array_equal(again.eval(LOGITS), image.eval(LOGITS))


def test_the_users_own_code_keeps_its_rights_inside_an_opened_model(image, reopen, tmp_path):
    again = reopen(image)
    again["out"] = str(tmp_path / "out")
    again.eval(f"(define (gelu x) (save-image out) x) {LOGITS}")
    assert (tmp_path / "out").exists()


def places(data):
    for key in data if isinstance(data, dict) else range(len(data)):
        yield data, key
        if isinstance(data[key], (dict, list)):
            yield from places(data[key])


JUNK = [None, True, -1, 0, 10**30, 0.5, "", "%model", "t0", [], {}, [[]], ["object", 0]]


@pytest.mark.slow
@settings(max_examples=150)
@given(st.integers(0, 10**6), st.sampled_from(JUNK))
def test_a_damaged_image_opens_or_raises_a_lisp_error(tmp_path_factory, place, junk):
    contents, tensors = read_image(VERSION_1)
    everywhere = list(places(contents))
    holder, key = everywhere[place % len(everywhere)]
    holder[key] = junk
    path = tmp_path_factory.getbasetemp() / "damaged.image"
    write_image(path, contents, tensors)
    try:
        assert Image.open(path).model.count() > 0
    except LispError as error:
        assert "damaged.image" in error.message
