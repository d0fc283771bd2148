"""`python -m benchmarks.trust_families STORE`: a table from the `trust` job's cube."""

import sys

from resim_dask import open_cube, summarize

POSTERIORS, RESIMULATIONS = ["posterior", "posterior-ideal"], ["fsim", "hsim"]


def main():
    summary = summarize(open_cube(sys.argv[1]))
    means = summary.pivot_table(["rmse", "coverage"], "family", "estimator", sort=False)
    rmse = means["rmse"][POSTERIORS + RESIMULATIONS]
    gains = rmse[POSTERIORS].rdiv(rmse[RESIMULATIONS].min(axis=1), axis=0)
    table = rmse.map("{:.3f}".format).assign(
        gain=gains.map("{:.1f}×".format).agg(", ".join, axis=1),
        coverage=means["coverage"][POSTERIORS].map("{:.0%}".format).agg(", ".join, axis=1),
    )
    print(f"{summary['cells'].min()} replicates or more\n")
    print(table.reset_index().to_markdown(index=False, disable_numparse=True))


if __name__ == "__main__":
    main()
