import pytest

from resim_dask.selection.forward import FastForward
from tests.snapshots import frozen


@pytest.mark.parametrize("name", frozen.NAMES)
def test_a_method_stores_what_it_stored_at_this_version(name):
    advice = f"run `{frozen.command(name)}`"
    old = frozen.read(name)
    assert old, f"{name} has no snapshot; {advice}"
    new = frozen.take(name)
    if reason := frozen.objection(name, old, new):
        pytest.fail(reason)
    if old | {"values": set(old["values"])} != new | {"values": set(new["values"])}:
        pytest.fail(f"the snapshot of {name} is out of date; {advice}")


def test_a_snapshot_is_refreshed_only_at_a_higher_version(tmp_path, monkeypatch):
    name, snapshot = "fast-forward", frozen.read("fast-forward")
    snapshot["values"][next(iter(snapshot["values"]))][0] += 1e-4
    monkeypatch.setattr(frozen, "FOLDER", tmp_path)
    frozen.write(name, snapshot)
    with pytest.raises(SystemExit, match="raise `numerics_version`"):
        frozen.refresh(name)
    assert frozen.read(name) == snapshot
    monkeypatch.setattr(FastForward, "numerics_version", snapshot["method"] + 1)
    frozen.refresh(name)
    assert frozen.read(name) == frozen.take(name) != snapshot


def test_a_change_to_what_methods_share_needs_the_studys_version():
    old = {"method": 1, "study": 1, "values": {"cell; actual": [0.5]}}
    new = old | {"values": {"cell; actual": [0.6]}}
    assert "NUMERICS_VERSION" in frozen.objection("fsim", old, new | {"method": 2})
    assert frozen.objection("fsim", old, new | {"study": 2}) is None
