"""GPT-2 small against published results, and against figures from other implementations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from lispllm import Image, LispError

pytestmark = pytest.mark.hub

PAIRS = [("Mary", "John"), ("Tom", "James"), ("Dan", "Sid"), ("Martin", "Amy")]
CASES = [
    [f"When {a} and {b} went to the store, {giver} gave a drink to", f" {taker}", f" {giver}"]
    for a, b in PAIRS
    for giver, taker in ((a, b), (b, a))
]

# The change in the mean logit difference when each head is zeroed, from transformers 5.23.
SWEEP = """
 0.3130  0.2188  0.1646  0.4035  0.0260  0.2566  0.2631 -0.8455 -0.2990 -0.8071 -1.7231  0.0482
 0.1699 -0.1185  0.0987 -0.9685 -0.1636 -0.2052  0.4225 -0.0756 -0.0942  0.0744  0.1283 -0.1267
-0.3404  0.0857 -0.0474 -0.1667 -0.1242 -0.7243  0.0389  0.0436  0.0584 -0.2695 -0.2160 -0.2872
-0.0295 -0.1676 -0.1602 -0.1117 -0.2832 -0.1680 -0.1773 -0.0825 -0.1891  0.1270 -0.0396 -0.1573
 0.1215 -0.0166  0.0205 -0.1722  0.0307 -0.2647 -0.1469  0.1168 -0.2501 -0.0743 -0.0681 -0.1826
-0.1293  0.3219  0.0688 -0.0480  0.1148  0.0223 -0.1034  0.2386 -0.0515 -0.5158 -0.0107 -0.1311
-0.2631 -0.1276 -0.0527  0.0602 -0.0499  0.0028 -0.0926 -0.1910 -0.0278 -0.1634 -0.0157 -0.0333
-0.0512 -0.0801  0.0318 -0.4974 -0.0439 -0.0336 -0.1051 -0.0105  0.0344 -0.6496  0.0826  0.0600
-0.0296 -0.0118  0.0992 -0.0001 -0.0170  0.1670 -0.9577 -0.0272  0.0131 -0.0162 -0.9060  0.0686
 0.0277  0.0198  0.0179 -0.0770  0.0584 -0.1186  0.4569 -0.1263  0.0635 -0.3417 -0.0050 -0.0254
-0.2681 -0.0006 -0.0745 -0.1066  0.0206  0.0561 -0.1689  1.1244 -0.0380 -0.0083 -0.1441 -0.0034
-0.2813  0.0346  0.2850  0.0125 -0.0096 -0.0010  0.0621 -0.0103  0.0309  0.0847  0.5174  0.0819
"""

# From TransformerLens 4.5, with no processing of the weights and no start token.
HEADS = [(3, 0), (5, 5), (8, 6), (9, 9), (10, 7), (11, 10)]
PATCHED = [0.6283, 1.8527, 1.5091, 1.3211, -2.3405, -1.0208]
MEAN_ABLATED = {
    "mean-over": [-0.5627, -0.7835, -0.9413, -0.4002, 1.0509, 0.5371],
    "mean-by-position": [-0.2894, -0.9105, -0.8417, -0.5001, 0.9923, 0.4829],
}
PATHS = {(8, 6): -0.0734, (9, 9): 4.5138, (10, 7): -2.9066, (11, 10): -1.0208}
STREAM = {(0, 9): 5.5436, (6, 9): 5.3292, (8, 9): 3.3808, (8, 13): 1.9887, (10, 13): 5.6194}


@pytest.fixture(scope="module")
def gpt2():
    image = Image.open("gpt2")
    image["cases"] = CASES
    image["corrupted"] = [CASES[i ^ 1][0] for i in range(len(CASES))]  # the other person gives
    return image


def highest(scores, count):
    return {divmod(int(i), 12) for i in np.argsort(-scores, axis=None)[:count]}


def test_the_transformer_lens_demo_prompt(gpt2):
    gpt2["demo"] = "After John and Mary went to the store, John gave a bottle of milk to"
    chances = gpt2.eval("(set! demo (cons bos (encode demo))) (predictions demo)")
    assert chances[gpt2.eval('(car (encode " Mary"))')] == pytest.approx(0.7007, abs=5e-4)
    assert gpt2.eval('(logit-diff demo " Mary" " John")') == pytest.approx(2.738, abs=2e-3)


def test_the_transformer_lens_loss_with_and_without_a_head(gpt2):
    gpt2["text"] = (
        "Natural language processing tasks, such as question answering, machine translation, "
        "reading comprehension, and summarization, are typically approached with supervised "
        "learning on taskspecific datasets."
    )
    loss = "(loss (cons bos (encode text)))"
    assert gpt2.eval(loss) == pytest.approx(3.999, abs=1e-3)
    assert gpt2.eval(f"(with-ablated '((0 . 8)) {loss})") == pytest.approx(4.117, abs=1e-3)


def test_the_known_kinds_of_head_are_found(gpt2):
    def scores(kind):  # one draw of tokens moves a score by about 0.03
        draw = f"({kind}-scores (with-seed {{}} (repeated-tokens 50)))"
        return np.mean([gpt2.eval(draw.format(seed)) for seed in range(4)], axis=0)

    induction = scores("induction")
    assert highest(induction, 5) == {(5, 1), (5, 5), (6, 9), (7, 2), (7, 10)}
    assert_allclose(np.sort(induction, axis=None)[[-1, -5, -6]], [0.94, 0.85, 0.52], atol=0.05)
    assert scores("previous-token")[4, 11] == pytest.approx(1, abs=0.03)
    duplicate = scores("duplicate-token")
    assert highest(duplicate, 2) == {(0, 5), (3, 0)}
    assert_allclose(duplicate[[0, 3], [5, 0]], 0.64, atol=0.03)


def test_the_sweep_of_all_144_heads(gpt2):
    swept = gpt2.eval("(head-sweep (lambda () (mean-logit-diff cases)))")
    assert gpt2.eval("(mean-logit-diff cases)") == pytest.approx(2.7718, abs=2e-3)
    assert_allclose(swept.ravel(), np.array(SWEEP.split(), float), atol=2e-3)
    assert highest(swept, 2) == {(10, 7), (11, 10)}
    assert (swept[[8, 8, 7], [6, 10, 9]] < -0.5).all()


def test_direct_attribution_finds_the_name_movers(gpt2):
    parts = gpt2.eval("(logit-attribution cases)")
    assert highest(parts[1:145], 3) == {(9, 9), (9, 6), (10, 0)}
    assert parts[:-1].sum() == pytest.approx(2.7718, abs=0.02)  # biases hardly favour a name


def test_patching_heads_agrees_with_transformer_lens(gpt2):
    patched = gpt2.eval("(patch-heads cases corrupted)")
    assert_allclose([patched[head] for head in HEADS], PATCHED, atol=2e-3)
    estimate = gpt2.eval("(attribution-patch-heads cases corrupted)")
    assert np.corrcoef(estimate.ravel(), patched.ravel())[0, 1] > 0.98


@pytest.mark.parametrize(
    ("program", "expected"),
    [("(patch-layers cases corrupted)", STREAM), ("(patch-paths cases corrupted 'logits)", PATHS)],
)
def test_patching_the_stream_and_paths_agrees_with_transformer_lens(gpt2, program, expected):
    patched = gpt2.eval(program)
    assert {cell: patched[cell] for cell in expected} == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("kind", MEAN_ABLATED)
def test_mean_ablation_agrees_with_transformer_lens(gpt2, kind):
    gpt2["chosen"] = HEADS
    ablated = gpt2.eval(f"""
        (map (lambda (id)
               (with-ablation ({kind} (map car cases)) (list id) (mean-logit-diff cases)))
             chosen)""")
    assert_allclose(np.array(ablated) - 2.7718, MEAN_ABLATED[kind], atol=2e-3)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ('"He gave it to " "Mary" "John"', "ends in a space"),
        ('"He gave it to " " Mary" " John"', "ends in a space"),
        ('"He gave it to" "Mary" " John"', 'Write " Mary"'),
        ('"He said," " Mary" "John"', 'Write " John"'),
        ('"Two and two is" "4" " 5"', 'Write " 4"'),
        ('"He gave it to" " Mary" " Rumpelstiltskin"', "tokens: ␣R"),
    ],
)
def test_a_misplaced_space_is_refused(gpt2, case, message):
    with pytest.raises(LispError, match=message):
        gpt2.eval(f"(logit-diff {case})")


def test_ids_override_the_check_and_text_that_needs_no_space_passes_it(gpt2):
    encoded = gpt2.eval(r"""
        (encode-cases `(("to " ,@(encode "Mary") ,@(encode "John")) (,(encode "to") "Mary" "John")
                        ("to\n" "Mary" "John") ("\"" "Mary" "John")))""")
    assert [case[1:] for case in encoded] == [gpt2.eval('(encode "MaryJohn")')] * 4
    assert gpt2.eval('(logit-diff "The war lasted from 1732 to 17" "45" "12")') > 0


@pytest.mark.parametrize("model", ["HuggingFaceTB/SmolLM2-135M", "EleutherAI/pythia-70m"])
def test_the_lens_and_attribution_hold_on_other_architectures(model):
    image = Image.open(model)
    image["cases"] = CASES[:2]
    logits = image.eval("(last-row (gpt (encode (caar cases))))")
    assert_allclose(image.eval("(logit-lens (caar cases))")[-1], logits, rtol=1e-4, atol=5e-3)
    parts = image.eval("(logit-attribution cases)")
    assert abs(parts[-1]) < 0.02  # the two cases swap answers, so what is constant cancels
