import json
import socket
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from resim_dask import InputError
from resim_dask.cli import app
from tests.report import synthetic


@pytest.fixture
def resim(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cube = synthetic.partial(synthetic.resimulation(synthetic.PAPER[:2], ["fsim", "hsim"]))
    cube.to_zarr("cube.zarr", consolidated=False)
    cube.assign(status=cube["status"] * 0).to_zarr("empty.zarr", consolidated=False)
    return lambda line: CliRunner().invoke(app, line.split(), catch_exceptions=False)


def test_summary_in_every_format_says_how_many_cells_it_used(resim):
    starts = {"text": "Partial", "markdown": "Partial", "latex": "% Needs", "csv": "family,samples"}
    for name, start in starts.items():
        result = resim(f"summary cube.zarr --format {name}")
        assert result.stdout.startswith(start)
        assert "26 of 48 cells" in result.output
    document = json.loads(resim("summary cube.zarr --json").stdout)
    assert document["cells"] == {"done": 26, "missing": 21, "failed": 1}
    assert [document["summary"][row]["cells"] for row in (0, 4, 8, 12)] == [3, 12, 11, 0]
    assert document["summary"][12]["mean"] is None
    assert document["bracketing"][0]["n"] == 3


def test_report_as_a_process_of_its_own_writes_the_page_and_names_it(resim, tmp_path):
    command = [sys.executable, "-m", "resim_dask", "report", "cube.zarr", "-o", "page.html"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("page.html\n", "")
    assert "Partial cube: 26 of 48" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_bad_input_is_named_and_writes_nothing(resim, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        messages = {
            "summary cube.zarr --format html": "choose from text, markdown, latex, csv",
            "summary cube.zarr --format csv --json": "not both",
            "report cube.zarr -o figure.png": "--figures writes PNG",
            f"explore cube.zarr --no-browser --port {taken.getsockname()[1]}": "cannot use port",
        }
        for command in ("summary", "report", "explore --no-browser"):
            messages[f"{command} empty.zarr"] = "none of the 48 cells is finished"
            messages[f"{command} typo.zarr"] = "no cube at .*typo.zarr"
        for line, message in messages.items():
            with pytest.raises(InputError, match=message):
                resim(line)
    assert {path.name for path in tmp_path.iterdir()} == {"cube.zarr", "empty.zarr"}
