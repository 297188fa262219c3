"""Runs the examples of the README and the docs, each page in a fresh image and an empty folder."""

import re
from pathlib import Path

import pytest

from lispllm import Image
from lispllm.image.reference import reference
from lispllm.scheme import read

ROOT = Path(__file__).parent.parent
PAGES = [path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if path.exists()]
BLOCK = re.compile(r"^```(scheme|python|hy)(?: (\S+))?\n(.*?)^```$", re.MULTILINE | re.DOTALL)
CLAIM = re.compile(r"; => (.*)")


def examples():
    """A page's blocks for one model. After the language, a block may name a model, or be `slow`."""
    for page in PAGES:
        text, groups = page.read_text(encoding="utf-8"), {}
        for block in BLOCK.finditer(text):
            line = text.count("\n", 0, block.start(3)) + 1
            groups.setdefault(block[2], []).append((block[1], block[3], line))
        for label, blocks in groups.items():
            marks = {None: (), "slow": pytest.mark.slow}.get(label, pytest.mark.hub)
            model = "shakespeare" if label in (None, "slow") else label
            yield pytest.param(page, model, blocks, marks=marks, id=f"{page.name}-{label or model}")


def run_scheme(image, code, filename, line):
    checked = 0
    for form in read(code, filename, line):
        value = image.evaluate_form(form)
        if claim := CLAIM.search(form.span.source.text, form.span.end, form.extent.end):
            assert image.lisp.write(value) == claim[1].strip(), str(form.span)
            checked += 1
        image.lisp.call(image.lisp.originals["show"], value)
        image.lisp.remember(value)
    assert checked == len(CLAIM.findall(code)), (
        f"{filename}:{line}: a => is not beside a form's end"
    )


@pytest.mark.parametrize(("page", "model", "blocks"), list(examples()))
def test_examples_run_and_give_what_they_claim(page, model, blocks, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    image, variables = Image.open(model), {}
    for language, code, line in blocks:
        if language == "scheme":
            run_scheme(image, code, page.name, line)
        elif language == "hy":
            image.hy.run("\n" * (line - 1) + code, page.name)
        else:
            exec(compile("\n" * (line - 1) + code, page, "exec"), variables)


@pytest.mark.parametrize("code", ["(+ 1 1) ; => 3", "(+ 1 1)\n; => 2"])
def test_a_wrong_or_misplaced_claim_is_caught(code):
    with pytest.raises(AssertionError):
        run_scheme(Image.open(), code, "page.md", 1)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_name_has_help():
    lisp = Image.open().lisp
    assert [name for name in lisp.names() if not lisp.definition(name).doc] == []


def test_the_reference_is_current():
    stored = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    assert stored == reference(Image.open()), "run the command at the top of docs/reference.md"
