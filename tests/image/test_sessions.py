"""Whatever a session has been through, it agrees with --plain on a fresh image."""

import random
import sys
from contextlib import suppress

import numpy as np
import pytest

from lispllm import Image
from lispllm.scheme import Interrupted

EDITS = [
    "(define gelu relu)",
    "(define (gelu x) (mul x (sigmoid x)))",
    "(define (causal-mask scores) scores)",
    "(define mlp (let ((older mlp)) (lambda (x layer) (scale (older x layer) 0.5))))",
    "(define (embed tokens) (scale (rows tok-emb tokens) (/ 4.0 (length tokens))))",
    "(define (softmax x) (let ((e (exp (sub x (row-max x))))) (div e (row-sum e))))",
    "(set! ablated '((0 . 1)))",
    "(set! ablated (cons '(1 . 3) ablated))",
    "(set! ablated '())",
    "(set! temperature 1.5)",
    "(set! layers (reverse layers))",
    "(set! ctx 5)",
]
TRAIN = """(train "FOLDER/corpus.txt" 'weights 'open 'keep-ablated #t 'seed 1
                  'steps 2 'batch 2 'reports 0 'optimizer descend)"""
# Adam would turn a gradient's rounding errors into whole steps.
DESCEND = "(define (descend w g memory step fraction) (list (sub w (scale g 0.01))))"
GENERATE = "(with-seed 7 (generate '(3 1 4) 7))"
LONG_JOBS = [
    TRAIN,
    GENERATE,
    f"(with-ablated '((1 . 0)) {GENERATE})",
    '(save-image "FOLDER/other.image")',
]


def interrupted(image, program, moment):
    """Presses Ctrl+C at the nth Python call or return of the evaluation."""

    def count(*_):
        nonlocal moment
        moment -= 1
        if not moment:
            image.lisp.interrupt()

    sys.setprofile(count)
    try:
        with suppress(Interrupted):
            image.evaluate(program)
    finally:
        sys.setprofile(None)
        image.lisp.cancel_interrupt()


class Session:
    """The image under test, and the edits and weights that it ought to have."""

    def __init__(self, model, path, chance):
        self.model, self.path, self.chance = model, path, chance
        self.open(model)
        self.edits, self.weights = [DESCEND], self.image.eval(DESCEND + "(all-weights)")
        path.with_name("corpus.txt").write_text("To be, or not to be.\n" * 20)

    def here(self, program):
        return program.replace("FOLDER", self.path.parent.as_posix())

    def open(self, model):
        self.opened, self.image = model, Image.open(model)
        self.image.journal.start()

    def fresh(self):
        image = Image.open(self.model, plain=True)
        image["weights"] = self.weights
        image.evaluate("(set-all-weights! weights)" + "".join(self.edits))
        return image

    def edit(self):
        self.edits.append(self.chance.choice(EDITS))
        self.image.evaluate(self.edits[-1])

    def generate(self):
        assert self.image.eval(GENERATE) == self.fresh().eval(GENERATE)

    def train(self):
        expected = self.fresh().eval(self.here(TRAIN) + "(all-weights)")
        self.weights = self.image.eval(self.here(TRAIN) + "(all-weights)")
        np.testing.assert_allclose(self.weights, expected, atol=1e-4)

    def interrupt(self):
        job = self.chance.choice(LONG_JOBS)
        interrupted(self.image, self.here(job), int(10 ** self.chance.uniform(2, 5)))
        if job is TRAIN:  # it keeps the steps that it finished
            self.weights = self.image.eval("(all-weights)")
        if "save-image" in job:
            self.reopen()

    def reopen(self):
        self.image.save(self.path)
        assert not self.image.journal.close()
        self.open(self.path)

    def quit_and_recover(self):
        unsaved = self.image.journal.close()
        self.open(self.opened)
        if unsaved:
            self.image.evaluate("(recover)")


SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 18))]


@pytest.mark.parametrize("seed", SEEDS)
def test_any_sequence_of_actions_agrees_with_plain(make_checkpoint, tmp_path, seed):
    chance = random.Random(seed)
    model = make_checkpoint(["gpt2", "llama", "gpt-neox"][seed % 3], max_position_embeddings=8)
    session = Session(model, tmp_path / "mine.image", chance)
    actions = ["edit", "edit", "generate", "train", "interrupt", "reopen", "quit_and_recover"]
    for action in chance.choices(actions, k=14):
        getattr(session, action)()
        found, expected = (
            image.eval("(list ablated temperature (gpt '(3 1 4 1)))")
            for image in (session.image, session.fresh())
        )
        assert found[:2] == expected[:2]
        np.testing.assert_allclose(found[2], expected[2], atol=1e-3)
