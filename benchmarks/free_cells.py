"""A driver whose cells cost nothing: `python -m benchmarks.free_cells CUBE STORE REPLICATES`.

It runs the `paper` job's layout and prints its summary, with cells copied from a real cube so
that they compress as real ones do. Its last line is the driver's seconds and CPU seconds.
"""

import sys
import time
from dataclasses import dataclass, replace

from resim_dask.sweep.protocol import Layout, Values

POOL = 128


@dataclass(frozen=True)
class FreeCells:
    shape: Layout
    settings: dict
    pool: list[Values]
    kind = "resimulation"

    def layout(self):
        return self.shape

    def job(self):
        return self.settings

    def identity(self):
        return {}

    def warm_up(self):
        pass

    def compute(self, scenario, replicate, requests):
        for turn in range(len(requests)):
            yield self.pool[(replicate + 41 * turn) % len(self.pool)]


def main(cube: str, store: str, replicates: str) -> None:
    from resim_dask import open_cube, run_study
    from resim_dask.report.text import summary_text
    from resim_dask.studies import load_study
    from resim_dask.sweep.cluster.clients import local_client

    paper = load_study("paper")
    layout = replace(paper.layout(), replicates=int(replicates), isolated=lambda _: False)
    real = (
        open_cube(cube, chunked=False).isel(scenario=0, estimator=0, replicate=slice(POOL)).load()
    )
    pool = [
        {name: real[name].values[cell] for name in layout.variables}
        for cell in range(real.sizes["replicate"])
    ]
    with local_client(2) as client:
        started, worked = time.perf_counter(), time.process_time()
        run_study(FreeCells(layout, paper.job(), pool), store, client)
        times = time.perf_counter() - started, time.process_time() - worked
    print(summary_text(open_cube(store, chunked=False)))
    print(*times)


if __name__ == "__main__":
    main(*sys.argv[1:])
