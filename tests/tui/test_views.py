import numpy as np
import pytest

from lispllm import LispError
from lispllm.image import Image
from lispllm.tui.head_grid import HeadGrid
from lispllm.tui.tour_view import lessons


def test_a_step_shows_the_models_odds_and_branches(workbench, tiny):
    async def scenario(user):
        await user.press("f3", "right", "right")
        run, before = user.app.writer.live, user.tokens
        logits = Image.open(tiny).eval(f"(last-row (gpt '({' '.join(map(str, run.tokens(2)))})))")
        best = run.draws[2].candidates[0]
        assert best.token == logits.argmax()
        assert best.before == pytest.approx(1 / np.exp(logits - logits.max()).sum(), 1e-3)
        assert best.after == pytest.approx(1 / np.exp((logits - logits.max()) / 0.8).sum(), 1e-3)
        assert f"{len(run.prompt) + 1} rows reused" in user.screen and "1 computed" in user.screen
        assert "logit lens" in user.screen
        await user.press("down", "enter")
        assert user.tokens[:2] == before[:2] and user.tokens[2] != before[2]
        assert f"» (choose! 2 {user.tokens[2]})" in user.transcript
        await user.press("u")
        assert user.tokens == before

    workbench(scenario)


@pytest.mark.slow
def test_stepping_follows_a_redefined_next_token(workbench):
    async def scenario(user):
        await user.enter("(define (least v) (argmax (scale v -1)))")
        await user.enter("(define (next-token ts) (least (last-row (gpt (last-n 2 ts)))))")
        await user.press("f3", "i")
        assert "fed 2:" in user.screen and "least" in user.screen
        await user.press("down", "right")
        assert "resid-pre, layer 0" in user.screen and "tensor [2 × 16]" in user.screen

    workbench(scenario, size=(100, 40))


def test_heads_ablate_by_key_by_click_and_from_lisp(workbench, tiny):
    async def scenario(user):
        await user.press("f4", "down", "right")
        grid = user.app.query_one(HeadGrid)
        tokens = user.app.writer.live.tokens()
        pattern = Image.open(tiny)["attention-pattern"](tokens, 1, 1)
        assert np.allclose(user.app.query_one("AttentionMap").weights, pattern, atol=1e-5)
        await user.press("space")
        pattern = Image.open(tiny)["attention-pattern"](user.app.writer.live.tokens(), 1, 1)
        assert np.allclose(user.app.query_one("AttentionMap").weights, pattern, atol=1e-5)
        await user.click(grid, (4, 1))
        assert grid.ablated == [(1, 1), (0, 0)] and "» (toggle-head! 0 0)" in user.transcript
        await user.enter("(set! ablated '())")
        await user.press("s")
        assert not grid.ablated and grid.values.shape == (2, 4) and grid.values.any()
        assert "before your last change" not in user.screen
        await user.press("space")
        assert "before your last change" in user.screen

    workbench(scenario)


@pytest.mark.slow
def test_the_embedding_view_walks_to_the_nearest_token(workbench, tiny):
    image = Image.open(tiny)
    table = image["tok-emb"] / np.linalg.norm(image["tok-emb"], axis=1, keepdims=True)
    nearest = np.argsort(-table @ table[image.eval('(car (encode "a"))')])[1]

    async def scenario(user):
        await user.press("f5", "enter")
        assert user.app.query_one("#embed")._near.tokens[0] == nearest

    workbench(scenario)


@pytest.mark.slow
def test_training_draws_its_curve_and_the_text_follows_the_new_model(workbench, tmp_path):
    (tmp_path / "names.txt").write_text("emma\nolivia\nava\n" * 40)

    async def scenario(user):
        await user.press("f6")
        for name, value in (
            ("corpus", tmp_path / "names.txt"),
            ("recipe", "microgpt"),
            ("steps", 30),
        ):
            user.app.query_one(f"#{name} Input").value = str(value)
        await user.press("enter")
        assert "held-out" in user.screen and "step 30" in user.screen
        assert user.app.session.state.config["layers"] == 1 and not user.app.writer.live.error
        assert user.app.session.state.name == "names (trained)"
        await user.enter("(undo)")
        assert user.app.session.state.prompt == "ROMEO:\n" and len(user.tokens) == 12

    assert not workbench(scenario).unsaved


@pytest.mark.slow
def test_every_lesson_of_the_tour_runs_and_leaves_the_model_unedited(workbench):
    async def scenario(user):
        told = []
        user.app.session.told.subscribe(user.app, told.append)
        await user.press("f7")
        for lesson in lessons():
            assert set(lesson.definitions) <= user.app.session.state.listing.entries.keys()
            await user.until(lambda: "▎" in user.screen)
            lit = user.app.session.state.listing.entries[lesson.definitions[0]].text
            assert lesson.title in user.screen and lit.split("\n")[0] in user.screen
            await user.press(*["enter"] * len(lesson.forms), "right")
            assert f"» {lesson.forms[-1].span.text}" in user.transcript
            assert not [str(news) for news in told if isinstance(news, LispError)]
            assert not user.app.session.state.conditions

    assert len(lessons()) == 10
    workbench(scenario, model="shakespeare")


@pytest.mark.slow
@pytest.mark.parametrize("plain", [False, True])
def test_every_view_shows_itself_across_resizes_and_themes(workbench, monkeypatch, plain):
    if plain:
        monkeypatch.setenv("NO_COLOR", "1")
    views = {"f2": "(define", "f3": "entropy", "f4": "attention-pattern", "f5": "more alike",
             "f6": "corpus", "f7": "Reading Lisp"}  # fmt: skip

    async def scenario(user):
        for size in [(80, 24), (200, 60), (30, 8), (80, 24)]:
            await user.pilot.resize_terminal(*size)
            user.app.action_toggle_dark()
            for key, words in views.items():
                await user.press(key)
                assert words in user.screen or size[0] < 80
        await user.press("f9")
        assert "prompt" not in user.screen
        await user.press("f9", "f1")
        assert "Ctrl+G" in user.screen

    workbench(scenario)


@pytest.mark.slow
def test_thirty_layers_fit_a_small_screen(workbench, make_checkpoint):
    async def scenario(user):
        await user.press("f4", "left", "down", "space")
        assert user.app.session.state.ablated == [(29, 1)]
        assert user.screen.partition("● runs")[0].count("●") == 30 * 4 - 1

    workbench(scenario, size=(80, 24), model=str(make_checkpoint(num_hidden_layers=30)))


@pytest.mark.slow
def test_the_mouse_reaches_tabs_buttons_candidates_and_output(workbench):
    async def scenario(user):
        await user.enter("(set! ablated '((0 . 1)))")
        await user.click_on("Undo")
        assert not user.app.session.state.ablated
        await user.click_on("F3 Step")
        await user.click_on("Next")
        await user.click("Candidates", (3, 2))
        assert list(user.app.session.state.choices) == [1]
        await user.click_on("Play")
        await user.until(lambda: "step 2 of" in user.screen)
        await user.click_on("F4 Heads")
        await user.enter("(set! ablated '((0 . 1)))")
        await user.click_on("Clear")
        assert not user.app.session.state.ablated
        await user.app.repl.run_action("clear")
        await user.enter("(* 111 111)")
        await user.pilot.mouse_down("Transcript", (0, 1))
        await user.pilot.hover("Transcript", (8, 1))
        await user.pilot.mouse_up("Transcript", (8, 1))
        await user.press("ctrl+c")
        assert user.app.clipboard == "12321"

    workbench(scenario)


@pytest.mark.hub
def test_all_of_gpt2s_heads_fit_a_small_screen_and_attention_scrolls(workbench):
    async def scenario(user):
        await user.enter("(set! *prompt* (decode (iota 1100 1000))) (set! *length* 1)")
        await user.press("f4")
        assert user.screen.partition("● runs")[0].count("●") == 144
        await user.press("tab", "end")
        attention = user.app.focused
        assert attention.weights.shape == (1024, 1024)
        await user.until(lambda: attention.scroll_y > 1000)

    workbench(scenario, size=(80, 24), model="gpt2")


@pytest.mark.slow
def test_the_likeliest_candidate_stays_in_sight_on_a_short_screen(workbench):
    async def scenario(user):
        await user.press("f3")
        candidates = user.app.query_one("Candidates")
        candidates.cursor = len(candidates.rows) - 1
        lines = candidates.render().plain.split("\n")
        assert len(lines) == candidates.size.height < len(candidates.rows)
        assert f"{candidates.rows[0][1].before:.1%}" in lines[1]
        assert candidates.rows[-1][0] in lines[-1]

    workbench(scenario, size=(80, 24))
