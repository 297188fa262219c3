import itertools

import pytest

from lispllm.scheme import Interrupted, LispError, builtin


@pytest.mark.parametrize(
    ("source", "message", "culprit"),
    [
        ("(list (fitler odd? '()))", "fitler is not defined; did you mean filter?", "fitler"),
        ("(let ((score 1)) (+ scoer 1))", "did you mean score", "scoer"),
        ("(set! nowhere 1)", "nowhere is not defined", "nowhere"),
        ("(define y nowhere)", "nowhere is not defined", "nowhere"),
        ("(begin nowhere 1)", "nowhere is not defined", "nowhere"),
        ("(let () (define a b) (define b 1) a)", "b is used before its definition", "b"),
        ("(list 1 (car 5))", "car: expected a pair, got 5", "(car 5)"),
        ("(+ 1 #t)", "+: expected a number, got #t", "(+ 1 #t)"),
        ("(/ 1 0)", "/: division by zero", "(/ 1 0)"),
        ("(list (2 . 1))", "is a quote missing?", "(2 . 1)"),
        ("(list ('a 1))", "a is not a procedure", "('a 1)"),
        ("(define (f a) a) (list (f))", "f: expected 1 argument, got 0: (f a)", "(f)"),
        ("(map cons '(1))", "cons: expected 2 arguments, got 1", "(map cons '(1))"),
        ("(fold car 1 '(1))", "car: expected 1 argument, got 2", "(fold car 1 '(1))"),
        ("(when #t (raise 'oops))", "uncaught raise: oops", "(raise 'oops)"),
        ('(error "bad:" "x" 1)', 'bad: "x" 1', '(error "bad:" "x" 1)'),
        ("(if)", "if: bad syntax; expected (if test then [else])", "(if)"),
        ("(list (when))", "when: bad syntax; expected (when test", "(when)"),
        ("(lambda (a a) a)", "a is bound twice", "a"),
        ("(map if '())", "if is syntax", "if"),
        ("(sqrt -1)", "complex numbers are not supported", "(sqrt -1)"),
        ("(bytevector 1)", "bytevectors are not supported", "(bytevector 1)"),
        ("(define-library (a))", "define-library is not supported", "(define-library (a))"),
        ("(define k (call/cc values)) (k 1)", "cannot be re-entered", "(k 1)"),
        ("(iota 10000000000)", "iota: the length must be", "(iota 10000000000)"),
        ("(expt 10 (expt 10 10))", "expt: the number is too large", "(expt 10 (expt 10 10))"),
        ("(let f ((n 3)) (f (* n n)))", "*: the number is too large", "(* n n)"),
        ('(let f ((s "a")) (f (string-append s s)))', "the length must", "(string-append s s)"),
    ],
)
def test_an_error_names_its_cause_and_points_at_it(lisp, source, message, culprit):
    error = lisp.failure(source)
    assert message in error.message
    assert error.span.text == culprit


@pytest.mark.parametrize(
    "template", ["(m x)", "(+ 1 (m x))", "(m (x x))", "(begin (m x) (m x))", "(lambda () (m x))"]
)
@pytest.mark.slow
def test_a_runaway_macro_is_an_error(lisp, template):
    lisp(f"(define-syntax m (syntax-rules () ((_ x) {template})))")
    assert "expands without end" in lisp.failure("(m 1)").message


def test_a_macro_that_doubles_its_input_is_an_error(lisp):
    lisp("(define-syntax m (syntax-rules () ((_ () x) 'x) ((_ (a . b) x) (m b (x x)))))")
    assert "too large" in lisp.failure(f"(m ({'1 ' * 60}) 1)").message


def test_the_report_shows_tail_callers_and_the_hosts_word_on_their_arguments(lisp):
    lisp.describe_arguments = lambda args: f"layer {args[1]}" if len(args) == 2 else None
    lisp(
        "(define (linear x) (car x))\n"
        "(define (mlp x layer)\n"
        "  (linear (+ x 1)))\n"
        "(define (block x) (list (mlp x 7)))",
        "model.lisp",
    )
    assert str(lisp.failure("(block 1)")).splitlines() == [
        "car: expected a pair, got 2",
        "  model.lisp:1:20 in linear",
        "      (define (linear x) (car x))",
        "                         ^^^^^^^",
        "  model.lisp:3:3 in mlp, layer 7",
        "  model.lisp:4:25 in block",
        "  test.lisp:1:1",
    ]


def test_an_error_in_library_code_points_at_the_users_call(lisp):
    lisp("(define (score x) (+ 1 (car x)))", "lib/a.lisp", library=True)
    error = lisp.failure("(list (score 1))")
    assert (error.frames[0].name, error.span.text) == ("score", "(score 1)")


def test_a_report_cannot_drive_the_terminal(lisp):
    assert "\x1b" not in str(lisp.failure('(error "\x1b[2J")'))


def test_host_exceptions_become_lisp_errors_that_guard_can_catch(lisp):
    class ShapeError(Exception):
        pass

    class Host:
        @builtin(checked=False)
        def matmul(self):
            raise ShapeError("shapes differ")

        @builtin(checked=False)
        def buggy(self, x):
            return {}[x]

    lisp.register(Host())
    lisp.error_types = (ShapeError,)
    assert lisp("(guard (e (#t (error-object-message e))) (matmul))") == '"shapes differ"'
    assert lisp.failure("(map buggy '(1))").message == "buggy: KeyError: 1"


def test_every_builtin_rejects_wrong_types_and_counts_in_its_own_name(lisp, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    samples = [
        lisp.eval(text) for text in ("-1", "2", "0.5", '"s"', "'(1 2)", "#(1)", "#f", "void")
    ]
    raisers = {"error", "raise", "raise-continuable", "exit", "eval", "load", "open-input-file"}
    for procedure, entry in lisp.builtins.items():
        if entry.name in raisers or entry.name.startswith("%"):
            continue
        least, most = lisp.arity(procedure)
        calls = list(itertools.product(samples, repeat=min(max(least, 1), most)))[::-1][:80]
        miscounted = [(2,) * n for n in (least - 1, most + 1) if 0 <= n < 10]
        for args in calls + miscounted:
            try:
                result = lisp.call(procedure, *args)
            except LispError as error:
                assert not isinstance(error, Interrupted)
                assert error.message.startswith(f"{entry.name}: "), (entry.name, args)
                assert "Error" not in error.message, (entry.name, args)
            else:
                assert args not in miscounted, entry.name
                assert "#<tuple>" not in lisp.write(result)
