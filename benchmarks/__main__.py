"""`python -m benchmarks [NAME ...]` prints a Markdown table for each bench_NAME.py."""

import os
import platform
import sys
from importlib import import_module
from pathlib import Path

from threadpoolctl import threadpool_limits


def main() -> None:
    found = sorted(
        path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py")
    )
    if unknown := set(sys.argv[1:]) - set(found):
        sys.exit(f"unknown benchmark {', '.join(unknown)}; choose from {', '.join(found)}")
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    for name in sys.argv[1:] or found:
        module = import_module(f"benchmarks.bench_{name}")
        print(f"\n## {module.__doc__}\n\n| What | Measured | Target |\n|---|---|---|")
        # In-process comparisons are one core against one core.
        with threadpool_limits(1):
            for row in module.run():
                verdict = " (**missed**)" if row.met is not None and not row.met else ""
                print(f"| {row.what} | {row.measured} | {row.target}{verdict} |", flush=True)


if __name__ == "__main__":
    main()
