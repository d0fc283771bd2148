"""The chains against the posterior by enumeration, and the regression against a plain twin."""

from functools import partial
from itertools import combinations, permutations, product

import numpy as np
import pytest
from scipy.special import logsumexp
from sklearn.linear_model import LogisticRegression

from resim_dask.data.build import from_rows
from resim_dask.data.dataset import Column, Dataset
from resim_dask.graphs.constraints import Constraints
from resim_dask.jit import kernel
from resim_dask.posterior import sample_dags
from resim_dask.posterior.basis import BAND_ENDS
from resim_dask.posterior.design import make_design
from resim_dask.posterior.discrete import fit_discrete
from resim_dask.posterior.outcomes import new_outcomes
from resim_dask.posterior.priors import EFFECT_STEP, SLABS, edge_count_prior, effect_weights
from resim_dask.posterior.regression import fit_parents
from resim_dask.posterior.ridge import new_fit, residuals_of
from resim_dask.posterior.state import new_chain
from resim_dask.posterior.target import new_target, score
from resim_dask.sources.families import draw, simulate


def plain_linear_scores(sample, child, parents):
    """The log marginal likelihood under each slab."""
    among = sample.correlation[np.ix_(parents, parents)]
    inflation = np.linalg.inv(among).diagonal()
    slopes = np.linalg.solve(among, sample.correlation[parents, child])
    left = 1 - slopes @ sample.correlation[parents, child]
    noise = left * (sample.size - 1) / (sample.size - 1 - len(parents))
    bins = (np.arcsinh(np.sqrt(slopes**2 / inflation / noise)) / EFFECT_STEP).astype(int)
    overlap = np.log(np.linalg.det(among) * inflation.prod())
    slabs = effect_weights(sample.size)[:, bins].sum(axis=1)
    return slabs - ((sample.size - 1) * np.log(left) + overlap) / 2


@kernel
def compiled_score(target, chain, child):
    return score(target, chain, child)


def compiled_scores(target, child, parents):
    dag = np.zeros((len(target.design.traits),) * 2, bool)
    dag[parents, child] = True
    chain, scores = new_chain(dag, np.arange(len(dag)), np.random.default_rng(0)), []
    for slab in range(SLABS):
        chain["slab"] = slab
        scores.append(compiled_score(target, chain, child))
    return np.array(scores)


def enumerate_posterior(scores_of, constraints, edge_prior=None):
    """Every DAG that obeys the knowledge, and its probability: one term per order that it fits."""
    size = len(constraints.required)
    bits, forward = (
        1 << np.arange(size),
        np.zeros((2 ** (size * (size - 1) // 2), size, size), bool),
    )
    forward[:, *np.triu_indices(size, 1)] = list(product([0, 1], repeat=size * (size - 1) // 2))
    every = np.concatenate([forward[:, *np.ix_(o, o)] for o in permutations(range(size))])
    broken = every & constraints.forbidden | ~every & constraints.required
    every = every[~broken.any(axis=(1, 2))]
    _, first, orders = np.unique(code(every), return_index=True, return_counts=True)
    dags, by_slab = every[first], 0
    for child in range(size):
        sets, which = np.unique(dags[:, :, child] @ bits, return_inverse=True)
        by_slab += np.array([scores_of(child, np.flatnonzero(s & bits)) for s in sets])[which]
    free = ~(constraints.banned() | constraints.required)
    pairs = sum(free[i, j] or free[j, i] for i, j in combinations(range(size), 2))
    edge_prior = edge_count_prior(size, pairs, pairs) if edge_prior is None else edge_prior
    prior = edge_prior[(dags & free).sum(axis=(1, 2))] + np.log(orders)
    level = prior + logsumexp(by_slab, axis=1)
    return dags, np.exp(level - logsumexp(level))


def code(dags):
    return dags.reshape(len(dags), -1) @ (1 << np.arange(dags[0].size))


def knowledge(size, forbidden=(), required=()):
    matrices = np.zeros((2, size, size), bool)
    for matrix, edges in zip(matrices, (forbidden, required), strict=True):
        for edge in edges:
            matrix[edge] = True
    return Constraints(*matrices)


SOME_KNOWLEDGE = knowledge(5, [(0, 1), (1, 0), (2, 3), (4, 0)], [(1, 4)])
# The family, edges, rows, seed and knowledge.
CASES = {
    "weak evidence": ("signed", 4, 40, 3, knowledge(4)),
    "strong evidence": ("linear", 7, 300, 3, knowledge(5)),
    "knowledge": ("signed", 6, 60, 3, SOME_KNOWLEDGE),
    "knowledge that slows the chains": ("linear", 6, 60, 3, SOME_KNOWLEDGE),
    "knowledge that slows them more": ("linear", 6, 60, 6, SOME_KNOWLEDGE),
    "curves": ("tanh", 4, 70, 3, knowledge(4)),
    "noise shapes": ("non-gaussian", 7, 70, 3, knowledge(5)),
    "binary": ("binary", 4, 200, 3, knowledge(4)),
    "ordinal": ("ordinal", 4, 100, 3, knowledge(4)),
    "categorical": ("categorical", 4, 200, 3, knowledge(4)),
    "mixed": ("mixed", 4, 150, 3, knowledge(4)),
}


@pytest.mark.parametrize("case", CASES)
def test_draws_match_enumeration(case):
    family, edges, size, seed, constraints = CASES[case]
    variables = len(constraints.required)
    sample = draw(family, variables, edges, size, np.random.default_rng(seed))[1]
    draws = 40_000 if "slows the chains" in case else 8_000
    posterior = sample_dags(sample, constraints, np.random.SeedSequence(0), draws)
    design, target = posterior.design, new_target(posterior.design, constraints)
    assert design.is_curved or family != "tanh"
    assert design.traits["shaped"].any() or family != "non-gaussian"
    if design.width > 1 or any(design.traits[t].any() for t in ("shaped", "ranked", "levels")):
        prior = target.prior["by_edges"] if design.traits["apart"].any() else None
        dags, exact = enumerate_posterior(partial(compiled_scores, target), constraints, prior)
    else:
        dags, exact = enumerate_posterior(lambda *f: plain_linear_scores(sample, *f), constraints)

    exact = (1 - posterior.nothing) * exact + posterior.nothing * (code(dags) == 0)
    assert exact.max() < 0.9, "a posterior with one DAG would test little"
    assert np.isin(code(posterior.dags), code(dags)).all()
    drawn = np.bincount(np.searchsorted(code(dags), code(posterior.dags)), minlength=len(dags))
    assert drawn / drawn.sum() == pytest.approx(exact, abs=0.015)
    assert posterior.dags.mean(axis=0) == pytest.approx(np.tensordot(exact, dags, 1), abs=0.025)


def test_linear_scores_match_the_plain_twin():
    sample = from_rows(simulate("linear", 12, 30, 200, np.random.default_rng(0))[1])
    target = new_target(
        make_design(sample, curved=False).with_traits(shaped=False), Constraints.none(12)
    )
    for parents in map(np.arange, range(11)):
        expected = plain_linear_scores(sample, 11, parents)
        assert compiled_scores(target, 11, parents) == pytest.approx(expected)


def test_curved_evidence_is_the_marginal_likelihood_of_a_gaussian_process():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 3))
    y = np.sin(4 * x[:, 0]) + abs(x[:, 1]) + x[:, 2] + 0.2 * rng.normal(size=200)
    design = make_design(from_rows(np.column_stack([x, y]))).with_traits(shaped=False)
    fit = new_fit(design)
    dag = np.zeros((4, 4), bool)
    dag[:3, 3] = True
    evidence = fit_parents(design, fit, dag, 3)

    chosen, ridge = fit["chosen"][: fit["used"] - 3], fit["ridge"][: fit["used"] - 3]
    assert set(chosen // design.width) == {0, 1}
    columns = design.columns.astype(float)
    covariance = np.eye(200) + (columns[chosen].T / ridge) @ columns[chosen]
    *lines, child = np.linalg.solve(np.linalg.cholesky(covariance), columns[:: design.width].T).T
    left = np.linalg.lstsq(np.transpose(lines), child)[1].item()
    cost = 2 + 1.5 * np.isin(chosen % design.width, BAND_ENDS).sum()
    expected = -(199 * np.log(left) + np.linalg.slogdet(covariance)[1]) / 2 - cost
    assert evidence == pytest.approx(expected, abs=0.01)
    assert np.linalg.norm(residuals_of(design, fit)) * y.std() == pytest.approx(0.2, rel=0.15)


@pytest.mark.parametrize(("kind", "levels"), [("binary", 2), ("categorical", 4)])
def test_the_logit_reaches_the_likelihood_that_scikit_learn_does(kind, levels):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(600, 2))
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    y = (x @ rng.normal(size=(2, levels)) + rng.gumbel(size=(600, levels))).argmax(axis=1)
    columns = (Column("a"), Column("b"), Column("y", kind, tuple(range(levels))))
    design = make_design(Dataset(columns, 600, np.column_stack([x, y])), curved=False)
    outcomes, dag = new_outcomes(design), np.eye(3, k=2, dtype=bool)
    dag[1, 2] = True
    fit_discrete(design, outcomes, dag, 2)

    ours = outcomes["logit"]["chance"][outcomes["merged"][2, :600], np.arange(600)]
    theirs = LogisticRegression(C=1e6).fit(x, y).predict_proba(x)[np.arange(600), y]
    assert np.log(ours).sum() == pytest.approx(np.log(theirs).sum(), abs=1)
