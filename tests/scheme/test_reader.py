import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lispllm.scheme import Char, IncompleteInput, LispError, Symbol, read, to_lisp_list
from lispllm.scheme.numerals import simplest

ATOMS = st.one_of(
    st.booleans(),
    st.integers(),
    st.floats(),
    st.fractions().map(simplest),
    st.text(),
    st.text().map(Symbol),
    st.text("+-.0123456789eidfna/@#", max_size=6).map(Symbol),
    st.characters(codec="utf-8").map(Char),
)
DATA = st.recursive(
    ATOMS,
    lambda inner: (
        st.lists(inner)
        | st.lists(inner).map(to_lisp_list)
        | st.builds(to_lisp_list, st.lists(inner), inner)
    ),
    max_leaves=12,
)
PIECES = [*"()()'`,.#\\\"|; \n1x", "#(", "#;", ",@", "let ", "define ", "lambda ", "...", "car "]


@given(DATA)
def test_what_is_written_reads_back_the_same(shared, datum):
    (form,) = read(shared.write(datum))
    assert shared.equal(form.datum, datum)


@given(st.text() | st.lists(st.sampled_from(PIECES), max_size=20).map("".join))
def test_any_text_gives_a_value_or_an_error_in_lisp_terms(shared, text):
    before = shared.snapshot()
    with contextlib.suppress(LispError):
        read(text)
    try:
        shared(text)
    except LispError as error:
        assert "Error:" not in error.message  # which is how a stray Python exception would read
    shared.restore(before)


@pytest.mark.parametrize("text", ["(a (b)", '"abc', "'", "#| a", "(a #;", "|a", "#(1"])
def test_unfinished_text_asks_for_more(text):
    with pytest.raises(IncompleteInput):
        read(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(a))", "unexpected )"),
        ("(a]", "unexpected ]"),
        ("(say “hi”)", "“ is a curly quote"),
        ("‘a", "‘ is a curly quote"),
        ("(a . b c)", "a dot goes before the last item"),
        ("1+2i", "complex numbers are not supported"),
        ("#u8(1)", "bytevectors are not supported"),
        ("a\0b", "binary file"),
        ('"\\q"', "unknown escape"),
        ("#\\xD800", "not a Unicode character"),
        ("#e1e999999999", "too large"),
        ("#i" + "9" * 400, "too large"),
        ("(" * 100_000, "nested more than 200 deep"),
        ("'" * 100_000, "nested more than 200 deep"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_text_is_refused_by_cause(text, message):
    with pytest.raises(LispError) as caught:
        read(text)
    assert message in caught.value.message
    assert not isinstance(caught.value, IncompleteInput)


def test_a_form_carries_the_comment_directly_above_it():
    first, second = read(";;; Title\n\n;; One.\n;; Two.\n(define (f) 1) ; side\n(g)", "a.lisp")
    assert (first.comment, first.line, first.span.line, first.defines) == ("One.\nTwo.", 3, 5, "f")
    assert (second.text, second.comment, second.defines) == ("(g)", "", None)


@pytest.mark.parametrize("mangle", [lambda t: "\ufeff" + t, lambda t: t.replace("\n", "\r\n")])
def test_a_file_saved_on_windows_means_the_same(lisp, tmp_path, mangle):
    path = tmp_path / "a.lisp"
    path.write_bytes(mangle(';; Doc.\n(define\tcafé "a\nb")\ncafé').encode())
    assert lisp.load(path) == "a\nb"
    assert lisp.definition("café").doc == "Doc."


def test_circular_data_prints_with_labels_and_compares(lisp):
    lisp("(define (ring . xs) (set-cdr! (last-n 1 xs) xs) xs)")
    assert lisp("(ring 1 2)") == "#0=(1 2 . #0#)"
    assert lisp("(let ((v (vector 1))) (vector-set! v 0 v) v)") == "#0=#(#0#)"
    assert lisp("(list (equal? (ring 1) (ring 1 1)) (equal? (ring 1) (ring 1 2)))") == "(#t #f)"
    assert "expected a list" in lisp.failure("(length (ring 1 2 3))").message


def test_deeply_nested_data_prints_and_compares(lisp):
    lisp("(define (nest) (fold (lambda (x i) (list x)) '() (iota 20000)))")
    assert lisp("(nest)") == "(" * 20001 + ")" * 20001
    assert lisp("(equal? (nest) (nest))") == "#t"
