import csv

import numpy as np
import pytest
from numpy.testing import assert_allclose

from lispllm import LispError
from lispllm.cli import main

CASES = [["a, b", " ", "="], ['say "x', '"', ";"]]
CLEAN = 'prompt,right,wrong\n"a, b", ,=\n"say ""x","""",;\n'


@pytest.fixture
def read_file(image, tmp_path):
    def read(name, text):
        (tmp_path / name).write_bytes(text.encode())
        return image["read-sweep-file"](str(tmp_path / name))

    return read


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", CLEAN),
        ("a.CSV", "\ufeff" + CLEAN.replace("\n", "\r\n").rstrip()),
        ("a.txt", CLEAN),
        ("a.csv", "My prompts,,\n\n" + CLEAN.replace("=\n", "=\n,,\n\n") + ",,\n"),
        ("a.csv", 'sep=;\nId;" Wrong";PROMPT;Right\n1;=;a, b; \n2;";";"say ""x";""""\n'),
        ("a.tsv", 'prompt\tright\twrong\na, b\t \t=\n"say ""x"\t""""\t;\n'),
        ("a.tsv", 'prompt\tright\twrong\na, b\t \t=\nsay "x\t"\t;\n'),
        (
            "a.jsonl",
            '\ufeff{"prompt": "a, b", "right": " ", "wrong": "=", "id": 1}\r\n\r\n'
            '{"Wrong": ";", "Right": "\\"", "Prompt": "say \\"x"}',
        ),
    ],
)
def test_cases_read_the_same_however_they_were_saved(read_file, name, text):
    assert read_file(name, text) == CASES


@pytest.mark.parametrize("text", ["a, b\né", "a, b\ne\u0301\n", "\ufeffa, b\r\né\r\n"])
def test_text_reads_the_same_however_it_was_saved(read_file, text):
    assert read_file("a.txt", text) == "a, b\né"


def test_a_no_break_space_is_kept_and_pointed_out(image, read_file):
    notes = []
    image.lisp.error = notes.append
    assert read_file("a.txt", "a\nb\xa0c") == "a\nb\xa0c"
    assert "line 2: a no-break space" in notes[0]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "Title\nprompt,right,wrong\na,b,c\n\na, b,c\n", 'row 5: .*" b" is 2 tokens: ␣ b'),
        ("a.csv", "prompt,right,wrong\na,b\n", 'row 2: .*"" is empty'),
        ("a.csv", "prompt,right,wrong\n,b,c\n", "row 2: the prompt is empty"),
        ("a.csv", "prompt,right,wrong\na,b,c,d\n", "row 2: there are more cells"),
        ("a.csv", 'prompt,right,wrong\n"a,b,c\nd,e,f\n', "row 2: check its double quotes"),
        ("a.csv", "prompt,right,wrong,Right\n", "two columns named right"),
        ("a.csv", "prompt,right,wrong\n", "has no cases"),
        ("a.txt", "\n", "a.txt is empty"),
        ("a.csv", "text,good,bad\na,b,c\n", "needs a header row"),
        ("a.jsonl", '\n{"prompt": "a", "right": "b"}', "line 2: each line must be"),
        pytest.param("a.jsonl", "[" * 100_000, "line 1: each line must be", id="deep"),
        ("a.jsonl", '{"prompt": "a", "right": 4, "wrong": "b"}', "must be strings"),
    ],
)
def test_a_bad_file_is_refused_with_its_row(read_file, name, text, message):
    with pytest.raises(LispError, match=message):
        read_file(name, text)


@pytest.fixture
def sweep(image, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cases.csv").write_text(CLEAN)
    model = image.model.checkpoint.origin["folder"]
    return lambda *arguments: main(["sweep", *arguments, "--model", model])


def written(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return np.array([row[1:] for row in csv.reader(file)][1:], float)


def test_the_command_scores_cases_by_logit_difference_and_text_by_loss(
    image, sweep, tmp_path, capsys
):
    image["cases"] = CASES
    assert sweep("cases.csv", "--csv", "out.csv") == 0
    assert_allclose(written("out.csv"), image.eval("(head-sweep gap)"), atol=1e-6)
    assert 'compared ␣ − =, " − ;' in " ".join(capsys.readouterr().out.split())

    image["text"] = text = "Longer than the context, so that it is scored in windows."
    (tmp_path / "text.txt").write_text(text + "\n")
    assert sweep("text.txt", "--csv", "out.csv") == 0
    expected = image.eval("(head-sweep (lambda () (loss text)))")
    assert_allclose(written("out.csv"), expected, atol=1e-6)


@pytest.mark.parametrize("out", ["cases.csv", "out.txt", "missing/out.csv"])
def test_the_command_overwrites_nothing_but_an_earlier_sweep(sweep, tmp_path, capsys, out):
    assert sweep("cases.csv", "--csv", out) == 1
    [message] = capsys.readouterr().err.splitlines()
    assert out in message
    assert (tmp_path / "cases.csv").read_text() == CLEAN
