import os
import subprocess
import sys

import pytest

MAIN = "import sys; from lispllm.cli import main; sys.exit(main())"


def test_headless_commands_never_import_the_workbench(tiny):
    code = (
        "import sys; from lispllm.cli import main; main(sys.argv[1:]);"
        "print({'textual', 'lispllm.tui'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", code, "eval", "(+ 1 2)", "--model", tiny]
    assert subprocess.check_output(command, text=True).split() == ["3", "set()"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
@pytest.mark.slow
def test_a_real_terminal_evaluates_interrupts_and_quits(tiny):
    import pexpect

    environment = os.environ | {"TERM": "xterm-256color"}
    arguments = ["-c", MAIN, "--model", tiny]
    with pexpect.spawn(sys.executable, arguments, env=environment, encoding="utf-8") as terminal:
        terminal.expect("unedited model")
        terminal.send("(define gelu relu)\r")
        terminal.expect("edited: gelu")
        terminal.send("(do ((n (display (* 111 111)))) (#f))\r")
        terminal.expect("12321")
        terminal.send("\x03")
        terminal.expect("interrupted")
        terminal.send("\x11")
        terminal.expect("offered back")
        terminal.expect(pexpect.EOF)
    assert terminal.exitstatus == 0
