"""A file system without `flock`."""

import errno
import fcntl
import json
import os

import pytest

from resim_dask import InputError
from resim_dask.sweep.store.location import Location
from resim_dask.sweep.store.lock import writer_lock
from tests.sweep.support import assert_right
from tests.sweep.toy import Toy


@pytest.fixture(autouse=True, params=[errno.ENOSYS, errno.ENOLCK], ids=errno.errorcode.get)
def no_flock(request, monkeypatch):
    def flock(*_):
        raise OSError(request.param, os.strerror(request.param))

    monkeypatch.setattr(fcntl, "flock", flock)


def test_a_run_works_and_keeps_a_second_out(run, store):
    with writer_lock(Location(store)), pytest.raises(InputError, match="another run"):
        run(Toy())
    assert_right(run(Toy()), Toy())


@pytest.mark.parametrize("half_written", [False, True])
def test_the_lock_of_a_job_killed_on_another_node_expires(store, half_written):
    path = store.with_name(f"{store.name}.lease")
    with writer_lock(Location(store)):
        lease = json.loads(path.read_text()) | {"host": "another node"}
    path.write_text("" if half_written else json.dumps(lease))
    with pytest.raises(InputError, match="expires within 60 s"), writer_lock(Location(store)):
        pass
    path.write_text("" if half_written else json.dumps(lease | {"expires": 0}))
    os.utime(path, (0, 0))
    with writer_lock(Location(store)) as check:
        check()
    assert not path.exists()
