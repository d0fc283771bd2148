"""Where a chain stands: an order of the variables, a DAG that follows it, and a slab."""

from typing import Any

import numpy as np

from resim_dask.graphs.bitsets import Bits, after
from resim_dask.graphs.stacks import edges_of
from resim_dask.jit import inline
from resim_dask.posterior.design import MAX_VARIABLES, record

_WORDS = -(-MAX_VARIABLES // 64)

Chain = Any
_CHAIN = record(
    [
        ("nodes", np.int64),
        ("words", np.int64),
        ("edges", np.int64),
        ("slab", np.int64),
        # 1 while it searches without the slabs that allow faint edges.
        ("strict", np.int64),
        ("stream", np.uint64),
        ("order", np.int64, MAX_VARIABLES),
        ("position", np.int64, MAX_VARIABLES),
        ("degree", np.int64, MAX_VARIABLES),
        # Names a variable with its parents: the exclusive or of its own tag and theirs.
        ("key", np.uint64, MAX_VARIABLES),
        ("tags", np.uint64, MAX_VARIABLES),
        # Room for a move's notes.
        ("shared", np.int64, MAX_VARIABLES),
        ("sides", np.int64, MAX_VARIABLES),
        ("parents", np.int64, (MAX_VARIABLES, _WORDS)),
        ("children", np.int64, (MAX_VARIABLES, _WORDS)),
    ]
)


def new_chain(dag: np.ndarray, order: np.ndarray, rng: np.random.Generator) -> Chain:
    chain = np.zeros(1, _CHAIN)[0]
    chain["nodes"] = nodes = len(dag)
    chain["words"], chain["edges"], chain["stream"] = (
        -(-nodes // 64),
        dag.sum(),
        rng.integers(2**63),
    )
    own, tags = np.random.PCG64(0).random_raw((2, nodes))
    keys = own ^ np.bitwise_xor.reduce(dag * tags[:, None])
    chain["order"][:nodes], chain["position"][:nodes] = order, np.argsort(order)
    chain["degree"][:nodes], chain["key"][:nodes], chain["tags"][:nodes] = dag.sum(0), keys, tags
    for name, matrix in (("parents", dag.T), ("children", dag)):
        packed = np.packbits(matrix, axis=1, bitorder="little")
        chain[name].view(np.uint8)[:nodes, : packed.shape[1]] = packed
    return chain


def dag_of(chain: Chain) -> np.ndarray:
    return unpacked(chain["children"][: chain["nodes"]])


def unpacked(children: Bits) -> np.ndarray:
    """From … × parent × word to … × parent × child."""
    nodes = children.shape[-2]
    return np.unpackbits(children.view(np.uint8), -1, nodes, "little").view(np.bool_)


def edges_in(children: Bits) -> tuple[np.ndarray, ...]:
    """`edges_of(unpacked(children))`, unpacking only the words that have an edge."""
    *places, word = where = edges_of(children != 0)
    which, bit = edges_of(
        np.unpackbits(children[where][:, None].view(np.uint8), 1, 64, "little") > 0
    )
    return *(place[which] for place in places), 64 * word[which] + bit


@inline
def next_parent(chain: Chain, child: int, parent: int) -> int:
    """After this one; the first comes after -1."""
    return after(chain.parents[child, : chain.words], parent)


@inline
def has_parent(chain: Chain, child: int, parent: int) -> bool:
    return bool((chain.parents[np.uint64(child), np.uint64(parent >> 6)] >> (parent & 63)) & 1)


@inline
def toggle(chain: Chain, child: int, parent: int) -> None:
    # Unsigned, so that numba adds no test for a negative index.
    head, tail, change = (
        np.uint64(child),
        np.uint64(parent),
        1 - 2 * has_parent(chain, child, parent),
    )
    chain.parents[head, np.uint64(parent >> 6)] ^= 1 << (parent & 63)
    chain.children[tail, np.uint64(child >> 6)] ^= 1 << (child & 63)
    chain.key[head] ^= chain.tags[tail]
    chain.degree[head] += change
    chain.edges += change


@inline
def uniform(chain: Chain) -> float:
    """SplitMix64: each chain has its own stream, whichever thread runs it."""
    mixed = chain.stream = chain.stream + np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((mixed ^ (mixed >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53
