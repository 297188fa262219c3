import pytest
from textual import events

from lispllm.scheme.draft import Syntax


@pytest.mark.parametrize(
    ("text", "column"),
    [("(define (f x)", 2), ("(add x", 5), ("(add", 1), ("(let* ((a 1)", 7), ("(f x)", 0),
     ('(f "(" #\\( ; (', 3), ("(if a", 4), ("(a (with-ablated h", 5)],
)  # fmt: skip
def test_a_new_line_is_indented_as_emacs_would(text, column):
    assert Syntax(text).indent(len(text)) == column


def test_brackets_in_strings_characters_and_comments_have_no_partner():
    assert Syntax('(a ")" #\\) ; )\n)').partner == {0: 15, 15: 0}


@pytest.mark.slow
def test_enter_waits_for_brackets_and_tab_completes(workbench):
    async def scenario(user):
        entry = user.app.repl.input
        assert user.app.focused is entry
        await user.enter("(define (twice-over x)")
        assert entry.text == "(define (twice-over x)\n  "
        entry.post_message(events.Paste("(* 2\r x))"))
        await user.press("enter")
        entry.put("(twice-o")
        await user.press("tab")
        assert entry.text == "(twice-over" and "(twice-over x)" in user.screen.split("\n")[-2]
        await user.enter("(twice-over 21)")
        assert user.transcript.endswith("\n42")
        await user.press("ctrl+y")
        assert user.app.clipboard == "42"

    async def next_time(user):
        await user.press("up", "up")
        assert user.app.repl.input.text == "(define (twice-over x)\n  (* 2\n x))"
        assert "(recover)" in user.transcript and "twice-over" not in user.app.session.state.names

    assert workbench(scenario).unsaved
    workbench(next_time)


@pytest.mark.slow
def test_ctrl_c_stops_a_loop_while_keys_still_answer(workbench):
    async def scenario(user):
        await user.submit('(let loop () (display "x") (loop))')
        await user.until(lambda: "xxx" in user.transcript)
        await user.pilot.press("1")
        assert user.app.repl.input.text == "1"
        await user.press("ctrl+c")
        await user.enter("(+ 1 2)")
        assert "interrupted" in user.transcript and user.transcript.endswith("\n3")

    workbench(scenario)


def test_a_model_that_never_returns_makes_way_for_the_repl(workbench):
    async def scenario(user):
        before = user.tokens
        await user.submit("(define (mlp x layer) (mlp x layer))")
        await user.until(lambda: user.app.session.state.conditions)
        await user.enter("(undo)")
        assert user.tokens == before

    workbench(scenario)


@pytest.mark.slow
def test_markup_and_escapes_are_shown_as_text(workbench):
    async def scenario(user):
        await user.enter('(set! *prompt* "[/]\\x1b;[2J😀日本")')
        await user.enter("(begin (display *prompt*) (error *prompt*))")
        assert "[/]␛[2J😀日本" in user.transcript
        await user.enter('(define (gelu x) "[/]\x1b" x)')
        for key in ("f2", "f3", "f4"):
            await user.press(key)
            assert "\x1b" not in user.screen and "[/]␛[2J😀日本" in user.screen

    workbench(scenario)


@pytest.mark.slow
def test_the_inspector_drills_from_a_list_to_a_weight(workbench):
    async def scenario(user):
        await user.enter("(inspect (heads (car layers)))")
        await user.press("right", "down", "right")
        assert "tensor [16 × 4]" in user.screen
        await user.press("u")
        assert user.app.repl.input.text == "(wq (nth 1 $1))"

    workbench(scenario)
