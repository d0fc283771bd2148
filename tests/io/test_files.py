"""An output is written whole or not at all, and never over an input."""

import errno
import os

import pytest

from resim_dask import Graph, InputError
from resim_dask.io.files import check_output, write_text, writing
from resim_dask.io.graph_files import read_graph, write_graph
from resim_dask.io.tables import read_table

TABLE = "a,b\n1.5,2\n2.5,1\n0.5,7\n3.5,3\n"
GRAPH = Graph.from_edges([("a", "b")])


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "d.csv").write_text(TABLE)
    return tmp_path


@pytest.mark.parametrize("name", ["d.csv", "~/d.csv", "soft.csv", "hard.csv"])
def test_a_table_is_not_written_over_under_any_name(home, name):
    os.symlink("d.csv", "soft.csv")
    os.link("d.csv", "hard.csv")
    with pytest.raises(InputError, match="one of the inputs"):
        check_output(name, [None, "~/d.csv"])
    read_table("~/d.csv")
    with pytest.raises(InputError, match="one of the inputs"):
        write_graph(GRAPH, name)
    assert (home / "d.csv").read_text() == TABLE


def test_a_graph_that_was_read_may_be_saved_again(home):
    write_graph(GRAPH, "g.txt")
    write_graph(read_graph("g.txt"), "g.txt")
    assert read_graph("g.txt") == GRAPH


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_old_file_and_nothing_else(home, failure):
    with pytest.raises((InputError, KeyboardInterrupt)), writing("d.csv") as path:
        path.write_text("a fragm")
        raise failure
    assert (home / "d.csv").read_text() == TABLE
    assert os.listdir(home) == ["d.csv"]


def test_a_replaced_file_keeps_its_links_and_permissions(home):
    (home / "d.csv").chmod(0o600)
    os.symlink("d.csv", "soft.csv")
    write_text("soft.csv", "new")
    assert (home / "d.csv").read_text() == "new"
    assert (home / "d.csv").stat().st_mode & 0o777 == 0o600
