"""Read and write the arrays of cells a block at a time, and survive damaged chunks.

A block is the cells that share a chunk, with all of their values.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise, product
from typing import Any, TypeVar

import numpy as np
import zarr
from zarr.core.sync import sync
from zarr.storage import StorePath, WrapperStore

Region = tuple[slice, ...]
T = TypeVar("T")
U = TypeVar("U")
# What Zarr's codecs raise for bytes that they did not write.
UNDECODABLE = (ValueError, RuntimeError)


class _Guarded(WrapperStore[Any]):
    """Blosc trusts the length in a chunk's header, and would read past the end of a cut one."""

    async def get(self, key: str, prototype: Any, byte_range: Any = None) -> Any:
        found = await super().get(key, prototype, byte_range)
        if found is not None:
            header = found[:16].to_bytes()
            if len(header) < 16 or int.from_bytes(header[12:], "little") > len(found):
                raise ValueError(f"{key} is cut short")
        return found


def member(root: zarr.Group, name: str) -> zarr.Array:
    """An array of cells."""
    array = root[name]
    assert isinstance(array, zarr.Array)
    return guarded(root, name, array.metadata.to_dict())


def guarded(root: zarr.Group, name: str, metadata: dict[str, Any]) -> zarr.Array:
    return zarr.Array.from_dict(StorePath(_Guarded(root.store), name), metadata)


def read_block(array: zarr.Array, selection: Any) -> np.ndarray | None:
    """None if a chunk is damaged."""
    try:
        return np.asarray(array.oindex[selection])
    except UNDECODABLE:
        return None


def blocks(
    wanted: np.ndarray, chunks: Sequence[int], indices: Sequence[np.ndarray] | None = None
) -> Iterator[Region]:
    """Cut a mask of cells along the chunks, and give the parts in which any is wanted.

    `indices` are the rising positions of the mask's entries in the array, if it is only a part.
    """
    cuts = []
    for axis, (size, chunk) in enumerate(zip(wanted.shape, chunks, strict=False)):
        which = (np.arange(size) if indices is None else indices[axis]) // chunk
        starts = np.flatnonzero(np.diff(which, prepend=-1)).tolist()
        cuts.append([slice(*ends) for ends in pairwise([*starts, size])])
    for first in cuts[0]:
        if wanted[first].any():
            yield from (part for part in product([first], *cuts[1:]) if wanted[part].any())


def side_by_side(function: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
    """`map` on threads, since an object store answers each request slowly."""
    with ThreadPoolExecutor(8) as pool:
        yield from pool.map(function, items)


def clear_block(array: zarr.Array, region: Region) -> None:
    """Delete a block's chunks, without decoding them."""
    spans = [range(size) for size in array.cdata_shape]
    for axis, part in enumerate(region):
        spans[axis] = spans[axis][part.start // array.chunks[axis] :][:1]
    for index in product(*spans):
        sync((array.store_path / array.metadata.encode_chunk_key(index)).delete())
