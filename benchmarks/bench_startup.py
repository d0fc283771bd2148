"""Start-up"""

import os
import subprocess
import sys
import tempfile

from benchmarks.harness import resim, seconds, within

WARM_UP = "from resim_dask.studies import load_study; load_study('paper').warm_up()"


def run():
    yield within("`resim --help`", seconds(lambda: resim("--help")), 0.3)
    with tempfile.TemporaryDirectory() as cache:

        def warm_up():
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            subprocess.run(
                [sys.executable, "-c", WARM_UP], env=environment, check=True, capture_output=True
            )

        yield within("Compiling for the `paper` job, once", seconds(warm_up, 0, warm=False), 30)
        yield within("The same from the cache, imports included", seconds(warm_up, 0, warm=False))
