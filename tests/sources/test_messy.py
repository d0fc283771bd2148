import numpy as np
import pytest

from resim_dask.sources.families import draw
from resim_dask.sources.messy import RECIPES, draw_world
from tests.plain_graphs import is_dag


@pytest.mark.parametrize("family", RECIPES)
@pytest.mark.parametrize(("variables", "edges", "samples"), [(2, 1, 5), (7, 21, 30), (9, 12, 200)])
def test_a_table_is_repeatable_and_as_a_file_would_be_read(family, variables, edges, samples):
    for seed in range(8):
        (arrows, table), (_, again) = (
            draw(family, variables, edges, samples, np.random.default_rng(seed)) for _ in range(2)
        )
        assert np.triu(arrows | arrows.T).sum() == edges and not arrows.diagonal().any()
        assert table.rows.shape == (samples, variables)
        assert np.array_equal(table.rows, again.rows, equal_nan=True)
        for column, values in zip(table.columns, table.rows.T, strict=True):
            seen = np.unique(values[~np.isnan(values)])
            assert len(seen) > 1 and np.isfinite(seen).all()
            assert column.kind == "continuous" or seen.tolist() == list(range(len(column.levels)))


def worlds(family, count=40):
    return [draw_world(family, 8, 9, 300, np.random.default_rng(seed)) for seed in range(count)]


def test_only_messy_tables_have_cycles_hidden_causes_and_gaps():
    def faults(world):
        return not is_dag(world.arrows), world.confounded.any(), world.data.observed is not None

    assert not np.any([faults(world) for world in worlds("tidy")])
    assert np.any([faults(world) for world in worlds("messy")], axis=0).all()


@pytest.mark.parametrize("family", ["tidy", "messy", "messy-series"])
def test_the_truth_is_in_the_order_of_the_columns(family):
    joined, apart = [], []
    for arrows, _, data in worlds(family, 15):
        sizes = abs(np.corrcoef(np.nan_to_num(data.rows).T))
        joined.append(sizes[arrows].mean())
        apart.append(sizes[np.triu(~(arrows | arrows.T), 1)].mean())
    assert np.mean(joined) > 1.3 * np.mean(apart)
