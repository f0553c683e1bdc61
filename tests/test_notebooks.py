import nbformat
import pytest
from nbclient import NotebookClient

from tests.support import ROOT, slow

NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))


def execute(notebook, folder, **how):
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": folder}}, **how).execute()
    return [cell.outputs for cell in notebook.cells if cell.cell_type == "code"]


@slow
@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_every_notebook_runs_and_leaves_a_static_view(path, tmp_path, radv):
    outputs = [each for cell in execute(nbformat.read(path, 4), tmp_path) for each in cell]
    results = [each.data for each in outputs if "data" in each]
    assert results
    for at, data in enumerate(results):
        if "application/vnd.jupyter.widget-view+json" in data and "view, for" in data["text/plain"]:
            assert any(each in results[at + 1]["text/html"] for each in ("<table", "no rows yet"))
    assert not [each.text for each in outputs if each.get("name") == "stderr"]


def test_the_magic_and_running_a_cell_again(tmp_path):
    shader = "%%shader mine -D TILE={}\n#version 450\nlayout(local_size_x = TILE) in;\nvoid main() {{ {} }}"
    register = "_ = wb.registry.register(mine, 'copy')"
    cells = [
        "import workbench as wb\ntaken = [1]",
        shader.format(2, "").replace("mine", "taken"),
        shader.format(16, ""),
        register,
        shader.format(8, ""),
        register,
        shader.format(4, "nope;"),
        "print(wb.registry['mine'].local_size, wb.registry['copy'].local_size)",
        "wb.registry.register(wb.registry['saxpy'], 'copy')",
        "%%shader mine --fast\nx",
    ]
    notebook = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, cells)])
    _, taken, *_, (broken,), (sizes,), (clash,), (flag,) = execute(
        notebook, tmp_path, allow_errors=True
    )
    assert "The variable taken holds a list, and was left alone" in taken[0].text
    (shown,) = broken.traceback
    assert shown.startswith("mine:4: error: 'nope'")
    assert ">    4 | void main() { nope; }" in shown
    assert sizes.text == "(8, 1, 1) (8, 1, 1)\n"
    assert clash.ename == "RegistryError"
    assert "--fast" in flag.traceback[0]
