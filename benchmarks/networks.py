"""Fresh samples of published networks, from a folder of files such as the bnlearn repository's."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from resim_dask.sources.networks import read_network

_read = cache(read_network)


def names_in(folder, suffixes=(".bif", ".json")):
    return sorted(path.stem for path in Path(folder).iterdir() if path.suffix in suffixes)


def sample(folder, name, rows, seed):
    """The true DAG and a DataFrame. The columns go by name, since the files' order is causal."""
    files = (Path(folder, name + suffix) for suffix in (".bif", ".json"))
    dag, _, table = _read(next(filter(Path.exists, files))).draw(rows, np.random.default_rng(seed))
    frame = pd.DataFrame(table.rows, columns=table.names)
    for label, column in zip(table.names, table.columns, strict=True):
        if column.levels:
            frame[label] = pd.Categorical(np.take(column.levels, frame[label].astype(int)))
    order = np.argsort(table.names)
    return dag[np.ix_(order, order)], frame.iloc[:, order]
