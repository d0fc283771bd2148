"""Pseudovariables as columns that are really appended: for classes, and for very wide tables."""

from collections.abc import Iterator

import numpy as np

from resim_dask.selection.homotopy import Copies
from resim_dask.selection.lasso import null_residuals, own_path, path_on, residuals_on, used_columns
from resim_dask.selection.problem import MAX_SELECTED, Problem
from resim_dask.selection.pseudovariables import basis_of, shuffles

# With more columns, a path is followed on those that seem likely to enter, and then checked.
_SCREENED = 400
_LIKELY = 60
# A short path is checked at every so many penalties, counted from its last.
_STRIDE, _SHORT = 4, 40
_NEARLY = 0.8
_BATCH_CELLS = 4_000_000

# For each copy: which of its columns were appended, and the path.
_Fits = Iterator[tuple[np.ndarray, np.ndarray]]


class Appended:
    def __init__(self, problem: Problem, rng: np.random.Generator, residualised: bool) -> None:
        self.problem, self.rng, self.design = problem, rng, problem.design
        self.residuals = null_residuals(problem)
        self.basis = basis_of(problem.design.columns) if residualised else None
        # Screening needs no more than single precision.
        self.rough = problem.design.columns.astype(np.float32)
        self.path = np.empty((0, 0, 0))
        self.penalties = np.empty(0)

    def real_path(self, penalties: np.ndarray) -> np.ndarray:
        if len(penalties) > len(self.penalties):
            self.path, self.penalties = (
                own_path(self.problem, penalties, 2 * MAX_SELECTED),
                penalties,
            )
        return self.path[: len(penalties)]

    def draw(self, count: int, likely: np.ndarray) -> Copies:
        orders = shuffles(self.rng.random((count, self.problem.size)))
        parts = (self.residuals[:, part] for part in _parts(orders, self._cells(1)))
        products = (part.reshape(-1, self.problem.size) @ self.design.columns.T for part in parts)
        shape = len(self.residuals), -1, len(self.problem.owners)
        return Copies(
            orders, np.vstack([np.abs(p).reshape(shape).max(axis=0) for p in products]), 1.0
        )

    def counts(self, copies: Copies, penalties: np.ndarray, most: int) -> np.ndarray:
        """Copy × penalty: how many of its predictors are in the model, up to `most` + 1."""
        counts, guide = (
            np.full((len(copies.orders), len(penalties)), most + 1),
            self.real_path(penalties),
        )
        whole = len(self.problem.owners) <= _SCREENED or self.basis is not None
        fits = (self._whole if whole else self._screened)(copies.orders, penalties, guide)
        for row, (pseudo, path) in zip(counts, fits, strict=True):
            used = used_columns(path)[:, path.shape[2] - 1 - len(pseudo) :]
            if len(self.problem.owners) > self.problem.predictors:
                owners = self.problem.owners[pseudo]
                used = used @ (owners[:, None] == np.unique(owners))
            found = used.sum(axis=1)
            ended = np.argmax(np.append(found, most + 1) > most)
            row[:ended] = found[:ended]
        return counts

    def _whole(self, orders: np.ndarray, penalties: np.ndarray, guide: np.ndarray) -> _Fits:
        columns = self.design.columns
        every, both = np.arange(len(columns)), np.vstack([columns, columns])
        for order in orders:
            copy = both[len(columns) :]
            columns.take(np.argsort(order), axis=1, out=copy, mode="wrap")
            if self.basis is not None:
                copy -= copy @ self.basis @ self.basis.T
                copy /= np.maximum(np.linalg.norm(copy, axis=1, keepdims=True), 1e-6)
            yield every, path_on(self.problem, both, penalties, 2 * MAX_SELECTED, guide)

    def _screened(self, orders: np.ndarray, penalties: np.ndarray, guide: np.ndarray) -> _Fits:
        """A path on some columns is the path on all, if no other's gradient passes the penalty."""
        columns = self.design.columns
        last = residuals_on(self.problem, columns, guide[-1:])[0]
        likely = np.asarray(used_columns(guide).any(axis=0))
        likely[_highest(self._products(last).max(axis=0))] = True
        for part in _parts(orders, self._cells(2 * len(self._checked(len(penalties))))):
            first = self._products(last[:, part].swapaxes(0, 1)).reshape(len(part), len(last), -1)
            sets = [[np.flatnonzero(likely), _highest(pull.max(axis=0))] for pull in first]
            paths, pending = {}, list(range(len(part)))
            while pending:
                residuals = []
                for at in pending:
                    real, pseudo = sets[at]
                    both = np.vstack([columns[real], columns[pseudo][:, np.argsort(part[at])]])
                    own = guide[..., np.append(0, 1 + real)] if self.problem.classes else guide
                    path = paths[at] = path_on(self.problem, both, penalties, 2 * MAX_SELECTED, own)
                    checked = self._checked(len(path))
                    each = residuals_on(self.problem, both, path[checked])
                    each = (each / penalties[checked, None, None]).reshape(-1, self.problem.size)
                    residuals += [each, each[:, part[at]]]
                ends = np.cumsum([len(each) for each in residuals])
                pulls = np.split(self._products(np.vstack(residuals)), ends[:-1])
                pending = [
                    at
                    for n, at in enumerate(pending)
                    if _widen(sets[at], 0, pulls[2 * n]) | _widen(sets[at], 1, pulls[2 * n + 1])
                ]
            yield from ((sets[at][1], paths[at]) for at in range(len(part)))

    @staticmethod
    def _checked(length: int) -> np.ndarray:
        return np.arange(length)[:: -1 if length > _SHORT else -_STRIDE][::-1]

    def _cells(self, vectors: int) -> int:
        return vectors * len(self.residuals) * max(self.design.columns.shape)

    def _products(self, vectors: np.ndarray) -> np.ndarray:
        products = vectors.reshape(-1, self.problem.size).astype(np.float32) @ self.rough.T
        return np.abs(products, out=products)


def _widen(sets: list[np.ndarray], side: int, pulls: np.ndarray) -> bool:
    """Add the columns that should have entered, if any, and those that nearly did."""
    pulls[:, sets[side]] = 0
    if not len(missed := np.flatnonzero(pulls.max(axis=1) > 1 - 1e-5)):
        return False
    # Far down a path that went wrong early, nearly every column would seem to be missed.
    pull = pulls[: missed[0] + _SHORT // 2].max(axis=0)
    added = np.argsort(-pull)[: min(np.count_nonzero(pull > _NEARLY), 8 * _LIKELY)]
    sets[side] = np.union1d(sets[side], added)
    return True


def _highest(values: np.ndarray) -> np.ndarray:
    return np.sort(np.argpartition(-values, _LIKELY)[:_LIKELY])


def _parts(orders: np.ndarray, cells: int) -> list[np.ndarray]:
    step = max(1, _BATCH_CELLS // cells)
    return [orders[start : start + step] for start in range(0, len(orders), step)]
