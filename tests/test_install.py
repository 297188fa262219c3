"""Both ways to install give a `lispllm` that works offline, away from the checkout."""

import os
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parent.parent

pytestmark = pytest.mark.slow


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return done.stdout


def check_install(requirement, folder):
    venv.create(folder / "venv")
    scripts = folder / "venv" / ("Scripts" if os.name == "nt" else "bin")
    pip = [sys.executable, "-m", "pip", "--python", folder / "venv"]
    run(*pip, "install", "--no-compile", requirement, cwd=folder)
    assert "torch" not in run(*pip, "list", cwd=folder)

    where = "from lispllm.paths import PAGE; print(PAGE)"
    assert Path(run(scripts / "python", "-c", where, cwd=folder).strip()).is_relative_to(folder)
    assert run(scripts / "lispllm", "eval", "(length (generate '(1) 5))", cwd=folder) == "6\n"
    text = run(scripts / "lispllm", "generate", "ROMEO:", "-n", "20", cwd=folder)
    assert text.startswith("ROMEO:") and len(text) >= 26


def test_a_wheel_built_from_the_sdist_holds_all_the_lisp_and_runs(tmp_path):
    run(sys.executable, "-m", "build", "--outdir", tmp_path, CHECKOUT, cwd=tmp_path)
    [wheel] = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        for path in CHECKOUT / "model.lisp", *CHECKOUT.glob("lib/**/*.*"):
            inside = f"lispllm/lisp/{path.relative_to(CHECKOUT).as_posix()}"
            assert archive.read(inside) == path.read_bytes()
    check_install(wheel, tmp_path)


@pytest.mark.skipif(not (CHECKOUT / ".git").exists(), reason="not a git checkout")
def test_an_install_from_git_runs(tmp_path):
    check_install(f"git+{CHECKOUT.as_uri()}", tmp_path)
