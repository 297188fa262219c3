"""Training holds as much memory late in a run as early."""

import tracemalloc

from lispllm import Image


def test_memory_does_not_grow_with_the_steps(tmp_path):
    corpus = tmp_path / "verse.txt"
    corpus.write_text("row, row, row your boat\n" * 50)
    image, held = Image.open(), []
    image.lisp.error = lambda note: None
    image.display.on_progress = lambda report: held.append(tracemalloc.get_traced_memory()[0])
    image["corpus"] = str(corpus)
    tracemalloc.start()
    try:
        image.eval("(train corpus 'layers 1 'context 8 'batch 2 'steps 60 'reports 0)")
    finally:
        tracemalloc.stop()
    assert max(held[40:]) < 1.3 * max(held[:20])
