import pytest

from lispllm import LispError, paths
from lispllm.image import Image
from lispllm.image.listing import listing


async def edit(user, old, new):
    editor = user.app.page.editor
    start = editor.text.index(old)
    editor.replace(new, editor.location_of(start), editor.location_of(start + len(old)))
    await user.press("f2", "ctrl+s")


def test_an_unedited_page_is_model_lisp_to_the_letter(tiny):
    assert listing(Image.open(tiny)).text == paths.PAGE.read_text(encoding="utf-8")


@pytest.mark.parametrize("architecture", ["gpt2", "llama", "gpt-neox"])
def test_a_saved_page_gives_the_same_logits(make_checkpoint, tmp_path, architecture):
    folder, page = make_checkpoint(architecture), tmp_path / "mine.lisp"
    image = Image.open(folder)
    image["path"] = str(page)
    image.eval("""(define gain 2) (define (louder x) (scale x gain)) (set! ablated '((1 . 2)))
                  (define (embed tokens) (louder (rows tok-emb tokens))) (save-page path)""")
    logits = "(gpt '(1 2 3))"
    assert (Image.open(folder, page).eval(logits) == image.eval(logits)).all()
    with pytest.raises(LispError, match="exists"):
        image.eval("(save-page path)")


def test_a_page_that_would_not_load_is_not_saved(tiny, tmp_path):
    image = Image.open(tiny)
    image["path"] = str(tmp_path / "mine.lisp")
    with pytest.raises(LispError, match="do not load as one page"):
        image.eval("(define old mlp) (define (mlp x l) (scale (old x l) 2)) (save-page path)")
    assert not list(tmp_path.iterdir()) and image.conditions() == ["edited: mlp"]


@pytest.mark.slow
def test_an_edit_applies_is_marked_and_reverts(workbench):
    async def scenario(user):
        before = user.tokens
        await edit(user, "(add resid-mid (mlp resid-mid layer))", "(scale resid-mid -1)")
        assert user.tokens != before and not user.app.page.dirty
        assert "●block" in user.screen and "Weights now unread: ln2 ×2" in user.screen
        await user.press("ctrl+f")
        assert "+         (resid-post (scale resid-mid -1)))" in user.screen
        await user.press("escape")
        await user.enter("(edit 'block)")
        await user.press("ctrl+r")
        assert user.tokens == before and "●" not in user.screen

    workbench(scenario)


@pytest.mark.slow
def test_a_failed_edit_marks_the_expression_and_the_model_runs_on(workbench):
    async def scenario(user):
        before, editor = user.tokens, user.app.page.editor
        await edit(user, "(transpose k)", "k")
        assert editor.text[editor.cursor :].startswith("(matmul q k)")
        assert "Not applied. matmul" in user.screen
        assert user.tokens == before and not user.app.session.state.conditions
        await user.enter("(set! temperature 0.5)")
        assert "(matmul q k)" in editor.text  # what was typed is not lost
        await edit(user, "(matmul q k)", "(matmul k (transpose q))")
        assert user.app.session.state.conditions == ["edited: head"]
        assert "(define temperature 0.5)" in editor.text
        editor.insert("; more")
        await user.press("ctrl+q")
        assert "not applied" in user.screen

    workbench(scenario)


@pytest.mark.slow
def test_a_bound_name_shows_its_shape_and_its_value(workbench):
    async def scenario(user):
        await user.enter('(set! *prompt* "abc")')
        await user.click_on("scores 3×3")
        await user.press("ctrl+t")
        assert "scores, layer 0 head 1" in user.screen

    workbench(scenario, size=(200, 60))


@pytest.mark.slow
def test_a_source_file_edited_elsewhere_reloads(workbench, tmp_path):
    source, page = tmp_path / "mine.lisp", paths.PAGE.read_text(encoding="utf-8")
    source.write_text(page, encoding="utf-8")

    async def scenario(user):
        source.write_text(page.replace("(gelu (", "(relu ("), encoding="utf-8")
        await user.until(lambda: user.app.session.state.conditions == ["edited: mlp"])
        source.write_text(page.replace("(gelu (", "(nonsense ("), encoding="utf-8")
        await user.until(lambda: "not applied" in user.transcript)
        await user.settle()
        assert "(relu (" in user.app.page.editor.text and not user.app.writer.live.error

    workbench(scenario, source=source)
