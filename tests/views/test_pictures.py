import csv
import io
import subprocess
import sys

import numpy as np
import pytest
from rich.cells import cell_len

from lispllm.views import (
    Bars,
    Curve,
    Group,
    HeatMap,
    Table,
    TensorSummary,
    TokenStrip,
    safe,
    show_token,
)

HOSTILE = "[/]\x1b[2J<script>$^$日本"
RANDOM = np.random.default_rng(0)


def pictures(label=HOSTILE):
    labels = [label, label.encode(), b"\xe2\x80"]
    values = np.array([1.5, -2.0, np.nan])
    each = [
        TensorSummary(RANDOM.normal(size=(3, 50, 300)), title=label, notes=[label]),
        HeatMap(RANDOM.normal(size=(3, 3)), labels, labels, label, label, ranked=3),
        HeatMap(RANDOM.random((210, 210)), labels * 70, labels * 70, marked=[(209, 209)]),
        TokenStrip(labels, values, label),
        Bars(labels, values, label),
        Curve({label: (np.arange(3), values), "b": (np.array([1]), np.array([0.5]))}, label),
        Table([label, "n"], [[x, 1.5] for x in labels]),
    ]
    return [*each, Group(each[3:5], title=label)]


@pytest.mark.parametrize("width", [16, 33, 80, 200])
def test_every_picture_fits_its_width_and_holds_no_escape(width):
    for picture in pictures():
        text = picture.plain(width)
        assert max(map(cell_len, text.split("\n"))) <= width
        assert "\x1b" not in text


def test_html_escapes_labels():
    for picture in pictures("<b>"):
        assert "<b>" not in picture.html()
        assert "&lt;b&gt;" in picture.html()


@pytest.mark.parametrize(
    ("token", "shown"),
    [(b" Mary", "␣Mary"), ("\n\t", "↵⇥"), (b"\xe2\x80", "‹e2›‹80›"), ("\x1b", "␛"), (b"", "∅"),
     ("\u200b", "‹U+200B›"), ("日本".encode(), "日本")],
)  # fmt: skip
def test_every_byte_of_a_token_is_visible(token, shown):
    assert show_token(token) == shown


def test_safe_text_keeps_lines_and_disarms_controls():
    assert safe("a\n\tb\x1b[2J\r\x9b\u202e😀") == "a\n\tb␛[2J␍‹U+009B›‹U+202E›😀"


def test_one_nan_in_a_large_tensor_shows_in_the_count_and_the_map():
    values = np.ones((500, 500), dtype=np.float32)
    values[250, 250], values[0, 0] = np.nan, np.inf
    head, *rest = TensorSummary(values).plain(120).split("\n")
    assert head == "tensor [500 × 500]  mean 1  std 0  min 1  max 1  1 nan (?)  1 inf (∞)"
    assert "".join(rest).count("?") == "".join(rest).count("∞") == 1
    assert len(rest) <= 7


@pytest.mark.parametrize("shape", [(), (0,), (3,), (0, 4), (4, 0), (1, 1), (100,), (2, 2, 2)])
def test_a_tensor_of_any_shape_prints(shape):
    assert TensorSummary(np.zeros(shape)).plain().startswith("tensor [")


def test_a_heat_map_reads_without_colour():
    values = np.zeros((2, 12))
    values[0, 1], values[1, 10] = 1, -2
    picture = HeatMap(values, marked=[(1, 0)], ranked=2, title="sweep", notes=["no start token"])
    lines = picture.plain(40).split("\n")
    assert lines[2] == "0 ···▒▒▒" + "···" * 10
    assert lines[3] == "1  × " + "···" * 9 + "###···"
    assert lines[-2:] == ["1.10 -2  0.1 +1", "no start token"]


def test_bars_are_proportional_and_negative_ones_point_left():
    up, down = Bars(["a", "b"], np.array([2.0, -1.0])).plain().split("\n")
    assert (up.count("█"), down.count("█")) == (32, 16)
    assert down.endswith("█│")


def test_a_falling_curve_runs_from_top_left_to_bottom_right():
    lines = Curve({"loss": (np.arange(100), np.linspace(4, 1, 100))}).plain(40).split("\n")
    assert lines[0].startswith("4┤") and len(lines[0]) < 10
    assert lines[9].startswith("1┤     ") and len(lines[9]) == 40


def test_csv_keeps_formulas_as_text_and_numbers_as_numbers():
    sheet = Bars([b"=", b" +1", "@x", b' a,"b'], np.array([-1.5, 2, 3, 4])).csv()
    assert list(csv.reader(io.StringIO(sheet)))[1:] == [
        ["'=", "-1.5"], ["' +1", "2.0"], ["'@x", "3.0"], [' a,"b', "4.0"],
    ]  # fmt: skip


def test_npy_holds_the_values(tmp_path):
    values = RANDOM.normal(size=(3, 4))
    HeatMap(values).export(tmp_path / "map.npy")
    assert np.array_equal(np.load(tmp_path / "map.npy"), values)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Glyph")
def test_every_picture_exports_to_png(tmp_path):
    for index, picture in enumerate(pictures()):
        picture.export(tmp_path / f"{index}.png")
        assert (tmp_path / f"{index}.png").read_bytes().startswith(b"\x89PNG")


def test_export_leaves_a_file_of_another_kind_alone(tmp_path):
    (tmp_path / "corpus.txt").write_text("precious")
    with pytest.raises(ValueError, match="end it in"):
        pictures()[0].export(tmp_path / "corpus.txt")
    assert (tmp_path / "corpus.txt").read_text() == "precious"


def test_labels_must_pair_off_with_values():
    with pytest.raises(ValueError, match="expected 2 row labels, but got 1"):
        HeatMap(np.zeros((2, 2)), rows=["a"])


def test_importing_views_loads_no_drawing_library():
    code = "import sys, lispllm.views; print({'rich', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
