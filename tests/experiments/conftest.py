"""Tiny random models, each with a few cases and their corrupted twins defined."""

import pytest

from lispllm import Image

SETUP = """
(define tokens (encode "to be or"))
(define cases '(("abcd" "e" "f") ("wxyz" "g" "h") ("klmnop" "i" "j")))
(define corrupted '("aXcd" "wXyz" "kXmnop"))
(define (gap) (mean-logit-diff cases))
"""

# No linear, unembed or named streams, and one name bound three times.
TERSE_PAGE = """
(define ablated '())
(define (head h x)
  (let ((weights (softmax (causal-mask
                  (scale (matmul (matmul x (wq h)) (transpose (matmul x (wk h)))) 0.5)))))
    (matmul weights (matmul x (wv h)))))
(define (mlp x layer)
  (matmul (gelu (matmul (layernorm x (ln2 layer)) (w-up layer))) (w-down layer)))
(define (block x layer)
  (let* ((answer (lambda (h) (if (member (id h) ablated)
                                 (zeros (n-rows x) 4)
                                 (head h (layernorm x (ln1 layer))))))
         (x (add x (matmul (concat (map answer (heads layer))) (wo layer))))
         (x (add x (mlp x layer))))
    x))
(define (embed tokens) (add (rows tok-emb tokens) (rows pos-emb (iota (length tokens)))))
(define (gpt tokens)
  (matmul (layernorm (fold block (embed tokens) layers) ln-f) (transpose tok-emb)))
"""


@pytest.fixture(scope="session")
def open_tiny(make_checkpoint, tmp_path_factory):
    folders = {kind: make_checkpoint(kind) for kind in ("gpt2", "llama", "gpt-neox")}
    folders["terse"] = make_checkpoint("gpt2", biases=False)
    page = tmp_path_factory.mktemp("page") / "terse.lisp"
    page.write_text(TERSE_PAGE)

    def open_image(kind="gpt2", **options):
        image = Image.open(folders[kind], page if kind == "terse" else None, seed=0, **options)
        image.lisp.error = lambda text: None
        image.eval(SETUP)
        return image

    return open_image


@pytest.fixture
def image(open_tiny):
    return open_tiny()


@pytest.fixture(params=["gpt2", "llama", "gpt-neox", "terse"])
def any_image(request, open_tiny):
    return open_tiny(request.param)


@pytest.fixture
def drawn(image):
    """The text of an expression's picture."""
    return lambda text: image.display.picture(image.evaluate(text)).plain(200)
