"""The README's examples run, and the manual's links lead somewhere."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from sklearn.datasets import load_diabetes

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize(
    ("page", "printed"), [("README.md", "posterior"), ("docs/python.md", "rmse")]
)
def test_python_examples(page, printed, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks(page, "python")), {})
    assert printed in capsys.readouterr().out


def test_the_readmes_commands(tmp_path):
    table = load_diabetes(as_frame=True).frame.rename(columns={"target": "y"})
    table.to_csv(tmp_path / "data.csv", index=False)
    for line in "".join(blocks("README.md", "sh")).splitlines():
        if line.startswith("resim "):
            command = [sys.executable, "-m", "resim_dask", *shlex.split(line, comments=True)[1:]]
            done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
    assert {path.name for path in tmp_path.glob("*.html")} == {"accuracy.html", "report.html"}


def test_links():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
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
