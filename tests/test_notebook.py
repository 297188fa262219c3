import pytest
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output

from lispllm import Image, LispError


@pytest.fixture(scope="module")
def cell(make_checkpoint, tmp_path_factory):
    """Runs a cell, and gives its result and its output."""
    shell = InteractiveShell.instance(ipython_dir=str(tmp_path_factory.mktemp("ipython")))
    model = make_checkpoint()
    shell.user_ns.update(image=Image.open(model), second=Image.open(model))
    shell.run_cell("%load_ext lispllm").raise_error()

    def run(text):
        with capture_output() as output:
            return shell.run_cell(text), output

    yield run
    shell.restore_sys_module_state()
    InteractiveShell.clear_instance()


def test_lisp_and_python_cells_share_an_image(cell):
    cell("image['n'] = 20")
    assert cell('%%lisp\n(define m (+ n 1))\n(list m "a")')[1].stdout == '(21 "a")\n'
    assert cell("x = %lisp (list (* m 2))\nassert x == [42] and image['m'] == 21")[0].success
    assert not cell("%%lisp second\nm")[0].success


def test_a_picture_is_html_with_its_text_escaped(cell):
    cell("from lispllm.views import TokenStrip; image['strip'] = TokenStrip([b'<script>'])")
    (shown,) = cell("%%lisp\nstrip")[1].outputs
    assert "&lt;script&gt;" in shown.data["text/html"]
    assert "<script>" not in shown.data["text/html"]
    assert "[2 × 3]" in cell("%%lisp\n(ones 2 3)")[1].outputs[0].data["text/html"]


def test_an_error_fails_the_cell_with_the_lisp_report_alone(cell):
    result, output = cell("%%lisp\n1\n(car 5)")
    assert isinstance(result.error_in_exec, LispError)
    assert output.stdout.startswith("car: expected a pair, got 5\n")
    assert ".py" not in output.stdout


def test_progress_is_shown(cell):
    outputs = cell('%%lisp\n(progress "job" 1 2) (progress "job" 2 2 "loss 1")')[1].outputs
    assert [shown.data["text/plain"] for shown in outputs] == ["job 2/2  loss 1"]
