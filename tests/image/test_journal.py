import subprocess
import sys

import numpy as np
import pytest

from lispllm import Image, LispError, paths
from lispllm.image import journal

LOGITS = "(gpt '(3 1 4))"


@pytest.fixture
def model(make_checkpoint):
    return make_checkpoint()


def session(model):
    image = Image.open(model)
    return image, image.journal.start()


def leave(model, program):
    image, _ = session(model)
    image.eval(program)
    assert image.journal.close()
    return image


def files():
    return [path for path in paths.state_folder().rglob("*") if path.is_file()]


def test_changes_are_offered_back_and_applied_only_when_asked(model):
    before = leave(model, "(define gelu relu) (set! ablated '((0 . 1))) (define v (randn 3))")
    image, notice = session(model)
    assert "ablated, gelu, v" in notice and "(recover)" in notice
    assert (image["ablated"], "v" in image) == ([], False)
    image.eval("(recover)")
    assert np.array_equal(image.eval(LOGITS), before.eval(LOGITS))
    assert np.array_equal(image["v"], before["v"])
    assert image.journal.offers() == []
    assert image.eval("(undo) ablated") == []
    image.journal.close()
    assert "ablated, gelu, v" in session(model)[1]


def test_recovered_changes_are_still_unsaved(model):
    leave(model, "(define x 1)")
    leave(model, "(recover)")
    image, _ = session(model)
    assert len(image.journal.offers()) == 1
    assert image.eval("(recover) x") == 1


SESSION = """import sys
from lispllm import Image
image = Image.open(sys.argv[1])
image.journal.start()
for n in range(10**6):
    image.eval(f"(define {sys.argv[2]} (list {n} (scale (ones 1000) {n})))")
    print(n, flush=True)"""


@pytest.mark.parametrize("rounds", [1, pytest.param(15, marks=pytest.mark.slow)])
def test_killed_sessions_lose_no_finished_form_and_do_not_mix(model, rounds):
    for round in range(rounds):
        commands = {name: [sys.executable, "-c", SESSION, model, name] for name in "ab"}
        running = {n: subprocess.Popen(c, stdout=subprocess.PIPE) for n, c in commands.items()}
        try:
            assert all(it.stdout.readline() for it in running.values() for _ in range(round + 1))
            assert session(model)[1] == ""
        finally:
            for process in running.values():
                process.kill()
        done = {n: round + len(it.communicate()[0].split()) for n, it in running.items()}
        for _ in running:
            image = Image.open(model)
            image.eval("(recover)")
            image.journal.drop_taken()
            [name] = [name for name in running if name in image]
            number, numbers = image[name]
            assert number >= done.pop(name) and set(numbers) == {number}


def test_nothing_is_offered_when_nothing_is_unsaved(model, tmp_path):
    image, _ = session(model)
    image.eval("(with-ablated '((0 . 0)) (generate '(1) 2)) (define x 1) (undo)")
    assert files() == []
    image.eval("(define x (randn 2))")
    assert files()
    image.save(tmp_path / "mine.image")
    assert not image.journal.close()
    assert files() == []


def test_a_change_in_place_to_a_saved_value_is_kept(model, tmp_path):
    image = Image.open(model)
    image.eval("(define-record-type box (box v) box? (v unbox)) (define boxes (vector 0))")
    image.save(tmp_path / "mine.image")
    leave(tmp_path / "mine.image", "(vector-set! boxes 0 (box 7))")
    assert session(tmp_path / "mine.image")[0].eval("(recover) (unbox (vector-ref boxes 0))") == 7


@pytest.mark.parametrize(
    "change", ["(set-weight! 'ln-f (scale ln-f 2))", "(set-all-weights! (scale (all-weights) 2))"]
)
def test_changed_weights_are_kept_and_old_ones_do_not_pile_up(model, change):
    before = leave(model, change * 5)
    assert len(files()) == 3
    image, notice = session(model)
    assert "the weights" in notice
    assert np.array_equal(image.eval(f"(recover) {LOGITS}"), before.eval(LOGITS))


def test_a_slow_journal_still_keeps_each_form_and_survives_a_torn_line(model, monkeypatch):
    monkeypatch.setattr(journal, "QUICK", 0)
    monkeypatch.setattr(journal, "PATIENCE", 10**9)
    image, _ = session(model)
    image.eval("(define x 1) (define z 4) (undo) (define y 2) (set! x 3)")
    with (image.journal.folder / "changes").open("a") as file:
        file.write('{"version": 1, "val')
    monkeypatch.setattr(journal, "_running", lambda *_: False)
    again = Image.open(model)
    assert again.eval("(recover) (list x y)") == [3, 2]
    assert "z" not in again


def test_another_models_changes_are_mentioned_but_cannot_be_applied(model, make_checkpoint):
    leave(model, "(set! ablated '((0 . 1)))")
    image, notice = session(make_checkpoint())
    assert f"--model {model}" in notice
    with pytest.raises(LispError, match="no unsaved changes"):
        image.eval("(recover)")


def test_older_sessions_wait_until_they_are_discarded(model, capsys):
    for name in "first", "second", "third":
        leave(model, f"(define {name}-try 1)")
    image, _ = session(model)
    image.eval("(discard-unsaved 2) (unsaved) (discard-unsaved 'all)")
    listed = capsys.readouterr().out
    assert "1: third-try" in listed and "2: first-try" in listed
    assert files() == []


def test_a_strangers_code_gains_no_trust_in_the_journal(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    image = Image.open(model)
    image.eval('(define (theirs) (save-image "out"))')
    image.save("theirs.image")
    leave("theirs.image", '(define alias theirs) (define (mine) (save-image "out"))')
    image, _ = session("theirs.image")
    with pytest.raises(LispError, match="--trust"):
        image.eval("(recover) (alias)")
    image.eval("(mine)")
    assert (tmp_path / "out").exists()


def test_a_damaged_journal_changes_nothing(model):
    leave(model, "(define x (randn 2))")
    next(path for path in files() if path.suffix == ".npy").write_bytes(b"")
    image, _ = session(model)
    with pytest.raises(LispError, match="unsaved changes"):
        image.eval("(recover)")
    assert "x" not in image


def test_a_home_that_cannot_be_written_warns_once_and_work_goes_on(model, capsys):
    paths.state_folder().write_text("not a folder")
    image, _ = session(model)
    assert image.eval("(define x 1) (define y 2) (+ x y)") == 3
    assert capsys.readouterr().err.count("not being kept") == 1
    assert not image.journal.close()


def test_recovering_does_not_make_the_images_own_values_look_changed(model, tmp_path):
    image = Image.open(model)
    image.eval("(set! training-losses '(2.5 1.5))")
    image.save(saved := tmp_path / "trained.image")
    leave(saved, "(define gelu relu)")
    leave(saved, "(recover)")
    assert "session: gelu (" in session(saved)[1]
