import gc
import weakref
from dataclasses import dataclass

import pytest

from lispllm.scheme import PASS, Interpreter, Observer, Procedure, builtin

PAGE = """
(define (inner x) (* x 10))
(define (block x layer)
  (let* ((x (+ x 1))
         (x (or #f (inner x))))
    (define y (+ x layer))
    y))
(define (count-down n) (if (= n 0) 'done (count-down (- n 1))))
"""


@dataclass
class Box:
    size: int


class Host:
    @builtin()
    def take_all(
        self, box: Box, ids: list[int], rate: float, name: str | None = None, *more: Procedure
    ) -> str:
        """Shows what arrives."""
        return repr((box, ids, rate, name, len(more)))


@pytest.mark.parametrize(
    ("arguments", "outcome"),
    [
        ("box '(1 2) 1/2", "(Box(size=1), [1, 2], 0.5, None, 0)"),
        ("box '() 1 (make-string 1 #\\a) car cdr", "(Box(size=1), [], 1.0, 'a', 2)"),
        ("1 '() 1", "take-all: expected a box, got 1"),
        ("box #(1) 1", "take-all: expected a list, got #(1)"),
        ("box '(#t) 1", "take-all: expected an integer, got #t"),
        ('box \'() 1 "" 2', "take-all: expected a procedure, got 2"),
        (
            "box",
            "take-all: expected at least 3 arguments, got 1: "
            "(take-all box ids rate [name] more ...)",
        ),
    ],
)
def test_annotations_check_and_convert_arguments(lisp, arguments, outcome):
    lisp.register(Host())
    lisp["box"] = Box(1)
    assert lisp.eval(f"(guard (e (#t (error-object-message e))) (take-all {arguments}))") == outcome


def test_hooks_give_meaning_to_opaque_values(lisp):
    forced = []
    lisp["a"], lisp["b"] = Box(1), Box(1)
    assert lisp("(list a (equal? a b))") == "(#<Box> #f)"
    assert "expected a number" in lisp.failure("(exp a)").message
    lisp.show, lisp.force = lambda box: f"<{box.size}>", forced.append
    lisp.foreign_equal = lambda x, y: x == y
    lisp.arithmetic = lambda name, *args: f"{name}{len(args)}"
    result = lisp("(list (time a) (equal? (list a) (list b)) (* 2 a) (- a) (sqrt a))")
    assert (result, forced) == ('(<1> #t "*2" "-1" "sqrt1")', [Box(1)])


def test_restoring_a_snapshot_takes_back_definitions_assignments_and_macros(lisp):
    lisp("(define t 0.5) (define same 0.5) (define (f) (list t (car '(1 2))))")
    before = lisp.snapshot()
    lisp("(set! t 2) (set! same 0.5) (define new 1) (define car cdr) (define when 0)")
    lisp.remember(1)
    assert sorted(lisp.changes(before)) == ["car", "new", "t", "when"]
    lisp.restore(before)
    assert lisp("(when #t (f))") == "(0.5 1)"
    assert "new" not in lisp


def test_the_last_three_results_have_names(lisp):
    for value in (1, 2, None, 3, 4):
        lisp.remember(value)
    assert lisp("(list $1 $2 $3)") == "(4 3 2)"


@pytest.mark.parametrize("library", [False, True])
def test_a_definition_knows_its_source_references_and_sites(lisp, library):
    lisp(PAGE, "page.lisp", library=library)
    block = lisp.definition("block")
    assert (block.form.filename, block.form.line) == ("page.lisp", 3)
    assert block.signature == "(block x layer)"
    assert "inner" in block.references
    assert ("+" in block.references) is not library
    sites = [(site.name, site.occurrence, site.span.line) for site in block.sites]
    assert sites == [("x", 0, 3), ("layer", 0, 3), ("x", 1, 4), ("x", 2, 5), ("y", 0, 6)]


def test_library_procedures_are_compiled_only_when_used(lisp):
    lisp("(define (broken) (if)) (define (fine) 1)", library=True)
    fine = lisp["fine"]
    assert lisp("(list (fine) (fine))") == "(1 1)"
    assert lisp["fine"] is fine
    for _ in range(2):
        assert "bad syntax" in lisp.failure("(broken)").message


@pytest.mark.parametrize("library", [False, True])
def test_an_observer_sees_and_replaces_the_bindings_of_existing_closures(lisp, library):
    seen = []

    class Replace(Observer):
        def bind(self, site, value):
            seen.append((site.definition, site.name, value))
            return (
                5 if (site.definition, site.name, site.occurrence) == ("block", "x", 1) else value
            )

    lisp(PAGE, library=library)
    lisp.observe(Replace())
    assert lisp("(block 1 3)") == "53"
    assert seen == [
        ("block", "x", 1),
        ("block", "layer", 3),
        ("block", "x", 2),
        ("inner", "x", 5),
        ("block", "x", 50),
        ("block", "y", 53),
    ]
    lisp.observe(None)
    assert lisp("(block 1 3)") == "23"


def test_an_observer_wraps_the_calls_that_it_chooses_and_leaves_tail_calls_proper(lisp):
    events = []

    class Wrap(Observer):
        names = ()
        procedures = ("inner", "count-down")

        def call(self, site, args, proceed):
            events.append(site.name)
            if site.name == "inner":
                return proceed() + args[0]
            return f"{proceed()}!" if args == (5000,) else PASS

    lisp(PAGE)
    lisp.observe(Wrap())
    assert lisp("(list (block 1 3) (count-down 5000))") == '(25 "done!")'
    assert events == ["inner"] + ["count-down"] * 5001


def test_replaced_definitions_and_dropped_interpreters_are_freed():
    lisp = Interpreter()
    lisp.eval(PAGE + "(block 1 2)")
    replaced, whole = weakref.ref(lisp.bindings["block"].unit), weakref.ref(lisp)
    lisp.eval(PAGE)
    gc.collect()
    assert replaced() is None
    del lisp
    gc.collect()
    assert whole() is None
