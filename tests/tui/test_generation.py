import pytest

from lispllm.image import Image


def test_the_text_is_what_generate_writes_beside_the_unedited_models(workbench, tiny):
    image = Image.open(tiny)
    written = '(seed! 1) (drop (generate (encode "the ") 12) 4)'
    unedited = image.eval(written)
    edit = "(define (mlp x layer) (scale x 3))"
    edited = image.eval(edit + written)
    parting = next(i for i in range(12) if edited[i] != unedited[i])

    async def scenario(user):
        await user.enter('(set! *prompt* "the ") (set! *passage* "a test")')
        assert user.tokens == unedited and user.app.writer.unedited is None
        await user.enter(edit)
        live, beside = user.app.writer.live, user.app.writer.unedited
        assert user.tokens == edited and beside.tokens()[4:] == unedited
        assert live.parts_from(beside) == parting and user.screen.count("▶") >= 2
        assert live.loss == pytest.approx(image.eval('(loss (encode "a test"))'))
        assert beside.loss == pytest.approx(image.eval('(unedited (loss (encode "a test")))'))
        assert f"edited: mlp  loss {live.loss:.3f}" in user.screen

    workbench(scenario)


@pytest.mark.slow
def test_a_generate_that_searches_shows_the_tokens_that_it_kept(workbench):
    async def scenario(user):
        await user.enter('(define (generate ts n) (next-token ts) (append ts (encode "kept")))')
        assert "".join(draw.text for draw in user.app.writer.live.draws) == "kept"

    workbench(scenario)


def test_controls_echo_lisp_and_lisp_moves_them(workbench):
    async def scenario(user):
        prompt, temperature = user.app.query("#prompt Input, #temp Input")
        await user.press("ctrl+g")
        prompt.value = r'say "a\b\q"\n'
        await user.press("enter")
        assert user.app.session.state.prompt == 'say "a\b\\q"\n'
        await user.press("tab")
        temperature.value = "-1"
        await user.press("enter")
        assert "» (set! temperature -1)" in user.transcript and temperature.value == "0.8"
        await user.enter("(set! temperature 0.25) (set! *length* 'many)")
        assert temperature.value == "0.25" and "*length* must be" in user.transcript
        await user.enter("(set! *length* 40)")
        assert "┊" in user.screen  # the context holds 32

    workbench(scenario)


@pytest.mark.slow
def test_writing_in_the_background_leaves_the_image_as_it_was(workbench):
    async def scenario(user):
        await user.enter("(define calls 0) (seed! 7)")
        await user.enter("(define (gelu x) (set! calls (+ calls 1)) x)")
        await user.enter("(list calls (random-state))")
        assert user.transcript.endswith("(0 (7 0 0))")

    workbench(scenario)


@pytest.mark.slow
def test_models_switch_and_a_missing_one_changes_nothing(workbench, make_checkpoint):
    async def scenario(user):
        await user.enter('(open-model "./nowhere")')
        await user.settle()
        assert "nowhere" in user.transcript.split("nowhere", 1)[1] and len(user.tokens) == 12
        await user.press("ctrl+o")
        user.app.screen.query_one("Input").value = str(make_checkpoint("llama"))
        await user.press("enter")
        await user.settle()
        assert "w-gate" in user.app.page.editor.text and not user.app.writer.live.error

    workbench(scenario)


@pytest.mark.slow
def test_a_prompt_that_the_model_cannot_read_is_reported_in_place_of_the_text(workbench):
    async def scenario(user):
        await user.enter('(set! *prompt* "é")')
        assert "vocabulary" in user.app.writer.live.error.message
        assert "vocabulary" in user.screen and "Error" not in user.screen

    workbench(scenario, model="shakespeare")
