from pathlib import Path

import numpy as np
import pytest

from lispllm import Image, LispError
from lispllm.cli import main


@pytest.fixture(scope="module")
def model(make_checkpoint):
    return str(make_checkpoint())


@pytest.fixture(scope="module")
def image(model):
    return Image.open(model)


@pytest.mark.parametrize(
    ("forms", "written"),
    [
        ("(list 1/3 2.5 True False \"a\" 'x.y ':k)", '(1/3 2.5 #t #f "a" x.y :k)'),
        ("'((2 . 1) [a b] #(1 2) () ...)", "((2 . 1) (a b) #(1 2) () ...)"),
        ("(list ~xs ~@xs ~[] ~(len xs) ~#(2 1))", "((1 2) 1 2 () 2 (2 . 1))"),
        ("'(0 ~xs ~@xs)", "(0 (1 2) 1 2)"),
        ("(let [[n 3]] `(~n ~@(iota 2) ~(car ~xs)))", "(3 0 1 1)"),
        ("(map ~(fn [x] (* x 10)) ~xs)", "(10 20)"),
        ('(string-length ~"\\") (car 1")', "9"),
    ],
)
def test_scheme_is_written_inline_with_hy_values_spliced_in(image, forms, written):
    image.hy.run(f"(setv xs [1 2]) (lisp (define result {forms}))", "a.hy")
    assert image.lisp.write(image.lisp["result"]) == written


def test_procedures_and_tensors_come_back_as_callables_and_arrays(image):
    gpt, total = image.hy.run("(import numpy) [(lisp gpt) (lisp (sum ~(numpy.ones 3)))]", "a.hy")
    np.testing.assert_array_equal(gpt([1, 2]), image.eval("(gpt '(1 2))"))
    assert total == 3


def test_any_hy_module_can_require_the_macro(image):
    import hy

    code = "(require lispllm.hy [lisp]) (defn size [image] (lisp ctx)) size"
    assert hy.eval(hy.read_many(code), {"hy": hy})(image) == 32


def test_lisp_loads_and_evaluates_hy_in_one_module(image, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(image.lisp, "output", (printed := []).append)
    Path("a.hy").write_bytes(b'\xef\xbb\xbf(defn twice [x] (* 2 x))\r\n(print "hi" 1)\r\n[1 2]')
    assert image.eval('(cons ((begin (load "a.hy") (hy "twice")) 4) (load "a.hy"))') == [8, 1, 2]
    assert "".join(printed) == "hi 1\n" * 2
    assert image.eval('((python "numpy.linalg.norm") (ones 4))') == 2


def test_a_hy_function_is_a_primitive_in_the_model_but_has_no_gradient(model):
    ours, theirs = Image.open(model), Image.open(model)
    ours.eval("(define gelu relu) (set! temperature 0)")
    theirs.eval('(define gelu (hy "(fn [x] (hy.I.numpy.maximum x 0))")) (set! temperature 0)')
    assert ours.eval("(generate '(1 2) 8)") == theirs.eval("(generate '(1 2) 8)")
    with pytest.raises(LispError, match="Python"):
        theirs.eval("(gradient (sum (gpt '(1 2))) (list tok-emb))")


@pytest.mark.parametrize(
    ("code", "report"),
    [
        ("1\n(defn f []\n  (/ 1 0))\n(f)", "ZeroDivisionError: division by zero\n  a.hy:3:3"),
        ("1\n(print 1", "a.hy:2:1"),
        ("(lisp (car 1))", "car: expected a pair"),
        ("(lisp {1 2})", "Scheme has nothing like"),
    ],
)
def test_a_failure_in_hy_is_a_lisp_error_with_its_line(image, code, report):
    with pytest.raises(LispError) as caught:
        image.hy.run(code, "a.hy")
    assert report in str(caught.value)
    assert "Traceback" not in str(caught.value)


@pytest.mark.parametrize("body", ['(hy "1")', '(python "os.sep")', '(load "a.hy")', "(mine)"])
def test_stored_code_reaches_no_python_without_trust(model, tmp_path, monkeypatch, body):
    monkeypatch.chdir(tmp_path)
    Path("a.hy").write_text("1")
    Image.open(model).eval(f'(define (reach) {body}) (save-image "a.image")')
    wary, trusting = Image.open("a.image"), Image.open("a.image", trust=True)
    wary["mine"] = trusting["mine"] = lambda: 1
    with pytest.raises(LispError, match=r"reach is stored.*--trust"):
        wary.eval("(reach)")
    assert wary.eval(body) == trusting.eval("(reach)")


def test_the_example_plots_the_embeddings(model, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    example = Path(__file__).parent.parent / "notebooks" / "embeddings.hy"
    assert main(["run", str(example), "--model", model]) == 0
    image = Image.open(model)
    rows = image["tok-emb"][image["encode"]("".join(map(chr, range(33, 127))))]
    variances = np.linalg.eigvalsh(np.cov(rows.T))
    assert f"{variances[-2:].sum() / variances.sum():.0%}" in capsys.readouterr().out
    assert Path("embeddings.png").read_bytes().startswith(b"\x89PNG")
