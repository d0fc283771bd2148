"""Sets of variables as rows of 64-bit words, for kernels."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic, overload

from resim_dask.jit import helper, inline

Bits = np.ndarray
# A set's word type tells the compiler its length, which shortens a search by a quarter.
Word = np.uint64 | np.int64
ONE_WORD, MANY_WORDS = np.uint64(0), np.int64(0)


def word_for(variables: int) -> Word:
    return ONE_WORD if variables <= 64 else MANY_WORDS


def _words(bits: Bits) -> int:
    return len(bits)


@overload(_words)
def _compiled_words(bits):  # type: ignore[no-untyped-def]  # must match the lambdas
    return (lambda bits: len(bits)) if bits.dtype.signed else (lambda bits: 1)


@inline
def _word_of(bits: Bits, member: int) -> Any:
    # Unsigned, so that numba adds no test for a negative index.
    return np.uint64(0 if _words(bits) == 1 else member >> 6)


@intrinsic
def _trailing_zeros(_context: Any, _word: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(types.boolean, True))

    return types.int64(types.int64), generate


@helper
def empty_sets(rows: int, variables: int, word: Word) -> Bits:
    return np.zeros((rows, (variables + 63) >> 6), type(word))


@helper
def column_sets(matrix: np.ndarray, word: Word) -> Bits:
    """Row j holds every i with matrix[i, j]."""
    sets = empty_sets(len(matrix), len(matrix), word)
    for i in range(len(matrix)):
        for j in range(len(matrix)):
            if matrix[i, j]:
                add(sets[j], i)
    return sets


@inline
def has(bits: Bits, member: int) -> bool:
    return (bits[_word_of(bits, member)] >> (member & 63)) & 1 != 0


@inline
def add(bits: Bits, member: int) -> None:
    bits[_word_of(bits, member)] |= 1 << (member & 63)


@inline
def discard(bits: Bits, member: int) -> None:
    bits[_word_of(bits, member)] &= ~(1 << (member & 63))


@inline
def after(bits: Bits, member: int) -> int:
    """The next larger member, or -1."""
    start = member + 1
    mask = -1 << (start & 63)
    index = start >> 6
    while index < _words(bits):
        word = bits[np.uint64(index)] & mask
        if word:
            return (index << 6) + _trailing_zeros(word)
        mask = -1
        index += 1
    return -1


@inline
def first(bits: Bits) -> int:
    """The smallest member, or -1."""
    return after(bits, -1)


@inline
def pop(bits: Bits) -> int:
    """Remove and return the smallest member, or -1."""
    member = first(bits)
    if member >= 0:
        discard(bits, member)
    return member


@inline
def size(bits: Bits) -> int:
    total = 0
    for index in range(_words(bits)):
        word = np.int64(bits[index])
        while word:
            word &= word - 1
            total += 1
    return total


# Each loop below does word 0 first: most sets have no other, and skip the loop's set-up.


@inline
def clear(bits: Bits) -> None:
    bits[0] = 0
    for index in range(1, _words(bits)):
        bits[index] = 0


@inline
def assign(target: Bits, source: Bits) -> None:
    target[0] = source[0]
    for index in range(1, _words(target)):
        target[index] = source[index]


@inline
def unite(target: Bits, source: Bits) -> None:
    target[0] |= source[0]
    for index in range(1, _words(target)):
        target[index] |= source[index]


@inline
def subtract(target: Bits, source: Bits) -> None:
    target[0] &= ~source[0]
    for index in range(1, _words(target)):
        target[index] &= ~source[index]


@inline
def intersect(target: Bits, source: Bits) -> None:
    target[0] &= source[0]
    for index in range(1, _words(target)):
        target[index] &= source[index]


@inline
def overlap(one: Bits, other: Bits) -> bool:
    shared = one[0] & other[0]
    for index in range(1, _words(one)):
        shared |= one[index] & other[index]
    return shared != 0


@inline
def within(part: Bits, whole: Bits) -> bool:
    return common_within(part, part, whole)


@inline
def common_within(one: Bits, other: Bits, whole: Bits) -> bool:
    """Whether every member of both sets is in `whole`."""
    outside = one[0] & other[0] & ~whole[0]
    for index in range(1, _words(one)):
        outside |= one[index] & other[index] & ~whole[index]
    return outside == 0
