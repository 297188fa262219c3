"""Runs the notebooks in notebooks/, and checks that the stored copies can be read as they are."""

from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).parent.parent
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def marked(path):
    hub = 'Image.open(\\"gpt2\\"' in path.read_text(encoding="utf-8")
    return pytest.param(path, marks=pytest.mark.hub if hub else pytest.mark.slow, id=path.stem)


def test_all_four_are_there():
    assert [path.name[0] for path in NOTEBOOKS] == ["1", "2", "3", "4"]


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_is_stored_with_small_outputs_and_no_errors(path):
    cells = code_cells(nbformat.read(path, as_version=4))
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    kinds = [output.output_type for cell in cells for output in cell.outputs]
    assert "display_data" in kinds and "error" not in kinds
    assert path.stat().st_size < 300_000


@pytest.mark.parametrize("path", [marked(path) for path in NOTEBOOKS])
def test_a_notebook_runs_and_its_assertions_hold(path, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    notebook = nbformat.read(path, as_version=4)
    answering = [bool(cell.outputs) for cell in code_cells(notebook)]
    NotebookClient(notebook, timeout=900, resources={"metadata": {"path": tmp_path}}).execute()
    assert all(
        cell.outputs for cell, due in zip(code_cells(notebook), answering, strict=True) if due
    )
