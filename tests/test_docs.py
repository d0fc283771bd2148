"""The README's examples run, and the manual's links lead somewhere."""

import re
import shlex
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

from typer.testing import CliRunner

from resim_dask import open_cube
from resim_dask.cli import app
from resim_dask.sweep.cluster.clients import local_client

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def test_the_python_reference(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks("docs/python.md", "python")), {})
    assert "rmse" in capsys.readouterr().out


def test_the_readme(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks("README.md", "python")), {})
    assert "edges are real" in capsys.readouterr().out
    assert (tmp_path / "diabetes.png").stat().st_size > 5000
    for line in "".join(blocks("README.md", "sh")).splitlines():
        if line.startswith("resim "):
            command = [sys.executable, "-m", "resim_dask", *shlex.split(line, comments=True)[1:]]
            done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
    assert {path.name for path in tmp_path.glob("*.html")} == {"accuracy.html", "report.html"}


def test_the_page_on_your_own_study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    page, cubes = (ROOT / "docs/your-own-study.md").read_text("utf-8"), []
    # To save time, one cluster serves all the page's runs, and starts no child process.
    monkeypatch.setattr("resim_dask.sweep.graph.Cells.isolated", False)
    with local_client(1, processes=False) as client:
        monkeypatch.setattr("resim_dask.sweep.feeder.connect", lambda *_, **__: nullcontext(client))
        for language, text in re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL):
            if text.startswith("# mine."):
                Path(text.split()[1]).write_text(text, "utf-8")
            elif language == "python":
                exec(text, {})
            elif language == "yaml":
                Path("mine.yaml").write_text(Path("mine.yaml").read_text() + text)
            elif language == "diff":
                old, new = (line[1:] for line in text.splitlines())
                Path("mine.py").write_text(
                    Path("mine.py").read_text("utf-8").replace(old, new), "utf-8"
                )
            else:
                for command, *lines in map(str.splitlines, text.split("$ resim ")[1:]):
                    result = CliRunner().invoke(app, shlex.split(command))
                    assert all(line in f"{result.output}{result.exception}" for line in lines)
                    cubes.append(open_cube("mine.zarr", chunked=False).load())
    first, grown, _, edited = cubes
    assert (edited["status"] == 1).all()
    # A cell that was computed again would have another time.
    assert (grown["seconds"][:2] == first["seconds"]).all()
    same = (edited["seconds"] == grown["seconds"]).all(["scenario", "replicate"])
    assert same.values.tolist() == [True, True, False, False, False]
    assert (edited["score"] != grown["score"]).sel(measure="OR")[:, 2:].any()
    assert Path("accuracy.pdf").stat().st_size > 5000 < Path("precision-recall.svg").stat().st_size


def test_links():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for target, anchor in re.findall(
            r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")
        ):
            linked = page.parent / target if target else page
            assert linked.exists(), f"{page.name} links to {target}"
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", linked.read_text("utf-8"))
                slugs = [
                    re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings
                ]
                assert anchor in slugs, f"{page.name} links to {target}#{anchor}"
