import json
import time
import uuid

import pytest

from resim_dask import InputError, open_cube
from resim_dask.sweep.store import lock
from resim_dask.sweep.store.location import Location
from tests.sweep.support import assert_right, status_of
from tests.sweep.toy import Toy


@pytest.fixture
def store(s3):
    return f"s3://cubes/{uuid.uuid4().hex}.zarr"


def test_a_store_on_s3_is_made_grown_and_read(run, store, s3):
    with pytest.warns(UserWarning, match="1 cell failed"):
        run(Toy(sizes=(1,), faults={(1, "free", 0): "raise"}))
    assert "bad luck" in status_of(store)["failures"][0]["reason"]
    toy = Toy(iterations=6)
    run(toy)
    assert_right(open_cube(store), toy)
    assert not s3.exists(f"{store}.lock")


def test_other_objects_and_wrong_urls_are_refused(run, store, s3):
    s3.pipe(f"{store}/thesis.tex", b"years of work")
    for url, words in {
        store: "not a resim_dask store",
        "s3://cubes": "whole bucket",
        "s3://absent/cube.zarr": "cannot write to s3://absent",
        "s4://cubes/cube.zarr": "Protocol not known",
    }.items():
        with pytest.raises(InputError, match=words):
            run(Toy(), url)
    assert len(s3.find(store)) == 1


def test_a_lease_is_renewed_and_keeps_a_second_writer_out(store, s3, monkeypatch):
    monkeypatch.setattr(lock, "LEASE_SECONDS", 1.5)
    with lock.writer_lock(Location(store)) as check:
        time.sleep(1.6)
        with pytest.raises(InputError, match="another run"), lock.writer_lock(Location(store)):
            pass
        check()


def test_an_expired_lease_is_taken_over_and_its_holder_stops(store, s3):
    with lock.writer_lock(Location(store)) as check:
        lease = json.loads(s3.cat_file(f"{store}.lock"))
        s3.pipe(f"{store}.lock", json.dumps(lease | {"expires": 0}).encode())
        with lock.writer_lock(Location(store)), pytest.raises(InputError, match="taken over"):
            check()
