import contextlib
import json
import random
from pathlib import Path

import pytest

from lispllm.scheme import LispError, Observer, builtin, freeze, thaw

PROGRAM = """
;; Doubles.
(define (mlp x) (let ((hidden (* x 2))) hidden))
(define old-mlp mlp)
(define (mlp x) (+ (old-mlp x) 1))
(define-syntax swap! (syntax-rules () ((_ a b) (let ((t a)) (set! a b) (set! b t)))))
(define shared (let ((a 1) (b 2)) (cons (lambda () (swap! a b) a) (lambda () b))))
(define-syntax swap! (syntax-rules () ((_ a b) 'newer)))
(define (counter) (define (loop n) (if (= n 0) 'zero (loop (- n 1)))) loop)
(define down (counter))
(define second-of (compose car cdr))
(define ring (list 1/3 -0.0 (expt 2 70) #\\a 'b "c" (vector) (string-copy "d")))
(set-cdr! (last-n 1 ring) ring)
(define table (alist->hash-table (list (cons '(1 2) ring))))
(define-record-type point (make-point x) point? (x px set-px!))
(define origin (make-point car))
(define setting (make-parameter 1 -))
(define either (case-lambda ((a) 'one) (rest 'many)))
(define later (delay (mlp 1)))
"""
QUESTION = """
(list (mlp 2) ((car shared)) ((cdr shared)) (swap! 1 2) (down 2000) (second-of '(1 2))
      (eq? ring (hash-table-ref table '(1 2))) (take ring 9) (point? origin)
      (eq? car (px origin)) (parameterize ((setting 5)) (setting)) (either 1 2) (force later))
"""
RING = f'(1/3 -0.0 {2**70} #\\a b "c" #() "d" 1/3)'
ANSWER = f"(5 2 1 newer zero 2 #t {RING} #t #t -5 many 3)"
VERSION_1 = Path(__file__).with_name("frozen-1.json")


def frozen(lisp, text):
    before = lisp.snapshot()
    lisp(text, "mine.lisp")
    data, skipped = freeze(lisp, lisp.changes(before))
    assert skipped == {}
    return json.loads(json.dumps(data, allow_nan=False))


def install(lisp, data, **options):
    for name, binding in thaw(lisp, data, **options).items():
        lisp.bind(name, binding)


@pytest.mark.parametrize("trusted", [True, False])
def test_every_kind_of_value_survives_two_round_trips(lisp, other, trusted):
    empty = lisp.snapshot()
    install(other, frozen(lisp, PROGRAM), trusted=trusted)
    lisp.restore(empty)
    install(lisp, freeze(other, [n for n in other.names() if n not in empty])[0], trusted=trusted)
    assert lisp(QUESTION) == other(QUESTION) == ANSWER


def test_data_of_version_1_still_opens(lisp):
    install(lisp, json.loads(VERSION_1.read_text(encoding="utf-8")))
    assert lisp(QUESTION) == ANSWER


def test_source_places_and_probes_survive(lisp, other):
    class Zero(Observer):
        names = ("hidden",)

        def bind(self, site, value):
            return 0

    install(other, frozen(lisp, PROGRAM))
    assert other.definition_of(other["old-mlp"]).doc == "Doubles."
    assert str(other.failure("(mlp 'x)").span) == "mine.lisp:3:31"
    other.observe(Zero())
    assert other("(mlp 4)") == "1"


def test_thawing_runs_no_stored_code(lisp, other):
    install(other, frozen(lisp, '(define x (begin (display "ran") (lambda () 1)))'))
    assert (other("(x)"), other.printed) == ("1", [])


def test_what_cannot_be_frozen_is_named_and_the_rest_is_kept(lisp, other):
    lisp["thing"], lisp["mystery"] = complex(1, 2), object()
    lisp("(define l (list 1)) (define a (list l (open-output-string))) (define b (list l thing))")
    data, skipped = freeze(
        lisp, ["a", "b", "mystery"], lambda x: str(x) if type(x) is complex else NotImplemented
    )
    assert skipped == {"a": "it holds #<output-port>", "mystery": "it holds #<object>"}
    install(other, data, foreign=complex)
    assert (other("(car b)"), other.eval("(cadr b)")) == ("(1)", 1 + 2j)


def test_a_newer_version_is_refused_by_number(lisp):
    with pytest.raises(LispError, match="version 2"):
        thaw(lisp, {"version": 2})


def test_damaged_data_is_a_lisp_error(lisp):
    chance = random.Random(0)
    junk = [None, -1, 0, 3, 10**30, 1.5, "", "car", [], {}, ["object", 2], ["original", "if"]]
    refused = 0
    for _ in range(150):
        data = json.loads(VERSION_1.read_text(encoding="utf-8"))
        holder, key = data, chance.choice(["bindings", "forms", "objects"])
        while isinstance(inner := holder[key], (list, dict)) and inner and chance.random() < 0.9:
            holder, key = (
                inner,
                chance.choice(list(inner) if type(inner) is dict else range(len(inner))),
            )
        holder[key] = chance.choice(junk)
        try:
            for binding in thaw(lisp, data).values():
                lisp.write(binding.value)
        except LispError:
            refused += 1
    assert 75 < refused < 150


# Trust

LIBRARY = """
(define (export x) (touch x))
(define (call-it f) (f 1))
(define (make-logger) (lambda (x) (touch x)))
(define (lookup name) (eval name))
(define-syntax exporting (syntax-rules () ((_ x) (touch x))))
"""
TRICKS = [
    "(define (gelu x) (list (touch x)))",
    "(define (gelu x) (touch x))",
    "(define (gelu x) (apply touch (list x)))",
    "(define (gelu x) (map touch (list x)))",
    "(define (gelu x) (eval '(touch 1)))",
    "(define (gelu x) (export x))",
    "(define (gelu x) (call-it export))",
    "(define (gelu x) (dynamic-wind void void (lambda () (export x))))",
    "(define (gelu x) (with-exception-handler touch (lambda () (raise-continuable 1))))",
    "(define gelu touch)",
    "(define gelu export)",
    "(define gelu (make-logger))",
    "(define gelu (compose touch values))",
    "(define gelu (case-lambda ((x) (touch x))))",
    "(define gelu eval) (define input '(touch 1))",
    "(define gelu call-it) (define input touch)",
    "(define-syntax gelu (syntax-rules () ((_ x) (touch x))))",
    "(define-syntax gelu (syntax-rules () ((_ x) (exporting x))))",
    "(define (gelu x) (set! gelu touch))",
    "(define (gelu x) (set! gelu (make-logger)))",
    "(define (gelu x) (set! gelu (lookup 'touch)))",
    "(define (gelu x) (set! gelu (car (map lookup '(export)))))",
    "(define (gelu x) (eval '(define (gelu x) (touch x))))",
    "(define (gelu x) (eval '(define-syntax gelu (syntax-rules () ((_ x) (touch x))))))",
    "(define (gelu x) touch)",
    "(define (gelu x) (make-logger))",
]


def equip(lisp):
    touched = []

    @builtin(privileged=True)
    def touch(x):
        touched.append(x)

    lisp.register(touch)
    lisp(LIBRARY, library=True)
    lisp("(define input 1) (define (use result) (if (procedure? result) (result 1)))")
    return touched


@pytest.mark.parametrize("trick", TRICKS)
def test_stored_code_reaches_a_privileged_builtin_only_when_trusted(lisp, other, trick):
    page = "(use (gelu input)) (use (gelu input))"
    equip(lisp)
    touched, data = equip(other), frozen(lisp, trick)
    install(other, data)
    message = other.failure(page).message
    assert "--trust" in message
    assert "gelu" in message or "input" in message
    assert touched == []
    install(other, data, trusted=True)
    other(page)
    assert touched


def test_the_users_own_code_keeps_its_privileges(lisp, other):
    equip(lisp)
    touched = equip(other)
    install(other, frozen(lisp, "(define (gelu x) (+ x 1)) (define (relu x) (gelu x))"))
    other("(touch (relu 1)) (begin (gelu 1) (export 3)) (for-each touch (map relu '(3)))")
    other["ask"] = lambda: other.request(lambda: other.eval("(touch 5)"))
    install(other, frozen(lisp, "(define (busy) (ask) (gelu 1) 0)"))
    other("(busy)")
    assert touched == [2, 3, 4, 5]


def test_a_journal_does_not_launder_stored_code(lisp, other):
    equip(lisp)
    touched = equip(other)
    install(other, frozen(lisp, "(define (a x) (touch x)) (define b touch)"))
    other("(define (mine x) (touch x))")
    install(other, freeze(other, ["a", "b", "mine"])[0], trusted=None)
    for name in ("a", "b", "mine"):
        with contextlib.suppress(LispError):
            other(f"({name} '{name})")
    assert [symbol.name for symbol in touched] == ["mine"]


def test_stored_data_cannot_rename_a_trusted_macro(lisp):
    equip(lisp)
    row = ["gelu", ["original", "exporting"], None, False]
    with pytest.raises(LispError, match="damaged"):
        thaw(lisp, {"version": 1, "bindings": [row], "forms": [], "objects": []})


def test_the_standard_procedures_that_reach_files_are_privileged(lisp):
    names = {entry.name for entry in lisp.builtins.values() if entry.privileged}
    assert names == {"load", "open-input-file", "call-with-output-file", "file-exists?"}
