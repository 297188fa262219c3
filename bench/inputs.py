"""What both sides of each job are given, and how both are timed."""

import random
import time
from collections.abc import Callable
from itertools import cycle

GPT2 = "openai-community/gpt2"
SMOLLM = "HuggingFaceTB/SmolLM2-135M"
PYTHIA = "EleutherAI/pythia-70m"
ABLATED = [(5, 5), (0, 1), (3, 0), (9, 9)]
NAMES = [("Mary", "John"), ("Tom", "James"), ("Dan", "Sid"), ("Martin", "Amy")]
OPENINGS = ["When", "After", "As", "While", "Once", "Then", "So", "Because"]
PLACES = ["store", "park", "school", "beach", "office", "garden", "house", "market", "bar", "zoo"]

SCHEME = {
    "fib": ("(define (fib n) (if (< n 2) n (+ (fib (- n 1)) (fib (- n 2)))))", "(fib 25)", 75025),
    "tak": (
        """(define (tak x y z)
             (if (not (< y x)) z (tak (tak (- x 1) y z) (tak (- y 1) z x) (tak (- z 1) x y))))""",
        "(tak 18 12 6)",
        7,
    ),
    "loop": (
        "(define (count i total) (if (= i 0) total (count (- i 1) (+ total i))))",
        "(count 200000 0)",
        20000100000,
    ),
    "cps": (
        """(define (fib-k n k)
             (if (< n 2) (k n)
                 (fib-k (- n 1) (lambda (a) (fib-k (- n 2) (lambda (b) (k (+ a b))))))))""",
        "(fib-k 20 (lambda (x) x))",
        6765,
    ),
    "map": (
        """(begin
             (define (my-map f l) (if (null? l) '() (cons (f (car l)) (my-map f (cdr l)))))
             (define (upto n) (if (= n 0) '() (cons n (upto (- n 1)))))
             (define (again n l)
               (if (= n 0) l (again (- n 1) (my-map (lambda (x) (+ x 1)) l)))))""",
        "(car (again 200 (upto 200)))",
        400,
    ),
}


def tokens(count: int, vocabulary: int = 20000) -> list[int]:
    """New at every call, so that nothing is answered from a cache."""
    return random.choices(range(1, vocabulary), k=count)


def cases(places: int = 1, swapped: bool = False, alike: bool = True) -> list[list[str]]:
    """Eight indirect-object prompts of 14 tokens for each place, with right and wrong answers."""
    openings = cycle(["When"] if alike else OPENINGS)
    return [
        [f"{next(openings)} {a} and {b} went to the {place}, "
         f"{(giver, other)[swapped]} gave a drink to", f" {other}", f" {giver}"]
        for place in PLACES[:places]
        for a, b in NAMES
        for giver, other in ((a, b), (b, a))
    ]  # fmt: skip


def timed(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def best(job: Callable[[], object], runs: int = 5) -> float:
    """The quickest of several runs: the one least disturbed by the rest of the machine."""
    return min(timed(job) for _ in range(runs))


def per_token(generate: Callable[[Callable[..., None]], object], runs: int = 3) -> float:
    """Seconds from one token to the next. `generate` calls its argument after each token."""

    def once() -> float:
        times: list[float] = []
        generate(lambda *_: times.append(time.perf_counter()))
        return (times[-1] - times[0]) / (len(times) - 1)

    return min(once() for _ in range(runs))
