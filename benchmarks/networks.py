"""Fresh samples of published networks, by pgmpy. The folder holds NAME.bif for a discrete network,
and pgmpy's NAME.json for a Gaussian one; the bnlearn repository has both sorts."""

from functools import cache
from pathlib import Path

import numpy as np

from resim_dask.data.dataset import Column, Dataset


def names_in(folder, suffixes=(".bif", ".json")):
    return sorted(path.stem for path in Path(folder).iterdir() if path.suffix in suffixes)


@cache
def load(folder, name):
    from pgmpy.models import LinearGaussianBayesianNetwork
    from pgmpy.readwrite import BIFReader

    if (file := Path(folder) / f"{name}.bif").exists():
        return BIFReader(str(file)).get_model()
    return LinearGaussianBayesianNetwork.load(str(file.with_suffix(".json")))


def sample(folder, name, rows, seed):
    """The true DAG, and a DataFrame with the columns in the order of their names."""
    network = load(folder, name)
    names = sorted(network.nodes)
    if hasattr(network, "states"):
        from pgmpy.sampling import BayesianModelSampling

        drawn = BayesianModelSampling(network).forward_sample(rows, seed=seed, show_progress=False)
        frame = drawn[names].astype(str).astype("category")
    else:
        frame = network.simulate(rows, seed=seed)[names]
    return np.array([[network.has_edge(a, b) for b in names] for a in names]), frame


def as_dataset(frame):
    """The frame as it is, with any column that came out constant, so that it matches the truth."""
    columns, values = [], []
    for name, column in frame.items():
        levels = tuple(column.cat.categories) if column.dtype == "category" else ()
        kind = "continuous" if not levels else "categorical" if len(levels) > 2 else "binary"
        columns.append(Column(name, kind, levels))
        values.append(column.cat.codes if levels else column)
    return Dataset(tuple(columns), len(frame), np.array(values, np.float64).T)
