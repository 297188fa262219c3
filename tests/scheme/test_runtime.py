import subprocess
import sys
import threading
import time

import pytest

from lispllm.scheme import Exit, Interrupted, builtin

WAYS_DOWN = [
    "(down (- n 1))",
    "(car (map down (list (- n 1))))",
    "(apply down (list (- n 1)))",
    "(fold (lambda (total i) (down i)) 0 (list (- n 1)))",
    "(dynamic-wind void (lambda () (down (- n 1))) void)",
    "(guard (e (#f 0)) (down (- n 1)))",
    "(call/cc (lambda (k) (down (- n 1))))",
    "(vector-ref (vector-map down (vector (- n 1))) 0)",
]
IN_A_SMALL_THREAD = """
import sys, threading
from lispllm.scheme import Interpreter, LispError

def main():
    lisp = Interpreter()
    lisp["host"] = lambda *args: lisp.call(*args)
    lisp.eval(f"(define (down n) (if (= n 0) 0 (+ 1 {sys.argv[1]})))")
    for depth in sys.argv[2:]:
        try:
            print(lisp.eval(f"(down {depth})"))
        except LispError as error:
            print(error.message.partition(";")[0])
    print(sys.getrecursionlimit())

threading.stack_size(1 << 20)
threading.Thread(target=main).start()
"""


def descend(way, *depths):
    command = [sys.executable, "-c", IN_A_SMALL_THREAD, way, *map(str, depths)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()


@pytest.mark.parametrize(
    "way", [WAYS_DOWN[0], *(pytest.param(way, marks=pytest.mark.slow) for way in WAYS_DOWN[1:])]
)
def test_deep_recursion_works_and_runaway_recursion_is_an_error(way):
    assert descend(way, -1, 100_000) == ["recursion is too deep", "100000", "1000"]


@pytest.mark.parametrize("way", ["(host down (- n 1))", "(eval `(down ,(- n 1)))"])
def test_runaway_recursion_through_python_is_an_error(way):
    assert descend(way, -1, 100) == ["recursion is too deep", "100", "1000"]


def test_the_recursion_limit_is_the_hosts_whenever_lisp_is_shallow(lisp):
    lisp["limit"] = sys.getrecursionlimit
    lisp("(define (down n) (if (= n 0) 0 (+ 1 (down (- n 1)))))")
    seen = lisp("(list (limit) (begin (down 5000) (do ((i 0 (+ i 1))) ((= i 200) (limit)))))")
    assert seen == f"({sys.getrecursionlimit()} {sys.getrecursionlimit()})"


@pytest.mark.parametrize(
    "call",
    [
        "(again)",
        "(cond (#f 1) (else (again)))",
        "(and 1 (or #f (when 1 (case 1 ((1) (again))))))",
        "(let* ((x 1)) (letrec ((y 2)) (again)))",
        "(apply again '())",
        "(let-values (((a b) (values 1 2))) (again))",
        "((case-lambda ((x) x) (() (again))))",
    ],
)
def test_tail_calls_take_no_stack(lisp, call):
    def depth():
        frame, count = sys._getframe(), 0
        while frame:
            frame, count = frame.f_back, count + 1
        return count

    lisp["depth"] = depth
    lisp(f"(define (f n) (define (again) (f (- n 1))) (if (= n 0) (depth) {call}))")
    assert lisp("(f 500)") == lisp("(f 1)")


@pytest.mark.parametrize(
    "loop",
    [
        "(let loop () (loop))",
        "(do () (#f))",
        "(letrec ((a (lambda () (b))) (b (lambda () (a)))) (a))",
        "(let loop () (guard (e (#t 0)) (do () (#f))) (loop))",
        "(with-exception-handler void (lambda () (do () (#f))))",
        "(let ((x (list apply 0))) (set-car! (cdr x) x) (apply apply x))",
    ],
)
def test_an_interrupt_stops_any_loop_and_still_cleans_up(lisp, loop):
    lisp["start"] = threading.Timer(0.01, lisp.interrupt).start
    lisp("(define state 'before)")
    error = lisp.failure(f"(dynamic-wind start (lambda () {loop}) (lambda () (set! state 'after)))")
    assert isinstance(error, Interrupted)
    assert lisp("state") == "after"


def test_an_interrupt_waits_for_a_clean_up_but_not_for_ever(lisp):
    lisp["interrupt"] = lisp.interrupt
    lisp("(define n 0) (define (count-to k) (when (< n k) (set! n (+ n 1)) (count-to k)))")
    wind = "(begin (dynamic-wind void void (lambda () (interrupt) (count-to {}))) (count-to 0))"
    assert isinstance(lisp.failure(wind.format(500)), Interrupted)
    assert lisp("n") == "500"
    assert isinstance(lisp.failure(wind.format("+inf.0")), Interrupted)


def test_keyboard_interrupt_and_exit_pass_through_guard(lisp):
    @builtin()
    def press():
        raise KeyboardInterrupt

    lisp.register(press)
    assert isinstance(lisp.failure("(guard (e (#t 0)) (press))"), Interrupted)
    error = lisp.failure("(guard (e (#t 0)) (exit 3))")
    assert isinstance(error, Exit)
    assert error.status == 3


def test_a_request_from_another_thread_runs_on_the_evaluating_one(lisp):
    threads = []

    def serve():
        threads.append(threading.current_thread())
        lisp.eval("(set! done #t)")

    lisp["start"] = threading.Timer(0.01, lisp.request, [serve]).start
    lisp["pause"] = lambda: time.sleep(0)
    assert lisp("(define done #f) (begin (start) (do () (done 'served) (pause)))") == "served"
    assert threads == [threading.current_thread()]
