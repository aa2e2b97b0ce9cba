from pathlib import Path

import nbclient
import nbformat


def test_the_example_runs_and_shows_its_progress_and_verdict(tmp_path):
    notebook = nbformat.read(Path(__file__).parents[2] / "examples/notebook.ipynb", as_version=4)
    check = "assert accuracy(side) > accuracy(baseline) + 0.2, (accuracy(side), accuracy(baseline))"
    notebook.cells.append(nbformat.v4.new_code_cell(check))
    # Over files, and so without a port.
    client = nbclient.NotebookClient(notebook, timeout=900)
    kernel = client.create_kernel_manager()
    kernel.transport, kernel.ip = "ipc", str(tmp_path / "kernel")
    client.execute(cwd=str(tmp_path))

    pages = [
        output.get("data", {}).get("text/html", "")
        for cell in notebook.cells
        for output in cell.get("outputs", [])
    ]
    assert sum(page.startswith('<progress value="1.000">') for page in pages) == 2
    assert any(page.startswith("<p><b>") and "<pre>" in page for page in pages)
