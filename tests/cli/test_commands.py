import io
import os
import re
import signal
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from lispllm import Image, paths
from lispllm.cli import main

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals or a pseudo-terminal")


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(scope="module")
def model(make_checkpoint):
    return str(make_checkpoint())


@pytest.fixture
def cli(model, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        try:
            status = main([*arguments, *([] if "--model" in arguments else ["--model", model])])
        except SystemExit as leaving:
            status = leaving.code
        return Result(status, *capsys.readouterr())

    return run


def start(model, *arguments, **options):
    command = [sys.executable, "-m", "lispllm", *arguments, "--model", model]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)


@pytest.mark.parametrize(
    ("text", "out"),
    [
        ('(define x 2) (list x "é" \'a)', '(2 "é" a)\n'),
        ("(define x 2)", ""),
        ('(display "a") 1', "a\n1\n"),
        ("(values 1 #f)", "1\n#f\n"),
        ("(sum (ones 3))", "3.0\n"),
        ('(if (< (sum (ones 3)) 4) (format "~,2f" (sqrt (sum (ones 4)))))', '"2.00"\n'),
    ],
)
def test_eval_writes_the_last_value(cli, text, out):
    assert cli("eval", text) == (0, out, "")


def test_a_tensor_prints_as_a_picture(cli):
    for text in ("(ones 300 400)", "(display (ones 300 400))"):
        out = cli("eval", text).out
        assert "[300 × 400]" in out
        assert len(out) < 4000
        assert "\x1b" not in out


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["eval", "(car 1)"], 1, "car: expected a pair"),
        (["eval", "(+ 1"], 1, "never closed"),
        (["eval", "(exit 3)"], 3, ""),
        (["eval", "1", "--model", "./nowhere"], 1, "nowhere"),
        (["eval", "1", "--source", "absent.lisp"], 1, "absent.lisp"),
        (["run", "absent.lisp"], 1, "cannot read absent.lisp"),
        (["run", "."], 1, "cannot read ."),
        (["generate", "a", "--ablate", "9.9"], 1, "9"),
        (["generate", "a", "--temperature", "-1"], 1, "temperature"),
        (["generate", "a", "--temperature", "nan"], 1, "temperature"),
        (["generate", "a", "--top-p", "2"], 1, "sample-p"),
        (["generate", "a", "--ablate", "1,2"], 2, "layer.head"),
        (["generate", "a", "-n", "-1"], 2, "whole number"),
        (["generate", "a", "--temp", "1"], 2, "--temp"),
        (["generate"], 2, "PROMPT"),
        (["frobnicate"], 2, "frobnicate"),
    ],
)
def test_a_failure_has_its_status_and_prints_no_result(cli, arguments, status, message):
    result = cli(*arguments)
    assert (result.status, result.out) == (status, "")
    assert message in result.err


def test_the_version_is_printed(cli):
    assert cli("--version").out.startswith("lispllm ")


def test_closed_output_streams_do_not_stop_the_work(cli, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", None)
        patch.setattr(sys, "stderr", None)
        assert cli("eval", '(print 1) (save-image "a.image")').status == 0
    assert Path("a.image").exists()


def test_options_may_come_before_the_command(cli, model):
    assert cli("--model", model, "eval", "ctx").out == "32\n"


def test_run_prints_only_what_the_program_does(cli):
    Path("a.scm").write_bytes(b'\xef\xbb\xbf(display "hi")\r\n(newline)\r\n42\r\n(car 1)')
    result = cli("run", "a.scm")
    assert (result.status, result.out) == (1, "hi\n")
    assert "a.scm:4:1" in result.err


@pytest.mark.parametrize("content", [b"\x89PNG\xff\xfe", b"\0\0\0\1"])
def test_a_binary_file_is_called_one(cli, content):
    Path("a.lisp").write_bytes(content)
    for result in (cli("run", "a.lisp"), cli("--source", "a.lisp"), cli(stdin=content)):
        assert result.status == 1
        assert "binary file" in result.err


def test_generate_gives_the_text_that_the_same_lisp_gives(cli, model):
    image = Image.open(model, seed=3)
    image.eval("(set! temperature 1.5) (set! sample-k 20) (set! ablated '((0 . 1) (1 . 2)))")
    expected = image.eval('(decode (generate (encode "ab") 12))')
    options = ["generate", "ab", "-n", "12", "--temperature", "1.5", "--top-k", "20", "--seed"]
    assert cli(*options, "3", "--ablate", "0.1,1.2") == (0, expected + "\n", "")
    assert (
        cli(*options, "3", "--ablate", "0.1", "--ablate", "1.2", "--plain").out == expected + "\n"
    )
    assert cli(*options, "3").out != expected + "\n"
    assert cli(*options, "4", "--ablate", "0.1,1.2").out != expected + "\n"


def test_generate_says_what_a_saved_image_has_in_force(cli):
    cli("eval", '(set! ablated \'((0 . 1))) (save-image "a.image")')
    assert "ablated: 0.1" in cli("generate", "a", "-n", "1", "--model", "a.image").err


def test_sweep_ranks_the_heads_and_writes_what_lisp_measures(cli, model):
    Path("cases.csv").write_text("prompt,right,wrong\n1+1=,2,3\n")
    result = cli("sweep", "cases.csv", "--csv", "out.csv")
    thunk = '(lambda () (mean-logit-diff \'(("1+1=" "2" "3"))))'
    changes = Image.open(model).eval(f"(head-sweep {thunk})")
    assert result.status == 0
    assert "{}.{}".format(*divmod(abs(changes).argmax(), 4)) in result.out
    written = [float(x) for x in re.findall(r"-?\d\.\d{3,}", Path("out.csv").read_text("utf-8"))]
    assert sorted(written) == pytest.approx(sorted(changes.flat), abs=1e-3)
    assert cli("sweep", "absent.csv").status == 1


def test_the_page_is_written_once_and_its_edits_run(cli):
    assert cli("page").status == 0
    page = Path("model.lisp")
    assert page.read_text(encoding="utf-8") == paths.PAGE.read_text(encoding="utf-8")
    page.write_text(page.read_text("utf-8") + "(define temperature 0.25)", encoding="utf-8")
    assert cli("page").status == 1
    assert cli("eval", "temperature", "--source", "model.lisp").out == "0.25\n"
    assert cli("eval", "temperature").out != "0.25\n"


def test_an_option_that_the_source_never_reads_is_an_error(cli):
    text = paths.PAGE.read_text("utf-8").replace("(member (id h) ablated)", "#f")
    Path("a.lisp").write_text(text, encoding="utf-8")
    result = cli("generate", "a", "--source", "a.lisp", "--ablate", "0.0")
    assert (result.status, result.out) == (1, "")
    assert "never reads" in result.err


def test_stored_code_needs_the_trust_flag(cli):
    cli("eval", '(define (peek) (file-exists? "a.image")) (save-image "a.image")')
    assert "--trust" in cli("eval", "(peek)", "--model", "a.image").err
    assert cli("eval", "(peek)", "--model", "a.image", "--trust").out == "#t\n"


def test_standard_input_stops_at_an_error_and_a_piped_repl_goes_on(cli):
    text = b"(+ 1\n 2)\n(* $1 2)\n(car 1)\n)\n;; Doc.\n(define x 1)\n(help x)\n(undo)\nx\n(list"
    script, repl = cli(stdin=text), cli("repl", stdin=text)
    assert (script.status, script.out) == (1, "3\n6\n")
    assert "<stdin>:4:1" in script.err
    assert repl.out.startswith("3\n6\nx\n  Doc.\n")
    for message in ("unexpected )", "took back x", "x is not defined", "never closed"):
        assert message in repl.err


def test_a_long_piped_form_is_read_whole(cli):
    assert cli(stdin=b"(+\n" + b"(* 1 1)\n" * 3000 + b")").out == "3000\n"


def test_progress_goes_to_standard_error(cli):
    result = cli("eval", '(progress "job" 0 2) (progress "job" 2 2 "loss 1" #f "\\x1b;sample")')
    assert result == (0, "", "␛sample\njob 2/2  loss 1\n")


def test_headless_commands_import_no_front_end(model):
    script = (
        "import sys; from lispllm.cli import main; main(['generate', 'a', *sys.argv[1:]]); "
        "sys.exit(', '.join({'textual', 'hy', 'prompt_toolkit', 'IPython'} & {*sys.modules}) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", script, "--model", model], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_closed_pipe_ends_the_program_quietly(model):
    with start(model, "eval", "(do () (#f) (guard (e (#t 0)) (print 1)))") as process:
        process.stdout.read(10)
        process.stdout.close()
        assert (process.wait(20), process.stderr.read()) == (0, b"")


@posix
def test_ctrl_c_cleans_up_and_exits_with_130(model):
    text = "(dynamic-wind void (lambda () (print 1) (do () (#f))) (lambda () (print 2)))"
    with start(model, "eval", text) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert (*process.communicate(timeout=20), process.returncode) == (
            b"2\n",
            b"interrupted\n",
            130,
        )


def terminal(model, *arguments):
    import pexpect

    command = ["-m", "lispllm", "repl", *arguments, "--model", model]
    environment = os.environ | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
    return pexpect.spawn(sys.executable, command, env=environment, encoding="utf-8", timeout=20)


def type_in(repl, keys, expected):
    repl.expect_exact("lisp>")
    repl.send(keys)
    repl.expect_exact(expected)


@posix
@pytest.mark.slow
def test_the_repl_in_a_terminal(model):
    with terminal(model) as repl:
        type_in(repl, "(define (twice x)\r(* 2 x))\r", "\x1b[?2004l")
        type_in(repl, "(twi\t", "ce")
        repl.send(" 617)\r")
        repl.expect_exact("1234\r\n")
        type_in(repl, '(display "\\x1b;[31m")\r', "␛[31m")
        type_in(repl, "(begin (print (twice 21)) (do () (#f)))\r", "42\r\n")
        repl.sendintr()
        repl.expect_exact("interrupted")
        type_in(repl, "(twice $1)\r", "2468\r\n")
        type_in(repl, "\x04", "offered back")
    with terminal(model) as repl:
        repl.expect_exact("Unsaved changes from an earlier session: twice")
        type_in(repl, "(recover)\r", "recovered")
        repl.expect_exact("lisp>")
        repl.send("\x12617")
        repl.expect_exact("twice")
        repl.send("\r\r")
        repl.expect_exact("1234\r\n")


@posix
@pytest.mark.slow
def test_the_repl_works_where_it_can_write_nothing(model, tmp_path, monkeypatch):
    (tmp_path / "home").write_text("a file, so that no folder can be made")
    monkeypatch.setenv("LISPLLM_HOME", str(tmp_path / "home"))
    with terminal(model) as repl:
        type_in(repl, "(define x 617)\r", "not being kept")
        type_in(repl, "(* 2 x)\r", "1234\r\n")
        type_in(repl, "(exit 4)\r", "\x1b[?2004l")
        assert "Traceback" not in repl.read()
        assert repl.wait() == 4


def test_the_hy_repl_has_the_image_at_hand(model, tmp_path):
    environment = os.environ | {"HY_HISTORY": str(tmp_path / "history")}
    with start(model, "repl", "--hy", stdin=subprocess.PIPE, env=environment) as process:
        out, _ = process.communicate(b'(* (lisp ctx) (get image "ctx"))\n', timeout=30)
    assert b"1024" in out
