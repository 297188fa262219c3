"""The pages against Hugging Face transformers 5.23 in float32, which gave every figure here."""

import numpy as np
import pytest

from lispllm import Image

TINY = [  # the first four logits after 3 1 4 1 5 9 2 6
    ("gpt2", {"layer_norm_epsilon": 0.1}, [-0.5306, 1.5681, -3.5734, 0.4519]),
    ("llama", {"rope_theta": 50, "rms_norm_eps": 0.1}, [-0.3666, -1.494, -0.2731, 0.3991]),
    (
        "llama",
        {"tie_word_embeddings": True, "num_key_value_heads": 1},
        [-1.3136, -0.9101, 0.9922, 0.1898],
    ),
    (
        "gpt-neox",
        {"rotary_pct": 1.0, "rotary_emb_base": 50, "layer_norm_eps": 0.1},
        [-0.8442, -0.1776, 0.7386, -1.3048],
    ),
    ("gpt-neox", {"tie_word_embeddings": True}, [0.6842, -1.499, 0.2443, -0.0266]),
]


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize(("architecture", "options", "logits"), TINY)
def test_each_page_follows_its_config(make_checkpoint, architecture, options, logits, plain):
    image = Image.open(make_checkpoint(architecture, **options), plain=plain)
    assert image.eval("(last-row (gpt '(3 1 4 1 5 9 2 6)))")[:4] == pytest.approx(logits, abs=2e-4)


@pytest.mark.parametrize("architecture", ["llama", "gpt-neox"])
def test_rotary_pages_reuse_rows_and_agree_with_plain_past_the_context(
    make_checkpoint, architecture
):
    folder = make_checkpoint(architecture, max_position_embeddings=12)
    tuned, plain = (Image.open(folder, plain=plain, seed=1) for plain in (False, True))
    for count in 6, 14:
        program = f"(with-ablated '((0 . 1)) (generate '(3 1 4) {count}))"
        assert tuned.eval(program) == plain.eval(program)
        if count == 6:
            assert tuned.engine.reused == 7


@pytest.mark.parametrize("architecture", ["llama", "gpt-neox"])
def test_rotary_pages_give_the_gradient_that_finite_differences_do(make_checkpoint, architecture):
    image = Image.open(make_checkpoint(architecture))
    image.eval("(define (cost) (mean (surprises '(3 1 4 1 5))))")
    weights, gradient = image.eval("(let ((w (all-weights))) (list w (gradient (cost) w)))")
    step, costs = 1e-2 * gradient / np.linalg.norm(gradient), []
    for moved in weights + step, weights - step:
        image["moved"] = moved
        costs.append(image.eval("(set-all-weights! moved) (cost)"))
    assert costs[0] - costs[1] == pytest.approx(2 * step @ gradient, rel=2e-2)


LIGHTHOUSE = "The lighthouse keeper climbed the stairs and"
DRINK = "When Mary and John went to the store, John gave a drink to"
CASES = [(LIGHTHOUSE, []), (DRINK, []), (DRINK, [(5, 5), (0, 1), (3, 0)])]  # text, ablated heads

TOKENS = {  # of the first case
    "openai-community/gpt2": [464, 46371, 28356, 19952, 262, 16046, 290],
    "distilbert/distilgpt2": [464, 46371, 28356, 19952, 262, 16046, 290],
    "HuggingFaceTB/SmolLM2-135M": [504, 33059, 40061, 30324, 260, 24224, 284],
    "EleutherAI/pythia-70m": [510, 1708, 5967, 43775, 21863, 253, 16303, 285],
}
RESULTS = {  # for each case: loss, the five best tokens and their logits, then 12 greedy tokens
    "openai-community/gpt2": [
        (5.43833, [19952, 1043, 2497, 1718, 373],
         [-132.027, -132.2038, -132.2223, -132.2224, -132.5487],
         [19952, 510, 262, 18002, 13, 198, 198, 1, 40, 1101, 1016, 284]),
        (3.58292, [5335, 606, 262, 1757, 607],
         [-80.6043, -81.3502, -82.4409, -82.6107, -82.8977],
         [5335, 290, 531, 11, 366, 24119, 11, 314, 423, 257, 4144, 329]),
        (3.74719, [5335, 606, 262, 607, 1757],
         [-78.9198, -80.2258, -81.0787, -81.2218, -81.2222],
         [5335, 290, 1757, 1816, 284, 262, 3650, 13, 198, 198, 7554, 531]),
    ],
    "distilbert/distilgpt2": [
        (6.72302, [19952, 373, 1043, 2497, 1718],
         [-75.3626, -76.3513, -76.425, -76.494, -76.6055],
         [19952, 262, 16046, 13, 198, 198, 198, 198, 198, 198, 198, 198]),
        (4.12416, [262, 606, 1757, 607, 5335],
         [-52.6706, -53.5474, -53.6828, -53.9139, -53.9144],
         [262, 4813, 13, 198, 198, 198, 198, 198, 198, 198, 198, 198]),
        (4.11487, [262, 1757, 606, 607, 5335],
         [-52.8939, -53.802, -53.8227, -54.2753, -54.3245],
         [262, 4813, 13, 1757, 531, 11, 366, 40, 836, 470, 760, 644]),
    ],
    "HuggingFaceTB/SmolLM2-135M": [
        (4.97611, [3680, 5328, 3514, 7999, 2422],
         [19.1555, 18.9689, 18.7258, 18.7009, 18.6093],
         [3680, 260, 5575, 30, 909, 436, 253, 555, 282, 1109, 33396, 284]),
        (3.51835, [5099, 260, 650, 253, 874],
         [5.6657, 3.0242, 2.339, 1.8896, 1.6769],
         [5099, 28, 284, 5099, 28970, 357, 30, 5099, 28970, 357, 284, 965]),
        (3.4616, [5099, 260, 650, 253, 874],
         [5.1638, 2.8092, 2.061, 1.7577, 1.3714],
         [5099, 28, 284, 5099, 28970, 357, 30, 5099, 28970, 357, 284, 965]),
    ],
    "EleutherAI/pythia-70m": [
        (5.09831, [21863, 7428, 5966, 2335, 253],
         [1076.3958, 1076.1583, 1076.1127, 1075.8778, 1075.6987],
         [21863, 253, 16303, 15, 187, 187, 3, 42, 1353, 7016, 13, 309]),
        (4.06473, [253, 521, 247, 731, 617],
         [1077.0999, 1076.2292, 1076.0112, 1075.1027, 1075.0792],
         [253, 2021, 15, 187, 187, 3, 42, 369, 275, 253, 4657, 13]),
        (4.32661, [253, 521, 247, 779, 755],
         [1077.7057, 1077.2036, 1076.7438, 1075.7618, 1075.5708],
         [253, 2021, 15, 187, 187, 1628, 42, 369, 247, 1652, 2372, 273]),
    ],
}  # fmt: skip


@pytest.mark.hub
@pytest.mark.parametrize("model", RESULTS)
def test_hub_models_match_with_and_without_ablation(model):
    image = Image.open(model)
    image["temperature"] = 0
    assert image["encode"](LIGHTHOUSE) == TOKENS[model]
    for (text, ablated), (loss, best, logits, greedy) in zip(CASES, RESULTS[model], strict=True):
        image["tokens"], image["ablated"] = image["encode"](text), ablated
        found = image.eval("(last-row (gpt tokens))")
        assert np.argsort(-found)[:5].tolist() == best
        # Pythia's logits are above 1,000, where float32 itself is only this exact.
        assert found[best] == pytest.approx(logits, abs=2e-3, rel=1e-5)
        assert image.eval("(loss tokens)") == pytest.approx(loss, abs=2e-3)
        assert image.eval("(generate tokens 12)")[-12:] == greedy
        assert image.engine.reused == len(image["tokens"]) + 10
