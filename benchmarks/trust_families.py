"""`python -m benchmarks.trust STORE`: the tables of docs/trust.md, from the `trust` job's cube."""

import sys

import pandas as pd

from resim_dask import open_cube, summarize

METHODS = ["posterior", "fsim", "hsim"]
PERCENT = "{:.0%}".format


def errors(summary: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Each method's RMSE, and the posterior's coverage: means over the measures and the rest."""
    means = summary.pivot_table(["rmse", "coverage"], by, "estimator", sort=False)
    rmse = means["rmse"][METHODS]
    gain = rmse[METHODS[1:]].min(axis=1) / rmse["posterior"]
    return rmse.map("{:.3f}".format).assign(
        gain=gain.map("{:.1f}×".format), coverage=means["coverage", "posterior"].map(PERCENT)
    )


def by_size(summary: pd.DataFrame) -> pd.DataFrame:
    ours = summary[summary["estimator"] == "posterior"]
    means = ours.pivot_table(["rmse", "coverage"], "family", "samples", sort=False)
    rmse = means["rmse"].map("{:.3f}".format).add_prefix("RMSE, n = ")
    return rmse.join(means["coverage"].map(PERCENT).add_prefix("coverage, n = "))


def bias(summary: pd.DataFrame) -> pd.DataFrame:
    means = summary.pivot_table("mean", ["family", "estimator"], "measure", sort=False)
    listed = means.apply(lambda row: " ".join(f"{error:+.2f}" for error in row), axis=1)
    return listed.unstack(sort=False)[METHODS]


def main() -> None:
    summary = summarize(open_cube(sys.argv[1]))
    standard = (summary["edges"] == 20) & (summary["hidden"] == 0)
    families = summary[standard]
    print(f"{summary['cells'].min()} replicates or more")
    for table in (
        errors(families, ["family"]),
        by_size(families),
        bias(families),
        errors(summary[~standard], ["edges", "hidden"]),
    ):
        print("\n" + table.reset_index().to_markdown(index=False, disable_numparse=True))


if __name__ == "__main__":
    main()
