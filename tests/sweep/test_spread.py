import os
import subprocess
import sys
import threading
import time
from itertools import chain

import numpy as np
import pytest
from distributed import Client, Nanny

from resim_dask import InputError
from resim_dask.sweep import spread as module
from resim_dask.sweep.cluster import host
from resim_dask.sweep.spread import Work, spread
from tests.sweep.support import wait_until


def joined(parts):
    return list(chain(*parts))


def squares(steps, _):
    return [step**2 for step in steps]


WORKS = [
    Work("squares", squares, 70, joined),
    Work("whole", lambda steps, _: steps, 5),
    Work("one", lambda *_: "one"),
]


def test_every_way_gives_the_same_results(client, monkeypatch):
    expected = [squares(range(70), None), range(5), "one"]
    for options in ({}, {"workers": 1}, {"workers": 3}, {"client": client}):
        assert spread(WORKS, compiled=True, **options) == expected
    assert spread(WORKS, compiled=False, client=client) == expected
    assert not host._hosts
    monkeypatch.setattr(module, "_WORTH_THREADS", 0)
    monkeypatch.setattr(module, "cores", lambda: 2)
    assert spread(WORKS, compiled=True) == expected


def test_quick_work_stays_here_and_slow_work_leaves(monkeypatch):
    works = [Work("where", lambda *_: threading.get_ident())] * 6
    monkeypatch.setattr(module, "cores", lambda: 2)
    assert set(spread(works, compiled=True)) == {threading.get_ident()}
    monkeypatch.setattr(module, "_WORTH_THREADS", 0)
    assert threading.get_ident() not in spread(works, compiled=True)[2:]


def endless(*_):
    while True:
        time.sleep(0.01)


@pytest.mark.parametrize("compiled", [True, False])
def test_work_on_a_cluster_has_a_time_limit(client, compiled):
    with pytest.raises(InputError, match=r"endless: still running after the time limit of 0\.2 s"):
        spread([Work("endless", endless)], compiled=compiled, client=client, timeout=0.2)
    wait_until(lambda: not host._hosts)


def test_a_failure_stops_the_work_beside_it(client):
    works = [Work("endless", endless), Work("bad", lambda *_: time.sleep(0.2) or 1 / 0)]
    with pytest.raises(InputError, match="bad: ZeroDivisionError"):
        spread(works, compiled=True, client=client)
    wait_until(lambda: not host._hosts)


_BARE_SCHEDULER = """
import asyncio, sys
sys.modules["resim_dask"] = None
from distributed import Scheduler
async def main():
    async with Scheduler(host="127.0.0.1", dashboard=False, dashboard_address="127.0.0.1:0") as s:
        print(s.address, flush=True)
        await s.finished()
asyncio.run(main())
"""


def test_a_large_table_reaches_late_and_replaced_workers_through_a_bare_scheduler(tmp_path):
    table = np.arange(50_000.0)

    def pick(steps, _):
        if 7 in steps and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return table[steps].tolist()

    command = [sys.executable, "-c", _BARE_SCHEDULER]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as scheduler:
        try:
            with Client(scheduler.stdout.readline().strip(), set_as_default=False) as client:
                nannies = []

                async def start():
                    options = {"nthreads": 1, "host": "127.0.0.1", "dashboard_address": None}
                    nannies.append(await Nanny(client.scheduler.address, **options))

                threading.Timer(0.2, client.sync, [start]).start()
                found = spread([Work("pick", pick, 10, joined)], compiled=True, client=client)
                client.sync(nannies[0].close)
        finally:
            scheduler.kill()
    assert found == [list(range(10))] and (tmp_path / "died").exists()
