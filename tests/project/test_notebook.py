"""The tour runs in a real kernel, and shows what it promises."""

import base64
import io
import json
import re
from pathlib import Path

import pytest
from PIL import Image

TOUR = Path(__file__).parents[2] / "docs" / "tour.ipynb"


def test_it_is_stored_without_outputs_uses_only_public_names_and_its_links_lead_somewhere():
    cells = json.loads(TOUR.read_text("utf-8"))["cells"]
    text = "\n".join("".join(cell["source"]) for cell in cells)
    assert not any(cell.get("outputs") for cell in cells)
    assert not re.search(r"\._\w", text)
    pages = re.findall(r"\]\(([^)#]+)", text)
    assert pages
    assert [page for page in pages if not (TOUR.parent / page).is_file()] == []


@pytest.mark.slow
def test_it_runs(tmp_path, scratch_folder, monkeypatch):
    nbclient = pytest.importorskip("nbclient", reason="nbclient is in the dev extra")
    pytest.importorskip("ipykernel", reason="ipykernel is in the dev extra")
    import nbformat

    for variable in "JUPYTER_DATA_DIR", "IPYTHONDIR":  # so that no kernel of the user's is taken
        monkeypatch.setenv(variable, str(tmp_path / "jupyter"))
    text, count = re.subn(r"STEPS = [\d_]+", "STEPS = 1", TOUR.read_text("utf-8"))
    assert count == 1
    notebook = nbclient.execute(nbformat.reads(text, 4), cwd=scratch_folder, timeout=900)
    shown = {cell.id: cell.outputs[-1].data for cell in notebook.cells if cell.cell_type == "code"}
    for cell in "step-code", "dump-code":
        picture = Image.open(io.BytesIO(base64.b64decode(shown[cell]["image/png"])))
        assert picture.width > 900
        assert picture.convert("L").entropy() > 1
    (ending,) = (cell for cell in notebook.cells if cell.id == "dump-code")
    assert "has not learned when to dump" in ending.outputs[0].text
    assert "win rate" in shown["train-code"]["text/html"]
    assert "The recommended action is row" in shown["advice-code"]["text/html"]
    assert re.match("<iframe .*runs.+super_kaos.*timed", shown["watch-code"]["text/html"], re.S)
