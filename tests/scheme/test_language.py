from pathlib import Path

import pytest

from lispllm.scheme import read

FORMS = read(Path(__file__).with_name("language.scm").read_text(encoding="utf-8"))
CASES = [(a.span.text, b.span.text) for a, b in zip(FORMS[::3], FORMS[2::3], strict=True)]


@pytest.mark.parametrize(("source", "expected"), CASES, ids=[case[0][:50] for case in CASES])
def test_form_has_its_prescribed_value(shared, source, expected):
    assert shared(source) == expected


def test_a_record_may_share_its_name_with_its_constructor(lisp):
    lisp("(define-record-type point (point x) point? (x point-x))")
    assert lisp("(list (point 1) (point-x (point 2)))") == "(#<point x: 1> 2)"


def test_redefining_reaches_procedures_that_exist_already(lisp):
    lisp("(define (f n) (if (= n 0) 'old (f (- n 1)))) (define g f) (define (add a b) (+ a b))")
    lisp("(define (f n) 'new) (define + *)")
    assert lisp("(list (g 3) (add 3 4))") == "(new 12)"


def test_redefining_a_standard_name_spares_library_code_and_macros(lisp):
    lisp("(define (odds xs) (filter keep? xs)) (define keep? odd?)", library=True)
    lisp("(define (filter . x) 'mine) (define (memv . x) #f) (define (append . x) 0)")
    assert lisp("(list (odds '(1 2)) (case 1 ((1) 'one)) `(,@'(1) 2))") == "((1) one (1 2))"
    assert lisp("(define keep? even?) (list (odds '(1 2)) (filter 1))") == "((2) mine)"


def test_long_conditionals_and_binding_lists_compile(lisp):
    clauses = " ".join(f"((= n {i}) {i})" for i in range(300))
    bindings = "(n (+ n 1))" * 300
    lisp(f"(define (f n) (list (cond {clauses}) (and {'n ' * 300}) (let* ({bindings}) n)))")
    assert lisp("(f 299)") == "(299 299 599)"


def test_two_interpreters_share_nothing(lisp, other):
    lisp("(define x 1) (set! car cdr) (define-syntax when (syntax-rules () ((_ a b) 0)))")
    assert "x" not in other
    assert other("(when #t (car '(1 2)))") == "1"


def test_help_covers_every_name(lisp):
    assert [name for name in lisp.names() if not lisp.definition(name).doc] == []
    lisp("(help)")
    assert set(lisp.names()) <= set("".join(lisp.printed).split())


def test_help_source_and_apropos_follow_a_definition(lisp):
    lisp("\n;; Doubles a wombat.\n(define (twice x)\n  (* 2 x)) ; beside")
    lisp("(help twice) (source twice) (apropos 'wombat)")
    assert lisp.printed == [
        "(twice x)\n  Doubles a wombat.\n  Defined at test.lisp:3\n",
        "; test.lisp:2\n;; Doubles a wombat.\n(define (twice x)\n  (* 2 x)) ; beside\n",
        "(twice x)".ljust(33) + "Doubles a wombat.\n",
    ]
