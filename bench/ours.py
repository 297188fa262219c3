"""lispllm's side of each job, through the interfaces that users call. Each gives seconds."""

import random
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import pairwise

from inputs import ABLATED, GPT2, SCHEME, best, cases, per_token, timed, tokens

from lispllm import Image

COMMAND = [sys.executable, "-m", "lispllm"]
EDITS = {
    "": "#t",
    "ablated": f"(set! ablated '({' '.join(f'({a} . {b})' for a, b in ABLATED)}))",
    "rewritten": """(define gelu relu)
                    (define (softmax s) (let ((e (exp (- s (row-max s))))) (/ e (row-sum e))))""",
}


def opened(name: str) -> Image:
    image = Image.open(name)
    image.lisp.error = lambda note: None
    return image


def generation(name: str, context: int, edit: str = "", count: int = 64, runs: int = 3) -> float:
    """Lisp's `generate`, with the time taken by a Python function called after each token."""
    image = opened(name)
    image.eval(EDITS[edit])
    image.eval("""(define next-token
                    (let ((choose next-token))
                      (lambda (tokens) (let ((token (choose tokens))) (tick) token))))""")

    def generate(tick: object) -> None:
        image["tick"] = tick
        image["generate"](tokens(context, min(20000, image.model.config["vocab"])), count)

    return per_token(generate, runs)


def bundled_generation(prompt: int) -> float:
    return generation("shakespeare", prompt, count=100, runs=5)


def command_generation() -> float:
    """`lispllm generate`, timed by when its output arrives."""
    prompt = "Once upon a time, in a village at the edge of the great forest"
    command = [*COMMAND, "generate", prompt, "--model", GPT2, "-n", "64", "--seed", "1"]

    def once() -> float:
        with subprocess.Popen(command, stdout=subprocess.PIPE, bufsize=0) as process:
            assert process.stdout
            times = [time.perf_counter() for _ in iter(partial(process.stdout.read, 4096), b"")]
        return statistics.mean(b - a for a, b in pairwise(times[1:-2]))

    return min(once() for _ in range(3))


def first_token() -> float:
    command = [*COMMAND, "generate", "The lighthouse keeper", "--model", GPT2, "-n", "1"]
    return best(partial(subprocess.run, command, check=True, capture_output=True), 3)


def on_new_tokens(source: str, context: int) -> float:
    procedure = opened(GPT2).eval(f"(lambda (tokens) {source} #t)")
    return best(lambda: procedure(tokens(context)))


def sweep(places: int = 1, alike: bool = True) -> float:
    image = opened(GPT2)
    image["cases"] = cases(places, alike=alike)
    image.eval("(mean-logit-diff cases)")
    return timed(lambda: image.eval("(head-sweep (lambda () (mean-logit-diff cases)))"))


def bundled_sweep() -> float:
    source = '(head-sweep (lambda () (loss "To be, or not to be, that is the question")))'
    return timed(partial(opened("shakespeare").eval, source))


def head_patching() -> float:
    image = opened(GPT2)
    image["cases"], image["others"] = cases(), [case[0] for case in cases(swapped=True)]
    image.eval("(mean-logit-diff cases)")
    return timed(lambda: image.eval("(patch-heads cases others)"))


def training_step() -> float:
    """nanoGPT's shape and optimizer, through `train`, from one report of progress to the next."""
    image = opened("shakespeare")
    times: list[float] = []
    image.display.on_progress = lambda report: times.append(time.perf_counter())
    image.eval("""(train "shakespeare" 'layers 4 'width 128 'context 64 'batch 12 'steps 125
                         'reports 0 'init (lambda () (init-gpt! 0.02))
                         'optimizer (clipped 1.0 (adamw 1e-3 0.9 0.99 0.1)))""")
    return min(b - a for a, b in pairwise(times[::30])) / 30


def time_to_loss() -> tuple[float, str]:
    """The whole command, with its start, evaluations, samples and saving."""
    with tempfile.TemporaryDirectory() as folder:
        command = [*COMMAND, "train", "shakespeare", "--out", f"{folder}/quick.image"]
        start = time.perf_counter()
        output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        return time.perf_counter() - start, f"loss {float(output.split()[-1]):.3f}"


def microgpt(recipe: str = "microgpt") -> tuple[float, str]:
    image, seed = opened("shakespeare"), random.randrange(10**6)
    source = f"""(train "names" 'recipe '{recipe} 'reports 0 'seed {seed})"""
    seconds = best(partial(image.eval, source), 3)
    if recipe == "compact":
        return (
            seconds,
            f"last 100 steps' loss {statistics.mean(image['training-losses'][-100:]):.3f}",
        )
    unseen = image.eval(f"""
        (define corpus (car (split-corpus (read-corpus "names") ctx)))
        (define order (vector->list (with-seed {seed} (permutation (document-count corpus)))))
        (loss-over (map (lambda (n) (document corpus n ctx)) (take (drop order 1000) 3000)))""")
    return seconds, f"loss {unseen:.3f} on unseen names"


def scheme() -> float:
    image, times = opened("shakespeare"), []
    for definitions, call, expected in SCHEME.values():
        assert image.eval(definitions + call) == expected
        times.append(best(partial(image.eval, call), 3))
    return statistics.geometric_mean(times)
